//! Work in the background, which the host's thread drives, watches and may cancel.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use outfold_data::{Error, Inputs, Result};

use crate::cache;
use crate::controller::Monitor;
use crate::folder::{RunFolder, Timing};
use crate::host::gate::{Gate, Request};
use crate::job::{Job, JobSpec};
use crate::progress::{Meter, Progress};
use crate::runtime::Runtime;
use crate::search::{self, Outcome, Shard, ShardResult};
use crate::threads;

/// Progress is reported at most this often.
const TICK: Duration = Duration::from_millis(50);

pub enum Event {
    Progress(Progress),
    /// A call that the host's thread must make or answer.
    Request(Request),
    /// Nothing happened within the timeout.
    Pending,
    /// The work has ended, and [`Run::outcome`] tells how.
    Done,
}

/// Dropping a run cancels it, and waits until it has stopped and released what it holds.
pub struct Run<T = Outcome> {
    monitor: Arc<Monitor>,
    meter: Arc<Meter>,
    outcome: Arc<OnceLock<Result<Arc<T>>>>,
    inbox: Mutex<Inbox>,
}

struct Inbox {
    /// None once the end has been seen.
    requests: Option<Receiver<Option<Request>>>,
    reported: Option<Progress>,
    /// None until the host is back from the last report, so that a slow one cannot starve the requests.
    next_report: Option<Instant>,
}

impl Run {
    pub fn start(spec: JobSpec, inputs: Inputs, runtime: Runtime) -> Result<Self> {
        spec.check_options(&["merge"])?;
        Self::spawn(runtime.is_hosted() || inputs.provided.is_some(), spec.threads, move |monitor, meter| {
            let folder = spec.out.as_deref().map(|path| RunFolder::claim(path, spec.force)).transpose()?;
            let started = Instant::now();
            let job = Job::prepare(&spec, &inputs, &runtime, monitor)?;
            drop(inputs);
            let load = started.elapsed().as_secs_f64();
            let journal = folder.as_ref().map(RunFolder::journal);
            let mut outcome = search::run(&job, spec.merge.as_deref(), journal.as_deref(), monitor, meter)?;
            let timing = Timing { load, search: started.elapsed().as_secs_f64() - load, resumed: outcome.resumed };
            cache::hand_over(&runtime, &outcome.caches)?;
            monitor.check()?;
            folder.map(|folder| folder.write(&job, &mut outcome, &timing)).transpose()?;
            Ok(outcome)
        })
    }
}

impl Run<ShardResult> {
    /// Scores one shard of the job's plan.
    pub fn start_shard(shard: Shard, spec: JobSpec, inputs: Inputs, runtime: Runtime) -> Result<Self> {
        spec.check_options(&["shard"])?;
        Self::spawn(runtime.is_hosted() || inputs.provided.is_some(), spec.threads, move |monitor, meter| {
            let job = Job::prepare(&spec, &inputs, &runtime, monitor)?;
            drop(inputs);
            search::run_shard(&job, &shard, monitor, meter)
        })
    }
}

impl<T: Send + Sync + 'static> Run<T> {
    /// Starts `work` on the workers, or if it is `hosted`, on lanes.
    pub(crate) fn spawn(
        hosted: bool,
        threads: Option<usize>,
        work: impl FnOnce(&Monitor, &Meter) -> Result<T> + Send + 'static,
    ) -> Result<Self> {
        let (sender, requests) = channel();
        let inbox =
            Mutex::new(Inbox { requests: Some(requests), reported: None, next_report: Some(Instant::now() + TICK) });
        let (monitor, meter, outcome) = (Arc::<Monitor>::default(), Arc::<Meter>::default(), Arc::new(OnceLock::new()));
        let gate = Gate { requests: sender, monitor: monitor.clone() };
        let pool = if hosted { Arc::new(gate.lanes(threads)?) } else { threads::lease(threads)? };
        let lease = (!hosted).then(|| pool.clone());
        let (own_meter, own_outcome) = (meter.clone(), outcome.clone());
        // A pool outlives its handle until its work is done.
        pool.spawn(move || {
            let result = catch_unwind(AssertUnwindSafe(|| work(&gate.monitor, &own_meter)));
            drop(lease);
            own_outcome.get_or_init(|| result.unwrap_or_else(|panic| Err(Error::panic(&*panic))).map(Arc::new));
            drop(own_outcome);
            drop(gate.requests.send(None));
        });
        Ok(Self { monitor, meter, outcome, inbox })
    }
}

impl<T> Run<T> {
    /// Waits at most `timeout` for a request, new progress or the end.
    pub fn next(&self, timeout: Duration) -> Event {
        loop {
            match self.receive(timeout) {
                Event::Request(request) if request.is_stale() => {}
                event => return event,
            }
        }
    }

    fn receive(&self, timeout: Duration) -> Event {
        let started = Instant::now();
        let inbox = &mut *self.inbox.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some(requests) = &inbox.requests {
            let now = Instant::now();
            let Some(until_report) = inbox.next_report.get_or_insert(now + TICK).checked_duration_since(now) else {
                inbox.next_report = None;
                let progress = self.meter.read();
                if inbox.reported.replace(progress) == Some(progress) {
                    continue;
                }
                return Event::Progress(progress);
            };
            match requests.recv_timeout(timeout.saturating_sub(now - started).min(until_report)) {
                Ok(Some(request)) => return Event::Request(request),
                Ok(None) | Err(RecvTimeoutError::Disconnected) => inbox.requests = None,
                Err(RecvTimeoutError::Timeout) if started.elapsed() >= timeout => return Event::Pending,
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        Event::Done
    }

    /// Serves every request on this thread until the end.
    pub fn finish(&self) -> Result<Arc<T>> {
        loop {
            match self.next(Duration::MAX) {
                Event::Request(request) => request.serve(),
                Event::Done => return self.outcome(),
                Event::Progress(_) | Event::Pending => {}
            }
        }
    }

    pub fn cancel(&self) {
        self.monitor.cancel();
    }

    /// The result, once [`next`](Self::next) has given [`Event::Done`].
    pub fn outcome(&self) -> Result<Arc<T>> {
        let not_done = || Error::validation("run_not_done", "the run has not ended", "Call `next` until it is done.");
        self.outcome.get().cloned().unwrap_or_else(|| Err(not_done()))
    }
}

impl<T> Drop for Run<T> {
    fn drop(&mut self) {
        self.cancel();
        // Dropping a request makes its call only if that is a release.
        while !matches!(self.next(Duration::MAX), Event::Done) {}
    }
}
