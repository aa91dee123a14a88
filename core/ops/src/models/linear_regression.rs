//! Ordinary least squares.

use outfold_data::{Arrays, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::affine;
use super::ridge::Ridge;
use crate::folded::Link;
use crate::operator::{Model, Parameters, Training, require};
use crate::stats::require_moderate;

/// Least squares. Where many coefficients fit equally well, it takes the smallest. It drops only singular values that
/// are rounding error, where scikit-learn 1.9 drops all under 1e-6 of the largest, as many spectra have.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LinearRegression {
    /// Whether to fit a constant term.
    fit_intercept: bool,
    /// Accepted up to 1e-12, where scikit-learn too drops only rounding error.
    tol: f64,
}

impl Default for LinearRegression {
    fn default() -> Self {
        Self { fit_intercept: true, tol: 0.0 }
    }
}

impl Parameters for LinearRegression {
    fn check(&self) -> Result<()> {
        require((0.0..=1e-12).contains(&self.tol), "tol", "is supported only from 0 to 1e-12")
    }

    fn inert() -> &'static [&'static str] {
        &["copy_X", "n_jobs"]
    }

    fn fixed() -> Value {
        json!({"positive": false})
    }
}

impl Model for LinearRegression {
    fn fit(&self, x: &Matrix, training: Training) -> Result<Arrays> {
        require_moderate(x.values())?;
        Ridge { alpha: 0.0, fit_intercept: self.fit_intercept }.fit(x, training)
    }

    fn predict(&self, state: &Arrays, x: &Matrix) -> Result<Matrix> {
        affine::predict(state, x)
    }

    fn link(&self) -> Option<Link> {
        Some(|_| {})
    }
}
