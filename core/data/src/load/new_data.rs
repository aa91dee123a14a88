//! Data to predict: read as the training data was.

use super::{Input, InputSchema, NewData, assemble, locate, read_sources, rows};
use crate::assemble::{Parts, SampleOrder, Source, SourceKind};
use crate::error::quote_some;
use crate::roles::features::counts_rows;
use crate::roles::join;
use crate::roles::names::{self, IdName};
use crate::roles::sheet::{Column, Sheet};
use crate::roles::specimens::distinct;
use crate::{Cohort, Dataset, Error, Features, Labels, Result, Table};

/// Reads data to predict. `sample` names its column of sample ids, if that is not the training data's.
pub fn load_new(schema: &InputSchema, inputs: &[Input], sample: Option<&str>) -> Result<NewData> {
    read(schema, inputs, sample).map_err(without_training_hint)
}

/// Training offers to leave a column out, which a trained model cannot do.
fn without_training_hint(error: Error) -> Error {
    match error.code.as_str() {
        "gap_in_spectrum" | "empty_id" => error.with_hint("Fill the cell, or remove its row."),
        _ => error,
    }
}

fn read(schema: &InputSchema, inputs: &[Input], sample: Option<&str>) -> Result<NewData> {
    let sheets = locate::sources(schema, inputs)?;
    let Some(first) = sheets.first() else {
        return Err(Error::validation("no_source", "there is no table to predict", "Give at least one."));
    };
    rows::check_routed(&sheets, schema)?;
    let mut sample = declared(schema, &sheets, sample);
    if sample.is_none() {
        join::check_row_for_row(&sheets)?;
    }
    let mut notes: Vec<String> = sheets.iter().flat_map(|sheet| sheet.table.notes()).cloned().collect();
    let mut others: Vec<&str> =
        schema.targets.iter().chain(&schema.routed_by).chain(&schema.tags).map(String::as_str).collect();
    if let Some(trained) = schema.sample.as_ref().filter(|_| sample.is_none() && !first.table.is_bare()) {
        sample = row_names(schema, first.table, &others);
        let instead = match sample {
            Some("") => "the row names are the samples".to_owned(),
            Some(name) => format!("`{name}` names the samples"),
            None => "the rows are numbered".to_owned(),
        };
        let origin = first.table.origin();
        notes.push(format!("{origin} has no column `{trained}`, so {instead}. `--sample` chooses a column of ids."));
    }
    others.extend(sample);
    let read_rows = |sheet| rows::routed(sheet, Sheet::samples(sheet, sample)?, schema);
    let all_rows = sheets.iter().map(read_rows).collect::<Result<_>>()?;
    let sources = read_sources(schema, &sheets, all_rows, &others, &mut notes)?;
    notes.extend(sources.iter().filter_map(gap_note));
    if sheets.iter().all(|sheet| sheet.table.rows() == 0) {
        let (cohort, features) = (Cohort::of_independent_rows(0), Features { blocks: Vec::new() });
        return Ok(NewData {
            dataset: Dataset { cohort, features, targets: None },
            listing: Vec::new(),
            sample: None,
            notes,
        });
    }
    let assembled = assemble(&Parts { sources, order: SampleOrder::AsGiven, ..Parts::default() }, schema)?;
    notes.extend(assembled.notes);
    let listing = (0..assembled.dataset.cohort.n_samples() as u32).collect();
    Ok(NewData { dataset: assembled.dataset, listing, sample: sample.map(str::to_owned), notes })
}

/// The column of sample ids that the caller or the training data names, unless a lone table or arrays lack the latter.
fn declared<'a>(schema: &'a InputSchema, sheets: &[Sheet], sample: Option<&'a str>) -> Option<&'a str> {
    let must_join = sheets.len() > 1 && !join::are_arrays(sheets);
    let is_needed = |name: &&str| must_join || matches!(sheets[0].find(name), Ok(Some(_)));
    sample.or(schema.sample.as_deref().filter(is_needed))
}

/// Each row's sample, if [`load_new`] would combine rows of this lone table.
pub fn declared_samples(schema: &InputSchema, table: &Table, sample: Option<&str>) -> Result<Option<Labels>> {
    let sheet = [Sheet::new("data", table)];
    let samples = declared(schema, &sheet, sample).map(|name| sheet[0].samples(Some(name)));
    samples.transpose().map_err(without_training_hint)
}

/// The column that evidently names each row, and is neither a feature nor among the `others`.
///
/// One whose values repeat is never taken, since a wrong guess would average different specimens.
fn row_names<'a>(schema: &InputSchema, table: &'a Table, others: &[&str]) -> Option<&'a str> {
    let mut is_feature = vec![false; table.cols()];
    locate::columns(&schema.sources[0], table, others)
        .into_iter()
        .flatten()
        .flatten()
        .for_each(|at| is_feature[at] = true);
    let rank = |column: Column<'a>| {
        let (name, numbers) = (column.name(), column.numbers());
        let named = match names::id_name(name) {
            Some(IdName::RowLabel) => column.is_text().then_some(IdName::RowLabel)?,
            None => (column.at == 0 && column.is_text() && !names::is_date(name)).then_some(IdName::RowLabel)?,
            Some(named) => named,
        };
        let is_open = !others.iter().any(|other| names::alike(other, name))
            && names::find(table.names(), name) == Ok(Some(column.at));
        let names_rows = distinct(&column.ids()) == table.rows() && !numbers.is_ok_and(|numbers| counts_rows(&numbers));
        (is_open && names_rows).then_some((named, name))
    };
    (0..table.cols()).filter(|&at| !is_feature[at]).filter_map(|at| rank(Column { table, at })).min().map(|best| best.1)
}

fn gap_note(source: &Source) -> Option<String> {
    let SourceKind::Table { .. } = source.kind else { return None };
    let gaps = |at: usize| source.values.column(at).filter(|value| value.is_nan()).count();
    let with_gaps: Vec<usize> = (0..source.values.cols()).filter(|&at| gaps(at) > 0).collect();
    let count: usize = with_gaps.iter().map(|&at| gaps(at)).sum();
    let columns = quote_some(with_gaps.iter().map(|&at| &source.feature_names[at]), 10);
    (count > 0).then(|| format!("Missing cells ({count}) in {columns} were filled in from the training data."))
}
