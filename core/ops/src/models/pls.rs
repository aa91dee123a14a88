//! Partial least squares, for targets and for classes.

use outfold_data::{Arrays, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::affine;
use crate::folded::Link;
use crate::fused::{LinearModel, SinglePls};
use crate::linalg::scale;
use crate::operator::{Model, Parameters, Training, infeasible, require};

/// Partial least squares regression on one or several targets. Components past the rank repeat the last fit.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PlsRegression {
    /// The number of components: at most that of the training rows, and of the columns.
    n_components: usize,
    /// Whether to scale the features and the targets to unit variance first.
    scale: bool,
}

impl Default for PlsRegression {
    fn default() -> Self {
        Self { n_components: 2, scale: true }
    }
}

impl Parameters for PlsRegression {
    fn inert() -> &'static [&'static str] {
        &["copy", "max_iter", "tol"]
    }

    fn check(&self) -> Result<()> {
        require(self.n_components > 0, "n_components", "must be at least 1")
    }

    fn path(&self) -> Option<&'static str> {
        Some("n_components")
    }
}

/// Fails unless so many components can come from a training set of this shape.
pub(crate) fn check_components(count: usize, rows: usize, cols: usize) -> Result<()> {
    let (limit, what) = if rows < cols { (rows, "training rows") } else { (cols, "columns") };
    if count > limit {
        return Err(infeasible(
            format!("PLS cannot take {count} components from {limit} {what}"),
            "Lower `n_components`.",
        ));
    }
    Ok(())
}

impl Model for PlsRegression {
    fn fit(&self, x: &Matrix, training: Training) -> Result<Arrays> {
        check_components(self.n_components, x.rows(), x.cols())?;
        let fit = SinglePls::new(x, training, self.scale, &[self.n_components])?;
        let state = affine::state(fit.coefficients(), &fit.feature_means, &fit.target_means)?;
        Ok(state.with("vip", Matrix::row_vector(fit.vip())))
    }

    fn predict(&self, state: &Arrays, x: &Matrix) -> Result<Matrix> {
        affine::predict(state, x)
    }

    fn link(&self) -> Option<Link> {
        Some(|_| {})
    }

    fn predict_path(&self, x: &Matrix, training: Training, new: &Matrix, values: &[&Value]) -> Vec<Result<Matrix>> {
        let counts: Vec<usize> = values.iter().map(|value| value.as_u64().unwrap_or_default() as usize).collect();
        match SinglePls::new(x, training, self.scale, &counts) {
            Ok(fit) => fit.predict(new, &counts),
            Err(error) => vec![Err(error); values.len()],
        }
    }

    fn linear(&self) -> Option<LinearModel> {
        Some(LinearModel::Pls { components: self.n_components, scale: self.scale })
    }
}

/// PLS discriminant analysis: PLS regression on a 0/1 column per class. The class with the largest prediction wins.
/// The probabilities are the predictions made positive and scaled to sum to 1; they are not calibrated.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PlsDa {
    /// The number of components: at most that of the training rows, and of the columns.
    n_components: usize,
    /// Whether to scale the features and the class columns to unit variance first.
    scale: bool,
}

impl Default for PlsDa {
    fn default() -> Self {
        Self { n_components: 5, scale: true }
    }
}

impl PlsDa {
    fn regression(&self) -> PlsRegression {
        PlsRegression { n_components: self.n_components, scale: self.scale }
    }
}

impl Parameters for PlsDa {
    fn check(&self) -> Result<()> {
        self.regression().check()
    }

    fn path(&self) -> Option<&'static str> {
        self.regression().path()
    }
}

/// Turns predicted class columns into probabilities in the same order. A class that is not `present` gets 0.
pub(crate) fn probabilities(mut predicted: Matrix, present: impl Fn(usize) -> bool) -> Matrix {
    (0..predicted.rows()).for_each(|row| shares(predicted.row_mut(row), &present));
    predicted
}

fn shares(row: &mut [f64], present: impl Fn(usize) -> bool) {
    // A smooth max(value, 0): clipping would tie the rows below 0, and call their class impossible.
    const ROUNDING: f64 = 0.1;
    let positive = |value: f64| {
        // `hypot` is several times slower, and only guards against squares that overflow.
        let outer =
            value.abs() + if value.abs() < 1e150 { (value * value + ROUNDING * ROUNDING).sqrt() } else { value.abs() };
        if value < 0.0 { ROUNDING * ROUNDING / outer } else { outer }
    };
    for (class, value) in row.iter_mut().enumerate() {
        *value = if present(class) { positive(*value) } else { 0.0 };
    }
    scale(row, 1.0 / row.iter().sum::<f64>());
}

impl Model for PlsDa {
    fn fit(&self, x: &Matrix, training: Training) -> Result<Arrays> {
        self.regression().fit(x, training)
    }

    fn predict(&self, state: &Arrays, x: &Matrix) -> Result<Matrix> {
        Ok(probabilities(affine::predict(state, x)?, |_| true))
    }

    fn link(&self) -> Option<Link> {
        Some(|scores| shares(scores, |_| true))
    }

    fn predict_path(&self, x: &Matrix, training: Training, new: &Matrix, values: &[&Value]) -> Vec<Result<Matrix>> {
        let path = self.regression().predict_path(x, training, new, values);
        path.into_iter().map(|predicted| Ok(probabilities(predicted?, |_| true))).collect()
    }

    fn linear(&self) -> Option<LinearModel> {
        self.regression().linear()
    }
}
