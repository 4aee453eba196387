//! What the rules need to know of an expression.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, Literal, NotExpr,
};
use datafusion::physical_plan::joins::HashJoinExec;

use crate::repairs::compared_float;

pub(super) type Expr = Arc<dyn PhysicalExpr>;

pub(super) fn position(expr: &Expr) -> Option<usize> {
    expr.downcast_ref::<Column>().map(Column::index)
}

pub(super) fn column(schema: &Schema, position: usize) -> Expr {
    Arc::new(Column::new(schema.field(position).name(), position))
}

/// The positions of a join's keys in its left and right input, if all are plain columns.
pub(super) fn keys(join: &HashJoinExec) -> Option<Vec<[usize; 2]>> {
    join.on().iter().map(|(left, right)| Some([position(left)?, position(right)?])).collect()
}

pub(super) fn with_columns(expr: &Expr, replace: impl Fn(usize) -> Expr) -> Result<Expr> {
    let replace = |part: Expr| match position(&part) {
        Some(position) => Ok(Transformed::yes(replace(position))),
        None => Ok(Transformed::no(part)),
    };
    Arc::clone(expr).transform_up(replace).data()
}

/// Only such an expression may meet rows that the query as written would have dropped before it.
pub(crate) fn cannot_fail(expr: &Expr, schema: &Schema) -> bool {
    use Operator::*;
    let is_safe = if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
        matches!(
            binary.op(),
            Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom | And | Or
        )
    } else if let Some(cast) = expr.downcast_ref::<CastExpr>() {
        cast.expr().data_type(schema).is_ok_and(|from| cast.is_bigger_cast(&from))
    } else if let Some(like) = expr.downcast_ref::<LikeExpr>() {
        like.pattern().is::<Literal>()
    } else {
        expr.is::<Column>()
            || compared_float(expr).is_some()
            || expr.is::<Literal>()
            || expr.is::<InListExpr>()
            || expr.is::<IsNullExpr>()
            || expr.is::<IsNotNullExpr>()
            || expr.is::<NotExpr>()
    };
    is_safe && expr.children().into_iter().all(|part| cannot_fail(part, schema))
}
