//! A plan's way to a rule and back.
//!
//! datafusion-ffi would hand over nodes that the other side can neither downcast nor encode, and protobuf
//! loses parts of some. So the rule gets a copy, node by node, with a stand-in wherever a node cannot be
//! copied. Only the nodes that it made come back as protobuf; for the rest, the originals are kept.

mod copied;
mod one_node;
mod opaque;
mod original;

use std::sync::Arc;

use datafusion::common::{Result, internal_datafusion_err};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::protobuf;
use prost::Message;

pub(crate) use self::copied::Copied;
pub use self::opaque::is_stand_in;
pub(crate) use self::original::Original;

pub(crate) type Plan = Arc<dyn ExecutionPlan>;

/// Children come before their parent, so the root is last.
#[derive(Message)]
struct Tree {
    #[prost(message, repeated, tag = "1")]
    nodes: Vec<Node>,
}

#[derive(Message)]
struct Node {
    /// Their positions in the tree.
    #[prost(uint64, repeated, tag = "1")]
    children: Vec<u64>,
    /// The node without its children, if it can be encoded.
    #[prost(bytes, optional, tag = "2")]
    body: Option<Vec<u8>>,
    /// On the way to the rule.
    #[prost(message, optional, tag = "3")]
    outline: Option<Outline>,
    /// On the way back: the position of the original, if only its children may have changed.
    #[prost(uint64, optional, tag = "4")]
    original: Option<u64>,
}

/// What a stand-in shows.
#[derive(Clone, Message)]
struct Outline {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    text: String,
    #[prost(message, required, tag = "3")]
    schema: protobuf::Schema,
    #[prost(uint64, tag = "4")]
    partitions: u64,
}

impl Tree {
    /// `describe` is called in the order of the nodes, and leaves their children out.
    fn encode_plan(root: &Plan, mut describe: impl FnMut(&Plan) -> Result<Node>) -> Result<Vec<u8>> {
        let mut tree = Self::default();
        tree.add(root, &mut describe)?;
        Ok(tree.encode_to_vec())
    }

    fn add(&mut self, plan: &Plan, describe: &mut impl FnMut(&Plan) -> Result<Node>) -> Result<u64> {
        let children =
            plan.children().into_iter().map(|child| self.add(child, describe)).collect::<Result<_>>()?;
        self.nodes.push(Node { children, ..describe(plan)? });
        Ok(self.nodes.len() as u64 - 1)
    }

    fn read(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes).map_err(|error| internal_datafusion_err!("{error}"))
    }

    /// Every node, each made by `build` on top of its children.
    fn into_plans(self, mut build: impl FnMut(usize, Node, Vec<Plan>) -> Result<Plan>) -> Result<Vec<Plan>> {
        let mut plans = Vec::new();
        for node in self.nodes {
            let children = node.children.iter().map(|child| Arc::clone(&plans[*child as usize])).collect();
            plans.push(build(plans.len(), node, children)?);
        }
        Ok(plans)
    }
}
