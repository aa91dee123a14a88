//! The fitted state of a linear model: coefficients and intercepts on its input.

use outfold_data::{Arrays, Matrix, Result};

use crate::linalg::{dot, map_rows, too_large};

/// Takes a row of coefficients per target, and the means of the features and targets that they were fitted about.
pub(crate) fn state(coefficients: Matrix, x_means: &[f64], y_means: &[f64]) -> Result<Arrays> {
    let intercepts: Vec<f64> = coefficients.iter_rows().zip(y_means).map(|(row, y)| y - dot(row, x_means)).collect();
    if !intercepts.iter().all(|intercept| intercept.is_finite()) {
        return Err(too_large());
    }
    Ok(Arrays::default().with("coefficients", coefficients).with("intercept", Matrix::row_vector(intercepts)))
}

/// The coefficients and the intercepts, for input of so many columns.
pub(crate) fn parts(state: &Arrays, cols: usize) -> Result<(&Matrix, &[f64])> {
    let coefficients = state.matrix("coefficients", None, Some(cols))?;
    Ok((coefficients, state.vector("intercept", coefficients.rows())?))
}

pub(crate) fn predict(state: &Arrays, x: &Matrix) -> Result<Matrix> {
    let (coefficients, intercepts) = parts(state, x.cols())?;
    Ok(map_rows(
        x,
        intercepts.len(),
        #[inline(always)]
        |row, out| {
            for (target, out) in out.iter_mut().enumerate() {
                *out = dot(row, coefficients.row(target)) + intercepts[target];
            }
        },
    ))
}
