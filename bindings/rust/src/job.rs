use std::ffi::c_char;
use std::time::Duration;

use arrow_array::RecordBatch;
use outfold_sys as sys;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::abi::{self, ErrorPlace, Owned};
use crate::{Error, Model, Request, Result, Runtime, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Role {
    /// Features, and perhaps targets.
    Source = sys::OUTFOLD_SOURCE,
    /// Targets and other roles, joined to the sources by sample id.
    Labels = sys::OUTFOLD_LABELS,
    /// Held-out data for the final model.
    Test = sys::OUTFOLD_TEST,
}

/// One table of a job.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    pub role: Role,
    /// The name of the source. A file's default is its stem.
    pub name: Option<&'a str>,
    pub table: &'a Table,
}

impl<'a> Input<'a> {
    pub fn source(table: &'a Table) -> Self {
        Self { role: Role::Source, name: None, table }
    }
}

pub(crate) fn with_inputs<T>(inputs: &[Input], call: impl FnOnce(&[sys::OutfoldInput]) -> Result<T>) -> Result<T> {
    let names = inputs.iter().map(|input| input.name.map(abi::text).transpose()).collect::<Result<Vec<_>>>()?;
    let raw = inputs.iter().zip(&names).map(|(input, name)| sys::OutfoldInput {
        role: input.role as sys::OutfoldRole,
        name: abi::or_null(name),
        table: input.table.raw(),
    });
    call(&raw.collect::<Vec<_>>())
}

/// The same findings for programs and for people. The lines quote users' text as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub document: Value,
    pub lines: Vec<String>,
}

/// The roles, axis, repeats, copies and gaps of data, given a `data_spec`.
pub fn inspect(roles: impl Serialize, inputs: &[Input]) -> Result<Report> {
    let roles = abi::json(roles)?;
    with_inputs(inputs, |raw| {
        abi::get_json(|out, error| unsafe { sys::outfold_inspect(roles.as_ptr(), raw.as_ptr(), raw.len(), out, error) })
    })
}

/// What a `job` would run. The `view` `overview` is quick for any search, and `text` and `dot` draw its graph.
pub fn plan(job: impl Serialize, inputs: &[Input], view: Option<&str>) -> Result<Report> {
    Runtime::default().plan(job, inputs, view)
}

impl Runtime {
    /// As [`plan`], with this runtime's operators.
    pub fn plan(&self, job: impl Serialize, inputs: &[Input], view: Option<&str>) -> Result<Report> {
        let (job, view) = (abi::json(job)?, view.map(abi::text).transpose()?);
        with_inputs(inputs, |raw| {
            abi::get_json(|out, error| unsafe {
                sys::outfold_plan(self.raw(), job.as_ptr(), raw.as_ptr(), raw.len(), abi::or_null(&view), out, error)
            })
        })
    }

    /// As [`Run::start`], with this runtime's operators.
    pub fn start(&self, job: impl Serialize, inputs: &[Input]) -> Result<Run> {
        Run::by(sys::outfold_run_start, self, job, inputs)
    }

    /// Starts a `replay_request`. PREDICT and EXPLAIN give the table `result`, and REFIT gives a model.
    pub fn replay(&self, request: impl Serialize, inputs: &[Input]) -> Result<Run> {
        Run::by(sys::outfold_replay_start, self, request, inputs)
    }

    /// As [`Run::finish`], with this runtime's operators. This thread serves every request.
    pub fn finish(&self, job: impl Serialize, inputs: &[Input]) -> Result<Run> {
        Run::by(sys::outfold_run, self, job, inputs)
    }
}

#[derive(Debug, PartialEq)]
pub enum Event {
    /// Nothing happened within the timeout.
    Pending,
    /// `phase` is `COMPILE`, `PLAN`, `FIT_CV`, `SELECT` or `REFIT`. Both counts are 0 before the fits begin.
    Progress { phase: &'static str, done: u64, total: u64, seconds_left: Option<u64> },
    /// The run waits for a call into its host.
    Request(Request),
    /// The run succeeded, and its results are ready.
    Done,
}

/// A search or a replay, going on or ended. Dropping it cancels it.
#[derive(Debug)]
pub struct Run(Owned);

type Starter = unsafe extern "C" fn(
    sys::OutfoldRuntime,
    *const c_char,
    *const sys::OutfoldInput,
    usize,
    *mut sys::OutfoldRun,
    ErrorPlace,
) -> sys::OutfoldStatus;

impl Run {
    /// Starts a `job` and returns at once. Drive it with [`next`](Self::next).
    pub fn start(job: impl Serialize, inputs: &[Input]) -> Result<Self> {
        Runtime::default().start(job, inputs)
    }

    /// Starts a `job` and drives it to its end.
    pub fn finish(job: impl Serialize, inputs: &[Input]) -> Result<Self> {
        Runtime::default().finish(job, inputs)
    }

    fn by(starter: Starter, runtime: &Runtime, job: impl Serialize, inputs: &[Input]) -> Result<Self> {
        let job = abi::json(job)?;
        let run = with_inputs(inputs, |raw| {
            abi::get(|out, error| unsafe { starter(runtime.raw(), job.as_ptr(), raw.as_ptr(), raw.len(), out, error) })
        })?;
        Ok(Self::own(run))
    }

    pub(crate) fn own(raw: sys::OutfoldRun) -> Self {
        Self(Owned(raw.id))
    }

    /// Waits for the next event, at most for `timeout`. Once the run has failed, each call gives its error.
    pub fn next(&self, timeout: Duration) -> Result<Event> {
        let timeout = timeout.as_millis().try_into().unwrap_or(u32::MAX);
        let event @ sys::OutfoldEvent { kind, phase, done, total, seconds_left, .. } =
            abi::get(|out, error| unsafe { sys::outfold_run_next(self.raw(), timeout, out, error) })?;
        Ok(match kind {
            sys::OUTFOLD_EVENT_REQUEST => Event::Request(Request::of(&event)),
            sys::OUTFOLD_EVENT_DONE => Event::Done,
            sys::OUTFOLD_EVENT_PROGRESS => Event::Progress {
                phase: unsafe { abi::static_text(phase) },
                done,
                total,
                seconds_left: seconds_left.try_into().ok(),
            },
            _ => Event::Pending,
        })
    }

    /// Serves every request on this thread until the end.
    pub fn wait(&self) -> Result<()> {
        loop {
            match self.next(Duration::MAX)? {
                Event::Request(request) => request.serve()?,
                Event::Done => return Ok(()),
                Event::Pending | Event::Progress { .. } => {}
            }
        }
    }

    /// Asks the run to stop, from any thread. Unless it has ended, it then fails with the code `cancelled`.
    pub fn cancel(&self) -> Result<()> {
        abi::call(|error| unsafe { sys::outfold_run_cancel(self.raw(), error) })
    }

    /// The document is the `summary`, and the lines are the roles that the run used. A shard's is its `shard_result`.
    pub fn summary(&self) -> Result<Report> {
        abi::get_json(|out, error| unsafe { sys::outfold_run_summary(self.raw(), out, error) })
    }

    /// The `leaderboard`, the winner's `oof` predictions, or its `test` predictions.
    pub fn table(&self, name: &str) -> Result<RecordBatch> {
        let name = abi::text(name)?;
        abi::get_batch(|out, error| unsafe { sys::outfold_run_table(self.raw(), name.as_ptr(), out, error) })
    }

    /// One HTML page that needs no other file.
    pub fn report(&self) -> Result<String> {
        let page = abi::get_bytes(|out, error| unsafe { sys::outfold_run_report(self.raw(), out, error) })?;
        String::from_utf8(page).map_err(Error::output)
    }

    /// The refitted winner.
    pub fn model(&self) -> Result<Model> {
        abi::get(|out, error| unsafe { sys::outfold_run_model(self.raw(), out, error) }).and_then(Model::own)
    }

    fn raw(&self) -> sys::OutfoldRun {
        sys::OutfoldRun { id: self.0.0 }
    }
}
