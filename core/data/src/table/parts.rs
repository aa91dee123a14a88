//! Reading a file a part at a time, and making tables of some rows of those parts.

use std::sync::Arc;

use super::builder::{Builder, Column, Written};
use super::{Numbering, Table};
use crate::{Matrix, Result};

/// Takes the leading parts of a file while it is read. The reader returns the last part.
pub struct Spill<'a> {
    /// A part ends at the first chance after so many cells.
    pub cells: usize,
    pub take: &'a mut (dyn FnMut(Table) -> Result<()> + Send),
}

impl Spill<'_> {
    pub(super) fn is_due(&self, builder: &Builder) -> bool {
        builder.rows * builder.columns.len() >= self.cells
    }

    /// How many rows to make room for, in a file of about so many.
    pub(super) fn room(spill: &Option<Self>, builder: &Builder, rows: usize) -> usize {
        spill.as_ref().map_or(rows, |spill| rows.min(2 * spill.cells / builder.columns.len().max(1)))
    }
}

impl Table {
    /// Some ascending rows of each of some parts of one file, which keep their places in it.
    pub fn of_rows(parts: &[(&Self, &[u32])]) -> Self {
        // A part lacks the unnamed columns that are empty in it.
        let widest = parts.iter().map(|part| part.0).max_by_key(|part| part.cols()).expect("at least one part");
        let rows = || parts.iter().flat_map(|&(part, rows)| rows.iter().map(move |&row| (part, row as usize)));
        let stores = [0, 1].map(|store| {
            Arc::new(Matrix::from_rows(
                widest.stores[store].cols(),
                rows().map(|(part, row)| part.stores[store].row(row)),
            ))
        });
        let mut columns: Vec<Column> = widest.columns.iter().map(Column::emptied).collect();
        let mut first = 0;
        for &(part, rows) in parts {
            let mut own = part.columns.iter().peekable();
            for column in &mut columns {
                let Some(own) = own.next_if(|own| (own.store, own.slot) == (column.store, column.slot)) else {
                    continue;
                };
                copy_written(&own.written, rows, first, &mut column.written);
                if let Some(lists) = &own.series {
                    column.series.get_or_insert_default().extend(rows.iter().map(|&row| lists[row as usize].clone()));
                }
            }
            first += rows.len();
        }
        let numbers = rows().map(|(part, row)| part.numbering.of(row).1 as u32).collect();
        let word = if let Numbering::Listed(word, _) = widest.numbering { word } else { "row" };
        let (origin, names, numbering) =
            (widest.origin.clone(), widest.names.clone(), Numbering::Listed(word, numbers));
        Self { origin, names, columns, stores, numbering, notes: Vec::new(), ..*widest }.with_kinds()
    }
}

fn copy_written(from: &Written, rows: &[u32], first: usize, to: &mut Written) {
    for (row, cell) in from.iter() {
        if let Ok(position) = rows.binary_search(&(row as u32)) {
            to.push(first + position, cell);
        }
    }
}
