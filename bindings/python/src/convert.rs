//! Documents and errors, in both directions.

use std::error::Error as _;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use outfold::Error;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;
use serde_json::{Value, json};

/// A JSON document, which Python sees as lists and dicts.
pub struct Json(pub Value);

impl FromPyObject<'_, '_> for Json {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        static DUMPS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let text = DUMPS.import(object.py(), "outfold._json", "dumps")?.call1((object,))?;
        serde_json::from_str(text.cast::<PyString>()?.to_str()?).map(Self).map_err(refuse)
    }
}

impl<'py> IntoPyObject<'py> for Json {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        LOADS.import(py, "json", "loads")?.call1((self.0.to_string(),))
    }
}

/// Makes a call without the GIL.
pub fn native<T: Send>(py: Python, call: impl FnOnce() -> outfold::Result<T> + Send) -> PyResult<T> {
    py.detach(call).map_err(raise)
}

/// Makes a call that cannot be cancelled on a thread of its own, which Ctrl-C leaves behind.
pub fn interruptible<T: Send + 'static>(
    py: Python,
    call: impl FnOnce() -> outfold::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (sender, mut receiver) = channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(call())))?;
    loop {
        let waiting = &mut receiver;
        match py.detach(move || waiting.recv_timeout(Duration::from_millis(100))) {
            Ok(outcome) => return outcome.map_err(raise),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(lost) => return Err(raise(Error::failed(lost))),
        }
    }
}

/// The exception for an error, or the one that a callback raised.
pub fn raise(error: Error) -> PyErr {
    Python::attach(|py| {
        let cause = error.source().and_then(|cause| cause.downcast_ref::<PyErr>());
        let cause = cause.map(|cause| cause.clone_ref(py).into_value(py));
        let arguments = (Json(json!(*error)), format!("{:?}", error.status), cause);
        let made = py.import("outfold.errors").and_then(|errors| errors.call_method1("_exception", arguments));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

pub fn refuse(cause: impl std::fmt::Display) -> PyErr {
    raise(Error::argument(cause))
}

/// A callback's exception. `Refusal` fails some candidates, and any other ends the run.
pub fn of_callback(py: Python, exception: PyErr) -> Error {
    static REFUSAL: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    match REFUSAL.import(py, "outfold.errors", "Refusal") {
        Ok(refusal) if exception.is_instance(py, refusal) => Error::refused(exception),
        _ => Error::failed(exception),
    }
}
