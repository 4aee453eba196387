//! What DataFusion's three joins that keep one side in memory have in common.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{JoinSide, JoinType, NullEquality, Result};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{
    HashJoinExec, HashJoinExecBuilder, JoinOn, NestedLoopJoinExec, PartitionMode,
};

use super::Plan;

pub(super) struct Join {
    pub kind: JoinType,
    pub is_cross: bool,
    /// Whether every partition has the whole build side.
    pub shares_build: bool,
    /// The build side's and the probe side's.
    pub inputs: [SchemaRef; 2],
    pub output: SchemaRef,
    pub order: Option<LexOrdering>,
    pub fetch: Option<usize>,
    keys: JoinOn,
    filter: Option<JoinFilter>,
    projection: Option<Vec<usize>>,
    nulls: NullEquality,
    /// For `NOT IN`, where a NULL key on one side bears on every row of the other.
    is_null_aware: bool,
}

impl Join {
    pub fn of(node: &Plan) -> Self {
        let cross = Self {
            kind: JoinType::Inner,
            is_cross: true,
            shares_build: true,
            inputs: [0, 1].map(|side| node.children()[side].schema()),
            output: node.schema(),
            order: node.output_ordering().cloned(),
            fetch: node.fetch(),
            keys: Vec::new(),
            filter: None,
            projection: None,
            nulls: NullEquality::NullEqualsNothing,
            is_null_aware: false,
        };
        match (node.downcast_ref::<HashJoinExec>(), node.downcast_ref::<NestedLoopJoinExec>()) {
            (Some(join), _) => Self {
                kind: join.join_type,
                is_cross: false,
                shares_build: join.mode == PartitionMode::CollectLeft,
                keys: join.on.clone(),
                filter: join.filter.clone(),
                projection: join.projection.as_deref().map(<[_]>::to_vec),
                nulls: join.null_equality,
                is_null_aware: join.null_aware,
                ..cross
            },
            (_, Some(join)) => Self {
                kind: *join.join_type(),
                is_cross: false,
                filter: join.filter().cloned(),
                projection: join.projection().as_deref().map(<[_]>::to_vec),
                ..cross
            },
            _ => cross,
        }
    }

    /// The keys by which the rows can be split, so that each part is joined by itself.
    pub fn split_keys(&self) -> &JoinOn {
        const NONE: &JoinOn = &Vec::new();
        if self.is_null_aware { NONE } else { &self.keys }
    }

    /// The positions on both sides of an integer key, if a probe row that lacks a match for it makes no difference.
    pub fn required_integer_key(&self) -> Option<[usize; 2]> {
        let keeps_unmatched = self.reports_on(JoinSide::Right) && self.kind != JoinType::RightSemi;
        if keeps_unmatched || self.is_null_aware || self.nulls == NullEquality::NullEqualsNull {
            return None;
        }
        self.keys.iter().find_map(|(build, probe)| {
            let key = [build.downcast_ref::<Column>()?.index(), probe.downcast_ref::<Column>()?.index()];
            let is_integer = |side: usize| self.inputs[side].field(key[side]).data_type().is_signed_integer();
            (is_integer(0) && is_integer(1)).then_some(key)
        })
    }

    /// Whether the result tells which rows of this side have a match.
    pub fn reports_on(&self, side: JoinSide) -> bool {
        use JoinType::*;
        let kind = if side == JoinSide::Left { self.kind } else { self.kind.swap() };
        matches!(kind, Left | LeftSemi | LeftAnti | LeftMark | Full)
    }

    /// A join of other inputs, with all its columns, that keeps the side `build` in memory.
    pub fn plan(&self, kind: JoinType, left: Plan, right: Plan, build: JoinSide) -> Result<Plan> {
        let filter = self.filter.clone();
        if self.keys.is_empty() {
            let join = NestedLoopJoinExec::try_new(left, right, filter, &kind, None)?;
            return if build == JoinSide::Left { Ok(Arc::new(join)) } else { join.swap_inputs() };
        }
        let join = HashJoinExecBuilder::new(left, right, self.keys.clone(), kind)
            .with_filter(filter)
            .with_partition_mode(PartitionMode::CollectLeft)
            .with_null_equality(self.nulls)
            .with_null_aware(self.is_null_aware)
            .build()?;
        if build == JoinSide::Left {
            Ok(Arc::new(join))
        } else {
            join.swap_inputs(PartitionMode::CollectLeft)
        }
    }

    /// Makes rows of the output out of those of `plan` for this kind.
    pub fn conform(&self, batch: &RecordBatch, kind: JoinType) -> Result<RecordBatch> {
        let mut columns = batch.columns().to_vec();
        if (self.kind, kind) == (JoinType::Full, JoinType::RightAnti) {
            let left = self.inputs[0].fields().iter();
            columns.splice(..0, left.map(|field| new_null_array(field.data_type(), batch.num_rows())));
        }
        if let Some(projection) = &self.projection {
            columns = projection.iter().map(|position| Arc::clone(&columns[*position])).collect();
        }
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.output), columns, &options)?)
    }
}
