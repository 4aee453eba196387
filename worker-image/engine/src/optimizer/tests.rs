//! The join rules on small Parquet tables. A plan is written as `(build Kind probe)`, and `table'` is a second
//! reading of a table. No other physical rule runs, so the joins arrive in the order in which they are written.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::execution::SessionStateBuilder;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::collect;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::prelude::{SessionConfig, SessionContext};
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;
use url::Url;

use super::{Joins, Plan};
use crate::common::options::QcOptions;
use crate::common::plan::{ReadAgain, file_scan, scan_bytes};

type Settings<'a> = &'a [(&'a str, &'a str)];

const ONLY_ORDER: Settings = &[("qc.narrow_by_keys", "false")];
const ONLY_NARROW: Settings = &[("qc.order_joins", "false")];

/// A table's name, its rows, and each column with the number of its values, which count up from 0.
type Table = (&'static str, i64, &'static [(&'static str, i64)]);

const TABLES: [Table; 4] = [
    ("sales", 1000, &[("id", 1000), ("customer", 200), ("product", 50), ("amount", 97)]),
    ("customers", 200, &[("id", 200), ("code", 200), ("country", 10)]),
    ("products", 50, &[("id", 50), ("code", 50)]),
    ("countries", 10, &[("id", 10), ("code", 10)]),
];

const VIEWS: [&str; 3] = [
    "one_product AS SELECT id FROM products WHERE code = 3",
    "locals AS SELECT id FROM customers WHERE country = 3",
    "totals AS SELECT customer, sum(amount) AS total FROM sales GROUP BY customer",
];

struct Database(SessionContext);

impl Database {
    async fn new() -> Self {
        let qc = QcOptions { optimize_from_rows: 100, ..Default::default() };
        let config = SessionConfig::new().with_target_partitions(1).with_option_extension(qc);
        let state = SessionStateBuilder::new_with_default_features().with_config(config);
        let context = SessionContext::from(state.with_physical_optimizer_rules(Vec::new()).build());
        let store = Arc::new(InMemory::new());
        context.register_object_store(&Url::parse("memory://bucket").unwrap(), store.clone());
        for (name, rows, columns) in TABLES {
            // The last row is all NULL, so that every key has one.
            let column = |(name, values): &(&'static str, i64)| {
                let values = (0..rows).map(|row| Some(row % values)).chain([None]);
                (*name, Arc::new(Int64Array::from_iter(values)) as ArrayRef)
            };
            let batch = RecordBatch::try_from_iter(columns.iter().map(column)).unwrap();
            let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
            writer.write(&batch).unwrap();
            let file = format!("{name}.parquet");
            store.put(&file.as_str().into(), writer.into_inner().unwrap().into()).await.unwrap();
            context
                .register_parquet(name, format!("memory://bucket/{file}"), Default::default())
                .await
                .unwrap();
        }
        // CSV has no statistics.
        store.put(&"notes.csv".into(), "id\n1\n2\n".into()).await.unwrap();
        context.register_csv("notes", "memory://bucket/notes.csv", Default::default()).await.unwrap();
        for view in VIEWS {
            context.sql(&format!("CREATE VIEW {view}")).await.unwrap();
        }
        Self(context)
    }

    /// The shape of the optimized plan, which must give the columns and the rows of the plan as written.
    async fn optimize(&self, sql: &str, settings: Settings<'_>) -> String {
        let state = self.0.state();
        let mut options = state.config_options().as_ref().clone();
        for (key, value) in settings {
            options.set(key, value).unwrap();
        }
        let logical = state.optimize(&state.create_logical_plan(sql).await.unwrap()).unwrap();
        // A plan can run only once.
        let plan = async || state.query_planner().create_physical_plan(&logical, &state).await.unwrap();
        let (written, optimized) = (plan().await, Joins.optimize(plan().await, &options).unwrap());
        assert_eq!(optimized.schema(), written.schema(), "{sql}");
        assert_eq!(scan_bytes(&optimized), scan_bytes(&written), "{sql}");
        assert_eq!(self.rows(&optimized).await, self.rows(&written).await, "{sql}");
        shape(&optimized)
    }

    async fn rows(&self, plan: &Plan) -> Vec<Vec<String>> {
        let mut rows: Vec<Vec<String>> = Vec::new();
        for batch in collect(Arc::clone(plan), self.0.task_ctx()).await.unwrap() {
            for row in 0..batch.num_rows() {
                rows.push(
                    batch.columns().iter().map(|all| array_value_to_string(all, row).unwrap()).collect(),
                );
            }
        }
        rows.sort();
        rows
    }
}

fn shape(plan: &Plan) -> String {
    if let Some(scan) = file_scan(plan.as_ref()) {
        let file = &scan.file_groups[0].files()[0];
        let (table, _) = file.object_meta.location.as_ref().split_once('.').unwrap();
        format!("{table}{}", if file.extension::<ReadAgain>().is_some() { "'" } else { "" })
    } else if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        format!("({} {} {})", shape(join.left()), join.join_type(), shape(join.right()))
    } else if plan.downcast_ref::<AggregateExec>().is_some_and(|node| *node.mode() == AggregateMode::Partial)
    {
        format!("group[{}]", shape(plan.children()[0]))
    } else {
        plan.children().into_iter().map(shape).collect::<Vec<_>>().join(", ")
    }
}

/// Each case is what follows `SELECT * FROM`, and its plan.
async fn check(settings: Settings<'_>, cases: &[(&str, &str)]) {
    let (database, mut wrong) = (Database::new().await, Vec::new());
    for (from, expected) in cases {
        let found = database.optimize(&format!("SELECT * FROM {from}"), settings).await;
        if found != *expected {
            wrong.push(format!("{from}\n  gives {found}\n  and not {expected}"));
        }
    }
    assert!(wrong.is_empty(), "with {settings:?}:\n{}", wrong.join("\n"));
}

#[tokio::test]
async fn the_side_with_fewer_rows_after_its_filter_is_built() {
    let cases = [
        ("sales s JOIN customers c ON s.customer = c.id", "(customers Inner sales)"),
        ("customers c JOIN sales s ON s.customer = c.id", "(customers Inner sales)"),
        ("customers c JOIN sales s ON s.customer = c.id WHERE s.id < 20", "(sales Inner customers)"),
        ("sales s LEFT JOIN locals c ON s.customer = c.id", "(customers Right sales)"),
        ("sales s FULL JOIN locals c ON s.customer = c.id", "(customers Full sales)"),
        ("sales s LEFT SEMI JOIN locals c ON s.customer = c.id", "(customers RightSemi sales)"),
        ("sales s LEFT ANTI JOIN locals c ON s.customer = c.id", "(customers RightAnti sales)"),
    ];
    check(ONLY_ORDER, &cases).await;
}

#[tokio::test]
async fn the_join_that_drops_the_most_rows_goes_first() {
    let cases = [
        (
            "sales s JOIN customers c ON s.customer = c.id JOIN one_product p ON s.product = p.id",
            "((products Inner sales) Inner customers)",
        ),
        (
            "sales s JOIN customers c ON s.customer = c.id JOIN countries n ON c.country = n.id WHERE n.code = 3",
            "((countries Inner customers) Inner sales)",
        ),
        (
            "sales s JOIN customers c ON s.customer = c.id WHERE s.product IN (SELECT id FROM one_product)",
            "((products RightSemi sales) Inner customers)",
        ),
        // The query does not compare these two, but both equal a third.
        (
            "sales s JOIN customers c ON s.customer = c.id JOIN one_product p ON s.customer = p.id",
            "((products Inner customers) Inner sales)",
        ),
    ];
    check(ONLY_ORDER, &cases).await;
}

#[tokio::test]
async fn a_reordered_join_keeps_its_conditions_and_the_order_of_its_columns() {
    let cases = [
        (
            "sales s JOIN customers c ON s.customer = c.id AND s.amount > c.code \
             JOIN one_product p ON s.product = p.id",
            "((products Inner sales) Inner customers)",
        ),
        // Two columns of one table must still equal each other.
        ("sales s JOIN customers c ON s.customer = c.id AND s.amount = c.id", "(customers Inner sales)"),
        (
            "(SELECT p.id AS a, c.country, s.id, c.id AS b, s.id AS again FROM sales s \
             JOIN customers c ON s.customer = c.id JOIN one_product p ON s.product = p.id)",
            "((products Inner sales) Inner customers)",
        ),
    ];
    check(ONLY_ORDER, &cases).await;
}

#[tokio::test]
async fn a_join_that_drops_rows_goes_below_an_outer_join() {
    let cases = [
        (
            "sales s LEFT JOIN customers c ON s.customer = c.id JOIN one_product p ON s.product = p.id",
            "((products Inner sales) Left customers)",
        ),
        (
            "locals c RIGHT JOIN sales s ON s.customer = c.id AND s.amount > 5 \
             LEFT JOIN countries n ON n.id = c.id WHERE s.product IN (SELECT id FROM one_product)",
            "(countries Right (customers Right (products RightSemi sales)))",
        ),
    ];
    check(ONLY_ORDER, &cases).await;
}

#[tokio::test]
async fn no_join_moves_past_one_that_pads_its_columns_or_matches_nulls_or_can_fail() {
    let cases = [
        (
            "sales s LEFT JOIN customers c ON s.customer = c.id \
             JOIN one_product p ON s.product = p.id AND (c.code IS NULL OR c.code > p.id)",
            "(products Inner (customers Right sales))",
        ),
        (
            "sales s FULL JOIN customers c ON s.customer = c.id \
             LEFT ANTI JOIN one_product p ON s.product = p.id",
            "(products RightAnti (customers Full sales))",
        ),
        (
            "(SELECT s.product, c.code FROM sales s JOIN customers c ON s.customer IS NOT DISTINCT FROM c.id) s \
             JOIN one_product p ON s.product = p.id",
            "(products Inner (customers Inner sales))",
        ),
        (
            "sales s JOIN customers c ON s.customer = c.id AND s.amount / (c.code + 1) > 0 \
             JOIN one_product p ON s.product = p.id",
            "(products Inner (customers Inner sales))",
        ),
        ("sales WHERE customer NOT IN (SELECT id FROM locals)", "(sales LeftAnti customers)"),
    ];
    check(ONLY_ORDER, &cases).await;
}

#[tokio::test]
async fn joins_stay_as_written_without_statistics() {
    check(&[], &[("sales s JOIN notes n ON s.customer = n.id", "(sales Inner notes)")]).await;
}

#[tokio::test]
async fn settings_switch_each_rule_off() {
    let database = Database::new().await;
    let sql = "SELECT * FROM totals t JOIN locals c ON t.customer = c.id";
    for (key, value, expected) in [
        ("qc.optimize_from_rows", "1000", "(customers Inner group[(customers' RightSemi sales)])"),
        ("qc.optimize_from_rows", "2000", "(group[sales] Inner customers)"),
        ("qc.order_joins", "false", "(group[(customers' RightSemi sales)] Inner customers)"),
        ("qc.narrow_by_keys", "false", "(customers Inner group[sales])"),
        ("datafusion.optimizer.join_reordering", "false", "(group[sales] Inner customers)"),
    ] {
        assert_eq!(database.optimize(sql, &[(key, value)]).await, expected, "{key} = {value}");
    }
}

#[tokio::test]
async fn rows_are_dropped_before_grouping_only_on_a_side_whose_unmatched_rows_do_not_count() {
    let (narrowed, whole) = ("group[(customers' RightSemi sales)]", "group[sales]");
    let database = Database::new().await;
    for (join, kind, totals) in [
        ("INNER", "Inner", narrowed),
        ("LEFT", "Left", narrowed),
        ("LEFT SEMI", "LeftSemi", narrowed),
        ("LEFT ANTI", "LeftAnti", narrowed),
        ("RIGHT SEMI", "RightSemi", narrowed),
        ("RIGHT", "Right", whole),
        ("RIGHT ANTI", "RightAnti", whole),
        ("FULL", "Full", whole),
    ] {
        let sql = format!("SELECT * FROM locals c {join} JOIN totals t ON c.id = t.customer");
        assert_eq!(database.optimize(&sql, ONLY_NARROW).await, format!("(customers {kind} {totals})"));
    }
}

#[tokio::test]
async fn no_rows_are_dropped_where_that_could_change_the_result() {
    let whole = "(customers Inner group[sales])";
    let cases = [
        ("locals c JOIN totals t ON c.id IS NOT DISTINCT FROM t.customer", whole),
        ("locals c JOIN totals t ON c.id = t.total", whole),
        ("locals c JOIN (SELECT * FROM totals ORDER BY customer LIMIT 50) t ON c.id = t.customer", whole),
        (
            "locals c JOIN (SELECT customer, count(*) FROM sales GROUP BY ROLLUP (customer, product)) t \
             ON c.id = t.customer",
            whole,
        ),
        // A second reading could give other keys.
        (
            "(SELECT id FROM customers WHERE country = 3 AND random() < 2) c JOIN totals t ON c.id = t.customer",
            whole,
        ),
        ("(SELECT id FROM customers LIMIT 5) c JOIN totals t ON c.id = t.customer", whole),
        ("locals WHERE id NOT IN (SELECT customer FROM totals)", "(customers LeftAnti group[sales])"),
    ];
    check(ONLY_NARROW, &cases).await;
}

#[tokio::test]
async fn no_rows_are_dropped_where_that_costs_more_than_it_saves() {
    let cases = [
        // Nearly every key has a partner.
        ("customers c JOIN totals t ON c.id = t.customer", "(customers Inner group[sales])"),
        // The keys take as much reading as the rows.
        ("sales s JOIN totals t ON s.customer = t.customer WHERE s.id < 5", "(sales Inner group[sales])"),
    ];
    check(ONLY_NARROW, &cases).await;
}

#[tokio::test]
async fn rows_are_dropped_before_a_shuffle_between_workers_if_very_few_match() {
    let database = Database::new().await;
    for (distribution, filter, join, expected) in [
        ("always", "code = 3", "LEFT", "(customers Left (customers' RightSemi sales))"),
        ("always", "country = 3", "LEFT", "(customers Left sales)"),
        // This one is broadcast.
        ("always", "code = 3", "INNER", "(customers Inner sales)"),
        ("off", "code = 3", "LEFT", "(customers Left sales)"),
    ] {
        let sql =
            format!("SELECT * FROM customers c {join} JOIN sales s ON c.id = s.customer WHERE c.{filter}");
        let settings = [("qc.order_joins", "false"), ("qc.distribution", distribution)];
        assert_eq!(database.optimize(&sql, &settings).await, expected, "{distribution}: {sql}");
    }
}
