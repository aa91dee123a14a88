//! The HTML report of a run. It holds no time, path or address, so every run of a job gives the same bytes.

mod choices;
mod confusion;
mod curves;
mod diagram;
mod domain;
mod headline;
mod leaderboard;
mod page;
mod plot;
mod predictions;
mod record;
mod spectra;
mod text;
mod weights;
mod words;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use maud::{Markup, html};
use outfold_data::Result;
use outfold_engine::controller::{Kind, Operator};
use outfold_engine::graph::{Graph, NodeId};
use outfold_engine::host::{BUILT_IN, controller_of};
use outfold_engine::search::{Evidence, Outcome, Summary};

const MAX_BYTES: usize = 2_500_000;
/// At this, every list and plot is down to its least.
const MAX_SQUEEZE: usize = 256;

/// One page that needs no other file. It works on the current pool of threads, and never calls a host.
pub fn render(outcome: &Outcome) -> String {
    let mut report = Report::new(outcome);
    loop {
        let page = page::whole(&report).into_string();
        if page.len() <= MAX_BYTES || report.squeeze == MAX_SQUEEZE {
            return page;
        }
        report.squeeze *= 4;
    }
}

/// What every section reads.
struct Report<'a> {
    outcome: &'a Outcome,
    summary: &'a Summary,
    evidence: &'a Evidence,
    /// Of the whole search.
    graph: &'a Graph,
    /// The candidates that did not fail, the winner first.
    scored: Vec<Scored>,
    winner: Graph,
    /// The metric that selects, for readers.
    metric: String,
    /// Divides the length of every list, where long names would make the page too large.
    squeeze: usize,
}

#[derive(Clone, Copy)]
struct Scored {
    output: NodeId,
    score: f64,
    /// Lower is better.
    loss: f64,
}

impl<'a> Report<'a> {
    fn new(outcome: &'a Outcome) -> Self {
        let Outcome { summary, evidence, leaderboard, .. } = outcome;
        let graph = &evidence.space.graph;
        let scores = leaderboard.column(leaderboard::selecting_column(outcome)).as_primitive::<Float64Type>();
        let scored = evidence.ranking.iter().zip(scores.values()).map(|(&candidate, &score)| Scored {
            output: evidence.space.candidates[candidate].output,
            score,
            loss: evidence.criterion.loss(score),
        });
        let scored: Vec<Scored> = scored.collect();
        let (winner, metric) = (graph.extract(scored[0].output), text::metric(&summary.metric));
        Self { outcome, summary, evidence, graph, scored, winner, metric, squeeze: 1 }
    }

    /// How many items there is room for, of the `usual` number.
    fn room(&self, usual: usize) -> usize {
        usual.div_ceil(self.squeeze)
    }

    fn targets(&self) -> &[String] {
        &self.outcome.model.describe().input.targets
    }

    fn classes(&self) -> Option<&[String]> {
        self.outcome.model.describe().input.classes.as_deref()
    }

    fn is_search(&self) -> bool {
        self.summary.n_variants > 1
    }

    /// Whether a host has a part in preparing the winner's features.
    fn has_outside_steps(&self) -> bool {
        let prepares = |operator: &&Operator| matches!(operator.traits.kind, Kind::Transform | Kind::Filter);
        self.winner.operators.iter().filter(prepares).any(is_outside)
    }

    /// A plot that cannot be made must not cost the run its results.
    fn or_why_not(&self, part: Result<Markup>) -> Markup {
        part.unwrap_or_else(
            |error| html! { p.warning { "This could not be drawn: " (text::message(&error.message)) "." } },
        )
    }

    /// Which way the metric that selects points.
    fn direction(&self) -> &'static str {
        let loss = |score| self.evidence.criterion.loss(score);
        match (loss(-1.0) < loss(0.0), loss(0.0) < loss(1.0)) {
            (true, _) => "lower is better",
            (false, true) => "nearer 0 is better",
            (false, false) => "higher is better",
        }
    }
}

fn is_outside(operator: &Operator) -> bool {
    controller_of(&operator.name) != BUILT_IN
}
