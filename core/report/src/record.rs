//! What went into the run, and how to recognise it again.

use std::collections::BTreeSet;

use maud::{Markup, html};
use outfold_data::roles::{ColumnRole, FeatureSet, LeftOut};
use outfold_engine::host::{BUILT_IN, controller_of};

use crate::Report;
use crate::text::{capitalised, count, message, name, names, setting, whole};

const MAX_IDS: usize = 100;
const MAX_COLUMNS: usize = 30;
/// Of roles, sources or tags.
const MAX_ENTRIES: usize = 40;

pub fn data(report: &Report) -> Markup {
    let (summary, roles) = (report.summary, &report.summary.roles);
    let because = |why: &Option<String>| html! { @if let Some(why) = why { small { "Inferred: " (message(why)) } } };
    let most = report.room(MAX_COLUMNS);
    let role = |ColumnRole { role, column, inferred }: &ColumnRole| {
        entry(&capitalised(&role.name().replace('_', " ")), html! { code { (name(column)) } (because(inferred)) })
    };
    let features = |FeatureSet { source, count: width, axis, columns, inferred }: &FeatureSet| {
        let which = html! {
            (count(*width, "column")) @if roles.features.len() > 1 { " of " code { (name(source)) } }
            @if let Some([low, high]) = axis { ", a spectrum from " (setting(*low)) " to " (setting(*high)) }
            @if !columns.is_empty() { ": " (names(columns, most)) }
            (because(inferred))
        };
        entry("Features", which)
    };
    let unused = |LeftOut { source, columns, why }: &LeftOut| {
        let which = html! {
            (names(columns, most)) @if roles.features.len() > 1 { " of " code { (name(source)) } }
            small { (message(&capitalised(why))) }
        };
        entry("Not used", which)
    };
    let columns = roles
        .columns
        .iter()
        .map(role)
        .chain(roles.features.iter().map(features))
        .chain(roles.left_out.iter().map(unused));

    let most = report.room(MAX_IDS);
    let samples = |label: &str, ids: &[String], why: Markup| {
        let which = html! {
            @if ids.is_empty() { "None" } @else {
                (count(ids.len(), "sample")) " " (why) ": " (names(ids, most))
                @if ids.len() > most { " (summary.json has them all)" }
            }
        };
        entry(label, which)
    };
    let mut aside = vec![
        samples(
            "Excluded",
            &summary.excluded,
            html! { "left out of the final fit, wholly or in part, yet still scored" },
        ),
        samples("Without a target", &roles.unlabelled, html! { "left out" }),
    ];
    let unmatched = roles.unmatched.iter().filter(|(_, ids)| !ids.is_empty());
    aside.extend(unmatched.clone().map(|(table, ids)| {
        samples(
            "Unmatched",
            ids,
            html! { "of " code { (name(table)) } " left out for lack of a partner in another table" },
        )
    }));
    aside.extend((unmatched.count() == 0).then(|| samples("Unmatched", &[], html! {})));
    aside.extend(
        summary.tagged.iter().map(|(tag, ids)| samples("Tagged", ids, html! { "marked " code { (name(tag)) } })),
    );
    html! { h3 { "Columns" } (entries(report, columns.collect())) h3 { "Samples set aside" } (entries(report, aside)) }
}

pub fn fingerprints(report: &Report) -> Markup {
    let (summary, prints) = (report.summary, &report.summary.fingerprints);
    let controllers = report.graph.operators.iter().map(|operator| controller_of(&operator.name));
    let hosts: BTreeSet<&str> = controllers.filter(|&id| id != BUILT_IN).collect();
    let hosts: Vec<String> = hosts.into_iter().map(str::to_owned).collect();
    let allowed =
        summary.allowed.iter().filter_map(|allowance| Some(serde_json::json!(allowance).as_str()?.to_owned()));
    let allowed: Vec<String> = allowed.collect();
    let digests = [
        ("Data", &report.outcome.model.data_fingerprint()),
        ("Candidates", &prints.search_space),
        ("Folds", &prints.folds),
        ("Data plan", &prints.data_plan),
        ("Whole plan", &prints.plan),
    ];
    html! {
        dl {
            (entry("Overrides", html! {
                (names(&allowed, MAX_ENTRIES)) @if allowed.is_empty() { "None: every leakage rule was in force" }
            }))
            @if !hosts.is_empty() {
                (entry("Outside operators", html! {
                    "Run by " (names(&hosts, MAX_ENTRIES))
                    small {
                        "outfold chose the rows that they were given, but cannot see what they do with them. A model \
                         that holds one needs it to predict."
                    }
                }))
            }
            (entry("Seed", html! { (summary.seed) }))
            (entry("Winner’s id", html! { code { (summary.best_variant) } }))
            (entry("Written by", html! { "outfold " (env!("CARGO_PKG_VERSION")) }))
        }
        h3 { "Fingerprints" }
        p { "Two runs with the same fingerprints tried the same candidates on the same data and folds." }
        dl { @for (label, digest) in digests { (entry(label, html! { code { (digest) } })) } }
    }
}

fn entry(label: &str, value: Markup) -> Markup {
    html! { dt { (label) } dd { (value) } }
}

fn entries(report: &Report, all: Vec<Markup>) -> Markup {
    let most = report.room(MAX_ENTRIES).max(8);
    html! {
        dl { @for one in all.iter().take(most) { (one) } }
        @if all.len() > most { p.aside { "summary.json has " (whole(all.len() - most)) " more entries." } }
    }
}
