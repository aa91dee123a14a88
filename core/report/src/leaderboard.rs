//! The ranked candidates, and those that failed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, StringArray};
use maud::{Markup, html};
use outfold_engine::metric::{Criterion, Metric};
use outfold_engine::search::Outcome;

use crate::Report;
use crate::page::table;
use crate::text::{self, count, message, number, pipeline, whole};

const MAX_ROWS: usize = 500;
/// The style sheet hides the others in print.
const PRINTED_ROWS: usize = 20;
const MAX_REASONS: usize = 30;
const EXAMPLES: usize = 3;
/// After `rank`, `variant`, `pipeline` and `status`. A host's metric may have any name, so columns go by position.
const FIRST_SCORE: usize = 4;

pub fn selecting_column(outcome: &Outcome) -> usize {
    let is_selecting = |metric: &Metric| outcome.evidence.criterion == Criterion::BuiltIn(*metric);
    FIRST_SCORE + Metric::of_task(outcome.summary.task).iter().position(is_selecting).unwrap_or(0)
}

fn texts<'a>(report: &Report<'a>, column: &str) -> Option<&'a StringArray> {
    report.outcome.leaderboard.column_by_name(column)?.as_string_opt()
}

pub fn section(report: &Report) -> Markup {
    let board = &report.outcome.leaderboard;
    let [variants, pipelines] = [1, 2].map(|column| board.column(column).as_string::<i32>());
    let columns = board.schema_ref().fields().iter().zip(board.columns());
    let scores: Vec<_> =
        columns.filter_map(|(field, column)| Some((field.name(), column.as_primitive_opt::<Float64Type>()?))).collect();
    let (all, folds) = (report.scored.len(), report.summary.nested_choices.len());
    let shown = all.min(report.room(MAX_ROWS));
    let heading = |label: &str| html! { button type="button" { (label) } };
    html! {
        p {
            "Ranked by " (report.metric) " (" (report.direction())
            "). These are selection scores: use them to compare candidates, not to quote. "
            @if folds > 0 {
                "“Chosen” counts the folds of the nested score, out of " (folds) ", that picked the candidate. "
            }
            span.screen {
                @if shown < all {
                    "The best " (whole(shown)) " of " (whole(all))
                    " are listed, and a click on a heading sorts only those; leaderboard.csv has them all."
                }
                @else { "Click a heading to sort." }
            }
            @if all > shown.min(PRINTED_ROWS) {
                span.paper {
                    (shown.min(PRINTED_ROWS)) " of " (whole(all)) " are printed; leaderboard.csv has them all."
                }
            }
        }
        div.scroll.tall tabindex="0" { table.sortable {
            thead { tr {
                th.n aria-sort="ascending" { (heading("Rank")) }
                th { (heading("Pipeline")) }
                @for (key, _) in &scores { th.n { (heading(&text::metric(key))) } }
                @if folds > 0 { th.n { (heading("Chosen")) } }
            } }
            tbody {
                @for row in 0..shown {
                    tr.winner[row == 0] {
                        td.n data-value=(row + 1) { (row + 1) }
                        td.chain { (pipeline(pipelines.value(row))) }
                        @for (_, column) in &scores {
                            @let score = if column.is_valid(row) { column.value(row) } else { f64::NAN };
                            td.n data-value=(format!("{:e}", score.clamp(f64::MIN, f64::MAX))) { (number(score)) }
                        }
                        @if folds > 0 {
                            @let wins = report.wins(variants.value(row));
                            td.n data-value=(wins) { @if wins > 0 { (wins) } }
                        }
                    }
                }
            }
        } }
    }
}

pub fn failures(report: &Report) -> Option<Markup> {
    let (pipelines, reasons) = (texts(report, "pipeline")?, texts(report, "reason")?);
    let mut by_reason: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    (report.scored.len()..reasons.len()).for_each(|row| by_reason.entry(reasons.value(row)).or_default().push(row));
    let mut groups: Vec<_> = by_reason.into_iter().collect();
    groups.sort_by_key(|(_, rows)| (Reverse(rows.len()), rows[0]));
    let most = report.room(MAX_REASONS);
    let body = html! {
        @for (reason, rows) in groups.iter().take(most) {
            tr {
                td.chain { (message(reason)) }
                td.chain {
                    @for &row in rows.iter().take(EXAMPLES) { div { (pipeline(pipelines.value(row))) } }
                    @if rows.len() > EXAMPLES { small { "and " (whole(rows.len() - EXAMPLES)) " more" } }
                }
            }
        }
    };
    Some(html! {
        p {
            (whole(report.summary.n_failed)) " of " (count(report.summary.n_variants, "candidate"))
            " could not be fitted or scored, and so could not win. "
            @if groups.len() > most { "The " (most) " commonest of " (count(groups.len(), "reason")) " are shown. " }
            "leaderboard.csv lists each one."
        }
        (table(html! { th { "Reason" } th { "Candidates" } }, body))
    })
}
