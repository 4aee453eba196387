//! DataFusion's two operators for windows report no memory.

mod running;
mod small_partitions;
mod whole;

use std::sync::Arc;

use datafusion::physical_expr::window::StandardWindowExpr;
use datafusion::physical_plan::windows::WindowExpr;

pub(super) use self::running::counted;
pub(super) use self::whole::by_partition;
use crate::memory::is_bulky;

type Function = Arc<dyn WindowExpr>;

/// A function with a frame keeps each row's result as a `ScalarValue`, in a vector that doubles.
const FRAMED_ROW_BYTES: usize = 128;

fn has_bulky_result(function: &Function) -> bool {
    function.field().is_ok_and(|field| is_bulky(field.data_type()))
}

/// Whether a row's result holds the values of its whole frame.
fn collects(function: &Function) -> bool {
    !function.as_any().is::<StandardWindowExpr>() && has_bulky_result(function)
}
