//! The Parquet reader does not say which file is damaged, and on some damage it panics.

use std::panic::AssertUnwindSafe;

use datafusion::common::Result;
use datafusion::datasource::listing::PartitionedFile;
use datafusion_datasource::morsel::{Morsel, MorselPlan, MorselPlanner, Morselizer};
use futures::StreamExt;
use object_store::path::Path;

use crate::execution::operators::Rows;
use crate::io::damage::{in_file, reading};

#[derive(Debug)]
pub(super) struct NamingDamage(pub Box<dyn Morselizer>);

impl Morselizer for NamingDamage {
    fn plan_file(&self, file: PartitionedFile) -> Result<Box<dyn MorselPlanner>> {
        let name = file.object_meta.location.clone();
        Ok(Box::new(OfFile(self.0.plan_file(file)?, name)))
    }
}

#[derive(Debug)]
struct OfFile<Step>(Step, Path);

impl MorselPlanner for OfFile<Box<dyn MorselPlanner>> {
    fn plan(self: Box<Self>) -> Result<Option<MorselPlan>> {
        let Self(planner, file) = *self;
        let planned = in_file(&file, std::panic::catch_unwind(AssertUnwindSafe(|| planner.plan())))?;
        let Some(mut plan) = planned else { return Ok(None) };
        let morsels =
            plan.take_morsels().into_iter().map(|morsel| Box::new(OfFile(morsel, file.clone())) as _);
        let planners =
            plan.take_ready_planners().into_iter().map(|next| Box::new(OfFile(next, file.clone())) as _);
        let mut named = MorselPlan::new().with_morsels(morsels.collect()).with_planners(planners.collect());
        if let Some(pending) = plan.take_pending_planner() {
            named.set_pending_planner(async move {
                Ok(Box::new(OfFile(reading(&file, pending).await?, file)) as _)
            });
        }
        Ok(Some(named))
    }
}

impl Morsel for OfFile<Box<dyn Morsel>> {
    fn into_stream(self: Box<Self>) -> Rows {
        let Self(morsel, file) = *self;
        AssertUnwindSafe(morsel.into_stream()).catch_unwind().map(move |batch| in_file(&file, batch)).boxed()
    }
}
