//! Settles how several tables meet: on a sample column, or row for row beside an array.

use std::cmp::Reverse;

use super::names::{self, IdName};
use super::report::{ColumnRole, Role};
use super::sheet::{Column, Sheet};
use super::specimens::distinct;
use crate::error::quote_some;
use crate::table::Kind;
use crate::{DataSpec, Error, Inputs, Labels, Result};

/// The sheets of the sources and labels, and the column that joins them if it had to be inferred.
pub fn arrange<'a>(inputs: &'a Inputs, spec: &DataSpec) -> Result<(Vec<Sheet<'a>>, Option<ColumnRole>)> {
    let mut sheets = Sheet::of_inputs(&inputs.sources)?;
    if sheets.is_empty() {
        return Err(Error::validation("no_source", "there is no table of features", "Give at least one."));
    }
    sheets.extend(inputs.labels.as_deref().map(|table| Sheet::new("labels", table)));
    if let Some(empty) = sheets.iter().find(|sheet| sheet.table.rows() == 0) {
        let message = format!("{} has no rows", empty.table.origin());
        return Err(Error::data("empty_table", message, "Give a table with a row for each measurement."));
    }
    if sheets.len() == 1 {
        return Ok((sheets, None));
    }
    let key = match &spec.sample {
        Some(name) => is_in_all(name, &sheets).then_some(None),
        None => shared_id(&sheets, spec).map(Some),
    };
    if let Some(key) = key {
        let inferred = Some("the id that every table has".to_owned());
        return Ok((sheets, key.map(|column| ColumnRole { role: Role::Sample, column, inferred })));
    }
    let sources = &sheets[..inputs.sources.len()];
    if (sources.len() == 1 || are_arrays(sources)) && !sheets.iter().any(|sheet| sheet.table.is_file()) {
        check_row_for_row(sources)?;
        let (source, labels) = (sources[0].table, inputs.labels.as_deref());
        if let Some(labels) = labels.filter(|labels| labels.rows() != source.rows()) {
            let [rows, given] = [source.rows(), labels.rows()];
            let message = format!("{} has {rows} rows, but {} has {given}", source.origin(), labels.origin());
            return Err(Error::data("wrong_length", message, "Give one label for each row, or sample ids in both."));
        }
        sheets.truncate(inputs.sources.len());
        sheets.iter_mut().for_each(|sheet| sheet.beside = labels);
        return Ok((sheets, None));
    }
    if let Some(name) = &spec.sample {
        sheets.iter().try_for_each(|sheet| sheet.require("sample", name).map(drop))?;
    }
    let hint = "Give every table a column of sample ids under one name, and pass it as `--sample`.";
    let hint = sheets[1..].iter().find_map(|other| test_hint(inputs, &sheets[0], other)).unwrap_or(hint.to_owned());
    Err(Error::data("no_sample_column", "the tables share no evident id, and rows never join by position", hint))
}

/// Bare arrays have no ids to join on.
pub fn are_arrays(sheets: &[Sheet]) -> bool {
    sheets.iter().all(|sheet| sheet.table.is_bare())
}

/// Refuses sources without a sample column, unless those after the first are bare arrays with as many rows as it has.
pub fn check_row_for_row(sheets: &[Sheet]) -> Result<()> {
    let [first, others @ ..] = sheets else { return Ok(()) };
    if !(others.is_empty() || are_arrays(others) && !first.table.is_file()) {
        let hint = "Give every source as a bare array, or give each a column of sample ids and pass it as `--sample`.";
        return Err(Error::data(
            "no_sample_column",
            "no ids join the sources, and tables never join by position",
            hint,
        ));
    }
    others.iter().find(|other| other.table.rows() != first.table.rows()).map_or(Ok(()), |other| {
        let [rows, given] = [first.table.rows(), other.table.rows()];
        let message = format!("the source `{}` has {rows} rows, but `{}` has {given}", first.name, other.name);
        Err(Error::data("wrong_length", message, "Arrays join row for row. Give tables with sample ids otherwise."))
    })
}

/// Two unnamed files with the same columns are more likely two sets of samples than two instruments.
fn test_hint(inputs: &Inputs, first: &Sheet, other: &Sheet) -> Option<String> {
    let is_unnamed = |sheet: &Sheet| {
        inputs.sources.iter().any(|source| source.name.is_none() && std::ptr::eq(&*source.table, sheet.table))
    };
    (is_unnamed(first) && is_unnamed(other) && first.table.names() == other.table.names()).then(|| {
        let other = other.table.origin();
        format!("Several files are sources, joined by sample id. If {other} holds test samples, pass `--test {other}`.")
    })
}

/// The message and hint to give if the join fails, where some table has none of the first one's `samples`.
pub fn mismatch(inputs: &Inputs, sheets: &[Sheet], samples: &[Labels]) -> Option<(String, String)> {
    let meets = |other: &Labels, spell: fn(&str) -> String| {
        let known: foldhash::HashSet<String> = samples[0].names.iter().map(|id| spell(id)).collect();
        other.names.iter().any(|id| known.contains(&spell(id)))
    };
    let (sheet, ids) = sheets.iter().zip(samples).skip(1).find(|(_, ids)| !meets(ids, str::to_owned))?;
    let side = |sheet: &Sheet, ids: &Labels| format!("{} has {}", sheet.table.origin(), quote_some(&ids.names, 3));
    let message = format!("no sample id matches: {}, but {}", side(&sheets[0], &samples[0]), side(sheet, ids));
    let hint = if meets(ids, |id| id.parse::<f64>().map_or_else(|_| id.to_owned(), |number| number.to_string())) {
        "They would match as numbers, but ids are text. Restore the zeros that a program dropped or added.".to_owned()
    } else if meets(ids, str::to_lowercase) {
        "They differ in letter case. Spell them alike in both tables.".to_owned()
    } else {
        test_hint(inputs, &sheets[0], sheet).unwrap_or("Spell the ids alike in both tables.".to_owned())
    };
    Some((message, hint))
}

fn is_in_all(name: &str, sheets: &[Sheet]) -> bool {
    sheets.iter().all(|sheet| matches!(sheet.find(name), Ok(Some(_))))
}

/// The finest column that every table has and that is named like an id, or else is text that tells one table's rows apart.
fn shared_id(sheets: &[Sheet], spec: &DataSpec) -> Option<String> {
    let table = sheets[0].table;
    let is_barred = |name: &str| spec.target.iter().chain(&spec.ignore).any(|barred| names::alike(barred, name));
    let is_unique_in = |sheet: &Sheet, name: &str| {
        sheet.find(name).ok().flatten().is_some_and(|column| distinct(&column.ids()) == sheet.table.rows())
    };
    let rank = |column: Column| {
        let name = column.name();
        let named = names::id_name(name).filter(|&named| named != IdName::RowLabel);
        if (named.is_none() && column.kind() != Kind::Text) || is_barred(name) || !is_in_all(name, sheets) {
            return None;
        }
        let tier = match named {
            Some(IdName::Specimen) => 0,
            Some(IdName::Measurement) => 2,
            Some(_) => 1,
            None => (column.is_text() && sheets.iter().any(|sheet| is_unique_in(sheet, name))).then_some(3)?,
        };
        Some((tier, Reverse(distinct(&column.ids())), name.to_owned()))
    };
    (0..table.cols()).filter_map(|at| rank(Column { table, at })).min().map(|best| best.2)
}
