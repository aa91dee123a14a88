//! The execution bundle: all that it takes to predict, explain or refit again. It is the manifest of a model file.

mod archive;
mod check;
mod container;
mod training;

use std::collections::BTreeMap;

use outfold_data::{AdapterPlan, DataSpec, FittedAdapterManifest, Result, document, fingerprint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::archive::{Archive, MAX_FILE_BYTES};
pub use self::container::{Members, damaged};
pub use self::training::DataRequirement;
use crate::artifact::{ArtifactRef, Location};
use crate::cache::{CacheRecord, Predictions};
use crate::controller::Params;
use crate::graph::{Graph, Node, NodeId, Step};
use crate::host::{BUILT_IN, Router};
use crate::job::Job;
use crate::model::{Calibration, Description};
use crate::settings::Settings;

pub const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bundle {
    pub format_version: u64,
    /// The fingerprint of all the other fields.
    pub bundle_id: String,
    pub written_by: String,
    /// Its origin holds the fingerprints of the plan, and the leakage rules that were overridden.
    pub model: Description,
    /// The version of each controller that runs an operator.
    pub controllers: BTreeMap<String, String>,
    pub adapters: AdapterPlan,
    pub operators: Vec<StoredOperator>,
    /// The last gives the predictions.
    pub nodes: Vec<Node>,
    /// What the adapters learned, if there are any.
    pub fitted_adapters: Option<FittedAdapterManifest>,
    /// For each stack in order, the base models that it uses, by position.
    pub kept_bases: Vec<Vec<usize>>,
    /// In the order of their nodes and slots. A host's transform has one for each block that it takes.
    pub artifacts: Vec<ArtifactRef>,
    /// For each block of input, the training mean of each column. Explanations are measured from it.
    pub baseline: Vec<Vec<f64>>,
    /// The held-out errors that intervals come from. Absent where the winner was chosen with nesting off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calibration: Option<Calibration>,
    /// The member that tells where the training rows lie. Absent where they were too few, or stayed with a host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<Location>,
    /// The roles that were declared for the training data.
    pub roles: DataSpec,
    pub settings: Settings,
    pub data_requirement: DataRequirement,
    /// One for each base model of each stack.
    pub prediction_requirements: Vec<PredictionRequirement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StoredOperator {
    /// A host's is `<controller_id>::<name>`.
    pub name: String,
    pub params: Params,
}

impl StoredOperator {
    pub fn fingerprint(&self) -> String {
        fingerprint::of_document(self)
    }
}

/// Out-of-fold predictions that a refit needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PredictionRequirement {
    pub producer: NodeId,
    pub consumer: NodeId,
    pub cache: CacheRecord,
}

/// The way from a base model into a stack.
pub(crate) struct OofEdge {
    pub key: String,
    pub producer: NodeId,
    pub consumer: NodeId,
}

pub(crate) fn stacks(nodes: &[Node]) -> impl Iterator<Item = (NodeId, &[NodeId])> {
    let stacks = nodes.iter().enumerate().filter(|(_, node)| matches!(node.step, Step::Stack { .. }));
    stacks.map(|(id, node)| (id, node.inputs.get(1..).unwrap_or_default()))
}

pub(crate) fn oof_edges(nodes: &[Node]) -> impl Iterator<Item = OofEdge> {
    stacks(nodes).flat_map(|(consumer, bases)| {
        bases.iter().enumerate().map(move |(position, &producer)| OofEdge {
            key: format!("n{producer}.oof->n{consumer}.base{position}"),
            producer,
            consumer,
        })
    })
}

impl Bundle {
    /// All but what saving the fitted state adds.
    pub(crate) fn draft(
        job: &Job,
        model: Description,
        graph: &Graph,
        baseline: Vec<Vec<f64>>,
        caches: &[Predictions],
    ) -> Self {
        let operators = graph.operators.iter();
        let requirement = |(OofEdge { producer, consumer, .. }, cache): (OofEdge, &Predictions)| {
            PredictionRequirement { producer, consumer, cache: cache.record() }
        };
        Self {
            format_version: FORMAT_VERSION,
            bundle_id: String::new(),
            written_by: String::new(),
            model,
            controllers: BTreeMap::new(),
            adapters: job.data.adapters.clone(),
            operators: operators
                .map(|operator| StoredOperator { name: operator.name.clone(), params: operator.params.clone() })
                .collect(),
            nodes: graph.nodes.clone(),
            fitted_adapters: None,
            kept_bases: Vec::new(),
            artifacts: Vec::new(),
            baseline,
            calibration: None,
            domain: None,
            roles: job.declared.clone(),
            settings: job.settings.clone(),
            data_requirement: DataRequirement::of(&job.data),
            prediction_requirements: oof_edges(&graph.nodes).zip(caches).map(requirement).collect(),
        }
    }

    /// Reads and checks a bundle, as far as that needs no controller.
    pub fn from_json(manifest: &Value) -> Result<Self> {
        check::version(manifest)?;
        let bundle: Self = document::parse(manifest)?;
        fingerprint::check_match("bundle", &bundle.bundle_id, &Self::id_of(manifest))?;
        bundle.check().map(|()| bundle)
    }

    /// The id of a manifest as it is written, so that fields added to this type later change no old id.
    pub fn id_of(manifest: &Value) -> String {
        let fields = manifest.as_object().into_iter().flatten().filter(|(name, _)| *name != "bundle_id");
        fingerprint::of_document(&fields.collect::<BTreeMap<_, _>>())
    }

    /// Equal for the same candidates on the same folds.
    pub fn plan_id(&self) -> &str {
        &self.model.origin.fingerprints.plan
    }

    /// Tells of hosts whose version is not the recorded one. Built-in operators read every earlier state.
    pub(crate) fn version_notes(&self, router: &Router) -> Vec<String> {
        let changed = self.controllers.iter().filter(|(id, then)| *id != BUILT_IN && router.version_of(id) != *then);
        changed
            .map(|(id, then)| {
                format!("`{id}` is version {}, and the model was fitted by {then}.", router.version_of(id))
            })
            .collect()
    }
}
