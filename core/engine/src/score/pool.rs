//! Pools the held-out predictions of some folds, and scores the pool.

use outfold_data::ids::number_as_met;
use outfold_data::{Error, Labels, Level, Matrix, Result};
use rayon::prelude::*;

use super::Judge;
use crate::controller::fit_seed;
use crate::execute::{Prediction, Roster, ScopeId, ScopedFolds, Scopes};
use crate::folds::{Fold, Samples};
use crate::metric::Metric;

const BOOTSTRAP_DRAWS: usize = 1000;
const INTERVAL_LEVEL: f64 = 0.95;
const JACKKNIFE_BLOCKS: u32 = 10;

/// Scores at one level. Its *items* are rows at the observation level, and samples at every other.
pub struct Scorer<'a> {
    roster: &'a Roster<'a>,
    by_row: bool,
    /// The targets or groups that samples combine into.
    labels: Option<&'a Labels>,
}

/// A fold set made ready to pool.
pub struct Assessment {
    pieces: Vec<Piece>,
    /// The pooled items, ascending.
    pub items: Vec<u32>,
    /// Per item: how many folds validate it.
    repeats: Vec<u32>,
    /// At the target and group levels: the pooled items behind each score row.
    combined: Option<Vec<Vec<u32>>>,
    truth: Matrix,
    /// Per score row, numbered from 0.
    units: Vec<u32>,
    /// Per score row: the block that the jackknife leaves out with it.
    blocks: Vec<u32>,
}

/// Where one fold's predictions go: from rows of its scope's predictions to pooled items.
struct Piece {
    scope: ScopeId,
    moves: Vec<(u32, u32)>,
}

/// Predictions beside their truth.
pub struct Pooled<'a> {
    assessment: &'a Assessment,
    predicted: Matrix,
}

impl<'a> Scorer<'a> {
    pub fn new(roster: &'a Roster<'a>, level: Level) -> Result<Self> {
        let declared = |labels: &'a Option<Labels>, role: &str| {
            labels.as_ref().ok_or_else(|| {
                let message = format!("this level of scoring needs a `{role}` column, and there is none");
                Error::validation(
                    "missing_level",
                    message,
                    format!("Name the column with `{role}`, or score by sample."),
                )
            })
        };
        let labels = match level {
            Level::Observation | Level::Sample => None,
            Level::Target => Some(declared(&roster.cohort.target_ids, "target_id")?),
            Level::Group => Some(declared(&roster.cohort.groups, "group")?),
        };
        Ok(Self { roster, by_row: level == Level::Observation, labels })
    }

    /// A row of predictions for each item.
    pub fn items(&self, prediction: &Prediction) -> Result<Matrix> {
        if self.by_row { Ok(prediction.values.clone()) } else { Ok(self.roster.by_sample(prediction)?.values) }
    }

    pub fn items_of(&self, samples: &Samples) -> Vec<u32> {
        if self.by_row {
            self.roster.predicted_rows(samples)
        } else {
            samples.ones().map(|sample| sample as u32).collect()
        }
    }

    fn sample_of(&self, item: u32) -> usize {
        (if self.by_row { self.roster.sample_of_row[item as usize] } else { item }) as usize
    }

    pub fn assess_folds(&self, folds: &ScopedFolds, scopes: &Scopes) -> Result<Assessment> {
        let sides = folds
            .folds
            .iter()
            .zip(&folds.scopes)
            .map(|(fold, &scope)| (scope, &scopes.all[scope].predict, &fold.validation));
        self.assess(&sides.collect::<Vec<_>>(), &folds.folds.validated())
    }

    /// With each sample's first prediction alone. The mean of several fits errs less than any one model does.
    pub fn assess_once(&self, folds: &ScopedFolds, scopes: &Scopes) -> Result<Assessment> {
        let mut seen = Samples::new();
        let unseen = |fold: &Fold| {
            let mut own = fold.validation.clone();
            own.difference_with(&seen);
            seen.union_with(&own);
            own
        };
        let firsts: Vec<Samples> = folds.folds.iter().map(unseen).collect();
        let sides = folds.scopes.iter().zip(&firsts).map(|(&scope, own)| (scope, &scopes.all[scope].predict, own));
        self.assess(&sides.collect::<Vec<_>>(), &seen)
    }

    /// For one set of predictions, which stands as scope 0.
    pub fn assess_all(&self, samples: &Samples) -> Result<Assessment> {
        self.assess(&[(0, samples, samples)], samples)
    }

    /// Each fold is its scope, the samples that the scope predicts, and those that the fold validates.
    fn assess(&self, folds: &[(ScopeId, &Samples, &Samples)], validated: &Samples) -> Result<Assessment> {
        let items = self.items_of(validated);
        let mut slot_of_item = vec![0; items.last().map_or(0, |&last| last as usize + 1)];
        items.iter().zip(0..).for_each(|(&item, slot)| slot_of_item[item as usize] = slot);
        let (mut repeats, mut fold_of_slot, mut pieces) = (vec![0; items.len()], vec![0; items.len()], Vec::new());
        for (&(scope, predicted, validation), fold) in folds.iter().zip(0..) {
            let due = (0..).zip(self.items_of(predicted)).filter(|&(_, item)| validation[self.sample_of(item)]);
            let moves: Vec<(u32, u32)> = due.map(|(position, item)| (position, slot_of_item[item as usize])).collect();
            for &(_, slot) in &moves {
                repeats[slot as usize] += 1;
                fold_of_slot[slot as usize] = fold;
            }
            pieces.push(Piece { scope, moves });
        }

        let samples: Vec<u32> = items.iter().map(|&item| self.sample_of(item) as u32).collect();
        let mut truth = self.roster.targets().values.take_rows(&samples);
        let mut first_slots: Vec<u32> = (0..items.len() as u32).collect();
        let combined = self.labels.map(|labels| {
            let mut members = vec![Vec::new(); labels.names.len()];
            samples
                .iter()
                .zip(0..)
                .for_each(|(&sample, slot)| members[labels.codes[sample as usize] as usize].push(slot));
            members.retain(|members| !members.is_empty());
            members
        });
        if let Some(combined) = &combined {
            truth = self.combined_truth(&truth, combined, &samples)?;
            first_slots = combined.iter().map(|members| members[0]).collect();
        }
        let unit_of = |&slot: &u32| self.roster.cohort.units[samples[slot as usize] as usize];
        let (_, units) = number_as_met(first_slots.iter().map(unit_of));
        let block = |(&slot, &unit): (&u32, &u32)| if folds.len() > 1 { fold_of_slot[slot as usize] } else { unit } % JACKKNIFE_BLOCKS;
        let blocks = first_slots.iter().zip(&units).map(block).collect();
        Ok(Assessment { pieces, items, repeats, combined, truth, units, blocks })
    }

    /// The mean target of each target or group, or its one class.
    fn combined_truth(&self, truth: &Matrix, combined: &[Vec<u32>], samples: &[u32]) -> Result<Matrix> {
        let value = |slot: u32, col: usize| truth.row(slot as usize)[col];
        let mixed = |members: &&Vec<u32>| members.iter().any(|&slot| value(slot, 0) != value(members[0], 0));
        if let (Some(labels), Some(_), Some(members)) =
            (self.labels, &self.roster.targets().classes, combined.iter().find(mixed))
        {
            let name = labels.name_of(samples[members[0] as usize] as usize);
            let message = format!("`{name}` holds several classes, so it cannot be scored as one");
            return Err(Error::validation("mixed_classes", message, "Score at the sample level."));
        }
        let mean = |row: usize, col| {
            combined[row].iter().map(|&slot| value(slot, col)).sum::<f64>() / combined[row].len() as f64
        };
        Ok(Matrix::from_fn(combined.len(), truth.cols(), mean))
    }

    /// A row for each pooled item, averaged where folds repeat. `of_scope` gives [`items`](Self::items).
    pub fn gather<'p>(
        &self,
        assessment: &Assessment,
        of_scope: impl Fn(ScopeId) -> Result<&'p Matrix>,
    ) -> Result<Matrix> {
        let mut pooled = Matrix::zeros(assessment.items.len(), self.roster.width());
        for piece in &assessment.pieces {
            let predicted = of_scope(piece.scope)?;
            for &(from, to) in &piece.moves {
                let share = f64::from(assessment.repeats[to as usize]);
                let sums = pooled.row_mut(to as usize).iter_mut();
                sums.zip(predicted.row(from as usize)).for_each(|(sum, value)| *sum += value / share);
            }
        }
        Ok(pooled)
    }

    pub fn pool<'p, 's>(
        &self,
        assessment: &'s Assessment,
        of_scope: impl Fn(ScopeId) -> Result<&'p Matrix>,
    ) -> Result<Pooled<'s>> {
        let items = self.gather(assessment, of_scope)?;
        let Some(combined) = &assessment.combined else {
            return Ok(Pooled { assessment, predicted: items });
        };
        let slots = combined.concat();
        let samples: Vec<u32> = slots.iter().map(|&slot| assessment.items[slot as usize]).collect();
        let predicted =
            self.roster.combine_samples(&samples, &items.take_rows(&slots), combined.iter().map(Vec::len))?;
        Ok(Pooled { assessment, predicted })
    }

    /// The samples that an assessment pools, and a row of pooled predictions for each.
    pub fn by_sample<'p>(
        &self,
        assessment: &Assessment,
        of_scope: impl Fn(ScopeId) -> Result<&'p Matrix>,
    ) -> Result<(Vec<u32>, Matrix)> {
        let values = self.gather(assessment, of_scope)?;
        if !self.by_row {
            return Ok((assessment.items.clone(), values));
        }
        let reduced = self.roster.by_sample(&Prediction { rows: assessment.items.as_slice().into(), values })?;
        Ok((reduced.samples, reduced.values))
    }
}

impl Pooled<'_> {
    pub fn score(&self, metric: Metric) -> f64 {
        metric.score(&self.assessment.truth, &self.predicted, |_| 1.0)
    }

    /// The score of one regression target.
    pub fn score_target(&self, metric: Metric, target: usize) -> f64 {
        metric.score(&self.assessment.truth.take_columns(&[target]), &self.predicted.take_columns(&[target]), |_| 1.0)
    }

    pub fn judged_by(&self, judge: &Judge) -> Result<f64> {
        judge.score(&self.assessment.truth, &self.predicted, |_| 1)
    }

    /// By the jackknife over folds, which for a mean over equal folds is the usual standard error.
    pub fn standard_error(&self, judge: &Judge) -> Result<f64> {
        let Assessment { truth, blocks, .. } = self.assessment;
        let without = |block| judge.score(truth, &self.predicted, |row| u32::from(blocks[row] != block));
        let leaves_some = |block: &u32| blocks.contains(block) && blocks.iter().any(|other| other != block);
        let mut scores = (0..JACKKNIFE_BLOCKS).filter(leaves_some).map(without).collect::<Result<Vec<_>>>()?;
        scores.retain(|score| score.is_finite());
        let count = scores.len().max(1) as f64;
        let mean = scores.iter().sum::<f64>() / count;
        Ok((scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() * (count - 1.0) / count).sqrt())
    }

    /// The percentile bootstrap, drawing whole units.
    pub fn interval(&self, judge: &Judge, seed: u64) -> Result<Option<[f64; 2]>> {
        let Assessment { truth, units, .. } = self.assessment;
        let n_units = units.iter().max().map_or(0, |&last| u64::from(last) + 1);
        let redraw = |draw: usize| {
            let seed = fit_seed(draw as u64, seed);
            let mut counts = vec![0u32; n_units as usize];
            (0..n_units).for_each(|pick| counts[(((fit_seed(pick, seed) >> 32) * n_units) >> 32) as usize] += 1);
            judge.score(truth, &self.predicted, |row| counts[units[row] as usize])
        };
        let mut scores = (0..BOOTSTRAP_DRAWS).into_par_iter().map(redraw).collect::<Result<Vec<_>>>()?;
        scores.retain(|score| score.is_finite());
        scores.sort_by(f64::total_cmp);
        let tail = (scores.len() as f64 * (1.0 - INTERVAL_LEVEL) / 2.0) as usize;
        Ok(scores.get(tail).map(|&low| [low, scores[scores.len() - 1 - tail]]))
    }
}
