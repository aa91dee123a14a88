//! One controller of one host, and the making of its tasks.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use outfold_data::document::SCHEMA_VERSION;
use outfold_data::ids::number_as_met;
use outfold_data::{Block, Matrix, Result};

use super::gate::{self, Answer};
use super::{Action, Capability, ControllerManifest, Host, Lineage, NodeTask, Partition, Task, View, ViewHeader, held};
use crate::controller::{Params, Place, Supervision};

/// JSON numbers hold this many bits exactly.
const EXACT_BITS: u32 = 53;

static NEXT_TASK: AtomicU64 = AtomicU64::new(1);

pub struct Route {
    pub host: Arc<dyn Host>,
    pub manifest: ControllerManifest,
    id: Arc<str>,
    pub class_names: OnceLock<Arc<[String]>>,
    /// Held by the lane whose request is open, for a controller that takes one at a time.
    turn: Mutex<()>,
}

/// An operator at one place in a search.
#[derive(Clone)]
pub struct Assignment {
    pub route: Arc<Route>,
    pub operator: Arc<str>,
    pub params: Arc<Params>,
    pub place: Place,
    pub seed: u64,
    pub classes: Option<usize>,
}

/// Rows that are ready to go into tasks.
#[derive(Clone)]
pub struct Shown {
    pub header: ViewHeader,
    pub view: View,
}

impl Route {
    pub fn new(host: Arc<dyn Host>, manifest: ControllerManifest) -> Self {
        let id = manifest.controller_id.as_str().into();
        Self { host, id, class_names: OnceLock::new(), manifest, turn: Mutex::new(()) }
    }

    pub fn batch_size(&self) -> usize {
        self.manifest.max_tasks.map_or(1, usize::from)
    }

    /// An answer for each task. The call fails if the run cannot go on.
    pub fn send(&self, tasks: &[Task]) -> Result<Vec<Answer>> {
        let concurrent = self.manifest.can(Capability::ThreadSafe) || self.manifest.can(Capability::ProcessSafe);
        let mut all = Vec::with_capacity(tasks.len());
        tasks.iter().try_for_each(|task| task.header.check())?;
        let batches = tasks.chunks(self.batch_size());
        let answered = {
            let _turn =
                (!concurrent && gate::on_lane()).then(|| self.turn.lock().unwrap_or_else(PoisonError::into_inner));
            gate::invoke(&self.host, batches.clone(), concurrent)?
        };
        for (batch, answers) in batches.zip(answered) {
            let hint = "Give one result for each task, in the order of the tasks.";
            if answers.len() != batch.len() {
                return Err(batch[0].header.refuse(
                    "batch_size",
                    format_args!("{} results for {} tasks", answers.len(), batch.len()),
                    hint,
                ));
            }
            for (task, (result, _)) in
                batch.iter().zip(&answers).filter_map(|(task, answer)| Some((task, answer.as_ref().ok()?)))
            {
                let answered = result.header.lineage.task_id;
                if answered != task.header.lineage.task_id
                    && batch.iter().any(|other| other.header.lineage.task_id == answered)
                {
                    return Err(task.header.refuse("batch_order", format_args!("the result of task {answered}"), hint));
                }
            }
            all.extend(answers);
        }
        Ok(all)
    }

    pub fn send_one(&self, task: &Task) -> Answer {
        self.send(std::slice::from_ref(task))?.swap_remove(0)
    }

    /// Sends a task that is answered with values.
    pub fn values(&self, task: &Task) -> Result<Matrix> {
        task.header.values(self.send_one(task)?.0)
    }
}

impl Shown {
    pub fn of_blocks(blocks: &[Block], partition: Partition, place: Place) -> Result<Self> {
        let rows = blocks.first().map_or(0, |block| block.values.rows());
        let (held, local): (Vec<&Block>, Vec<&Block>) = blocks.iter().partition(|block| block.is_held());
        let features = match local[..] {
            [] => None,
            [only] => Some(only.values.clone()),
            _ => Some(Arc::new(Matrix::beside(&local.iter().map(|block| &*block.values).collect::<Vec<_>>()))),
        };
        let (pieces, _owners) = held::pieces(&held, partition, place)?;
        Ok(Self {
            header: ViewHeader { partition, first_row: 0, rows, pieces, units: None },
            view: View { features, _owners, ..View::default() },
        })
    }

    pub fn of_values(values: Matrix, partition: Partition) -> Self {
        let header = ViewHeader { partition, first_row: 0, rows: values.rows(), pieces: Vec::new(), units: None };
        Self { header, view: View { features: Some(Arc::new(values)), ..View::default() } }
    }

    #[must_use]
    pub fn labelled(mut self, supervision: &Supervision, reader: &ControllerManifest) -> Self {
        if reader.can(Capability::ReadsUnits) {
            let (distinct, units) = number_as_met(supervision.units.iter().copied());
            self.header.units = (distinct.len() < units.len()).then(|| units.into());
        }
        self.view.targets = Some(Arc::new(supervision.targets.clone()));
        self.view.weights = supervision.weights.as_deref().map(Arc::from);
        self
    }
}

impl Assignment {
    pub fn task(&self, action: Action, train: Option<Shown>, input: Option<Shown>) -> Task {
        let lineage = Lineage {
            task_id: NEXT_TASK.fetch_add(1, Ordering::Relaxed),
            node_id: self.place.node >> (u64::BITS - EXACT_BITS),
            fold_id: self.place.training_set as u64,
            seed: (self.seed >> 32) as u32,
        };
        let (train_header, train) = train.map(|shown| (shown.header, shown.view)).unzip();
        let first_row = train_header.as_ref().map_or(0, |header| header.rows as u64);
        let (input_header, input) = input.map(|shown| (ViewHeader { first_row, ..shown.header }, shown.view)).unzip();
        let header = NodeTask {
            schema_version: SCHEMA_VERSION,
            lineage,
            phase: self.place.phase,
            action,
            controller_id: self.route.id.clone(),
            operator: self.operator.clone(),
            params: self.params.clone(),
            classes: self.classes,
            class_names: self.route.class_names.get().cloned(),
            columns: None,
            state: None,
            backend: None,
            train: train_header,
            input: input_header,
            units: None,
        };
        Task { header, train: train.unwrap_or_default(), input: input.unwrap_or_default(), payload: None, _owner: None }
    }
}
