//! Choices that hang on an argument's type. A syntax tree has no types, and the one planner that is given the
//! columns is that of operators. So each choice is written as an operator of ours, and is made here.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, ScalarUDF, binary_expr, cast, lit};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, Value};

use super::functions::{intervals, is_built_in, is_sparks};
use crate::common::ast::{binary, call, text};

const IF_KIND: &str = "qc_if_kind";
const ORIGINAL: &str = "qc_original";
const NAMED: &str = "qc_named";
const FIT: &str = "qc_fit";

/// Which meaning each function's name has in a session.
#[derive(Debug)]
pub(super) struct Meanings {
    /// A later one goes before an earlier one.
    pub extensions: Vec<String>,
    /// The functions as they were before any extension. Empty if there is none.
    originals: HashMap<String, Arc<ScalarUDF>>,
}

/// Who made the function that a name stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    BuiltIn,
    Spark,
    /// A plugin, or a program that embeds the engine.
    Foreign,
}

impl Meanings {
    pub fn new(state: &SessionState, extensions: &[String]) -> Self {
        let originals = if extensions.is_empty() { HashMap::new() } else { state.scalar_functions().clone() };
        Self { extensions: extensions.to_vec(), originals }
    }

    pub fn of(state: &SessionState) -> Arc<Self> {
        state.config().get_extension().expect("every session has them")
    }

    pub fn has(&self, extension: &str) -> bool {
        self.extensions.iter().any(|name| name == extension)
    }

    pub fn is_shadowed(&self, name: &str, state: &SessionState) -> bool {
        self.originals.get(name).is_some_and(|original| Some(original) != state.scalar_functions().get(name))
    }

    pub fn origin(&self, name: &str, state: &SessionState) -> Origin {
        match state.scalar_functions().get(name) {
            Some(function) if is_sparks(function) => Origin::Spark,
            _ if is_built_in(name) && !self.is_shadowed(name, state) => Origin::BuiltIn,
            _ => Origin::Foreign,
        }
    }

    /// Spark's functions want exactly Spark's types, where a plain `3` is an `INT`.
    fn fit(&self, written: Expr, name: &str, other: Option<Expr>, schema: &DFSchema) -> Result<Expr> {
        let fits = |call: &Expr| call.get_type(schema).is_ok();
        if fits(&written) {
            return Ok(written);
        }
        let Expr::ScalarFunction(ScalarFunction { func, args }) = written.clone().unalias() else {
            return Ok(written);
        };
        let with_casts = |to: fn(usize, &DataType) -> Option<DataType>| {
            let converted = |(position, arg): (usize, &Expr)| {
                let kind = arg.get_type(schema).ok().and_then(|kind| to(position, &kind));
                kind.map_or_else(|| arg.clone(), |kind| cast(arg.clone(), kind))
            };
            func.call(args.iter().enumerate().map(converted).collect())
        };
        let candidates = [
            Some(with_casts(|_, kind| narrowed(kind))),
            Some(with_casts(|position, kind| narrowed(kind).filter(|_| position > 0))),
            self.originals.get(name).map(|original| original.call(args.clone())),
            other,
            Some(with_casts(
                |position, kind| if position == 0 { Some(DataType::Date32) } else { narrowed(kind) },
            ))
            .filter(|_| {
                args.first().is_some_and(|first| {
                    first.get_type(schema).is_ok_and(|kind| kind.is_temporal() || kind.is_string())
                })
            }),
        ];
        Ok(candidates.into_iter().flatten().find(fits).unwrap_or(written))
    }
}

fn narrowed(kind: &DataType) -> Option<DataType> {
    match kind {
        DataType::Int64 | DataType::UInt64 => Some(DataType::Int32),
        DataType::Utf8View | DataType::LargeUtf8 => Some(DataType::Utf8),
        _ => None,
    }
}

fn operator(name: &str, operands: Vec<ast::Expr>, detail: &str) -> ast::Expr {
    binary(call("qc_opaque", operands), BinaryOperator::Custom(name.to_owned()), text(detail))
}

/// `then` if `subject` has a type of this kind.
pub(super) fn if_kind(subject: ast::Expr, kind: &str, then: ast::Expr, otherwise: ast::Expr) -> ast::Expr {
    operator(IF_KIND, vec![subject, then, otherwise], kind)
}

/// The two values of an `if_kind`.
pub(super) fn branches(expr: &ast::Expr) -> Option<[&ast::Expr; 2]> {
    use ast::{FunctionArg::Unnamed, FunctionArgExpr::Expr as Value};
    if let ast::Expr::BinaryOp { left, op: BinaryOperator::Custom(name), .. } = expr
        && name == IF_KIND
        && let ast::Expr::Function(ast::Function { args: ast::FunctionArguments::List(list), .. }) = &**left
        && let [_, Unnamed(Value(then)), Unnamed(Value(otherwise))] = &list.args[..]
    {
        return Some([then, otherwise]);
    }
    None
}

/// `value`, under the name that DataFusion gives to `written`.
pub(super) fn named(value: ast::Expr, written: ast::Expr) -> ast::Expr {
    operator(NAMED, vec![value, written], "")
}

/// A call of the function that had this name before any extension.
pub(super) fn original(name: &str, mut args: Vec<ast::Expr>) -> ast::Expr {
    args.push(ast::Expr::value(Value::Null));
    operator(ORIGINAL, args, name)
}

/// The call, with casts if it needs them. If it still does not fit, it is the original function of that name, or `other`.
pub(super) fn fitted(call: ast::Expr, name: &str, other: Option<ast::Expr>) -> ast::Expr {
    operator(FIT, [call].into_iter().chain(other).collect(), name)
}

pub(super) const KINDS: [&str; 10] =
    ["binary", "date", "fraction", "instant", "integer", "interval", "list", "map", "text", "time"];

fn is_of_kind(kind: &DataType, name: &str) -> bool {
    use DataType::*;
    match (name, kind) {
        (_, Dictionary(_, values)) => is_of_kind(values, name),
        ("fraction", _) => kind.is_numeric() && !kind.is_integer(),
        ("integer", _) => kind.is_integer(),
        ("text", _) => kind.is_string(),
        ("binary", Binary | LargeBinary | BinaryView)
        | ("date", Date32 | Date64)
        | ("instant", Timestamp(_, Some(_)))
        | ("interval", Interval(_) | Duration(_))
        | ("list", List(_) | LargeList(_) | FixedSizeList(..))
        | ("map", Map(..))
        | ("time", Date32 | Date64 | Timestamp(..)) => true,
        _ => false,
    }
}

impl ExprPlanner for Meanings {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let (name, mut operands, detail) = match raw {
            RawBinaryExpr {
                op: BinaryOperator::Custom(name),
                left: Expr::ScalarFunction(all),
                right: Expr::Literal(detail, _),
            } if [IF_KIND, ORIGINAL, NAMED, FIT].contains(&name.as_str()) => {
                (name, all.args, detail.to_string())
            }
            other => {
                return Ok(scaled_interval(&other, schema)
                    .map_or(PlannerResult::Original(other), PlannerResult::Planned));
            }
        };
        Ok(PlannerResult::Planned(match name.as_str() {
            IF_KIND => {
                let is_it = is_of_kind(&operands[0].get_type(schema)?, &detail);
                operands.swap_remove(if is_it { 1 } else { 2 })
            }
            NAMED => operands.swap_remove(0).alias(operands[0].schema_name().to_string()),
            ORIGINAL => {
                operands.pop();
                self.originals[&detail].call(operands)
            }
            _ => self.fit(operands.remove(0), &detail, operands.pop(), schema)?,
        }))
    }
}

/// An interval times or by a number.
fn scaled_interval(RawBinaryExpr { op, left, right }: &RawBinaryExpr, schema: &DFSchema) -> Option<Expr> {
    // A product would be a call by now if it were an interval, and typing a chain at each link takes quadratic time.
    let is_span = |side: &Expr| {
        !matches!(side, Expr::BinaryExpr(inner) if matches!(inner.op, Operator::Multiply | Operator::Divide))
            && side.get_type(schema).is_ok_and(|kind| is_of_kind(&kind, "interval"))
    };
    let (op, args) = match op {
        BinaryOperator::Multiply if is_span(right) => {
            (Operator::Multiply, [right, left, &lit(1_i64)].map(Expr::clone))
        }
        BinaryOperator::Multiply if is_span(left) => {
            (Operator::Multiply, [left, right, &lit(1_i64)].map(Expr::clone))
        }
        BinaryOperator::Divide if is_span(left) => {
            (Operator::Divide, [left, &lit(1_i64), right].map(Expr::clone))
        }
        _ => return None,
    };
    let is_number = |arg: &Expr| arg.get_type(schema).is_ok_and(|kind| kind.is_numeric() || kind.is_null());
    let name = binary_expr(left.clone(), op, right.clone()).schema_name().to_string();
    args[1..].iter().all(is_number).then(|| intervals::SCALE.udf().call(args.into()).alias(name))
}
