//! Conformal intervals and prediction sets, from the errors of held-out predictions.

use outfold_data::{Category, Error, Matrix, Result};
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
    /// For each target: its absolute error at equal steps of that weight, up to the largest. For classes, the error
    /// is 1 less the probability of the true class.
    pub quantiles: Vec<Vec<f64>>,
}

impl Calibration {
    /// `predicted` has a row for each of the samples.
    pub(crate) fn new(roster: &Roster, samples: &[u32], predicted: &Matrix) -> Self {
        let (targets, unit) = (roster.targets(), |sample: u32| roster.cohort.units[sample as usize] as usize);
        let mut sizes = vec![0u32; roster.cohort.n_units()];
        samples.iter().for_each(|&sample| sizes[unit(sample)] += 1);
        let n_units = sizes.iter().filter(|&&size| size > 0).count();
        let steps = n_units.min(MAX_QUANTILES);
        let quantiles = |target: usize| {
            let weighed = samples.iter().zip(predicted.iter_rows()).map(|(&sample, predicted)| {
                let truth = targets.values.row(sample as usize)[target];
                let error = match targets.classes {
                    Some(_) => 1.0 - predicted[truth as usize],
                    None => (predicted[target] - truth).abs().min(f64::MAX),
                };
                (error, sizes[unit(sample)])
            });
            let mut weighed: Vec<(f64, u32)> = weighed.collect();
            weighed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            let (mut quantiles, mut reached) = (Vec::with_capacity(steps), 0.0);
            for &(error, size) in &weighed {
                reached += steps as f64 / n_units as f64 / f64::from(size);
                quantiles.resize(((reached + ROUNDING) as usize).min(steps - 1), error);
            }
            quantiles.extend(weighed.last().map(|largest| largest.0));
            quantiles
        };
        Self { n_units, quantiles: (0..targets.names.len()).map(quantiles).collect() }
    }

    pub(crate) fn suits(&self, targets: usize) -> bool {
        let is_whole = |errors: &Vec<f64>| (1..=self.n_units).contains(&errors.len()) && errors.is_sorted();
        self.quantiles.len() == targets && self.quantiles.iter().all(is_whole)
    }

    /// For each target, the error that a new unit's sample stays within with probability `level`.
    fn bounds(&self, level: f64) -> Result<Vec<f64>> {
        let units = self.n_units as f64;
        // The new unit counts as one more, whose errors might be the largest of all.
        let share = level * (units + 1.0) / units;
        if share > 1.0 + ROUNDING {
            let (needed, most) = ((level / (1.0 - level) - ROUNDING).ceil(), (1000.0 * units / (units + 1.0)).floor());
            let message = format!("an interval of {level} needs {needed} held-out units, and the run had {units}");
            let hint = format!("Ask for at most {}, or train on more units.", most / 1000.0);
            return Err(Error::validation("too_few_units", message, hint));
        }
        let bound = |errors: &Vec<f64>| {
            let place = (share * errors.len() as f64 - 1.0).clamp(0.0, errors.len() as f64 - 1.0);
            let (below, above) = (errors[place as usize], errors[place.ceil() as usize]);
            below + place.fract() * (above - below)
        };
        Ok(self.quantiles.iter().map(bound).collect())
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
        Err(Error::new(Category::Validation, "no_calibration", message, hint))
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
