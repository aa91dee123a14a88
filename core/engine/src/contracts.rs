//! Every contract of the engine by name, with its JSON Schema and its validation.

use std::sync::Arc;

use outfold_data::contracts::{Validated, checked, plain, shape};
use outfold_data::document::{check_version, parse};
use outfold_data::{Category, Contract, Error, Result};
use serde_json::Value;

use crate::artifact::ArtifactRef;
use crate::bundle::Bundle;
use crate::cache::{CacheManifest, CacheRecord, Predictions, TensorMetadata};
use crate::graph::Graph;
use crate::host::{
    ControllerManifest, DataOutputProvenance, Host, NodeResult, NodeTask, Router, Task, TaskResult, check_manifests,
};
use crate::job::JobSpec;
use crate::language::{self, Catalogue, Pipeline};
use crate::metric::Criterion;
use crate::model::{Description, ExplainOptions, Explanation, PredictOptions};
use crate::oof::{FoldSetDocument, GivenFolds, JoinRequest};
use crate::process::{AdapterDescription, AdapterSpec, RequestFrame, ResponseFrame};
use crate::provenance::{ExportRequest, RunLineage};
use crate::replay::{ReplayReport, ReplayRequest};
use crate::search::{Overview, PlanReport, Shard, ShardResult, Summary, Work};
use crate::select::{ScoredCandidate, SelectionDecision, SelectionPolicy};

pub const CONTRACTS: &[Contract] = &[
    Contract::of::<Graph>("graph", |document, _| plain(document, Graph::validate)),
    Contract::of::<PlanReport>("plan", |document, _| {
        checked(document, PlanReport::check).map(|plan| Some(plan.fingerprints.plan))
    }),
    shape::<Overview>("plan_overview"),
    shape::<Work>("plan_work"),
    Contract::of::<Shard>("shard", |document, plan| {
        let shard = checked(document, Shard::check)?;
        plan.map(|plan| shard.check_against(&checked(plan, PlanReport::check)?)).transpose().map(|_| None)
    })
    .against("its `plan`"),
    Contract::of::<ShardResult>("shard_result", |document, shard| {
        let result = checked(document, ShardResult::check)?;
        shard.map(|shard| result.check_against(&parse(shard)?)).transpose().map(|_| None)
    })
    .against("its `shard`"),
    Contract::of::<RunLineage>("lineage", |document, bundle| {
        let lineage = checked(document, RunLineage::check)?;
        against(bundle, |bundle| lineage.check_against(bundle)).map(|()| None)
    })
    .against("its `bundle`"),
    Contract::of::<ExportRequest>("export_request", |document, _| plain(document, ExportRequest::check)),
    shape::<Summary>("summary"),
    shape::<Description>("model_description"),
    shape::<PredictOptions>("predict_options"),
    Contract::of::<ExplainOptions>("explain_options", |document, _| plain(document, ExplainOptions::check)),
    shape::<Explanation>("explanation"),
    shape::<Error>("error"),
    Contract::of::<ControllerManifest>("controller_manifest", |document, _| plain(document, ControllerManifest::check)),
    Contract::of::<Vec<ControllerManifest>>("controller_manifests", |document, _| {
        check_manifests(parse::<Vec<_>>(document)?.iter()).map(|()| None)
    }),
    Contract::of::<NodeTask>("node_task", |document, _| plain(document, NodeTask::check)),
    Contract::of::<NodeResult>("node_result", |document, task| {
        let result = checked(document, |result: &NodeResult| check_version(result.schema_version.into()))?;
        let admitted = task.map(|task| checked(task, NodeTask::check)?.admit(&result)).transpose();
        // In a run it is the controller that fails. Here a document is refused.
        admitted.map(|_| None).map_err(|error| error.in_category(Category::Validation))
    })
    .against("its `node_task`"),
    shape::<DataOutputProvenance>("data_output_provenance"),
    Contract::of::<AdapterSpec>("adapter_spec", |document, _| plain(document, AdapterSpec::check)),
    Contract::of::<AdapterDescription>("adapter_description", |document, _| plain(document, AdapterDescription::check)),
    Contract::of::<RequestFrame>("adapter_request", |document, _| plain(document, RequestFrame::check)),
    Contract::of::<ResponseFrame>("adapter_response", |document, _| plain(document, ResponseFrame::check)),
    Contract::of::<Bundle>("bundle", |document, _| Bundle::from_json(document).map(|bundle| Some(bundle.bundle_id))),
    Contract::of::<ArtifactRef>("artifact_ref", |document, _| plain(document, ArtifactRef::check)),
    Contract::of::<ReplayRequest>("replay_request", |document, bundle| {
        let request = checked(document, ReplayRequest::check)?;
        against(bundle, |bundle| request.check_against(bundle)).map(|()| None)
    })
    .against("a `bundle`"),
    shape::<ReplayReport>("replay_report"),
    shape::<CacheRecord>("cache_record"),
    Contract::of::<CacheManifest>("cache_manifest", |document, bundle| {
        let manifest = checked(document, CacheManifest::check)?;
        against(bundle, |bundle| manifest.check_against(bundle)).map(|()| None)
    })
    .against("a `bundle`"),
    Contract::of::<Predictions>("predictions", |document, bundle| {
        let predictions = checked(document, Predictions::check)?;
        against(bundle, |bundle| predictions.check_against(bundle)).map(|()| Some(predictions.record().cache_id))
    })
    .against("the `bundle` that it is a cache of"),
    shape::<TensorMetadata>("prediction_tensor_metadata"),
    Contract::of::<SelectionPolicy>("selection_policy", |document, _| plain(document, SelectionPolicy::check)),
    shape::<Vec<ScoredCandidate>>("scored_candidates"),
    Contract::of::<SelectionDecision>("selection_decision", |document, policy| {
        let policy = policy.map(|policy| checked(policy, SelectionPolicy::check)).transpose()?;
        parse::<SelectionDecision>(document)?.check(policy.as_ref()).map(|()| None)
    })
    .against("its `selection_policy`"),
    Contract::of::<FoldSetDocument>("fold_set", |document, _| GivenFolds::of_document(&parse(document)?).map(|_| None)),
    Contract::of::<JoinRequest>("oof_join_request", |document, _| {
        checked(document, JoinRequest::check)?.fold_set.as_ref().map(GivenFolds::of_document).transpose().map(|_| None)
    }),
];

fn against(bundle: Option<&Value>, check: impl FnOnce(&Bundle) -> Result<()>) -> Result<()> {
    bundle.map_or(Ok(()), |bundle| check(&Bundle::from_json(bundle)?))
}

/// The contracts that name operators, of which `C` has the built-in ones.
pub const fn with_operators<C: Catalogue>() -> [Contract; 2] {
    const HOSTS: &str = "the `controller_manifests` of the hosts whose operators it uses";
    let pipeline = Contract {
        name: "pipeline",
        schema: language::schema::<C>,
        context: Some(HOSTS),
        check: |document, hosts| {
            check_pipeline::<C>(&Pipeline::from_value(document.clone())?, &JobSpec::default(), hosts)
        },
    };
    let job = Contract::of::<JobSpec>("job", |document, hosts| {
        let job = checked(document, |job: &JobSpec| job.check_options(&["shards", "shard", "merge"]))?;
        job.shard.iter().try_for_each(Shard::check)?;
        job.merge.iter().flatten().try_for_each(ShardResult::check)?;
        job.pipeline.as_ref().map_or(Ok(None), |source| check_pipeline::<C>(&source.read()?, &job, hosts))
    });
    [pipeline, job.against(HOSTS)]
}

/// Gives the fingerprint of the search space, unless that depends on the data.
fn check_pipeline<C: Catalogue>(pipeline: &Pipeline, job: &JobSpec, manifests: Option<&Value>) -> Validated {
    let hosts: Arc<dyn Host> = Arc::new(Declared(
        manifests.map(|given| parse(given.get("controllers").unwrap_or(given))).transpose()?.unwrap_or_default(),
    ));
    let router = Router::new(Arc::new(C::default()), &[hosts], None)?;
    let settings = job.settings_over(pipeline.settings().clone());
    if let Some(task) = pipeline.task(&router)? {
        settings.reducer.check(task)?;
        if let Some(Criterion::BuiltIn(metric)) = settings.metric {
            metric.check(task)?;
        }
    }
    language::check(pipeline, &router, settings.seed)
}

/// Hosts that are known by their manifests alone, which is enough to resolve operators.
struct Declared(Vec<ControllerManifest>);

impl Host for Declared {
    fn manifests(&self) -> &[ControllerManifest] {
        &self.0
    }

    fn invoke(&self, tasks: &[Task]) -> Vec<Result<TaskResult>> {
        tasks.iter().map(|_| Err(Error::internal("validating a pipeline ran an operator"))).collect()
    }

    fn release(&self, _handle: u64) {}

    fn needs_host_thread(&self) -> bool {
        false
    }
}
