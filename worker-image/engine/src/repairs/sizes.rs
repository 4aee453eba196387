//! Constants by which DataFusion allocates at once, or recurses, before there is any row.

use std::sync::LazyLock;

use datafusion::arrow::datatypes::DataType::UInt64;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::sqlparser::ast::{ArrayElemTypeDef, DataType};
use regex::Regex;

/// Of a list or a binary value of fixed size, with those that are nested in it.
const MAX_FIXED_ITEMS: u64 = 1_000_000;
const MAX_TYPE_DEPTH: usize = 100;
const MAX_CENTROIDS: u64 = 1_000_000;

fn check_items(sizes: impl Iterator<Item = u64>) -> Result<()> {
    match sizes.fold(1, u64::saturating_mul) {
        ..=MAX_FIXED_ITEMS => Ok(()),
        _ => plan_err!("a type of fixed size may have up to {MAX_FIXED_ITEMS} items"),
    }
}

pub(super) fn check_sql_type(kind: &DataType) -> Result<()> {
    let levels = std::iter::successors(Some((kind, 1)), |(kind, _)| match kind {
        DataType::Array(ArrayElemTypeDef::SquareBracket(item, size)) => Some((item, size.unwrap_or(1))),
        _ => None,
    });
    check_items(levels.map(|(_, size)| size))
}

/// For the name of a type, as `arrow_cast` takes it.
pub(super) fn check_arrow_type(name: &str) -> Result<()> {
    static PARTS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"FixedSize\w+\s*\(\s*(\d+)|[()]").expect("it is valid"));
    let mut open = Vec::new();
    for part in PARTS.captures_iter(name) {
        if &part[0] == ")" {
            open.pop();
            continue;
        }
        open.push(part.get(1).map_or(1, |size| size.as_str().parse().unwrap_or(u64::MAX)));
        if open.len() > MAX_TYPE_DEPTH {
            return plan_err!("a type may be nested {MAX_TYPE_DEPTH} deep");
        }
        check_items(open.iter().copied())?;
    }
    Ok(())
}

/// For an optimized plan, in which the number is a literal.
pub(crate) fn check_centroids(plan: &LogicalPlan) -> Result<()> {
    let check = |expr: &Expr| {
        let (name, args) = match expr {
            Expr::AggregateFunction(call) => (call.func.name(), &call.params.args),
            Expr::WindowFunction(call) => (call.fun.name(), &call.params.args),
            _ => return Ok(TreeNodeRecursion::Continue),
        };
        if name.starts_with("approx_percentile_cont")
            && let [_, _, .., last] = &args[..]
            && let Some(Ok(ScalarValue::UInt64(Some(centroids)))) =
                last.clone().unalias().as_literal().map(|last| last.cast_to(&UInt64))
            && centroids > MAX_CENTROIDS
        {
            return plan_err!("{name} takes up to {MAX_CENTROIDS} centroids");
        }
        Ok(TreeNodeRecursion::Continue)
    };
    let in_node = |node: &LogicalPlan| match node {
        LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) => {
            node.apply_expressions(|expr| expr.apply(check))
        }
        _ => Ok(TreeNodeRecursion::Continue),
    };
    plan.apply_with_subqueries(in_node).map(drop)
}
