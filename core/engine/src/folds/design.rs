//! Which folds a search selects on, nests on and stacks on.

use std::collections::BTreeSet;

use outfold_data::error::quote_some;
use outfold_data::{Cohort, Dataset, Error, Result, Targets};

use super::split::Dealer;
use super::{Fold, FoldSet, Samples, all_samples};
use crate::controller::Monitor;
use crate::host::Router;
use crate::settings::{Settings, Splitter};

const DEFAULT_FOLDS: usize = 5;
/// Nesting costs the square of the number of folds.
const MAX_NESTED_FOLDS: usize = 10;
/// The notes name this many folds that lack a class.
const MAX_NOTED_FOLDS: usize = 10;

pub struct Design<'a> {
    dealer: Dealer<'a>,
    inner_cv: Option<Splitter>,
    /// The gap of a split in time, whose inner folds must train on the past too.
    time_gap: Option<usize>,
    /// Whether the outer folds also serve as inner folds.
    reusable: bool,
    /// Whether they are the user's own, and so may keep apart what no role shows, such as sites or batches.
    are_given: bool,
    /// Whether they train on the extreme samples, and so validate only those that are easy to predict.
    pub spare_extremes: bool,
    /// The samples that the search and the refit may use.
    pub universe: Samples,
    /// The samples set aside to test the final model.
    pub holdout: Option<Samples>,
    /// The folds that candidates are ranked on.
    pub outer: FoldSet,
    pub notes: Vec<String>,
}

/// The outer folds of the nested score, each with the inner folds that choose its candidate.
pub struct Nesting {
    pub outer: FoldSet,
    pub inner: Vec<FoldSet>,
}

impl<'a> Design<'a> {
    pub fn new(dataset: &'a Dataset, settings: &Settings, router: &'a Router, monitor: &'a Monitor) -> Result<Self> {
        let dealer = Dealer { dataset, router, monitor, seed: settings.seed };
        let cohort = &dataset.cohort;
        let mut notes = Vec::new();
        let (universe, holdout) = match &settings.holdout {
            None => (all_samples(cohort), None),
            Some(splitter) => match &*dealer.split(splitter, &all_samples(cohort))? {
                [only] => (only.train.clone(), Some(only.validation.clone())),
                several => {
                    let message = format!("the holdout gives {} splits instead of one", several.len());
                    return Err(Error::validation("invalid_holdout", message, "Set its `n_splits` to 1."));
                }
            },
        };
        let splitter = settings.split.clone().unwrap_or_else(|| match cohort.times {
            Some(_) => Splitter::TimeSeries { splits: DEFAULT_FOLDS, gap: 0, test_size: None },
            None => shuffled(dataset, DEFAULT_FOLDS),
        });
        let outer = match &cohort.folds {
            Some(column) => dealer.by_column(column, &universe)?,
            None => dealer.split(&splitter, &universe)?,
        };
        let time_gap = match splitter {
            _ if cohort.folds.is_some() => None,
            Splitter::TimeSeries { gap, .. } => Some(gap),
            Splitter::Given { .. } | Splitter::Sides { .. } => gap_in_time(cohort, &outer),
            _ => None,
        };
        if cohort.folds.is_some() && settings.split.is_some() {
            notes.push("The fold column replaces the pipeline's splitter.".to_owned());
        }
        if cohort.times.is_some() {
            notes.push(match time_gap {
                Some(_) => "Each fold is predicted from earlier units only.".to_owned(),
                None => "The folds do not follow the time column; TimeSeriesSplit would.".to_owned(),
            });
        }
        if time_gap.is_some()
            && settings.inner_cv.as_ref().is_some_and(|inner| !matches!(inner, Splitter::TimeSeries { .. }))
        {
            let message = "the outer folds follow time, but `inner_cv` would train on the future";
            return Err(Error::validation(
                "inner_cv_ignores_time",
                message,
                "Remove `inner_cv`, or use TimeSeriesSplit.",
            ));
        }
        let unvalidated = universe.difference_count(&outer.validated());
        if unvalidated > 0 {
            notes.push(format!(
                "No fold validates {unvalidated} of the samples. They train, but have no prediction or score."
            ));
        }
        let stratified = cohort.folds.is_none() && matches!(splitter, Splitter::KFold { stratified: true, .. });
        notes.extend(class_shortfalls(dataset, &universe, &outer, stratified));
        let reusable = outer.len() <= MAX_NESTED_FOLDS && outer.partitions(&universe);
        let are_given = cohort.folds.is_some()
            || matches!(splitter, Splitter::Given { .. } | Splitter::Sides { .. } | Splitter::Host { .. });
        let spare_extremes = cohort.folds.is_none() && matches!(splitter, Splitter::KennardStone { .. });
        let inner_cv = settings.inner_cv.clone();
        Ok(Self { dealer, inner_cv, time_gap, reusable, are_given, spare_extremes, universe, holdout, outer, notes })
    }

    /// Folds that are few and validate no sample twice: the outer ones, unions of the user's own, or else fresh ones.
    pub fn few_folds(&self) -> Result<FoldSet> {
        let stay_whole = self.are_given && self.outer.hold_out_in_turn(&self.universe);
        if self.reusable || self.time_gap.is_some() || (stay_whole && self.outer.len() <= MAX_NESTED_FOLDS) {
            Ok(self.outer.clone())
        } else if stay_whole && self.outer.len() < self.dealer.units(&self.universe).len() {
            self.dealer.unite(&self.outer, DEFAULT_FOLDS, &self.universe)
        } else {
            self.afresh(&self.universe)
        }
    }

    pub fn nesting(&self) -> Result<Nesting> {
        let outer = self.few_folds()?;
        let reusable = self.time_gap.is_none().then_some(&outer);
        let inner = outer.iter().map(|fold| {
            self.inner(&fold.train, reusable).map_err(|error| {
                let hint = format!("{} Or turn nesting off.", error.remediation_hint);
                Error::validation(&error.code, &error.message, hint)
                    .at(format_args!("nesting inside fold {}", fold.name))
            })
        });
        Ok(Nesting { inner: inner.collect::<Result<_>>()?, outer })
    }

    /// The folds whose out-of-fold predictions train a stack on `train`.
    ///
    /// They depend on the outer folds and on `train` alone, never on a held-out target.
    pub fn stacking_folds(&self, train: &Samples) -> Result<FoldSet> {
        self.inner(train, self.reusable.then_some(&self.outer)).map_err(|error| error.at("stacking"))
    }

    /// Reuses the folds that make up `train`, while each fit would keep at least two of them to train on.
    fn inner(&self, train: &Samples, reusable: Option<&FoldSet>) -> Result<FoldSet> {
        if let Some(splitter) = &self.inner_cv {
            return self.dealer.split(splitter, train);
        }
        let inside = reusable.iter().flat_map(|folds| folds.iter()).filter(|fold| fold.validation.is_subset(train));
        let folds: Vec<Fold> =
            inside.map(|fold| Fold::holding_out(fold.name.clone(), fold.validation.clone(), train)).collect();
        let covered: usize = folds.iter().map(|fold| fold.validation.count_ones(..)).sum();
        if folds.len() < 3 || covered != train.count_ones(..) {
            return self.afresh(train);
        }
        FoldSet::new(folds, &self.dealer.dataset.cohort, train)
    }

    fn afresh(&self, samples: &Samples) -> Result<FoldSet> {
        let units = self.dealer.units(samples).len();
        let Some(gap) = self.time_gap else {
            return self.dealer.split(&shuffled(self.dealer.dataset, units.clamp(2, DEFAULT_FOLDS)), samples);
        };
        // Early training sets are short, so they get as many splits as leave each a past.
        let split = |splits| self.dealer.split(&Splitter::TimeSeries { splits, gap, test_size: None }, samples);
        (2..DEFAULT_FOLDS).rev().find_map(|splits| split(splits).ok()).map_or_else(|| split(1), Ok)
    }
}

/// If every fold trains on the past alone, the fewest units that any leaves between its two sides.
fn gap_in_time(cohort: &Cohort, folds: &FoldSet) -> Option<usize> {
    let times = cohort.times.as_ref()?;
    let gap = |fold: &Fold| {
        let ends = fold.train.ones().map(|sample| times[sample].1).fold(f64::NEG_INFINITY, f64::max);
        let begins = fold.validation.ones().map(|sample| times[sample].0).fold(f64::INFINITY, f64::min);
        let between = times.iter().zip(&cohort.units).filter(|&(time, _)| ends < time.0 && time.1 < begins);
        (ends < begins).then(|| between.map(|(_, unit)| unit).collect::<BTreeSet<_>>().len())
    };
    folds.iter().try_fold(usize::MAX, |least, fold| Some(least.min(gap(fold)?)))
}

fn shuffled(dataset: &Dataset, folds: usize) -> Splitter {
    let stratified = dataset.targets.as_ref().is_some_and(|targets| targets.classes.is_some());
    Splitter::KFold { folds, repeats: 1, shuffle: true, stratified, seed: None }
}

/// Names the folds that train without some class, and the classes too rare to be in every fold.
fn class_shortfalls(dataset: &Dataset, universe: &Samples, folds: &FoldSet, stratified: bool) -> Vec<String> {
    let Some(targets @ Targets { classes: Some(classes), .. }) = &dataset.targets else {
        return Vec::new();
    };
    let present = |samples: &Samples| -> BTreeSet<usize> {
        samples.ones().map(|sample| targets.values.row(sample)[0] as usize).collect()
    };
    let overall = present(universe);
    let names = |absent: &BTreeSet<usize>| {
        (!absent.is_empty()).then(|| quote_some(absent.iter().map(|&class| &classes[class]), 5))
    };
    let untrained = folds.iter().filter_map(|fold| {
        let absent = names(&(&overall - &present(&fold.train)))?;
        Some(format!("Fold {} trains without class {absent}, which has probability 0 there.", fold.name))
    });
    let rare = folds.iter().filter(|_| stratified).flat_map(|fold| &overall - &present(&fold.validation)).collect();
    let rare = names(&rare)
        .map(|rare| format!("Too few units hold class {rare} for all {} folds to validate it.", folds.len()));
    untrained.take(MAX_NOTED_FOLDS).chain(rare).collect()
}
