//! Python objects as controllers, providers and stores.

use std::sync::Arc;

use outfold::arrow_array::RecordBatch;
use outfold::{
    Answer, ArtifactStore, Controller, DataProvider, Hosts, Materialized, PredictionCache, Result, Runtime, Table, Task,
};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde_json::Value;

use crate::batch::Batch;
use crate::convert::{Json, native, of_callback, raise};
use crate::handle::Handle;
use crate::request;

struct Host(Py<PyAny>);

impl Host {
    fn call<T>(&self, body: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| body(self.0.bind(py)).map_err(|cause| of_callback(py, cause)))
    }

    fn table(
        &self,
        body: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>,
    ) -> Result<RecordBatch> {
        self.call(|host| {
            let batch = host.py().import("outfold._frames")?.call_method1("to_batch", (body(host)?,))?;
            batch.cast::<Batch>()?.get().whole().map_err(raise)
        })
    }

    /// It may come while the interpreter shuts down, or while an exception unwinds the frame that held a model.
    fn give_back(&self, id: u64) {
        Python::try_attach(|py| {
            let unwinding = PyErr::take(py);
            if let Err(cause) = self.0.call_method1(py, "release", (id,)) {
                cause.write_unraisable(py, Some(self.0.bind(py)));
            }
            if let Some(unwinding) = unwinding {
                unwinding.restore(py);
            }
        });
    }
}

struct Operators {
    host: Host,
    manifests: Vec<Value>,
}

impl Controller for Operators {
    fn manifests(&self) -> Vec<Value> {
        self.manifests.clone()
    }

    fn invoke(&self, task: &Task) -> Result<Answer> {
        let answer = self.invoke_batch(std::slice::from_ref(task)).pop();
        answer.unwrap_or_else(|| Err(outfold::Error::failed("a controller gave no answer to its task")))
    }

    fn invoke_batch(&self, tasks: &[Task]) -> Vec<Result<Answer>> {
        Python::attach(|py| {
            let invoke = |tasks| self.host.0.bind(py).call_method1("invoke_batch", (tasks,));
            request::answers(request::tasks(py, tasks, false).and_then(invoke), py, tasks.len())
        })
    }

    fn release(&self, handle: u64) {
        self.host.give_back(handle);
    }
}

impl ArtifactStore for Host {
    fn materialize(&self, artifact: &Value) -> Result<Materialized> {
        self.call(|host| {
            let found = host.call_method1("materialize", (Json(artifact.clone()),))?;
            found.extract().map(Materialized::Handle).or_else(|_: PyErr| found.extract().map(Materialized::Payload))
        })
    }

    fn release(&self, handle: u64) {
        self.give_back(handle);
    }
}

impl PredictionCache for Host {
    fn store(&self, record: &Value, payload: &[u8]) -> Result<()> {
        self.call(|host| host.call_method1("store", (Json(record.clone()), PyBytes::new(host.py(), payload))).map(drop))
    }

    fn load(&self, record: &Value) -> Result<Option<Vec<u8>>> {
        self.call(|host| host.call_method1("load", (Json(record.clone()),))?.extract())
    }
}

impl DataProvider for Host {
    fn materialize(&self, request: Value) -> Result<u64> {
        self.call(|host| host.call_method1("materialize", (Json(request),))?.extract())
    }

    fn make_view(&self, data: u64, selector: Value) -> Result<u64> {
        self.call(|host| host.call_method1("make_view", (data, Json(selector)))?.extract())
    }

    fn identity(&self, view: u64) -> Result<RecordBatch> {
        self.table(|host| host.call_method1("identity", (view,)))
    }

    fn targets(&self, view: u64, target_ids: Vec<String>) -> Result<RecordBatch> {
        self.table(|host| host.call_method1("targets", (view, target_ids)))
    }

    fn features(&self, view: u64, selector: Value) -> Result<RecordBatch> {
        self.table(|host| host.call_method1("features", (view, Json(selector))))
    }

    fn release(&self, id: u64) {
        self.give_back(id);
    }
}

#[pyfunction]
pub fn runtime_new(
    py: Python,
    controllers: Vec<(Py<PyAny>, Vec<Json>)>,
    artifact_store: Option<Py<PyAny>>,
    prediction_cache: Option<Py<PyAny>>,
    options: Json,
) -> PyResult<Handle> {
    let controllers = controllers.into_iter().map(|(object, manifests)| {
        let manifests = manifests.into_iter().map(|manifest| manifest.0).collect();
        Arc::new(Operators { host: Host(object), manifests }) as _
    });
    let hosts = Hosts {
        controllers: controllers.collect(),
        artifact_store: artifact_store.map(|store| Arc::new(Host(store)) as _),
        prediction_cache: prediction_cache.map(|cache| Arc::new(Host(cache)) as _),
    };
    native(py, || Runtime::new(hosts, options.0)).map(Handle::new)
}

#[pyfunction]
pub fn table_from_provider(py: Python, provider: Py<PyAny>, description: Json) -> PyResult<Handle> {
    native(py, || Table::from_provider(Arc::new(Host(provider)), description.0)).map(Handle::new)
}
