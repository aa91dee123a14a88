//! Fold sets, and the rules that every one of them obeys.

mod design;
mod split;

use fixedbitset::FixedBitSet;
use outfold_data::{Cohort, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use design::{Design, Nesting};

/// A set of samples, by their index in the cohort.
pub type Samples = FixedBitSet;

pub fn all_samples(cohort: &Cohort) -> Samples {
    let mut all = Samples::with_capacity(cohort.n_samples());
    all.insert_range(..);
    all
}

pub fn samples_of(cohort: &Cohort, indices: impl IntoIterator<Item = u32>) -> Samples {
    let mut samples = Samples::with_capacity(cohort.n_samples());
    samples.extend(indices.into_iter().map(|sample| sample as usize));
    samples
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fold {
    pub name: String,
    pub train: Samples,
    pub validation: Samples,
}

impl Fold {
    /// Validates on some samples and trains on the rest of `universe`.
    fn holding_out(name: String, validation: Samples, universe: &Samples) -> Self {
        let mut train = universe.clone();
        train.difference_with(&validation);
        Self { name, train, validation }
    }
}

/// A fold by sample ids, as users give it and as plans export it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NamedFold {
    pub train: Vec<String>,
    pub validation: Vec<String>,
}

/// Folds that have passed the leakage rules.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FoldSet(Vec<Fold>);

impl FoldSet {
    /// Refuses folds that are empty, reach outside `universe`, or put a unit on both sides.
    pub fn new(folds: Vec<Fold>, cohort: &Cohort, universe: &Samples) -> Result<Self> {
        let refuse = |code, fold: &Fold, fault: String, hint| {
            Error::validation(code, format!("fold {} {fault}", fold.name), hint).with("fold", fold.name.as_str())
        };
        if folds.is_empty() {
            return Err(Error::validation("empty_fold", "there are no folds", "Give at least one fold."));
        }
        let id = |sample: usize| cohort.sample_ids[sample].as_str();
        let mut validated_in_unit = vec![None; cohort.n_units()];
        for fold in &folds {
            for (side, samples) in [("training", &fold.train), ("validation", &fold.validation)] {
                if samples.is_clear() {
                    return Err(refuse("empty_fold", fold, format!("has no {side} samples"), "Use fewer folds."));
                }
                if let Some(outside) = samples.difference(universe).next() {
                    let fault = format!("uses sample `{}`, which is held out from it", id(outside));
                    return Err(refuse("fold_outside_training", fold, fault, "Split the training samples only."));
                }
            }
            if let Some(both) = fold.train.intersection(&fold.validation).next() {
                let fault = format!("both trains and validates on sample `{}`", id(both));
                return Err(refuse("fold_overlap", fold, fault, "Put each sample on one side of a fold."));
            }
            fold.validation.ones().for_each(|sample| validated_in_unit[cohort.units[sample] as usize] = Some(sample));
            for trained in fold.train.ones() {
                if let Some(validated) = validated_in_unit[cohort.units[trained] as usize] {
                    let (trained, validated) = (id(trained), id(validated));
                    let fault = format!("trains on `{trained}` and validates on `{validated}`, which are one unit");
                    let hint = "Keep the samples of a group, and copies of a row, on one side of each fold.";
                    return Err(refuse("fold_splits_unit", fold, fault, hint));
                }
            }
            fold.validation.ones().for_each(|sample| validated_in_unit[cohort.units[sample] as usize] = None);
        }
        Ok(Self(folds))
    }

    /// Every sample that some fold validates.
    pub fn validated(&self) -> Samples {
        let mut validated = Samples::new();
        self.iter().for_each(|fold| validated.union_with(&fold.validation));
        validated
    }

    /// Whether no sample is validated twice, and each fold trains on all the rest of `universe`.
    fn hold_out_in_turn(&self, universe: &Samples) -> bool {
        let size = universe.count_ones(..);
        self.iter().map(|fold| fold.validation.count_ones(..)).sum::<usize>() == self.validated().count_ones(..)
            && self.iter().all(|fold| fold.train.union_count(&fold.validation) == size)
    }

    /// Whether each sample of `universe` is validated once, by a fit on all the other folds.
    fn partitions(&self, universe: &Samples) -> bool {
        self.hold_out_in_turn(universe) && self.validated().count_ones(..) == universe.count_ones(..)
    }
}

/// The same for the same folds, whatever their order.
pub fn fingerprint(folds: &[Fold]) -> String {
    let digest = |samples: &Samples| xxhash_rust::xxh3::xxh3_128(bytemuck::cast_slice(samples.as_slice()));
    let mut sides: Vec<String> =
        folds.iter().map(|fold| format!("{:x}/{:x}", digest(&fold.train), digest(&fold.validation))).collect();
    sides.sort_unstable();
    outfold_data::fingerprint::of_document(&sides)
}

impl std::ops::Deref for FoldSet {
    type Target = [Fold];

    fn deref(&self) -> &[Fold] {
        &self.0
    }
}
