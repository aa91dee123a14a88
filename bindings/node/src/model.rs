//! Loading, saving and using a model.

use napi::Env;
use napi_derive::napi;
use outfold::arrow_array::RecordBatch;
use outfold::{MatrixView, Model};

use crate::background::Call;
use crate::host::{self, Deliver, Hosting, runtime};
use crate::input::{Given, Matrix, with_inputs};
use crate::run::drive;
use crate::values::{Copied, Held, Json, Lent, Result};

#[napi]
fn load(call: Call, hosting: Option<Hosting>, path: String) -> Result<()> {
    call.start(|_| runtime(hosting)?.load(path).map(Held::new))
}

#[napi]
fn load_bytes(call: Call, hosting: Option<Hosting>, bytes: Copied<u8>) -> Result<()> {
    call.start(move |_| runtime(hosting)?.load_bytes(&bytes.0).map(Held::new))
}

#[napi]
fn model_save(call: Call, model: Held<Model>, path: String) -> Result<()> {
    call.start(move |_| model.save(path))
}

#[napi]
fn model_bytes(call: Call, model: Held<Model>) -> Result<()> {
    call.start(move |_| model.to_bytes().map(Copied))
}

#[napi]
fn model_bundle(call: Call, model: Held<Model>) -> Result<()> {
    call.start(move |_| model.bundle().map(Json))
}

#[napi(catch_unwind)]
fn model_describe(model: Held<Model>) -> Result<Json> {
    Ok(Json(model.describe()?))
}

#[napi]
fn explain(call: Call, model: Held<Model>, inputs: Vec<Given>, options: Json) -> Result<()> {
    call.start(move |call| drive(call, with_inputs(inputs, |inputs| model.explain(inputs, options.0))?))
}

#[napi(object, object_from_js = false)]
pub struct PredictedTable {
    pub table: Held<RecordBatch>,
    pub notes: Vec<String>,
}

#[napi]
fn predict_table(call: Call, model: Held<Model>, inputs: Vec<Given>, options: Json) -> Result<()> {
    call.start(move |_| {
        let predicted = with_inputs(inputs, |inputs| model.predict(inputs, options.0))?;
        Ok(PredictedTable { table: Held::new(predicted.table), notes: predicted.notes })
    })
}

#[napi(object, object_from_js = false)]
pub struct PredictedRows {
    pub values: Copied<f64>,
    /// Empty unless the model is a classifier.
    pub classes: Copied<u32>,
}

fn predict_rows(model: &Model, rows: u32, view: MatrixView, threads: Option<u32>) -> outfold::Result<PredictedRows> {
    let (rows, outputs) = (rows as usize, model.outputs());
    let mut values = vec![0.0; rows * outputs.width()];
    let mut classes = vec![0; if outputs.classes.is_some() { rows } else { 0 }];
    let threads = threads.and_then(|threads| (threads as usize).try_into().ok());
    model.predict_into(view, threads, &mut values, &mut classes)?;
    Ok(PredictedRows { values: Copied(values), classes: Copied(classes) })
}

#[napi]
fn predict_matrix(call: Call, model: Held<Model>, features: Matrix, threads: Option<u32>) -> Result<()> {
    call.start(move |_| predict_rows(&model, features.rows, features.view(), threads))
}

/// Predicts on this thread, from a copy, with a model that may call JavaScript.
#[napi(catch_unwind)]
fn predict_copy(env: Env, model: Held<Model>, features: Matrix, deliver: Deliver) -> Result<PredictedRows> {
    Ok(host::directly(env, deliver, || predict_rows(&model, features.rows, features.view(), None))?)
}

/// Predicts a matrix where it lies. The model calls no JavaScript, and the buffer is not shared.
#[napi(catch_unwind)]
fn predict_in_place(model: Held<Model>, rows: u32, columns: u32, cells: Lent<f64>) -> Result<PredictedRows> {
    // SAFETY: as the caller promises.
    let view = MatrixView::new(rows as usize, columns as usize, unsafe { cells.as_slice() });
    Ok(predict_rows(&model, rows, view, None)?)
}

/// Predicts one row where it lies, into `values`, and gives the index of its class.
///
/// The model calls no JavaScript, and `values` has a buffer of its own. Neither buffer is shared.
#[napi(catch_unwind)]
fn predict_row(model: Held<Model>, row: Lent<f64>, mut values: Lent<f64>) -> Result<u32> {
    // SAFETY: as the caller promises.
    let (row, values) = unsafe { (row.as_slice(), values.as_mut_slice()) };
    let mut class = [0];
    let classes = &mut class[..usize::from(model.outputs().classes.is_some())];
    model.predict_into(MatrixView::new(1, row.len(), row), None, values, classes)?;
    Ok(class[0])
}
