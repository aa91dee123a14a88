//! Logistic regression, by Newton's method.

use faer::linalg::solvers::{Llt, Solve};
use faer::{Mat, Side};
use outfold_data::{Arrays, Matrix, Result};
use outfold_engine::controller::Monitor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::affine;
use super::classes::{ClassWeight, indicators, linear_probabilities, row_weights, softmax};
use crate::folded::Link;
use crate::linalg::{add_scaled, centred, column_means, dot, gram, product, scale, sum, to_matrix, view};
use crate::operator::{Model, Parameters, Training, infeasible, require};
use crate::stats::require_moderate;

const MOST_ROUNDS: usize = 500;

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Solver {
    Lbfgs,
    NewtonCg,
    NewtonCholesky,
    Sag,
    Saga,
}

/// Multinomial logistic regression with a squared penalty, solved to rounding error.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LogisticRegression {
    /// The inverse of the penalty's strength.
    #[serde(rename = "C")]
    c: f64,
    /// Whether to fit a constant term, which is not penalised.
    fit_intercept: bool,
    /// `balanced` gives each class the same total weight.
    class_weight: Option<ClassWeight>,
    /// `lbfgs`, `newton-cg`, `newton-cholesky`, `sag` and `saga` all name the same optimum. `liblinear` does not.
    solver: Solver,
}

impl Default for LogisticRegression {
    fn default() -> Self {
        Self { c: 1.0, fit_intercept: true, class_weight: None, solver: Solver::Lbfgs }
    }
}

impl Parameters for LogisticRegression {
    fn inert() -> &'static [&'static str] {
        &["max_iter", "tol", "random_state", "verbose", "warm_start", "n_jobs"]
    }

    fn fixed() -> Value {
        json!({"penalty": "l2", "l1_ratio": 0, "dual": false, "intercept_scaling": 1})
    }

    fn check(&self) -> Result<()> {
        require(self.c > 0.0, "C", "must be above 0")
    }
}

impl Model for LogisticRegression {
    fn fit(&self, x: &Matrix, training: Training) -> Result<Arrays> {
        require_moderate(x.values())?;
        let weights = row_weights(training, self.class_weight);
        let means = if self.fit_intercept { column_means(x, Some(&weights)) } else { vec![0.0; x.cols()] };
        let mut design = centred(x, None, &means);
        // The solution lies in the span of the rows.
        let basis = (2 * x.cols() > 3 * x.rows()).then(|| view(&design).transpose().qr()).map(|qr| {
            design = to_matrix(qr.thin_R().transpose());
            qr.compute_thin_Q()
        });
        let (y, width) = (indicators(training), design.cols());
        // Two classes have one vector of coefficients, which is split evenly between their scores here.
        let mut penalties = vec![if y.cols() == 2 { 2.0 } else { 1.0 } / self.c; width];
        if self.fit_intercept {
            design = Matrix::beside(&[&design, &Matrix::column_vector(vec![1.0; x.rows()])]);
            penalties.push(0.0);
        }
        let solution = Problem { design, y, weights, penalties }.minimise(training.monitor)?;
        let slopes = view(&solution).subcols(0, width);
        let coefficients =
            basis.as_ref().map_or_else(|| to_matrix(slopes), |q: &Mat<f64>| product(slopes, q.transpose()));
        let at_means: Vec<f64> = solution.iter_rows().map(|row| row.get(width).copied().unwrap_or(0.0)).collect();
        affine::state(coefficients, &means, &at_means)
    }

    fn predict(&self, state: &Arrays, x: &Matrix) -> Result<Matrix> {
        linear_probabilities(state, x)
    }

    fn link(&self) -> Option<Link> {
        Some(|scores| _ = softmax(scores))
    }
}

/// Coefficients are a row per class, with a column per column of the design.
struct Problem {
    design: Matrix,
    y: Matrix,
    weights: Vec<f64>,
    penalties: Vec<f64>,
}

impl Problem {
    fn minimise(&self, monitor: &Monitor) -> Result<Matrix> {
        let stuck = || infeasible("logistic regression did not converge", "Lower `C`, or scale the features.");
        let mut coefficients = Matrix::zeros(self.y.cols(), self.design.cols());
        let (mut loss, mut probabilities) = self.evaluate(&coefficients);
        let mut factor = self.average_hessian(&probabilities).ok_or_else(stuck)?;
        for _ in 0..200 {
            monitor.check()?;
            let mut errors = probabilities.clone();
            add_scaled(errors.values_mut(), -1.0, self.y.values());
            let gradient = self.pull_back(errors, &coefficients);
            let (step, rounds) = self.newton_step(&gradient, &probabilities, &factor);
            let promise = dot(gradient.values(), step.values());
            let moved = |length: f64| {
                let mut moved = coefficients.clone();
                add_scaled(moved.values_mut(), -length, step.values());
                moved
            };
            // The loss is too coarse to judge so small a step, which is then safe to take whole.
            if promise <= 1e-12 * loss + 1e-14 * sum(&self.weights) {
                return Ok(moved(1.0));
            }
            let mut trials = (0..40).map(|halvings| 0.5f64.powi(halvings)).filter_map(|length| {
                let trial = moved(length);
                let outcome = self.evaluate(&trial);
                (outcome.0 <= loss - 1e-4 * length * promise).then_some((trial, outcome))
            });
            (coefficients, (loss, probabilities)) = trials.next().ok_or_else(stuck)?;
            // An old factor guides less well, but a new one costs about this many rounds.
            if rounds * self.y.cols() > self.design.cols() / 16 {
                factor = self.average_hessian(&probabilities).ok_or_else(stuck)?;
            }
        }
        Err(stuck())
    }

    fn scores(&self, coefficients: &Matrix) -> Matrix {
        product(view(&self.design), view(coefficients).transpose())
    }

    /// The penalised loss, and the probabilities.
    fn evaluate(&self, coefficients: &Matrix) -> (f64, Matrix) {
        let cells = coefficients.values().iter().zip(self.penalties.iter().cycle());
        let mut loss: f64 = cells.map(|(value, penalty)| penalty * value * value / 2.0).sum();
        let mut scores = self.scores(coefficients);
        for (row, weight) in self.weights.iter().enumerate() {
            let own = dot(scores.row(row), self.y.row(row));
            loss += weight * (softmax(scores.row_mut(row)) - own);
        }
        (loss, scores)
    }

    /// Turns derivatives by each row's scores into derivatives by the coefficients, and adds the penalty's.
    fn pull_back(&self, mut by_score: Matrix, coefficients: &Matrix) -> Matrix {
        self.weights.iter().enumerate().for_each(|(row, &weight)| scale(by_score.row_mut(row), weight));
        let mut total = product(view(&by_score).transpose(), view(&self.design));
        let cells = total.values_mut().iter_mut().zip(coefficients.values()).zip(self.penalties.iter().cycle());
        cells.for_each(|((cell, value), penalty)| *cell += penalty * value);
        total
    }

    fn hessian_times(&self, direction: &Matrix, probabilities: &Matrix) -> Matrix {
        let mut changes = self.scores(direction);
        for (row, shares) in probabilities.iter_rows().enumerate() {
            let mean = dot(changes.row(row), shares);
            changes.row_mut(row).iter_mut().zip(shares).for_each(|(change, share)| *change = share * (*change - mean));
        }
        self.pull_back(changes, direction)
    }

    /// The factor of the Hessian averaged over classes. For two classes that is the Hessian itself.
    fn average_hessian(&self, probabilities: &Matrix) -> Option<Llt<f64>> {
        let spread = |shares: &[f64]| shares.iter().map(|p| p * (1.0 - p)).sum::<f64>() / (shares.len() - 1) as f64;
        let rows = probabilities.iter_rows().zip(&self.weights);
        let curvatures: Vec<f64> = rows.map(|(shares, weight)| weight * spread(shares).max(1e-20)).collect();
        let mut average = gram(&centred(&self.design, Some(&curvatures), &vec![0.0; self.design.cols()]));
        for (col, penalty) in self.penalties.iter().enumerate() {
            average.row_mut(col)[col] = average.row(col)[col] * (1.0 + 1e-12) + penalty;
        }
        view(&average).transpose().llt(Side::Lower).ok()
    }

    /// The step by conjugate gradients, guided by an average Hessian, and the rounds that they took.
    fn newton_step(&self, gradient: &Matrix, probabilities: &Matrix, factor: &Llt<f64>) -> (Matrix, usize) {
        let guide = |residual: &Matrix| {
            let guided = to_matrix(factor.solve(view(residual).transpose()).transpose());
            // Adding one vector to every class changes no probability.
            centred(&guided, None, &column_means(&guided, None))
        };

        let (mut step, mut residual) = (Matrix::zeros(gradient.rows(), gradient.cols()), gradient.clone());
        let mut direction = guide(&residual);
        let mut size = dot(residual.values(), direction.values());
        let enough = size * (size / sum(&self.weights)).clamp(1e-8, 1e-2);
        for round in 0..MOST_ROUNDS {
            let bent = self.hessian_times(&direction, probabilities);
            let curvature = dot(direction.values(), bent.values());
            if size <= enough || curvature <= 0.0 {
                return (step, round);
            }
            add_scaled(step.values_mut(), size / curvature, direction.values());
            add_scaled(residual.values_mut(), -size / curvature, bent.values());
            let mut guided = guide(&residual);
            let next = dot(residual.values(), guided.values());
            add_scaled(guided.values_mut(), next / size, direction.values());
            (direction, size) = (guided, next);
        }
        (step, MOST_ROUNDS)
    }
}
