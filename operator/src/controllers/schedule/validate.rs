//! Step 2: check the schedule's spec. Pure.

use querycluster_api::{QuerySchedule, QueryScheduleSpec};
use querycluster_config::Problem;

use super::cron::Cron;
use crate::model::raw::Raw;

pub const TIME_PARAMETER: &str = "scheduled_time";

pub struct Validated {
    pub spec: QueryScheduleSpec,
    pub cron: Cron,
}

pub fn validate(schedule: &Raw<QuerySchedule>) -> Result<Validated, Problem> {
    let spec: QueryScheduleSpec = schedule.parse_spec()?;
    if spec.job_template.parameters.contains_key(TIME_PARAMETER) {
        let path = format!("spec.jobTemplate.parameters.{TIME_PARAMETER}");
        return Err(Problem::new(path, "the schedule sets this parameter; choose another name"));
    }
    let cron =
        Cron::parse(&spec.schedule, spec.time_zone.as_deref()).map_err(|problem| problem.under("spec"))?;
    Ok(Validated { spec, cron })
}
