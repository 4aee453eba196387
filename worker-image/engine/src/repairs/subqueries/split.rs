//! The keys by which an operator's input is told apart for each outer row.

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, binary_expr};

/// An operator's input under its own names, followed by keys. The rows of one key belong together.
pub(super) struct Split {
    pub plan: LogicalPlan,
    pub keys: Vec<Key>,
    /// Those that concern only the outer row.
    pub conditions: Vec<Expr>,
}

/// A row belongs to an outer row if `column op outer`.
#[derive(Clone)]
pub(super) struct Key {
    pub column: Column,
    pub op: Operator,
    pub outer: Expr,
}

impl Key {
    pub fn condition(&self) -> Expr {
        binary_expr(self.outer.clone(), self.op, Expr::Column(self.column.clone()))
    }
}

impl Split {
    pub fn key_columns(&self) -> Vec<Expr> {
        self.keys.iter().map(|key| Expr::Column(key.column.clone())).collect()
    }

    /// The expression, with keys in place of the outer references that they stand for.
    pub fn localize(&self, expr: Expr) -> Result<Expr> {
        localize(expr, &self.keys)
    }
}

pub(super) fn localize(expr: Expr, keys: &[Key]) -> Result<Expr> {
    expr.transform_up(|part| {
        let stands_for =
            |key: &&Key| key.op == Operator::IsNotDistinctFrom && is_same_reference(&key.outer, &part);
        Ok(keys
            .iter()
            .find(stands_for)
            .map_or(Transformed::no(part), |key| Transformed::yes(Expr::Column(key.column.clone()))))
    })
    .data()
}

pub(super) fn is_same_reference(a: &Expr, b: &Expr) -> bool {
    matches!((a, b), (Expr::OuterReferenceColumn(_, a), Expr::OuterReferenceColumn(_, b)) if a == b)
}
