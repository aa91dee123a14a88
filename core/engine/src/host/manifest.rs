//! What a host declares about a controller.

use std::collections::BTreeMap;

use outfold_data::document::check_version;
use outfold_data::error::suggest;
use outfold_data::ids::check_identifier;
use outfold_data::plan::ModelInputSpec;
use outfold_data::{Error, Result, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::controller::{Kind, Params, Traits};
use crate::progress::Phase;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OperatorKind {
    Transform,
    Regressor,
    Classifier,
    Augmenter,
    Filter,
    Splitter,
    Metric,
    Aggregator,
}

impl OperatorKind {
    /// The kind of graph step, for the kinds that are steps.
    pub fn step(self) -> Option<Kind> {
        match self {
            Self::Transform => Some(Kind::Transform),
            Self::Regressor => Some(Kind::Model(Task::Regression)),
            Self::Classifier => Some(Kind::Model(Task::Classification)),
            Self::Augmenter => Some(Kind::Augmenter),
            Self::Filter => Some(Kind::Filter),
            Self::Splitter | Self::Metric | Self::Aggregator => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    /// The same task gives the same result, so a saved model must predict exactly as the fitted one.
    Deterministic,
    /// Several of its requests may be open at once. Without this or `process_safe`, they come one at a time.
    ThreadSafe,
    ProcessSafe,
    /// Models need it.
    EmitsPredictions,
    /// It answers `save` and `load`. Whatever is fitted in a refit needs it.
    EmitsArtifacts,
    /// It may take features that a stack made from predictions.
    ConsumesOofPredictions,
    /// It honours the weights of training rows. Without this, a weighted run refuses it.
    SampleWeights,
    /// It answers `invert`, so it can process targets.
    Invertible,
    /// It reads a host provider's views by handle, and answers transforms with a handle.
    HoldsFeatures,
    /// It splits training rows itself, so it is told their `units`.
    ReadsUnits,
    /// Its version and an operator's name and parameters fix each result, in any process. A run resumes only if
    /// every host says so.
    Resumable,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FitScope {
    /// Each output row depends on its input row alone. It gets no `fit`, and is applied once to all rows.
    Stateless,
    /// It is fitted on each training set.
    #[default]
    FoldTrain,
    /// It is fitted on all training rows only, so it cannot be cross-validated.
    FullTrain,
    /// It was fitted elsewhere. It gets no `fit`.
    InferenceOnly,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RngPolicy {
    #[default]
    UsesCoreSeed,
    IgnoresSeed,
    ExternallyDeterministic,
    /// The run's notes say that it cannot be repeated exactly.
    Nondeterministic,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ArtifactPolicy {
    /// `save` gives bytes, which go into the model file.
    #[default]
    Serializable,
    /// `save` gives a reference, and the host's artifact store turns it into a handle again.
    HostOnly,
}

/// The operator names that a controller takes. With none, it takes any name that no other controller does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Selectors {
    /// Whole names, bare or dotted.
    pub names: Vec<String>,
    pub prefixes: Vec<String>,
}

impl Selectors {
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.prefixes.is_empty()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name) || self.prefixes.iter().any(|prefix| name.starts_with(prefix))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ControllerManifest {
    pub schema_version: u32,
    pub controller_id: String,
    pub controller_version: String,
    pub operator_kind: OperatorKind,
    /// The lowest wins. The built-in operators have 0.
    #[serde(default = "after_the_built_in")]
    pub priority: i32,
    pub supported_phases: Vec<Phase>,
    #[serde(default)]
    pub capabilities: Vec<Capability>,
    #[serde(default)]
    pub operator_selectors: Selectors,
    /// The parameters that its operators take. If set, any other is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Vec<String>>,
    /// The same for single operators, by name. `a__b` counts as `a`. An operator that is listed here stands in for
    /// its built-in namesake when that lacks a parameter, or a parameter's setting.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub operator_parameters: BTreeMap<String, Vec<String>>,
    /// What the data plan must deliver.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data_requirements: Option<ModelInputSpec>,
    #[serde(default)]
    pub fit_scope: FitScope,
    #[serde(default)]
    pub rng_policy: RngPolicy,
    #[serde(default)]
    pub artifact_policy: ArtifactPolicy,
    /// The most tasks that it takes in one batch. Without it, they come singly.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tasks: Option<std::num::NonZeroUsize>,
}

fn after_the_built_in() -> i32 {
    100
}

impl ControllerManifest {
    pub fn can(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    pub fn supports(&self, phase: Phase) -> bool {
        self.supported_phases.contains(&phase)
    }

    /// Whether it has state to fit and save.
    pub fn learns(&self) -> bool {
        matches!(self.fit_scope, FitScope::FoldTrain | FitScope::FullTrain)
    }

    pub fn traits(&self) -> Option<Traits> {
        let kind = self.operator_kind.step()?;
        let stateless = kind == Kind::Transform && !self.learns();
        Some(Traits { kind, stateless, invertible: self.can(Capability::Invertible), ..Traits::default() })
    }

    pub fn check(&self) -> Result<()> {
        check_version(self.schema_version.into())?;
        check_identifier("controller", &self.controller_id)?;
        self.data_requirements.as_ref().map_or(Ok(()), ModelInputSpec::check)?;
        let trains = self.supports(Phase::FitCv) || self.supports(Phase::Refit);
        let kind = self.operator_kind.step();
        let keeps_state =
            kind.is_some_and(|kind| kind != Kind::Augmenter) && self.learns() && self.supports(Phase::Refit);
        let rules = [
            (self.supported_phases.is_empty(), "no_phases", "supports no phase", "List its `supported_phases`."),
            (
                self.can(Capability::Deterministic) && self.rng_policy == RngPolicy::Nondeterministic,
                "contradictory_determinism",
                "is both deterministic and not",
                "Remove the capability, or change `rng_policy`.",
            ),
            (
                self.fit_scope == FitScope::InferenceOnly && trains,
                "inference_only_trains",
                "is for inference only, yet supports a training phase",
                "Remove FIT_CV and REFIT, or change `fit_scope`.",
            ),
            (
                self.fit_scope == FitScope::FullTrain && self.supports(Phase::FitCv),
                "full_train_in_cv",
                "fits on all training rows, which would leak in FIT_CV",
                "Fit on the rows that each task gives, and declare `fold_train`.",
            ),
            (
                matches!(kind, Some(Kind::Model(_))) && !self.can(Capability::EmitsPredictions),
                "model_without_predictions",
                "is a model without `emits_predictions`",
                "Add the capability.",
            ),
            (
                keeps_state && !self.can(Capability::EmitsArtifacts),
                "refit_without_artifacts",
                "is refitted, yet lacks `emits_artifacts`",
                "Answer `save` and `load`, and add the capability.",
            ),
        ];
        match rules.into_iter().find(|&(broken, ..)| broken) {
            Some((_, code, fault, hint)) => Err(self.refuse(code, fault, hint)),
            None => Ok(()),
        }
    }

    pub(super) fn check_parameters(&self, operator: &str, params: &Params) -> Result<()> {
        let Some(known) = self.operator_parameters.get(operator).or(self.parameters.as_ref()) else { return Ok(()) };
        let takes = |name: &str| known.iter().any(|known| known == name || Some(&**known) == name.split("__").next());
        params.keys().find(|name| !takes(name)).map_or(Ok(()), |unknown| {
            let message = format!("{operator} has no parameter `{unknown}`");
            Err(Error::validation("unknown_parameter", message, suggest(unknown, known))
                .with("parameter", unknown.as_str()))
        })
    }

    pub(crate) fn refuse(&self, code: &str, fault: &str, hint: &str) -> Error {
        let id = &self.controller_id;
        Error::validation(code, format!("the controller `{id}` {fault}"), hint).with("controller_id", id.as_str())
    }
}
