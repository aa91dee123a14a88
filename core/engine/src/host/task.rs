//! What a host is asked, what it answers, and the check of one against the other.

use std::sync::Arc;

use foldhash::HashMap;
use outfold_data::document::check_version;
use outfold_data::{Category, Error, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Piece;
use crate::artifact::{Backend, Location};
use crate::controller::Params;
use crate::progress::Phase;

/// What a task asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Fit on `train`. Answer with the state: a handle, or a payload and its backend.
    Fit,
    /// Fit a model on `train`, and answer with its predictions for `input`. No state is kept.
    FitPredict,
    /// Answer with a row for each row of `input`: new features, predictions, or one flag.
    Apply,
    /// Undo `apply` on `input`.
    Invert,
    /// Answer with a row for each row of `input`, holding what each feature adds to its prediction.
    Explain,
    /// Answer with the state as a payload and its backend, or with its location.
    Save,
    /// Answer with a handle on the state in the payload, or with nothing to be given the payload each time.
    Load,
    /// `input` has a row for each unit. Answer with a column for each fold: 1 trains, 2 validates, 0 does neither.
    Split,
    /// `input` holds predictions and their truth. Answer with one number.
    Score,
    /// `input` holds predictions, and `units` says whose. Answer with a row for each unit, and name them in `rows`.
    Aggregate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Partition {
    FoldTrain,
    FoldValidation,
    FullTrain,
    Predict,
    /// Every row, for an operator that learns nothing.
    All,
}

/// Which task this is. A result repeats it. Each number fits in a JSON number exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lineage {
    pub task_id: u64,
    /// Stands for the operator and everything upstream of it, and so for the variants that share them.
    pub node_id: u64,
    /// The training set.
    pub fold_id: u64,
    /// For whatever is random in this task.
    pub seed: u32,
}

/// The task that made the features of a view.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DataOutputProvenance {
    pub controller_id: String,
    pub phase: Phase,
    pub lineage: Lineage,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ViewHeader {
    pub partition: Partition,
    /// A number for each row, unique within the task.
    pub first_row: u64,
    pub rows: usize,
    /// Features that the host holds. They come before those that travel with the task.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pieces: Vec<Piece>,
    /// For a controller that `reads_units`: the unit of each training row, if any two rows share one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub units: Option<Arc<[u32]>>,
}

/// The part of a task that is not numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeTask {
    pub schema_version: u32,
    pub lineage: Lineage,
    pub phase: Phase,
    pub action: Action,
    pub controller_id: Arc<str>,
    pub operator: Arc<str>,
    pub params: Arc<Params>,
    /// For classes: targets hold indices below this, and predictions have this many columns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub classes: Option<usize>,
    /// What those indices stand for, in a search or a refit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class_names: Option<Arc<[String]>>,
    /// The number of columns that the answer's values must have, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub columns: Option<usize>,
    /// The handle that `fit` or `load` answered with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<u64>,
    /// The format of the task's payload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<Backend>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub train: Option<ViewHeader>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<ViewHeader>,
    /// For `aggregate`: the unit of each input row, numbered from 0 in ascending order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub units: Option<Vec<u32>>,
}

/// The numbers of one view, with a row for each of its rows.
#[derive(Clone, Default)]
pub struct View {
    pub features: Option<Arc<Matrix>>,
    /// Only with training rows, units to split and predictions to score.
    pub targets: Option<Arc<Matrix>>,
    pub weights: Option<Arc<[f64]>>,
    /// Keeps the handles of the pieces alive.
    pub(super) _owners: Vec<super::Keeper>,
}

#[derive(Clone)]
pub struct Task {
    pub header: NodeTask,
    pub train: View,
    pub input: View,
    /// The state, where that is bytes and not a handle.
    pub payload: Option<Arc<[u8]>>,
    /// Keeps the state's handle alive.
    pub(super) _owner: Option<super::Keeper>,
}

/// The part of a result that is not numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeResult {
    pub schema_version: u32,
    pub lineage: Lineage,
    /// Fitted state, or features that stay with the host. The engine releases it once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handle: Option<u64>,
    /// The number of each row of the values. Without it, they are in the order of the input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<Vec<u64>>,
    /// The format of the payload, or of what is at the location.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<Backend>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

#[derive(Clone, Debug)]
pub struct TaskResult {
    pub header: NodeResult,
    pub values: Option<Matrix>,
    pub payload: Option<Vec<u8>>,
}

impl NodeTask {
    pub(super) fn refuse(&self, code: &str, fault: impl std::fmt::Display, hint: &str) -> Error {
        let (controller, task) = (&*self.controller_id, self.lineage.task_id);
        let message = format!("the controller `{controller}` answered task {task} ({}) with {fault}", self.operator);
        Error::new(Category::Controller, code, message, hint).with("controller_id", controller).with("task_id", task)
    }

    /// Refuses a task that would show an operator more than its phase allows.
    pub fn check(&self) -> Result<()> {
        check_version(self.schema_version.into())?;
        let allowed = if self.phase == Phase::FitCv { Partition::FoldTrain } else { Partition::FullTrain };
        match &self.train {
            Some(view) if view.partition != allowed => {
                let message = format!("task {} would fit on rows that are not its training rows", self.lineage.task_id);
                Err(Error::validation(
                    "fit_view_leaks",
                    message,
                    "Fit on `fold_train` in FIT_CV, and on `full_train` in REFIT.",
                ))
            }
            _ => Ok(()),
        }
    }

    /// The order in which to take the rows of a result, if that is not as they come.
    pub fn admit(&self, result: &NodeResult) -> Result<Option<Vec<u32>>> {
        check_version(result.schema_version.into())?;
        let (asked, given) = (self.lineage, result.lineage);
        let mismatches = [
            (asked.node_id != given.node_id, "result_for_other_variant", "a result for another node or variant"),
            (asked.fold_id != given.fold_id, "result_for_other_fold", "a result for another fold"),
            (asked.seed != given.seed, "result_for_other_seed", "a result for another seed"),
            (asked.task_id != given.task_id, "result_for_other_task", "a result for another task"),
        ];
        if let Some((_, code, fault)) = mismatches.into_iter().find(|&(differs, ..)| differs) {
            return Err(self.refuse(code, fault, "Copy the task's lineage into its result."));
        }
        if result.handle.is_some() && !matches!(self.action, Action::Fit | Action::Load | Action::Apply) {
            return Err(self.refuse(
                "unexpected_handle",
                "a handle",
                "Answer only `fit`, `load` and `apply` with handles.",
            ));
        }
        if let Some(units) = &self.units {
            let in_order =
                result.rows.as_ref().is_some_and(|rows| rows.iter().copied().eq(0..self.unit_count(units) as u64));
            let hint = "Give a row for each unit in ascending order, and list the units in `rows`.";
            return if in_order {
                Ok(None)
            } else {
                Err(self.refuse("aggregation_order", "other units, or another order", hint))
            };
        }
        result.rows.as_deref().map(|rows| self.order_of(rows)).transpose()
    }

    fn unit_count(&self, units: &[u32]) -> usize {
        units.last().map_or(0, |&last| last as usize + 1)
    }

    fn order_of(&self, rows: &[u64]) -> Result<Vec<u32>> {
        let numbers = |view: &Option<ViewHeader>| {
            view.as_ref().map_or(0..0, |view| view.first_row..view.first_row + view.rows as u64)
        };
        let hint = "Answer for each row of the input, once.";
        if let Some(row) = rows.iter().find(|row| numbers(&self.train).contains(row)) {
            return Err(self.refuse(
                "training_rows_as_validation",
                format_args!("a prediction for training row {row}"),
                hint,
            ));
        }
        let positions: HashMap<u64, u32> = rows.iter().copied().zip(0..).collect();
        let order: Option<Vec<u32>> = numbers(&self.input).map(|row| positions.get(&row).copied()).collect();
        order
            .filter(|order| order.len() == rows.len())
            .ok_or_else(|| self.refuse("result_rows", "other rows than its input's", hint))
    }

    /// The result's values in the order of the input, once they have the shape that the task asks for.
    pub(super) fn values(&self, result: TaskResult) -> Result<Matrix> {
        let order = self.admit(&result.header)?;
        let rows = match (self.action, &self.units) {
            (Action::Score, _) => 1,
            (_, Some(units)) => self.unit_count(units),
            _ => self.input.as_ref().map_or(0, |view| view.rows),
        };
        let hint = "Answer with a row for each row asked, and the columns that the task states.";
        let values = result.values.ok_or_else(|| self.refuse("missing_values", "no values", hint))?;
        if values.rows() != rows || values.cols() != self.columns.unwrap_or(values.cols().max(1)) {
            let columns = self.columns.map_or("any".to_owned(), |columns| columns.to_string());
            let fault = format!("{} x {} values instead of {rows} x {columns}", values.rows(), values.cols());
            return Err(self.refuse("result_shape", fault, hint));
        }
        // Like a built-in fit that breaks down, this fails its candidate and not the run.
        if self.action != Action::Score && !values.values().iter().all(|value| value.is_finite()) {
            let message = format!("{} gave a value that is not finite", self.operator);
            return Err(Error::data("non_finite_result", message, "Check the operator's parameters and its input."));
        }
        Ok(order.map(|order| values.take_rows(&order)).unwrap_or(values))
    }
}
