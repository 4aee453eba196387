//! `a OR b OR …` is parsed as a tree as deep as it is long. DataFusion finds the type of each operand by walking all
//! that is below it, so planning would grow with the square of the terms.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr};

use crate::common::ast::take;

const LONG: usize = 32;

fn left_of(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::BinaryOp { left, op: BinaryOperator::Or, .. } => Some(left),
        _ => None,
    }
}

/// The terms keep their order, and the expression its text.
pub(super) fn balance(expr: &mut Expr) {
    if std::iter::successors(Some(&*expr), |expr| left_of(expr)).nth(LONG).is_none() {
        return;
    }
    let (mut terms, mut rest) = (Vec::new(), take(expr));
    while let Expr::BinaryOp { left, op: BinaryOperator::Or, right } = rest {
        terms.push(*right);
        rest = *left;
    }
    terms.push(rest);
    terms.reverse();
    *expr = any_of(terms);
}

fn any_of(mut terms: Vec<Expr>) -> Expr {
    if terms.len() == 1 {
        return terms.remove(0);
    }
    let right = Box::new(any_of(terms.split_off(terms.len() / 2)));
    Expr::BinaryOp { left: Box::new(any_of(terms)), op: BinaryOperator::Or, right }
}
