//! Bundles that use all of the SDK, and that fail on request.

mod functions;
mod rules;

use querycluster_plugin_sdk::datafusion::common::{Result, exec_err};
use querycluster_plugin_sdk::datafusion::functions::crypto;
use querycluster_plugin_sdk::datafusion::functions_aggregate::sum;
use querycluster_plugin_sdk::datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use querycluster_plugin_sdk::{Session, plugin};

plugin! {
    /// A function of each kind and a rule, which show their session
    bundle "probe" {
        options Options {
            /// What probe_total and probe_number multiply by.
            factor: i32 = 1,
            /// The rule leaves out this many rows of the result.
            skip: usize = 0,
            /// The rule turns each filter into its opposite.
            negate: bool = false,
            /// The rule puts a node that changes nothing above each source.
            wrap: bool = false,
            /// Where to fail.
            fault: Option<String> = None,
        }
        scalar functions::show;
        aggregate functions::total;
        window functions::number;
        rule rules::rewrite;
    }

    /// Its second part cannot be made
    bundle "halfway" {
        scalar md5;
        aggregate refuse;
    }

    /// Functions that are also built in, in the place of those
    bundle "copies" {
        scalar md5;
        scalar xxhash64;
        aggregate sum;
    }
}

impl Options {
    fn has_fault(&self, place: &str) -> bool {
        self.fault.as_deref() == Some(place)
    }

    fn pass(&self, place: &str) {
        assert!(!self.has_fault(place), "fault in {place}");
    }
}

fn refuse(_: &Session) -> Result<AggregateUDF> {
    exec_err!("no licence")
}

fn md5(_: &Session) -> Result<ScalarUDF> {
    Ok(crypto::md5().as_ref().clone())
}

fn xxhash64(_: &Session) -> Result<ScalarUDF> {
    Ok(datafusion_spark::function::hash::xxhash64().as_ref().clone())
}

fn sum(_: &Session) -> Result<AggregateUDF> {
    Ok(sum::sum_udaf().as_ref().clone())
}
