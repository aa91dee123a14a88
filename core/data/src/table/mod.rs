//! Tables from files, Arrow streams and matrices, before any column has a role.

mod arrow;
mod axis;
mod builder;
mod delimited;
mod file;
mod layout;
mod number;
mod parts;
mod records;
#[cfg(test)]
mod tests;
mod time;
mod workbook;
mod write;

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;

pub use axis::axis_value;
pub use file::open_arrow_file;
pub use number::is_missing;
pub use parts::Spill;
pub use write::write_csv;

use crate::{Error, Matrix, Result};
use builder::{Builder, Column};

pub const MAX_FILE_BYTES: u64 = 64 << 30;
pub const MAX_LINE_BYTES: usize = 64 << 20;
/// A sheet's size once it is unpacked and rendered as text.
pub const MAX_SHEET_BYTES: usize = 2 << 30;
pub const MAX_COLUMNS: usize = 1_000_000;
/// Rows times columns.
pub const MAX_CELLS: usize = 4_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Every cell is a finite number or is missing.
    Number,
    Text,
    /// Lists of numbers of several lengths.
    Series,
    /// Every cell is missing.
    Empty,
}

/// How the user counts rows.
#[derive(Clone, Debug)]
enum Numbering {
    /// After so many rows of earlier parts.
    Rows(usize),
    /// The word for a row, such as "line", and each row's number.
    Listed(&'static str, Vec<u32>),
}

impl Numbering {
    fn of(&self, row: usize) -> (&'static str, usize) {
        match self {
            Self::Rows(before) => ("row", before + row + 1),
            Self::Listed(word, numbers) => (word, numbers[row] as usize),
        }
    }
}

/// Named columns of cells. Rows and columns are indexed from 0, and an index out of range panics.
#[derive(Clone, Debug)]
pub struct Table {
    origin: String,
    names: Vec<String>,
    columns: Vec<Column>,
    /// Each cell's number, or NaN. The wide block has a matrix to itself, so that it can be lent whole as features.
    stores: [Arc<Matrix>; 2],
    numbering: Numbering,
    notes: Vec<String>,
    bare: bool,
    from_file: bool,
}

impl Table {
    /// NaN is a gap. Unnamed columns are called `x_0`, `x_1` and so on.
    pub fn from_matrix(origin: &str, matrix: Matrix, names: Option<Vec<String>>) -> Result<Self> {
        let (bare, cols) = (names.is_none(), matrix.cols());
        check_size(origin, matrix.rows(), cols)?;
        let names = names.unwrap_or_else(|| (0..cols).map(|col| format!("x_{col}")).collect());
        if names.len() != cols {
            let message = format!("{origin} has {cols} columns but {} names", names.len());
            return Err(Error::data("wrong_name_count", message, "Give one name for each column."));
        }
        let mut builder = Builder::new(origin, names, &vec![true; cols])?;
        builder.adopt(matrix);
        Ok(Self { bare, ..builder.finish() })
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub fn rows(&self) -> usize {
        self.stores[0].rows()
    }

    pub fn cols(&self) -> usize {
        self.names.len()
    }

    /// Trimmed and distinct, except that every column without a header has the empty name.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether it came from a matrix without names.
    pub fn is_bare(&self) -> bool {
        self.bare
    }

    /// Whether it was read from a file, rather than handed over in memory.
    pub fn is_file(&self) -> bool {
        self.from_file
    }

    /// What was skipped or assumed in reading, a sentence each.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// A row or a cell as the user finds it: ``a.csv, line 7, column `fat` ``. Counts start at 1.
    pub fn place(&self, row: usize, col: Option<usize>) -> String {
        let (word, number) = self.numbering.of(row);
        let row = format!("{}, {word} {number}", self.origin);
        match col {
            None => row,
            Some(col) if self.names[col].is_empty() => format!("{row}, unnamed column {}", col + 1),
            Some(col) => format!("{row}, column `{}`", self.names[col]),
        }
    }

    pub fn kind(&self, col: usize) -> Kind {
        self.columns[col].kind
    }

    /// Whether it came from Arrow as text, even if every cell reads as a number.
    pub fn is_typed_as_text(&self, col: usize) -> bool {
        self.columns[col].typed_as_text
    }

    /// Whether it came from Arrow as a dictionary, as a data frame's categorical column does.
    pub fn is_typed_as_categories(&self, col: usize) -> bool {
        self.columns[col].typed_as_categories
    }

    /// Whether a text column is really a numeric one with stray text: numbers are most of its cells that are not missing.
    pub fn is_mostly_numeric(&self, col: usize) -> bool {
        let numbers = self.stored(col).filter(|value| !value.is_nan()).count();
        let strays = self.strays(col).filter(|(_, cell)| !number::is_quantity(cell)).count();
        numbers + self.strays(col).count() > 2 * strays
    }

    /// The cells as written, trimmed, which is what ids are. Only an empty cell is `None`.
    pub fn verbatim(&self, col: usize) -> Vec<Option<Cow<'_, str>>> {
        self.cells(col, false)
    }

    /// The same, but numbers in a numeric column have a decimal point and no thousands marks, as in any other file.
    pub fn text(&self, col: usize) -> Vec<Option<Cow<'_, str>>> {
        self.cells(col, self.kind(col) == Kind::Number)
    }

    fn cells(&self, col: usize, respell: bool) -> Vec<Option<Cow<'_, str>>> {
        let mut written = self.columns[col].written.iter().peekable();
        let cells = self.stored(col).enumerate().map(|(row, value)| match written.next_if(|cell| cell.0 == row) {
            Some((_, cell)) if respell && !value.is_nan() => Some(number::respell(cell, value)),
            Some((_, cell)) => Some(cell.into()),
            None => (!value.is_nan()).then(|| value.to_string().into()),
        });
        cells.collect()
    }

    /// NaN for a missing cell. Other text, and an infinity, is refused.
    pub fn numbers(&self, col: usize) -> Result<Vec<f64>> {
        self.check_numeric(col, None)?;
        Ok(self.stored(col).collect())
    }

    /// Numbers as they are, or dates and times as seconds since 1970. NaN for a missing cell.
    pub fn times(&self, col: usize) -> Result<Vec<f64>> {
        if self.kind(col) != Kind::Text || self.is_mostly_numeric(col) {
            return self.numbers(col);
        }
        time::parse_column(&self.text(col)).map_err(|(row, error)| error.at(self.place(row, Some(col))))
    }

    /// Each row's list, with NaN for a gap. A missing list is empty.
    pub fn series(&self, col: usize) -> Result<&[Vec<f64>]> {
        self.columns[col].series.as_deref().ok_or_else(|| {
            let message = format!("{}: column `{}` does not hold lists", self.origin, self.names[col]);
            Error::data("not_a_series", message, "Choose a Parquet or Arrow column of lists of numbers.")
        })
    }

    /// The numbers of the given columns and rows, in the given orders, with NaN for a missing cell.
    pub fn matrix(&self, cols: &[usize], rows: Option<&[u32]>) -> Result<Arc<Matrix>> {
        let rows = rows.filter(|rows| !rows.iter().copied().eq(0..self.rows() as u32));
        cols.iter().try_for_each(|&col| self.check_numeric(col, rows))?;

        // Columns that are neighbours in a store are copied together: (store, first slot, length).
        let mut runs: Vec<(usize, usize, usize)> = Vec::new();
        for Column { store, slot, .. } in cols.iter().map(|&col| &self.columns[col]) {
            match runs.last_mut() {
                Some(run) if (run.0, run.1 + run.2) == (*store, *slot) => run.2 += 1,
                _ => runs.push((*store, *slot, 1)),
            }
        }
        if let (None, &[(store, 0, len)]) = (rows, runs.as_slice())
            && len == self.stores[store].cols()
        {
            return Ok(self.stores[store].clone());
        }

        let mut matrix = Matrix::zeros(rows.map_or(self.rows(), <[u32]>::len), cols.len());
        let width = cols.len().max(1);
        let out_rows = matrix.values_mut().par_chunks_mut(width).with_min_len(builder::CELLS_PER_TASK.div_ceil(width));
        out_rows.enumerate().for_each(|(index, out)| {
            let row = rows.map_or(index, |rows| rows[index] as usize);
            let sources = [self.stores[0].row(row), self.stores[1].row(row)];
            let mut at = 0;
            for &(store, slot, len) in &runs {
                match len {
                    1 => out[at] = sources[store][slot],
                    _ => out[at..at + len].copy_from_slice(&sources[store][slot..slot + len]),
                }
                at += len;
            }
        });
        Ok(Arc::new(matrix))
    }

    fn stored(&self, col: usize) -> impl Iterator<Item = f64> {
        let column = &self.columns[col];
        self.stores[column.store].column(column.slot)
    }

    /// The cells that are neither numbers nor missing, with their rows.
    fn strays(&self, col: usize) -> impl Iterator<Item = (usize, &str)> {
        let column = &self.columns[col];
        let store = &self.stores[column.store];
        column.written.iter().filter(move |&(row, cell)| store.row(row)[column.slot].is_nan() && !is_missing(cell))
    }

    fn check_numeric(&self, col: usize, rows: Option<&[u32]>) -> Result<()> {
        match self.kind(col) {
            Kind::Number | Kind::Empty => Ok(()),
            Kind::Series => {
                let message = format!("{}: column `{}` holds lists of several lengths", self.origin, self.names[col]);
                Err(Error::data("not_a_number", message, "Choose a column with one number in each cell."))
            }
            Kind::Text => {
                let wanted: Option<foldhash::HashSet<u32>> = rows.map(|rows| rows.iter().copied().collect());
                let is_wanted = |row: usize| wanted.as_ref().is_none_or(|wanted| wanted.contains(&(row as u32)));
                match self.strays(col).find(|&(row, _)| is_wanted(row)) {
                    Some((row, cell)) => Err(number::refusal(cell).at(self.place(row, Some(col)))),
                    None => Ok(()),
                }
            }
        }
    }
}

fn check_size(origin: &str, rows: usize, cols: usize) -> Result<()> {
    if cols > MAX_COLUMNS {
        return Err(too_large(origin, MAX_COLUMNS as u64, "columns"));
    }
    if rows.saturating_mul(cols.max(1)) > MAX_CELLS {
        return Err(too_large(origin, MAX_CELLS as u64, "cells"));
    }
    Ok(())
}

fn too_large(origin: &str, limit: u64, what: &str) -> Error {
    let message = format!("{origin} is over the limit of {limit} {what}");
    Error::data("table_too_large", message, "Keep only the rows and columns that you need.").with("limit", limit)
}

/// The start of a cell or a line, for a message.
fn excerpt(text: &str) -> String {
    let mut shown: String = text.chars().take(60).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if text.chars().nth(60).is_some() {
        shown.push_str("...");
    }
    shown
}
