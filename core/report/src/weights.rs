//! What the final model makes of each feature: its coefficients, and their importance in a projection.

use maud::{Markup, html};
use outfold_data::{Block, Matrix, Result};
use outfold_engine::model::Profile;

use crate::Report;
use crate::page::table;
use crate::plot::{Axis, Plot, Point, legend};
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
        return html! { p { "The model uses outside operators, so it has no coefficients to show here. " (other_way()) } };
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
            p { "These describe the saved model. Features that move together share their weight, so a large value alone does not show a cause." }
            div.pair { @for (kind, profile) in &profiles { @if let Some(profile) = profile { (blocks(report, kind, profile)) } } }
        }
    })
}

fn blocks(report: &Report, kind: &Kind, profile: &Profile) -> Markup {
    let all = &profile.values.blocks;
    let caption = html! {
        (kind.meaning) " "
        @match &profile.after {
            Some(steps) => { "The features are those after " (pipeline(&clip(steps, 300))) ". " }
            None => "The features are those measured. ",
        }
        @if kind.outputs.len() > MAX_OUTPUTS { "The first " (MAX_OUTPUTS) " of " (count(kind.outputs.len(), "output")) " are shown. " }
        @if all.len() > MAX_BLOCKS { "The first " (MAX_BLOCKS) " of " (count(all.len(), "block")) " of features are shown. " }
    };
    let mut names = &profile.names[..];
    let figure = |block: &Block| {
        let own = names.split_off(..block.values.cols()).unwrap_or_default();
        let title =
            if all.len() > 1 { format!("{}: {}", kind.title, name(&block.source)) } else { kind.title.to_owned() };
        match &block.axis {
            Some(axis) if axis.len() > 1 => along_axis(report, kind, block, own, &title, &caption),
            _ => by_name(kind, &block.values, own, &title, &caption),
        }
    };
    let figures: Vec<Markup> = all.iter().take(MAX_BLOCKS).map(figure).collect();
    html! { @for figure in figures { (figure) } }
}

/// Columns by their largest absolute value, the largest first.
fn by_size(values: &Matrix, columns: impl Iterator<Item = usize>) -> Vec<usize> {
    let size = |column| values.column(column).take(MAX_OUTPUTS).map(f64::abs).fold(0.0, f64::max);
    let mut sized: Vec<(f64, usize)> = columns.map(|column| (size(column), column)).collect();
    sized.sort_by(|a, b| b.0.total_cmp(&a.0));
    sized.into_iter().map(|(_, column)| column).collect()
}

fn along_axis(report: &Report, kind: &Kind, block: &Block, names: &[String], title: &str, caption: &Markup) -> Markup {
    let ((positions, across), values) = (positions(block), &block.values);
    let rows = || values.iter_rows().take(MAX_OUTPUTS).zip(kind.outputs).enumerate();
    let heights = rows().flat_map(|(_, (row, _))| row).copied().chain([0.0, kind.guide]);
    let mut plot = Plot::new(Axis::linear(across, positions.iter().copied()), Axis::linear(kind.quantity, heights));
    plot.horizontal(kind.guide, "guide");
    let run = values.cols().div_ceil(report.room(MAX_MARKED / rows().count()));
    for (series, (row, output)) in rows() {
        let points: Vec<Point> = positions.iter().zip(row).map(|(&x, &y)| [x, y]).collect();
        plot.line(&points, &format!("s{series}"), None);
        for start in (0..row.len()).step_by(run) {
            let within = start..row.len().min(start + run);
            let at = within.max_by(|&a, &b| row[a].abs().total_cmp(&row[b].abs())).unwrap_or(start);
            plot.dot(
                points[at],
                3.0,
                &format!("unseen s{series}"),
                &format!("{}\n{} {}", name(&names[at]), name(output), number(row[at])),
            );
        }
    }
    let key = rows().map(|(series, (_, output))| (format!("s{series}"), html! { (name(output)) }));
    plot.figure(title, html! { @if kind.outputs.len() > 1 { div.row { (legend(key)) } } (caption) })
}

fn by_name(kind: &Kind, values: &Matrix, names: &[String], title: &str, caption: &Markup) -> Markup {
    let is_cut = values.cols() > MAX_LISTED;
    let mut columns = if is_cut { by_size(values, 0..values.cols()) } else { (0..values.cols()).collect() };
    columns.truncate(MAX_LISTED);
    let head =
        html! { th { "Feature" } @for output in kind.outputs.iter().take(MAX_OUTPUTS) { th.n { (clip(output, 40)) } } };
    let body = html! {
        @for &column in &columns {
            tr { td { (name(&names[column])) } @for value in values.column(column).take(MAX_OUTPUTS) { td.n { (number(value)) } } }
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
