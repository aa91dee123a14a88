//! What a reader needs first: the scores, the winner, and how rows were kept together.

use maud::{Markup, html};
use outfold_data::roles::{ColumnRole, Role};
use outfold_data::{Allowance, Level, Task};
use outfold_engine::metric::{Criterion, Metric};
use outfold_engine::search::Summary;
use outfold_engine::settings::Splitter;

use crate::page::table;
use crate::text::{self, count, message, name, number, pipeline, whole};
use crate::{Report, words};

/// Below this many units, a bootstrap interval is too narrow.
const FEW_UNITS: usize = 30;

pub fn section(report: &Report) -> Markup {
    let summary = report.summary;
    let (wins, folds) = (report.wins(&summary.best_variant), summary.nested_choices.len());
    let ties = report.scored[1..].iter().filter(|other| other.loss == report.scored[0].loss).count();
    html! {
        div.cards { (cards(report)) }
        @for warning in warnings(report) { p.warning { (warning) } }
        div.pair {
            div {
                h2 { @if report.is_search() { "The winner" } @else { "The model" } }
                p.lead { (words::sentence(&report.winner)) }
                p { code { (pipeline(&summary.best)) } }
                @if report.is_search() {
                    p {
                        @if report.evidence.one_standard_error {
                            "It is the first declared candidate within one standard error of the best of "
                        } @else { "It scored best of " }
                        (count(summary.n_variants, "candidate"))
                        @if summary.n_failed > 0 { " (" a href="#failures" { (whole(summary.n_failed)) " failed" } ")" }
                        ". "
                        @if ties > 0 && !report.evidence.one_standard_error {
                            "It ties with " (count(ties, "other")) ", and was declared first. "
                        }
                        @if folds > 0 {
                            "When the search was repeated with each fold left out in turn, it won " (wins) " of "
                            (count(folds, "time")) ". "
                            @if 2 * wins < folds {
                                "So other candidates may be about as good; the nested score allows for that."
                            }
                        }
                    }
                }
            }
            div { h2 { "How rows were kept together" } (units(report)) }
        }
        @if !summary.notes.is_empty() {
            h2 { "Notes from the run" }
            @let most = report.room(100);
            ul.notes { @for note in summary.notes.iter().take(most) { li { (message(note)) } } }
            @if summary.notes.len() > most { p.aside { "These are the first " (most) "; summary.json has them all." } }
        }
    }
}

impl Report<'_> {
    /// How many folds of the nested score chose a variant.
    pub fn wins(&self, variant: &str) -> usize {
        self.summary.nested_choices.iter().filter(|choice| *choice == variant).count()
    }

    fn is_nested(&self) -> bool {
        self.summary.scores.contains_key("nested")
    }

    /// Whether a lone candidate's fair score comes from other predictions than its own folds gave.
    fn has_flattering_folds(&self) -> bool {
        self.is_nested() && self.summary.nested_score != self.summary.cv_score
    }
}

fn cards(report: &Report) -> Markup {
    let summary = report.summary;
    let targets = report.targets().len();
    let figure = |score: Option<f64>| {
        html! {
            p.figure { span { (report.metric) } " " (number(score.unwrap_or(f64::NAN))) }
            @if targets > 1 {
                p.interval { "over " (count(targets, "target")) " (" a href="#metrics" { "each one’s score" } ")" }
            }
        }
    };
    let interval = html! {
        @if let Some([low, high]) = summary.nested_interval {
            p.interval { "95% interval " (number(low)) " to " (number(high)) }
        }
    };
    html! {
        @if !report.is_search() {
            div.card.first {
                h2 { "Cross-validated score" } (figure(summary.nested_score.or(summary.cv_score))) (interval)
                p {
                    "The score to quote. Only one candidate was tried, so no choice flatters it. "
                    @if report.has_flattering_folds() {
                        "The predictions below average repeats or spare the extreme samples, and this score does not."
                    }
                }
            }
        } @else {
            @if report.is_nested() {
                div.card.first {
                    h2 { "Nested score" } (figure(summary.nested_score)) (interval)
                    p {
                        "The score to quote: what to expect on new samples like these. It comes from samples that had \
                         no say in choosing the model."
                    }
                }
            } @else {
                div.card {
                    h2 { "Nested score" } p.figure { "Not computed" }
                    p {
                        "Nesting was turned off, so cross-validation gives no fair estimate for new samples. Run \
                         again with nesting on to get one."
                    }
                }
            }
            div.card {
                h2 { "Selection score" } (figure(summary.cv_score))
                p {
                    "The winner’s own cross-validation score. It was picked for it among "
                    (count(summary.n_variants, "candidate")) ", so it tends to be too good. Do not quote it."
                }
            }
        }
        @if let Some(test) = &report.outcome.test {
            div.card {
                h2 { "Test score" } (figure(summary.test_score))
                p { "The final model on " (count(test.num_rows(), "sample")) " kept out of the search and the fit." }
            }
        }
    }
}

fn warnings(report: &Report) -> Vec<String> {
    let summary = report.summary;
    let mut warnings: Vec<String> = summary.allowed.iter().map(|allowance| overridden(*allowance).to_owned()).collect();
    let fair = summary.scores.get("nested").unwrap_or(&summary.scores["cv"]);
    let score = |metric: Metric| fair.get(metric.name()).copied().flatten();
    if let Some(r2) = score(Metric::R2).filter(|&r2| r2 <= 0.0) {
        warnings.push(format!("The model does no better than always predicting the mean: its R² is {}.", number(r2)));
    }
    if let (Some(classes), Some(accuracy)) = (report.classes(), score(Metric::BalancedAccuracy)) {
        let interval = summary.nested_interval.filter(|_| summary.metric == Metric::BalancedAccuracy.name());
        let chance = 1.0 / classes.len() as f64;
        if interval.map_or(accuracy, |[low, _]| low) <= chance {
            warnings.push(format!(
                "These data do not show that the model beats guessing, which has a balanced accuracy of {}.",
                number(chance)
            ));
        }
    }
    if summary.n_units < FEW_UNITS && summary.nested_interval.is_some() {
        warnings.push(format!(
            "With only {}, the score is less certain than its interval says.",
            count(summary.n_units, "unit")
        ));
    }
    warnings
}

fn overridden(allowance: Allowance) -> &'static str {
    match allowance {
        Allowance::SplitCopies => {
            "A leakage rule was overridden (split_copies): copies of a row may be both trained on and scored, \
             so every score here may be too good."
        }
    }
}

fn units(report: &Report) -> Markup {
    let Summary { n_observations: rows, n_samples: samples, n_units: units, roles, .. } = report.summary;
    let is_link = |found: &&ColumnRole| {
        matches!(found.role, Role::Sample | Role::Group | Role::Specimen | Role::TargetId | Role::Origin)
    };
    let links: Vec<&ColumnRole> = roles.columns.iter().filter(is_link).collect();
    html! {
        p.lead { (count(*rows, "row")) ", " (count(*samples, "sample")) ", " (count(*units, "unit")) "." }
        @if units < rows {
            p {
                "A unit is a set of rows that no fold splits, so that a model is never scored on a repeat of what it \
                 learnt from."
            }
            ul {
                @for ColumnRole { role, column, inferred } in &links {
                    li {
                        @if *role == Role::Origin {
                            "Synthetic rows stay with the sample named in "
                        } @else {
                            "Rows stay together if they share "
                        }
                        code { (name(column)) }
                        @if let Some(why) = inferred { " (inferred: " (message(why)) ")" }
                        "."
                    }
                }
                @if roles.copies > 0 {
                    li { "Exact copies stay with their original: " (count(roles.copies, "row")) "." }
                }
                @if roles.near_copies > 0 {
                    li {
                        "Near-identical rows with the same target stay together: " (count(roles.near_copies, "row")) "."
                    }
                }
            }
        } @else {
            p {
                @if let Some(column) = roles.column(Role::Sample) {
                    "No " code { (name(column)) } " repeats, so each"
                } @else {
                    "Each"
                }
                " row was treated as a specimen of its own. If several rows do come from one specimen or batch, \
                 the scores are too good: name the column that says so as the group."
            }
        }
        p { (folds(report)) }
    }
}

fn folds(report: &Report) -> Markup {
    let Summary { roles, n_folds, task, .. } = report.summary;
    let in_time = "in time order, each predicted from the past";
    let how = match &report.evidence.split {
        None if roles.column(Role::Time).is_some() => in_time,
        Some(Splitter::TimeSeries { .. }) => in_time,
        None if *task == Task::Classification => "dealt at random within each class",
        None | Some(Splitter::KFold { repeats: 1, shuffle: true, .. }) => "dealt at random",
        Some(Splitter::KFold { repeats: 1, .. }) => "dealt in turn",
        Some(Splitter::KFold { .. }) => "from repeated random deals",
        Some(Splitter::GroupKFold { .. }) => "balanced in size",
        Some(Splitter::LeaveOneOut | Splitter::LeaveOneGroupOut) => "each leaving out one unit",
        Some(Splitter::ShuffleSplit { .. }) => "drawn at random",
        Some(Splitter::KennardStone { targets: false, .. }) => "chosen by the Kennard–Stone rule",
        Some(Splitter::KennardStone { .. }) => "chosen by the SPXY rule",
        Some(Splitter::Host { .. }) => "made by an outside splitter",
        Some(Splitter::Given { .. } | Splitter::Sides { .. }) => "as given with the job",
    };
    html! {
        "Cross-validation used " (count(*n_folds, "fold")) ", "
        @match roles.column(Role::Folds) {
            Some(column) => { "as given in " code { (name(column)) } }
            None => (how),
        }
        ". Every step was fitted on training rows alone."
    }
}

pub fn all_scores(report: &Report) -> Markup {
    let summary = report.summary;
    let mut metrics: Vec<&str> = Metric::of_task(summary.task).map(Metric::name).into();
    if let Criterion::Host(metric) = &report.evidence.criterion {
        metrics.insert(0, &metric.host);
    }
    let kinds: &[_] = if report.is_search() {
        &[("nested", "Nested"), ("cv", "Selection"), ("test", "Test")]
    } else if report.has_flattering_folds() {
        &[("nested", "Cross-validated"), ("cv", "As in oof.csv"), ("test", "Test")]
    } else {
        &[("cv", "Cross-validated"), ("test", "Test")]
    };
    let (targets, most) = (report.targets(), report.room(20));
    let row = |key: &str, label: Markup| {
        html! {
            @if let Some(scores) = summary.scores.get(key) {
                tr {
                    th scope="row" { (label) }
                    @for metric in &metrics {
                        td.n { @if let Some(score) = scores.get(*metric) { (number(score.unwrap_or(f64::NAN))) } }
                    }
                }
            }
        }
    };
    let head = html! { th { "Score" } @for metric in &metrics { th.n { (text::metric(metric)) } } };
    let body = html! {
        @for (key, label) in kinds {
            (row(key, html! { (label) }))
            @for target in targets.iter().take(most) {
                (row(&format!("{key}:{target}"), html! { span.part { (name(target)) } }))
            }
        }
    };
    let level = match summary.level {
        Level::Observation => "row",
        Level::Sample => "sample",
        Level::Target => "reference value",
        Level::Group => "group",
    };
    html! {
        (table(head, body))
        p.aside {
            "Each " (level) " counts once. "
            @match summary.task {
                Task::Regression => {
                    "RMSE and MAE are typical errors in the target’s units, and bias is the mean of predicted minus \
                     observed. R² is 1 for a perfect model and 0 for the mean. RPD is the target’s standard deviation \
                     over RMSE. "
                }
                Task::Classification => {
                    "Accuracy is the share called correctly, and balanced accuracy weighs every class alike. F1 and \
                     AUC are means over the classes, at best 1. Log loss judges the probabilities, at best 0. "
                }
            }
            @if targets.len() > 1 {
                "An overall score is the mean over the " (count(targets.len(), "target"))
                ", so the one with the largest values dominates RMSE and MAE. "
            }
            @if targets.len() > most { "The first " (most) " targets are listed; summary.json has them all. " }
            @if summary.nested_interval.is_some() {
                "The interval redraws whole units 1,000 times; it does not cover another instrument, site or season."
            }
        }
    }
}
