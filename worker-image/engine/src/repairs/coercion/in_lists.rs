//! `IN` with a list of values.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::take;

use datafusion::common::Result;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Expr, lit};

use super::Coercer;
use crate::repairs::expressions::{is_constant, value_of};
use crate::repairs::functions::opaque::OPAQUE;

impl Coercer<'_> {
    pub(super) fn in_list(&self, mut test: InList) -> Result<Expr> {
        let all_constant = test.list.iter().all(is_constant);
        if !all_constant && self.mixes_times(test.list.iter().chain([&*test.expr]))? {
            let tests = test.list.into_iter().map(|item| self.part(test.expr.as_ref().clone().eq(item)));
            let found =
                tests.collect::<Result<Vec<_>>>()?.into_iter().reduce(Expr::or).expect("one is not constant");
            return Ok(if test.negated { !found } else { found });
        }
        let has_null = test.list.iter().any(|item| value_of(item).is_some_and(|value| value.is_null()));
        self.compare(&mut [&mut *test.expr].into_iter().chain(&mut test.list).collect::<Vec<_>>())?;
        if has_null || !all_constant {
            hide_operand(&mut test);
        }
        // An item counts as constant if it gives a scalar for no rows, as a CASE does. A column or a subquery may
        // become one later.
        for item in test.list.iter_mut().filter(|item| !is_constant(item) && !OPAQUE.is_called_by(item)) {
            *item = OPAQUE.call(vec![take(item)]);
        }
        self.by_datafusion(Expr::InList(test))
    }
}

/// The optimizer merges two lists for one operand as if they held only distinct constants, and it were not NULL.
fn hide_operand(test: &mut InList) {
    if !OPAQUE.is_called_by(&test.expr) {
        let mut hasher = DefaultHasher::new();
        test.list.hash(&mut hasher);
        *test.expr = OPAQUE.call(vec![take(&mut test.expr), lit(hasher.finish() as u32)]);
    }
}

pub(super) fn keep_lists_apart(mut binary: BinaryExpr) -> Expr {
    if let (Expr::InList(left), Expr::InList(right)) = (&*binary.left, &mut *binary.right)
        && left.expr == right.expr
    {
        hide_operand(right);
    }
    Expr::BinaryExpr(binary)
}
