//! The winner's graph, drawn from the top down.

use maud::{Markup, html};
use outfold_engine::graph::{Graph, NodeId, Step};

use crate::Report;
use crate::text::{clip, count, line, name, whole};
use crate::words::flowing_in;

/// A larger graph is given as text.
const MAX_DRAWN_NODES: usize = 80;
/// A larger search is left to `outfold plan`.
const MAX_LISTED_NODES: usize = 20_000;
const MAX_LINES: usize = 200;
const CHARACTER: f64 = 7.3;
const LINE: usize = 16;
/// Between one level and the next.
const GAP: usize = 28;

pub fn section(report: &Report) -> Markup {
    let (winner, search) = (&report.winner, report.graph);
    html! {
        p { "The steps of the saved model, which was fitted once more on all the training data." }
        @if winner.nodes.len() <= MAX_DRAWN_NODES {
            div.scroll { (drawing(report)) }
        } @else {
            p { "Its " (count(winner.nodes.len() - 1, "step")) " are too many to draw." }
            (listing(report, winner))
        }
        @if report.is_search() && search.nodes.len() <= MAX_LISTED_NODES {
            details.screen { summary { "The graph of the whole search" } (listing(report, search)) }
        }
    }
}

fn listing(report: &Report, graph: &Graph) -> Markup {
    let (text, most) = (graph.draw_text(), report.room(MAX_LINES));
    let lines = text.lines().count();
    html! {
        pre.scroll { @for one in text.lines().take(most) { (line(one)) "\n" } }
        @if lines > most { p.aside { "These are the first " (most) " of " (whole(lines)) " lines." } }
    }
}

/// Gives each node and each edge a lane, so that no edge runs behind a box.
struct Lanes {
    of_node: Vec<Option<usize>>,
    /// From, to and lane.
    edges: Vec<(NodeId, NodeId, usize)>,
    count: usize,
}

impl Lanes {
    fn place(&mut self, graph: &Graph, node: NodeId, lane: usize) {
        if self.of_node[node].is_some() {
            return;
        }
        self.of_node[node] = Some(lane);
        for (position, &input) in flowing_in(&graph.nodes[node]).iter().enumerate() {
            let lane = if position == 0 { lane } else { self.count };
            self.count = self.count.max(lane + 1);
            self.edges.push((input, node, lane));
            self.place(graph, input, lane);
        }
    }
}

fn drawing(report: &Report) -> Markup {
    let graph = &report.winner;
    let mut lanes = Lanes { of_node: vec![None; graph.nodes.len()], edges: Vec::new(), count: 1 };
    lanes.place(graph, graph.nodes.len() - 1, 0);
    let lane_width = if lanes.count == 1 { 330 } else { 170 };
    let characters = ((lane_width - 16) as f64 / CHARACTER) as usize;
    let labels: Vec<Vec<String>> =
        graph.nodes.iter().map(|node| wrapped(&label(report, &node.step), characters)).collect();

    let mut levels = graph.levels();
    levels.iter_mut().for_each(|level| level.retain(|&node| lanes.of_node[node].is_some()));
    levels.retain(|level| !level.is_empty());
    // Per node, the top and the bottom of its level.
    let (mut spans, mut top) = (vec![[0; 2]; graph.nodes.len()], 1);
    for level in &levels {
        let bottom = top + LINE * (1 + level.iter().map(|&node| labels[node].len()).max().unwrap_or(0));
        level.iter().for_each(|&node| spans[node] = [top, bottom]);
        top = bottom + GAP;
    }
    let (width, middle) = (lane_width * lanes.count, |lane: usize| lane_width * lane + lane_width / 2);
    let height = top + 1 - GAP;
    let centre = |node: NodeId| {
        let is_passed = lanes.edges.iter().any(|&(from, to, _)| spans[from] < spans[node] && spans[node] < spans[to]);
        let is_alone = !is_passed && levels.iter().any(|level| level[..] == [node]);
        if is_alone { width / 2 } else { middle(lanes.of_node[node].unwrap_or(0)) }
    };
    let edge = |&(from, to, lane): &(NodeId, NodeId, usize)| {
        let bend =
            |from: usize, to: usize, y: usize| format!("C{from} {0} {to} {0} {to} {1}", y + GAP / 2 - 3, y + GAP - 6);
        let (x, y, end_x, end_y) = (centre(from), spans[from][1], centre(to), spans[to][0]);
        let route = match middle(lane) {
            _ if y + GAP == end_y => bend(x, end_x, y),
            via => format!("{}V{}{}", bend(x, via, y), end_y - GAP, bend(via, end_x, end_y - GAP)),
        };
        format!("M{x} {y}{route}V{end_y}m-4 -6l4 6 4 -6")
    };
    html! {
        svg.graph width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) }
            role="img" aria-label=(line(&report.summary.best)) {
            @for one in &lanes.edges { path d=(edge(one)) {} }
            @for &node in levels.iter().flatten() {
                @let ([top, bottom], x, lines) = (spans[node], centre(node), &labels[node]);
                rect.model[matches!(graph.nodes[node].step, Step::Model { .. })]
                    x=(x + 5 - lane_width / 2) y=(top) width=(lane_width - 10) height=(bottom - top) rx="6" {}
                @for (index, text) in lines.iter().enumerate() {
                    text x=(x) y=((top + bottom - LINE * lines.len()) / 2 + LINE * index + 12) { (text) }
                }
            }
        }
    }
}

fn label(report: &Report, step: &Step) -> String {
    match step {
        Step::Input => format!("input: {}", count(report.summary.n_features, "feature")),
        Step::Source { id } => format!("source {}", name(id)),
        _ => clip(&report.winner.describe_step(step), 200).replace('(', " ("),
    }
}

/// Breaks at spaces, and inside a word that is longer than a line.
fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        for piece in word.chars().collect::<Vec<_>>().chunks(width) {
            match lines.last_mut().filter(|line| line.chars().count() + piece.len() < width) {
                Some(line) => line.extend([&' '].into_iter().chain(piece)),
                None => lines.push(piece.iter().collect()),
            }
        }
    }
    lines
}
