//! Tasks and answers. A task is copied into Python objects, so it may outlive its request and change threads.

use outfold::{Action, Answer, Lineage, Request, Rows, Task, Values};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::array;
use crate::convert::{Json, native, of_callback, raise};
use crate::handle::Handle;

#[pyfunction]
pub fn request_tasks<'py>(py: Python<'py>, request: &Handle, share: bool) -> PyResult<Vec<Bound<'py, PyAny>>> {
    tasks(py, request.get::<Request>()?.tasks(), share)
}

#[pyfunction]
pub fn request_serve(py: Python, request: &Handle) -> PyResult<()> {
    let request = request.take::<Request>()?;
    native(py, || request.serve())
}

/// `outcome` is a list with an answer or an exception for each task, or one exception for all.
#[pyfunction]
pub fn request_complete(py: Python, request: &Handle, outcome: &Bound<PyAny>) -> PyResult<()> {
    let request = request.take::<Request>()?;
    let answers = answers(Ok(outcome.clone()), py, request.tasks().len());
    native(py, || request.complete(answers))
}

/// With `share`, neighbours that have the same rows get one copy of them.
pub fn tasks<'py>(py: Python<'py>, tasks: &[Task], share: bool) -> PyResult<Vec<Bound<'py, PyAny>>> {
    static TASK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let make = TASK.import(py, "outfold.hosts", "_task")?;
    let mut copies = [None, None];
    let task = |task: &Task| {
        let Lineage { task_id, node_id, fold_id, seed } = task.lineage();
        let mut header = task.header().map_err(raise)?;
        let params = Json(header["params"].take());
        let class_names = header.get_mut("class_names").map(|names| Json(names.take()));
        let names = (action(task.action()), task.phase(), task.controller_id(), task.operator());
        let mut copy = |at: usize, side: &Rows| -> PyResult<Bound<'py, PyAny>> {
            let place = [side.features(), side.targets()].map(|values| values.map(|values| values.cells.as_ptr()));
            match &copies[at] {
                Some((known, rows)) if share && *known == place && side.pieces().is_empty() => Ok(Bound::clone(rows)),
                _ => {
                    let units = header[["train", "input"][at]].get_mut("units").map(|units| Json(units.take()));
                    Ok(copies[at].insert((place, rows(py, side, units)?)).1.clone())
                }
            }
        };
        let train = task.train().map(|side| copy(0, side)).transpose();
        let input = task.input().map(|side| copy(1, side)).transpose();
        let units = task.units().map(|units| array::indices(py, units)).transpose()?;
        let rest = (task.classes(), task.columns(), task.state(), task.payload(), units, class_names);
        make.call1((names, params, (task_id, node_id, fold_id, seed), train?, input?, rest))
    };
    tasks.iter().map(task).collect()
}

fn action(action: Action) -> &'static str {
    match action {
        Action::Fit => "fit",
        Action::FitPredict => "fit_predict",
        Action::Apply => "apply",
        Action::Invert => "invert",
        Action::Explain => "explain",
        Action::Save => "save",
        Action::Load => "load",
        Action::Split => "split",
        Action::Score => "score",
        Action::Aggregate => "aggregate",
    }
}

fn rows<'py>(py: Python<'py>, rows: &Rows, units: Option<Json>) -> PyResult<Bound<'py, PyAny>> {
    static ROWS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    static PIECE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let matrix = |values: Values| array::floats(py, values.cells, (values.rows, Some(values.columns)));
    let [features, targets] = [rows.features(), rows.targets()].map(|values| values.map(matrix).transpose());
    let weights = rows.weights().map(|weights| array::floats(py, weights, (weights.len(), None))).transpose()?;
    let pieces = rows.pieces().iter().map(|piece| {
        let (taken, positions) = (array::indices(py, piece.rows())?, array::indices(py, piece.positions())?);
        let fields = (piece.part(), piece.handle(), piece.producer(), taken, positions);
        PIECE.import(py, "outfold.hosts", "Piece")?.call1(fields)
    });
    let pieces = pieces.collect::<PyResult<Vec<_>>>()?;
    let fields = (rows.partition(), rows.count(), rows.first_row(), features?, targets?, weights, pieces, units);
    ROWS.import(py, "outfold.hosts", "Rows")?.call1(fields)
}

/// What a controller gave for `count` tasks.
pub fn answers(outcome: PyResult<Bound<PyAny>>, py: Python, count: usize) -> Vec<outfold::Result<Answer>> {
    match outcome.and_then(unless_exception).and_then(|list| list.extract::<Vec<Bound<PyAny>>>()) {
        Ok(list) => {
            let read = |given| unless_exception(given).and_then(answer).map_err(|cause| of_callback(py, cause));
            list.into_iter().map(read).collect()
        }
        Err(cause) => {
            let error = of_callback(py, cause);
            (0..count).map(|_| Err(error.clone())).collect()
        }
    }
}

fn unless_exception(given: Bound<PyAny>) -> PyResult<Bound<PyAny>> {
    if given.is_instance_of::<PyBaseException>() { Err(PyErr::from_value(given)) } else { Ok(given) }
}

type Fields<'py> = (
    (u64, u64, u64, u32),
    u64,
    Option<(usize, usize, Bound<'py, PyAny>)>,
    Option<Vec<u64>>,
    String,
    Option<Vec<u8>>,
    Option<(String, String, Option<u64>)>,
);

fn answer(given: Bound<PyAny>) -> PyResult<Answer> {
    static FIELDS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let fields = FIELDS.import(given.py(), "outfold.hosts", "_fields")?.call1((&given,))?;
    let ((task_id, node_id, fold_id, seed), handle, values, rows, backend, payload, location): Fields =
        fields.extract()?;
    let mut answer = Answer::to(Lineage { task_id, node_id, fold_id, seed }).handle(handle);
    if let Some((rows, columns, cells)) = values {
        answer = answer.values(rows, columns, array::to_vec(&cells)?);
    }
    if let Some(rows) = rows {
        answer = answer.rows(rows);
    }
    if let Some(payload) = payload {
        answer = answer.payload(&backend, payload);
    }
    if let Some((uri, sha256, size_bytes)) = location {
        answer = answer.location(&backend, &uri, &sha256, size_bytes);
    }
    Ok(answer)
}
