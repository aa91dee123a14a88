//! Searches and replays: starting them, driving them and reading their results.

use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::sync::mpsc::channel;
use std::thread;

use napi_derive::napi;
use outfold::arrow_array::RecordBatch;
use outfold::{Event, Model, Request, Run};
use serde_json::json;

use crate::background::{self, Call, PATIENCE};
use crate::host::{Hosting, runtime};
use crate::input::{Given, with_inputs};
use crate::mailbox::lock;
use crate::values::{Held, Json, Result};

/// The most requests that JavaScript's controllers have open at once. Each holds a copy of its rows.
const MOST_OPEN_REQUESTS: usize = 16;

/// Drives a run to its end. Tasks are served on further threads, so progress is reported while a controller works.
pub fn drive(call: &Call, run: Run) -> outfold::Result<Held<Run>> {
    let (queue, requests) = channel::<Request>();
    let requests = Mutex::new(requests);
    let next_request = || lock(&requests).recv().ok();
    // Serving fails only for a request that is already answered. A host's own failure is the run's next event.
    let serve = || call.enter(|| std::iter::from_fn(next_request).for_each(|request| drop(request.serve())));
    thread::scope(|scope| {
        let (queue, mut servers) = (queue, 0);
        let mut step = || -> outfold::Result<bool> {
            if background::is_stopped() {
                run.cancel()?;
            }
            match run.next(PATIENCE)? {
                // Releases are among these, and must keep their order.
                Event::Request(request) if request.tasks().is_empty() => request.serve()?,
                Event::Request(request) => {
                    if servers < MOST_OPEN_REQUESTS {
                        background::new_thread().spawn_scoped(scope, serve).map_err(background::no_threads)?;
                        servers += 1;
                    }
                    drop(queue.send(request));
                }
                Event::Progress { phase, done, total, seconds_left } => {
                    let progress = json!({"phase": phase, "done": done, "total": total, "secondsLeft": seconds_left});
                    call.post("progress", Json(progress));
                }
                Event::Pending => {}
                Event::Done => return Ok(true),
            }
            Ok(false)
        };
        let end = std::iter::repeat_with(&mut step).find(|done| !matches!(done, Ok(false)));
        // After a failure, a server may still wait for an answer that is of no use.
        call.brake.iter().for_each(|brake| brake.store(true, Ordering::Relaxed));
        end.transpose()
    })?;
    Ok(Held::new(run))
}

#[napi]
fn run(call: Call, hosting: Option<Hosting>, job: Json, inputs: Vec<Given>) -> Result<()> {
    call.start(|call| {
        let run = with_inputs(inputs, |inputs| runtime(hosting)?.start(job.0, inputs))?;
        drive(call, run)
    })
}

#[napi]
fn replay(call: Call, hosting: Option<Hosting>, request: Json, inputs: Vec<Given>) -> Result<()> {
    call.start(|call| {
        let run = with_inputs(inputs, |inputs| runtime(hosting)?.replay(request.0, inputs))?;
        drive(call, run)
    })
}

#[napi]
fn plan(call: Call, hosting: Option<Hosting>, job: Json, inputs: Vec<Given>, view: Option<String>) -> Result<()> {
    call.start(move |_| {
        with_inputs(inputs, |inputs| Ok(Json(json!(runtime(hosting)?.plan(job.0, inputs, view.as_deref())?))))
    })
}

#[napi]
fn inspect(call: Call, roles: Json, inputs: Vec<Given>) -> Result<()> {
    call.start(|_| with_inputs(inputs, |inputs| Ok(Json(json!(outfold::inspect(roles.0, inputs)?)))))
}

#[napi]
fn export_provenance(call: Call, request: Json) -> Result<()> {
    call.start(|_| Ok(Json(json!(outfold::export_provenance(request.0)?))))
}

#[napi(catch_unwind)]
fn run_summary(run: Held<Run>) -> Result<Json> {
    Ok(Json(json!(run.summary()?)))
}

#[napi(catch_unwind)]
fn run_table(run: Held<Run>, name: String) -> Result<Held<RecordBatch>> {
    Ok(Held::new(run.table(&name)?))
}

#[napi(catch_unwind)]
fn run_model(run: Held<Run>) -> Result<Held<Model>> {
    Ok(Held::new(run.model()?))
}

#[napi]
fn run_report(call: Call, run: Held<Run>) -> Result<()> {
    call.start(move |_| run.report())
}
