//! Controllers, providers and stores that are written in C++.

use std::sync::Arc;

use cxx::UniquePtr;
use outfold::arrow_array::RecordBatch;
use outfold::{Answer, ArtifactStore, Controller, DataProvider, Error, Materialized, PredictionCache, Task};
use serde_json::Value;

use crate::failure::{Result, caught};
use crate::ffi::Host;
use crate::json::{parse, parse_as};
use crate::search::Runtime;
use crate::tables::{Table, table};
use crate::tasks::{Answers, tasks_of};

// SAFETY: it holds a `std::shared_ptr`, which any thread may destroy.
unsafe impl Send for Host {}
// SAFETY: it is called only on threads that the host itself calls outfold from, as the public header says.
unsafe impl Sync for Host {}

pub fn copy_bytes(bytes: &[u8]) -> Vec<u8> {
    bytes.to_vec()
}

struct CppController {
    host: UniquePtr<Host>,
    manifests: Vec<Value>,
}

impl Controller for CppController {
    fn manifests(&self) -> Vec<Value> {
        self.manifests.clone()
    }

    fn invoke(&self, task: &Task) -> outfold::Result<Answer> {
        let answer = self.invoke_batch(std::slice::from_ref(task)).pop();
        answer.unwrap_or_else(|| Err(Error::failed("a controller gave no answer")))
    }

    fn invoke_batch(&self, tasks: &[Task]) -> Vec<outfold::Result<Answer>> {
        let mut answers = Answers::default();
        if let Err(error) = caught(self.host.invoke(tasks_of(tasks), &mut answers)) {
            answers.0.resize_with(tasks.len(), || Err(error.clone()));
        }
        answers.0
    }

    fn release(&self, handle: u64) {
        self.host.release(handle);
    }
}

/// A provider or a store.
struct Cpp(UniquePtr<Host>);

impl DataProvider for Cpp {
    fn materialize(&self, request: Value) -> outfold::Result<u64> {
        caught(self.0.materialize(&request.to_string()))
    }

    fn make_view(&self, data: u64, selector: Value) -> outfold::Result<u64> {
        caught(self.0.make_view(data, &selector.to_string()))
    }

    fn identity(&self, view: u64) -> outfold::Result<RecordBatch> {
        Ok(caught(self.0.identity(view))?.0)
    }

    fn targets(&self, view: u64, target_ids: Vec<String>) -> outfold::Result<RecordBatch> {
        Ok(caught(self.0.targets(view, &target_ids))?.0)
    }

    fn features(&self, view: u64, selector: Value) -> outfold::Result<RecordBatch> {
        Ok(caught(self.0.features(view, &selector.to_string()))?.0)
    }

    fn release(&self, id: u64) {
        self.0.release(id);
    }
}

impl ArtifactStore for Cpp {
    fn materialize(&self, artifact: &Value) -> outfold::Result<Materialized> {
        let mut payload = Vec::new();
        Ok(match caught(self.0.find_artifact(&artifact.to_string(), &mut payload))? {
            0 => Materialized::Payload(payload),
            handle => Materialized::Handle(handle),
        })
    }

    fn release(&self, handle: u64) {
        self.0.release(handle);
    }
}

impl PredictionCache for Cpp {
    fn store(&self, record: &Value, payload: &[u8]) -> outfold::Result<()> {
        caught(self.0.store(&record.to_string(), payload))
    }

    fn load(&self, record: &Value) -> outfold::Result<Option<Vec<u8>>> {
        let mut payload = Vec::new();
        Ok(caught(self.0.load(&record.to_string(), &mut payload))?.then_some(payload))
    }
}

pub fn table_from_provider(provider: UniquePtr<Host>, description: &str) -> Result<Box<Table>> {
    table(outfold::Table::from_provider(Arc::new(Cpp(provider)), parse(description)?))
}

#[derive(Default)]
pub struct Hosts(outfold::Hosts);

pub fn new_hosts() -> Box<Hosts> {
    Box::default()
}

impl Hosts {
    pub fn add_controller(&mut self, host: UniquePtr<Host>, manifests: &str) -> Result<()> {
        self.0.controllers.push(Arc::new(CppController { host, manifests: parse_as(manifests)? }));
        Ok(())
    }

    pub fn set_artifact_store(&mut self, store: UniquePtr<Host>) {
        self.0.artifact_store = Some(Arc::new(Cpp(store)));
    }

    pub fn set_prediction_cache(&mut self, cache: UniquePtr<Host>) {
        self.0.prediction_cache = Some(Arc::new(Cpp(cache)));
    }

    pub fn runtime(&self, options: &str) -> Result<Box<Runtime>> {
        Ok(Box::new(Runtime(outfold::Runtime::new(self.0.clone(), parse(options)?)?)))
    }
}
