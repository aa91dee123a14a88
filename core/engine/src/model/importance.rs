//! Permutation importance: how much worse held-out units are predicted when a feature is another unit's.

use std::ops::Range;
use std::sync::Arc;

use outfold_data::load::Columns as Layout;
use outfold_data::{Block, Cohort, Error, Features, Loaded, Result};
use rayon::prelude::*;

use super::profile::column_names;
use super::{Model, training_design};
use crate::controller::{Controller, Monitor, fit_seed};
use crate::execute::{Executor, Roster, Schedule, ScopeId, Scopes, StackInputs, Trainer};
use crate::folds::{FoldSet, Samples};
use crate::metric::{Criterion, Metric};
use crate::progress::Meter;
use crate::score::{Judge, Scorer};

const DEFAULT_BANDS: usize = 20;
/// An array of up to so many columns is more likely a table than a spectrum.
const NARROW_ARRAY: usize = 64;

#[derive(Clone, Copy)]
pub struct Permuting {
    pub repeats: usize,
    /// For each spectrum.
    pub bands: Option<usize>,
    pub seed: u64,
}

/// Input columns that are permuted together.
pub struct Band {
    pub name: String,
    /// Its first and last place on a spectral axis.
    pub span: Option<[f64; 2]>,
    block: usize,
    columns: Range<usize>,
}

pub struct Importances {
    /// With nothing permuted.
    pub score: f64,
    pub n_folds: usize,
    /// For each repeat, how much worse the score got.
    pub losses: Vec<(Band, Vec<f64>)>,
}

impl Model {
    /// `data` must be the model's training data.
    pub(super) fn importances(
        &self,
        data: &Loaded,
        Permuting { repeats, bands, seed }: Permuting,
        monitor: &Monitor,
        meter: &Meter,
    ) -> Result<Importances> {
        let (features, settings) = (&data.dataset.features, &self.draft.settings);
        if features.blocks.iter().any(Block::is_held) {
            let message = "the features stay with a host's provider, so they cannot be permuted";
            return Err(Error::validation("explain_unsupported", message, "Train and explain on tables."));
        }
        let design = training_design(&self.draft, &data.dataset, &self.router, monitor)?;
        let roster = Roster::new(&data.dataset, &settings.reducer, &self.router)?;
        let trainer = Trainer { graph: &self.graph, roster: &roster, controller: &*self.router, monitor };
        let output = self.graph.nodes.len() - 1;
        let schedule = Schedule::new(&self.graph, &[output], features, !data.adapters.is_empty(), &*self.router)?;
        let mut scopes = Scopes::new(&roster, settings.seed);
        let folds = scopes.add_folds(design.few_folds()?);
        scopes.add_stacking(&design, schedule.stack_depth())?;
        let bands = self.bands(features, bands);
        meter.expect((folds.scopes.len() + bands.len() * repeats) as u64);

        let executor = Executor::new(trainer, features, &data.adapters, &schedule, &scopes);
        if schedule.stack_depth() > 0 {
            executor.run(&|_, _, _| {}, None)?;
        }
        let fit = |&scope: &ScopeId| {
            let states = executor.refit(scope, StackInputs::new())?.states;
            meter.advance();
            let model = Self::fitted(self.draft.clone(), self.graph.clone(), states, self.router.clone(), false);
            Ok((model, roster.predicted_rows(&scopes.all[scope].predict)))
        };
        let fitted = in_order(folds.scopes.par_iter().map(fit))?;

        let criterion = settings.metric.clone().unwrap_or(Criterion::BuiltIn(Metric::of_task(self.draft.task())[0]));
        let (scorer, judge) =
            (Scorer::new(&roster, settings.level)?, Judge::new(&criterion, roster.targets(), &self.router)?);
        let assessment = scorer.assess_folds(&folds, &scopes)?;
        let score_of = |features: &Features| {
            let predict = |(model, rows): &(Self, Vec<u32>)| {
                monitor.check()?;
                scorer.items(&*model.predict_features(features, &roster, rows)?)
            };
            let items = fitted.iter().map(predict).collect::<Result<Vec<_>>>()?;
            let of_scope =
                |scope| Ok(&items[folds.scopes.iter().position(|&own| own == scope).expect("a fold's scope")]);
            scorer.pool(&assessment, of_scope)?.judged_by(&judge)
        };
        let score = score_of(features)?;
        let draw = |repeat| donors(roster.cohort, &folds.folds, &design.universe, fit_seed(repeat as u64, seed));
        let draws: Vec<Vec<u32>> = (0..repeats).map(draw).collect();
        let losses = bands.into_par_iter().map(|band| {
            let mut permuted = features.clone();
            let lose = |donors: &Vec<u32>| {
                let (given, own) = (&features.blocks[band.block].values, &mut permuted.blocks[band.block].values);
                self.router.diagnostics().splice(given, band.columns.clone(), donors, Arc::make_mut(own));
                let worse = score_of(&permuted).map_err(|error| error.at(format_args!("permuting `{}`", band.name)))?;
                meter.advance();
                Ok(criterion.loss(worse) - criterion.loss(score))
            };
            let losses = draws.iter().map(lose).collect::<Result<_>>()?;
            Ok((band, losses))
        });
        Ok(Importances { score, n_folds: fitted.len(), losses: in_order(losses)? })
    }

    /// Each column of a table, each series, and runs of neighbouring channels, which would stand in for each other.
    fn bands(&self, features: &Features, per_spectrum: Option<usize>) -> Vec<Band> {
        let mut bands = Vec::new();
        for (block, (schema, given)) in self.describe().input.blocks().zip(&features.blocks).enumerate() {
            let (names, width) = (column_names(schema), given.values.cols());
            let count = match schema.columns {
                Layout::Spectrum { .. } => {
                    let is_narrow_array = given.axis.is_none() && width <= NARROW_ARRAY;
                    per_spectrum.unwrap_or(if is_narrow_array { width } else { DEFAULT_BANDS }).min(width)
                }
                _ => names.len(),
            };
            bands.extend((0..count).map(|at| {
                let columns = at * width / count..(at + 1) * width / count;
                let (first, last) = (columns.start, columns.end - 1);
                let name = match schema.columns {
                    Layout::Spectrum { .. } if first < last => format!("{} to {}", names[first], names[last]),
                    _ => names[first].clone(),
                };
                let span = given.axis.as_ref().map(|axis| [axis[first], axis[last]]);
                Band { name: self.qualified(schema, name), span, block, columns }
            }));
        }
        bands
    }
}

/// Collecting first makes the error that is reported the same for any number of threads.
pub(super) fn in_order<T: Send>(results: impl ParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}

/// For each row, the row whose values it takes: one of another unit that its fold holds out.
///
/// A unit that is held out alone takes them from any other unit.
fn donors(cohort: &Cohort, folds: &FoldSet, universe: &Samples, seed: u64) -> Vec<u32> {
    let unit = |sample: u32| cohort.units[sample as usize];
    let shuffled_units = |samples: &Samples| -> Vec<Vec<u32>> {
        let mut samples: Vec<u32> = samples.ones().map(|sample| sample as u32).collect();
        samples.sort_by_cached_key(|&sample| {
            (fit_seed(unit(sample).into(), seed), unit(sample), fit_seed(sample.into(), !seed))
        });
        samples.chunk_by(|&a, &b| unit(a) == unit(b)).map(<[u32]>::to_vec).collect()
    };
    let measured = |sample: u32| {
        cohort.rows_of(sample).filter(|&row| cohort.augmented.as_ref().is_none_or(|flags| !flags[row as usize]))
    };
    let mut donors: Vec<u32> = (0..cohort.n_rows() as u32).collect();
    for fold in folds.iter() {
        let mut ring = shuffled_units(&fold.validation);
        if let [alone] = &ring[..] {
            let own = unit(alone[0]);
            ring = shuffled_units(universe);
            let place = ring.iter().position(|samples| unit(samples[0]) == own).expect("a unit of the universe");
            ring.rotate_left(place);
        }
        let pairs = ring.iter().zip(ring.iter().cycle().skip(1));
        for (&sample, &giver) in pairs.flat_map(|(takers, givers)| takers.iter().zip(givers.iter().cycle())) {
            if fold.validation[sample as usize] {
                measured(sample).zip(measured(giver).cycle()).for_each(|(row, donor)| donors[row as usize] = donor);
            }
        }
    }
    donors
}
