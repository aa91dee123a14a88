//! The HTML report of a run.

use maud::{DOCTYPE, html};
use outfold_engine::search::Outcome;

/// One page that needs no other file.
pub fn render(outcome: &Outcome) -> String {
    html! { (DOCTYPE) meta charset="utf-8"; title { "outfold report" } p { (outcome.summary.best) } }.into_string()
}
