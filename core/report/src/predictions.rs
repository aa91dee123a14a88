//! The winner's held-out predictions beside the truth.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, RecordBatch};
use maud::{Markup, html};

use crate::page::table;
use crate::plot::{Axis, Plot, Point, extent};
use crate::text::{count, name, number, whole};
use crate::{Report, confusion};

const MAX_TARGETS: usize = 6;
/// Over all targets and tables.
const MAX_NAMED: usize = 3000;
const LISTED_ERRORS: usize = 8;

/// The columns of a table of predictions, whose names depend on the target's.
pub struct Compared<'a> {
    ids: &'a ArrayRef,
    /// For each target, the truth and the prediction. For classes, their probabilities follow.
    pub values: &'a [ArrayRef],
    pub file: &'static str,
}

impl<'a> Compared<'a> {
    fn new(table: &'a RecordBatch, leading: usize, file: &'static str) -> Self {
        Self { ids: table.column(0), values: &table.columns()[leading..], file }
    }

    pub fn id(&self, row: usize) -> String {
        name(self.ids.as_string::<i32>().value(row))
    }

    /// The rows that have a prediction.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        (0..self.ids.len()).filter(|&row| self.values[1].is_valid(row))
    }
}

pub fn section(report: &Report) -> Markup {
    let (targets, test) = (report.targets(), report.outcome.test.as_ref());
    let shown = targets.len().min(report.room(MAX_TARGETS));
    let named = report.room(MAX_NAMED / shown / (1 + usize::from(test.is_some())));
    let part = |compared: Compared| match report.classes() {
        Some(classes) => confusion::part(report, &compared, classes),
        None => html! { @for target in 0..shown { (regression(&compared, target, &targets[target], named)) } },
    };
    html! {
        p {
            "Each sample is predicted by the " @if report.is_search() { "winning " }
            "pipeline as fitted without that sample’s fold. "
            @if report.is_search() {
                "These predictions give the selection score, not the nested one, so they tend to look too good. "
            }
            @if report.outcome.model.describe().input.sample.is_none() {
                "The data have no sample ids, so samples go by their row number. "
            }
            @if shown < targets.len() {
                "The first " (shown) " of " (count(targets.len(), "target")) " are shown; oof.csv has them all."
            }
        }
        (part(Compared::new(&report.outcome.oof, 2, "oof.csv")))
        @if let Some(test) = test {
            h3 { "Test data" }
            p { "The final model, on samples that had no part in the search or the fit." }
            (part(Compared::new(test, 1, "test_predictions.csv")))
        }
    }
}

fn regression(compared: &Compared, target: usize, title: &str, named: usize) -> Markup {
    let [observed, predicted] =
        [0, 1].map(|at| compared.values[2 * target + at].as_primitive::<Float64Type>().values());
    let residual = |row: usize| predicted[row] - observed[row];
    let mut rows: Vec<usize> = compared.rows().collect();
    rows.sort_by(|&a, &b| residual(b).abs().total_cmp(&residual(a).abs()));
    let describe = |index: usize| {
        let [observed, predicted, residual] =
            [observed[rows[index]], predicted[rows[index]], residual(rows[index])].map(number);
        ("s0", format!("{}\nobserved {observed}\npredicted {predicted}\nresidual {residual}", compared.id(rows[index])))
    };
    let title = name(title);

    let points: Vec<Point> = rows.iter().map(|&row| [observed[row], predicted[row]]).collect();
    let ends = extent(points.iter().flatten().copied());
    let mut agreement =
        Plot::new(Axis::linear(format!("Observed {title}"), ends), Axis::linear(format!("Predicted {title}"), ends));
    agreement.scatter(&points, named, describe);
    agreement.line(&[[f64::NEG_INFINITY; 2], [f64::INFINITY; 2]], "guide", None);

    let points: Vec<Point> = rows.iter().map(|&row| [predicted[row], residual(row)]).collect();
    let largest = points.first().map_or(0.0, |point| point[1]);
    let across = Axis::linear(format!("Predicted {title}"), points.iter().map(|point| point[0]));
    let mut residuals = Plot::new(across, Axis::linear("Predicted − observed", [-largest, largest]));
    residuals.scatter(&points, named, describe);
    residuals.horizontal(0.0, "guide");

    let caption = html! {
        (count(rows.len(), "sample")) ". A perfect prediction lies on the line. "
        @if rows.len() > named {
            "All are drawn, but only the " (whole(named)) " with the largest errors show their id on hover; "
            (compared.file) " has them all."
        } @else { span.screen { "Point at a dot for its id." } }
    };
    let head = html! { th { "Sample" } th.n { "Observed" } th.n { "Predicted" } th.n { "Residual" } };
    let worst = html! {
        @for &row in rows.iter().take(LISTED_ERRORS) {
            tr {
                td { (compared.id(row)) }
                @for value in [observed[row], predicted[row], residual(row)] { td.n { (number(value)) } }
            }
        }
    };
    html! {
        div.pair {
            (agreement.figure(&format!("Predicted against observed {title}"), caption))
            (residuals.figure("Residuals", html! {
                "An even band is good. A curve means a missed trend, and a funnel an error that depends on the level."
            }))
        }
        details {
            summary { "The " (rows.len().min(LISTED_ERRORS)) " largest errors in " (title) } (table(head, worst))
        }
    }
}
