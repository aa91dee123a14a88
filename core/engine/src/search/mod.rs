//! Scores every candidate, chooses one, and scores the choosing itself.

mod cost;
mod evaluate;
mod evidence;
mod outcome;
mod plan;
mod shards;
mod tables;
mod work;

use std::path::Path;

use outfold_data::{Result, fingerprint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::evidence::Evidence;
pub use self::outcome::{Outcome, Summary};
pub use self::plan::{Overview, PlanReport, overview, plan};
pub use self::shards::{Shard, ShardResult, Stamp, run as run_shard};
pub use self::work::{Work, work};
use crate::controller::Monitor;
use crate::execute::{Roster, Schedule, ScopedFolds, Scopes, Trainer};
use crate::folds::{self, Design};
use crate::graph::{Graph, NodeId};
use crate::job::Job;
use crate::progress::{Meter, Phase};
use crate::score::{Assessment, Judge, Scorer};
use crate::settings::Settings;

/// What a result was made from. Equal `plan` fingerprints mean the same candidates on the same folds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fingerprints {
    pub search_space: String,
    pub folds: String,
    pub data_plan: String,
    pub plan: String,
}

impl Fingerprints {
    fn new(search_space: String, folds: String, data_plan: String, settings: &Settings) -> Self {
        let plan = fingerprint::of_document(&(&search_space, &folds, &data_plan, settings));
        Self { search_space, folds, data_plan, plan }
    }
}

/// Folds, with the way to pool their predictions.
struct Scoring {
    folds: ScopedFolds,
    assessment: Assessment,
}

struct Nest {
    outer: Scoring,
    /// Per outer fold.
    inner: Vec<Scoring>,
}

/// A job with its folds dealt and its work scheduled.
struct Search<'a> {
    job: &'a Job,
    roster: &'a Roster<'a>,
    scorer: Scorer<'a>,
    judge: Judge,
    design: Design<'a>,
    schedule: Schedule,
    scopes: Scopes,
    outer: Scoring,
    /// Absent when nesting is off, or there is nothing to choose between.
    nest: Option<Nest>,
    /// With one candidate nothing is chosen, so its own predictions on these folds are fair.
    lone: Option<Scoring>,
    monitor: &'a Monitor,
    meter: &'a Meter,
}

/// With the `results` of all its shards, no candidate is scored here. A `journal` file lets the search resume.
pub fn run(
    job: &Job,
    results: Option<&[ShardResult]>,
    journal: Option<&Path>,
    monitor: &Monitor,
    meter: &Meter,
) -> Result<Outcome> {
    meter.enter(Phase::Plan);
    let roster = job.roster(&job.data.dataset)?;
    let search = Search::new(job, &roster, monitor, meter)?;
    meter.enter(Phase::FitCv);
    let all: Vec<usize> = (0..job.space.candidates.len()).collect();
    let (findings, resumed) = match (results, journal.filter(|_| search.is_resumable())) {
        (Some(results), _) => (search.merge(results)?, 0),
        (None, Some(journal)) => search.resume(journal)?,
        (None, None) => (search.evaluate(&search.schedule, &all, false, None)?, 0),
    };
    meter.enter(Phase::Select);
    Ok(Outcome { resumed, ..search.conclude(findings)? })
}

impl<'a> Search<'a> {
    fn new(job: &'a Job, roster: &'a Roster<'a>, monitor: &'a Monitor, meter: &'a Meter) -> Result<Self> {
        let scorer = Scorer::new(roster, job.settings.level)?;
        let judge = Judge::new(&job.metric, roster.targets(), &job.router)?;
        let design = Design::new(&job.data.dataset, &job.settings, &job.router, monitor)?;
        let outputs: Vec<NodeId> = job.space.candidates.iter().map(|candidate| candidate.output).collect();
        let schedule = schedule(job, &job.space.graph, &outputs)?;

        let mut scopes = Scopes::new(roster, job.settings.seed);
        let outer = scopes.add_folds(design.outer.clone());
        let nesting = (job.nested() && outputs.len() > 1).then(|| design.nesting()).transpose()?.map(|nesting| {
            let outer = scopes.add_folds(nesting.outer);
            (outer, nesting.inner.into_iter().map(|inner| scopes.add_folds(inner)).collect::<Vec<_>>())
        });
        let lone = match (outputs.len(), design.spare_extremes) {
            (1, false) => Some(outer.clone()),
            (1, true) if job.nested() => Some(scopes.add_folds(design.few_folds()?)),
            _ => None,
        };
        scopes.add_stacking(&design, schedule.stack_depth())?;

        // Only now is it known what each scope predicts.
        let scoring = |folds: ScopedFolds| Ok(Scoring { assessment: scorer.assess_folds(&folds, &scopes)?, folds });
        let nest = |(outer, inner): (_, Vec<_>)| -> Result<Nest> {
            Ok(Nest { outer: scoring(outer)?, inner: inner.into_iter().map(scoring).collect::<Result<_>>()? })
        };
        let (outer, nest) = (scoring(outer)?, nesting.map(nest).transpose()?);
        let once =
            |folds: ScopedFolds| scorer.assess_once(&folds, &scopes).map(|assessment| Scoring { assessment, folds });
        let lone = lone.map(once).transpose()?;
        Ok(Self { job, roster, scorer, judge, design, schedule, scopes, outer, nest, lone, monitor, meter })
    }

    fn trainer<'g>(&'g self, graph: &'g Graph) -> Trainer<'g> {
        Trainer { graph, roster: self.roster, controller: &*self.job.router, monitor: self.monitor }
    }

    fn schedule_of(&self, candidates: &[usize]) -> Result<Schedule> {
        let space = &self.job.space;
        let outputs: Vec<NodeId> = candidates.iter().map(|&candidate| space.candidates[candidate].output).collect();
        schedule(self.job, &space.graph, &outputs)
    }

    fn fingerprints(&self) -> Fingerprints {
        let search_space = self.job.space.fingerprint.clone();
        let folds = folds::fingerprint(&self.design.outer);
        let data_plan = self.job.data.envelope.plan_fingerprint.clone();
        Fingerprints::new(search_space, folds, data_plan, &self.job.settings)
    }

    /// The folds whose predictions no choice has flattered.
    fn fair(&self) -> Option<&Scoring> {
        self.nest.as_ref().map(|nest| &nest.outer).or(self.lone.as_ref())
    }

    /// A candidate is judged on the outer folds, and inside each fold of the nest.
    fn n_verdicts(&self) -> usize {
        1 + self.nest.as_ref().map_or(0, |nest| nest.inner.len())
    }

    fn notes(&self) -> Vec<String> {
        [&self.job.data.notes, &self.job.space.notes, &self.design.notes].into_iter().flatten().cloned().collect()
    }
}

fn schedule(job: &Job, graph: &Graph, outputs: &[NodeId]) -> Result<Schedule> {
    let features = &job.data.dataset.features;
    // A table without gaps or categories is the same in every fold, so it can take the fast path.
    Schedule::new(graph, outputs, features, !job.data.adapters.is_identity_on(features), &*job.router)
}
