//! Gives each expression its types before DataFusion's own rule does, and with them what depends on types:
//! which casts are made, and which operators become functions of ours.

mod arithmetic;
mod calls;
mod casts;
mod common_type;
mod in_lists;
mod nodes;
mod operators;
mod output;
mod text_dates;
mod zones;

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, IntervalUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, DFSchemaRef, Result};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};

pub use self::output::output_schema;
pub(crate) use self::output::without_internal_zone;
pub(super) use self::zones::SqlTypes;
use self::zones::Zones;
use super::expressions::{columns, named_as, project};

pub(crate) const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

pub(super) fn coerce_plan(plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
    let (zones, mut unsigned_columns) = (&Zones::of(&plan, options)?, BTreeSet::new());
    plan.apply_with_subqueries(|node| {
        if node.inputs().is_empty() {
            unsigned_columns.extend(unsigned_names(node.schema()));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Coercer { schema: &DFSchema::empty(), outer: &[], zones, unsigned_columns: &unsigned_columns }.plan(plan)
}

/// For an expression that is part of no plan.
pub(crate) fn coerce_expression(expr: Expr, schema: &DFSchema, options: &ConfigOptions) -> Result<Expr> {
    Coercer {
        schema,
        outer: &[],
        zones: &Zones::new(options),
        unsigned_columns: &unsigned_names(schema).collect(),
    }
    .expression(expr)
}

fn unsigned_names(schema: &DFSchema) -> impl Iterator<Item = String> {
    schema
        .fields()
        .iter()
        .filter(|field| *field.data_type() == DataType::UInt64)
        .map(|field| field.name().clone())
}

#[derive(Clone, Copy)]
struct Coercer<'a> {
    schema: &'a DFSchema,
    /// What the queries around this one read, the nearest last.
    outer: &'a [DFSchemaRef],
    zones: &'a Zones,
    /// The names of the tables' own unsigned 64-bit columns.
    unsigned_columns: &'a BTreeSet<String>,
}

impl Coercer<'_> {
    #[recursive::recursive]
    fn plan(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let planned: Vec<_> = plan.inputs().into_iter().map(|input| Arc::clone(input.schema())).collect();
        let (is_join, mut scopes) = (matches!(plan, LogicalPlan::Join(_)), self.outer.to_vec());
        let plan = plan.map_children(|input| {
            let is_lateral = is_join && super::subqueries::is_lateral(&input);
            let input =
                Coercer { outer: if is_lateral { &scopes } else { self.outer }, ..*self }.plan(input)?;
            scopes.push(Arc::clone(input.schema()));
            Ok(Transformed::yes(input))
        })?;
        let schema = Arc::new(match &plan.data {
            LogicalPlan::TableScan(scan) if !scan.filters.is_empty() => {
                DFSchema::try_from_qualified_schema(scan.table_name.clone(), &scan.source.schema())?
            }
            other => merge_schema(&other.inputs()),
        });
        let plan = plan.data.map_subqueries(|subquery| {
            Coercer { outer: &[self.outer, &[Arc::clone(&schema)]].concat(), ..*self }
                .plan(subquery)
                .map(Transformed::yes)
        })?;
        Coercer { schema: &schema, ..*self }.node(plan.data, &planned)
    }

    fn type_of(&self, expr: &Expr) -> Result<DataType> {
        expr.get_type(self.schema)
    }

    fn make_sortable(&self, key: &mut Expr) -> Result<()> {
        self.read_dates(key)?;
        self.make_comparable(key)
    }

    /// Floats that are equal, but not in their bits, as one value.
    fn plain(&self, mut expr: Expr) -> Result<Expr> {
        if self.type_of(&expr)?.is_floating() {
            self.make_comparable(&mut expr)?;
        }
        Ok(expr)
    }
}

/// The plan with these values in its columns.
fn with_columns(plan: Arc<LogicalPlan>, values: Vec<Expr>) -> Result<Arc<LogicalPlan>> {
    if values == columns(plan.schema()) {
        return Ok(plan);
    }
    let values = named_as(values, plan.schema());
    project(plan, values).map(Arc::new)
}
