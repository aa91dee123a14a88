//! Tables and matrices as JavaScript gives and takes them.

use std::sync::Arc;

use napi_derive::napi;
use outfold::arrow_array::RecordBatch;
use outfold::columns::{self, Column};
use outfold::{Error, Input, MatrixView, Role, Table, ipc};

use crate::background::Call;
use crate::host::Host;
use crate::values::{Copied, Held, Json, Result};

/// Row after row, in `doubles` or in `singles`.
#[napi(object, object_to_js = false)]
pub struct Matrix {
    pub rows: u32,
    pub columns: u32,
    pub doubles: Option<Copied<f64>>,
    pub singles: Option<Copied<f32>>,
    pub validity: Option<Copied<u8>>,
    pub names: Option<Vec<String>>,
}

impl Matrix {
    pub fn view(&self) -> MatrixView<'_> {
        let (rows, columns) = (self.rows as usize, self.columns as usize);
        let view = match &self.singles {
            Some(singles) => MatrixView::from_f32(rows, columns, &singles.0),
            None => MatrixView::new(rows, columns, self.doubles.as_ref().map_or(&[], |doubles| &doubles.0)),
        };
        self.validity.as_ref().map_or(view, |validity| view.with_validity(&validity.0))
    }
}

/// Every kind but `text` and `series` has its cells in `numbers`, with NaN for a gap.
#[napi(object)]
#[derive(Default)]
pub struct PlainColumn {
    pub name: String,
    pub kind: String,
    pub numbers: Option<Copied<f64>>,
    pub text: Option<Vec<Option<String>>>,
    /// Only in results. Plain lists of differing lengths are more likely a spectrum that was cut short.
    pub series: Option<Vec<Option<Copied<f64>>>>,
    pub width: Option<u32>,
}

impl PlainColumn {
    fn into_column(self) -> (String, Column) {
        let values = self.numbers.map(|numbers| numbers.0).unwrap_or_default();
        let cells = values.iter().map(|&cell| (!cell.is_nan()).then_some(cell));
        let column = match self.kind.as_str() {
            "text" => Column::Text(self.text.unwrap_or_default()),
            "integers" => Column::Integers(cells.map(|cell| Some(cell? as i64)).collect()),
            "flags" => Column::Flags(cells.map(|cell| Some(cell? != 0.0)).collect()),
            "vectors" => Column::Vectors { width: self.width.unwrap_or(0) as usize, values },
            _ => Column::Numbers(values),
        };
        (self.name, column)
    }

    fn new((name, column): (String, Column)) -> Self {
        let gap = f64::NAN;
        let (kind, numbers, width) = match column {
            Column::Text(text) => {
                return Self { name, kind: "text".to_owned(), text: Some(text), ..Self::default() };
            }
            Column::Series(lists) => {
                let series = Some(lists.into_iter().map(|list| list.map(Copied)).collect());
                return Self { name, kind: "series".to_owned(), series, ..Self::default() };
            }
            Column::Numbers(values) => ("numbers", values, None),
            Column::Integers(cells) => {
                ("integers", cells.iter().map(|at| at.map_or(gap, |at| at as f64)).collect(), None)
            }
            Column::Flags(cells) => ("flags", cells.iter().map(|at| at.map_or(gap, f64::from)).collect(), None),
            Column::Vectors { width, values } => ("vectors", values, Some(width as u32)),
        };
        Self { name, kind: kind.to_owned(), numbers: Some(Copied(numbers)), width, ..Self::default() }
    }
}

/// One table, in exactly one of these forms.
#[napi(object, object_to_js = false)]
pub struct Source {
    pub path: Option<String>,
    pub matrix: Option<Matrix>,
    pub columns: Option<Vec<PlainColumn>>,
    pub ipc: Option<Copied<u8>>,
    pub table: Option<Held<Table>>,
    pub batch: Option<Held<RecordBatch>>,
    pub provider: Option<Held<Host>>,
    /// The provider's `provided_data` document.
    pub description: Option<Json>,
}

impl Source {
    pub fn into_table(self) -> outfold::Result<Held<Table>> {
        let table = match self {
            Self { table: Some(table), .. } => return Ok(table),
            Self { path: Some(path), .. } => Table::read(path, None),
            Self { ipc: Some(bytes), .. } => Table::from_ipc(&bytes.0),
            Self { provider: Some(host), description: Some(json), .. } => Table::from_provider(host.0, json.0),
            Self { matrix: Some(matrix), .. } => {
                let names: Option<Vec<_>> = matrix.names.as_ref().map(|all| all.iter().map(String::as_str).collect());
                Table::from_matrix(matrix.view(), names.as_deref())
            }
            other => Table::from_batch(&other.into_batch()?),
        };
        table.map(Held::new)
    }

    pub fn into_batch(self) -> outfold::Result<RecordBatch> {
        match self {
            Self { columns: Some(all), .. } => columns::to_batch(all.into_iter().map(PlainColumn::into_column)),
            Self { ipc: Some(bytes), .. } => ipc::read(&bytes.0),
            Self { batch: Some(batch), .. } => Ok(Arc::unwrap_or_clone(batch.0)),
            Self { path: Some(_), .. } | Self { matrix: Some(_), .. } | Self { table: Some(_), .. } => {
                self.into_table()?.to_arrow()
            }
            _ => Err(Error::argument("expected a table")),
        }
    }
}

#[napi(object, object_to_js = false)]
pub struct Given {
    /// `source`, `labels` or `test`.
    pub role: String,
    pub name: Option<String>,
    pub source: Source,
}

/// Reads the tables, and lends them to `work`.
pub fn with_inputs<T>(given: Vec<Given>, work: impl FnOnce(&[Input]) -> outfold::Result<T>) -> outfold::Result<T> {
    let read = |Given { role, name, source }| {
        let role = match role.as_str() {
            "labels" => Role::Labels,
            "test" => Role::Test,
            _ => Role::Source,
        };
        Ok((role, name, source.into_table()?))
    };
    let tables = given.into_iter().map(read).collect::<outfold::Result<Vec<_>>>()?;
    let inputs = tables.iter().map(|(role, name, table)| Input { role: *role, name: name.as_deref(), table });
    work(&inputs.collect::<Vec<_>>())
}

#[napi]
fn read_table(call: Call, source: Source) -> Result<()> {
    call.start(|_| source.into_table())
}

#[napi(catch_unwind)]
fn table_batch(table: Held<Table>) -> Result<Held<RecordBatch>> {
    Ok(Held::new(table.to_arrow()?))
}

#[napi]
fn table_shape(batch: Held<RecordBatch>) -> Json {
    let names: Vec<_> = batch.schema_ref().fields().iter().map(|field| field.name()).collect();
    Json(serde_json::json!({"names": names, "numRows": batch.num_rows()}))
}

#[napi(catch_unwind)]
fn table_columns(batch: Held<RecordBatch>) -> Result<Vec<PlainColumn>> {
    Ok(columns::from_batch(&batch)?.into_iter().map(PlainColumn::new).collect())
}

#[napi(catch_unwind)]
fn table_to_ipc(batch: Held<RecordBatch>) -> Result<Copied<u8>> {
    Ok(Copied(ipc::write(&batch)?))
}

#[napi(catch_unwind)]
fn table_to_csv(batch: Held<RecordBatch>) -> Result<String> {
    Ok(String::from_utf8_lossy(&outfold::to_csv(&batch)?).into_owned())
}

#[napi]
fn table_save_csv(call: Call, batch: Held<RecordBatch>, path: String) -> Result<()> {
    call.start(move |_| outfold::save_csv(&batch, path))
}
