//! What runs a job: the built-in operators, and whatever hosts add.

use std::sync::Arc;

use outfold_data::Result;

use crate::artifact::ArtifactStore;
use crate::cache::PredictionCache;
use crate::controller::Controller;
use crate::host::{Host, Router, gate};
use crate::search::Outcome;

#[derive(Clone)]
pub struct Runtime {
    pub built_in: Arc<dyn Controller>,
    pub hosts: Vec<Arc<dyn Host>>,
    /// Serves the fitted state that hosts keep outside model files.
    pub artifact_store: Option<Arc<dyn ArtifactStore>>,
    /// Keeps the out-of-fold predictions that a stack is refitted on.
    pub prediction_cache: Option<Arc<dyn PredictionCache>>,
    /// Whether models may hold state in formats whose loading can run code.
    pub allow_code: bool,
    /// Renders the page that a run folder holds.
    pub report: Option<fn(&Outcome) -> String>,
}

impl Runtime {
    pub fn new(built_in: impl Controller + 'static) -> Self {
        Self {
            built_in: Arc::new(built_in),
            hosts: Vec::new(),
            artifact_store: None,
            prediction_cache: None,
            allow_code: false,
            report: None,
        }
    }

    /// Refuses manifests that contradict themselves or each other.
    pub fn check(&self) -> Result<()> {
        self.router(None).map(drop)
    }

    /// Runs `work` off this thread, which meanwhile makes any calls into hosts.
    pub fn drive<T: Send>(&self, threads: Option<usize>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        gate::drive(self.is_hosted(), threads, work)
    }

    /// Whether work must be coordinated by lanes, because it may wait on a host.
    pub(crate) fn is_hosted(&self) -> bool {
        !self.hosts.is_empty() || self.artifact_store.is_some() || self.prediction_cache.is_some()
    }

    pub(crate) fn router(&self, threads: Option<usize>) -> Result<Arc<Router>> {
        Router::new(self.built_in.clone(), &self.hosts, threads).map(Arc::new)
    }
}
