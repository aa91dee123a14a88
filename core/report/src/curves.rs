//! The score along one parameter, for the best chains.

use std::collections::BTreeMap;

use maud::{Markup, html};
use outfold_engine::controller::Operator;
use outfold_engine::graph::{Graph, NodeId, Step};

use crate::Report;
use crate::plot::{Axis, Plot, Point, extent, legend};
use crate::text::{clip, count, name, number, pipeline, setting};

const MAX_CURVES: usize = 5;
/// How many of the best chains are tried, since some vary in no number.
const MAX_TRIED: usize = 20;
/// A curve with more points marks only some of them.
const MAX_MARKED: usize = 60;
/// The better three quarters of the points get a plot of their own if they span less than this share of the range.
const CROWDED: f64 = 0.3;

/// Candidates that differ only in one number.
struct Curve<'a> {
    parameter: &'a str,
    /// The chain without that number.
    label: String,
    /// The number, and the index among the scored candidates. They ascend.
    members: Vec<(f64, usize)>,
}

pub fn section(report: &Report) -> Option<Markup> {
    let curves = best_curves(report);
    let mut parameters: Vec<&str> = Vec::new();
    for curve in &curves {
        if !parameters.contains(&curve.parameter) {
            parameters.push(curve.parameter);
        }
    }
    let along = |parameter| curves.iter().filter(|curve| curve.parameter == parameter).collect::<Vec<_>>();
    (!curves.is_empty()).then(|| {
        html! {
            p {
                "The cross-validation score as one setting changes, for "
                @if curves.len() > 1 {
                    "the " (curves.len()) " best chains of steps"
                } @else {
                    "the best chain of steps"
                }
                " (" (report.direction()) "). Where a curve is flat, the simpler setting is the safer one."
            }
            @for parameter in parameters { (figures(report, parameter, &along(parameter))) }
        }
    })
}

fn best_curves<'a>(report: &Report<'a>) -> Vec<Curve<'a>> {
    let chains: Vec<Vec<NodeId>> = report.scored.iter().map(|one| report.graph.ancestors(one.output)).collect();
    let (mut covered, mut curves) = (vec![false; chains.len()], Vec::new());
    for _ in 0..MAX_TRIED {
        let Some(leader) = covered.iter().position(|covered| !covered).filter(|_| curves.len() < MAX_CURVES) else {
            break;
        };
        covered[leader] = true;
        if let Some(curve) = curve_through(report.graph, &chains, leader) {
            curve.members.iter().for_each(|&(_, member)| covered[member] = true);
            curves.push(curve);
        }
    }
    curves
}

/// Prefers a parameter that counts components or weighs a penalty, then the latest step, then the most values.
fn curve_through<'a>(graph: &'a Graph, chains: &[Vec<NodeId>], leader: usize) -> Option<Curve<'a>> {
    let mut neighbours: BTreeMap<(usize, &str), Vec<(f64, usize)>> = BTreeMap::new();
    for (other, chain) in chains.iter().enumerate() {
        if let Some((position, parameter, value)) = sole_difference(graph, &chains[leader], chain) {
            neighbours.entry((position, parameter)).or_default().push((value, other));
        }
    }
    let operator_at = |position: usize| main_operator(&graph.nodes[chains[leader][position]].step);
    let is_path = |position, parameter| {
        operator_at(position).is_some_and(|id| graph.operators[id].traits.path.as_deref() == Some(parameter))
    };
    let ((position, parameter), mut members) = neighbours
        .into_iter()
        .max_by_key(|((position, parameter), members)| (is_path(*position, *parameter), *position, members.len()))?;
    members.push((graph.operators[operator_at(position)?].params[parameter].as_f64()?, leader));
    members.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut chain = graph.extract(*chains[leader].last()?);
    let varied = main_operator(&chain.nodes[position].step)?;
    chain.operators[varied].params.shift_remove(parameter);
    Some(Curve { parameter, label: chain.describe(chain.nodes.len() - 1), members })
}

fn main_operator(step: &Step) -> Option<usize> {
    match step {
        Step::Transform { operator } | Step::Model { operator, .. } => Some(*operator),
        _ => None,
    }
}

/// The position and the name of the one number in which two chains differ, and its value in the `other`.
fn sole_difference<'a>(graph: &'a Graph, own: &[NodeId], other: &[NodeId]) -> Option<(usize, &'a str, f64)> {
    if own.len() != other.len() {
        return None;
    }
    let steps = own.iter().zip(other).map(|(&own, &other)| (&graph.nodes[own].step, &graph.nodes[other].step));
    let (position, (own, other)) = only(steps.enumerate().filter(|(_, (own, other))| own != other))?;
    let [own, other]: [&Operator; 2] = match (own, other) {
        (Step::Model { target_steps: own, .. }, Step::Model { target_steps: other, .. }) if own != other => {
            return None;
        }
        _ => [&graph.operators[main_operator(own)?], &graph.operators[main_operator(other)?]],
    };
    if own.name != other.name || own.params.len() != other.params.len() {
        return None;
    }
    let (parameter, value) = only(other.params.iter().filter(|(key, value)| own.params.get(*key) != Some(value)))?;
    own.params.get(parameter)?.as_f64()?;
    Some((position, parameter, value.as_f64()?))
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

/// The whole curves, and a close-up where poor settings would flatten the good ones.
fn figures(report: &Report, parameter: &str, curves: &[&Curve]) -> Markup {
    let counted = match parameter {
        "n_components" => Some("components"),
        "n_neighbors" => Some("neighbours"),
        _ => None,
    };
    let all = || curves.iter().flat_map(|curve| &curve.members);
    let across = match counted {
        Some(what) => Axis::fitting(&format!("Number of {what}"), all().map(|member| member.0), f64::INFINITY),
        None => Axis::fitting(&name(parameter), all().map(|member| member.0), 50.0),
    };
    let mut losses: Vec<f64> = all().map(|member| report.scored[member.1].loss).collect();
    losses.sort_by(f64::total_cmp);
    let ([best, worst], good) = (extent(losses.iter().copied()), losses[losses.len() * 3 / 4]);
    let is_crowded = best < good && good - best < CROWDED * (worst - best);

    let (members, most) = (&curves[0].members, report.room(MAX_MARKED));
    let caption = html! {
        @if let Some(at) = members.iter().position(|&(_, member)| member == 0) {
            "The ring marks the winner, at " (setting(members[at].0)) ". "
            @if at == 0 && members[0].0 > f64::from(counted.is_some()) {
                "That is the least value scored, so a smaller one might do better. "
            }
            @if at + 1 == members.len() { "That is the greatest value scored, so a larger one might do better. " }
        }
        @if curves.iter().any(|curve| curve.members.len() > most) {
            "Each line marks at most " (count(most, "point")) "."
        }
    };
    let title = format!("{} against {}", report.metric, counted.map_or_else(|| name(parameter), str::to_owned));
    let entry = |(series, curve): (usize, &&Curve)| (format!("s{series}"), pipeline(&clip(&curve.label, 300)));
    html! {
        div.pair.keyed {
            (plot(report, curves, &across, f64::INFINITY).figure(&title, caption))
            @if is_crowded {
                (plot(report, curves, &across, good).figure("Close-up", html! {
                    "The same curves, without the worst quarter of their points."
                }))
            }
            (legend(curves.iter().enumerate().map(entry)))
        }
    }
}

/// The points up to a loss.
fn plot(report: &Report, curves: &[&Curve], across: &Axis, worst: f64) -> Plot {
    let is_shown = |member: &(f64, usize)| report.scored[member.1].loss <= worst;
    let point = |&(value, member): &(f64, usize)| -> Point { [value, report.scored[member].score] };
    let shown = || curves.iter().flat_map(|curve| &curve.members).filter(|member| is_shown(member));
    let mut plot =
        Plot::new(across.clone(), Axis::fitting(&report.metric, shown().map(|member| point(member)[1]), 10.0));
    let tip = |member: &(f64, usize)| {
        let (scored, rank) = (report.scored[member.1], member.1 + 1);
        let chain = clip(&report.graph.describe(scored.output), 200);
        format!("{} {}, rank {rank}\n{chain}", report.metric, number(scored.score))
    };
    for (series, Curve { members, .. }) in curves.iter().enumerate().rev() {
        let class = format!("s{series}");
        for run in members.split(|member| !is_shown(member)).filter(|run| run.len() > 1) {
            plot.line(&run.iter().map(point).collect::<Vec<_>>(), &class, None);
        }
        let marked = members.iter().step_by(members.len().div_ceil(report.room(MAX_MARKED)));
        marked.filter(|member| is_shown(member)).for_each(|member| plot.dot(point(member), 2.0, &class, &tip(member)));
    }
    if let Some(winner) = shown().find(|member| member.1 == 0) {
        plot.dot(point(winner), 6.0, "ring", &tip(winner));
    }
    plot
}
