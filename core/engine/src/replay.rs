//! Runs one phase of a saved bundle again.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use outfold_data::{Category, Error, Inputs, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bundle::{Archive, Bundle};
use crate::cache::{self, CacheFolder};
use crate::controller::Monitor;
use crate::execute::{Roster, Trainer};
use crate::folder::{CACHES, MODEL};
use crate::model::{Model, PredictOptions, refit, resolve_graph, training_data, training_design};
use crate::progress::{Meter, Phase};
use crate::run::Run;
use crate::runtime::Runtime;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplayRequest {
    /// A model file, or the folder of a run, which also has the caches of a stack.
    pub bundle: PathBuf,
    /// If it is given, any other bundle is refused.
    #[serde(default)]
    pub bundle_id: Option<String>,
    /// PREDICT, EXPLAIN or REFIT.
    pub phase: Phase,
    /// Check and load all that the phase needs, and fit and predict nothing.
    #[serde(default)]
    pub dry_run: bool,
    /// The column of sample ids in new data, if it is not the training data's.
    #[serde(default)]
    pub sample: Option<String>,
    /// The default is one for each core. It never changes a result.
    #[serde(default)]
    pub threads: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplayReport {
    pub bundle_id: String,
    pub plan_id: String,
    pub phase: Phase,
    pub dry_run: bool,
    pub n_samples: usize,
    /// The ids of the artifacts that were materialized.
    pub artifacts: Vec<String>,
    /// The keys of the caches that were verified.
    pub caches: Vec<String>,
    pub notes: Vec<String>,
}

/// A dry run gives only its report.
pub struct Replayed {
    pub report: ReplayReport,
    /// The predictions or the explanations.
    pub table: Option<RecordBatch>,
    /// The refitted model.
    pub model: Option<Arc<Model>>,
}

impl ReplayRequest {
    pub fn check(&self) -> Result<()> {
        if !matches!(self.phase, Phase::Predict | Phase::Explain | Phase::Refit) {
            let message = format!("{} cannot be replayed", serde_json::json!(self.phase));
            return Err(Error::new(
                Category::Replay,
                "unreplayable_phase",
                message,
                "Ask for PREDICT, EXPLAIN or REFIT.",
            ));
        }
        if self.phase == Phase::Refit && self.sample.is_some() {
            let message = "a refit reads its data with the roles of the model's run";
            return Err(Error::validation("invalid_option", message, "Leave `sample` out."));
        }
        Ok(())
    }

    pub fn check_against(&self, bundle: &Bundle) -> Result<()> {
        match self.bundle_id.as_ref().filter(|id| **id != bundle.bundle_id) {
            None => Ok(()),
            Some(id) => {
                let message = format!("the request is for bundle {id}, and this is {}", bundle.bundle_id);
                Err(Error::new(Category::Replay, "request_for_other_bundle", message, "Give that bundle's file."))
            }
        }
    }
}

impl ReplayReport {
    pub fn lines(&self) -> Vec<String> {
        let phase = format!("{:?}", self.phase).to_uppercase();
        let done = if self.dry_run { format!("Ready to replay {phase}") } else { format!("Replayed {phase}") };
        vec![
            format!("{done} on {} samples", self.n_samples),
            format!("Bundle: {}", self.bundle_id),
            format!("Artifacts materialized: {}", self.artifacts.len()),
            format!("Caches verified: {}", self.caches.len()),
        ]
    }
}

pub fn start(request: ReplayRequest, inputs: Inputs, runtime: Runtime) -> Result<Run<Replayed>> {
    request.check()?;
    if inputs.provided.is_some() && request.sample.is_some() {
        let message = "a provider's data has its own sample ids";
        return Err(Error::validation("invalid_option", message, "Leave `sample` out."));
    }
    if !inputs.test.is_empty() || (request.phase != Phase::Refit && inputs.labels.is_some()) {
        let message = "a replay takes no test data, and only a refit takes labels";
        return Err(Error::validation("invalid_option", message, "Give the sources alone."));
    }
    Run::spawn(runtime.is_hosted() || inputs.provided.is_some(), request.threads, move |monitor, meter| {
        meter.enter(request.phase);
        let file = if request.bundle.is_dir() { request.bundle.join(MODEL) } else { request.bundle.clone() };
        let archive = Arc::new(Archive::read(&file)?);
        request.check_against(&archive.bundle)?;
        let replay = Replay { request: &request, archive, inputs: &inputs, runtime: &runtime, monitor, meter };
        let replayed = if request.phase == Phase::Refit { replay.refit() } else { replay.apply() }?;
        monitor.check().map(|()| replayed)
    })
}

struct Replay<'a> {
    request: &'a ReplayRequest,
    archive: Arc<Archive>,
    inputs: &'a Inputs,
    runtime: &'a Runtime,
    monitor: &'a Monitor,
    meter: &'a Meter,
}

impl Replay<'_> {
    fn report(&self, n_samples: usize, notes: Vec<String>) -> ReplayReport {
        let bundle = &self.archive.bundle;
        let refits = self.request.phase == Phase::Refit;
        let caches = bundle.prediction_requirements.iter().filter(|_| refits);
        ReplayReport {
            bundle_id: bundle.bundle_id.clone(),
            plan_id: bundle.plan_id().to_owned(),
            phase: self.request.phase,
            dry_run: self.request.dry_run,
            n_samples,
            artifacts: bundle.artifacts.iter().filter(|_| !refits).map(|artifact| artifact.id.clone()).collect(),
            caches: caches.map(|required| required.cache.key.clone()).collect(),
            notes,
        }
    }

    /// PREDICT or EXPLAIN.
    fn apply(&self) -> Result<Replayed> {
        let model = Model::from_archive(self.archive.clone(), self.runtime, self.request.threads)?;
        let data = model.read_inputs(self.inputs, self.request.sample.as_deref())?;
        self.monitor.check()?;
        let (n_samples, mut notes) = (data.listing.len(), [model.notes(), data.notes.clone()].concat());
        let table = match self.request.phase {
            _ if self.request.dry_run => None,
            Phase::Explain => Some(model.contributions(&data.dataset, &data.listing, self.monitor, self.meter)?),
            _ => {
                let predicted = model.predicted(data, &PredictOptions::default())?;
                notes = predicted.notes;
                Some(predicted.table)
            }
        };
        Ok(Replayed { report: self.report(n_samples, notes), table, model: None })
    }

    fn refit(&self) -> Result<Replayed> {
        let Self { request, runtime, monitor, .. } = self;
        let bundle = &self.archive.bundle;
        let router = runtime.router(request.threads)?;
        let graph = resolve_graph(bundle, &router)?;
        let data = training_data(bundle, self.inputs)?;
        let mut notes = router.admit(&graph, &data.envelope.plan, data.dataset.cohort.weights.is_some())?;
        notes.extend(bundle.version_notes(&router));
        let design = training_design(bundle, &data.dataset, &router, monitor)?;
        let folder = CacheFolder::open(&request.bundle.join(CACHES), bundle)?;
        let caches = cache::fetch(bundle, runtime.prediction_cache.as_ref(), folder.as_ref())?;
        let roster = Roster::new(&data.dataset, &bundle.settings.reducer, &router)?;

        let mut model = None;
        if !request.dry_run {
            let trainer = Trainer { graph: &graph, roster: &roster, controller: &*router, monitor };
            let (fitted, _) = refit(trainer, &data, &design, bundle.settings.seed, Some(&caches))?;
            let refitted = Model::fitted(bundle.clone(), graph, fitted.states, router.clone(), runtime.allow_code);
            model = Some(Arc::new(refitted));
        }
        notes.extend(monitor.notes());
        Ok(Replayed { report: self.report(design.universe.count_ones(..), notes), table: None, model })
    }
}
