//! The page around the sections.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use crate::text::{list, name};
use crate::{Report, choices, curves, diagram, domain, headline, leaderboard, predictions, record, spectra, weights};

const STYLE: &str = include_str!("report.css");
const SCRIPT: &str = include_str!("report.js");

pub fn whole(report: &Report) -> Markup {
    let sections = [
        ("predictions", "Predictions", Some(predictions::section(report))),
        ("metrics", "All scores", Some(headline::all_scores(report))),
        ("tuning", "Tuning", curves::section(report)),
        ("choices", "What each choice is worth", choices::section(report)),
        ("spectra", "Spectra", spectra::section(report)),
        ("weights", "What the model uses", Some(weights::section(report))),
        ("domain", "Unusual samples", Some(domain::section(report))),
        ("pipeline", "Pipeline", Some(diagram::section(report))),
        ("leaderboard", "Leaderboard", report.is_search().then(|| leaderboard::section(report))),
        ("failures", "Failed candidates", leaderboard::failures(report)),
        ("data", "Data", Some(record::data(report))),
        ("record", "Record", Some(record::fingerprints(report))),
    ];
    let sections: Vec<_> = sections.into_iter().filter_map(|(id, title, body)| Some((id, title, body?))).collect();
    let title = format!("Model for {}", list(report.targets().iter().map(|target| name(target)), 4));
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy());
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · outfold" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                main {
                    header { p.kicker { "outfold report" } h1 { (title) } }
                    section #scores { (headline::section(report)) }
                    nav aria-label="Sections" {
                        @for (id, title, _) in &sections { a href={ "#" (id) } { (title) } }
                    }
                    @for (id, title, body) in &sections { section id=(id) { h2 { (title) } (body) } }
                }
                div #tip role="tooltip" hidden {}
                script { (PreEscaped(SCRIPT)) }
            }
        }
    }
}

/// Nothing loads, and nothing runs or applies but the page's own script and style sheet.
fn policy() -> String {
    let [style, script] = [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; base-uri 'none'; form-action \
         'none'"
    )
}

/// A table that scrolls sideways on a narrow screen, instead of widening the page.
pub fn table(head: Markup, body: Markup) -> Markup {
    html! { div.scroll { table { thead { tr { (head) } } tbody { (body) } } } }
}
