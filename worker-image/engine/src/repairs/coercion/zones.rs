//! Which zone a timestamp is read in.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::sqlparser::ast::{self, ExactNumberInfo, TimezoneInfo};

use crate::repairs::functions::zones::is_utc;
use crate::repairs::sizes::check_sql_type;

/// In a session without a zone, `now()` and `TIMESTAMPTZ` reach the client as zoneless times in UTC. Within
/// the query they have this spelling of UTC, since `AT TIME ZONE` must tell them from local times.
pub(super) const INTERNAL_ZONE: &str = "+0000";
const MAX_FLOAT32_BITS: u64 = 24;

pub(super) struct Zones {
    session: Option<Arc<str>>,
    /// Those that the query gives to a value itself, as with `from_unixtime(t, 'Asia/Tokyo')`.
    chosen: BTreeSet<Arc<str>>,
}

impl Zones {
    pub fn new(options: &ConfigOptions) -> Self {
        Self { session: options.execution.time_zone.as_deref().map(Arc::from), chosen: BTreeSet::new() }
    }

    pub fn of(plan: &LogicalPlan, options: &ConfigOptions) -> Result<Self> {
        let mut zones = Self::new(options);
        let mut note = |expr: &Expr| {
            if let Expr::ScalarFunction(call) = expr
                && let Some(text) = call.args.get(1).and_then(|arg| arg.as_literal()?.try_as_str()?)
            {
                match call.name() {
                    "from_unixtime" => zones.chosen.extend([Arc::from(text)]),
                    "arrow_cast" if zones.session.is_none() => {
                        zones.chosen.extend(text.parse().ok().as_ref().and_then(zone_of).cloned());
                    }
                    _ => {}
                }
            }
            Ok(TreeNodeRecursion::Continue)
        };
        plan.apply_with_subqueries(|node| node.apply_expressions(|expr| expr.apply(&mut note)))?;
        Ok(zones)
    }

    pub fn is_set(&self) -> bool {
        self.session.is_some()
    }

    /// The zone of an instant that has none yet.
    pub fn of_instants(&self) -> Arc<str> {
        self.session.clone().unwrap_or_else(|| INTERNAL_ZONE.into())
    }

    /// The zone whose clocks show an instant with this one in its type.
    pub fn for_reading(&self, own: &Arc<str>) -> Arc<str> {
        let session = self.session.clone().unwrap_or_else(|| "UTC".into());
        let keeps = self.chosen.contains(own) || (is_utc(own) && is_utc(&session));
        if keeps { Arc::clone(own) } else { session }
    }
}

pub(super) fn zone_of(kind: &DataType) -> Option<&Arc<str>> {
    match kind {
        DataType::Timestamp(_, zone) => zone.as_ref(),
        _ => None,
    }
}

/// The SQL types that DataFusion misreads.
#[derive(Debug)]
pub(in crate::repairs) struct SqlTypes {
    pub has_zone: bool,
}

impl TypePlanner for SqlTypes {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> Result<Option<FieldRef>> {
        check_sql_type(sql_type)?;
        let planned = match sql_type {
            ast::DataType::Timestamp(digits, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone)
                if !self.has_zone =>
            {
                let unit = match digits {
                    Some(0) => TimeUnit::Second,
                    Some(3) => TimeUnit::Millisecond,
                    Some(6) => TimeUnit::Microsecond,
                    None | Some(9) => TimeUnit::Nanosecond,
                    _ => return Ok(None),
                };
                DataType::Timestamp(unit, Some(INTERNAL_ZONE.into()))
            }
            ast::DataType::Float(ExactNumberInfo::Precision(bits)) if *bits > MAX_FLOAT32_BITS => {
                DataType::Float64
            }
            ast::DataType::Decimal(size) | ast::DataType::Numeric(size) => match *size {
                // DataFusion would keep their lowest byte.
                ExactNumberInfo::Precision(256..)
                | ExactNumberInfo::PrecisionAndScale(256.., _)
                | ExactNumberInfo::PrecisionAndScale(_, 128..) => {
                    return plan_err!("{sql_type} has over 76 digits");
                }
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(Arc::new(Field::new("", planned, true))))
    }
}
