//! What each optional step is worth.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use outfold_engine::graph::{Graph, Step};

use crate::plot::Axis;
use crate::text::{clip, count, name, number, pipeline, significant, whole};
use crate::{Report, Scored};

const MAX_ROWS: usize = 16;
/// Chains that are closer than this share of the axis share a dot.
const RESOLUTION: usize = 200;

/// A step, without the settings that tuning sweeps.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Choice {
    is_model: bool,
    label: String,
}

/// The best candidate for each sequence of choices, which are indices.
type Chains = BTreeMap<Vec<usize>, Scored>;

struct Row {
    label: String,
    /// The chains that have the choice, best first.
    chains: Vec<Scored>,
    /// What it adds to the loss of each chain that was also scored without it.
    changes: Vec<f64>,
}

pub fn section(report: &Report) -> Option<Markup> {
    let (choices, chains) = chains(report);
    let rows = rows(&choices, &chains);
    if rows.len() < 2 {
        return None;
    }
    let most = report.room(MAX_ROWS);
    let shown = &rows[..rows.len().min(most)];
    let axis = Axis::fitting(&report.metric, shown.iter().flat_map(|row| &row.chains).map(|one| one.score), 10.0);
    let has_pairs = shown.iter().any(|row| !row.changes.is_empty());
    Some(html! {
        p {
            "A dot is one chain of steps that includes the choice, with its model at its best setting ("
            (report.direction()) "). "
            @if has_pairs {
                "The effect is the median change in the score between chains that differ only by that step. "
            }
            "These are selection scores, and small differences may be luck. "
            @if rows.len() > most { "The best " (most) " of " (count(rows.len(), "choice")) " are shown." }
        }
        table.choices {
            thead {
                tr {
                    th { "Choice" }
                    th.strip { (axis.title) " of each chain" } th.n { "Best" } @if has_pairs { th.n { "Effect" } }
                }
            }
            tbody {
                @for row in shown {
                    tr {
                        th scope="row" { (pipeline(&row.label)) }
                        td.strip { (strip(report, &axis, &row.chains)) }
                        td.n { (number(row.chains[0].score)) }
                        @if has_pairs { td.n { (effect(&row.changes)) } }
                    }
                }
            }
            tfoot { tr { td {} td.strip { svg height="20" aria-hidden="true" {
                @for (tick, label) in axis.spaced_ticks(36) { text.x x=(percent(&axis, *tick)) y="14" { (label) } }
            } } } }
        }
    })
}

fn choice(graph: &Graph, step: &Step) -> Option<Choice> {
    let label = match step {
        Step::Input | Step::Join { .. } | Step::Concat => return None,
        Step::Model { operator, target_steps } => {
            let on_target = |&operator: &usize| format!(" [y: {}]", graph.describe_step(&Step::Transform { operator }));
            format!(
                "Model: {}{}",
                name(&graph.operators[*operator].name),
                target_steps.iter().map(on_target).collect::<String>()
            )
        }
        Step::Transform { operator } if graph.operators[*operator].traits.path.is_some() => {
            graph.operators[*operator].name.clone()
        }
        _ => graph.describe_step(step),
    };
    Some(Choice { is_model: matches!(step, Step::Model { .. }), label })
}

fn chains(report: &Report) -> (Vec<Choice>, Chains) {
    let (graph, mut numbers, mut choices) = (report.graph, BTreeMap::new(), Vec::new());
    let mut number = |choice: Choice| {
        *numbers.entry(choice).or_insert_with_key(|choice| {
            choices.push(choice.clone());
            choices.len() - 1
        })
    };
    let of_node: Vec<Option<usize>> =
        graph.nodes.iter().map(|node| choice(graph, &node.step).map(&mut number)).collect();
    let mut chains = Chains::new();
    for &one in &report.scored {
        let chain = graph.ancestors(one.output).into_iter().filter_map(|node| of_node[node]).collect();
        let best = chains.entry(chain).or_insert(one);
        *best = if one.loss < best.loss { one } else { *best };
    }
    (choices, chains)
}

/// A row for each choice that some chain lacks, and one for the chains without any such step. The best come first.
fn rows(choices: &[Choice], chains: &Chains) -> Vec<Row> {
    let distinct = |chain: &[usize]| chain.iter().copied().collect::<BTreeSet<_>>();
    let mut uses = vec![0; choices.len()];
    chains.keys().flat_map(|chain| distinct(chain)).for_each(|choice| uses[choice] += 1);
    let row = |label: &str| Row { label: clip(label, 200), chains: Vec::new(), changes: Vec::new() };
    let mut rows: Vec<Row> = choices.iter().map(|choice| row(&choice.label)).collect();
    let mut plain = row("None of these steps");
    for (chain, &one) in chains {
        let optional: Vec<usize> = distinct(chain).into_iter().filter(|&choice| uses[choice] < chains.len()).collect();
        if optional.iter().all(|&choice| choices[choice].is_model) {
            plain.chains.push(one);
        }
        for choice in optional {
            let without: Vec<usize> = chain.iter().copied().filter(|&other| other != choice).collect();
            rows[choice].chains.push(one);
            rows[choice].changes.extend(chains.get(&without).map(|without| one.loss - without.loss));
        }
    }
    rows.extend((plain.chains.len() < chains.len()).then_some(plain));
    rows.retain(|row| !row.chains.is_empty());
    for row in &mut rows {
        row.chains.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        row.changes.sort_by(f64::total_cmp);
    }
    rows.sort_by(|a, b| a.chains[0].loss.total_cmp(&b.chains[0].loss));
    rows
}

fn percent(axis: &Axis, value: f64) -> String {
    format!("{:.1}%", 100.0 * axis.share(value))
}

fn strip(report: &Report, axis: &Axis, chains: &[Scored]) -> Markup {
    let (mut apart, mut taken) = (chains.to_vec(), BTreeSet::new());
    apart.retain(|one| taken.insert((axis.share(one.score) * report.room(RESOLUTION) as f64) as usize));
    html! {
        svg height="28" role="img" aria-label=(count(chains.len(), "chain")) {
            @for (tick, _) in axis.spaced_ticks(36) {
                @let x = percent(axis, *tick); line.grid x1=(x) x2=(x) y2="28" {}
            }
            @for one in apart.iter().rev() {
                circle.s0 cx=(percent(axis, one.score)) cy="14" r="4" {
                    title {
                        (report.metric) " " (number(one.score)) "\n" (clip(&report.graph.describe(one.output), 200))
                    }
                }
            }
        }
    }
}

/// From ascending changes in the loss.
fn effect(changes: &[f64]) -> Markup {
    let pairs = changes.len();
    html! {
        @if pairs > 0 {
            @let median = changes[(pairs - 1) / 2].midpoint(changes[pairs / 2]);
            @if median < 0.0 {
                (significant(-median, 2)) " better"
            } @else if median > 0.0 {
                (significant(median, 2)) " worse"
            } @else {
                "none"
            }
            small { "helps in " (whole(changes.partition_point(|&change| change < 0.0))) " of " (whole(pairs)) }
        }
    }
}
