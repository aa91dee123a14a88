use std::num::NonZero;
use std::path::PathBuf;

use outfold::{Model, Runtime};
use pyo3::prelude::*;

use crate::array::{self, Matrix};
use crate::batch::Batch;
use crate::convert::{Json, interruptible, native};
use crate::handle::Handle;
use crate::search::{Inputs, with_inputs};

#[pyfunction]
pub fn model_load(py: Python, runtime: &Handle, path: PathBuf) -> PyResult<Handle> {
    let runtime = runtime.get::<Runtime>()?;
    native(py, || runtime.load(path)).map(Handle::new)
}

#[pyfunction]
pub fn model_from_bytes(py: Python, runtime: &Handle, content: &[u8]) -> PyResult<Handle> {
    let runtime = runtime.get::<Runtime>()?;
    native(py, || runtime.load_bytes(content)).map(Handle::new)
}

#[pyfunction]
pub fn model_save(py: Python, model: &Handle, path: PathBuf) -> PyResult<()> {
    let model = model.get::<Model>()?;
    native(py, || model.save(path))
}

#[pyfunction]
pub fn model_to_bytes(py: Python, model: &Handle) -> PyResult<Vec<u8>> {
    let model = model.get::<Model>()?;
    native(py, || model.to_bytes())
}

#[pyfunction]
pub fn model_bundle(py: Python, model: &Handle) -> PyResult<Json> {
    let model = model.get::<Model>()?;
    native(py, || model.bundle()).map(Json)
}

#[pyfunction]
pub fn model_describe(py: Python, model: &Handle) -> PyResult<Json> {
    let model = model.get::<Model>()?;
    native(py, || model.describe()).map(Json)
}

#[pyfunction]
pub fn model_predict(py: Python, model: &Handle, inputs: Inputs, options: Json) -> PyResult<(Batch, Vec<String>)> {
    let model = model.get::<Model>()?;
    let predicted = with_inputs(py, &inputs, |inputs| model.predict(inputs, options.0))?;
    Ok((predicted.table.into(), predicted.notes))
}

/// For options that name a `file`, and a model that has no hosts to call on this thread.
#[pyfunction]
pub fn model_predict_file(py: Python, model: &Handle, options: Json) -> PyResult<(Batch, Vec<String>)> {
    let model = model.get::<Model>()?;
    let predicted = interruptible(py, move || model.predict(&[], options.0))?;
    Ok((predicted.table.into(), predicted.notes))
}

/// The values of each row, or with `pick` the index of its class. `None` if the array has to be converted first.
#[pyfunction]
pub fn model_predict_array<'py>(
    model: &Handle,
    features: &Bound<'py, PyAny>,
    threads: Option<NonZero<usize>>,
    pick: bool,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (py, model) = (features.py(), model.get::<Model>()?);
    let Some(matrix) = Matrix::lend(features) else { return Ok(None) };
    let (rows, width) = (matrix.rows, model.outputs().width());
    let (mut values, mut classes) = (vec![0.0; rows * width], vec![0; if pick { rows } else { 0 }]);
    native(py, || matrix.with_view(|view| model.predict_into(view, threads, &mut values, &mut classes)))?;
    let columns = (width > 1).then_some(width);
    if pick { array::indices(py, &classes) } else { array::floats(py, &values, (rows, columns)) }.map(Some)
}

#[pyfunction]
pub fn model_explain(py: Python, model: &Handle, inputs: Inputs, options: Json) -> PyResult<Handle> {
    let model = model.get::<Model>()?;
    with_inputs(py, &inputs, |inputs| model.explain(inputs, options.0)).map(Handle::new)
}
