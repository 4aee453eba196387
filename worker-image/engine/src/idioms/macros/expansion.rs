//! Writes a macro's call out.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::common::{Result, plan_err};
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
    Visit, visit_expressions_mut,
};

use super::definition::Macro;
use super::name_of;
use crate::common::ast::{binary, each_expression, is_random, size, take};
use crate::idioms::overloads::{Meanings, Origin, fitted, if_kind, original};
use crate::memory::{Buffer, QueryMemory};
use crate::sql;

/// An argument is copied for each use, so calls within calls could multiply.
const MAX_COPIED_EXPRESSIONS: usize = 200_000;

/// How many expressions have been copied for a statement.
pub(in crate::idioms) struct Budget(usize, Buffer);

impl Budget {
    pub fn new(state: &SessionState) -> Self {
        Self(0, QueryMemory::of(state.config()).buffer("the statement's plan"))
    }

    pub fn spend(&mut self, node: &impl Visit, copies: usize) -> Result<()> {
        let spent = if copies == 0 { self.0 } else { self.0 + size(node) * copies };
        if spent > MAX_COPIED_EXPRESSIONS {
            return plan_err!(
                "the calls are nested too deeply to write out; compute the inner ones in a CTE"
            );
        }
        self.1.try_resize(spent * sql::EXPRESSION_BYTES)?;
        self.0 = spent;
        Ok(())
    }
}

/// A call whose arguments are plain expressions.
pub(super) struct Call<'a> {
    pub function: &'a Function,
    pub args: Vec<&'a Expr>,
}

impl<'a> Call<'a> {
    pub fn of(function: &'a Function) -> Option<Self> {
        let plain = |arg: &'a FunctionArg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => Some(arg),
            _ => None,
        };
        let args = match &function.args {
            FunctionArguments::List(list) => list.args.iter().map(plain).collect::<Option<_>>()?,
            FunctionArguments::None => Vec::new(),
            FunctionArguments::Subquery(_) => return None,
        };
        Some(Self { function, args })
    }

    fn has_clauses(&self) -> bool {
        let Function { args, filter, null_treatment, over, within_group, .. } = self.function;
        filter.is_some()
            || null_treatment.is_some()
            || over.is_some()
            || !within_group.is_empty()
            || matches!(args, FunctionArguments::List(list) if list.duplicate_treatment.is_some() || !list.clauses.is_empty())
    }

    fn pass_clauses_to(&self, aggregate: &mut Function) {
        let Function { args, filter, null_treatment, over, within_group, .. } = self.function.clone();
        aggregate.filter = [aggregate.filter.take(), filter]
            .into_iter()
            .flatten()
            .reduce(|own, given| Box::new(binary(*own, BinaryOperator::And, *given)));
        (aggregate.null_treatment, aggregate.over) = (aggregate.null_treatment.or(null_treatment), over);
        let (FunctionArguments::List(own), FunctionArguments::List(given)) = (&mut aggregate.args, args)
        else {
            return;
        };
        own.duplicate_treatment = own.duplicate_treatment.or(given.duplicate_treatment);
        let sorted = (!within_group.is_empty()).then_some(FunctionArgumentClause::OrderBy(within_group));
        for clause in given.clauses.into_iter().chain(sorted) {
            match (own.clauses.first_mut(), clause) {
                (Some(FunctionArgumentClause::OrderBy(first)), FunctionArgumentClause::OrderBy(later)) => {
                    first.extend(later)
                }
                (_, clause) => own.clauses.push(clause),
            }
        }
    }
}

/// The first of the `overloads` that the types allow, or else `otherwise`, or the last.
pub(super) fn expand(
    overloads: &[&Macro],
    call: &Call,
    otherwise: Option<Expr>,
    state: &SessionState,
    budget: &mut Budget,
) -> Result<Expr> {
    let [first, others @ ..] = overloads else {
        return Ok(otherwise.expect("the last overload is never tested"));
    };
    let body = written_out(first, call, state, budget)?;
    let Some((position, kind)) = first.typed().filter(|_| otherwise.is_some() || !others.is_empty()) else {
        return Ok(body);
    };
    budget.spend(call.function, 2)?;
    Ok(if_kind(call.args[position].clone(), kind, body, expand(others, call, otherwise, state, budget)?))
}

fn written_out(definition: &Macro, call: &Call, state: &SessionState, budget: &mut Budget) -> Result<Expr> {
    let (name, mut body) = (name_of(call.function), parse(definition.body, state)?);
    let (args, mut aggregates) = (definition.bind(call), 0);
    for (parameter, values) in &args {
        let mut uses = 0_usize;
        each_expression(&body, |part| uses += usize::from(is_parameter(part, parameter)));
        if uses > 1 && is_random(values) {
            return plan_err!("{name} cannot take a random argument; compute that in a CTE");
        }
        budget.spend(values, uses.saturating_sub(1))?;
    }
    // The clauses are the caller's text, in which a parameter's name means a column.
    let is_aggregate = |function: &Function| state.aggregate_functions().contains_key(&name_of(function));
    let ControlFlow::<Infallible>::Continue(()) = visit_expressions_mut(&mut body, |part| {
        let is_ours = matches!(part, Expr::Function(function) if is_aggregate(function));
        substitute(part, &args);
        if let (Expr::Function(aggregate), true) = (part, is_ours) {
            call.pass_clauses_to(aggregate);
            aggregates += 1;
        }
        ControlFlow::Continue(())
    });
    if aggregates == 0 && call.has_clauses() {
        return plan_err!(
            "{name} is neither an aggregate nor a window function, so it takes no OVER, FILTER, DISTINCT or ORDER BY"
        );
    }
    Ok(body)
}

/// `sql` with the arguments in place of their names.
pub(in crate::idioms) fn template<const N: usize>(
    sql: &str,
    args: [(&str, Expr); N],
    state: &SessionState,
) -> Result<Expr> {
    let (mut body, args) = (parse(sql, state)?, args.map(|(name, value)| (name, vec![value])));
    let ControlFlow::<Infallible>::Continue(()) = visit_expressions_mut(&mut body, |part| {
        substitute(part, &args);
        ControlFlow::Continue(())
    });
    Ok(body)
}

/// Its functions mean what they do without extensions.
fn parse(sql: &str, state: &SessionState) -> Result<Expr> {
    let (mut body, meanings) = (sql::expression(sql)?.expr, Meanings::of(state));
    let ControlFlow::<Infallible>::Continue(()) = visit_expressions_mut(&mut body, |part| {
        if let Expr::Function(function) = part {
            let name = name_of(function);
            if meanings.is_shadowed(&name, state)
                && let Some(call) = Call::of(function)
            {
                *part = original(&name, call.args.into_iter().cloned().collect());
            } else if meanings.origin(&name, state) == Origin::Spark {
                *part = fitted(take(part), &name, None);
            }
        }
        ControlFlow::Continue(())
    });
    Ok(body)
}

fn is_parameter(expr: &Expr, name: &str) -> bool {
    matches!(expr, Expr::Identifier(own) if own.value == name)
}

/// Inner parts come first, so what is put in is not visited again.
fn substitute(part: &mut Expr, args: &[(&str, Vec<Expr>)]) {
    match args.iter().find(|(name, _)| is_parameter(part, name)).map(|(_, values)| &values[..]) {
        Some([only]) => *part = only.clone(),
        Some(several) => *part = Expr::Rollup(vec![several.to_vec()]),
        None => {
            // No argument can be a `ROLLUP`, so that has carried several here.
            if let Expr::Function(Function { args: FunctionArguments::List(list), .. }) = part {
                let spread = |arg| match arg {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Rollup(several))) => {
                        several.into_iter().flatten().map(|arg| FunctionArg::Unnamed(arg.into())).collect()
                    }
                    other => vec![other],
                };
                list.args = std::mem::take(&mut list.args).into_iter().flat_map(spread).collect();
            }
        }
    }
}
