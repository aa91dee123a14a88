//! Fitted state that a host holds, or gave as bytes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use outfold_data::{Block, Error, Features, Matrix, Result};

use super::route::{Assignment, Shown};
use super::{Action, ArtifactPolicy, Capability, Keeper, OperatorKind, Partition, Task, held};
use crate::artifact::{Artifact, Backend, Saved};
use crate::controller::{Fit, Fitted};
use crate::progress::Phase;

#[derive(Clone)]
enum State {
    Handle(u64, Keeper),
    Payload(Backend, Arc<[u8]>),
}

pub struct HostFitted {
    assignment: Assignment,
    /// One for each block that it takes apart. None if it learns nothing.
    states: Vec<State>,
    /// Tells its training rows from any others.
    trained_on: Weak<Matrix>,
    /// For each block, the number of columns in its first answer, which later ones must repeat.
    widths: Mutex<BTreeMap<usize, usize>>,
}

impl HostFitted {
    pub fn fit(assignment: Assignment, fit: Fit) -> Result<Self> {
        let mut fitted = Self {
            assignment,
            states: Vec::new(),
            trained_on: Arc::downgrade(&fit.features.blocks[0].values),
            widths: Mutex::default(),
        };
        let Self { assignment, .. } = &fitted;
        if !assignment.route.manifest.learns() {
            return Ok(fitted);
        }
        let partition = if fit.place.phase == Phase::FitCv { Partition::FoldTrain } else { Partition::FullTrain };
        let state = |blocks: &[Block]| {
            let train =
                Shown::of_blocks(blocks, partition, fit.place)?.labelled(fit.supervision, &assignment.route.manifest);
            let task = assignment.task(Action::Fit, Some(train), None);
            let hint = "Answer `fit` with a handle, or with a payload and its backend.";
            state_from(assignment, &task)?.ok_or_else(|| task.header.refuse("missing_state", "no state", hint))
        };
        fitted.states = fitted.wholes(fit.features).map(state).collect::<Result<_>>()?;
        Ok(fitted)
    }

    pub fn load(assignment: Assignment, artifacts: Vec<Artifact>) -> Result<Self> {
        let mut fitted = Self { assignment, states: Vec::new(), trained_on: Weak::new(), widths: Mutex::default() };
        for artifact in artifacts {
            fitted.states.push(match artifact {
                Artifact::Materialized { handle, owner, .. } => State::Handle(handle, owner),
                Artifact::Payload { backend, bytes } => {
                    let stored = State::Payload(backend, bytes);
                    state_from(
                        &fitted.assignment,
                        &with_state(fitted.assignment.task(Action::Load, None, None), Some(&stored)),
                    )?
                    .unwrap_or(stored)
                }
                Artifact::Elsewhere { location, .. } => return Err(location.needs_store()),
            });
        }
        Ok(fitted)
    }

    fn by_block(&self) -> bool {
        matches!(self.assignment.route.manifest.operator_kind, OperatorKind::Transform | OperatorKind::Augmenter)
    }

    /// The runs of blocks that it takes as one input.
    fn wholes<'a>(&self, features: &'a Features) -> std::slice::Chunks<'a, Block> {
        features.blocks.chunks(if self.by_block() { 1 } else { features.blocks.len() })
    }

    fn task(&self, action: Action, whole: usize, blocks: &[Block], trained: bool) -> Result<Task> {
        let mut assignment = self.assignment.clone();
        let learns = assignment.route.manifest.learns();
        let partition = match (assignment.place.phase, trained) {
            (Phase::FitCv, _) if !learns => Partition::All,
            (Phase::FitCv, true) => Partition::FoldTrain,
            (Phase::FitCv, false) => Partition::FoldValidation,
            (_, true) => Partition::FullTrain,
            (_, false) => {
                assignment.place.phase = if action == Action::Explain { Phase::Explain } else { Phase::Predict };
                Partition::Predict
            }
        };
        let state = self.states.get(whole);
        if learns && state.is_none() {
            return Err(outfold_data::Arrays::inconsistent(&assignment.operator));
        }
        Ok(with_state(
            assignment.task(action, None, Some(Shown::of_blocks(blocks, partition, assignment.place)?)),
            state,
        ))
    }

    fn apply_whole(&self, whole: usize, blocks: &[Block], trained: bool) -> Result<Block> {
        let route = &self.assignment.route;
        let mut task = self.task(Action::Apply, whole, blocks, trained)?;
        let stays_held = self.by_block() && blocks[0].is_held();
        let widths = || self.widths.lock().unwrap_or_else(PoisonError::into_inner);
        task.header.columns = match route.manifest.operator_kind {
            OperatorKind::Filter => Some(1),
            OperatorKind::Augmenter if !stays_held => Some(blocks[0].values.cols()),
            _ => task.header.classes.filter(|_| !self.by_block()).or_else(|| widths().get(&whole).copied()),
        };
        let (result, owned) = route.send_one(&task)?;
        if stays_held {
            task.header.admit(&result.header)?;
            let owned = owned.ok_or_else(|| {
                task.header.refuse("missing_handle", "no handle", "Answer held features with a handle.")
            })?;
            return Ok(held::output(&blocks[0].source, owned, &task.header));
        }
        let values = task.header.values(result)?;
        widths().insert(whole, values.cols());
        let keeps_axis = self.by_block() && values.cols() == blocks[0].values.cols();
        Ok(if keeps_axis { blocks[0].with_values(values) } else { Block::new(&blocks[0].source, values) })
    }
}

impl Fitted for HostFitted {
    fn apply(&self, features: &Features, _: Option<&Matrix>) -> Result<Features> {
        let trained = std::ptr::eq(self.trained_on.as_ptr(), Arc::as_ptr(&features.blocks[0].values))
            || self.assignment.route.manifest.operator_kind == OperatorKind::Augmenter;
        let blocks = self.wholes(features).enumerate().map(|(whole, blocks)| self.apply_whole(whole, blocks, trained));
        Ok(Features { blocks: blocks.collect::<Result<_>>()? })
    }

    fn invert(&self, values: &Matrix) -> Result<Matrix> {
        self.assignment.route.values(&self.task(Action::Invert, 0, &[Block::new("targets", values.clone())], false)?)
    }

    fn explain(&self, features: &Features) -> Option<Result<Matrix>> {
        let route = &self.assignment.route;
        route
            .manifest
            .supports(Phase::Explain)
            .then(|| route.values(&self.task(Action::Explain, 0, &features.blocks, false)?))
    }

    fn save(&self) -> Result<Saved> {
        let route = &self.assignment.route;
        let artifact = |state: &State| {
            if let State::Payload(backend, bytes) = state {
                return Ok(Artifact::Payload { backend: *backend, bytes: bytes.clone() });
            }
            if !route.manifest.can(Capability::EmitsArtifacts) {
                return Err(route.manifest.refuse(
                    "unsaveable_state",
                    "cannot save its state",
                    "Declare `emits_artifacts`.",
                ));
            }
            let task = with_state(self.assignment.task(Action::Save, None, None), Some(state));
            let (result, _) = route.send_one(&task)?;
            task.header.admit(&result.header)?;
            match (route.manifest.artifact_policy, result.header.backend, result.payload, result.header.location) {
                (ArtifactPolicy::Serializable, Some(backend), Some(bytes), None) => {
                    Ok(Artifact::Payload { backend, bytes: bytes.into() })
                }
                (ArtifactPolicy::HostOnly, Some(backend), None, Some(location)) => {
                    Ok(Artifact::Elsewhere { backend, location })
                }
                _ => Err(missing_artifact(&task)),
            }
        };
        self.states.iter().map(artifact).collect::<Result<_>>().map(Saved::Artifacts)
    }
}

fn missing_artifact(task: &Task) -> Error {
    let hint =
        "Give a backend, with a payload if the `artifact_policy` is `serializable`, and otherwise with a location.";
    task.header.refuse("missing_artifact", "no artifact of its policy", hint)
}

fn with_state(mut task: Task, state: Option<&State>) -> Task {
    match state.cloned() {
        Some(State::Handle(handle, owner)) => (task.header.state, task._owner) = (Some(handle), Some(owner)),
        Some(State::Payload(backend, bytes)) => (task.header.backend, task.payload) = (Some(backend), Some(bytes)),
        None => {}
    }
    task
}

fn state_from(assignment: &Assignment, task: &Task) -> Result<Option<State>> {
    let (result, owned) = assignment.route.send_one(task)?;
    task.header.admit(&result.header)?;
    Ok(match (owned, result.header.backend, result.payload) {
        (Some(owned), ..) => Some(State::Handle(owned.handle, owned)),
        (None, Some(backend), Some(bytes)) => Some(State::Payload(backend, bytes.into())),
        _ => None,
    })
}
