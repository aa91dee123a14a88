//! Transforms that shift and scale each column.

use outfold_data::{Arrays, Block, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::folded::RowStep;
use crate::fused::Role;
use crate::linalg::{column_means, column_variances, map_rows, vectorized};
use crate::linear::Diagonal;
use crate::operator::{Inverse, Parameters, Training, Transform, require};
use crate::stats::require_moderate;

/// The measure of a column that a scaler divides by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spread {
    Deviation,
    /// The range, which becomes this long.
    Range(f64),
}

/// The factor that gives a column of so many rows unit variance, or 1 if it is constant to rounding.
pub(crate) fn deviation_factor(mean: f64, variance: f64, rows: usize) -> f64 {
    let deviation = variance.max(0.0).sqrt();
    if deviation <= rows as f64 * f64::EPSILON * mean.abs() { 1.0 } else { 1.0 / deviation }
}

/// The factor that gives a column's range a length. A column that is constant to rounding counts as of range 1.
pub(crate) fn range_factor(least: f64, most: f64, length: f64) -> f64 {
    let constant = most - least <= 10.0 * f64::EPSILON * most.abs();
    if constant { length } else { length / (most - least) }
}

/// The [`deviation_factor`] of each column.
pub(crate) fn deviation_factors(x: &Matrix, weights: Option<&[f64]>, means: &[f64]) -> Vec<f64> {
    let variances = column_variances(x, weights, means);
    means.iter().zip(variances).map(|(&mean, variance)| deviation_factor(mean, variance, x.rows())).collect()
}

/// Widens each column's bounds to take in a row.
#[inline(always)]
pub(crate) fn widen(least: &mut [f64], most: &mut [f64], gain: f64, row: &[f64]) {
    for ((least, most), value) in least.iter_mut().zip(most).zip(row) {
        (*least, *most) = (least.min(gain * value), most.max(gain * value));
    }
}

pub(crate) fn state(origin: Vec<f64>, factor: Vec<f64>) -> Arrays {
    Arrays::default().with("origin", Matrix::row_vector(origin)).with("factor", Matrix::row_vector(factor))
}

/// Maps each value, given its column's origin and factor.
pub(crate) fn map_cells(state: &Arrays, x: &Matrix, cell: impl Fn(f64, f64, f64) -> f64 + Sync) -> Result<Matrix> {
    let (origins, factors) = (state.vector("origin", x.cols())?, state.vector("factor", x.cols())?);
    Ok(map_rows(
        x,
        x.cols(),
        #[inline(always)]
        |row, out| {
            for ((out, &value), (&origin, &factor)) in out.iter_mut().zip(row).zip(origins.iter().zip(factors)) {
                *out = cell(value, origin, factor);
            }
        },
    ))
}

/// The step that takes each column from its origin, scales it by its factor and adds `shift`.
pub(crate) fn row_step(state: &Arrays, x: &Block, shift: f64) -> Option<RowStep> {
    let vector = |name| state.vector(name, x.values.cols()).ok();
    Some(RowStep::about(vector("origin")?, Box::new(Diagonal(vector("factor")?.to_vec())), shift))
}

/// Centres each column and scales it to unit variance, by the weighted training rows. A constant column is not scaled.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StandardScaler {
    /// Whether to subtract the column's mean.
    with_mean: bool,
    /// Whether to divide by the column's standard deviation.
    with_std: bool,
}

impl Default for StandardScaler {
    fn default() -> Self {
        Self { with_mean: true, with_std: true }
    }
}

impl Parameters for StandardScaler {
    fn inert() -> &'static [&'static str] {
        &["copy"]
    }
}

impl Transform for StandardScaler {
    fn stateless(&self) -> bool {
        false
    }

    fn fit(&self, x: &Block, training: Training) -> Result<Arrays> {
        let (means, width) = (column_means(&x.values, training.weights), x.values.cols());
        require_moderate(&means)?;
        let factors =
            if self.with_std { deviation_factors(&x.values, training.weights, &means) } else { vec![1.0; width] };
        Ok(state(if self.with_mean { means } else { vec![0.0; width] }, factors))
    }

    fn apply(&self, state: &Arrays, x: &Block) -> Result<Block> {
        Ok(x.with_values(map_cells(state, &x.values, |value, origin, factor| (value - origin) * factor)?))
    }

    fn inverse(&self) -> Option<&dyn Inverse> {
        Some(self)
    }

    fn row_step(&self, state: &Arrays, x: &Block) -> Option<RowStep> {
        row_step(state, x, 0.0)
    }

    fn role(&self) -> Option<Role> {
        Some(Role::Scaler(self.with_std.then_some(Spread::Deviation)))
    }
}

impl Inverse for StandardScaler {
    fn invert(&self, state: &Arrays, values: &Matrix) -> Result<Matrix> {
        map_cells(state, values, |value, origin, factor| value / factor + origin)
    }
}

/// Maps each column's training range onto a given one.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MinMaxScaler {
    /// The values that the least and the greatest training value become.
    feature_range: [f64; 2],
    /// Whether to keep new rows within `feature_range` too.
    clip: bool,
}

impl Default for MinMaxScaler {
    fn default() -> Self {
        Self { feature_range: [0.0, 1.0], clip: false }
    }
}

impl Parameters for MinMaxScaler {
    fn inert() -> &'static [&'static str] {
        &["copy"]
    }

    fn check(&self) -> Result<()> {
        require(self.feature_range[0] < self.feature_range[1], "feature_range", "must be ascending")
    }
}

impl Transform for MinMaxScaler {
    fn stateless(&self) -> bool {
        false
    }

    fn fit(&self, x: &Block, _: Training) -> Result<Arrays> {
        let (mut least, mut most) = (vec![f64::INFINITY; x.values.cols()], vec![f64::NEG_INFINITY; x.values.cols()]);
        vectorized(
            #[inline(always)]
            || {
                for row in x.values.iter_rows() {
                    widen(&mut least, &mut most, 1.0, row);
                }
            },
        );
        let [low, high] = self.feature_range;
        let factors = least.iter().zip(most).map(|(&least, most)| range_factor(least, most, high - low)).collect();
        Ok(state(least, factors))
    }

    fn apply(&self, state: &Arrays, x: &Block) -> Result<Block> {
        let [low, high] = self.feature_range;
        let (floor, ceiling) = if self.clip { (low, high) } else { (f64::NEG_INFINITY, f64::INFINITY) };
        let cell = move |value: f64, origin: f64, factor: f64| ((value - origin) * factor + low).clamp(floor, ceiling);
        Ok(x.with_values(map_cells(state, &x.values, cell)?))
    }

    fn inverse(&self) -> Option<&dyn Inverse> {
        Some(self)
    }

    fn row_step(&self, state: &Arrays, x: &Block) -> Option<RowStep> {
        row_step(state, x, self.feature_range[0]).filter(|_| !self.clip)
    }

    fn role(&self) -> Option<Role> {
        (!self.clip).then_some(Role::Scaler(Some(Spread::Range(self.feature_range[1] - self.feature_range[0]))))
    }
}

impl Inverse for MinMaxScaler {
    fn invert(&self, state: &Arrays, values: &Matrix) -> Result<Matrix> {
        map_cells(state, values, |value, origin, factor| (value - self.feature_range[0]) / factor + origin)
    }
}
