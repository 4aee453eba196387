//! In CSV, NULL is nothing and the empty text is `""`. Arrow's writer cannot quote just that, so it is given
//! text that is quoted already.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, StringArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_expr::expressions::{Column, cast};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;

/// With any other option, the writer quotes in its own way.
const PLAIN_OPTIONS: [&str; 4] =
    ["format.compression", "format.compression_level", "format.delimiter", "format.has_header"];

#[derive(Clone, Copy)]
pub(super) struct Quoting {
    /// Absent if the quoting is the writer's.
    delimiter: Option<char>,
    names_null: bool,
}

impl Quoting {
    /// Tells the writer to add no quotes if we do.
    pub fn choose(options: &mut HashMap<String, String>) -> Self {
        let delimiter = options.get("format.delimiter").map_or(Some(','), |text| text.parse().ok());
        // No number or date holds one of these, unless its format does.
        let delimiter = delimiter.filter(|delimiter| ",;\t|".contains(*delimiter));
        let is_plain = |(key, value): (&String, &String)| {
            let is_written = key.ends_with("_format") || key == "format.null_value";
            PLAIN_OPTIONS.contains(&key.as_str())
                || (is_written && delimiter.is_some_and(|delimiter| !needs_quotes(value, delimiter)))
        };
        let delimiter = delimiter.filter(|_| options.iter().all(is_plain));
        options.extend(delimiter.map(|_| ("format.quote_style".to_owned(), "never".to_owned())));
        Self { delimiter, names_null: options.get("format.null_value").is_some_and(|null| !null.is_empty()) }
    }

    /// The first `width` columns go into the files.
    pub fn apply(self, input: Arc<dyn ExecutionPlan>, width: usize) -> Result<Arc<dyn ExecutionPlan>> {
        let text = move |value: &str| match value.is_empty() && !self.names_null {
            // A row cannot be empty, so a lone NULL is `""` too.
            true if width == 1 => {
                plan_err!(
                    "a CSV file of one column cannot tell the empty text from NULL; add a column, set the option null_value, or use Parquet"
                )
            }
            true if self.delimiter.is_none() => {
                plan_err!(
                    "with these options a CSV file cannot tell the empty text from NULL; set the option null_value"
                )
            }
            _ => Ok(self.quote(value)),
        };
        let texts = move |args: &[ColumnarValue]| {
            let values = args[0].to_array(1)?;
            let quoted: Result<StringArray> =
                values.as_string::<i32>().iter().map(|value| value.map(text).transpose()).collect();
            Ok(ColumnarValue::Array(Arc::new(quoted?)))
        };
        let function = Arc::new(create_udf(
            "quote",
            vec![DataType::Utf8],
            DataType::Utf8,
            Volatility::Immutable,
            Arc::new(texts),
        ));
        let (schema, mut columns) = (input.schema(), Vec::new());
        for (at, field) in schema.fields().iter().enumerate() {
            let mut value: Arc<dyn PhysicalExpr> = Arc::new(Column::new(field.name(), at));
            let kind = if let DataType::Dictionary(_, values) = field.data_type() {
                values
            } else {
                field.data_type()
            };
            if at < width && kind.is_string() {
                let args = vec![cast(value, &schema, DataType::Utf8)?];
                value = Arc::new(ScalarFunctionExpr::try_new(
                    Arc::clone(&function),
                    args,
                    &schema,
                    Arc::default(),
                )?);
            }
            columns.push((value, if at < width { self.quote(field.name()) } else { field.name().clone() }));
        }
        Ok(Arc::new(ProjectionExec::try_new(columns, input)?))
    }

    fn quote(self, value: &str) -> String {
        match self.delimiter {
            Some(delimiter) if value.is_empty() || needs_quotes(value, delimiter) => {
                format!("\"{}\"", value.replace('"', "\"\""))
            }
            _ => value.to_owned(),
        }
    }
}

fn needs_quotes(value: &str, delimiter: char) -> bool {
    value.contains([delimiter, '"', '\n', '\r'])
}
