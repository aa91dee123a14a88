//! A user's tables, and their columns by name.

use std::borrow::Cow;
use std::path::Path;

use super::{absent, names};
use crate::table::Kind;
use crate::{Error, Input, Labels, Result, Table};

/// Missing values among words. Only these spellings count, since `Na`, `Nan` and `None` may be names.
const NO_CATEGORY: [&str; 21] = [
    "NA", "na", "N/A", "n/a", "n.a.", "N.A.", "NaN", "nan", "NAN", "-nan", "NaT", "null", "NULL", "<NA>", "#N/A",
    "#NV", "?", ".", "--", "–", "—",
];

/// One input's rows.
#[derive(Clone)]
pub struct Sheet<'a> {
    pub name: String,
    pub table: &'a Table,
    /// Role columns that came beside an array, row for row.
    pub beside: Option<&'a Table>,
}

impl<'a> Sheet<'a> {
    pub fn new(name: &str, table: &'a Table) -> Self {
        Self { name: name.to_owned(), table, beside: None }
    }

    pub fn of_inputs(inputs: &'a [Input]) -> Result<Vec<Self>> {
        let mut sheets: Vec<Self> = Vec::new();
        for Input { name, table } in inputs {
            let stem = Path::new(table.origin()).file_stem().and_then(|stem| stem.to_str());
            let name = name.as_deref().or(stem).unwrap_or("data");
            if sheets.iter().any(|sheet| sheet.name == name) {
                let hint = "Give each its own name, as in `nir=a.csv mir=b.csv`.";
                return Err(Error::validation("duplicate_source", format!("two sources are named `{name}`"), hint));
            }
            sheets.push(Self::new(name, table));
        }
        Ok(sheets)
    }

    pub fn tables(&self) -> impl Iterator<Item = &'a Table> + use<'a> {
        self.beside.into_iter().chain([self.table])
    }

    pub fn find(&self, name: &str) -> Result<Option<Column<'a>>> {
        for table in self.tables() {
            if let Some(at) = names::find(table.names(), name).map_err(|error| error.at(table.origin()))? {
                return Ok(Some(Column { table, at }));
            }
        }
        Ok(None)
    }

    pub fn require(&self, role: &str, name: &str) -> Result<Column<'a>> {
        let unknown = || absent::unknown_column(role, name, self.tables());
        self.find(name)?.ok_or_else(|| unknown().at(self.table.origin()))
    }

    /// Each row's sample: from the named column, which must be there and be filled, or else its number.
    pub fn samples(&self, column: Option<&str>) -> Result<Labels> {
        let Some(name) = column else { return Ok(Labels::row_numbers(self.table.rows())) };
        let column = self.require("sample", name)?;
        let ids = column.ids();
        ids.iter().position(str::is_empty).map_or(Ok(()), |row| Err(column.empty_id(row)))?;
        Ok(ids)
    }
}

#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub table: &'a Table,
    pub at: usize,
}

impl<'a> Column<'a> {
    pub fn name(self) -> &'a str {
        &self.table.names()[self.at]
    }

    pub fn kind(self) -> Kind {
        self.table.kind(self.at)
    }

    pub fn place(self, row: usize) -> String {
        self.table.place(row, Some(self.at))
    }

    pub fn numbers(self) -> Result<Vec<f64>> {
        self.table.numbers(self.at)
    }

    /// Whether it holds words, rather than numbers with perhaps some stray text.
    pub fn is_text(self) -> bool {
        self.kind() == Kind::Text && !self.table.is_mostly_numeric(self.at)
    }

    /// Whether it holds words, or codes of a categorical type. A dictionary of fractions only saves space.
    pub fn has_categories(self) -> bool {
        let is_code = |name: &String| name.parse::<f64>().map_or(true, |number| number.fract() == 0.0);
        let is_typed = self.table.is_typed_as_categories(self.at) && self.kind() != Kind::Empty;
        self.is_text() || is_typed && self.categories().names.iter().all(is_code)
    }

    /// The cells as written, so that `007`, `7` and `NA` are three ids.
    pub fn ids(self) -> Labels {
        Labels::intern(self.table.verbatim(self.at).iter().map(|cell| cell.as_deref().unwrap_or("")))
    }

    /// The cells as classes or categories: `NA` is an empty cell, and `1.0` is `1`.
    pub fn categories(self) -> Labels {
        fn tidy<'c>(cell: &'c Option<Cow<str>>) -> &'c str {
            let cell = cell.as_deref().unwrap_or("");
            let whole = cell.split_once('.').filter(|(whole, fraction)| {
                whole.parse::<i64>().is_ok() && fraction.bytes().all(|digit| digit == b'0')
            });
            if NO_CATEGORY.contains(&cell) { "" } else { whole.map_or(cell, |(whole, _)| whole) }
        }
        Labels::intern(self.table.text(self.at).iter().map(tidy))
    }

    pub fn empty_id(self, row: usize) -> Error {
        let hint = format!("Fill the cell or remove its row. If `{0}` is no id, pass `--ignore {0}`.", self.name());
        Error::data("empty_id", "the id is empty", hint).at(self.place(row)).with("column", self.name())
    }
}

/// The filled names in order: by value if all are numbers, otherwise as text.
pub fn sorted_names<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut names: Vec<String> = names.into_iter().filter(|name| !name.is_empty()).cloned().collect();
    names.sort_unstable();
    names.dedup();
    let value = |name: &String| name.parse::<f64>().unwrap_or(f64::NAN);
    if !names.iter().any(|name| value(name).is_nan()) {
        names.sort_by(|a, b| value(a).total_cmp(&value(b)));
    }
    names
}

/// Each row's place among `known`, or NaN.
pub fn codes(labels: &Labels, known: &[String]) -> Vec<f64> {
    let places = crate::ids::index(known.iter().map(String::as_str));
    let code_of: Vec<f64> =
        labels.names.iter().map(|name| places.get(&**name).map_or(f64::NAN, |&at| at.into())).collect();
    labels.codes.iter().map(|&code| code_of[code as usize]).collect()
}
