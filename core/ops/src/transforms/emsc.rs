//! Extended multiplicative scatter correction.

use outfold_data::{Arrays, Block, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::linalg::{add_scaled, column_means, dot, map_rows, orthonormal_rows};
use crate::operator::{Parameters, Training, Transform, infeasible, require, require_width};
use crate::stats::{largest, require_moderate};

/// Regresses each row on the mean training row and a polynomial in the column's position, then removes the polynomial
/// and divides by the slope. A row that is a polynomial becomes the polynomial part of that reference.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Emsc {
    /// The polynomial's degree, up to 10. With 0, this is MSC.
    degree: usize,
}

impl Default for Emsc {
    fn default() -> Self {
        Self { degree: 2 }
    }
}

impl Parameters for Emsc {
    fn inert() -> &'static [&'static str] {
        &["copy", "scale"]
    }

    fn check(&self) -> Result<()> {
        require(self.degree <= 10, "degree", "must be at most 10")
    }
}

/// Writes the row less its polynomial part, and says whether more than rounding is left.
#[inline(always)]
fn flatten(polynomials: &Matrix, row: &[f64], out: &mut [f64]) -> bool {
    out.copy_from_slice(row);
    for polynomial in polynomials.iter_rows() {
        add_scaled(out, -dot(out, polynomial), polynomial);
    }
    largest(out) > 1e-13 * largest(row)
}

impl Transform for Emsc {
    fn stateless(&self) -> bool {
        false
    }

    fn fit(&self, x: &Block, _: Training) -> Result<Arrays> {
        let width = x.values.cols();
        require_width(width, self.degree + 2, "EMSC of this degree")?;
        require_moderate(x.values.values())?;
        let power = |power: usize, col: usize| (2.0 * col as f64 / (width - 1) as f64 - 1.0).powi(power as i32);
        let polynomials = orthonormal_rows(&Matrix::from_fn(self.degree + 1, width, power));
        let (mut trend, mut shape) = (column_means(&x.values, None), vec![0.0; width]);
        if !flatten(&polynomials, &trend, &mut shape) {
            let message = "EMSC has no reference, since the mean training row is a polynomial";
            return Err(infeasible(message, "Use EMSC on spectra, before any step that centres the columns."));
        }
        add_scaled(&mut trend, -1.0, &shape);
        Ok(Arrays::default()
            .with("polynomials", polynomials)
            .with("trend", Matrix::row_vector(trend))
            .with("shape", Matrix::row_vector(shape)))
    }

    fn apply(&self, state: &Arrays, x: &Block) -> Result<Block> {
        let width = x.values.cols();
        let polynomials = state.matrix("polynomials", Some(self.degree + 1), Some(width))?;
        let (trend, shape) = (state.vector("trend", width)?, state.vector("shape", width)?);
        let squares = dot(shape, shape);
        Ok(x.with_values(map_rows(
            &x.values,
            width,
            #[inline(always)]
            |row, out| {
                let slope = if flatten(polynomials, row, out) { dot(out, shape) / squares } else { 0.0 };
                let gain = if slope == 0.0 { 0.0 } else { slope.recip() };
                out.iter_mut().zip(trend).for_each(|(out, trend)| *out = *out * gain + trend);
            },
        )))
    }
}
