//! Divides a search's candidates into parts of about equal cost that repeat little of each other's work.

use super::Search;
use crate::graph::Step;

/// The estimated cost of a fit, where predicting with one model of its path and scoring that costs 1.
const FIT: u64 = 20;

#[derive(Default)]
pub struct Part {
    pub candidates: Vec<usize>,
    pub cost: u64,
}

/// At most `most` parts, and whether each coupled batch stays in one.
pub fn split(search: &Search, most: usize) -> (Vec<Part>, bool) {
    let batches = pieces(search, true);
    let n_batches = batches.len();
    let pieces = if n_batches >= most { batches } else { pieces(search, false) };
    let exact = pieces.len() == n_batches;
    let starts = cuts(&pieces.iter().map(|piece| piece.cost).collect::<Vec<_>>(), most);
    let mut parts: Vec<Part> = starts.iter().map(|_| Part::default()).collect();
    for (position, piece) in pieces.into_iter().enumerate() {
        let part = &mut parts[starts.partition_point(|&start| start <= position) - 1];
        part.candidates.extend(piece.candidates);
        part.cost += piece.cost;
    }
    (parts, exact)
}

/// The smallest sets of candidates that share no chain, or no coupled batch, with another set.
///
/// They come in the order of the schedule, in which those that begin alike are neighbours.
pub fn pieces(search: &Search, whole_batches: bool) -> Vec<Part> {
    let (graph, schedule) = (&search.job.space.graph, &search.schedule);
    let mut scope_count = search.scope_counter();
    // Per node: a chain that its output depends on.
    let mut chain_of: Vec<Option<usize>> = vec![None; graph.nodes.len()];
    let (mut sets, mut costs, mut charged) = (Sets::default(), Vec::new(), schedule.shared.clone());
    for batch in schedule.batches_in_order() {
        let first = costs.len();
        for chain in &batch.chains {
            chain.models.iter().for_each(|&model| chain_of[model] = Some(costs.len()));
            sets.0.push(if whole_batches && batch.coupled { first } else { costs.len() });
            costs.push(scope_count(batch.tiers) * (FIT + chain.models.len() as u64));
        }
        // The first batch that needs a step pays for it.
        let mut upstream = vec![batch.anchor];
        while let Some(id) = upstream.pop() {
            let node = &graph.nodes[id];
            if !matches!(node.step, Step::Model { .. }) && !std::mem::replace(&mut charged[id], true) {
                costs[first] += scope_count(schedule.tiers[id]) * FIT * node.step.operators().len() as u64;
                upstream.extend(&node.inputs);
            }
        }
    }
    for (id, node) in graph.nodes.iter().enumerate() {
        let needed = node.inputs.iter().chain([&id]).filter_map(|&node| chain_of[node]);
        chain_of[id] = needed.reduce(|a, b| sets.join(a, b));
    }
    let mut pieces: Vec<Part> = costs.iter().map(|_| Part::default()).collect();
    costs.iter().enumerate().for_each(|(chain, cost)| pieces[sets.first(chain)].cost += cost);
    for (position, candidate) in search.job.space.candidates.iter().enumerate() {
        let chain = chain_of[candidate.output].expect("a candidate has a model");
        pieces[sets.first(chain)].candidates.push(position);
    }
    pieces.retain(|piece| !piece.candidates.is_empty());
    pieces
}

/// Disjoint sets. Each member points at an earlier one of its set, and the first at itself.
#[derive(Default)]
struct Sets(Vec<usize>);

impl Sets {
    fn first(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, a: usize, b: usize) -> usize {
        let (a, b) = (self.first(a), self.first(b));
        self.0[a.max(b)] = a.min(b);
        a.min(b)
    }
}

/// Where each run of neighbours starts: as many runs as `most` allows, the dearest as cheap as it can be.
fn cuts(costs: &[u64], most: usize) -> Vec<usize> {
    let within = |limit: u64| {
        let (mut starts, mut load) = (Vec::new(), 0);
        for (position, &cost) in costs.iter().enumerate() {
            let runs_to_spare = most.saturating_sub(starts.len()) >= costs.len() - position;
            if position == 0 || load + cost > limit || runs_to_spare {
                starts.push(position);
                load = 0;
            }
            load += cost;
        }
        starts
    };
    let (mut low, mut high) = (costs.iter().copied().max().unwrap_or(0), costs.iter().sum::<u64>());
    while low < high {
        let limit = low.midpoint(high);
        if within(limit).len() <= most { high = limit } else { low = limit + 1 }
    }
    within(low)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::cuts;

    /// The cost of the dearest run, by trying every way to cut.
    fn best(costs: &[u64], runs: usize) -> u64 {
        let whole = costs.iter().sum();
        let cut = |at: usize| costs[..at].iter().sum::<u64>().max(best(&costs[at..], runs - 1));
        (1..costs.len()).filter(|_| runs > 1).map(cut).fold(whole, u64::min)
    }

    proptest! {
        #[test]
        fn no_other_cut_has_a_cheaper_dearest_run(costs in prop::collection::vec(1..50u64, 1..9), most in 1..11usize) {
            let mut bounds = cuts(&costs, most);
            prop_assert_eq!(bounds.len(), most.min(costs.len()));
            bounds.push(costs.len());
            let dearest = bounds.windows(2).map(|run| costs[run[0]..run[1]].iter().sum()).max();
            prop_assert_eq!(dearest, Some(best(&costs, most)));
        }
    }
}
