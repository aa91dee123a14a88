//! What a search would do, without doing it.

use foldhash::HashMap;
use outfold_data::fingerprint::check_match;
use outfold_data::{DataPlan, Error, Inputs, Result, Roles, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cost::Fits;
use super::{Fingerprints, Search, Shard};
use crate::controller::Monitor;
use crate::execute::ScopeId;
use crate::folds::{self, Fold, Samples, all_samples};
use crate::graph::{Graph, NodeId};
use crate::host::gate;
use crate::job::{Job, JobSpec};
use crate::language::identify;
use crate::progress::{Meter, Phase};
use crate::runtime::Runtime;
use crate::settings::Settings;

/// The readable lines list this many candidates and folds.
const LISTED: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlanReport {
    pub task: Task,
    pub metric: String,
    pub roles: Roles,
    /// The steps from each source to what the models accept.
    pub data_plan: DataPlan,
    pub settings: Settings,
    pub n_variants: usize,
    pub n_folds: usize,
    /// The number of inner folds in each outer fold of the nested score.
    pub nested_folds: Vec<usize>,
    pub fits_needed: Fits,
    /// What fitting each candidate on its own would take.
    pub fits_unshared: Fits,
    pub fits_saved: u64,
    pub fingerprints: Fingerprints,
    pub notes: Vec<String>,
    pub candidates: Vec<PlannedCandidate>,
    /// Every sample, in canonical order.
    pub samples: Vec<String>,
    pub folds: Vec<PlannedFold>,
    pub graph: Graph,
    /// The graph's nodes in layers, each of which needs only earlier layers.
    pub levels: Vec<Vec<NodeId>>,
    /// The number of samples in each distinct training set.
    pub training_sets: Vec<usize>,
    pub schedule: Vec<ScheduledBatch>,
    /// If the job asks for `shards`.
    pub shards: Vec<Shard>,
}

/// The little of a plan that people read, and that it takes to hand out its shards.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Overview {
    pub n_variants: usize,
    pub fingerprints: Fingerprints,
    /// If the job asks for `shards`.
    pub shards: Vec<Shard>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlannedCandidate {
    pub variant: String,
    pub pipeline: String,
    pub output: NodeId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlannedFold {
    pub name: String,
    pub training_set: ScopeId,
    pub validation: Vec<String>,
    /// The samples that it neither validates nor trains on.
    pub unused: Vec<String>,
}

/// Model nodes that run together on some training sets, after every batch of an earlier stage.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScheduledBatch {
    pub phase: Phase,
    pub stage: usize,
    /// The node whose output the batch starts from.
    pub input: NodeId,
    pub models: Vec<NodeId>,
    pub training_sets: Vec<ScopeId>,
}

/// The whole plan, and its readable lines.
pub fn plan(spec: &JobSpec, inputs: &Inputs, runtime: &Runtime) -> Result<(PlanReport, Vec<String>)> {
    planned(spec, inputs, runtime, |search, shards, fits| search.report(shards, fits))
}

/// The same lines, without describing every candidate.
pub fn overview(spec: &JobSpec, inputs: &Inputs, runtime: &Runtime) -> Result<(Overview, Vec<String>)> {
    planned(spec, inputs, runtime, |search, shards, _| Overview {
        n_variants: search.job.space.candidates.len(),
        fingerprints: search.fingerprints(),
        shards,
    })
}

/// `document` is given the shards, and the fits with and without sharing.
pub(super) fn planned<T: Send + Sync + 'static>(
    spec: &JobSpec,
    inputs: &Inputs,
    runtime: &Runtime,
    document: fn(&Search, Vec<Shard>, [Fits; 2]) -> T,
) -> Result<(T, Vec<String>)> {
    spec.check_options(&["shards"])?;
    gate::drive(runtime.is_hosted() || inputs.provided.is_some(), spec.threads, || {
        let (monitor, meter) = (Monitor::default(), Meter::default());
        let job = Job::prepare(spec, inputs, runtime, &monitor)?;
        let roster = job.roster(&job.data.dataset)?;
        let search = Search::new(&job, &roster, &monitor, &meter)?;
        let shards = spec.shards.map_or(Vec::new(), |most| search.shards(most.get()));
        let fits = [search.fits_needed(), search.fits_unshared()];
        let lines = search.lines(&shards, fits);
        Ok((document(&search, shards, fits), lines))
    })
}

impl Search<'_> {
    fn report(&self, shards: Vec<Shard>, [fits_needed, fits_unshared]: [Fits; 2]) -> PlanReport {
        let Self { job, outer, .. } = self;
        let (graph, cohort) = (&job.space.graph, self.roster.cohort);
        let ids = |samples: &Samples| samples.ones().map(|sample| cohort.sample_ids[sample].clone()).collect();
        let folds = outer.folds.folds.iter().zip(&outer.folds.scopes).map(|(fold, &training_set)| PlannedFold {
            name: fold.name.clone(),
            training_set,
            validation: ids(&fold.validation),
            unused: ids(&others(all_samples(cohort), [&fold.train, &fold.validation])),
        });
        let candidates = job.space.candidates.iter().map(|candidate| PlannedCandidate {
            variant: candidate.variant.clone(),
            pipeline: graph.describe(candidate.output),
            output: candidate.output,
        });
        let schedule = self.schedule.stages.iter().enumerate().flat_map(|(stage, parts)| {
            parts.iter().flat_map(|part| &part.batches).map(move |batch| ScheduledBatch {
                phase: Phase::FitCv,
                stage,
                input: batch.anchor,
                models: batch.chains.iter().flat_map(|chain| chain.models.iter().copied()).collect(),
                training_sets: self.scopes.of_tiers(batch.tiers),
            })
        });
        PlanReport {
            task: job.task,
            metric: job.metric.name().to_owned(),
            roles: job.data.roles.clone(),
            data_plan: job.data.envelope.plan.clone(),
            settings: job.settings.clone(),
            n_variants: job.space.candidates.len(),
            n_folds: outer.folds.scopes.len(),
            nested_folds: self.nested_folds(),
            fits_needed,
            fits_unshared,
            fits_saved: fits_unshared.total().saturating_sub(fits_needed.total()),
            fingerprints: self.fingerprints(),
            notes: self.notes(),
            candidates: candidates.collect(),
            samples: cohort.sample_ids.clone(),
            folds: folds.collect(),
            graph: graph.clone(),
            levels: graph.levels(),
            training_sets: self.scopes.all.iter().map(|scope| scope.train.count_ones(..)).collect(),
            schedule: schedule.collect(),
            shards,
        }
    }

    fn nested_folds(&self) -> Vec<usize> {
        self.nest.iter().flat_map(|nest| &nest.inner).map(|inner| inner.folds.scopes.len()).collect()
    }

    fn lines(&self, shards: &[Shard], [needed, unshared]: [Fits; 2]) -> Vec<String> {
        let Job { data, space, metric, .. } = self.job;
        let mut lines = data.roles.lines();
        section(&mut lines, "Data plan".to_owned(), data.envelope.plan.describe().into_iter());
        let heading = format!("Candidates: {}, to be ranked by {}", space.candidates.len(), metric.name());
        section(&mut lines, heading, space.candidates.iter().map(|candidate| space.graph.describe(candidate.output)));
        let sizes = self.outer.folds.folds.iter().map(|fold| {
            let (train, validation) = (fold.train.count_ones(..), fold.validation.count_ones(..));
            format!("fold {}: {train} samples train, {validation} validate", fold.name)
        });
        section(&mut lines, format!("Folds: {}", sizes.len()), sizes);
        let nested = self.nested_folds();
        if let Some(inner) = nested.iter().max() {
            lines.push(format!("Nested score: {} outer folds, each choosing on {inner} inner folds", nested.len()));
        }
        if let Some(first) = shards.first() {
            let agreement = if first.exact { "bit for bit" } else { "to rounding" };
            let sizes = shards.iter().map(|shard| {
                format!(
                    "{shard}: {} candidates, {:.1}% of the estimated cost",
                    shard.n_candidates(),
                    100.0 * shard.share
                )
            });
            section(&mut lines, format!("Shards: {}, which give one process's result {agreement}", first.count), sizes);
        }
        let Fits { preprocessing, models } = needed;
        lines.push(String::new());
        lines.push(format!("Fits needed: {} ({preprocessing} preprocessing, {models} model)", needed.total()));
        lines.push(format!("Fits saved: {} of {}", unshared.total().saturating_sub(needed.total()), unshared.total()));
        lines.push(format!("Plan fingerprint: {}", self.fingerprints().plan));
        lines.extend(self.notes().iter().map(|note| format!("Note: {note}")));
        lines
    }
}

impl PlanReport {
    /// Computes each fingerprint again from the graph, the folds, the data plan and the settings.
    pub fn check(&self) -> Result<()> {
        let require = |holds: bool, fault: &str| {
            let refusal = || Error::validation("invalid_plan", format!("the plan {fault}"), "Plan the job again.");
            if holds { Ok(()) } else { Err(refusal()) }
        };
        let Self { graph, candidates, fingerprints: stated, .. } = self;
        graph.validate()?;
        self.data_plan.check()?;
        let predicts = |one: &PlannedCandidate| one.output < graph.nodes.len() && graph.gives_predictions(one.output);
        require(candidates.iter().all(predicts), "has a candidate that is no model of its graph")?;
        require(
            (self.n_variants, self.n_folds) == (candidates.len(), self.folds.len()),
            "miscounts its candidates or folds",
        )?;
        require(self.levels == graph.levels(), "has other levels than its graph")?;

        let hashes = graph.wide_hashes();
        let (variants, search_space) = identify(&candidates.iter().map(|one| hashes[one.output]).collect::<Vec<_>>());
        let folds = self.outer_folds();
        require(folds.is_some(), "has a fold with a sample that it does not list")?;
        let folds = folds::fingerprint(&folds.unwrap_or_default());
        let actual = Fingerprints::new(search_space, folds, self.data_plan.fingerprint(), &self.settings);
        check_match("search space", &stated.search_space, &actual.search_space)?;
        check_match("fold set", &stated.folds, &actual.folds)?;
        check_match("data plan", &stated.data_plan, &actual.data_plan)?;
        check_match("plan", &stated.plan, &actual.plan)?;
        require(candidates.iter().map(|one| &one.variant).eq(&variants), "misnames a variant")?;
        self.shards.iter().try_for_each(|shard| shard.check_against(self))
    }

    fn outer_folds(&self) -> Option<Vec<Fold>> {
        let positions: HashMap<&str, usize> = self.samples.iter().map(String::as_str).zip(0..).collect();
        let set = |ids: &[String]| {
            let mut samples = Samples::with_capacity(self.samples.len());
            ids.iter().try_for_each(|id| positions.get(&**id).map(|&sample| samples.insert(sample))).map(|()| samples)
        };
        let all = set(&self.samples)?;
        let fold = |fold: &PlannedFold| {
            let validation = set(&fold.validation)?;
            let train = others(all.clone(), [&validation, &set(&fold.unused)?]);
            Some(Fold { name: fold.name.clone(), train, validation })
        };
        self.folds.iter().map(fold).collect()
    }
}

fn others(mut all: Samples, taken: [&Samples; 2]) -> Samples {
    taken.into_iter().for_each(|taken| all.difference_with(taken));
    all
}

fn section(lines: &mut Vec<String>, heading: String, items: impl ExactSizeIterator<Item = String>) {
    let unlisted = items.len().saturating_sub(LISTED);
    lines.extend([String::new(), heading]);
    lines.extend(items.take(LISTED).map(|item| format!("  {item}")));
    lines.extend((unlisted > 0).then(|| format!("  and {unlisted} more")));
}
