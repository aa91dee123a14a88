//! Controllers, providers and stores that are written in Java. Each is called through an `org.outfold.Bridge`.

use std::fmt;
use std::sync::Arc;

use jni::objects::JObject;
use jni::refs::Global;
use jni::{Env, JValue, JavaVM, jni_sig, jni_str};
use outfold::arrow_array::RecordBatch;
use outfold::{
    Answer, ArtifactStore, Controller, DataProvider, Error, Hosts, Materialized, PredictionCache, Rows, Runtime, Table,
    Task, Values,
};
use serde_json::Value;

use crate::convert::{FromJava, IntoJava, element};
use crate::entry::{Result, natives};
use crate::handles::hold;

type Object = Global<JObject<'static>>;

impl FromJava for Object {
    fn from_object(env: &mut Env, object: &JObject) -> Result<Self> {
        Ok(env.new_global_ref(object)?)
    }
}

/// What a callback threw. The call that it fails throws the same object.
#[derive(Debug)]
pub struct Thrown {
    pub throwable: Object,
    message: String,
}

impl fmt::Display for Thrown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Thrown {}

/// A callback's result, or what it threw and whether that is a refusal.
struct Outcome<T>(outfold::Result<T>);

impl<T: FromJava> FromJava for Outcome<T> {
    fn from_object(env: &mut Env, object: &JObject) -> Result<Self> {
        let Some((throwable, message, kind)) = element::<Option<(_, _, String)>>(env, object, 1)? else {
            return Ok(Self(Ok(element(env, object, 0)?)));
        };
        let thrown = Thrown { throwable, message };
        Ok(Self(Err(if kind == "refused" { Error::refused(thrown) } else { Error::failed(thrown) })))
    }
}

/// The result of a callback that has none.
type Nothing = Option<String>;

struct Bridge(Object);

impl FromJava for Bridge {
    fn from_object(env: &mut Env, object: &JObject) -> Result<Self> {
        Object::from_object(env, object).map(Self)
    }
}

impl Bridge {
    /// The thread is the one that drives the run, and so is attached already.
    fn call<T: FromJava>(&self, method: &str, arguments: impl IntoJava) -> outfold::Result<T> {
        let outcome =
            JavaVM::singleton().map_err(Error::failed)?.attach_current_thread_for_scope(|env| -> Result<_> {
                let (method, arguments) = (method.into_java(env)?, arguments.into_java(env)?);
                let signature = jni_sig!("(Ljava/lang/String;[Ljava/lang/Object;)[Ljava/lang/Object;");
                let arguments = [JValue::Object(&method), JValue::Object(&arguments)];
                let outcome = env.call_method(self.0.as_obj(), jni_str!("call"), signature, &arguments)?.l()?;
                Outcome::from_java(env, &outcome)
            })?;
        outcome.0
    }

    fn id(&self, method: &str, arguments: impl IntoJava) -> outfold::Result<u64> {
        self.call::<Vec<u64>>(method, arguments).map(|id| id[0])
    }

    /// Nothing can fail by now, so `Bridge` reports what a release throws.
    fn give_back(&self, id: u64) {
        drop(self.call::<Nothing>("release", (vec![id],)));
    }
}

impl IntoJava for Values<'_> {
    fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>> {
        (vec![self.rows as u32, self.columns as u32], self.cells).into_java(env)
    }
}

impl IntoJava for &Rows {
    fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>> {
        let pieces = self.pieces().iter();
        let pieces: Vec<_> = pieces
            .map(|piece| (vec![piece.part() as u64, piece.handle()], piece.producer(), piece.rows(), piece.positions()))
            .collect();
        let numbers = vec![self.count() as u64, self.first_row()];
        (self.partition(), numbers, self.features(), self.targets(), self.weights(), pieces).into_java(env)
    }
}

impl IntoJava for &Task {
    fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>> {
        let lineage = self.lineage();
        let mut numbers = vec![self.action() as u64, lineage.task_id, lineage.node_id, lineage.fold_id];
        numbers.extend([lineage.seed.into(), self.state().unwrap_or(0)]);
        numbers.extend([self.classes(), self.columns()].map(|count| count.unwrap_or(0) as u64));
        let names = (self.phase(), self.controller_id(), self.operator());
        (numbers, names, self.header()?, self.payload(), self.train(), self.input(), self.units()).into_java(env)
    }
}

/// An answer's handle, values, rows, payload and location.
type Parts = (
    Vec<u64>,
    Option<(Vec<u32>, Vec<f64>)>,
    Option<Vec<u64>>,
    Option<(String, Vec<u8>)>,
    Option<(String, String, String, Vec<u64>)>,
);

fn answer(task: &Task, (handle, values, rows, payload, location): Parts) -> Answer {
    let mut answer = task.answer().handle(handle[0]);
    if let Some((shape, cells)) = values {
        answer = answer.values(shape[0] as usize, shape[1] as usize, cells);
    }
    if let Some(rows) = rows {
        answer = answer.rows(rows);
    }
    if let Some((backend, bytes)) = payload {
        answer = answer.payload(&backend, bytes);
    }
    if let Some((backend, uri, sha256, size)) = location {
        answer = answer.location(&backend, &uri, &sha256, Some(size[0]));
    }
    answer
}

struct JavaController {
    bridge: Bridge,
    manifests: Vec<Value>,
}

impl Controller for JavaController {
    fn manifests(&self) -> Vec<Value> {
        self.manifests.clone()
    }

    fn invoke(&self, task: &Task) -> outfold::Result<Answer> {
        self.invoke_batch(std::slice::from_ref(task)).remove(0)
    }

    fn invoke_batch(&self, tasks: &[Task]) -> Vec<outfold::Result<Answer>> {
        match self.bridge.call::<Vec<Outcome<Parts>>>("invoke", tasks.iter().collect::<Vec<_>>()) {
            Ok(outcomes) => tasks.iter().zip(outcomes).map(|(task, parts)| Ok(answer(task, parts.0?))).collect(),
            Err(error) => tasks.iter().map(|_| Err(error.clone())).collect(),
        }
    }

    fn release(&self, handle: u64) {
        self.bridge.give_back(handle);
    }
}

impl DataProvider for Bridge {
    fn materialize(&self, request: Value) -> outfold::Result<u64> {
        self.id("materialize", (request,))
    }

    fn make_view(&self, data: u64, selector: Value) -> outfold::Result<u64> {
        self.id("makeView", (vec![data], selector))
    }

    fn identity(&self, view: u64) -> outfold::Result<RecordBatch> {
        self.call("identity", (vec![view],))
    }

    fn targets(&self, view: u64, target_ids: Vec<String>) -> outfold::Result<RecordBatch> {
        self.call("targets", (vec![view], target_ids))
    }

    fn features(&self, view: u64, selector: Value) -> outfold::Result<RecordBatch> {
        self.call("features", (vec![view], selector))
    }

    fn release(&self, id: u64) {
        self.give_back(id);
    }
}

impl ArtifactStore for Bridge {
    fn materialize(&self, artifact: &Value) -> outfold::Result<Materialized> {
        let (payload, handle): (Option<Vec<u8>>, Vec<u64>) = self.call("materialize", (artifact.clone(),))?;
        Ok(payload.map_or(Materialized::Handle(handle[0]), Materialized::Payload))
    }

    fn release(&self, handle: u64) {
        self.give_back(handle);
    }
}

impl PredictionCache for Bridge {
    fn store(&self, record: &Value, payload: &[u8]) -> outfold::Result<()> {
        self.call::<Nothing>("store", (record.clone(), payload)).map(drop)
    }

    fn load(&self, record: &Value) -> outfold::Result<Option<Vec<u8>>> {
        self.call("load", (record.clone(),))
    }
}

natives! { env;
    fn runtimeNew(
        controllers: Vec<(Bridge, Vec<Value>)>,
        store: Option<Bridge>,
        cache: Option<Bridge>,
        options: Value,
    ) -> i64 {
        let controllers = controllers.into_iter();
        let hosts = Hosts {
            controllers: controllers.map(|(bridge, manifests)| Arc::new(JavaController { bridge, manifests }) as _).collect(),
            artifact_store: store.map(|store| Arc::new(store) as _),
            prediction_cache: cache.map(|cache| Arc::new(cache) as _),
        };
        hold(Runtime::new(hosts, options)?)
    }

    fn tableOfProvider(provider: Bridge, description: Value) -> i64 {
        hold(Table::from_provider(Arc::new(provider), description)?)
    }
}
