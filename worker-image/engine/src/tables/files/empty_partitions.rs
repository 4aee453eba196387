//! A directory such as `shop=/` holds the rows whose value is NULL, if its column is not text. DataFusion fails to
//! parse it, so it is given the column as text, and the scan's rows are cast.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, Result};
use datafusion::logical_expr::{Expr, cast, lit, when};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;

/// The real types of the columns that are listed as text.
#[derive(Debug, Default)]
pub(super) struct EmptyPartitions(Vec<(String, DataType)>);

impl EmptyPartitions {
    pub fn take_from(partitions: &mut [(String, DataType)], paths: &[&str]) -> Self {
        let mut taken = Vec::new();
        for (depth, (name, kind)) in partitions.iter_mut().enumerate() {
            let is_empty = |path: &&str| {
                path.split('/')
                    .nth(depth)
                    .is_some_and(|directory| directory.strip_prefix(name.as_str()) == Some("="))
            };
            if !kind.is_string() && paths.iter().any(is_empty) {
                taken.push((name.clone(), std::mem::replace(kind, DataType::Utf8)));
            }
        }
        Self(taken)
    }

    fn type_of(&self, column: &str) -> Option<&DataType> {
        self.0.iter().find(|(name, _)| name == column).map(|(_, kind)| kind)
    }

    pub fn schema(&self, listed: SchemaRef) -> SchemaRef {
        let fields = listed.fields().iter().map(|field| match self.type_of(field.name()) {
            Some(kind) => Arc::new(field.as_ref().clone().with_data_type(kind.clone()).with_nullable(true)),
            None => Arc::clone(field),
        });
        Arc::new(Schema::new_with_metadata(fields.collect::<Vec<_>>(), listed.metadata.clone()))
    }

    /// The expression for the columns as they are listed.
    pub fn over_text(&self, expr: Expr) -> Result<Expr> {
        expr.transform_up(|part| match &part {
            Expr::Column(column) if let Some(kind) = self.type_of(&column.name) => {
                Ok(Transformed::yes(cast(when(part.clone().not_eq(lit("")), part).end()?, kind.clone())))
            }
            _ => Ok(Transformed::no(part)),
        })
        .data()
    }

    pub fn cast(&self, scan: Arc<dyn ExecutionPlan>, state: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        if self.0.is_empty() {
            return Ok(scan);
        }
        let (schema, mut columns) = (DFSchema::try_from(scan.schema())?, Vec::new());
        for name in schema.fields().iter().map(|field| field.name()) {
            let value = self.over_text(Column::new_unqualified(name).into())?;
            columns.push((state.create_physical_expr(value, &schema)?, name.clone()));
        }
        Ok(Arc::new(ProjectionExec::try_new(columns, scan)?))
    }
}
