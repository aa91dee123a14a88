//! Evaluates nodes on demand, each once, and lets go of a value after its last use.

use foldhash::{HashMap, HashMapExt};
use outfold_data::Result;

use crate::graph::NodeId;

pub struct Walk<'g, T> {
    inputs_of: &'g (dyn Fn(NodeId) -> &'g [NodeId] + Sync),
    uses: HashMap<NodeId, usize>,
    held: HashMap<NodeId, Result<T>>,
}

impl<'g, T: Clone> Walk<'g, T> {
    /// `wanted` lists a node once for each time that it will be asked for.
    pub fn new(
        wanted: impl IntoIterator<Item = NodeId>,
        inputs_of: &'g (dyn Fn(NodeId) -> &'g [NodeId] + Sync),
    ) -> Self {
        let mut uses = HashMap::new();
        let mut pending: Vec<NodeId> = wanted.into_iter().collect();
        while let Some(node) = pending.pop() {
            let count = uses.entry(node).or_insert(0);
            *count += 1;
            if *count == 1 {
                pending.extend(inputs_of(node));
            }
        }
        Self { inputs_of, uses, held: HashMap::new() }
    }

    /// The values that it keeps for later.
    pub fn held(&self) -> impl Iterator<Item = &T> {
        self.held.values().flatten()
    }

    pub fn get(&mut self, node: NodeId, compute: &mut impl FnMut(NodeId, Vec<T>) -> Result<T>) -> Result<T> {
        let value = self.held.remove(&node).unwrap_or_else(|| {
            let inputs: Vec<Result<T>> = (self.inputs_of)(node).iter().map(|&input| self.get(input, compute)).collect();
            compute(node, inputs.into_iter().collect::<Result<_>>()?)
        });
        let uses = self.uses.get_mut(&node).expect("every use was announced");
        *uses -= 1;
        if *uses > 0 {
            self.held.insert(node, value.clone());
        }
        value
    }
}
