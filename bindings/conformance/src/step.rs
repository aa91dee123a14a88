//! The steps and their own keys. Reading one refuses any other.

use outfold::MatrixView;
use outfold::columns::Column;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    Read { file: String },
    FromColumns { columns: Vec<NamedColumn> },
    FromMatrix { matrix: Matrix },
    FromArrow { file: String },
    ThroughArrow { table: String },
    FromProvider { provider: String, description: Value },
    Cells { table: String },
    DataPlan { request: Value },
    Provider { envelope: Value, targets: Vec<Value>, buffers: Vec<Buffer> },
    Materialize { provider: String, request: Value },
    View { data: String, selector: Value },
    Identity { view: String },
    Targets { view: String, ids: Vec<String> },
    Features { view: String, selector: Value },
    Collate { view: String, selector: Value, policy: Value, dtype: Dtype },
    Fuse { fusion: Value },
    Schema { name: String },
    Validate { name: String, document: Value, context: Option<Value> },
    Runtime { manifests: Vec<Value>, location: Option<Location>, stores: Option<Vec<Store>> },
    Run { job: Value, inputs: Vec<Input>, runtime: Option<String>, cancel: Option<bool> },
    Replay { file: String, phase: String, inputs: Vec<Input>, runtime: Option<String> },
    Summary { run: String },
    Result { run: String, name: String },
    Model { run: String },
    Predict { model: String, inputs: Vec<Input> },
    PredictMatrix { model: String, matrix: Matrix },
    Save { model: String, file: String },
    Load { file: String, runtime: Option<String> },
    ThroughBytes { model: String, runtime: Option<String> },
    Exchange { model: String, name: String, matrix: Matrix },
    Close { object: String },
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum NamedColumn {
    Numbers { name: String, numbers: Vec<Option<f64>> },
    Text { name: String, text: Vec<Option<String>> },
}

impl From<NamedColumn> for (String, Column) {
    fn from(column: NamedColumn) -> Self {
        match column {
            NamedColumn::Numbers { name, numbers } => (name, Column::Numbers(with_nan(numbers))),
            NamedColumn::Text { name, text } => (name, Column::Text(text)),
        }
    }
}

fn with_nan(cells: Vec<Option<f64>>) -> Vec<f64> {
    cells.into_iter().map(|cell| cell.unwrap_or(f64::NAN)).collect()
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dtype {
    F64,
    F32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenMatrix {
    rows: usize,
    columns: usize,
    values: Vec<Option<f64>>,
    dtype: Dtype,
}

/// Rows, columns and cells.
#[derive(Deserialize)]
#[serde(from = "WrittenMatrix")]
pub enum Matrix {
    F64(usize, usize, Vec<f64>),
    F32(usize, usize, Vec<f32>),
}

impl From<WrittenMatrix> for Matrix {
    fn from(WrittenMatrix { rows, columns, values, dtype }: WrittenMatrix) -> Self {
        match dtype {
            Dtype::F64 => Self::F64(rows, columns, with_nan(values)),
            Dtype::F32 => Self::F32(rows, columns, with_nan(values).into_iter().map(|cell| cell as f32).collect()),
        }
    }
}

impl Matrix {
    pub fn view(&self) -> MatrixView<'_> {
        match self {
            Self::F64(rows, columns, cells) => MatrixView::new(*rows, *columns, cells),
            Self::F32(rows, columns, cells) => MatrixView::from_f32(*rows, *columns, cells),
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Buffer {
    Matrix { header: Value, matrix: Matrix },
    Table { header: Value, table: String },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    pub table: String,
    #[serde(with = "Role", default = "source")]
    pub role: outfold::Role,
    pub name: Option<String>,
}

#[derive(Deserialize)]
#[serde(remote = "outfold::Role", rename_all = "snake_case")]
enum Role {
    Source,
    Labels,
    Test,
}

fn source() -> outfold::Role {
    outfold::Role::Source
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Location {
    pub uri: String,
    pub sha256: String,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Store {
    Artifacts,
    Predictions,
}
