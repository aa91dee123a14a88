//! The score along one parameter, for the best chains.

use std::collections::BTreeMap;

use maud::{Markup, html};
use outfold_engine::controller::Operator;
use outfold_engine::graph::{Graph, NodeId, Step};

use crate::Report;
use crate::plot::{Axis, Plot, Point, legend};
use crate::text::{clip, count, name, number, setting};

const MAX_CURVES: usize = 5;
/// How many of the best chains are tried, since some vary in no number.
const MAX_TRIED: usize = 20;
/// A curve with more points marks only some of them.
const MAX_MARKED: usize = 60;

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
                @if curves.len() > 1 { "the " (curves.len()) " best chains of steps" } @else { "the best chain of steps" }
                " (" (report.direction()) "). Where a curve is flat, the simpler setting is the safer one."
            }
            @for parameter in parameters { (figure(report, parameter, &along(parameter))) }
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

fn figure(report: &Report, parameter: &str, curves: &[&Curve]) -> Markup {
    let point = |&(value, member): &(f64, usize)| -> Point { [value, report.scored[member].score] };
    let all = || curves.iter().flat_map(|curve| &curve.members).map(point);
    let what = match parameter {
        "n_components" => "components".to_owned(),
        "n_neighbors" => "neighbours".to_owned(),
        other => name(other),
    };
    let across = if what == parameter { what.clone() } else { format!("Number of {what}") };
    let are_counts = all().all(|[value, _]| value.fract() == 0.0) && what != parameter;
    let x = Axis::fitting(&across, all().map(|point| point[0]), if are_counts { f64::INFINITY } else { 50.0 });
    let mut plot = Plot::new(x, Axis::fitting(&report.metric, all().map(|point| point[1]), 10.0));
    let tip = |member: &(f64, usize)| {
        let (scored, rank) = (report.scored[member.1], member.1 + 1);
        format!(
            "{}\n{} {}, rank {rank}",
            clip(&report.graph.describe(scored.output), 200),
            report.metric,
            number(scored.score)
        )
    };
    let most = report.room(MAX_MARKED);
    for (series, curve) in curves.iter().enumerate().rev() {
        let class = format!("s{series}");
        plot.line(&curve.members.iter().map(point).collect::<Vec<_>>(), &class, None);
        for member in curve.members.iter().step_by(curve.members.len().div_ceil(most)) {
            plot.dot(point(member), 2.0, &class, &tip(member));
        }
    }
    let members = &curves[0].members;
    let winner = members.iter().position(|&(_, member)| member == 0);
    if let Some(at) = winner {
        plot.dot(point(&members[at]), 6.0, "ring", &tip(&members[at]));
    }
    let caption = html! {
        @if let Some(at) = winner {
            "The ring marks the winner, at " (setting(members[at].0)) ". "
            @if at == 0 && members[0].0 > 0.0 && !(are_counts && members[0].0 == 1.0) { "That is the least value scored, so a smaller one might do better. " }
            @if at + 1 == members.len() { "That is the greatest value scored, so a larger one might do better. " }
        }
        @if curves.iter().any(|curve| curve.members.len() > most) { "Each line marks at most " (count(most, "point")) "." }
    };
    let entries =
        curves.iter().enumerate().map(|(series, curve)| (format!("s{series}"), html! { (clip(&curve.label, 300)) }));
    html! { div.pair.keyed { (plot.figure(&format!("{} against {what}", report.metric), caption)) (legend(entries)) } }
}
