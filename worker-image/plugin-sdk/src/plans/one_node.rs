//! DataFusion's encoding of one node, with a number in place of each child.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::{Result, exec_datafusion_err, internal_datafusion_err, internal_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::physical_planning_context::ScalarSubqueryResults;
use datafusion::physical_expr::PhysicalExpr;
use datafusion_proto::physical_plan::{
    DefaultPhysicalExtensionCodec, DefaultPhysicalProtoConverter, PhysicalExtensionCodec,
    PhysicalPlanDecodeContext, PhysicalPlanNodeExt, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType;
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalExtensionNode, PhysicalPlanNode};
use prost::Message;

use super::Plan;

const CODEC: DefaultPhysicalExtensionCodec = DefaultPhysicalExtensionCodec {};

pub(super) fn encode(node: &Plan) -> Result<Vec<u8>> {
    let children = Children(node.children().into_iter().cloned().collect());
    Ok(PhysicalPlanNode::try_from_physical_plan_with_converter(Arc::clone(node), &CODEC, &children)?
        .encode_to_vec())
}

/// The node's scalar subqueries will take their values from `subqueries`.
pub(super) fn decode(
    body: &[u8],
    children: Vec<Plan>,
    subqueries: ScalarSubqueryResults,
    context: &TaskContext,
) -> Result<Plan> {
    let node = PhysicalPlanNode::decode(body).map_err(|error| exec_datafusion_err!("{error}"))?;
    let context = PhysicalPlanDecodeContext::new(context, &CODEC).with_scalar_subquery_results(subqueries);
    node.try_into_physical_plan_with_context(&context, &Children(children))
}

struct Children(Vec<Plan>);

impl PhysicalProtoConverterExtension for Children {
    fn execution_plan_to_proto(
        &self,
        child: &Plan,
        _: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalPlanNode> {
        let Some(position) = self.0.iter().position(|other| Arc::ptr_eq(other, child)) else {
            return internal_err!("a node encodes a plan that is not its child");
        };
        let number = PhysicalExtensionNode { node: (position as u64).encode_to_vec(), inputs: Vec::new() };
        Ok(PhysicalPlanNode { physical_plan_type: Some(PhysicalPlanType::Extension(number)) })
    }

    fn proto_to_execution_plan(
        &self,
        child: &PhysicalPlanNode,
        _: &PhysicalPlanDecodeContext,
    ) -> Result<Plan> {
        let position = match &child.physical_plan_type {
            Some(PhysicalPlanType::Extension(number)) => u64::decode(&number.node[..]).ok(),
            _ => None,
        };
        let child = position.and_then(|position| self.0.get(position as usize));
        child.cloned().ok_or_else(|| internal_datafusion_err!("a node decodes a plan that is not its child"))
    }

    fn physical_expr_to_proto(
        &self,
        expr: &Arc<dyn PhysicalExpr>,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalExprNode> {
        DefaultPhysicalProtoConverter {}.physical_expr_to_proto(expr, codec)
    }

    fn proto_to_physical_expr(
        &self,
        expr: &PhysicalExprNode,
        input: &Schema,
        context: &PhysicalPlanDecodeContext,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        DefaultPhysicalProtoConverter {}.proto_to_physical_expr(expr, input, context)
    }
}
