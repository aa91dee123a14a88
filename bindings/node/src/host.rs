//! Controllers, providers and stores that are written in JavaScript.
//!
//! Each call into one is a question in the mailbox, and the thread that asks waits for the answer. So the host may
//! take its time and await what it likes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};

use napi::Env;
use napi::bindgen_prelude::{FunctionRef, ToNapiValue};
use napi_derive::napi;
use outfold::arrow_array::RecordBatch;
use outfold::{
    Answer, ArtifactStore, Controller, DataProvider, Error, Hosts, Materialized, PredictionCache, Result, Rows,
    Runtime, Status, Task, Values,
};
use serde_json::{Value, json};

use crate::background::{self, PATIENCE};
use crate::input::Source;
use crate::mailbox::{Mailbox, Message, lock};
use crate::values::{Copied, Held, Json};

/// An exception, which JavaScript keeps under this number.
#[napi(object, object_to_js = false)]
#[derive(Debug)]
pub struct Thrown {
    pub number: i64,
    pub message: String,
    pub refused: bool,
    /// With `hint`, for an exception that is outfold's own.
    pub code: Option<String>,
    pub hint: Option<String>,
}

impl fmt::Display for Thrown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Thrown {}

impl From<Thrown> for Error {
    fn from(mut thrown: Thrown) -> Self {
        match (thrown.code.take().zip(thrown.hint.take()), thrown.refused) {
            (Some((code, hint)), true) => Self::new(Status::Refused, &code, thrown.message, hint),
            (None, true) => Self::refused(thrown),
            (_, false) => Self::failed(thrown),
        }
    }
}

#[napi(object)]
pub struct Cells {
    pub rows: u32,
    pub columns: u32,
    pub values: Copied<f64>,
}

#[napi(object, object_to_js = false)]
pub struct Location {
    pub uri: String,
    pub sha256: String,
    pub size_bytes: Option<i64>,
}

/// The answer to one task, or to any other question.
#[napi(object, object_to_js = false)]
#[derive(Default)]
pub struct Reply {
    pub thrown: Option<Thrown>,
    pub handle: Option<i64>,
    pub values: Option<Cells>,
    pub rows: Option<Vec<i64>>,
    pub backend: Option<String>,
    pub payload: Option<Copied<u8>>,
    pub location: Option<Location>,
    pub table: Option<Source>,
}

impl Reply {
    fn checked(mut self) -> Result<Self> {
        self.thrown.take().map_or(Ok(self), |thrown| Err(thrown.into()))
    }

    fn into_answer(self, task: &Task) -> Answer {
        let (mut answer, backend) = (task.answer().handle(self.id()), self.backend.unwrap_or_default());
        if let Some(Cells { rows, columns, values }) = self.values {
            answer = answer.values(rows as usize, columns as usize, values.0);
        }
        if let Some(rows) = self.rows {
            answer = answer.rows(rows.into_iter().map(i64::cast_unsigned).collect());
        }
        if let Some(payload) = self.payload {
            answer = answer.payload(&backend, payload.0);
        }
        if let Some(Location { uri, sha256, size_bytes }) = self.location {
            answer = answer.location(&backend, &uri, &sha256, size_bytes.map(i64::cast_unsigned));
        }
        answer
    }

    fn id(&self) -> u64 {
        self.handle.map_or(0, i64::cast_unsigned)
    }

    fn into_batch(self) -> Result<RecordBatch> {
        self.table.ok_or_else(|| Error::failed("the provider gave no table"))?.into_batch()
    }
}

/// The questions that some thread still waits on.
#[derive(Default)]
pub struct Questions {
    last: AtomicI64,
    open: Mutex<HashMap<i64, Sender<Vec<Reply>>>>,
}

/// Gives false if nobody waits any more. The host then releases any handle in the replies itself.
#[napi(catch_unwind)]
fn answer(mailbox: Held<Mailbox>, question: i64, replies: Vec<Reply>) -> bool {
    // It is sent under the lock, so a thread that gives up either finds it or has withdrawn the question.
    lock(&mailbox.questions.open).remove(&question).is_some_and(|asker| asker.send(replies).is_ok())
}

pub type Deliver = FunctionRef<Message, ()>;

thread_local! {
    /// Set while a JavaScript thread is itself in a call that may ask a question.
    static DIRECT: RefCell<Option<(Env, std::rc::Rc<Deliver>)>> = const { RefCell::new(None) };
}

/// Runs `work` on the JavaScript thread. Its questions go straight to `deliver`, which must answer at once.
pub fn directly<T>(env: Env, deliver: Deliver, work: impl FnOnce() -> T) -> T {
    let outer = DIRECT.replace(Some((env, deliver.into())));
    let result = work();
    DIRECT.set(outer);
    result
}

/// What JavaScript keeps under `number`, until this is dropped.
pub struct Host {
    mailbox: Held<Mailbox>,
    number: i64,
    manifests: Vec<Value>,
}

#[napi]
fn new_host(mailbox: Held<Mailbox>, number: i64, manifests: Vec<Json>) -> Held<Host> {
    Held::new(Host { mailbox, number, manifests: manifests.into_iter().map(|manifest| manifest.0).collect() })
}

impl Drop for Host {
    fn drop(&mut self) {
        self.mailbox.post(Message::new("forget", self.number, ()));
    }
}

impl Host {
    fn ask_all(&self, kind: &'static str, body: impl ToNapiValue + Send + 'static) -> Result<Vec<Reply>> {
        let (questions, (asker, replies)) = (&self.mailbox.questions, channel());
        let question = questions.last.fetch_add(1, Ordering::Relaxed);
        lock(&questions.open).insert(question, asker);
        let message = Message { question: Some(question), ..Message::new(kind, self.number, body) };
        if let Some((env, deliver)) = DIRECT.with_borrow(Clone::clone) {
            // It throws only if its thread is being terminated, and then there is no answer.
            drop(deliver.borrow_back(&env).and_then(|deliver| deliver.call(message)));
        } else {
            self.mailbox.post(message);
            while !background::is_stopped() && !self.mailbox.is_closed() {
                if let Ok(replies) = replies.recv_timeout(PATIENCE) {
                    return Ok(replies);
                }
            }
        }
        lock(&questions.open).remove(&question);
        replies.try_recv().map_err(|_| background::cancelled())
    }

    fn ask(&self, kind: &'static str, body: impl ToNapiValue + Send + 'static) -> Result<Reply> {
        self.ask_all(kind, body)?.pop().unwrap_or_default().checked()
    }

    fn post_release(&self, handle: u64) {
        self.mailbox.post(Message::new("release", self.number, handle as f64));
    }
}

#[napi(object, object_from_js = false)]
pub struct TaskRows {
    pub features: Option<Cells>,
    pub targets: Option<Cells>,
    pub weights: Option<Copied<f64>>,
}

#[napi(object, object_from_js = false)]
pub struct TaskCopy {
    pub header: Json,
    pub train: Option<TaskRows>,
    pub input: Option<TaskRows>,
    pub payload: Option<Copied<u8>>,
}

fn copy_of(task: &Task) -> Result<TaskCopy> {
    let cells = |all: Values| Cells { rows: all.rows as u32, columns: all.columns as u32, values: all.cells.into() };
    let rows = |rows: &Rows| TaskRows {
        features: rows.features().map(cells),
        targets: rows.targets().map(cells),
        weights: rows.weights().map(Copied::from),
    };
    let (header, payload) = (Json(task.header()?), task.payload().map(|(_, bytes)| bytes.into()));
    Ok(TaskCopy { header, train: task.train().map(rows), input: task.input().map(rows), payload })
}

impl Controller for Host {
    fn manifests(&self) -> Vec<Value> {
        self.manifests.clone()
    }

    fn invoke(&self, task: &Task) -> Result<Answer> {
        Ok(self.ask("invoke", vec![copy_of(task)?])?.into_answer(task))
    }

    fn invoke_batch(&self, tasks: &[Task]) -> Vec<Result<Answer>> {
        match tasks.iter().map(copy_of).collect::<Result<Vec<_>>>().and_then(|copies| self.ask_all("invoke", copies)) {
            Ok(all) => all.into_iter().zip(tasks).map(|(reply, task)| Ok(reply.checked()?.into_answer(task))).collect(),
            Err(error) => tasks.iter().map(|_| Err(error.clone())).collect(),
        }
    }

    fn release(&self, handle: u64) {
        self.post_release(handle);
    }
}

impl DataProvider for Host {
    fn materialize(&self, request: Value) -> Result<u64> {
        Ok(self.ask("materialize", Json(request))?.id())
    }

    fn make_view(&self, data: u64, selector: Value) -> Result<u64> {
        Ok(self.ask("view", Json(json!([data, selector])))?.id())
    }

    fn identity(&self, view: u64) -> Result<RecordBatch> {
        self.ask("identity", Json(json!([view])))?.into_batch()
    }

    fn targets(&self, view: u64, target_ids: Vec<String>) -> Result<RecordBatch> {
        self.ask("targets", Json(json!([view, target_ids])))?.into_batch()
    }

    fn features(&self, view: u64, selector: Value) -> Result<RecordBatch> {
        self.ask("features", Json(json!([view, selector])))?.into_batch()
    }

    fn release(&self, id: u64) {
        self.post_release(id);
    }
}

impl ArtifactStore for Host {
    fn materialize(&self, artifact: &Value) -> Result<Materialized> {
        let reply = self.ask("materialize", Json(artifact.clone()))?;
        let handle = Materialized::Handle(reply.id());
        Ok(reply.payload.map_or(handle, |payload| Materialized::Payload(payload.0)))
    }

    fn release(&self, handle: u64) {
        self.post_release(handle);
    }
}

#[napi(object, object_from_js = false)]
pub struct CacheEntry {
    pub record: Json,
    pub payload: Copied<u8>,
}

impl PredictionCache for Host {
    fn store(&self, record: &Value, payload: &[u8]) -> Result<()> {
        self.ask("store", CacheEntry { record: Json(record.clone()), payload: payload.into() }).map(drop)
    }

    fn load(&self, record: &Value) -> Result<Option<Vec<u8>>> {
        Ok(self.ask("load", Json(record.clone()))?.payload.map(|payload| payload.0))
    }
}

/// What one call adds to the built-in operators.
#[napi(object, object_to_js = false)]
pub struct Hosting {
    pub controllers: Vec<Held<Host>>,
    pub artifact_store: Option<Held<Host>>,
    pub prediction_cache: Option<Held<Host>>,
    pub options: Json,
}

pub fn runtime(hosting: Option<Hosting>) -> Result<Runtime> {
    let Some(hosting) = hosting else { return Ok(Runtime::default()) };
    let hosts = Hosts {
        controllers: hosting.controllers.into_iter().map(|host| host.0 as Arc<dyn Controller>).collect(),
        artifact_store: hosting.artifact_store.map(|host| host.0 as _),
        prediction_cache: hosting.prediction_cache.map(|host| host.0 as _),
    };
    Runtime::new(hosts, hosting.options.0)
}
