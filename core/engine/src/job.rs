//! A request for a search, and its data and candidates once they are checked.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use outfold_data::{DataSpec, Dataset, Error, Inputs, Level, Loaded, Reducer, Result, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::controller::Monitor;
use crate::execute::Roster;
use crate::folds::Design;
use crate::host::{BUILT_IN, Capability, Router, controller_of, provided};
use crate::language::{Pipeline, SearchSpace, compile};
use crate::metric::{Criterion, Metric};
use crate::runtime::Runtime;
use crate::search::{Shard, ShardResult};
use crate::settings::{Settings, Splitter};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PipelineSource {
    /// A YAML or JSON file.
    Path(PathBuf),
    /// YAML or JSON.
    Text(String),
    /// Lists and maps.
    Value(serde_json::Value),
}

/// What to run. Whatever is set here overrides the pipeline's own keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JobSpec {
    /// The default is a search suited to the data.
    pub pipeline: Option<PipelineSource>,
    pub data: DataSpec,
    pub metric: Option<Criterion>,
    pub level: Option<Level>,
    pub reducer: Option<Reducer>,
    pub one_standard_error: Option<bool>,
    pub nested: Option<bool>,
    pub seed: Option<u64>,
    pub split: Option<Splitter>,
    /// The default is one for each core. It never changes a result.
    pub threads: Option<usize>,
    /// The run folder. Without one, nothing is written.
    pub out: Option<PathBuf>,
    /// Replace a finished run in that folder.
    pub force: bool,
    /// For a plan: split it into at most this many shards.
    pub shards: Option<NonZero<usize>>,
    /// For a run: score only this shard of its plan, and give a `shard_result` instead of a summary.
    pub shard: Option<Shard>,
    /// For a run: take the scores from the results of all its plan's shards, in any order.
    pub merge: Option<Vec<ShardResult>>,
}

impl PipelineSource {
    pub fn read(&self) -> Result<Pipeline> {
        match self {
            Self::Path(path) => Pipeline::read(path),
            Self::Text(text) => Pipeline::parse(text, "pipeline"),
            Self::Value(value) => Pipeline::from_value(value.clone()),
        }
    }
}

impl JobSpec {
    /// Refuses options on shards that exclude each other, or that a call would ignore because it takes only `taken`.
    pub(crate) fn check_options(&self, taken: &[&str]) -> Result<()> {
        let options =
            [("shards", self.shards.is_some()), ("shard", self.shard.is_some()), ("merge", self.merge.is_some())];
        let given: Vec<&str> = options.into_iter().filter_map(|(name, given)| given.then_some(name)).collect();
        let message = match given[..] {
            [first, second, ..] => format!("`{first}` and `{second}` cannot stand together"),
            [only] if !taken.contains(&only) => format!("this call does not take `{only}`"),
            ["shard"] if self.out.is_some() => "a shard writes no run folder, so it takes no `out`".to_owned(),
            _ => return Ok(()),
        };
        let hint = "Plan with `shards`, run each shard with `shard`, and then run with `merge` and `out`.";
        Err(Error::validation("invalid_option", message, hint))
    }

    pub(crate) fn settings_over(&self, base: Settings) -> Settings {
        Settings {
            metric: self.metric.clone().or(base.metric),
            level: self.level.unwrap_or(base.level),
            reducer: self.reducer.clone().unwrap_or(base.reducer),
            one_standard_error: self.one_standard_error.unwrap_or(base.one_standard_error),
            nested: self.nested.or(base.nested),
            seed: self.seed.unwrap_or(base.seed),
            split: self.split.clone().or(base.split),
            ..base
        }
    }
}

/// Everything that a search needs, loaded and compiled.
pub struct Job {
    pub data: Loaded,
    /// The roles that the pipeline and the job declare.
    pub declared: DataSpec,
    pub space: Arc<SearchSpace>,
    pub settings: Settings,
    pub task: Task,
    pub metric: Criterion,
    pub runtime: Runtime,
    pub router: Arc<Router>,
}

impl Job {
    pub fn prepare(spec: &JobSpec, inputs: &Inputs, runtime: &Runtime, monitor: &Monitor) -> Result<Self> {
        let router = runtime.router(spec.threads)?;
        let pipeline = spec.pipeline.as_ref().map(PipelineSource::read).transpose()?;
        let settings =
            spec.settings_over(pipeline.as_ref().map(|pipeline| pipeline.settings().clone()).unwrap_or_default());
        let (mut roles, mut routed_by) = (spec.data.clone(), Vec::new());
        if let Some(pipeline) = &pipeline {
            roles = pipeline.data().overridden_by(&spec.data);
            roles.task = agreed_task(roles.task, pipeline.task(&*router)?)?;
            routed_by = pipeline.routed_by();
        }
        routed_by.extend(settings.reducer.weight_column().map(str::to_owned));
        if settings.holdout.is_some() && !inputs.test.is_empty() {
            let message = "the pipeline sets test data aside, and a test file is given too";
            return Err(Error::validation("two_test_sets", message, "Remove the first splitter, or the test file."));
        }

        let data = match &inputs.provided {
            None => outfold_data::load(&with_lone_source_named(inputs, &roles), &roles, &routed_by)?,
            Some(data) => {
                let stays = pipeline.as_ref().filter(|_| router.has_hosts()).map(|pipeline| {
                    |outline: &Dataset| {
                        let space = compile(pipeline, &*router, outline, settings.seed)?;
                        Ok(router.all_hosted_with(&space.graph, Capability::HoldsFeatures))
                    }
                });
                provided::load(data, (&roles, &routed_by), stays)?
            }
        };
        router.name_classes(&data.dataset);
        let task = data.dataset.targets.as_ref().map_or(Task::Regression, |targets| targets.task());
        settings.reducer.check(task)?;
        let metric = settings.metric.clone().unwrap_or(Criterion::BuiltIn(Metric::of_task(task)[0]));
        let pipeline = match pipeline {
            Some(pipeline) => pipeline,
            None => default_search(&data.dataset, task, &settings, &router, monitor)?,
        };
        let mut space = compile(&pipeline, &*router, &data.dataset, settings.seed)?;
        space.notes.extend(router.admit(&space.graph, &data.envelope.plan, data.dataset.cohort.weights.is_some())?);
        let space = Arc::new(space);
        Ok(Self { data, declared: roles, space, settings, task, metric, runtime: runtime.clone(), router })
    }

    pub fn roster<'a>(&'a self, dataset: &'a Dataset) -> Result<Roster<'a>> {
        Roster::new(dataset, &self.settings.reducer, &self.router)
    }

    /// The version of each controller that runs an operator of some candidate. outfold's own is always there.
    pub fn controllers(&self) -> BTreeMap<String, String> {
        let ids = self.space.graph.operators.iter().map(|operator| controller_of(&operator.name));
        let ids: BTreeSet<&str> = ids.chain([BUILT_IN]).collect();
        ids.into_iter().map(|id| (id.to_owned(), self.router.version_of(id).to_owned())).collect()
    }

    pub fn nested(&self) -> bool {
        self.settings.nested.unwrap_or(true)
    }
}

/// The name of a lone source's file must not reach the model, unless a selector refers to the source by it.
fn with_lone_source_named(inputs: &Inputs, roles: &DataSpec) -> Inputs {
    let mut inputs = inputs.clone();
    let is_referred_to = roles.features.iter().chain(&roles.ignore).any(|selector| selector.contains('='));
    if let ([only], false) = (&mut inputs.sources[..], is_referred_to) {
        only.name.get_or_insert_with(|| "data".to_owned());
    }
    inputs
}

fn agreed_task(declared: Option<Task>, of_models: Option<Task>) -> Result<Option<Task>> {
    if declared.zip(of_models).is_some_and(|(declared, of_models)| declared != of_models) {
        let hint = "Leave `task` out, or use models of that task.";
        return Err(Error::validation("task_mismatch", "`task` is not the task of the pipeline's models", hint));
    }
    Ok(declared.or(of_models))
}

/// Sized for the smallest training set that it will meet.
fn default_search(
    dataset: &Dataset,
    task: Task,
    settings: &Settings,
    router: &Router,
    monitor: &Monitor,
) -> Result<Pipeline> {
    let design = Design::new(dataset, settings, router, monitor)?;
    let inner = if settings.nested == Some(false) { Vec::new() } else { design.nesting()?.inner };
    let rows =
        |fold: &crate::folds::Fold| fold.train.ones().map(|sample| dataset.cohort.rows_of(sample as u32).len()).sum();
    let fewest_rows: usize =
        inner.iter().chain([&design.outer]).flat_map(|folds| folds.iter()).map(rows).min().unwrap_or(0);
    Pipeline::default_search(task, dataset, fewest_rows)
}
