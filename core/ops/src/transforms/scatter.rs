//! Corrections for the offset and gain that light scatter gives each spectrum.

use outfold_data::{Arrays, Block, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::folded::RowStep;
use crate::fused::Role;
use crate::linalg::{column_means, map_rows, mean, sum_pairs};
use crate::operator::{Parameters, Training, Transform, infeasible};
use crate::stats::{magnitude, require_moderate};

/// The mean of a row, and its sum of squares about the mean, which is 0 if the row is flat to rounding.
#[inline(always)]
pub(crate) fn level_and_spread(row: &[f64]) -> (f64, f64) {
    let level = mean(row);
    let squares = sum_pairs(row, row, |value, _| (value - level) * (value - level));
    let flat = (squares / row.len() as f64).sqrt() <= 8.0 * f64::EPSILON * level.abs();
    (level, if flat { 0.0 } else { squares })
}

/// Standard normal variate: centres each row and scales it to unit standard deviation. A flat row becomes zeros.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Snv {
    /// Whether to subtract the row's mean.
    with_mean: bool,
    /// Whether to divide by the row's standard deviation.
    with_std: bool,
    /// The variance divides by the number of columns less this.
    ddof: usize,
}

impl Default for Snv {
    fn default() -> Self {
        Self { with_mean: true, with_std: true, ddof: 0 }
    }
}

impl Parameters for Snv {
    fn inert() -> &'static [&'static str] {
        &["copy"]
    }

    fn fixed() -> Value {
        json!({"axis": 1})
    }
}

impl Snv {
    #[inline(always)]
    fn correct(&self, row: &[f64], out: &mut [f64]) {
        let (mut row, mut rescaled) = (row, Vec::new());
        let (mut level, mut squares) = level_and_spread(row);
        // The result does not depend on the row's size, but its squares may overflow or vanish.
        if self.with_std && !(1e-280..1e280).contains(&squares) {
            let unit = magnitude(row);
            rescaled.extend(row.iter().map(|value| value / unit));
            row = &rescaled;
            (level, squares) = level_and_spread(row);
        }
        let gain = match (squares == 0.0, self.with_std) {
            (true, _) if self.with_mean => 0.0,
            (false, true) if squares.is_infinite() => f64::NAN,
            (false, true) => ((row.len() - self.ddof) as f64 / squares).sqrt(),
            _ => 1.0,
        };
        let offset = if self.with_mean { level } else { 0.0 };
        out.iter_mut().zip(row).for_each(|(out, value)| *out = (value - offset) * gain);
    }
}

impl Transform for Snv {
    fn stateless(&self) -> bool {
        true
    }

    fn apply(&self, _: &Arrays, x: &Block) -> Result<Block> {
        let width = x.values.cols();
        if width <= self.ddof {
            let message = format!("SNV with ddof={} needs more than {width} columns", self.ddof);
            return Err(infeasible(message, "Lower `ddof`."));
        }
        Ok(x.with_values(map_rows(
            &x.values,
            width,
            #[inline(always)]
            |row, out| self.correct(row, out),
        )))
    }

    fn row_step(&self, _: &Arrays, x: &Block) -> Option<RowStep> {
        let snv = *self;
        (x.values.cols() > self.ddof).then(|| {
            RowStep::other(
                x,
                #[inline(always)]
                move |row, out| snv.correct(row, out),
            )
        })
    }
}

/// Multiplicative scatter correction: regresses each row on the mean training row, then removes the intercept and
/// divides by the slope. A flat row becomes the mean level of that reference.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Msc {}

impl Msc {
    fn correction(state: &Arrays, x: &Block) -> Result<impl Fn(&[f64], &mut [f64]) + Send + Sync + use<>> {
        let reference = state.vector("reference", x.values.cols())?.to_vec();
        let (target, reference_squares) = level_and_spread(&reference);
        Ok(
            #[inline(always)]
            move |row: &[f64], out: &mut [f64]| {
                let (level, squares) = level_and_spread(row);
                let product = sum_pairs(row, &reference, |value, reference| (value - level) * (reference - target));
                let gain = Self::gain(squares, reference_squares, product);
                out.iter_mut().zip(row).for_each(|(out, value)| *out = (value - level) * gain + target);
            },
        )
    }

    /// What to multiply a centred row by, given its product with the centred reference.
    #[inline(always)]
    pub(crate) fn gain(row_squares: f64, reference_squares: f64, product: f64) -> f64 {
        if row_squares == 0.0 || product == 0.0 { 0.0 } else { reference_squares / product }
    }
}

impl Parameters for Msc {
    fn inert() -> &'static [&'static str] {
        &["copy", "scale"]
    }

    fn fixed() -> Value {
        json!({"method": "mean", "reference": null, "weights": null})
    }
}

impl Transform for Msc {
    fn stateless(&self) -> bool {
        false
    }

    fn fit(&self, x: &Block, _: Training) -> Result<Arrays> {
        let reference = column_means(&x.values, None);
        require_moderate(&reference)?;
        if level_and_spread(&reference).1 == 0.0 {
            return Err(infeasible("MSC has no reference, since the mean training row is flat", "Use MSC on spectra."));
        }
        Ok(Arrays::default().with("reference", Matrix::row_vector(reference)))
    }

    fn apply(&self, state: &Arrays, x: &Block) -> Result<Block> {
        Ok(x.with_values(map_rows(&x.values, x.values.cols(), Self::correction(state, x)?)))
    }

    fn row_step(&self, state: &Arrays, x: &Block) -> Option<RowStep> {
        Some(RowStep::other(x, Self::correction(state, x).ok()?))
    }

    fn role(&self) -> Option<Role> {
        Some(Role::Msc)
    }
}
