//! Scaling by medians and quantiles, of rows and of columns.

use outfold_data::{Arrays, Block, Matrix, Result};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use statrs::distribution::{ContinuousCDF, Normal};

use super::scalers::{map_cells, range_factor, state};
use crate::folded::RowStep;
use crate::linalg::map_rows;
use crate::operator::{Inverse, Parameters, Training, Transform, require};
use crate::stats::{MAD_TO_DEVIATION, median_deviation, quantile};

/// Subtracts each row's median, and divides by `k` times its median absolute deviation, unless that is 0.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RobustSnv {
    /// Whether to subtract. If not, deviations are taken from 0.
    with_center: bool,
    /// Whether to divide.
    with_scale: bool,
    /// The default makes the divisor estimate the standard deviation of normal data.
    k: f64,
}

impl Default for RobustSnv {
    fn default() -> Self {
        Self { with_center: true, with_scale: true, k: MAD_TO_DEVIATION }
    }
}

impl Parameters for RobustSnv {
    fn inert() -> &'static [&'static str] {
        &["copy"]
    }

    fn fixed() -> Value {
        json!({"axis": 1})
    }

    fn check(&self) -> Result<()> {
        require(self.k > 0.0, "k", "must be above 0")
    }
}

impl Transform for RobustSnv {
    fn stateless(&self) -> bool {
        true
    }

    fn apply(&self, _: &Arrays, x: &Block) -> Result<Block> {
        Ok(x.with_values(map_rows(&x.values, x.values.cols(), |row, out| {
            out.copy_from_slice(row);
            let centre = if self.with_center { quantile(out, 0.5) } else { 0.0 };
            let spread = if self.with_scale { self.k * median_deviation(out, centre) } else { 0.0 };
            let divisor = if spread > 0.0 { spread } else { 1.0 };
            out.iter_mut().zip(row).for_each(|(out, value)| *out = (value - centre) / divisor);
        })))
    }
}

/// Subtracts each column's median, and divides by the distance between two of its percentiles, unless that is 0.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RobustScaler {
    /// Whether to subtract.
    with_centering: bool,
    /// Whether to divide.
    with_scaling: bool,
    /// The two percentiles.
    quantile_range: [f64; 2],
    /// Whether normal data comes out with variance 1.
    unit_variance: bool,
}

impl Default for RobustScaler {
    fn default() -> Self {
        Self { with_centering: true, with_scaling: true, quantile_range: [25.0, 75.0], unit_variance: false }
    }
}

impl Parameters for RobustScaler {
    fn inert() -> &'static [&'static str] {
        &["copy"]
    }

    fn check(&self) -> Result<()> {
        let [low, high] = self.quantile_range;
        require(0.0 <= low && low < high && high <= 100.0, "quantile_range", "must ascend within 0 to 100")?;
        let inside = low >= 1e-9 && high < 100.0;
        require(inside || !self.unit_variance, "unit_variance", "needs percentiles other than 0 and 100")
    }
}

impl Transform for RobustScaler {
    fn stateless(&self) -> bool {
        false
    }

    fn fit(&self, x: &Block, _: Training) -> Result<Arrays> {
        let [low, high] = self.quantile_range.map(|percent| percent / 100.0);
        let normal = |share| Normal::standard().inverse_cdf(share);
        let unit = if self.unit_variance { normal(high) - normal(low) } else { 1.0 };
        let measure = |col| {
            let mut column: Vec<f64> = x.values.column(col).collect();
            let centre = if self.with_centering { quantile(&mut column, 0.5) } else { 0.0 };
            let factor = range_factor(quantile(&mut column, low), quantile(&mut column, high), unit);
            (centre, if self.with_scaling { factor } else { 1.0 })
        };
        let (centres, factors) = (0..x.values.cols()).into_par_iter().map(measure).unzip();
        Ok(state(centres, factors))
    }

    fn apply(&self, state: &Arrays, x: &Block) -> Result<Block> {
        Ok(x.with_values(map_cells(state, &x.values, |value, origin, factor| (value - origin) * factor)?))
    }

    fn row_step(&self, state: &Arrays, x: &Block) -> Option<RowStep> {
        super::scalers::row_step(state, x, 0.0)
    }

    fn inverse(&self) -> Option<&dyn Inverse> {
        Some(self)
    }
}

impl Inverse for RobustScaler {
    fn invert(&self, state: &Arrays, values: &Matrix) -> Result<Matrix> {
        map_cells(state, values, |value, origin, factor| value / factor + origin)
    }
}
