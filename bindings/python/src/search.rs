//! Tables, plans and runs.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use outfold::{Event, Input, Report, Role, Run, Runtime, Table};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use serde_json::json;

use crate::array::Matrix;
use crate::batch::Batch;
use crate::convert::{Json, interruptible, native, raise, refuse};
use crate::handle::Handle;

/// For each table: its role, its name and its handle.
pub type Inputs<'py> = Vec<(String, Option<String>, Bound<'py, Handle>)>;

/// Makes a call on some inputs, without the GIL.
pub fn with_inputs<T: Send>(
    py: Python,
    inputs: &Inputs,
    call: impl FnOnce(&[Input]) -> outfold::Result<T> + Send,
) -> PyResult<T> {
    let tables = inputs.iter().map(|input| input.2.get().get::<Table>()).collect::<PyResult<Vec<_>>>()?;
    let inputs = inputs.iter().zip(&tables).map(|((role, name, _), table)| {
        let role = match role.as_str() {
            "source" => Role::Source,
            "labels" => Role::Labels,
            "test" => Role::Test,
            _ => return Err(refuse(format!("`{role}` is no role of a table"))),
        };
        Ok(Input { role, name: name.as_deref(), table })
    });
    let inputs = inputs.collect::<PyResult<Vec<_>>>()?;
    native(py, || call(&inputs))
}

fn pair(Report { document, lines }: Report) -> (Json, Vec<String>) {
    (Json(document), lines)
}

#[pyfunction]
pub fn table_read(py: Python, path: PathBuf, threads: Option<usize>) -> PyResult<Handle> {
    interruptible(py, move || Table::read(path, threads.and_then(NonZero::new))).map(Handle::new)
}

#[pyfunction]
pub fn table_from_matrix(py: Python, matrix: Matrix, names: Option<Vec<String>>) -> PyResult<Handle> {
    let names: Option<Vec<&str>> = names.as_ref().map(|names| names.iter().map(String::as_str).collect());
    native(py, || matrix.with_view(|view| Table::from_matrix(view, names.as_deref()))).map(Handle::new)
}

#[pyfunction]
pub fn table_from_batch(py: Python, batch: &Batch) -> PyResult<Handle> {
    native(py, || Table::from_stream(batch.stream())).map(Handle::new)
}

#[pyfunction]
pub fn table_to_batch(py: Python, table: &Handle) -> PyResult<Batch> {
    let table = table.get::<Table>()?;
    native(py, || table.to_arrow()).map(Batch::from)
}

#[pyfunction]
pub fn inspect(py: Python, roles: Json, inputs: Inputs) -> PyResult<(Json, Vec<String>)> {
    with_inputs(py, &inputs, |inputs| outfold::inspect(roles.0, inputs)).map(pair)
}

#[pyfunction]
pub fn plan(
    py: Python,
    runtime: &Handle,
    job: Json,
    inputs: Inputs,
    view: Option<&str>,
) -> PyResult<(Json, Vec<String>)> {
    let runtime = runtime.get::<Runtime>()?;
    with_inputs(py, &inputs, |inputs| runtime.plan(job.0, inputs, view)).map(pair)
}

#[pyfunction]
pub fn run_start(py: Python, runtime: &Handle, job: Json, inputs: Inputs) -> PyResult<Handle> {
    let runtime = runtime.get::<Runtime>()?;
    with_inputs(py, &inputs, |inputs| runtime.start(job.0, inputs)).map(Handle::new)
}

#[pyfunction]
pub fn replay_start(py: Python, runtime: &Handle, request: Json, inputs: Inputs) -> PyResult<Handle> {
    let runtime = runtime.get::<Runtime>()?;
    with_inputs(py, &inputs, |inputs| runtime.replay(request.0, inputs)).map(Handle::new)
}

/// The kind of the next event, and what it carries.
#[pyfunction]
pub fn run_next(py: Python, run: &Handle, milliseconds: u64) -> PyResult<(&'static str, Py<PyAny>)> {
    let run = run.get::<Run>()?;
    Ok(match native(py, move || run.next(Duration::from_millis(milliseconds)))? {
        Event::Pending => ("pending", py.None()),
        Event::Done => ("done", py.None()),
        Event::Progress { phase, done, total, seconds_left } => {
            ("progress", (phase, done, total, seconds_left).into_py_any(py)?)
        }
        Event::Request(request) => {
            let controller = request.tasks().first().map(|task| task.controller_id().to_owned());
            ("request", (controller, Handle::new(request)).into_py_any(py)?)
        }
    })
}

#[pyfunction]
pub fn run_cancel(run: &Handle) -> PyResult<()> {
    run.get::<Run>()?.cancel().map_err(raise)
}

#[pyfunction]
pub fn run_summary(py: Python, run: &Handle) -> PyResult<(Json, Vec<String>)> {
    let run = run.get::<Run>()?;
    native(py, || run.summary()).map(pair)
}

#[pyfunction]
pub fn run_table(py: Python, run: &Handle, name: &str) -> PyResult<Batch> {
    let run = run.get::<Run>()?;
    native(py, || run.table(name)).map(Batch::from)
}

#[pyfunction]
pub fn run_report(py: Python, run: &Handle) -> PyResult<String> {
    let run = run.get::<Run>()?;
    native(py, || run.report())
}

#[pyfunction]
pub fn run_model(py: Python, run: &Handle) -> PyResult<Handle> {
    let run = run.get::<Run>()?;
    native(py, || run.model()).map(Handle::new)
}

#[pyfunction]
pub fn export_provenance(py: Python, request: Json) -> PyResult<Json> {
    native(py, || outfold::export_provenance(request.0)).map(|exported| Json(json!(exported)))
}
