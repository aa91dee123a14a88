//! Reads a source's features as its schema describes them.

use std::sync::Arc;

use rayon::prelude::*;

use super::locate;
use super::schema::{ColumnSchema, Columns, SourceSchema};
use crate::assemble::{Rows, Source, SourceKind};
use crate::error::quote_some;
use crate::roles::sheet::{Column, codes, sorted_names};
use crate::{Error, Matrix, Result, Table};

/// The row and column of the first NaN.
pub fn first_gap(matrix: &Matrix) -> Option<(usize, usize)> {
    const CHUNK: usize = 1 << 14;
    // Without an early exit, the test is vectorised.
    let has_gap = |values: &[f64]| values.iter().fold(false, |found, value| found | value.is_nan());
    let start = CHUNK * matrix.values().par_chunks(CHUNK).position_first(has_gap)?;
    let at = start + matrix.values()[start..].iter().position(|value| value.is_nan())?;
    Some((at / matrix.cols(), at % matrix.cols()))
}

/// The blocks of one table, without their rows' roles. `others` names the columns that are no features.
pub fn read(schema: &SourceSchema, table: &Table, others: &[&str], notes: &mut Vec<String>) -> Result<Vec<Source>> {
    let located = locate::columns(schema, table, others)?;
    if table.is_bare() != schema.array_width.is_some() {
        notes.push(format!("The columns of {} were taken in order, as those of the training data.", table.origin()));
    }
    let mut sources = Vec::new();
    for (block, found) in schema.blocks.iter().zip(located) {
        let (kind, feature_names, values) = match &block.columns {
            Columns::Spectrum { prefix, axis } => {
                let mut points: Vec<(usize, f64)> = found.into_iter().zip(axis.iter().copied()).collect();
                points.sort_by(|a, b| a.1.total_cmp(&b.1));
                let (columns, axis): (Vec<usize>, Vec<f64>) = points.into_iter().unzip();
                let names = axis.iter().map(|value| format!("{prefix}{value}")).collect();
                (SourceKind::Spectrum { axis: schema.axis_of(block) }, names, spectrum(table, &columns)?)
            }
            Columns::Table { columns } => {
                let categorical = (0..columns.len()).filter(|&at| columns[at].categories.is_some()).collect();
                let names = columns.iter().map(|column| column.name.clone()).collect();
                (SourceKind::Table { categorical }, names, mixed(table, &found, columns, notes)?)
            }
            Columns::Series { .. } => (SourceKind::Series, Vec::new(), series(table, found[0])?),
        };
        sources.push(Source { id: block.id.clone(), kind, feature_names, values, rows: Rows::default() });
    }
    Ok(sources)
}

fn spectrum(table: &Table, columns: &[usize]) -> Result<Arc<Matrix>> {
    let values = table.matrix(columns, None)?;
    let Some((row, at)) = first_gap(&values) else { return Ok(values) };
    let hint = "Fill the cell, remove its row, or leave the column out of training with `--ignore`.";
    let error = Error::data("gap_in_spectrum", "the spectrum has an empty or missing value", hint);
    Err(error.at(table.place(row, Some(columns[at]))).with("column", &*table.names()[columns[at]]))
}

fn mixed(table: &Table, found: &[usize], columns: &[ColumnSchema], notes: &mut Vec<String>) -> Result<Arc<Matrix>> {
    let (mut numeric, mut coded) = (Vec::new(), Vec::new());
    for (&at, ColumnSchema { name, categories }) in found.iter().zip(columns) {
        coded.push(categories.as_ref().map(|known| {
            let labels = Column { table, at }.categories();
            let codes = codes(&labels, known);
            let unseen = (0..codes.len()).filter(|&row| codes[row].is_nan());
            let unseen = sorted_names(unseen.map(|row| &labels.names[labels.codes[row] as usize]));
            if !unseen.is_empty() {
                let unseen = quote_some(unseen, 10);
                notes.push(format!("Training saw no {unseen} in `{name}`, so such cells count as missing."));
            }
            codes
        }));
        numeric.extend(categories.is_none().then_some(at));
    }
    let numbers = table.matrix(&numeric, None)?;
    if numeric.len() == found.len() {
        return Ok(numbers);
    }
    Ok(Arc::new(Matrix::fill_rows(table.rows(), found.len(), |row, out| {
        let mut numbers = numbers.row(row).iter();
        for (out, codes) in out.iter_mut().zip(&coded) {
            *out = codes.as_ref().map_or_else(|| numbers.next().copied().unwrap_or(f64::NAN), |codes| codes[row]);
        }
    })))
}

fn series(table: &Table, column: usize) -> Result<Arc<Matrix>> {
    let lists = table.series(column)?;
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0).max(1);
    Ok(Arc::new(Matrix::fill_rows(lists.len(), longest, |row, out| {
        out.fill(f64::NAN);
        out[..lists[row].len()].copy_from_slice(&lists[row]);
    })))
}
