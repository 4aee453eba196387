//! The plan as the coordinator has it.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::physical_planning_context::ScalarSubqueryResults;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::{ExecutionPlanProperties, displayable};

use super::{Node, Outline, Plan, Tree, one_node};

pub(crate) struct Original {
    nodes: Vec<Plan>,
    pub encoded: Vec<u8>,
}

impl Original {
    /// `is_lossy` tells the nodes that would come back changed.
    pub fn encode(root: &Plan, is_lossy: fn(&Plan) -> bool) -> Result<Self> {
        let mut nodes = Vec::new();
        let encoded = Tree::encode_plan(root, |node| {
            nodes.push(Arc::clone(node));
            // Sources and subqueries hold state of this process.
            let stays = node.children().is_empty() || node.is::<ScalarSubqueryExec>() || is_lossy(node);
            let outline = Outline {
                name: node.name().to_owned(),
                text: displayable(node.as_ref()).one_line().to_string().trim_end().to_owned(),
                schema: node.schema().as_ref().try_into()?,
                partitions: node.output_partitioning().partition_count() as u64,
            };
            let body = if stays { None } else { one_node::encode(node).ok() };
            Ok(Node { body, outline: Some(outline), ..Node::default() })
        })?;
        Ok(Self { nodes, encoded })
    }

    pub fn with_changes(&self, changes: &[u8], context: &TaskContext) -> Result<Plan> {
        let tree = Tree::read(changes)?;
        let subqueries = self.subqueries_of(&tree);
        let mut plans = tree.into_plans(|position, node, children| match self.kept(&node) {
            Some(original) => replace_children_if_necessary(Arc::clone(original), children),
            None => one_node::decode(node.body(), children, subqueries[position].clone(), context),
        })?;
        Ok(plans.pop().expect("a tree has a root"))
    }

    fn kept(&self, node: &Node) -> Option<&Plan> {
        Some(&self.nodes[node.original? as usize])
    }

    /// For each node, those of the nearest one above it that runs any.
    fn subqueries_of(&self, tree: &Tree) -> Vec<ScalarSubqueryResults> {
        let mut all = vec![ScalarSubqueryResults::new(0); tree.nodes.len()];
        for (position, node) in tree.nodes.iter().enumerate().rev() {
            let own = self.kept(node).and_then(|original| original.downcast_ref::<ScalarSubqueryExec>());
            let below = own.map_or(&all[position], ScalarSubqueryExec::results).clone();
            node.children.iter().for_each(|child| all[*child as usize] = below.clone());
        }
        all
    }
}
