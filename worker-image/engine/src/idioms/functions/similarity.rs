//! How alike two texts are.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, internal_err, resources_err};

use super::{Function, texts};
use crate::repairs::bad_value;

/// It makes a table of eight bytes for each pair of characters.
const MAX_DAMERAU_CELLS: usize = 4096 * 4096;

/// The third argument names the measure.
pub(super) static ALL: &[&Function] =
    &[&Function { name: "qc_similarity", arity: Some(3), returns: |_| Some(DataType::Float64), invoke }];

fn invoke(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let (firsts, seconds, measures) = (texts(&args[0])?, texts(&args[1])?, texts(&args[2])?);
    let row = |((a, b), measure)| {
        let (Some(a), Some(b)) = (a, b) else { return Ok(None) };
        Ok(Some(match measure {
            Some("damerau") if str::len(a).saturating_mul(str::len(b)) > MAX_DAMERAU_CELLS => {
                return resources_err!("the texts are too long for damerau_levenshtein; use levenshtein");
            }
            Some("damerau") => strsim::damerau_levenshtein(a, b) as f64,
            Some("hamming") => {
                strsim::hamming(a, b).map_err(|_| bad_value("the texts differ in length".to_owned()))? as f64
            }
            Some("jaro") => strsim::jaro(a, b),
            Some("jaro_winkler") => strsim::jaro_winkler(a, b),
            other => return internal_err!("{other:?} is no measure"),
        }))
    };
    Ok(Arc::new(firsts.iter().zip(&seconds).zip(&measures).map(row).collect::<Result<Float64Array>>()?))
}
