//! Work off the JavaScript thread, on threads of our own. libuv's pool is left to files, DNS and the like.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use napi::bindgen_prelude::ToNapiValue;
use napi_derive::napi;
use outfold::{Error, Status};

use crate::mailbox::{Mailbox, Message, lock};
use crate::values::{Held, Result, describe};

/// How soon a thread that waits notices that its call was stopped.
pub const PATIENCE: Duration = Duration::from_millis(20);
/// The most threads for work that never waits on JavaScript. They only hand it on to the engine's workers.
const MOST_THREADS: usize = 8;
/// Documents are read and written recursively.
const STACK_BYTES: usize = 8 << 20;

/// One asynchronous call. It ends with the message `resolved` or `rejected`.
#[napi(object, object_to_js = false)]
#[derive(Clone)]
pub struct Call {
    pub mailbox: Held<Mailbox>,
    pub number: i64,
    /// Only a call that takes a signal has one.
    pub brake: Option<Held<AtomicBool>>,
    /// Whether it may take long or wait on JavaScript, and so needs a thread to itself.
    pub alone: bool,
}

#[napi]
fn new_brake() -> Held<AtomicBool> {
    Held::new(AtomicBool::new(false))
}

#[napi]
fn pull_brake(brake: Held<AtomicBool>) {
    brake.store(true, Ordering::Relaxed);
}

thread_local! {
    static CURRENT: RefCell<Option<Call>> = const { RefCell::new(None) };
}

/// Whether nobody waits any more for the call that this thread works on.
pub fn is_stopped() -> bool {
    CURRENT.with_borrow(|call| {
        call.as_ref().is_some_and(|call| {
            call.mailbox.is_closed() || call.brake.as_ref().is_some_and(|brake| brake.load(Ordering::Relaxed))
        })
    })
}

pub fn cancelled() -> Error {
    Error::new(Status::Failed, "cancelled", "the call was cancelled", "Call it again to get a result.")
}

pub fn no_threads(cause: std::io::Error) -> Error {
    Error::new(Status::Failed, "no_threads", format!("cannot start a thread: {cause}"), "Make fewer calls at once.")
}

pub fn new_thread() -> thread::Builder {
    thread::Builder::new().name("outfold-node".to_owned()).stack_size(STACK_BYTES)
}

impl Call {
    pub fn post(&self, kind: &'static str, body: impl ToNapiValue + Send + 'static) {
        self.mailbox.post(Message::new(kind, self.number, body));
    }

    /// Runs `work` on this thread, as a part of this call.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        CURRENT.set(Some(self.clone()));
        let result = work();
        CURRENT.set(None);
        result
    }

    pub fn start<T: ToNapiValue + Send + 'static>(
        self,
        work: impl FnOnce(&Self) -> outfold::Result<T> + Send + 'static,
    ) -> Result<()> {
        let alone = self.alone;
        let job = move || {
            let hint = "This is a fault in outfold. Please report it.";
            let panicked = |_| Err(Error::new(Status::Panic, "internal", "the add-on panicked", hint));
            // What `work` holds is dropped before the answer, so any release reaches JavaScript first.
            match self.enter(|| catch_unwind(AssertUnwindSafe(|| work(&self)))).unwrap_or_else(panicked) {
                Ok(value) => self.post("resolved", value),
                Err(error) => self.post("rejected", describe(&error)),
            }
        };
        let started = if alone { new_thread().spawn(job).map(drop) } else { enqueue(Box::new(job)) };
        Ok(started.map_err(no_threads)?)
    }
}

type Job = Box<dyn FnOnce() + Send>;

struct Queue {
    jobs: VecDeque<Job>,
    threads: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { jobs: VecDeque::new(), threads: 0 });

/// Threads start as they are needed, and end when the queue is empty.
fn enqueue(job: Job) -> std::io::Result<()> {
    let next = || {
        let mut queue = lock(&QUEUE);
        let job = queue.jobs.pop_front();
        queue.threads -= usize::from(job.is_none());
        job
    };
    let mut queue = lock(&QUEUE);
    if queue.threads < MOST_THREADS {
        new_thread().spawn(move || std::iter::from_fn(next).for_each(|job| job()))?;
        queue.threads += 1;
    }
    queue.jobs.push_back(job);
    Ok(())
}
