//! The plan as a rule gets it.

use std::sync::Arc;

use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::physical_planning_context::ScalarSubqueryResults;

use super::opaque::Opaque;
use super::{Node, Plan, Tree, one_node};

/// Each node at the position of its original.
pub(crate) struct Copied(Vec<Plan>);

impl Copied {
    pub fn decode(tree: &[u8], context: &TaskContext) -> Result<Self> {
        let plans = Tree::read(tree)?.into_plans(|position, node, children| {
            let no_values = ScalarSubqueryResults::new(0);
            let copy =
                node.body.and_then(|body| one_node::decode(&body, children.clone(), no_values, context).ok());
            copy.map_or_else(|| Opaque::plan(position, node.outline.unwrap_or_default(), children), Ok)
        });
        plans.map(Self)
    }

    pub fn root(&self) -> Plan {
        Arc::clone(self.0.last().expect("a tree has a root"))
    }

    pub fn encode_changes(&self, rewritten: &Plan) -> Result<Vec<u8>> {
        let kept = |position: usize| Node { original: Some(position as u64), ..Node::default() };
        Tree::encode_plan(rewritten, |node| {
            let untouched = || self.0.iter().position(|copy| Arc::ptr_eq(copy, node));
            if let Some(position) = node.downcast_ref::<Opaque>().map(Opaque::position).or_else(untouched) {
                return Ok(kept(position));
            }
            let body = one_node::encode(node).map_err(|_| {
                exec_datafusion_err!("it made a {}, which is not one that DataFusion can encode", node.name())
            })?;
            // Every node above a change is made again, with nothing new but its children.
            let is_same = |copy: &Plan| {
                copy.name() == node.name()
                    && copy.schema() == node.schema()
                    && one_node::encode(copy).is_ok_and(|encoded| encoded == body)
            };
            let same: Vec<_> = (0..self.0.len()).filter(|position| is_same(&self.0[*position])).collect();
            // Two that look alike may read different subqueries.
            Ok(match same[..] {
                [position] => kept(position),
                _ => Node { body: Some(body), ..Node::default() },
            })
        })
    }
}
