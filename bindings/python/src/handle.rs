use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use outfold::{Error, Status};
use pyo3::prelude::*;

use crate::convert::{raise, refuse};

type Shared = Arc<dyn Any + Send + Sync>;

/// One object of the library. A call that is under way keeps it alive, so any thread may close it at any time.
#[pyclass(frozen, module = "outfold._native")]
pub struct Handle(Mutex<Option<Shared>>);

impl Handle {
    pub fn new(object: impl Any + Send + Sync) -> Self {
        Self(Mutex::new(Some(Arc::new(object))))
    }

    pub fn get<T: Any + Send + Sync>(&self) -> PyResult<Arc<T>> {
        let shared = self.slot().clone();
        typed(shared)
    }

    /// Closes it, and gives its object to the one call that uses it up.
    pub fn take<T: Any + Send + Sync>(&self) -> PyResult<T> {
        let shared = self.slot().take();
        Arc::into_inner(typed(shared)?).ok_or_else(|| refuse("another thread is using the object"))
    }

    fn slot(&self) -> MutexGuard<'_, Option<Shared>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn typed<T: Any + Send + Sync>(shared: Option<Shared>) -> PyResult<Arc<T>> {
    let hint = "Use it before close(), or inside its `with` block.";
    let closed = || raise(Error::new(Status::InvalidArgument, "closed", "the object is closed", hint));
    shared.ok_or_else(closed)?.downcast().map_err(|_| refuse("the object is of another kind"))
}

#[pymethods]
impl Handle {
    fn close(&self, py: Python) {
        let shared = self.slot().take();
        // Releasing a run waits for its threads.
        py.detach(|| drop(shared));
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        Python::try_attach(|py| self.close(py));
    }
}
