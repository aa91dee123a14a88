//! What the final model makes of each feature: its coefficients, and their importance in a projection.

use maud::{Markup, html};
use outfold_data::{Block, Matrix, Result};
use outfold_engine::graph::Step;
use outfold_engine::model::Profile;

use crate::Report;
use crate::page::table;
use crate::plot::{Axis, Plot, Point};
use crate::spectra::positions;
use crate::text::{clip, count, name, number, pipeline};

const MAX_BLOCKS: usize = 4;
const MAX_OUTPUTS: usize = 5;
/// A wider block without an axis is cut to its largest values.
const MAX_LISTED: usize = 25;
/// Each plot names this many places on hover.
const MAX_MARKED: usize = 200;

/// One kind of values, with a row for each of the `outputs`.
struct Kind<'a> {
    title: &'a str,
    quantity: &'a str,
    outputs: &'a [String],
    /// The value that means nothing special.
    guide: f64,
    meaning: &'a str,
}

pub fn section(report: &Report) -> Markup {
    if report.winner.operators.iter().any(crate::is_outside) {
        return html! {
            p { "The model uses outside operators, so it has no coefficients to show here. " (other_way()) }
        };
    }
    report.or_why_not(figures(report))
}

fn other_way() -> Markup {
    html! { code { "outfold explain" } " measures how much any model relies on each feature." }
}

fn figures(report: &Report) -> Result<Markup> {
    let model = &report.outcome.model;
    let coefficients = Kind {
        title: "Coefficients",
        quantity: "Coefficient",
        outputs: report.classes().unwrap_or(report.targets()),
        guide: 0.0,
        meaning: match report.classes() {
            Some(_) => "The change in a class’s score for one unit more of a feature.",
            None => "The change in the prediction for one unit more of a feature.",
        },
    };
    let vip = Kind {
        title: "Variable importance in projection (VIP)",
        quantity: "VIP",
        outputs: &["VIP".to_owned()],
        guide: 1.0,
        meaning: "A feature above 1 counts more than the average one.",
    };
    let profiles = [(coefficients, model.coefficients()?.map(|(profile, _)| profile)), (vip, model.vip()?)];
    Ok(html! {
        @if profiles.iter().all(|(_, profile)| profile.is_none()) {
            p { "The model is not one linear formula, so it has no coefficients. " (other_way()) }
        } @else {
            p {
                "These describe the saved model. Features that move together share their weight, so a large value \
                 alone does not show a cause."
            }
            div.pair {
                @for (kind, profile) in &profiles {
                    @if let Some(profile) = profile { (blocks(report, kind, profile)) }
                }
            }
        }
    })
}

fn blocks(report: &Report, kind: &Kind, profile: &Profile) -> Markup {
    let (all, outputs) = (&profile.values.blocks, kind.outputs.len());
    let branches = stacked_branches(report, profile);
    let caption = html! {
        (kind.meaning) " "
        @match &profile.after {
            _ if branches.is_some() => "The features are the predictions of the stacked branches. ",
            Some(steps) => { "The features are those after " (pipeline(&clip(steps, 300))) ". " }
            None => "The features are those measured. ",
        }
        @if outputs > MAX_OUTPUTS { "The first " (MAX_OUTPUTS) " of " (count(outputs, "output")) " are shown. " }
        @if all.len() > MAX_BLOCKS {
            "The first " (MAX_BLOCKS) " of " (count(all.len(), "block")) " of features are shown. "
        }
    };
    let (mut names, mut figures) = (branches.as_deref().unwrap_or(&profile.names), Vec::new());
    for block in all.iter().take(MAX_BLOCKS) {
        let own = names.split_off(..block.values.cols()).unwrap_or_default();
        let title = |of: &str| match all.len() {
            1 => format!("{}{of}", kind.title),
            _ => format!("{}{of}: {}", kind.title, name(&block.source)),
        };
        if block.axis.as_ref().is_none_or(|axis| axis.len() < 2) {
            figures.push(by_name(kind, &block.values, own, &title(""), &caption));
            continue;
        }
        for (row, output) in block.values.iter_rows().zip(kind.outputs).take(MAX_OUTPUTS) {
            let of = if outputs > 1 { format!(" for {}", name(output)) } else { String::new() };
            figures.push(along_axis(report, kind, block, row, own).figure(&title(&of), caption.clone()));
        }
    }
    html! { @for figure in figures { (figure) } }
}

/// Names for the features, if they are just the predictions of a stack's branches.
fn stacked_branches(report: &Report, profile: &Profile) -> Option<Vec<String>> {
    let nodes = &report.winner.nodes;
    let stack = &nodes[nodes.last()?.inputs[0]];
    let outputs = report.classes().unwrap_or(report.targets());
    let of_branch = |branch: usize| {
        outputs.iter().map(move |output| match outputs.len() {
            1 => format!("Branch {branch}"),
            _ => format!("Branch {branch}: {output}"),
        })
    };
    let names: Vec<String> = (1..stack.inputs.len()).flat_map(of_branch).collect();
    let is_plain = stack.step == Step::Stack { with_features: false, keep: None };
    (is_plain && names.len() == profile.names.len()).then_some(names)
}

fn along_axis(report: &Report, kind: &Kind, block: &Block, row: &[f64], names: &[String]) -> Plot {
    let (positions, across) = positions(block);
    let up = Axis::linear(kind.quantity, row.iter().copied().chain([0.0, kind.guide]));
    let mut plot = Plot::new(Axis::linear(across, positions.iter().copied()), up);
    let points: Vec<Point> = positions.iter().zip(row).map(|(&x, &y)| [x, y]).collect();
    plot.horizontal(kind.guide, "guide");
    plot.line(&points, "s0", None);
    let run = row.len().div_ceil(report.room(MAX_MARKED));
    for start in (0..row.len()).step_by(run) {
        let within = start..row.len().min(start + run);
        let peak = within.max_by(|&a, &b| row[a].abs().total_cmp(&row[b].abs())).unwrap_or(start);
        let tip = format!("{}\n{} {}", name(&names[peak]), kind.quantity, number(row[peak]));
        plot.dot(points[peak], 3.0, "unseen s0", &tip);
    }
    plot
}

fn by_name(kind: &Kind, values: &Matrix, names: &[String], title: &str, caption: &Markup) -> Markup {
    let is_cut = values.cols() > MAX_LISTED;
    let mut columns: Vec<usize> = (0..values.cols()).collect();
    if is_cut {
        let size = |column| values.column(column).take(MAX_OUTPUTS).map(f64::abs).fold(0.0, f64::max);
        columns.sort_by(|&a, &b| size(b).total_cmp(&size(a)));
        columns.truncate(MAX_LISTED);
    }
    let head =
        html! { th { "Feature" } @for output in kind.outputs.iter().take(MAX_OUTPUTS) { th.n { (clip(output, 40)) } } };
    let body = html! {
        @for &column in &columns {
            tr {
                td { (name(&names[column])) }
                @for value in values.column(column).take(MAX_OUTPUTS) { td.n { (number(value)) } }
            }
        }
    };
    html! {
        figure {
            h4 { (title) }
            (table(head, body))
            figcaption {
                (caption)
                @if kind.guide == 0.0 { "Sizes can be compared only between features on one scale. " }
                @if is_cut { "The " (MAX_LISTED) " largest of " (count(values.cols(), "feature")) " are listed." }
            }
        }
    }
}
