//! Which classes are mistaken for which.

use std::cmp::Reverse;
use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use maud::{Markup, html};

use crate::Report;
use crate::page::table;
use crate::predictions::Compared;
use crate::text::{clip, count, name, whole};

const MAX_CLASSES: usize = 20;
/// With more, the headings stand upright.
const ROOMY_CLASSES: usize = 6;
const LISTED_MISTAKES: usize = 30;

/// A sample's true class and the one that it was called, as indices.
struct Call {
    row: usize,
    truth: usize,
    called: usize,
}

pub fn part(report: &Report, compared: &Compared, classes: &[String]) -> Markup {
    let index: HashMap<&str, usize> = classes.iter().map(String::as_str).zip(0..).collect();
    let class = |column: usize, row| index[compared.values[column].as_string::<i32>().value(row)];
    let calls: Vec<Call> =
        compared.rows().map(|row| Call { row, truth: class(0, row), called: class(1, row) }).collect();
    html! { (matrix(&calls, classes)) (mistakes(report, compared, &calls, classes)) }
}

fn matrix(calls: &[Call], classes: &[String]) -> Markup {
    let mut sizes = vec![0; classes.len()];
    calls.iter().for_each(|call| sizes[call.truth] += 1);
    let mut shown: Vec<usize> = (0..classes.len()).collect();
    shown.sort_by_key(|&class| Reverse(sizes[class]));
    shown.truncate(MAX_CLASSES);
    shown.sort_unstable();
    let is_cut = shown.len() < classes.len();
    let mut cells = vec![vec![0; shown.len() + usize::from(is_cut)]; shown.len()];
    for call in calls {
        if let Ok(row) = shown.binary_search(&call.truth) {
            cells[row][shown.binary_search(&call.called).unwrap_or(shown.len())] += 1;
        }
    }
    html! {
        figure {
            h4 { "Confusion matrix" }
            div.scroll { table.confusion.dense[shown.len() > ROOMY_CLASSES] {
                thead {
                    tr { td {} th colspan=(cells[0].len()) { "Predicted" } td {} }
                    tr {
                        th.corner { "Observed" }
                        @for &class in &shown { th scope="col" { span { (clip(&classes[class], 40)) } } }
                        @if is_cut { th scope="col" { span { "All others" } } }
                        th.n scope="col" { "Correct" }
                    }
                }
                tbody {
                    @for (row, (&class, cells)) in shown.iter().zip(&cells).enumerate() {
                        @let size: usize = sizes[class];
                        tr {
                            th scope="row" { (clip(&classes[class], 40)) }
                            @for (column, &cell) in cells.iter().enumerate() {
                                @let shade = usize::div_ceil(4 * cell, size.max(1));
                                td class={ "shade" (shade) @if column == row { " right" } } { (whole(cell)) }
                            }
                            td.n { (whole(cells[row])) " of " (whole(size)) }
                        }
                    }
                }
            } }
            figcaption {
                (count(calls.len(), "sample"))
                ". Correct calls are on the diagonal, and a darker cell holds more of its row. "
                @if is_cut { "The " (shown.len()) " largest of " (whole(classes.len())) " classes are shown." }
            }
        }
    }
}

fn mistakes(report: &Report, compared: &Compared, calls: &[Call], classes: &[String]) -> Markup {
    let probability =
        |call: &Call, class: usize| compared.values[2 + class].as_primitive::<Float64Type>().value(call.row);
    let mut wrong: Vec<&Call> = calls.iter().filter(|call| call.truth != call.called).collect();
    wrong.sort_by(|a, b| probability(b, b.called).total_cmp(&probability(a, a.called)));
    let most = report.room(LISTED_MISTAKES);
    let head = html! { th { "Sample" } th { "Observed" } th { "Predicted" } th.n { "Its probability" } };
    let body = html! {
        @for call in wrong.iter().take(most) {
            tr {
                td { (compared.id(call.row)) } td { (name(&classes[call.truth])) } td { (name(&classes[call.called])) }
                td.n { (format!("{:.3}", probability(call, call.called))) }
            }
        }
    };
    html! {
        @if !wrong.is_empty() {
            details {
                summary { (count(wrong.len(), "sample")) " called wrongly" }
                (table(head, body))
                @if wrong.len() > most {
                    p.aside { "These are the " (most) " most confident mistakes; " (compared.file) " has them all." }
                }
            }
        }
    }
}
