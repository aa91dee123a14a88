//! The contract between the engine and whoever runs operators.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use outfold_data::{Arrays, Block, Category, Error, Features, Matrix, Result, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::artifact::Saved;
use crate::progress::Phase;

pub type Params = Map<String, Value>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Features to features, block by block.
    #[default]
    Transform,
    /// Features to one block of predictions: a column per target, or a probability per class.
    Model(Task),
    /// Features to perturbed features of the same shape. Only copies of training rows pass through it.
    Augmenter,
    /// Features, or targets, to one column that is 1 for a flagged row and 0 otherwise.
    Filter,
}

/// What the planner may assume about an operator.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Traits {
    pub kind: Kind,
    /// Each output row depends on its input row alone, so one application serves every fold.
    pub stateless: bool,
    /// It flags a row by that row's own target, so it can judge training rows only.
    pub reads_own_target: bool,
    /// It can be undone, so it can process targets.
    pub invertible: bool,
    /// The parameter whose values all share one fit.
    pub path: Option<String>,
}

/// An operator under its canonical name, with every parameter filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Operator {
    pub name: String,
    pub params: Params,
    pub traits: Traits,
}

impl Operator {
    /// Equal for operators that differ only along their path.
    pub fn family(&self) -> String {
        let off_path = self.params.iter().filter(|(name, _)| Some(*name) != self.traits.path.as_ref());
        off_path.fold(self.name.clone(), |key, (name, value)| format!("{key} {name}={value}"))
    }
}

/// How operators talk back during a run.
#[derive(Debug, Default)]
pub struct Monitor {
    notes: Mutex<BTreeSet<String>>,
    stopped: OnceLock<Error>,
}

impl Monitor {
    /// Tells the user something. Equal notes are told once, so leave out what varies between fits.
    pub fn note(&self, note: String) {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner).insert(note);
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    pub fn cancel(&self) {
        self.stop(Error::new(Category::Runtime, "cancelled", "the run was cancelled", "Start it again."));
    }

    /// Ends the run. The first cause given is the one that it reports.
    pub fn stop(&self, cause: Error) {
        self.stopped.get_or_init(|| cause);
    }

    /// Fails once the run is stopped. Long loops call it several times a second.
    pub fn check(&self) -> Result<()> {
        self.stopped.get().map_or(Ok(()), |cause| Err(cause.clone()))
    }
}

/// Where in a search a fit belongs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub phase: Phase,
    /// The hash of the node and everything upstream of it.
    pub node: u64,
    pub training_set: usize,
}

/// The labels of some training rows.
#[derive(Clone, Debug, Default)]
pub struct Supervision {
    /// A row per training row: the targets, or one class index.
    pub targets: Matrix,
    /// The number of classes in the whole dataset. Some may be absent from these rows.
    pub classes: Option<usize>,
    pub weights: Option<Vec<f64>>,
    /// The unit of each row, for an operator that splits its training rows again.
    pub units: Vec<u32>,
}

/// One fit. It holds training rows and nothing else.
#[derive(Clone, Copy)]
pub struct Fit<'a> {
    pub operator: &'a Operator,
    pub features: &'a Features,
    pub supervision: &'a Supervision,
    pub seed: u64,
    pub place: Place,
    pub monitor: &'a Monitor,
}

/// A controller's handle on fitted state. Dropping it releases the state.
pub trait Fitted: Send + Sync {
    /// The output that the operator's [`Kind`] names. Only an operator that reads its own target gets `targets`.
    fn apply(&self, features: &Features, targets: Option<&Matrix>) -> Result<Features>;

    /// Undoes [`apply`](Self::apply) on a single block.
    fn invert(&self, values: &Matrix) -> Result<Matrix>;

    /// What each feature adds to each row's prediction, from a model that can tell.
    fn explain(&self, _features: &Features) -> Option<Result<Matrix>> {
        None
    }

    /// One row, from a PLS model: the importance of each of its columns in the projection.
    fn vip(&self) -> Option<Matrix> {
        None
    }

    fn save(&self) -> Result<Saved>;
}

/// A fitted operator.
pub type Trained<'a> = (&'a Operator, &'a dyn Fitted);

/// A fitted linear model, with the transforms before it and the steps that process its targets.
#[derive(Clone, Copy)]
pub struct TrainedChain<'a> {
    pub steps: &'a [Trained<'a>],
    pub model: Trained<'a>,
    pub target_steps: &'a [Trained<'a>],
    /// One row of input, for its shape.
    pub example: &'a Features,
}

/// The end of a chain as one function of a row, with every linear step folded into the model's coefficients.
pub struct Folded {
    /// So many leading steps are left out, and run as usual.
    pub skipped: usize,
    /// From this step on, the chain is linear.
    pub linear_from: usize,
    /// A row for each target or class, on the input of that step. For classes they give scores, not probabilities.
    pub coefficients: Matrix,
    pub intercepts: Vec<f64>,
    /// The widths of the blocks that it takes, and of its output.
    pub widths: (Vec<usize>, usize),
    /// Takes the blocks of a row side by side. It uses no other thread.
    pub predict: RowFunction,
}

pub type RowFunction = Box<dyn Fn(&[f64], &mut [f64]) + Send + Sync>;

/// One training set and the rows to predict from it, as ascending indices into a batch's features.
#[derive(Clone, Debug)]
pub struct Split {
    pub train: Vec<u32>,
    pub supervision: Supervision,
    pub predict: Vec<u32>,
    /// Its number within the search.
    pub training_set: usize,
    pub seed: u64,
}

/// Transforms in order, then models of one [family](Operator::family).
#[derive(Clone, Debug)]
pub struct Chain<'a> {
    pub steps: Vec<&'a Operator>,
    pub models: Vec<&'a Operator>,
    pub seed: u64,
}

/// Every chain on every split, over the same features.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub features: &'a Features,
    pub chains: &'a [Chain<'a>],
    pub splits: &'a [Split],
    pub monitor: &'a Monitor,
}

/// Takes, for a chain and a split by index, each model's predictions for the split's `predict` rows.
pub type Deliver<'a> = &'a (dyn Fn(usize, usize, Vec<Result<Matrix>>) + Sync);

/// The seed of a fit, from the seeds of its upstream chain and of its training set.
pub fn fit_seed(chain: u64, training_set: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&chain.to_le_bytes(), training_set)
}

/// The work on features that domain flags and explanations need.
pub trait Diagnostics {
    /// Whether a transform gives scores on a few axes, and so hides how a row departs from them.
    fn projects(&self, transform: &Operator) -> bool;

    /// Writes a band of channels in each row of `out`, from that row's donor, so that it joins the row's others.
    fn splice(&self, rows: &Matrix, band: Range<usize>, donors: &[u32], out: &mut Matrix);

    /// Learns where rows lie, with limits that about a share `risk` of the rows of other units exceed.
    ///
    /// `units` numbers each row's unit from 0. Rows that are too few, or all alike, have no domain.
    fn survey(&self, rows: &Block, units: &[u32], risk: f64) -> Option<Arrays>;

    /// For each row, T² and Q over their limits. The domain is untrusted.
    fn distances(&self, domain: &Arrays, rows: &Matrix) -> Result<Matrix>;
}

pub trait Controller: Send + Sync {
    /// Finds an operator by bare name, alias or dotted path, checks its parameters and fills in their defaults.
    ///
    /// An error about one parameter names it in `context.parameter`.
    fn resolve(&self, name: &str, params: &Params) -> Result<Operator>;

    /// The kind of the named operator, whatever its parameters.
    fn kind_of(&self, name: &str) -> Result<Kind>;

    fn fit(&self, fit: Fit) -> Result<Box<dyn Fitted>>;

    /// The inverse of [`Fitted::save`]. What was saved is untrusted.
    fn load(&self, operator: &Operator, saved: Saved) -> Result<Box<dyn Fitted>>;

    /// How many of the last `steps` before `model` belong in its batch, on input of so many blocks.
    ///
    /// The engine runs the others itself, once for all the chains that share them.
    fn absorbs(&self, steps: &[&Operator], model: &Operator, blocks: usize) -> usize;

    /// Whether the chains of this model are computed together, so that their rounding depends on their batch.
    fn couples(&self, _model: &Operator) -> bool {
        false
    }

    /// Delivers once for each chain and split, in any order, what fitting each step in turn would predict.
    ///
    /// A fit that fails is delivered as an error. The call itself fails only when the run cannot go on.
    fn invoke_batch(&self, batch: Batch, deliver: Deliver) -> Result<()>;

    /// Makes a chain quick to predict with, if it can.
    fn fold(&self, _chain: TrainedChain) -> Option<Folded> {
        None
    }

    fn diagnostics(&self) -> &dyn Diagnostics;

    /// Orders `count` units, each standing at the mean of its rows, by the Kennard-Stone rule: the two furthest
    /// apart, then always the one furthest from those before it. With `targets` (a row per feature row), by SPXY.
    fn spread_order(
        &self,
        features: &Features,
        targets: Option<&Matrix>,
        unit_of_row: &[u32],
        count: usize,
        monitor: &Monitor,
    ) -> Result<Vec<u32>>;
}
