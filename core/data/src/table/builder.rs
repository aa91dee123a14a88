//! The storage that every reader fills.

use std::sync::Arc;

use foldhash::HashMap;

use super::number::{self, Mark, Reading};
use super::{Kind, Numbering, Table, check_size};
use crate::{Error, Matrix, Result};

/// Less work than this is not worth another thread.
pub const CELLS_PER_TASK: usize = 1 << 15;
/// The index of the wide block's store.
pub const BLOCK: usize = 0;

/// The cells whose text their number does not give, packed in the order they came.
#[derive(Clone, Debug, Default)]
pub struct Written<K = usize> {
    ends: Vec<(K, usize)>,
    text: String,
}

impl<K: Copy> Written<K> {
    pub fn push(&mut self, key: K, cell: &str) {
        self.text.push_str(cell);
        self.ends.push((key, self.text.len()));
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &str)> {
        self.ends.iter().scan(0, |start, &(key, end)| Some((key, &self.text[std::mem::replace(start, end)..end])))
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    pub store: usize,
    pub slot: usize,
    pub kind: Kind,
    /// By ascending row.
    pub written: Written,
    pub series: Option<Vec<Vec<f64>>>,
    /// Whether its source gave it the type of text, whatever its cells look like.
    pub typed_as_text: bool,
    /// Whether its source gave it a categorical type.
    pub typed_as_categories: bool,
    /// Whether some cell proves a decimal point, and a decimal comma.
    marks: [bool; 2],
}

impl Column {
    pub fn emptied(&self) -> Self {
        Self { kind: Kind::Empty, written: Written::default(), series: None, ..*self }
    }
}

/// What one task found beside numbers.
#[derive(Default)]
pub struct Findings {
    /// By row and column.
    pub written: Written<(usize, usize)>,
    marks: Vec<[bool; 2]>,
}

impl Findings {
    /// The number in a text cell, or NaN. A lone `assumed` mark is taken to set off decimals.
    ///
    /// Where the column is `lean` it holds measurements, and how a fraction was spelt is not kept.
    pub fn read(&mut self, cell: &str, (row, col): (usize, usize), lean: bool, assumed: Option<Mark>) -> f64 {
        let cell = number::trim(cell);
        let value = match number::read(cell) {
            Some(Reading::Sure(value, proved)) => {
                proved.inspect(|&mark| self.prove(col, mark));
                value
            }
            Some(Reading::Ambiguous { mark, decimal, .. }) if assumed == Some(mark) => decimal,
            _ => f64::NAN,
        };
        let is_implied = !value.is_nan() && (lean && cell.contains(['.', ',']) || number::prints_back(cell.as_bytes()));
        if !is_implied && !cell.is_empty() {
            self.written.push((row, col), cell);
        }
        value
    }

    pub fn prove(&mut self, col: usize, mark: Mark) {
        if self.marks.len() <= col {
            self.marks.resize(col + 1, [false; 2]);
        }
        self.marks[col][mark as usize] = true;
    }
}

pub struct Builder {
    pub origin: String,
    pub columns: Vec<Column>,
    pub rows: usize,
    pub widths: [usize; 2],
    pub numbering: Numbering,
    pub notes: Vec<String>,
    /// Whether decimal points show how text cells were typed. In a workbook they come from typed numbers.
    pub trusts_points: bool,
    /// Whether `1.234` is a fraction where no cell proves any mark. Among semicolons it may well be 1234.
    pub lone_point_is_decimal: bool,
    names: Vec<String>,
    stores: [Vec<f64>; 2],
}

impl Builder {
    pub fn new(origin: &str, names: Vec<String>, in_block: &[bool]) -> Result<Self> {
        check_size(origin, 0, names.len())?;
        let names: Vec<String> = names.iter().map(|name| number::trim(name).to_owned()).collect();
        let mut seen = HashMap::default();
        for (col, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            if let Some(first) = seen.insert(name, col) {
                let message = format!("{origin}: columns {} and {} are both named `{name}`", first + 1, col + 1);
                return Err(Error::data("duplicate_column", message, "Rename or remove one.").with("column", &**name));
            }
        }
        let mut widths = [0; 2];
        let columns = in_block.iter().map(|&in_block| {
            let store = usize::from(!in_block);
            widths[store] += 1;
            let (kind, written) = (Kind::Empty, Written::default());
            Column {
                store,
                slot: widths[store] - 1,
                kind,
                written,
                series: None,
                typed_as_text: false,
                typed_as_categories: false,
                marks: [false; 2],
            }
        });
        Ok(Self {
            origin: origin.to_owned(),
            columns: columns.collect(),
            rows: 0,
            widths,
            numbering: Numbering::Rows(0),
            notes: Vec::new(),
            trusts_points: true,
            lone_point_is_decimal: true,
            names,
            stores: Default::default(),
        })
    }

    /// Takes a matrix as the whole block.
    pub fn adopt(&mut self, matrix: Matrix) {
        self.rows = matrix.rows();
        self.stores[BLOCK] = matrix.into_values();
        for (at, value) in self.stores[BLOCK].iter_mut().enumerate().filter(|(_, value)| value.is_infinite()) {
            self.columns[at % self.widths[BLOCK]].written.push(at / self.widths[BLOCK], &value.to_string());
            *value = f64::NAN;
        }
    }

    /// Adds rows, and gives their part of each store. `expected` is a guess at the final number of rows.
    pub fn grow(&mut self, rows: usize, expected: usize) -> Result<[&mut [f64]; 2]> {
        let start = self.rows;
        self.rows += rows;
        check_size(&self.origin, self.rows, self.columns.len())?;
        for (store, width) in self.stores.iter_mut().zip(self.widths) {
            let room = expected.max(rows).saturating_mul(width);
            if store.is_empty() && Vec::<f64>::new().try_reserve(room).is_ok() {
                // Zeroed pages cost nothing until the task that fills them touches them.
                *store = vec![0.0; room];
            }
            if let Some(more) = (self.rows * width).checked_sub(store.len()) {
                store.try_reserve(more).map_err(|cause| {
                    let message = format!("{} does not fit in memory: {cause}", self.origin);
                    Error::data("table_too_large", message, "Keep only the rows and columns that you need.")
                })?;
                store.resize(self.rows * width, 0.0);
            }
        }
        let ([block, rest], [wide, narrow]) = (&mut self.stores, self.widths);
        Ok([&mut block[start * wide..self.rows * wide], &mut rest[start * narrow..self.rows * narrow]])
    }

    /// Findings must come in the order of their rows.
    pub fn record(&mut self, findings: &Findings) {
        findings.written.iter().for_each(|((row, col), cell)| self.columns[col].written.push(row, cell));
        for (column, marks) in self.columns.iter_mut().zip(&findings.marks) {
            column.marks = [column.marks[0] | marks[0], column.marks[1] | marks[1]];
        }
    }

    /// Reads cells such as `1,234` by the decimal mark of their column, or else of nearly all the table.
    fn settle_marks(&mut self) {
        let marks = |column: &Column| {
            let [point, comma] = column.marks;
            (point && self.trusts_points).then_some(Mark::Point).into_iter().chain(comma.then_some(Mark::Comma))
        };
        let overall = number::prevailing(self.columns.iter().flat_map(marks));
        let has_commas = self.columns.iter().any(|column| column.marks[Mark::Comma as usize]);
        for column in &self.columns {
            let mark = if marks(column).count() == 0 { overall } else { number::prevailing(marks(column)) };
            for (row, cell) in column.written.iter() {
                let is_fraction = self.lone_point_is_decimal && !has_commas && cell.contains('.');
                let mark = mark.or(is_fraction.then_some(Mark::Point));
                let value = &mut self.stores[column.store][row * self.widths[column.store] + column.slot];
                if value.is_nan() {
                    *value = number::read(cell).and_then(|reading| reading.value(mark)).unwrap_or(f64::NAN);
                }
            }
        }
    }

    /// Takes the rows so far. More may follow, as another part.
    pub fn finish(&mut self) -> Table {
        self.settle_marks();
        let rows = std::mem::take(&mut self.rows);
        let stores = [0, 1].map(|store| {
            let mut values = std::mem::take(&mut self.stores[store]);
            values.truncate(rows * self.widths[store]);
            values.shrink_to_fit();
            Arc::new(Matrix::new(rows, self.widths[store], values))
        });
        let emptied = self.columns.iter().map(Column::emptied).collect();
        let next = Numbering::Rows(if let Numbering::Rows(before) = self.numbering { before + rows } else { 0 });
        let table = Table {
            origin: self.origin.clone(),
            names: self.names.clone(),
            columns: std::mem::replace(&mut self.columns, emptied),
            stores,
            numbering: std::mem::replace(&mut self.numbering, next),
            notes: std::mem::take(&mut self.notes),
            bare: false,
            from_file: false,
        };
        table.with_kinds()
    }
}

impl Table {
    pub(super) fn with_kinds(mut self) -> Self {
        for col in 0..self.cols() {
            self.columns[col].kind = match () {
                () if self.columns[col].series.is_some() => Kind::Series,
                () if self.strays(col).next().is_some() => Kind::Text,
                () if self.stored(col).any(|value| !value.is_nan()) => Kind::Number,
                () => Kind::Empty,
            };
        }
        self
    }
}
