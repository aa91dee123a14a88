//! Conformal intervals and prediction sets, from the errors of held-out predictions.

use outfold_data::ids::number_as_met;
use outfold_data::{Error, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Model;
use crate::columns::Columns;
use crate::execute::Roster;
use crate::metric::most_likely;

/// The most errors that a model keeps for each target.
const MAX_QUANTILES: usize = 500;
/// Keeps sums of shares, and levels such as 0.9 with 9 units, on the right side of a whole number.
const ROUNDING: f64 = 1e-9;

/// How large the errors were on samples that had no part in fitting or in choosing their model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    /// The units that those samples make up. Each weighs the same, however many samples it has.
    pub n_units: usize,
    /// For each target.
    pub errors: Vec<Errors>,
}

/// Absolute errors. For classes, the error is 1 less the probability of the true class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Errors {
    /// At equal steps of weight, up to the largest.
    pub quantiles: Vec<f64>,
    /// How many independent samples they are worth: from the number of units, where a unit's samples err together,
    /// up to the number of samples.
    pub effective_size: f64,
}

impl Errors {
    /// Takes each sample's error and unit, and the number of samples in each unit, which is never 0.
    fn new(mut samples: Vec<(f64, u32)>, sizes: &[f64]) -> Self {
        samples.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let (steps, units) = (samples.len().min(MAX_QUANTILES), sizes.len() as f64);
        let (mut quantiles, mut reached) = (Vec::with_capacity(steps), 0.0);
        for &(error, unit) in &samples {
            reached += steps as f64 / units / sizes[unit as usize];
            quantiles.resize(((reached + ROUNDING) as usize).min(steps - 1), error);
        }
        quantiles.extend(samples.last().map(|largest| largest.0));

        // The variance of one sample's being within a bound, over that of the mean over units.
        let size_at = |share: f64| {
            let bound = quantiles[(share * (steps - 1) as f64) as usize];
            let mut within = vec![0.0; sizes.len()];
            for &(_, unit) in samples.iter().take_while(|sample| sample.0 <= bound) {
                within[unit as usize] += 1.0 / sizes[unit as usize];
            }
            let mean = within.iter().sum::<f64>() / units;
            let squares: f64 = within.iter().map(|own| (own - mean).powi(2)).sum();
            (units * units * mean * (1.0 - mean) / (squares + ROUNDING)).clamp(units, samples.len() as f64)
        };
        Self { effective_size: size_at(0.5).min(size_at(0.8)), quantiles }
    }

    /// The error that a new unit's sample stays within with probability `level`.
    fn bound(&self, level: f64) -> f64 {
        // The new sample counts as one more, whose error might be the largest of all.
        let (share, steps) = (level * (1.0 + self.effective_size.recip()), self.quantiles.len() as f64);
        let place = (share * steps - 1.0).clamp(0.0, steps - 1.0);
        let (below, above) = (self.quantiles[place as usize], self.quantiles[place.ceil() as usize]);
        below + place.fract() * (above - below)
    }
}

impl Calibration {
    /// `predicted` has a row for each of the samples, which are at least one.
    pub(crate) fn new(roster: &Roster, samples: &[u32], predicted: &Matrix) -> Self {
        let targets = roster.targets();
        let (distinct, units) = number_as_met(samples.iter().map(|&sample| roster.cohort.units[sample as usize]));
        let mut sizes = vec![0.0; distinct.len()];
        units.iter().for_each(|&unit| sizes[unit as usize] += 1.0);
        let errors = |target: usize| {
            let errors = samples.iter().zip(predicted.iter_rows()).map(|(&sample, predicted)| {
                let truth = targets.values.row(sample as usize)[target];
                match targets.classes {
                    Some(_) => (1.0 - predicted[truth as usize]).max(0.0),
                    None => (predicted[target] - truth).abs().min(f64::MAX),
                }
            });
            Errors::new(errors.zip(units.iter().copied()).collect(), &sizes)
        };
        Self { n_units: sizes.len(), errors: (0..targets.names.len()).map(errors).collect() }
    }

    pub(crate) fn suits(&self, targets: usize) -> bool {
        let is_whole = |errors: &Errors| {
            let ascend = errors.quantiles.first().is_some_and(|&least| least >= 0.0) && errors.quantiles.is_sorted();
            ascend && errors.effective_size >= self.n_units as f64
        };
        self.errors.len() == targets && self.errors.iter().all(is_whole)
    }

    fn bounds(&self, level: f64) -> Result<Vec<f64>> {
        let (units, needed) = (self.n_units as f64, (level / (1.0 - level) - ROUNDING).ceil().max(1.0));
        if units < needed {
            let message = format!("an interval of {level} needs {needed} held-out units, and the run had {units}");
            let most = (1000.0 * units / (units + 1.0)).floor() / 1000.0;
            let hint = format!("Ask for at most {most}, or train on more units.");
            return Err(Error::validation("too_few_units", message, hint));
        }
        Ok(self.errors.iter().map(|errors| errors.bound(level)).collect())
    }
}

impl Model {
    pub(super) fn error_bounds(&self, level: f64) -> Result<Vec<f64>> {
        if !(level > 0.0 && level < 1.0) {
            let message = format!("`interval` is {level}, and must be above 0 and below 1");
            return Err(Error::validation("invalid_option", message, "Give the share to cover, such as 0.9."));
        }
        let (message, hint) = match (&self.draft.calibration, self.draft.settings.nested) {
            (Some(calibration), _) => return calibration.bounds(level),
            (None, Some(false)) => (
                "this model was chosen with nesting off, so its errors would give intervals that are too narrow",
                "Run the search again with nesting on, or run the winner alone on other samples.",
            ),
            (None, _) => ("this model file holds no errors to make intervals from", "Run its search again."),
        };
        Err(Error::validation("no_calibration", message, hint))
    }

    /// `<target>_lower` and `<target>_upper`, or for classes a `<target>_set_<class>` for each.
    pub(super) fn add_intervals(&self, columns: &mut Columns, predicted: &Matrix, bounds: &[f64]) {
        let outputs = self.outputs();
        for (target, (name, bound)) in outputs.targets.iter().zip(bounds).enumerate() {
            let Some(classes) = outputs.classes else {
                columns.numbers(&format!("{name}_lower"), predicted.column(target).map(|value| Some(value - bound)));
                columns.numbers(&format!("{name}_upper"), predicted.column(target).map(|value| Some(value + bound)));
                continue;
            };
            for (index, class) in classes.iter().enumerate() {
                let is_in = |row: &[f64]| 1.0 - row[index] <= bound + ROUNDING || most_likely(row) == index;
                columns.flags(&format!("{name}_set_{class}"), predicted.iter_rows().map(is_in));
            }
        }
    }
}
