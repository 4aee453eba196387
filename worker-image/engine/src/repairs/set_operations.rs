//! `EXCEPT ALL` and `INTERSECT ALL` count copies. DataFusion only asks whether the other side has the row, so
//! each copy gets a number, which the other side must have too.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{Column, JoinType, NullEquality, Result};
use datafusion::logical_expr::{Distinct, Expr, Join, LogicalPlan, Window};

use super::expressions::{columns, project, row_number};

const COPY_NUMBERS: [&str; 2] = ["__left_copy", "__right_copy"];

pub(super) fn count_copies(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| match node {
        LogicalPlan::Join(join) if keeps_copies(&join) => by_copy(join).map(Transformed::yes),
        other => Ok(Transformed::no(other)),
    })
    .data()
}

/// Only a set operation is planned as such a join.
fn keeps_copies(join: &Join) -> bool {
    matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
        && join.null_equality == NullEquality::NullEqualsNull
        && !matches!(*join.left, LogicalPlan::Distinct(Distinct::All(_)))
        && !join.left.schema().has_column_with_unqualified_name(COPY_NUMBERS[0])
}

fn by_copy(mut join: Join) -> Result<LogicalPlan> {
    let wanted = columns(&join.schema);
    let (left_keys, right_keys): (Vec<_>, Vec<_>) = join.on.iter().cloned().unzip();
    for ((side, keys), name) in
        [(&mut join.left, left_keys), (&mut join.right, right_keys)].into_iter().zip(COPY_NUMBERS)
    {
        let number = row_number(keys, Vec::new())?.alias(name);
        *side = Arc::new(LogicalPlan::Window(Window::try_new(vec![number], Arc::clone(side))?));
    }
    join.on.push(COPY_NUMBERS.map(|name| Expr::from(Column::new_unqualified(name))).into());
    project(LogicalPlan::Join(join).recompute_schema()?, wanted)
}
