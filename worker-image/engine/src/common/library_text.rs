//! The only code that matches on a dependency's error or debug text. Each test fails when that text changes.

use std::io;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use datafusion::parquet::errors::ParquetError;
use datafusion::physical_plan::windows::WindowExpr;

use super::cause::find_cause;

/// `full_name` has its catalog and its schema.
pub fn is_table_not_found(error: &DataFusionError, full_name: &str) -> bool {
    error.message().contains(&format!("table '{full_name}' not found"))
}

/// DataFusion quotes a wrong argument's type as an internal error, with a request to report it.
pub fn without_bug_report_request(text: &str) -> String {
    let request = DataFusionError::Internal(String::new());
    text.replace(request.message().as_ref(), "").replace("Internal error: ", "")
}

/// Only an error's text crosses the boundary of a plugin. The end-to-end tests check this one.
pub fn is_plugin_panic(error: &DataFusionError) -> bool {
    error.message().contains("it panicked: ")
}

/// Whether the store failed while a scan read a Parquet footer. The scan keeps only the text of that error.
pub fn is_store_failure_in_footer(error: &DataFusionError) -> bool {
    let text = error.message();
    text.contains("Failed to fetch metadata for file") && text.contains("Object Store error: ")
}

/// Whether the Parquet reader has met bytes that it cannot decode. It reports the errors of a store and of a query's own
/// filter too, and Arrow keeps only the text of its errors.
pub fn is_parquet_damage(error: &DataFusionError) -> bool {
    let text = error.find_root().message();
    let is_passed_on =
        text.contains("Error evaluating filter predicate") || is_store_failure_in_footer(error.find_root());
    let is_parquets = find_cause::<ParquetError>(error).is_some() || text.contains("Parquet argument error");
    is_parquets && !is_passed_on && find_cause::<object_store::Error>(error).is_none()
}

/// Whether a spill file could not be written, for the limit on them all or for want of space.
pub fn is_spill_disk_full(error: &DataFusionError) -> bool {
    let is_full = find_cause::<io::Error>(error).is_some_and(|cause| {
        matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
    });
    let text = error.find_root().message();
    text.contains("disk space during the spilling process has exceeded")
        || (is_full && find_cause::<object_store::Error>(error).is_none())
}

/// What `SanityCheckPlan` objects to. Its message starts with the whole plan.
pub fn unmet_requirement(message: &str) -> &str {
    &message[message.rfind("does not satisfy").unwrap_or(0)..]
}

/// Whether a JSON reader has met bytes that are not UTF-8.
pub fn is_bad_encoding(error: &ArrowError) -> bool {
    matches!(error, ArrowError::JsonError(text) if text.contains("UTF-8") || text.contains("invalid unicode"))
}

const WINDOW_FILTER: &str = "filter: Some(";

/// Whether it has `FILTER`, `IGNORE NULLS` or a reversed order. Only its debug text shows these.
pub fn has_window_modifier(function: &dyn WindowExpr) -> bool {
    let text = format!("{function:?}");
    [WINDOW_FILTER, "ignore_nulls: true", "is_reversed: true"].iter().any(|option| text.contains(option))
}

pub fn has_window_filter(function: &dyn WindowExpr) -> bool {
    format!("{function:?}").contains(WINDOW_FILTER)
}

/// `object_store` has no kind for a listing that is refused.
pub(crate) fn is_forbidden(error: &DataFusionError) -> bool {
    error.to_string().contains("403 Forbidden")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use datafusion::arrow::datatypes::{DataType, Field, Schema};
    use datafusion::arrow::json::ReaderBuilder;
    use datafusion::arrow::json::reader::infer_json_schema;
    use datafusion::common::tree_node::TreeNode;
    use datafusion::datasource::listing::PartitionedFile;
    use datafusion::datasource::physical_plan::parquet::{
        CachedParquetFileReaderFactory, ParquetFileReaderFactory,
    };
    use datafusion::execution::runtime_env::RuntimeEnv;
    use datafusion::physical_optimizer::PhysicalOptimizerRule;
    use datafusion::physical_optimizer::sanity_checker::SanityCheckPlan;
    use datafusion::physical_plan::ExecutionPlan;
    use datafusion::physical_plan::empty::EmptyExec;
    use datafusion::physical_plan::limit::GlobalLimitExec;
    use datafusion::physical_plan::windows::BoundedWindowAggExec;
    use datafusion::prelude::SessionContext;
    use object_store::ObjectStoreExt;
    use object_store::memory::InMemory;

    use super::*;

    async fn planning_error(sql: &str) -> DataFusionError {
        SessionContext::new().sql(sql).await.unwrap_err()
    }

    #[tokio::test]
    async fn a_missing_table_is_told_from_other_errors() {
        assert!(is_table_not_found(&planning_error("SELECT * FROM t").await, "datafusion.public.t"));
        assert!(!is_table_not_found(&planning_error("SELECT * FROM tt").await, "datafusion.public.t"));
        assert!(!is_table_not_found(&planning_error("SELECT t").await, "datafusion.public.t"));
    }

    #[test]
    fn a_quoted_internal_error_keeps_only_its_cause() {
        let quoted = format!("abs failed: {}", DataFusionError::Internal("a number is needed".to_owned()));
        assert_eq!(without_bug_report_request(&quoted), "abs failed: a number is needed");
    }

    #[test]
    fn an_unmet_requirement_leaves_out_the_plan() {
        let input = EmptyExec::new(Arc::new(Schema::empty())).with_partitions(2);
        let plan = Arc::new(GlobalLimitExec::new(Arc::new(input), 0, Some(1)));
        let error = SanityCheckPlan::new().optimize(plan, &Default::default()).unwrap_err().to_string();
        assert!(unmet_requirement(&error).starts_with("does not satisfy distribution"), "{error}");
    }

    #[tokio::test]
    async fn a_footer_that_is_gone_is_told_from_one_that_is_broken() {
        for (content, expected) in [(None, true), (Some("This is not Parquet."), false)] {
            let store = Arc::new(InMemory::new());
            if let Some(content) = content {
                store.put(&"a".into(), content.into()).await.unwrap();
            }
            let cache = RuntimeEnv::default().cache_manager.get_file_metadata_cache();
            let file = PartitionedFile::new("a", 20);
            let reader = CachedParquetFileReaderFactory::new(store, cache);
            let mut reader = reader.create_reader(0, file, None, &Default::default()).unwrap();
            let error = reader.get_metadata(None).await.unwrap_err().into();
            assert_eq!(is_store_failure_in_footer(&error), expected, "{error}");
        }
    }

    #[test]
    fn latin_1_is_told_from_broken_json() {
        let schema = Arc::new(Schema::new(vec![Field::new("a", DataType::Utf8, true)]));
        for (text, expected) in [(&b"{\"a\": \"\xe9\"}\n"[..], true), (b"{\"a\": }\n", false)] {
            let read = ReaderBuilder::new(Arc::clone(&schema)).build(text).unwrap().next().unwrap();
            assert_eq!(is_bad_encoding(&read.unwrap_err()), expected);
            assert_eq!(is_bad_encoding(&infer_json_schema(text, None).unwrap_err()), expected);
        }
    }

    #[tokio::test]
    async fn each_window_modifier_shows() {
        for (calls, expected) in [
            ("sum(x) OVER (ORDER BY x), lag(x) OVER (ORDER BY x)", false),
            ("sum(x) FILTER (WHERE x > 1) OVER (ORDER BY x)", true),
            ("lag(x) IGNORE NULLS OVER (ORDER BY x)", true),
            ("lag(x) OVER (ORDER BY x), lag(x) OVER (ORDER BY x DESC)", true),
        ] {
            let query =
                SessionContext::new().sql(&format!("SELECT {calls} FROM (VALUES (1), (2)) t(x)")).await;
            let plan = query.unwrap().create_physical_plan().await.unwrap();
            let shows = |node: &Arc<dyn ExecutionPlan>| {
                let functions = node.downcast_ref().map_or(&[][..], BoundedWindowAggExec::window_expr);
                Ok(functions.iter().any(|function| has_window_modifier(function.as_ref())))
            };
            assert_eq!(plan.exists(shows).unwrap(), expected, "{calls}");
        }
    }
}
