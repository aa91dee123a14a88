//! How a search splits, scores and selects.

use outfold_data::{Level, Reducer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::controller::Params;
use crate::folds::NamedFold;
use crate::metric::Criterion;

/// The size of a validation set.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Share {
    Units(usize),
    Fraction(f64),
}

/// A way to deal units into folds. A `seed` of `None` means the run's seed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Splitter {
    /// Round-robin over the units, in id order or shuffled. Repeats are always shuffled.
    KFold {
        folds: usize,
        repeats: usize,
        shuffle: bool,
        stratified: bool,
        seed: Option<u64>,
    },
    /// Largest unit first, each into the smallest fold. Shuffling reorders units of equal size.
    GroupKFold {
        folds: usize,
        shuffle: bool,
        seed: Option<u64>,
    },
    LeaveOneOut,
    /// As `LeaveOneOut`, but refused when no group is declared.
    LeaveOneGroupOut,
    ShuffleSplit {
        splits: usize,
        test_size: Share,
        stratified: bool,
        seed: Option<u64>,
    },
    /// Consecutive blocks in time, each predicted from the past. `gap` and `test_size` count units.
    TimeSeries {
        splits: usize,
        gap: usize,
        test_size: Option<usize>,
    },
    /// One split that trains on the units that best span the features, and with `targets` (SPXY) the targets too.
    KennardStone {
        test_size: Share,
        targets: bool,
    },
    /// A host's splitter, which is given one row for each unit.
    Host {
        name: String,
        params: Params,
    },
    /// The caller's own folds, which may repeat or omit samples.
    Given {
        folds: Vec<NamedFold>,
    },
    /// The same in little room. Each fold is a digit for each sample, in the order of their ids: 1 trains,
    /// 2 validates, and 0 does neither.
    Sides {
        folds: Vec<String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The default is the first of the task's metrics.
    pub metric: Option<Criterion>,
    pub level: Level,
    /// How the predictions for a sample's rows become one.
    pub reducer: Reducer,
    /// Choose the first declared candidate within one standard error of the best.
    pub one_standard_error: bool,
    /// The default is on.
    pub nested: Option<bool>,
    pub seed: u64,
    /// A single split that sets test data aside before the search.
    pub holdout: Option<Splitter>,
    /// The default is the fold column, or else 5 shuffled folds, stratified for classes.
    pub split: Option<Splitter>,
    /// Splits each training set afresh for nesting and stacking, instead of reusing the outer folds.
    pub inner_cv: Option<Splitter>,
}
