//! The controller, the stores and the provider that the README describes.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use outfold::arrow_array::RecordBatch;
use outfold::{
    Action, Answer, ArtifactStore, Controller, Data, DataProvider, Error, Materialized, PredictionCache, Provider,
    Result, Task, View,
};
use serde_json::Value;

use crate::step::Location;

pub const BROKE: &str = "the host broke";

/// What the parts of one case's host hold. A panic in any of them fails the run that called it.
#[derive(Default)]
pub struct Host {
    last_id: AtomicU64,
    states: Mutex<HashMap<u64, f64>>,
    data: Mutex<HashMap<u64, Data>>,
    views: Mutex<HashMap<u64, View>>,
    shelf: Mutex<HashMap<String, Vec<u8>>>,
}

impl Host {
    pub fn held(&self) -> usize {
        self.states.lock().unwrap().len() + self.data.lock().unwrap().len() + self.views.lock().unwrap().len()
    }

    fn keep<T>(&self, among: &Mutex<HashMap<u64, T>>, item: T) -> u64 {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        among.lock().unwrap().insert(id, item);
        id
    }
}

impl ArtifactStore for Host {
    fn materialize(&self, artifact: &Value) -> Result<Materialized> {
        Ok(Materialized::Payload(self.shelf.lock().unwrap()[artifact["uri"].as_str().unwrap()].clone()))
    }
}

impl PredictionCache for Host {
    fn store(&self, record: &Value, payload: &[u8]) -> Result<()> {
        self.shelf.lock().unwrap().insert(record["cache_id"].as_str().unwrap().to_owned(), payload.to_vec());
        Ok(())
    }

    fn load(&self, record: &Value) -> Result<Option<Vec<u8>>> {
        Ok(self.shelf.lock().unwrap().get(record["cache_id"].as_str().unwrap()).cloned())
    }
}

pub struct Operators {
    pub host: Arc<Host>,
    pub manifests: Vec<Value>,
    pub location: Option<Location>,
}

impl Operators {
    fn mean(&self, task: &Task) -> f64 {
        match (task.train(), task.state()) {
            (Some(train), _) => train.targets().unwrap().cells.iter().sum::<f64>() / train.count() as f64,
            (None, Some(handle)) => self.host.states.lock().unwrap()[&handle],
            (None, None) => f64::from_le_bytes(task.payload().unwrap().1.try_into().unwrap()),
        }
    }

    fn predict(&self, task: &Task) -> Answer {
        let (input, mean, k) = (task.input().unwrap().features().unwrap(), self.mean(task), task.number("k").unwrap());
        let predicted = (0..input.rows).map(|row| mean + k * input.row(row).iter().sum::<f64>());
        task.answer().values(input.rows, 1, predicted.collect())
    }

    fn save(&self, task: &Task) -> Answer {
        let bytes = self.mean(task).to_le_bytes().to_vec();
        let Some(Location { uri, sha256 }) = &self.location else { return task.answer().payload("raw", bytes) };
        self.host.shelf.lock().unwrap().insert(uri.clone(), bytes);
        task.answer().location("raw", uri, sha256, None)
    }
}

fn largest_of_each_unit(task: &Task) -> Answer {
    let mut largest = BTreeMap::new();
    for (&unit, &value) in task.units().unwrap().iter().zip(task.input().unwrap().features().unwrap().cells) {
        largest.entry(u64::from(unit)).and_modify(|known| *known = value.max(*known)).or_insert(value);
    }
    let (units, values): (Vec<_>, _) = largest.into_iter().unzip();
    task.answer().values(units.len(), 1, values).rows(units)
}

impl Controller for Operators {
    fn manifests(&self) -> Vec<Value> {
        self.manifests.clone()
    }

    fn invoke(&self, task: &Task) -> Result<Answer> {
        match (task.text("fault"), task.action()) {
            (Some("refuse"), _) => Err(Error::refused("the host declined")),
            (Some(_), _) => Err(Error::failed(BROKE)),
            (_, Action::Fit | Action::Load) => {
                Ok(task.answer().handle(self.host.keep(&self.host.states, self.mean(task))))
            }
            (_, Action::Apply | Action::FitPredict) => Ok(self.predict(task)),
            (_, Action::Save) => Ok(self.save(task)),
            (_, Action::Aggregate) => Ok(largest_of_each_unit(task)),
            (_, other) => Err(Error::failed(format!("the script never asks for {other:?}"))),
        }
    }

    fn release(&self, handle: u64) {
        self.host.states.lock().unwrap().remove(&handle);
    }
}

/// A host's provider that passes each call on to a built-in one.
pub struct Relay {
    pub host: Arc<Host>,
    pub provider: Arc<Provider>,
}

impl DataProvider for Relay {
    fn materialize(&self, request: Value) -> Result<u64> {
        Ok(self.host.keep(&self.host.data, self.provider.materialize(request)?))
    }

    fn make_view(&self, data: u64, selector: Value) -> Result<u64> {
        Ok(self.host.keep(&self.host.views, self.host.data.lock().unwrap()[&data].view(selector)?))
    }

    fn identity(&self, view: u64) -> Result<RecordBatch> {
        self.host.views.lock().unwrap()[&view].identity()
    }

    fn targets(&self, view: u64, ids: Vec<String>) -> Result<RecordBatch> {
        self.host.views.lock().unwrap()[&view].targets(&ids.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn features(&self, view: u64, selector: Value) -> Result<RecordBatch> {
        self.host.views.lock().unwrap()[&view].features(selector)
    }

    fn release(&self, id: u64) {
        self.host.views.lock().unwrap().remove(&id);
        self.host.data.lock().unwrap().remove(&id);
    }
}
