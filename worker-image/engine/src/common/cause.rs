//! Looking inside an error.

use std::error::Error;

use datafusion::error::DataFusionError;

/// The outermost cause of this type.
pub fn find_cause<Cause: Error + 'static>(error: &DataFusionError) -> Option<&Cause> {
    let mut causes = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
    causes.find_map(|cause| {
        cause.downcast_ref().or_else(|| cause.downcast_ref::<Box<Cause>>().map(Box::as_ref))
    })
}
