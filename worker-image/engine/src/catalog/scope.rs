//! How much of the catalogs a listing needs. One may have many thousands of tables, each of which takes a request to open.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchema, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::INFORMATION_SCHEMA;

pub(super) const TABLE_NAMES: [&str; 3] = ["table_catalog", "table_schema", "table_name"];
const SCHEMA_NAMES: [&str; 2] = ["catalog_name", "schema_name"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Catalogs,
    Schemas,
    #[default]
    Tables,
    Columns,
}

pub(super) struct Scope {
    pub depth: Depth,
    /// What the conditions call a catalog's, a schema's and a table's name.
    pub columns: &'static [&'static str],
    /// The rows are filtered again later, so one that cannot be used here only leaves nothing out.
    pub conditions: Vec<Expr>,
}

impl Scope {
    /// One for each time that the plan reads a listing of `information_schema`.
    pub fn all_in(plan: &LogicalPlan) -> Result<Vec<Self>> {
        let (mut scopes, mut filters) = (Vec::new(), HashMap::new());
        plan.apply_with_subqueries(|node| {
            match node {
                LogicalPlan::Filter(filter) => {
                    let mut input = &filter.input;
                    while let LogicalPlan::SubqueryAlias(alias) = input.as_ref() {
                        input = &alias.input;
                    }
                    filters.insert(Arc::as_ptr(input), filter.predicate.clone());
                }
                LogicalPlan::TableScan(scan) if scan.table_name.schema() == Some(INFORMATION_SCHEMA) => {
                    let filter = filters.remove(&std::ptr::from_ref(node));
                    let (depth, columns) = match scan.table_name.table() {
                        "schemata" => (Depth::Schemas, &SCHEMA_NAMES[..]),
                        "tables" | "views" => (Depth::Tables, &TABLE_NAMES[..]),
                        "columns" => (Depth::Columns, &TABLE_NAMES[..]),
                        _ => return Ok(TreeNodeRecursion::Continue),
                    };
                    let conditions = filter
                        .iter()
                        .flat_map(split_conjunction)
                        .filter(|condition| !condition.is_volatile());
                    scopes.push(Self {
                        depth,
                        columns,
                        conditions: conditions.cloned().map(unnormalize_col).collect(),
                    });
                }
                _ => {}
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(scopes)
    }

    /// Whether it asks for some catalogs, and not just for whatever there is.
    pub fn names_catalogs(&self) -> bool {
        self.conditions
            .iter()
            .any(|condition| condition.column_refs().iter().any(|column| column.name == self.columns[0]))
    }

    /// Those of the `names` that are wanted within `parents`: no name, a catalog's, or a catalog's and a schema's.
    pub fn wanted(&self, parents: &[&str], mut names: Vec<String>, state: &SessionState) -> Vec<String> {
        for condition in &self.conditions {
            if let Some(passes) = self.test(condition, parents, &names, state) {
                names = names
                    .into_iter()
                    .zip(passes)
                    .filter_map(|(name, passes)| passes.then_some(name))
                    .collect();
            }
        }
        names
    }

    fn test(
        &self,
        condition: &Expr,
        parents: &[&str],
        names: &[String],
        state: &SessionState,
    ) -> Option<Vec<bool>> {
        let parents = parents.iter().map(|parent| StringArray::new_repeated(parent, names.len()));
        let values =
            parents.chain([StringArray::from_iter_values(names)]).map(|values| Arc::new(values) as ArrayRef);
        let rows = RecordBatch::try_from_iter(self.columns.iter().zip(values)).ok()?;
        let test =
            state.create_physical_expr(condition.clone(), &DFSchema::try_from(rows.schema()).ok()?).ok()?;
        let passes = test.evaluate(&rows).ok()?.into_array(names.len()).ok()?;
        Some(passes.as_boolean_opt()?.iter().map(|passes| passes == Some(true)).collect())
    }
}
