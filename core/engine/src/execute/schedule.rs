//! Finds the work that candidates share, and orders it into batches.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt, HashSet};
use outfold_data::{Error, Features, Result};

use super::step::STACKED;
use crate::controller::Controller;
use crate::graph::{Graph, Layout, NodeId, OperatorId, Step};

/// Each level of stacking multiplies the fits by about the number of folds.
pub const MAX_STACK_DEPTH: usize = 8;

/// The most chains that are computed together. More would gain nothing, and finish later.
const MAX_COUPLED: usize = 256;

/// Models of one family behind the same transforms.
pub struct ChainPlan {
    pub steps: Vec<NodeId>,
    pub models: Vec<NodeId>,
}

/// Chains that start from the same data, on the same training sets and targets.
pub struct BatchPlan {
    pub anchor: NodeId,
    /// A bit for each tier of scopes that it runs on.
    pub tiers: u32,
    pub target_steps: Vec<OperatorId>,
    pub chains: Vec<ChainPlan>,
    /// Whether it must run whole for its results to repeat bit for bit. Otherwise each chain stands alone.
    pub coupled: bool,
}

/// Batches that need the same fold-independent data in memory.
pub struct Part {
    /// The last fold-independent nodes before the batches.
    pub frontier: Vec<NodeId>,
    pub batches: Vec<BatchPlan>,
}

pub struct Schedule {
    /// Per node: a bit for each tier of scopes that it is needed on, or 0.
    pub tiers: Vec<u32>,
    /// Per node: whether its output is the same for every training set, so that it runs once on all rows.
    pub shared: Vec<bool>,
    /// Each stage needs the predictions of the stages before it.
    pub stages: Vec<Vec<Part>>,
}

/// The inputs of a node that carry rows rather than predictions.
pub fn data_inputs(graph: &Graph, node: NodeId) -> &[NodeId] {
    let node = &graph.nodes[node];
    if matches!(node.step, Step::Stack { .. }) { &node.inputs[..1] } else { &node.inputs }
}

impl Schedule {
    pub fn new(
        graph: &Graph,
        outputs: &[NodeId],
        input: &Features,
        adapts: bool,
        controller: &dyn Controller,
    ) -> Result<Self> {
        let mut shared = Vec::with_capacity(graph.nodes.len());
        let mut depths: Vec<usize> = Vec::with_capacity(graph.nodes.len());
        for node in &graph.nodes {
            let row_wise = match node.step {
                Step::Input => !adapts,
                Step::Source { .. } | Step::Join { .. } => true,
                Step::Transform { operator } => graph.operators[operator].traits.stateless,
                _ => false,
            };
            shared.push(row_wise && node.inputs.iter().all(|&input| shared[input]));
            let below = node.inputs.iter().map(|&input| depths[input]).max().unwrap_or(0);
            depths.push(below + usize::from(matches!(node.step, Step::Stack { .. })));
        }
        let depth = outputs.iter().map(|&output| depths[output]).max().unwrap_or(0);
        if depth > MAX_STACK_DEPTH {
            let message = format!("{depth} levels of stacking are more than the limit of {MAX_STACK_DEPTH}");
            return Err(Error::validation("stack_too_deep", message, "Stack fewer levels."));
        }
        let mut schedule = Self { tiers: demand(graph, outputs), shared, stages: Vec::new() };
        let mut stages: Vec<BTreeMap<Vec<NodeId>, Vec<BatchPlan>>> = (0..=depth).map(|_| BTreeMap::new()).collect();
        for batch in schedule.batches(graph, input, controller) {
            stages[depths[batch.anchor]].entry(schedule.frontier(graph, batch.anchor)).or_default().push(batch);
        }
        let parts =
            |stage: BTreeMap<_, _>| stage.into_iter().map(|(frontier, batches)| Part { frontier, batches }).collect();
        schedule.stages = stages.into_iter().map(parts).collect();
        Ok(schedule)
    }

    pub fn stack_depth(&self) -> usize {
        self.stages.len() - 1
    }

    pub fn batches_in_order(&self) -> impl Iterator<Item = &BatchPlan> {
        self.stages.iter().flatten().flat_map(|part| &part.batches)
    }

    fn batches(&self, graph: &Graph, input: &Features, controller: &dyn Controller) -> Vec<BatchPlan> {
        let sources = block_sources(graph, input);
        let families = families(graph);
        let mut batches: Vec<BatchPlan> = Vec::new();
        let mut batch_index = HashMap::new();
        let mut chain_index: HashMap<_, (usize, usize)> = HashMap::new();
        for (id, node) in graph.nodes.iter().enumerate().filter(|&(id, _)| self.tiers[id] != 0) {
            let Step::Model { operator, target_steps } = &node.step else { continue };
            let key = (node.inputs[0], families[*operator], self.tiers[id], target_steps);
            let &mut (batch, chain) = chain_index.entry(key).or_insert_with(|| {
                let (anchor, steps) =
                    absorbed(graph, node.inputs[0], *operator, sources[node.inputs[0]].len(), controller);
                let coupled = !steps.is_empty() || controller.couples(&graph.operators[*operator]);
                let batch = batch_index.entry((anchor, self.tiers[id], target_steps, coupled)).or_insert(usize::MAX);
                if batches.get(*batch).is_none_or(|open| coupled && open.chains.len() == MAX_COUPLED) {
                    *batch = batches.len();
                    let (tiers, target_steps) = (self.tiers[id], target_steps.clone());
                    batches.push(BatchPlan { anchor, tiers, target_steps, chains: Vec::new(), coupled });
                }
                let batch = *batch;
                batches[batch].chains.push(ChainPlan { steps, models: Vec::new() });
                (batch, batches[batch].chains.len() - 1)
            });
            batches[batch].chains[chain].models.push(id);
        }
        batches
    }

    fn frontier(&self, graph: &Graph, anchor: NodeId) -> Vec<NodeId> {
        let (mut frontier, mut seen, mut pending) = (Vec::new(), HashSet::default(), vec![anchor]);
        while let Some(node) = pending.pop() {
            match (seen.insert(node), self.shared[node]) {
                (false, _) => {}
                (true, true) => frontier.push(node),
                (true, false) => pending.extend(data_inputs(graph, node)),
            }
        }
        frontier.sort_unstable();
        frontier
    }
}

/// Per operator, a number that is equal for those that share one fit.
pub fn families(graph: &Graph) -> Vec<usize> {
    let mut first_of_family = HashMap::new();
    graph
        .operators
        .iter()
        .enumerate()
        .map(|(id, operator)| *first_of_family.entry(operator.family()).or_insert(id))
        .collect()
}

/// A stack needs its base models on its own training sets, and on the tier below them.
fn demand(graph: &Graph, outputs: &[NodeId]) -> Vec<u32> {
    let mut tiers = vec![0; graph.nodes.len()];
    outputs.iter().for_each(|&output| tiers[output] = 1);
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        let (own, data) = (tiers[id], data_inputs(graph, id).len());
        for (position, &input) in node.inputs.iter().enumerate() {
            tiers[input] |= if position < data { own } else { own | own << 1 };
        }
    }
    tiers
}

/// The node where a model's batch starts, and the transforms that the controller runs inside it.
fn absorbed(
    graph: &Graph,
    input: NodeId,
    model: OperatorId,
    blocks: usize,
    controller: &dyn Controller,
) -> (NodeId, Vec<NodeId>) {
    let (mut nodes, mut operators, mut node) = (Vec::new(), Vec::new(), input);
    while let Step::Transform { operator } = graph.nodes[node].step {
        nodes.insert(0, node);
        operators.insert(0, &graph.operators[operator]);
        node = graph.nodes[node].inputs[0];
    }
    let left = nodes.len().saturating_sub(controller.absorbs(&operators, &graph.operators[model], blocks));
    let steps = nodes.split_off(left);
    (nodes.last().copied().unwrap_or(node), steps)
}

/// Per node, the source of each block that it gives.
fn block_sources<'a>(graph: &'a Graph, input: &'a Features) -> Vec<Vec<&'a str>> {
    let mut sources: Vec<Vec<&str>> = Vec::with_capacity(graph.nodes.len());
    for node in &graph.nodes {
        let first = || sources[node.inputs[0]].iter().copied();
        let all = || node.inputs.iter().flat_map(|&input| sources[input].iter().copied());
        let own = match &node.step {
            Step::Input => input.blocks.iter().map(|block| &*block.source).collect(),
            Step::Model { .. } => Vec::new(),
            Step::Source { id } => first().filter(|source| source == id).collect(),
            Step::Join { layout: Layout::Blocks } => all().collect(),
            Step::Join { layout: Layout::Single } => all().take(1).collect(),
            Step::Join { layout: Layout::PerSource } => {
                let mut seen = HashSet::default();
                all().filter(|&source| seen.insert(source)).collect()
            }
            Step::Stack { with_features, .. } => first().filter(|_| *with_features).chain([STACKED]).collect(),
            _ => first().collect(),
        };
        sources.push(own);
    }
    sources
}
