//! Results as short readable lines.

use std::path::Path;

use outfold::Report;
use outfold::arrow_array::RecordBatch;
use outfold::arrow_array::cast::AsArray;
use outfold::arrow_array::types::Float64Type;
use serde_json::Value;

const CANDIDATES_SHOWN: usize = 5;

/// The rows of a table as JSON objects of its text and float columns.
pub fn records(table: &RecordBatch) -> impl Iterator<Item = Value> {
    (0..table.num_rows()).map(|row| {
        let cells = table.schema_ref().fields().iter().zip(table.columns()).map(|(field, column)| {
            let text = column.as_string_opt::<i32>().map(|texts| Value::from(texts.value(row)));
            let number = || column.as_primitive_opt::<Float64Type>().map(|numbers| numbers.value(row).into());
            let flag = || column.as_boolean_opt().map(|flags| flags.value(row).into());
            (
                field.name().clone(),
                text.or_else(number).or_else(flag).filter(|_| column.is_valid(row)).unwrap_or_default(),
            )
        });
        cells.collect()
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn listed(value: &Value) -> String {
    items(value).iter().map(|item| format!("`{}`", text(item))).collect::<Vec<_>>().join(", ")
}

/// Four significant digits.
fn score(value: &Value) -> String {
    match value.as_f64() {
        None => "undefined".to_owned(),
        Some(0.0) => "0".to_owned(),
        Some(number) if (1e-4..1e7).contains(&number.abs()) => {
            format!("{number:.*}", (3.0 - number.abs().log10().floor()).max(0.0) as usize)
        }
        Some(number) => format!("{number:.3e}"),
    }
}

fn labelled(rows: &[(String, String)]) -> impl Iterator<Item = String> {
    let width = rows.iter().map(|row| row.0.chars().count()).max().unwrap_or(0);
    rows.iter().map(move |(label, text)| format!("{label:<width$}  {text}"))
}

/// A word that a POSIX shell reads back as it is.
fn quoted(word: &str) -> String {
    let plain = word.chars().all(|character| character.is_alphanumeric() || "/._-+=,:".contains(character));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn scores(summary: &Value) -> Vec<(String, String)> {
    let (metric, several) = (text(&summary["metric"]), summary["n_variants"] != 1);
    let mut rows = Vec::new();
    let mut headline = format!("{metric} {}", score(&summary["nested_score"]));
    if let [low, high] = items(&summary["nested_interval"]) {
        headline += &format!(" (95% interval {} to {})", score(low), score(high));
    }
    let nested = !summary["scores"]["nested"].is_null();
    rows.push(("Nested score".to_owned(), if nested { headline } else { "off".to_owned() }));
    for (name, scores) in summary["scores"].as_object().into_iter().flatten() {
        if let Some(target) = name.strip_prefix("nested:") {
            rows.push((format!("  {target}"), format!("{metric} {}", score(&scores[metric]))));
        }
    }
    if !summary["scores"]["test"].is_null() {
        rows.push(("Test score".to_owned(), format!("{metric} {}", score(&summary["test_score"]))));
    }
    rows.push(("Winner".to_owned(), text(&summary["best"]).to_owned()));
    let own = format!("{metric} {}", score(&summary["cv_score"]));
    if several {
        let caveat = format!("{own} (the best of {}, so optimistic)", summary["n_variants"]);
        rows.push(("Selection score".to_owned(), caveat));
    } else if !nested {
        rows.push(("Cross-validation".to_owned(), own));
    }
    rows
}

pub fn run(report: &Report, leaderboard: &RecordBatch, folder: &str, sources: &[Value]) -> Vec<String> {
    let (summary, mut lines) = (&report.document, report.lines.clone());
    let [rows, samples, units, folds] = ["n_observations", "n_samples", "n_units", "n_folds"].map(|key| &summary[key]);
    lines.push(format!("data      {rows} rows, {samples} samples, {units} units, {folds} folds"));
    lines.extend(items(&summary["notes"]).iter().map(|note| format!("note      {}", text(note))));
    lines.push(String::new());
    lines.extend(labelled(&scores(summary)));

    if summary["n_variants"] != 1 {
        let metric = text(&summary["metric"]);
        let best = records(leaderboard).take(CANDIDATES_SHOWN).filter(|row| row["status"] == "ok");
        let mut rows = vec![(format!("rank  {metric}"), "candidate".to_owned())];
        for (row, rank) in best.zip(1..) {
            rows.push((format!("{rank:>4}  {}", score(&row[metric])), text(&row["pipeline"]).to_owned()));
        }
        lines.push(String::new());
        lines.extend(labelled(&rows));
    }
    if summary["n_failed"] != 0 {
        let (failed, all) = (&summary["n_failed"], &summary["n_variants"]);
        lines.push(format!("{failed} of {all} candidates failed; leaderboard.csv gives the reasons."));
    }

    let model = quoted(&Path::new(folder).join("model.outfold").to_string_lossy());
    let data: Vec<String> = match sources {
        [_] => vec!["NEW_DATA".to_owned()],
        _ => sources.iter().map(|source| quoted(&format!("{}=NEW_DATA", text(&source["name"])))).collect(),
    };
    lines.extend([
        String::new(),
        format!("The report is {}", Path::new(folder).join("report.html").display()),
        format!("The summary, leaderboard, out-of-fold predictions and model are in {folder}. To predict:"),
        format!("  outfold predict {model} {}", data.join(" ")),
    ]);
    lines
}

pub fn model(description: &Value) -> Vec<String> {
    let (origin, input) = (&description["origin"], &description["input"]);
    let scored = |key| origin[key].is_number().then(|| format!("{} {}", text(&origin["metric"]), score(&origin[key])));
    let mut rows = vec![
        ("Pipeline", Some(text(&origin["pipeline"]).to_owned())),
        ("Nested score", scored("nested_score")),
        ("Selection score", scored("cv_score")),
        ("Predicts", Some(listed(&input["targets"]))),
        ("Classes", Some(listed(&input["classes"]))),
        ("Sample column", input["sample"].as_str().map(|name| format!("`{name}`"))),
        ("Also reads", Some(listed(&input["routed_by"]))),
        ("Allowed", Some(listed(&origin["allowed"]))),
    ];
    for source in items(&input["sources"]) {
        let blocks: Vec<String> = items(&source["blocks"]).iter().map(|block| columns(&block["columns"])).collect();
        rows.push(("Source", Some(format!("`{}`: {}", text(&source["name"]), blocks.join("; ")))));
    }
    let filled =
        |(label, text): (&str, Option<String>)| Some((label.to_owned(), text.filter(|text| !text.is_empty())?));
    labelled(&rows.into_iter().filter_map(filled).collect::<Vec<_>>()).collect()
}

fn columns(block: &Value) -> String {
    match (items(&block["axis"]), items(&block["columns"])) {
        (axis @ [first, .., last], _) => {
            let [first, last] = [first, last].map(|end| end.as_f64().unwrap_or_default());
            format!("a spectrum of {} channels from {first} to {last}", axis.len())
        }
        (_, []) => format!("the series `{}`", text(&block["column"])),
        (_, columns) => listed(&columns.iter().map(|column| column["name"].clone()).collect()),
    }
}
