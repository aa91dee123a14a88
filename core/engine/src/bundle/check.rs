//! What a bundle must meet before any part of it is used.

use std::collections::BTreeSet;

use outfold_data::ids::check_unique;
use outfold_data::{Category, Error, Result, Task};
use serde_json::Value;

use super::{Bundle, FORMAT_VERSION, oof_edges, stacks};
use crate::artifact::{ArtifactRef, Backend, KeptBy};
use crate::execute::stored_operators;
use crate::graph::Step;
use crate::host::{BUILT_IN, controller_of};

/// Joins of joins could double the columns at every node.
const MAX_INPUT_COPIES: usize = 4096;

pub fn version(manifest: &Value) -> Result<()> {
    match manifest["format_version"].as_u64() {
        Some(version) if version != FORMAT_VERSION => {
            let message =
                format!("the model file has format version {version}, and this outfold reads version {FORMAT_VERSION}");
            let error = Error::new(Category::Compatibility, "unsupported_format", message, "Upgrade outfold.");
            Err(error.with("format_version", version))
        }
        _ => Ok(()),
    }
}

pub fn require(holds: bool, code: &str, fault: impl std::fmt::Display) -> Result<()> {
    let hint = "Use the model file as its run wrote it.";
    if holds { Ok(()) } else { Err(Error::new(Category::Bundle, code, format!("the bundle {fault}"), hint)) }
}

impl Bundle {
    pub(super) fn check(&self) -> Result<()> {
        let input = &self.model.input;
        input.check()?;
        self.model.reducer.check(self.task())?;
        let agrees = self.settings.reducer == self.model.reducer && self.settings.seed == self.model.origin.seed;
        require(agrees, "settings_mismatch", "has settings that are not its model's")?;
        let allowed = &self.model.origin.allowed;
        let recorded = BTreeSet::from_iter(&self.roles.allow) == BTreeSet::from_iter(allowed);
        require(recorded, "unrecorded_override", "records other overrides than its roles make")?;
        require(self.baseline.len() == input.blocks().count(), "baseline_mismatch", "lacks a baseline for a block")?;
        let calibrated = self.calibration.iter().all(|calibration| calibration.suits(input.targets.len()));
        require(calibrated, "calibration_mismatch", "has errors that are not a sorted list for each target")?;
        let adapts = self.fitted_adapters.is_some() != self.adapters.is_empty();
        require(adapts, "adapters_mismatch", "has fitted adapters that are not those of its plan")?;

        let used: BTreeSet<&str> = self.operators.iter().map(|operator| controller_of(&operator.name)).collect();
        let listed = self.controllers.keys().map(String::as_str).eq(used);
        require(listed, "controllers_mismatch", "lists other controllers than its operators need")?;
        self.check_stacks()?;
        self.check_width()?;
        self.check_artifacts()
    }

    pub(crate) fn task(&self) -> Task {
        if self.model.input.classes.is_some() { Task::Classification } else { Task::Regression }
    }

    fn check_stacks(&self) -> Result<()> {
        let fits = |((_, bases), kept): ((_, &[_]), &Vec<usize>)| {
            kept.is_sorted_by(|a, b| a < b) && kept.last().is_some_and(|&last| last < bases.len())
        };
        let kept =
            stacks(&self.nodes).count() == self.kept_bases.len() && stacks(&self.nodes).zip(&self.kept_bases).all(fits);
        require(kept, "stack_mismatch", "keeps base models that its stacks do not have")?;
        let required =
            self.prediction_requirements.iter().map(|one| (one.cache.key.clone(), one.producer, one.consumer));
        let edges = oof_edges(&self.nodes).map(|edge| (edge.key, edge.producer, edge.consumer));
        require(required.eq(edges), "oof_edges_mismatch", "requires other predictions than its stacks take")
    }

    fn check_width(&self) -> Result<()> {
        let mut copies: Vec<usize> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let mut inputs = node.inputs.iter().map(|&input| copies.get(input).copied().unwrap_or(1));
            let own = match node.step {
                Step::Join { .. } => inputs.sum(),
                Step::Model { .. } | Step::Stack { with_features: false, .. } => 1,
                _ => inputs.next().unwrap_or(1),
            };
            let fault = format_args!("joins more than {MAX_INPUT_COPIES} copies of its input");
            require(own <= MAX_INPUT_COPIES, "graph_too_wide", fault)?;
            copies.push(own);
        }
        Ok(())
    }

    fn check_artifacts(&self) -> Result<()> {
        check_unique("duplicate_artifact", "artifact", self.artifacts.iter().map(|artifact| &*artifact.id))?;
        check_unique("duplicate_artifact_uri", "artifact member", self.archived().map(|artifact| &*artifact.uri))?;
        let ordered = self.artifacts.is_sorted_by_key(|artifact| (artifact.node, artifact.slot));
        require(ordered, "artifact_order", "lists its artifacts out of order")?;
        let fingerprints: Vec<String> = self.operators.iter().map(|operator| operator.fingerprint()).collect();
        for artifact in &self.artifacts {
            artifact.check()?;
            let refuse_unless = |holds, code, fault: &str| {
                require(holds, code, format_args!("has the artifact `{}`, {fault}", artifact.id))
            };
            let slot =
                self.nodes.get(artifact.node).and_then(|node| stored_operators(&node.step).get(artifact.slot).copied());
            let Some(operator) = slot.filter(|&operator| operator < self.operators.len()) else {
                return refuse_unless(false, "unexpected_artifact", "which no node takes");
            };
            let controller = controller_of(&self.operators[operator].name);
            let own = artifact.controller_id == controller;
            refuse_unless(own, "artifact_controller_mismatch", "which is another controller's")?;
            let same = artifact.params_fingerprint == fingerprints[operator];
            refuse_unless(same, "artifact_params_mismatch", "which was fitted with other parameters")?;
            let readable = controller != BUILT_IN
                || (artifact.backend, artifact.kept_by) == (Backend::Safetensors, KeptBy::Archive);
            refuse_unless(readable, "artifact_backend_mismatch", "which no built-in operator reads")?;
        }
        Ok(())
    }

    /// The artifacts that are members of the model file.
    pub(super) fn archived(&self) -> impl Iterator<Item = &ArtifactRef> {
        self.artifacts.iter().filter(|artifact| artifact.kept_by == KeptBy::Archive)
    }
}
