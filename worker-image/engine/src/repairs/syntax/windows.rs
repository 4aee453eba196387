//! Named windows. DataFusion ignores one that another window builds on, and looks for names in the wrong scope.

use datafusion::common::{Result, plan_err};
use datafusion::sql::planner::IdentNormalizer;
use datafusion::sql::sqlparser::ast::{
    Expr, Function, Ident, NamedWindowDefinition, NamedWindowExpr, Query, Select, SetExpr, VisitMut,
    WindowFrame, WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType,
};

use crate::common::ast::own_expressions;

pub(super) fn inline(select: &mut Select, names: &IdentNormalizer) -> Result<()> {
    let defined = select.named_window.clone();
    inline_in(&mut select.projection, &defined, names)?;
    inline_in(&mut select.distinct, &defined, names)?;
    inline_in(&mut select.qualify, &defined, names)
}

pub(super) fn inline_in_order_by(query: &mut Query, names: &IdentNormalizer) -> Result<()> {
    let defined = if let SetExpr::Select(select) = &*query.body { &select.named_window[..] } else { &[] };
    inline_in(&mut query.order_by, defined, names)?;
    inline_in(&mut query.pipe_operators, &[], names)
}

/// The planner gives a window that is ordered by a unique key a frame without peers, and may take one of the
/// keys of a `GROUP BY` for unique.
pub(super) fn state_default_frames(node: &mut impl VisitMut) -> Result<()> {
    own_expressions(node, |expr| {
        if let Expr::Function(Function { over: Some(WindowType::WindowSpec(window)), .. }) = expr
            && matches!(window.order_by.first(), Some(key) if is_name(&key.expr))
        {
            window.window_frame.get_or_insert(WindowFrame {
                units: WindowFrameUnits::Range,
                start_bound: WindowFrameBound::Preceding(None),
                end_bound: Some(WindowFrameBound::CurrentRow),
            });
        }
        Ok(())
    })
}

fn is_name(expr: &Expr) -> bool {
    match expr {
        Expr::Nested(inner) => is_name(inner),
        other => matches!(other, Expr::Identifier(_) | Expr::CompoundIdentifier(_)),
    }
}

fn inline_in(
    node: &mut impl VisitMut,
    defined: &[NamedWindowDefinition],
    names: &IdentNormalizer,
) -> Result<()> {
    own_expressions(node, |expr| {
        if let Expr::Function(Function { over: Some(window), .. }) = expr {
            *window = WindowType::WindowSpec(match window {
                WindowType::NamedWindow(name) => find(name, defined, names)?,
                WindowType::WindowSpec(spec) => complete(spec, defined, names)?,
            });
        }
        Ok(())
    })
}

/// A definition may build on those before it.
#[recursive::recursive]
fn find(name: &Ident, defined: &[NamedWindowDefinition], names: &IdentNormalizer) -> Result<WindowSpec> {
    let wanted = names.normalize(name.clone());
    let Some(position) = defined.iter().position(|window| names.normalize(window.0.clone()) == wanted) else {
        return plan_err!("the window {name} is not defined");
    };
    match &defined[position].1 {
        NamedWindowExpr::NamedWindow(other) => find(other, &defined[..position], names),
        NamedWindowExpr::WindowSpec(spec) => complete(spec, &defined[..position], names),
    }
}

fn complete(
    spec: &WindowSpec,
    defined: &[NamedWindowDefinition],
    names: &IdentNormalizer,
) -> Result<WindowSpec> {
    let Some(name) = &spec.window_name else { return Ok(spec.clone()) };
    let mut base = find(name, defined, names)?;
    let adds = !spec.order_by.is_empty() || spec.window_frame.is_some();
    let overrides = !spec.partition_by.is_empty()
        || (!spec.order_by.is_empty() && !base.order_by.is_empty())
        || (adds && base.window_frame.is_some());
    if overrides {
        return plan_err!(
            "a window that builds on {name} can only add an ORDER BY or a frame that {name} lacks"
        );
    }
    base.order_by.extend(spec.order_by.iter().cloned());
    Ok(WindowSpec { window_frame: spec.window_frame.clone().or(base.window_frame.clone()), ..base })
}
