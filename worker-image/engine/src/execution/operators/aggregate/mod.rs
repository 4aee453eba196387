//! Quicker ways for an aggregate to read its input rows.

mod sorted_runs;
mod subtotals;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateInputMode, AggregateMode};
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};

use self::sorted_runs::SortedRuns;
use super::kernels::with_kernels;
use super::shortcut::while_it_holds;
use super::stand_in::stand_in;
use super::{Plan, Reader};
use crate::memory::{Growth, PackedColumn};

pub(super) fn prepare(node: Plan, reader: Reader) -> Result<Plan> {
    let exec = node.downcast_ref::<AggregateExec>();
    let Some(exec) = exec.filter(|exec| exec.mode().input_mode() == AggregateInputMode::Raw) else {
        return Ok(node);
    };
    let (faster, is_simple) = (with_kernels(&node)?, is_simple_partial(exec) && Growth::of(&node).is_none());
    if faster.is_none() && !is_simple {
        return Ok(node);
    }
    stand_in(Arc::clone(&node), (prepare, reader), move |part| {
        let plan = faster.as_ref().filter(|_| part.is_on(|qc| qc.expression_kernels)).unwrap_or(&node);
        let exec = plan.downcast_ref::<AggregateExec>().expect("it has been one");
        if is_simple && part.is_on(|qc| qc.subtotals_from_groups) && subtotals::applies_to(exec) {
            return subtotals::from_groups(plan, exec, part);
        }
        match SortedRuns::new(exec).filter(|_| is_simple && part.is_on(|qc| qc.group_sorted_runs)) {
            Some(runs) => {
                let (rows, plan, own) = (part.execute(exec.input())?, Arc::clone(plan), part.clone());
                Ok(while_it_holds(runs, rows, &part, Box::new(move |rest| own.execute_on(&plan, rest))))
            }
            None => part.execute_instead(plan),
        }
    })
}

/// Whether it may give a group in several parts and in any order, and keeps little for each.
fn is_simple_partial(exec: &AggregateExec) -> bool {
    *exec.mode() == AggregateMode::Partial
        && *exec.input_order_mode() == InputOrderMode::Linear
        && exec.limit_options().is_none()
        && !exec.group_expr().is_empty()
        && exec.schema().fields().iter().all(|field| PackedColumn::can_hold(field.data_type()))
        && exec
            .aggr_expr()
            .iter()
            .all(|call| call.groups_accumulator_supported() && call.order_bys().is_empty())
}
