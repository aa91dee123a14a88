//! Ridge regression.

use faer::Accum;
use outfold_data::{Arrays, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::affine;
use crate::folded::Link;
use crate::fused::LinearModel;
use crate::linalg::{
    add_scaled, centred, column_means, dot, gram, kernel, multiply, product, singular_noise, thin_svd, to_matrix,
    total_weight, view, view_mut,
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
        let z = centred(x, weights, &x_means);
        let y = to_matrix(view(&centred(y, weights, &y_means)).transpose());
        let trace = dot(z.values(), z.values());
        let (sound, tiny): (Vec<f64>, Vec<f64>) = alphas.iter().partition(|&&alpha| alpha > REFINABLE * trace);
        let mut sound = by_normal_equations(&z, &y, trace, &sound, training)?.into_iter();
        let offset = (dot(&x_means, &x_means) * total_weight(x.rows(), weights)).sqrt();
        let mut tiny = by_singular_values(&z, &y, offset, &tiny)?.into_iter();
        let path =
            alphas.iter().filter_map(|&alpha| if alpha > REFINABLE * trace { sound.next() } else { tiny.next() });
        Ok(path.map(|coefficients| affine::state(coefficients, &x_means, &y_means)).collect())
    }
}

/// The coefficients at each alpha, from the smaller of `zᵀz` and `z zᵀ`. `y` has a row per target.
fn by_normal_equations(z: &Matrix, y: &Matrix, trace: f64, alphas: &[f64], training: Training) -> Result<Vec<Matrix>> {
    if alphas.is_empty() {
        return Ok(Vec::new());
    }
    let primal = z.rows() >= z.cols();
    let system = if primal { gram(z) } else { kernel(z) };
    let right = if primal { product(view(y), view(z)) } else { y.clone() };
    let mut path = Vec::new();
    for alphas in solve_groups(alphas) {
        training.monitor.check()?;
        let shifted = Shifted::new(&system, alphas)?;
        let mut solution = shifted.solve(repeated(&right, alphas.len()));
        let mut coefficients = if primal { solution.clone() } else { product(view(&solution), view(z)) };
        let refinements = if alphas.iter().all(|&alpha| alpha > WELL_POSED * trace) { 0 } else { 2 };
        for _ in 0..refinements {
            let mut unexplained = repeated(y, alphas.len());
            add_scaled(unexplained.values_mut(), -1.0, product(view(&coefficients), view(z).transpose()).values());
            let mut residual = if primal { product(view(&unexplained), view(z)) } else { unexplained };
            for row in 0..residual.rows() {
                add_scaled(residual.row_mut(row), -alphas[row / y.rows()], solution.row(row));
            }
            let step = shifted.solve(residual);
            add_scaled(solution.values_mut(), 1.0, step.values());
            if primal {
                coefficients = solution.clone();
            } else {
                multiply(view_mut(&mut coefficients), Accum::Add, view(&step), view(z));
            }
        }
        path.extend((0..alphas.len()).map(|at| to_matrix(view(&coefficients).subrows(at * y.rows(), y.rows()))));
    }
    Ok(path)
}

/// The same without squaring the condition number. `offset` is the norm of what centring took from `z`.
fn by_singular_values(z: &Matrix, y: &Matrix, offset: f64, alphas: &[f64]) -> Result<Vec<Matrix>> {
    if alphas.is_empty() {
        return Ok(Vec::new());
    }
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
