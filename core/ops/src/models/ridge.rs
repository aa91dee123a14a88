//! Ridge regression.

use std::cell::LazyCell;

use outfold_data::{Arrays, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::affine;
use crate::centred::Centred;
use crate::cholesky::exceeds;
use crate::folded::Link;
use crate::fused::LinearModel;
use crate::linalg::{
    add_scaled, centred, column_means, dot, fill_null, kernel, large_product, product, singular_noise, thin_svd,
    to_matrix, total_weight, trace, view,
};
use crate::operator::{Model, Parameters, Training, require};
use crate::shifted::{Shifted, solve_groups};

/// Above this share of a system's trace, a penalty makes it well enough conditioned to be solved once.
pub(crate) const WELL_POSED: f64 = 1e-8;
/// Above this share, refining against the data recovers the accuracy. Below it, only singular values do.
pub(crate) const REFINABLE: f64 = 1e-12;

/// Least squares with a penalty on the squared coefficients.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ridge {
    /// The weight of the penalty. 0 gives the least-squares solution of smallest norm.
    pub(crate) alpha: f64,
    /// Whether to fit an intercept, which is not penalised.
    pub(crate) fit_intercept: bool,
}

impl Default for Ridge {
    fn default() -> Self {
        Self { alpha: 1.0, fit_intercept: true }
    }
}

impl Parameters for Ridge {
    fn inert() -> &'static [&'static str] {
        &["copy_X", "max_iter", "tol", "solver", "random_state"]
    }

    fn fixed() -> Value {
        json!({"positive": false})
    }

    fn check(&self) -> Result<()> {
        require(self.alpha >= 0.0, "alpha", "must not be negative")
    }

    fn path(&self) -> Option<&'static str> {
        Some("alpha")
    }
}

impl Ridge {
    fn fit_path(&self, x: &Matrix, training: Training, alphas: &[f64]) -> Result<Vec<Result<Arrays>>> {
        let Training { y, weights, .. } = training;
        let means = |x: &Matrix| if self.fit_intercept { column_means(x, weights) } else { vec![0.0; x.cols()] };
        let (x_means, y_means) = (means(x), means(y));
        let y = to_matrix(view(&centred(y, weights, &y_means)).transpose());
        let z = LazyCell::new(|| centred(x, weights, &x_means));
        let primal = x.rows() >= x.cols();
        let columns = Centred { x, weights, means: &x_means };
        let (mut system, right) =
            if primal { (columns.gram(), columns.correlations(&y)) } else { (kernel(&z), y.clone()) };
        let size = trace(&system);
        let offset = (dot(&x_means, &x_means) * total_weight(x.rows(), weights)).sqrt();
        let mut least_alpha = REFINABLE * size;
        if alphas.iter().any(|&alpha| alpha <= least_alpha) {
            if self.fit_intercept && !primal {
                let roots: Vec<f64> = (0..x.rows()).map(|row| weights.map_or(1.0, |all| all[row].sqrt())).collect();
                fill_null(&mut system, &roots, size / x.rows() as f64);
            }
            // Data that varies enough in every direction needs no penalty to be well conditioned.
            if exceeds(&system, least_alpha.max(singular_noise(x, size.sqrt(), offset).powi(2))) {
                least_alpha = f64::NEG_INFINITY;
            }
        }
        let (sound, tiny): (Vec<f64>, Vec<f64>) = alphas.iter().partition(|&&alpha| alpha > least_alpha);
        let equations = NormalEquations { z: &|| &z, y: &y, primal, system, right, size };
        let mut sound = equations.solve(&sound, training)?.into_iter();
        let mut tiny =
            if tiny.is_empty() { Vec::new() } else { by_singular_values(&z, &y, offset, &tiny)? }.into_iter();
        let path = alphas.iter().filter_map(|&alpha| if alpha > least_alpha { sound.next() } else { tiny.next() });
        Ok(path.map(|coefficients| affine::state(coefficients, &x_means, &y_means)).collect())
    }
}

struct NormalEquations<'a> {
    /// The centred rows, which are made only if they are needed.
    z: &'a dyn Fn() -> &'a Matrix,
    /// A row per target.
    y: &'a Matrix,
    /// Whether the system is `zᵀz`, and not `z zᵀ`.
    primal: bool,
    system: Matrix,
    right: Matrix,
    /// The sum of the squares of `z`.
    size: f64,
}

impl NormalEquations<'_> {
    /// The coefficients at each alpha.
    fn solve(&self, alphas: &[f64], training: Training) -> Result<Vec<Matrix>> {
        let Self { z, y, primal, .. } = *self;
        let times_z = |rows: &Matrix| large_product(view(rows), view(z()));
        let mut path = Vec::new();
        for alphas in solve_groups(alphas) {
            training.monitor.check()?;
            let shifted = Shifted::new(&self.system, alphas)?;
            let mut solution = shifted.solve(repeated(&self.right, alphas.len()));
            let mut coefficients = if primal { solution.clone() } else { times_z(&solution) };
            let refinements = if alphas.iter().all(|&alpha| alpha > WELL_POSED * self.size) { 0 } else { 2 };
            for _ in 0..refinements {
                let mut unexplained = repeated(y, alphas.len());
                let fitted = large_product(view(&coefficients), view(z()).transpose());
                add_scaled(unexplained.values_mut(), -1.0, fitted.values());
                let mut residual = if primal { times_z(&unexplained) } else { unexplained };
                for row in 0..residual.rows() {
                    add_scaled(residual.row_mut(row), -alphas[row / y.rows()], solution.row(row));
                }
                let step = shifted.solve(residual);
                add_scaled(solution.values_mut(), 1.0, step.values());
                add_scaled(coefficients.values_mut(), 1.0, if primal { step } else { times_z(&step) }.values());
            }
            path.extend((0..alphas.len()).map(|at| to_matrix(view(&coefficients).subrows(at * y.rows(), y.rows()))));
        }
        Ok(path)
    }
}

/// The same without squaring the condition number. `offset` is the norm of what centring took from `z`.
fn by_singular_values(z: &Matrix, y: &Matrix, offset: f64, alphas: &[f64]) -> Result<Vec<Matrix>> {
    let svd = thin_svd(z)?;
    let singular = svd.S().column_vector();
    let noise = singular_noise(z, singular[0], offset);
    let projected = product(view(y), svd.U());
    let at = |alpha: f64| {
        let shrunk = Matrix::from_fn(y.rows(), singular.nrows(), |target, k| match singular[k] {
            value if value > noise => projected.row(target)[k] / (value + alpha / value),
            _ => 0.0,
        });
        product(view(&shrunk), svd.V().transpose())
    };
    Ok(alphas.iter().map(|&alpha| at(alpha)).collect())
}

/// The rows of `x`, so many times over.
pub(crate) fn repeated(x: &Matrix, times: usize) -> Matrix {
    Matrix::new(x.rows() * times, x.cols(), x.values().repeat(times))
}

impl Model for Ridge {
    fn fit(&self, x: &Matrix, training: Training) -> Result<Arrays> {
        self.fit_path(x, training, &[self.alpha])?.swap_remove(0)
    }

    fn predict(&self, state: &Arrays, x: &Matrix) -> Result<Matrix> {
        affine::predict(state, x)
    }

    fn link(&self) -> Option<Link> {
        Some(|_| {})
    }

    fn predict_path(&self, x: &Matrix, training: Training, new: &Matrix, values: &[&Value]) -> Vec<Result<Matrix>> {
        let alphas: Vec<f64> = values.iter().map(|value| value.as_f64().unwrap_or_default()).collect();
        match self.fit_path(x, training, &alphas) {
            Ok(path) => path.into_iter().map(|state| affine::predict(&state?, new)).collect(),
            Err(error) => vec![Err(error); values.len()],
        }
    }

    fn linear(&self) -> Option<LinearModel> {
        self.fit_intercept.then_some(LinearModel::Ridge { alpha: self.alpha })
    }
}
