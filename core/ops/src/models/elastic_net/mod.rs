//! Least squares with a penalty that sets coefficients to zero.

mod active_set;

use outfold_data::{Arrays, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::active_set::{Design, Solver};
use super::affine;
use crate::centred::Centred;
use crate::folded::Link;
use crate::linalg::{centred, column_means, total_weight};
use crate::operator::{Model, Parameters, Training, require};
use crate::stats::require_moderate;

/// They steer an iterative solver toward the optimum that ours finds exactly.
const SOLVER_SETTINGS: &[&str] =
    &["max_iter", "tol", "precompute", "copy_X", "warm_start", "selection", "random_state"];

/// Least squares with both an absolute and a squared penalty on the coefficients, solved exactly.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ElasticNet {
    /// The strength of the penalty.
    alpha: f64,
    /// The absolute penalty's share, from 0 to 1.
    l1_ratio: f64,
    /// Whether to fit a constant term.
    fit_intercept: bool,
    /// Whether to rule out negative coefficients.
    positive: bool,
}

impl Default for ElasticNet {
    fn default() -> Self {
        Self { alpha: 1.0, l1_ratio: 0.5, fit_intercept: true, positive: false }
    }
}

impl Parameters for ElasticNet {
    fn inert() -> &'static [&'static str] {
        SOLVER_SETTINGS
    }

    fn check(&self) -> Result<()> {
        require(self.alpha > 0.0, "alpha", "must be above 0; for no penalty, use LinearRegression")?;
        require((0.0..=1.0).contains(&self.l1_ratio), "l1_ratio", "must be from 0 to 1")
    }

    fn path(&self) -> Option<&'static str> {
        Some("alpha")
    }
}

impl ElasticNet {
    /// The state at each alpha. Strong penalties go first, and each solution starts the next.
    fn fit_each(&self, x: &Matrix, training: Training, alphas: &[f64]) -> Result<Vec<Result<Arrays>>> {
        let Training { y, weights, .. } = training;
        require_moderate(x.values()).and(require_moderate(y.values()))?;
        let means = |x: &Matrix| if self.fit_intercept { column_means(x, weights) } else { vec![0.0; x.cols()] };
        let (x_means, y_means) = (means(x), means(y));
        let (design, y) = (Design::new(Centred { x, weights, means: &x_means }), centred(y, weights, &y_means));
        let solver = |target| Solver::new(&design, y.column(target).collect(), self.positive);
        let mut solvers: Vec<Solver> = (0..y.cols()).map(solver).collect();
        let mut order: Vec<usize> = (0..alphas.len()).collect();
        order.sort_by(|&a, &b| alphas[b].total_cmp(&alphas[a]));
        let mut states = vec![Ok(Arrays::default()); alphas.len()];
        for at in order {
            let penalty = (alphas[at] * total_weight(x.rows(), weights)).min(f64::MAX);
            let (l1, l2) = (penalty * self.l1_ratio, penalty * (1.0 - self.l1_ratio));
            let rows: Result<Vec<_>> =
                solvers.iter_mut().map(|solver| solver.solve(l1, l2, training.monitor)).collect();
            states[at] = rows.and_then(|rows| affine::state(Matrix::from_rows(x.cols(), rows), &x_means, &y_means));
        }
        Ok(states)
    }
}

impl Model for ElasticNet {
    fn fit(&self, x: &Matrix, training: Training) -> Result<Arrays> {
        self.fit_each(x, training, &[self.alpha])?.remove(0)
    }

    fn predict(&self, state: &Arrays, x: &Matrix) -> Result<Matrix> {
        affine::predict(state, x)
    }

    fn link(&self) -> Option<Link> {
        Some(|_| {})
    }

    fn predict_path(&self, x: &Matrix, training: Training, new: &Matrix, values: &[&Value]) -> Vec<Result<Matrix>> {
        let alphas: Vec<f64> = values.iter().filter_map(|alpha| alpha.as_f64()).collect();
        match self.fit_each(x, training, &alphas) {
            Ok(states) => states.into_iter().map(|state| affine::predict(&state?, new)).collect(),
            Err(error) => vec![Err(error); values.len()],
        }
    }
}

/// Least squares with an absolute penalty on the coefficients, solved exactly.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Lasso {
    /// The strength of the penalty.
    alpha: f64,
    /// Whether to fit a constant term.
    fit_intercept: bool,
    /// Whether to rule out negative coefficients.
    positive: bool,
}

impl Default for Lasso {
    fn default() -> Self {
        Self { alpha: 1.0, fit_intercept: true, positive: false }
    }
}

impl Lasso {
    fn net(&self) -> ElasticNet {
        ElasticNet { alpha: self.alpha, l1_ratio: 1.0, fit_intercept: self.fit_intercept, positive: self.positive }
    }
}

impl Parameters for Lasso {
    fn inert() -> &'static [&'static str] {
        SOLVER_SETTINGS
    }

    fn check(&self) -> Result<()> {
        self.net().check()
    }

    fn path(&self) -> Option<&'static str> {
        self.net().path()
    }
}

impl Model for Lasso {
    fn fit(&self, x: &Matrix, training: Training) -> Result<Arrays> {
        self.net().fit(x, training)
    }

    fn predict(&self, state: &Arrays, x: &Matrix) -> Result<Matrix> {
        affine::predict(state, x)
    }

    fn link(&self) -> Option<Link> {
        Some(|_| {})
    }

    fn predict_path(&self, x: &Matrix, training: Training, new: &Matrix, values: &[&Value]) -> Vec<Result<Matrix>> {
        self.net().predict_path(x, training, new, values)
    }
}
