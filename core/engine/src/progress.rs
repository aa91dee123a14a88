//! How far a run has come.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Phase {
    #[default]
    Compile,
    Plan,
    FitCv,
    Select,
    Refit,
    Predict,
    Explain,
}

/// The time left is judged once the work has gone on for this long.
const SETTLED: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub phase: Phase,
    /// Models predicted on a training set so far, of `total`. Both are 0 before the fits begin.
    pub done: u64,
    pub total: u64,
    /// At the pace so far.
    pub seconds_left: Option<u64>,
}

/// Workers write it, and the host's thread reads it.
#[derive(Debug, Default)]
pub struct Meter {
    phase: Mutex<Phase>,
    done: AtomicU64,
    total: AtomicU64,
    began: OnceLock<Instant>,
}

impl Meter {
    pub fn enter(&self, phase: Phase) {
        *self.phase.lock().unwrap_or_else(PoisonError::into_inner) = phase;
    }

    pub fn expect(&self, work: u64) {
        self.began.get_or_init(Instant::now);
        self.total.fetch_add(work, Ordering::Relaxed);
    }

    pub fn advance(&self) {
        self.done.fetch_add(1, Ordering::Relaxed);
    }

    pub fn read(&self) -> Progress {
        let phase = *self.phase.lock().unwrap_or_else(PoisonError::into_inner);
        let (done, total) = (self.done.load(Ordering::Relaxed), self.total.load(Ordering::Relaxed));
        let spent = self.began.get().map(Instant::elapsed).filter(|&spent| spent >= SETTLED && done > 0);
        let left = |spent: Duration| (spent.as_secs_f64() * total.saturating_sub(done) as f64 / done as f64).ceil();
        Progress { phase, done, total, seconds_left: spent.map(|spent| left(spent) as u64) }
    }
}
