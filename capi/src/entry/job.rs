//! Inspecting data, and planning and running a search.

use std::ffi::c_char;
use std::time::Duration;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use outfold_data::error::suggest;
use outfold_data::{Error, Input, Inputs, Result};
use outfold_engine::graph::Graph;
use outfold_engine::job::JobSpec;
use outfold_engine::model::Explained;
use outfold_engine::progress::Progress;
use outfold_engine::replay::Replayed;
use outfold_engine::run::{Event, Run};
use outfold_engine::search::{self, ShardResult};
use outfold_engine::threads::install;
use serde::Serialize;

use super::model::OutfoldModel;
use super::provided::ProvidedTable;
use super::request::OutfoldRequest;
use super::runtime::OutfoldRuntime;
use super::table::OutfoldTable;
use super::task::{OutfoldTask, phase_name};
use crate::argument::{document, optional_document, optional_text, slice, text};
use crate::arrow::stream_of;
use crate::guard::{OutfoldStatus, give, guard, invalid};
use crate::handle::{Handle, handle};
use crate::memory::{OutfoldBytes, json};

/// What a table is for.
pub type OutfoldRole = u32;

/// Features, and perhaps targets.
pub const OUTFOLD_SOURCE: OutfoldRole = 0;
/// Targets and other roles, joined to the sources by sample id. There is at most one.
pub const OUTFOLD_LABELS: OutfoldRole = 1;
/// Held-out data for the final model.
pub const OUTFOLD_TEST: OutfoldRole = 2;

/// One table of a job. The job shares the table, so its handle may be released after the call.
#[repr(C)]
pub struct OutfoldInput {
    pub role: OutfoldRole,
    /// The name of the source, or NULL for the default.
    pub name: *const c_char,
    pub table: OutfoldTable,
}

pub(crate) unsafe fn inputs(inputs: *const OutfoldInput, len: usize) -> Result<Inputs> {
    let mut all = Inputs::default();
    for &OutfoldInput { role, name, table } in unsafe { slice(inputs, len, "inputs") }? {
        let name = unsafe { optional_text(name, "name") }?.map(str::to_owned);
        if let Ok(provided) = (ProvidedTable { id: table.id }).get() {
            if (len, role, name) != (1, OUTFOLD_SOURCE, None) {
                return Err(invalid("a provider's data must be the only input, as an OUTFOLD_SOURCE without a name"));
            }
            return Ok(Inputs { provided: Some(provided), ..all });
        }
        let input = Input { name, table: table.get()? };
        match role {
            OUTFOLD_SOURCE => all.sources.push(input),
            OUTFOLD_TEST => all.test.push(input),
            OUTFOLD_LABELS if all.labels.is_none() => all.labels = Some(input.table),
            OUTFOLD_LABELS => return Err(invalid("there is more than one table of labels")),
            _ => return Err(invalid(format!("{role} is not an OutfoldRole"))),
        }
    }
    Ok(all)
}

#[derive(Serialize)]
struct Report<'a, T> {
    document: &'a T,
    lines: Vec<String>,
}

/// Shows the roles, axis, repeats, copies and gaps of data. `roles` is a `data_spec` document, or NULL.
///
/// Gives a report: a JSON object with the `document` for programs and its `lines` for people.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_inspect(
    roles: *const c_char,
    inputs: *const OutfoldInput,
    inputs_len: usize,
    out: *mut *mut c_char,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe {
        give(out, error, || {
            let (roles, inputs) = (optional_document(roles, "roles")?, self::inputs(inputs, inputs_len)?);
            if inputs.provided.is_some() {
                return Err(invalid("a provider's data has no roles to infer: use outfold_plan"));
            }
            let found = install(None, || outfold_data::inspect(&inputs, &roles.unwrap_or_default()))?;
            json(&Report { document: &found, lines: found.lines() })
        })
    }
}

/// A report of what a `job` document would run. With a NULL `view`, its document is the whole `plan`.
///
/// With "overview" it is a `plan_overview`, which stays small for any search, and with "work" a `plan_work`. With
/// "text" or "dot", the lines draw the graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_plan(
    runtime: OutfoldRuntime,
    job: *const c_char,
    inputs: *const OutfoldInput,
    inputs_len: usize,
    view: *const c_char,
    out: *mut *mut c_char,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe {
        give(out, error, || {
            let (job, inputs) = (document(job, "job")?, self::inputs(inputs, inputs_len)?);
            let runtime = runtime.or_built_in()?;
            let draw = match optional_text(view, "view")? {
                None => None,
                Some("overview") => {
                    let (overview, lines) = search::overview(&job, &inputs, &runtime)?;
                    return json(&Report { document: &overview, lines });
                }
                Some("work") => {
                    let (work, lines) = search::work(&job, &inputs, &runtime)?;
                    return json(&Report { document: &work, lines });
                }
                Some("text") => Some(Graph::draw_text as fn(&Graph) -> String),
                Some("dot") => Some(Graph::draw_dot as _),
                Some(other) => {
                    return Err(invalid(format!("`view` is `{other}`, and not `overview`, `work`, `text` or `dot`")));
                }
            };
            let (plan, lines) = search::plan(&job, &inputs, &runtime)?;
            let lines = draw.map_or(lines, |draw| draw(&plan.graph).lines().map(str::to_owned).collect());
            json(&Report { document: &plan, lines })
        })
    }
}

/// A search, a replay or an explanation, going on or ended.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct OutfoldRun {
    pub id: u64,
}
handle!(OutfoldRun, "run", AnyRun);

pub(crate) enum AnyRun {
    Search(Run),
    Shard(Run<ShardResult>),
    Replay(Run<Replayed>),
    Explain(Run<Explained>),
}

/// Does the same with a run of any kind.
macro_rules! with_run {
    ($any:expr, |$run:ident| $body:expr) => {
        match $any {
            AnyRun::Search($run) => $body,
            AnyRun::Shard($run) => $body,
            AnyRun::Replay($run) => $body,
            AnyRun::Explain($run) => $body,
        }
    };
}

/// What outfold_run_next saw. Later versions add kinds only for runs that ask for them.
pub type OutfoldEventKind = u32;

/// Nothing happened within the timeout.
pub const OUTFOLD_EVENT_PENDING: OutfoldEventKind = 0;
pub const OUTFOLD_EVENT_PROGRESS: OutfoldEventKind = 1;
/// The run succeeded, and its results are ready.
pub const OUTFOLD_EVENT_DONE: OutfoldEventKind = 2;
/// The run waits for a call into its host. Only a run with a runtime or a provider's data has these.
pub const OUTFOLD_EVENT_REQUEST: OutfoldEventKind = 3;

#[repr(C)]
pub struct OutfoldEvent {
    pub kind: OutfoldEventKind,
    /// For progress: "COMPILE", "PLAN", "FIT_CV", "SELECT", "REFIT", "PREDICT" or "EXPLAIN", and otherwise "".
    /// The text is static.
    pub phase: *const c_char,
    /// For progress: the work `done` of the `total`. Both are 0 before the fits begin.
    pub done: u64,
    pub total: u64,
    /// For progress: the time left at the pace so far, or -1 while that is unknown.
    pub seconds_left: i64,
    /// For a request: the caller owns it, and must serve, complete, fail or release it.
    pub request: OutfoldRequest,
    /// For a request to a controller: its tasks, which live as long as it does. Any other request can only be served.
    pub tasks: *const OutfoldTask,
    pub tasks_len: usize,
}

unsafe fn start(
    runtime: OutfoldRuntime,
    job: *const c_char,
    inputs: *const OutfoldInput,
    inputs_len: usize,
) -> Result<AnyRun> {
    let (job, inputs): (JobSpec, _) = unsafe { (document(job, "job")?, self::inputs(inputs, inputs_len)?) };
    match job.shard.clone() {
        Some(shard) => Run::start_shard(shard, job, inputs, runtime.or_built_in()?).map(AnyRun::Shard),
        None => Run::start(job, inputs, runtime.or_built_in()?).map(AnyRun::Search),
    }
}

fn only_scored() -> Error {
    let hint = "Take its result from outfold_run_summary, and run the job with `merge`.";
    Error::validation("shard_not_merged", "a shard's run has no tables and no model", hint)
}

/// Starts the search that a `job` document describes, and returns at once. Drive it with outfold_run_next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_run_start(
    runtime: OutfoldRuntime,
    job: *const c_char,
    inputs: *const OutfoldInput,
    inputs_len: usize,
    out: *mut OutfoldRun,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe { give(out, error, || start(runtime, job, inputs, inputs_len).map(OutfoldRun::new)) }
}

/// Waits for the next event, at most for the timeout. Once the run has failed, each call returns its error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_run_next(
    run: OutfoldRun,
    timeout_ms: u32,
    out: *mut OutfoldEvent,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    let plain = |kind| OutfoldEvent {
        kind,
        phase: c"".as_ptr(),
        done: 0,
        total: 0,
        seconds_left: -1,
        request: OutfoldRequest { id: 0 },
        tasks: std::ptr::null(),
        tasks_len: 0,
    };
    let next = || {
        let run = run.get()?;
        match with_run!(&*run, |run| run.next(Duration::from_millis(timeout_ms.into()))) {
            Event::Pending => Ok(plain(OUTFOLD_EVENT_PENDING)),
            Event::Done => with_run!(&*run, |run| run.outcome().map(|_| plain(OUTFOLD_EVENT_DONE))),
            Event::Progress(Progress { phase, done, total, seconds_left }) => {
                let (phase, seconds_left) = (phase_name(phase).as_ptr(), seconds_left.map_or(-1, u64::cast_signed));
                Ok(OutfoldEvent { phase, done, total, seconds_left, ..plain(OUTFOLD_EVENT_PROGRESS) })
            }
            Event::Request(request) => {
                let (request, tasks, tasks_len) = OutfoldRequest::open(request);
                Ok(OutfoldEvent { request, tasks, tasks_len, ..plain(OUTFOLD_EVENT_REQUEST) })
            }
        }
    };
    unsafe { give(out, error, next) }
}

/// Asks a run to stop, from any thread, and returns at once. Unless it has ended, it then fails with `cancelled`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_run_cancel(run: OutfoldRun, error: *mut *mut c_char) -> OutfoldStatus {
    unsafe { guard(error, || run.get().map(|run| with_run!(&*run, |run| run.cancel()))) }
}

/// Starts a search and drives it to its end, serving every request on this thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_run(
    runtime: OutfoldRuntime,
    job: *const c_char,
    inputs: *const OutfoldInput,
    inputs_len: usize,
    out: *mut OutfoldRun,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe {
        give(out, error, || {
            let run = start(runtime, job, inputs, inputs_len)?;
            with_run!(&run, |run| run.finish().map(drop))?;
            Ok(OutfoldRun::new(run))
        })
    }
}

/// A report of a finished run. Its document is the `summary`, and its lines are the roles that the run used.
///
/// For a job with a `shard`, the document is the `shard_result`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_run_summary(
    run: OutfoldRun,
    out: *mut *mut c_char,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe {
        give(out, error, || match &*run.get()? {
            AnyRun::Search(run) => {
                let outcome = run.outcome()?;
                json(&Report { document: &outcome.summary, lines: outcome.lines() })
            }
            AnyRun::Shard(run) => json(&Report { document: &*run.outcome()?, lines: Vec::new() }),
            AnyRun::Replay(run) => {
                let report = &run.outcome()?.report;
                json(&Report { document: report, lines: report.lines() })
            }
            AnyRun::Explain(run) => {
                let Explained { summary, lines, .. } = &*run.outcome()?;
                json(&Report { document: summary, lines: lines.clone() })
            }
        })
    }
}

/// A finished run's "leaderboard", "oof" or "test" table, a replay's "result", or one that an explanation lists.
///
/// It is a stream of one record batch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_run_table(
    run: OutfoldRun,
    name: *const c_char,
    out: *mut FFI_ArrowArrayStream,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe {
        give(out, error, || {
            let name = text(name, "name")?;
            let tables: Vec<_> = match &*run.get()? {
                AnyRun::Search(run) => {
                    let outcome = run.outcome()?;
                    let always = [("leaderboard", outcome.leaderboard.clone()), ("oof", outcome.oof.clone())];
                    always.into_iter().chain(outcome.test.clone().map(|test| ("test", test))).collect()
                }
                AnyRun::Shard(_) => return Err(only_scored()),
                AnyRun::Replay(run) => run.outcome()?.table.iter().map(|table| ("result", table.clone())).collect(),
                AnyRun::Explain(run) => return run.outcome()?.table(name).map(stream_of),
            };
            let (_, table) = tables.iter().find(|table| table.0 == name).ok_or_else(|| {
                let hint = suggest(name, tables.iter().map(|table| table.0));
                Error::validation("unknown_table", format!("the run has no table `{name}`"), hint)
            })?;
            Ok(stream_of(table.clone()))
        })
    }
}

/// The refitted winner of a finished run. It may outlive the run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_run_model(
    run: OutfoldRun,
    out: *mut OutfoldModel,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    let none = || Error::validation("no_model", "the replay fitted no model", "Replay REFIT, without `dry_run`.");
    let model = || match &*run.get()? {
        AnyRun::Search(run) => Ok(run.outcome()?.model.clone()),
        AnyRun::Shard(_) => Err(only_scored()),
        AnyRun::Replay(run) => run.outcome()?.model.clone().ok_or_else(none),
        AnyRun::Explain(_) => Err(Error::validation("no_model", "an explanation has no model", "Read its tables.")),
    };
    unsafe { give(out, error, || model().map(OutfoldModel::new)) }
}

/// The report of a finished search: one HTML page in UTF-8, which needs no other file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_run_report(
    run: OutfoldRun,
    out: *mut OutfoldBytes,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    let report = || match &*run.get()? {
        AnyRun::Search(run) => install(None, || Ok(outfold_report::render(&*run.outcome()?))),
        _ => Err(Error::validation("no_report", "only a whole search has a report", "Read this run's summary.")),
    };
    unsafe { give(out, error, || report().map(|page| page.into_bytes().into())) }
}
