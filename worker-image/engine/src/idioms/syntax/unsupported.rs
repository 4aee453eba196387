//! Names the syntax that is not supported. DataFusion would print its tree.

use datafusion::common::{Result, not_impl_err};
use datafusion::sql::sqlparser::ast::{
    AccessExpr, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Select, Spanned, TableFactor,
    UnaryOperator,
};

use crate::common::error::located;
use crate::idioms::macros::name_of;

pub(super) fn refuse<T>(what: &str) -> Result<T> {
    not_impl_err!("{what} is not supported")
}

pub(super) fn in_select(select: &Select) -> Result<()> {
    match (select.sort_by.is_empty() && select.cluster_by.is_empty(), &select.top) {
        (false, _) => not_impl_err!("SORT BY and CLUSTER BY are not supported here; use ORDER BY"),
        (_, Some(_)) => not_impl_err!("TOP is not supported here; use LIMIT"),
        _ => Ok(()),
    }
}

pub(super) fn in_table(table: &TableFactor) -> Result<()> {
    refuse(match table {
        TableFactor::JsonTable { .. } => "JSON_TABLE (use json_array_elements)",
        TableFactor::MatchRecognize { .. } => "MATCH_RECOGNIZE",
        TableFactor::OpenJsonTable { .. } => "OPENJSON (use json_array_elements)",
        TableFactor::SemanticView { .. } => "SEMANTIC_VIEW",
        TableFactor::TableFunction { .. } => "TABLE(…) in FROM",
        TableFactor::XmlTable { .. } => "XMLTABLE",
        _ => return Ok(()),
    })
}

pub(super) fn in_expression(expr: &Expr) -> Result<()> {
    let what = match expr {
        Expr::Collate { .. } => "COLLATE".to_owned(),
        Expr::CompoundFieldAccess { access_chain, .. }
            if access_chain.iter().any(|access| matches!(access, AccessExpr::Dot(Expr::Function(_)))) =>
        {
            "a subscript or a field after a call with a point (put the call in brackets)".to_owned()
        }
        Expr::Convert { .. } => "CONVERT (use CAST)".to_owned(),
        Expr::IsNormalized { .. } => "IS NORMALIZED".to_owned(),
        Expr::MatchAgainst { .. } => "MATCH … AGAINST".to_owned(),
        Expr::MemberOf(_) => "MEMBER OF".to_owned(),
        Expr::OuterJoin(_) => "(+) (use LEFT JOIN)".to_owned(),
        Expr::Prefixed { prefix, .. } => format!("text with the prefix {prefix}"),
        Expr::UnaryOp { op, .. }
            if !matches!(op, UnaryOperator::Plus | UnaryOperator::Minus | UnaryOperator::Not) =>
        {
            format!("the operator {op}")
        }
        Expr::Function(call)
            if name_of(call) != "columns"
                && let FunctionArguments::List(list) = &call.args =>
        {
            let is_unknown = |arg: &FunctionArg| {
                matches!(arg, FunctionArg::Unnamed(FunctionArgExpr::WildcardWithOptions(_)))
            };
            match list.args.iter().find(|arg| is_unknown(arg)) {
                Some(arg) => format!("{arg} as an argument"),
                None => return Ok(()),
            }
        }
        _ => return Ok(()),
    };
    refuse(&what).map_err(|error| located(error, expr.span()))
}
