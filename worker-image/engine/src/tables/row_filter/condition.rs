//! Turns a `rowFilter` into the condition for one session. It is planned with nothing from the request but
//! its headers, so that no dialect, extension or time zone can change its meaning.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, ScalarValue, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, ExprSchemable, lit};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use querycluster_config::{Level, Session, did_you_mean};

use crate::common::error::denied;
use crate::common::session_spec::SessionSpec;
use crate::extensions::{name_in, settings};
use crate::{idioms, repairs, sql};

#[derive(Clone, Copy)]
pub(crate) struct SessionView<'a> {
    pub session: &'a Session,
    pub spec: &'a SessionSpec,
    pub state: &'a SessionState,
}

/// The session that the cluster's owner configured, and the same with the request's layer on top.
#[derive(Clone, Copy)]
pub(crate) struct FilterContext<'a> {
    pub inherited: SessionView<'a>,
    pub requested: SessionView<'a>,
    pub is_admin: bool,
}

impl FilterContext<'_> {
    /// The outer error is the filter's own fault, and the inner one this session's.
    pub fn condition(&self, text: &str, schema: SchemaRef) -> Result<Result<Expr>> {
        let (mut state, schema) = (self.inherited.state.clone(), Arc::new(DFSchema::try_from(schema)?));
        state.mark_start_execution();
        state.config_mut().options_mut().sql_parser = Default::default();
        let mut parsed = sql::expression(text)?;
        idioms::rewrite_expression(&mut parsed.expr, &state)?;
        repairs::repair_expression(&mut parsed.expr, &state)?;
        let written = state.create_logical_expr_from_sql_expr(parsed, &schema)?;
        let context = SimplifyContext::builder()
            .with_schema(Arc::clone(&schema))
            .with_config_options(Arc::clone(state.config_options()))
            .with_query_execution_start_time(state.execution_props().query_execution_start_time);
        let simplifier = ExprSimplifier::new(context.build());
        check_form(&simplifier.coerce(written.clone(), &schema)?, &schema)?;
        self.fill_in(written.clone(), |_| Ok(String::new()))?;
        let for_session = || {
            let filled = self.fill_in(written, |name| self.header(name))?;
            let filled = repairs::coerce_expression(filled, &schema, state.config_options())?;
            let condition = simplifier.simplify(simplifier.coerce(filled, &schema)?)?;
            self.with_names_that_workers_know(condition, &schema)
        };
        Ok(for_session())
    }

    fn fill_in(&self, condition: Expr, header: impl Fn(&str) -> Result<String>) -> Result<Expr> {
        let SessionView { spec, state, .. } = self.inherited;
        let fill = |expr: Expr| {
            let Expr::ScalarFunction(call) = &expr else { return Ok(Transformed::no(expr)) };
            let name = call.args.first().and_then(|name| name.as_literal()?.try_as_str()?);
            let value = match (call.name(), name) {
                ("request_header", Some(name)) => Some(header(&name.to_ascii_lowercase())?),
                ("setting", Some(key)) => {
                    let values = settings::values_as_set(state.config_options(), &spec.settings);
                    let unknown = || plan_err!("unknown setting {key:?}{}", did_you_mean(key, values.keys()));
                    values.get(key).cloned().map_or_else(unknown, Ok)?
                }
                ("request_header" | "setting", None) => {
                    return plan_err!("{}() takes a name in single quotes here", call.name());
                }
                _ => return Ok(Transformed::no(expr)),
            };
            Ok(Transformed::yes(lit(ScalarValue::Utf8(value))))
        };
        condition.transform_up(fill).data()
    }

    fn header(&self, name: &str) -> Result<String> {
        let is_open = self.is_admin || self.inherited.session.forward_headers.contains(name);
        match self.requested.session.headers.get(name).filter(|(value, _)| !value.is_empty()) {
            None => Err(denied(format!(
                "it needs the header {name}, which this session lacks; use a profile that sets it"
            ))),
            Some((_, source)) if source.level == Level::Job && !is_open => Err(denied(format!(
                "it reads the header {name}, which a job may not set; use a profile that sets it"
            ))),
            Some((value, _)) => Ok(value.clone()),
        }
    }

    /// Workers find functions by name, in the request's session.
    fn with_names_that_workers_know(&self, condition: Expr, schema: &DFSchema) -> Result<Expr> {
        let (inherited, requested, state) = (self.inherited.spec, self.requested.spec, self.requested.state);
        let same_zone =
            inherited.settings.get(settings::TIME_ZONE) == requested.settings.get(settings::TIME_ZONE);
        if same_zone
            && inherited.extensions == requested.extensions
            && extension_options(inherited) == extension_options(requested)
        {
            return Ok(condition);
        }
        let rename = |expr: Expr| {
            let Expr::ScalarFunction(ScalarFunction { func, args }) = &expr else {
                return Ok(Transformed::no(expr));
            };
            let mut types = args.iter().chain([&expr]).map(|part| part.get_type(schema));
            let has_time = types.any(|data_type| data_type.is_ok_and(|data_type| data_type.is_temporal()));
            match name_in(state, func).filter(|_| same_zone || !has_time || repairs::is_repair(func.name())) {
                Some(func) => {
                    Ok(Transformed::yes(Expr::ScalarFunction(ScalarFunction { func, args: args.clone() })))
                }
                None => Err(denied(format!(
                    "it calls {}(), which this job's extensions, their options or its time zone would change",
                    func.name()
                ))),
            }
        };
        condition.transform_up(rename).data()
    }
}

fn extension_options(spec: &SessionSpec) -> BTreeMap<&String, &String> {
    let is_option =
        |key: &str| key.split_once('.').is_some_and(|(prefix, _)| spec.plugins.contains_key(prefix));
    spec.settings.iter().filter(|(key, _)| is_option(key)).collect()
}

fn check_form(condition: &Expr, schema: &DFSchema) -> Result<()> {
    condition.apply(|part| match part {
        Expr::AggregateFunction(_) | Expr::WindowFunction(_) | Expr::Placeholder(_) | Expr::Unnest(_) => {
            plan_err!("it must be a condition on one row, which {part} is not")
        }
        Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_) => {
            plan_err!("it cannot have a subquery")
        }
        _ => Ok(TreeNodeRecursion::Continue),
    })?;
    match condition.get_type(schema)? {
        DataType::Boolean => Ok(()),
        other => plan_err!("it must be true or false, and is {other}"),
    }
}
