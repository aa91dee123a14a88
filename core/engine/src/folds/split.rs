//! The splitters. Each deals units, and looks only at the units that it is given.

use std::cmp::Reverse;

use foldhash::{HashMap, HashMapExt};
use outfold_data::{Cohort, Dataset, Error, Matrix, Reducer, ReducerKind, Result};

use super::{Fold, FoldSet, NamedFold, Samples, samples_of};
use crate::controller::{Controller, Monitor, Params, fit_seed};
use crate::host::{OperatorKind, Router};
use crate::progress::Phase;
use crate::settings::{Share, Splitter};

/// Each fold costs a bit per sample, and a fit.
pub const MAX_FOLDS: usize = 20_000;

/// In a fold column, as in scikit-learn, it marks samples that train in every fold.
const TRAIN_ONLY: &str = "-1";

/// The samples of one unit, ascending.
type Unit = Vec<u32>;

/// What splitters work from.
#[derive(Clone, Copy)]
pub struct Dealer<'a> {
    pub dataset: &'a Dataset,
    pub router: &'a Router,
    pub monitor: &'a Monitor,
    pub seed: u64,
}

impl Dealer<'_> {
    pub fn split(&self, splitter: &Splitter, universe: &Samples) -> Result<FoldSet> {
        let units = self.units(universe);
        let validation_sets = match *splitter {
            Splitter::KFold { folds, repeats, shuffle, stratified, seed } => {
                check_count(folds, 2, folds.saturating_mul(repeats), units.len())?;
                let deal = |repeat| {
                    let order = self.order(units.len(), shuffle || repeats > 1, seed, repeat);
                    if stratified {
                        Ok(balance(&order, &self.class_counts(&units)?, folds))
                    } else {
                        Ok(deal(&order, folds))
                    }
                };
                (0..repeats).map(deal).collect::<Result<Vec<_>>>()?.concat()
            }
            Splitter::GroupKFold { folds, shuffle, seed } => {
                check_count(folds, 2, folds, units.len())?;
                let rows = |unit: &Unit| unit.iter().map(|&sample| self.cohort().rows_of(sample).len()).sum();
                let sizes: Vec<_> = units.iter().map(|unit| vec![(0, rows(unit))]).collect();
                balance(&self.order(units.len(), shuffle, seed, 0), &sizes, folds)
            }
            Splitter::LeaveOneGroupOut if self.cohort().groups.is_none() => {
                let hint = "Name the group column with `group`, or use LeaveOneOut.";
                return Err(Error::validation(
                    "missing_groups",
                    "LeaveOneGroupOut needs groups, and there are none",
                    hint,
                ));
            }
            Splitter::LeaveOneOut | Splitter::LeaveOneGroupOut => {
                check_count(units.len().max(2), 2, units.len(), units.len())?;
                (0..units.len()).map(|unit| vec![unit]).collect()
            }
            Splitter::ShuffleSplit { splits, test_size, stratified, seed } => {
                check_count(1, 1, splits, units.len())?;
                let size = validation_size(test_size, units.len())?;
                let counts = if stratified { Some(self.class_counts(&units)?) } else { None };
                let draw = |split| {
                    let order = self.order(units.len(), true, seed, split);
                    counts.as_ref().map_or_else(|| order.clone(), |counts| interleave(&order, counts))[..size].to_vec()
                };
                (0..splits).map(draw).collect()
            }
            Splitter::KennardStone { test_size, targets } => {
                let size = validation_size(test_size, units.len())?;
                vec![self.spread_order(&units, targets)?.split_off(units.len() - size)]
            }
            Splitter::TimeSeries { splits, gap, test_size } => {
                return FoldSet::new(self.forward_in_time(&units, splits, gap, test_size)?, self.cohort(), universe);
            }
            Splitter::Host { ref name, ref params } => {
                return FoldSet::new(self.by_host(name, params, &units)?, self.cohort(), universe);
            }
            Splitter::Given { ref folds } => return FoldSet::new(self.by_ids(folds)?, self.cohort(), universe),
            Splitter::Sides { ref folds } => return FoldSet::new(self.by_sides(folds)?, self.cohort(), universe),
        };
        self.holding_out(&units, &validation_sets, universe)
    }

    /// The folds of the user's fold column.
    pub fn by_column(&self, column: &outfold_data::Labels, universe: &Samples) -> Result<FoldSet> {
        let mut members = vec![Vec::new(); column.names.len()];
        universe.ones().for_each(|sample| members[column.codes[sample] as usize].push(sample as u32));
        let mut named: Vec<_> = column.names.iter().zip(members).filter(|(_, members)| !members.is_empty()).collect();
        if named.len() < 2 {
            let message = format!("the fold column holds only the value `{}`", named[0].0);
            return Err(Error::validation("too_few_folds", message, "Give it at least two values."));
        }
        check_count(2, 2, named.len(), named.len())?;
        named.retain(|(name, _)| *name != TRAIN_ONLY);
        named.sort_by_key(|&(name, _)| (name.len(), name));
        let folds = named
            .into_iter()
            .map(|(name, members)| Fold::holding_out(name.clone(), samples_of(self.cohort(), members), universe));
        FoldSet::new(folds.collect(), self.cohort(), universe)
    }

    /// Joins whole folds, which share no validation sample, into `count` that are balanced in size and classes.
    pub fn unite(&self, folds: &FoldSet, count: usize, universe: &Samples) -> Result<FoldSet> {
        let mut blocks: Vec<Unit> =
            folds.iter().map(|fold| fold.validation.ones().map(|sample| sample as u32).collect()).collect();
        blocks.sort_unstable();
        let counts = match self.dataset.targets.as_ref().and_then(|targets| targets.classes.as_ref()) {
            Some(_) => self.class_counts(&blocks)?,
            None => blocks.iter().map(|block| vec![(0, block.len())]).collect(),
        };
        self.holding_out(&blocks, &balance(&self.order(blocks.len(), true, None, 0), &counts, count), universe)
    }

    fn holding_out(&self, units: &[Unit], validation_sets: &[Vec<usize>], universe: &Samples) -> Result<FoldSet> {
        let folds = validation_sets
            .iter()
            .enumerate()
            .map(|(index, members)| Fold::holding_out((index + 1).to_string(), self.samples(units, members), universe));
        FoldSet::new(folds.collect(), self.cohort(), universe)
    }

    pub fn units(&self, universe: &Samples) -> Vec<Unit> {
        let mut position = vec![usize::MAX; self.cohort().n_units()];
        let mut units: Vec<Unit> = Vec::new();
        for sample in universe.ones() {
            let position = &mut position[self.cohort().units[sample] as usize];
            if *position == usize::MAX {
                *position = units.len();
                units.push(Vec::new());
            }
            units[*position].push(sample as u32);
        }
        units
    }

    fn cohort(&self) -> &Cohort {
        &self.dataset.cohort
    }

    fn samples(&self, units: &[Unit], members: &[usize]) -> Samples {
        samples_of(self.cohort(), members.iter().flat_map(|&unit| units[unit].iter().copied()))
    }

    /// Shuffles by position among the units at hand, so that no unit outside them has a say.
    fn order(&self, count: usize, shuffle: bool, seed: Option<u64>, round: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        if shuffle {
            let seed = fit_seed(round as u64, seed.unwrap_or(self.seed));
            order.sort_by_cached_key(|&position| fit_seed(position as u64, seed));
        }
        order
    }

    fn class_counts(&self, units: &[Unit]) -> Result<Vec<Counts>> {
        let Some(targets) = self.dataset.targets.as_ref().filter(|targets| targets.classes.is_some()) else {
            let message = "a stratified split needs classes, and the target is a quantity";
            return Err(Error::validation("stratified_regression", message, "Use KFold or ShuffleSplit."));
        };
        let count = |unit: &Unit| {
            let mut classes: Vec<usize> =
                unit.iter().map(|&sample| targets.values.row(sample as usize)[0] as usize).collect();
            classes.sort_unstable();
            classes.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect()
        };
        Ok(units.iter().map(count).collect())
    }

    fn spread_order(&self, units: &[Unit], with_targets: bool) -> Result<Vec<usize>> {
        let (mut rows, mut sample_of_row, mut unit_of_row) = (Vec::new(), Vec::new(), Vec::new());
        for (position, unit) in units.iter().enumerate() {
            for &sample in unit {
                rows.extend(self.cohort().rows_of(sample));
                sample_of_row.resize(rows.len(), sample);
            }
            unit_of_row.resize(rows.len(), position as u32);
        }
        let targets = self.dataset.targets.as_ref().filter(|_| with_targets);
        if targets.is_some_and(|targets| targets.classes.is_some()) {
            let message = "SPXY measures distances between targets, which classes do not have";
            return Err(Error::validation("spxy_classes", message, "Use KennardStone or a stratified split."));
        }
        let targets = targets.map(|targets| targets.values.take_rows(&sample_of_row));
        let features = self.dataset.features.take_rows(&rows);
        let order = self.router.spread_order(&features, targets.as_ref(), &unit_of_row, units.len(), self.monitor)?;
        Ok(order.into_iter().map(|unit| unit as usize).collect())
    }

    /// A unit trains only if it ended before the fold's first validation unit began.
    fn forward_in_time(&self, units: &[Unit], splits: usize, gap: usize, size: Option<usize>) -> Result<Vec<Fold>> {
        let Some(times) = &self.cohort().times else {
            let hint = "Name the column of dates or times with `time`.";
            return Err(Error::validation("missing_times", "TimeSeriesSplit needs a time for each row", hint));
        };
        let span = |unit: &Unit| {
            let spans = unit.iter().map(|&sample| times[sample as usize]);
            spans.fold((f64::INFINITY, f64::NEG_INFINITY), |all, one| (all.0.min(one.0), all.1.max(one.1)))
        };
        let spans: Vec<(f64, f64)> = units.iter().map(span).collect();
        let mut order: Vec<usize> = (0..units.len()).collect();
        order.sort_by(|&a, &b| spans[a].0.total_cmp(&spans[b].0));

        check_count(splits, 1, splits, units.len())?;
        let size = size.unwrap_or(units.len() / (splits + 1)).max(1);
        let first = units.len().saturating_sub(size.saturating_mul(splits));
        let fold = |split: usize| {
            let start = (first + split * size).min(units.len() - 1);
            let begins = spans[order[start]].0;
            let past: Vec<usize> =
                order[..start.saturating_sub(gap)].iter().copied().filter(|&unit| spans[unit].1 < begins).collect();
            if past.is_empty() {
                let message =
                    format!("no unit ends before fold {} of {splits} begins, of {} in all", split + 1, units.len());
                let hint =
                    "Use fewer splits or a smaller gap. Groups that span the whole period cannot be split in time.";
                return Err(Error::validation("no_past", message, hint));
            }
            let validation = self.samples(units, &order[start..start + size]);
            Ok(Fold { name: (split + 1).to_string(), train: self.samples(units, &past), validation })
        };
        (0..splits).map(fold).collect()
    }

    /// A unit stands at the mean of its rows, with its mean target or its commonest class.
    fn by_host(&self, name: &str, params: &Params, units: &[Unit]) -> Result<Vec<Fold>> {
        let service = self.router.service(OperatorKind::Splitter, name, params, Phase::Plan, self.seed)?;
        let reduce = |reducer: ReducerKind, values: &Matrix, rows_of: &dyn Fn(&Unit) -> Vec<u32>| {
            let mut reduced = Matrix::zeros(units.len(), values.cols());
            for (position, unit) in units.iter().enumerate() {
                // A column in which a unit has only gaps stays a gap.
                Reducer::from(reducer).reduce_columns(
                    values.take_rows(&rows_of(unit)).values(),
                    None,
                    reduced.row_mut(position),
                )?;
            }
            Ok::<_, Error>(reduced)
        };
        let (features, targets) = (&self.dataset.features, self.dataset.targets.as_ref().expect("labelled data"));
        let rows_of = |unit: &Unit| unit.iter().flat_map(|&sample| self.cohort().rows_of(sample)).collect();
        let local = !features.blocks.iter().any(|block| block.is_held());
        let features = local.then(|| reduce(ReducerKind::Mean, &features.joined(), &rows_of)).transpose()?;
        let classes = targets.classes.as_ref().map(Vec::len);
        let by = if classes.is_some() { ReducerKind::Vote } else { ReducerKind::Mean };
        let sides = service.split(features, reduce(by, &targets.values, &Vec::clone)?, classes)?;
        check_count(1, 1, sides.cols(), units.len())?;
        let side = |fold, side: f64| {
            self.samples(units, &(0..units.len()).filter(|&unit| sides.row(unit)[fold] == side).collect::<Vec<_>>())
        };
        Ok((0..sides.cols())
            .map(|fold| Fold { name: (fold + 1).to_string(), train: side(fold, 1.0), validation: side(fold, 2.0) })
            .collect())
    }

    fn by_ids(&self, folds: &[NamedFold]) -> Result<Vec<Fold>> {
        check_count(1, 1, folds.len(), usize::MAX)?;
        let index: HashMap<&str, u32> = self.cohort().sample_ids.iter().map(String::as_str).zip(0..).collect();
        let resolve = |(position, fold): (usize, &NamedFold)| {
            let name = (position + 1).to_string();
            let side = |ids: &[String]| {
                let known = ids.iter().map(|id| {
                    index.get(id.as_str()).copied().ok_or_else(|| {
                        let message = format!("fold {name} names sample `{id}`, which is not in the data");
                        Error::validation("unknown_sample", message, "List only samples that have a target.")
                    })
                });
                Ok::<_, Error>(samples_of(self.cohort(), known.collect::<Result<Vec<_>>>()?))
            };
            Ok(Fold { train: side(&fold.train)?, validation: side(&fold.validation)?, name })
        };
        folds.iter().enumerate().map(resolve).collect()
    }

    fn by_sides(&self, folds: &[String]) -> Result<Vec<Fold>> {
        check_count(1, 1, folds.len(), usize::MAX)?;
        let count = self.cohort().n_samples();
        let read = |(sides, number): (&String, usize)| {
            if sides.len() != count || sides.bytes().any(|side| !b"012".contains(&side)) {
                let message = format!("fold {number} is not a digit from 0 to 2 for each of {count} samples");
                return Err(Error::validation("invalid_split", message, "Write 1 to train, 2 to validate, or 0."));
            }
            let side = |digit: u8| {
                samples_of(self.cohort(), (0..).zip(sides.bytes()).filter(|&(_, side)| side == digit).map(|(at, _)| at))
            };
            Ok(Fold { name: number.to_string(), train: side(b'1'), validation: side(b'2') })
        };
        folds.iter().zip(1..).map(read).collect()
    }
}

fn check_count(folds: usize, least: usize, in_all: usize, units: usize) -> Result<()> {
    if folds < least || in_all == 0 {
        return Err(Error::validation(
            "too_few_folds",
            format!("a split needs at least {least} folds"),
            "Raise `n_splits`.",
        ));
    }
    if folds > units {
        let message = format!("{folds} folds need at least {folds} units, and there are {units}");
        let advice = match units {
            0 | 1 => "No split is possible.".to_owned(),
            _ => format!("Give the pipeline a `split` with at most {units} folds, or use a fold column."),
        };
        let hint = format!(
            "{advice} Rows linked by sample, group or being copies are one unit; `outfold inspect` shows them."
        );
        return Err(Error::validation("too_few_units", message, hint).with("folds", folds).with("units", units));
    }
    if in_all > MAX_FOLDS {
        let message = format!("{in_all} folds are more than the limit of {MAX_FOLDS}");
        return Err(Error::validation("too_many_folds", message, "Use KFold with fewer folds."));
    }
    Ok(())
}

fn validation_size(share: Share, units: usize) -> Result<usize> {
    let size = match share {
        Share::Units(count) => count,
        Share::Fraction(fraction) => (fraction * units as f64).ceil() as usize,
    };
    if !(1..units).contains(&size) {
        let message = format!("`test_size` asks for {size} of {units} units");
        return Err(Error::validation("too_few_units", message, "Leave at least one unit on each side."));
    }
    Ok(size)
}

fn deal(order: &[usize], folds: usize) -> Vec<Vec<usize>> {
    (0..folds).map(|fold| order.iter().copied().skip(fold).step_by(folds).collect()).collect()
}

/// How many members a unit has in each class, as (class, count).
type Counts = Vec<(usize, usize)>;

/// Largest unit first and class after class, each into the fold that has least of its classes, then the smallest.
/// An empty fold always wins, so none stays empty.
fn balance(order: &[usize], counts: &[Counts], folds: usize) -> Vec<Vec<usize>> {
    let size = |unit: usize| counts[unit].iter().map(|&(_, count)| count).sum::<usize>();
    let mut totals = HashMap::new();
    counts.iter().flatten().for_each(|&(class, count)| *totals.entry(class).or_insert(0.0) += count as f64);
    let mut order = order.to_vec();
    order.sort_by_key(|&unit| (Reverse(size(unit)), counts[unit][0].0));

    let mut members = vec![Vec::new(); folds];
    let mut sizes = vec![0; folds];
    let mut loads: Vec<HashMap<usize, usize>> = vec![HashMap::new(); folds];
    for unit in order {
        let crowding = |fold: usize| -> f64 {
            let held = |class| loads[fold].get(class).copied().unwrap_or(0);
            counts[unit].iter().map(|(class, count)| (count * held(class)) as f64 / f64::powi(totals[class], 2)).sum()
        };
        let ranked = (0..folds).map(|fold| (crowding(fold), sizes[fold], fold));
        let (_, _, fold) = ranked.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))).expect("two or more folds");
        members[fold].push(unit);
        sizes[fold] += size(unit);
        counts[unit].iter().for_each(|&(class, count)| *loads[fold].entry(class).or_default() += count);
    }
    members
}

/// Spreads each class evenly along the order, so that any first part holds the classes in proportion.
fn interleave(order: &[usize], counts: &[Counts]) -> Vec<usize> {
    let commonest =
        |unit: usize| counts[unit].iter().max_by_key(|&&(class, count)| (count, Reverse(class))).map(|c| c.0);
    let mut by_class = order.to_vec();
    by_class.sort_by_key(|&unit| commonest(unit));
    let mut placed = Vec::new();
    for class in by_class.chunk_by(|&a, &b| commonest(a) == commonest(b)) {
        placed.extend(class.iter().enumerate().map(|(rank, &unit)| ((rank as f64 + 0.5) / class.len() as f64, unit)));
    }
    placed.sort_by(|a, b| a.0.total_cmp(&b.0));
    placed.into_iter().map(|(_, unit)| unit).collect()
}
