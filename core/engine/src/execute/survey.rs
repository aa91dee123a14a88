//! Where the final fit's rows lie, at the nodes that feed its models.

use std::collections::BTreeMap;

use outfold_data::Arrays;
use outfold_data::ids::number_as_met;

use super::{Rows, Trainer};
use crate::controller::{Diagnostics, fit_seed};
use crate::graph::{Graph, NodeId, Step};

/// The share of ordinary new rows that the limits, all together, are meant to flag.
const RISK: f64 = 0.01;
/// A survey takes a quarter of the rows, within these bounds. Its cost grows with their square.
const SURVEYED_ROWS: [usize; 2] = [96, 384];

/// The nodes whose output is the preprocessed features, ascending.
///
/// Those are what a model takes. But behind a projection or a stack, a strange row no longer shows.
pub fn feature_nodes(graph: &Graph, diagnostics: &dyn Diagnostics) -> Vec<NodeId> {
    let (mut nodes, mut is_derived) = (Vec::new(), Vec::<bool>::new());
    for node in &graph.nodes {
        let (reads, derives) = match node.step {
            Step::Model { .. } => (true, true),
            Step::Stack { with_features, .. } => (with_features, true),
            Step::Transform { operator } if diagnostics.projects(&graph.operators[operator]) => (true, true),
            _ => (false, false),
        };
        if let Step::Join { .. } = node.step
            && node.inputs.iter().any(|&input| is_derived[input])
        {
            nodes.extend(node.inputs.iter().filter(|&&input| !is_derived[input]));
        }
        nodes.extend(node.inputs.first().filter(|&&input| reads && !is_derived[input]));
        is_derived.push(derives || node.inputs.iter().any(|&input| is_derived[input]));
    }
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}

impl Trainer<'_> {
    /// The domain of each block that has one, at one of so many nodes.
    pub(super) fn survey(&self, rows: &Rows, nodes: usize) -> BTreeMap<usize, Arrays> {
        let cohort = self.roster.cohort;
        let is_measured = |&position: &u32| {
            let key = rows.keys[position as usize];
            key.copy == 0
                && cohort.augmented.as_ref().is_none_or(|flags| !flags[key.row as usize])
                && cohort.weights.as_ref().is_none_or(|weights| weights[key.row as usize] > 0.0)
        };
        let all: Vec<u32> = (0..rows.keys.len() as u32).filter(is_measured).collect();
        let count = (all.len() / 4).clamp(SURVEYED_ROWS[0], SURVEYED_ROWS[1]).min(all.len());
        // One from each stretch, at a varying place, so that no rhythm in the rows hides a kind of them.
        let pick = |at: usize| {
            let (start, end) = (at * all.len() / count, (at + 1) * all.len() / count);
            all[start + (fit_seed(at as u64, 0) % (end - start) as u64) as usize]
        };
        let rows = rows.take(&(0..count).map(pick).collect::<Vec<_>>());
        let unit = |row: u32| cohort.units[self.roster.sample_of_row[row as usize] as usize];
        let (_, units) = number_as_met(rows.cohort_rows().map(unit));
        let blocks = &rows.features.blocks;
        let risk = RISK / (nodes * blocks.len()) as f64;
        let readable = blocks.iter().enumerate().filter(|(_, block)| !block.is_held());
        readable
            .filter_map(|(at, block)| Some((at, self.controller.diagnostics().survey(block, &units, risk)?)))
            .collect()
    }
}
