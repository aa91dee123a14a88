//! Logistic regression, by Newton's method.

use faer::{Accum, Mat};
use outfold_data::{Arrays, Matrix, Result};
use outfold_engine::controller::Monitor;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::affine;
use super::classes::{ClassWeight, linear_probabilities, row_weights, softmax};
use super::ridge::WELL_POSED;
use crate::centred::gram_of_rows;
use crate::cholesky::Cholesky;
use crate::folded::Link;
use crate::linalg::{
    add_scaled, centred, column_means, dot, fill_null, kernel, map_rows, multiply, product, sum, to_matrix, trace,
    view, view_mut,
};
use crate::operator::{Model, Parameters, Training, infeasible, require};
use crate::parallel::bands_for;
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
        let (classes, constants) = (training.classes.unwrap_or(1), usize::from(self.fit_intercept));
        let (span, design) = if 2 * x.cols() > 3 * x.rows() {
            let (span, rows) = RowSpan::new(centred(x, None, &means), self.fit_intercept);
            (Some(span), design(&rows, &vec![0.0; rows.cols()], constants))
        } else {
            (None, design(x, &means, constants))
        };
        let width = design.cols() - constants;
        // Two classes have one vector of coefficients, which is split evenly between their scores here.
        let mut penalties = vec![if classes == 2 { 2.0 } else { 1.0 } / self.c; width];
        penalties.resize(design.cols(), 0.0);
        let problem = Problem { design, y: training.y.values(), classes, weights, penalties };
        let solution = problem.minimise(training.monitor)?;
        let mut coefficients = to_matrix(view(&solution).subcols(0, width));
        if let Some(span) = span {
            coefficients = span.on_columns(coefficients);
        }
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

/// The rows less `means`, followed by so many ones.
fn design(x: &Matrix, means: &[f64], constants: usize) -> Matrix {
    map_rows(
        x,
        x.cols() + constants,
        #[inline(always)]
        |row, out| {
            out.iter_mut().zip(row).zip(means).for_each(|((out, value), mean)| *out = value - mean);
            out[row.len()..].fill(1.0);
        },
    )
}

/// An orthonormal basis of the span of wide rows, in which the solution lies.
enum RowSpan {
    /// The rows and the factor of their kernel, which is quick but squares their condition number.
    Factored(Matrix, Cholesky),
    Explicit(Mat<f64>),
}

impl RowSpan {
    /// The basis, and the rows in it.
    fn new(rows: Matrix, is_centred: bool) -> (Self, Matrix) {
        let (mut products, count) = (kernel(&rows), rows.rows());
        let size = trace(&products);
        if is_centred {
            // As if there were a constant column, whose work the intercept does for free.
            fill_null(&mut products, &vec![1.0; count], size / count as f64);
        }
        if let Some(factor) = Cholesky::above(products, WELL_POSED * size) {
            let lower = factor.lower();
            let inside = Matrix::from_fn(count, count, |row, col| if col <= row { lower[(row, col)] } else { 0.0 });
            return (Self::Factored(rows, factor), inside);
        }
        let qr = view(&rows).transpose().qr();
        (Self::Explicit(qr.compute_thin_Q()), to_matrix(qr.thin_R().transpose()))
    }

    fn on_columns(&self, slopes: Matrix) -> Matrix {
        match self {
            Self::Factored(rows, factor) => product(view(&factor.solve_upper(slopes)), view(rows)),
            Self::Explicit(basis) => product(view(&slopes), basis.transpose()),
        }
    }
}

/// Coefficients are a row per class, with a column per column of the design.
struct Problem<'a> {
    design: Matrix,
    /// Each row's class.
    y: &'a [f64],
    classes: usize,
    weights: Vec<f64>,
    penalties: Vec<f64>,
}

/// Coefficients, and what follows from them.
struct Point {
    coefficients: Matrix,
    loss: f64,
    gradient: Matrix,
    probabilities: Matrix,
}

/// Takes a row's index, its scores and its notes. It leaves derivatives in place of the scores, and returns a loss.
type RowWork<'a> = &'a (dyn Fn(usize, &mut [f64], &mut [f64]) -> f64 + Sync);

impl Problem<'_> {
    fn minimise(&self, monitor: &Monitor) -> Result<Matrix> {
        let stuck = || infeasible("logistic regression did not converge", "Lower `C`, or scale the features.");
        let (rows, cols) = (self.design.rows(), self.design.cols());
        let mut point = self.evaluate(Matrix::zeros(self.classes, cols));
        let whole = |point: &Point| self.average_hessian(&point.probabilities, 1).ok_or_else(stuck);
        // A few rows per column make a good first guide.
        let sampled = self.average_hessian(&point.probabilities, (rows / (3 * cols)).max(1));
        let mut factor = sampled.map_or_else(|| whole(&point), Ok)?;
        for _ in 0..200 {
            let (step, rounds) = self.newton_step(&point, &factor, monitor)?;
            let promise = dot(point.gradient.values(), step.values());
            let moved = |length: f64| {
                let mut moved = point.coefficients.clone();
                add_scaled(moved.values_mut(), -length, step.values());
                moved
            };
            // The loss is too coarse to judge so small a step, which is then safe to take whole.
            if promise <= 1e-12 * point.loss + 1e-14 * sum(&self.weights) {
                return Ok(moved(1.0));
            }
            let mut trials = (0..40).map(|halvings| 0.5f64.powi(halvings)).filter_map(|length| {
                Some(self.evaluate(moved(length))).filter(|trial| trial.loss <= point.loss - 1e-4 * length * promise)
            });
            point = trials.next().ok_or_else(stuck)?;
            // An old factor guides less well, but a new one costs about this many rounds.
            if rounds * self.classes > cols / 16 {
                factor = whole(&point)?;
            }
        }
        Err(stuck())
    }

    /// One pass over the design, to each row's scores under `coefficients` and back from what `work` makes of them.
    ///
    /// Returns the weighted sums of the losses and of the derivatives by the coefficients, both with the penalty's.
    fn there_and_back(&self, coefficients: &Matrix, notes: &mut Matrix, work: RowWork) -> (f64, Matrix) {
        let (rows, cols, free) = (self.design.rows(), self.design.cols(), self.classes - 1);
        // Only differences of scores matter, so the last class scores 0, and its derivative balances the others.
        let contrasts =
            Matrix::from_fn(free, cols, |class, col| coefficients.row(class)[col] - coefficients.row(free)[col]);
        // A matrix product gains nothing on so few vectors.
        let (together, height) = if free <= 4 { (1, 16) } else { (free, 96) };
        let (band, noted) = (rows.div_ceil(bands_for(rows * cols * free.min(4))), notes.cols());
        let mut notes: Vec<&mut [f64]> = notes.values_mut().chunks_mut((band * noted).max(1)).collect();
        notes.resize_with(rows.div_ceil(band), Default::default);
        let pass = |(index, notes): (usize, &mut [f64])| {
            let (start, end) = (index * band, rows.min((index + 1) * band));
            let (mut loss, mut total) = (0.0, Matrix::zeros(self.classes, cols));
            let (mut by_class, mut scores) = (Matrix::zeros(free, height), vec![0.0; self.classes]);
            for first in (start..end).step_by(height) {
                let tile = view(&self.design).subrows(first, height.min(end - first));
                for class in (0..free).step_by(together) {
                    let out = view_mut(&mut by_class).submatrix_mut(class, 0, together, tile.nrows());
                    multiply(out, Accum::Replace, view(&contrasts).subrows(class, together), tile.transpose());
                }
                for (at, row) in (first..first + tile.nrows()).enumerate() {
                    scores.iter_mut().zip(by_class.column(at).chain([0.0])).for_each(|(score, own)| *score = own);
                    loss += self.weights[row] * work(row, &mut scores, &mut notes[(row - start) * noted..][..noted]);
                    (0..free).for_each(|class| by_class.row_mut(class)[at] = self.weights[row] * scores[class]);
                }
                for class in (0..free).step_by(together) {
                    let derivatives = view(&by_class).submatrix(class, 0, together, tile.nrows());
                    multiply(view_mut(&mut total).subrows_mut(class, together), Accum::Add, derivatives, tile);
                }
            }
            (loss, total)
        };
        let (mut loss, mut total) = (0.0, Matrix::zeros(self.classes, cols));
        for (part, derivatives) in notes.into_par_iter().enumerate().map(pass).collect::<Vec<_>>() {
            loss += part;
            add_scaled(total.values_mut(), 1.0, derivatives.values());
            derivatives.iter_rows().for_each(|row| add_scaled(total.row_mut(free), -1.0, row));
        }
        let cells = total.values_mut().iter_mut().zip(coefficients.values()).zip(self.penalties.iter().cycle());
        for ((cell, value), penalty) in cells {
            *cell += penalty * value;
            loss += penalty * value * value / 2.0;
        }
        (loss, total)
    }

    fn evaluate(&self, coefficients: Matrix) -> Point {
        let mut probabilities = Matrix::zeros(self.design.rows(), self.classes);
        let (loss, gradient) = self.there_and_back(&coefficients, &mut probabilities, &|row, scores, shares| {
            let class = self.y[row] as usize;
            let own = scores[class];
            let loss = softmax(scores) - own;
            shares.copy_from_slice(scores);
            scores[class] -= 1.0;
            loss
        });
        Point { coefficients, loss, gradient, probabilities }
    }

    fn hessian_times(&self, direction: &Matrix, probabilities: &Matrix) -> Matrix {
        let bend = |row: usize, changes: &mut [f64], _: &mut [f64]| {
            let mean = dot(changes, probabilities.row(row));
            changes
                .iter_mut()
                .zip(probabilities.row(row))
                .for_each(|(change, share)| *change = share * (*change - mean));
            0.0
        };
        self.there_and_back(direction, &mut Matrix::default(), &bend).1
    }

    /// The factor of the Hessian averaged over classes, from one row in every `stride`. For two classes and every row,
    /// that is the Hessian itself.
    fn average_hessian(&self, probabilities: &Matrix, stride: usize) -> Option<Cholesky> {
        let mut average = gram_of_rows(self.design.rows() / stride, self.design.cols(), &|at, out| {
            let row = at * stride;
            let spread = probabilities.row(row).iter().map(|p| p * (1.0 - p)).sum::<f64>() / (self.classes - 1) as f64;
            let root = (stride as f64 * self.weights[row] * spread.max(1e-20)).sqrt();
            out.iter_mut().zip(self.design.row(row)).for_each(|(out, value)| *out = root * value);
        });
        for (col, penalty) in self.penalties.iter().enumerate() {
            average.row_mut(col)[col] = average.row(col)[col] * (1.0 + 1e-12) + penalty;
        }
        Cholesky::new(average, 0.0)
    }

    /// The step by conjugate gradients, guided by an average Hessian, and the rounds that they took.
    fn newton_step(&self, point: &Point, factor: &Cholesky, monitor: &Monitor) -> Result<(Matrix, usize)> {
        let guide = |residual: &Matrix| {
            let guided = factor.solve(residual.clone());
            // Adding one vector to every class changes no probability.
            centred(&guided, None, &column_means(&guided, None))
        };

        let (mut step, mut residual) = (Matrix::zeros(self.classes, self.design.cols()), point.gradient.clone());
        let mut direction = guide(&residual);
        let mut size = dot(residual.values(), direction.values());
        let enough = size * (size / sum(&self.weights)).clamp(1e-8, 1e-2);
        for round in 0..MOST_ROUNDS {
            monitor.check()?;
            if size <= enough {
                return Ok((step, round));
            }
            let bent = self.hessian_times(&direction, &point.probabilities);
            let curvature = dot(direction.values(), bent.values());
            if curvature <= 0.0 {
                return Ok((step, round));
            }
            add_scaled(step.values_mut(), size / curvature, direction.values());
            add_scaled(residual.values_mut(), -size / curvature, bent.values());
            let mut guided = guide(&residual);
            let next = dot(residual.values(), guided.values());
            add_scaled(guided.values_mut(), next / size, direction.values());
            (direction, size) = (guided, next);
        }
        Ok((step, MOST_ROUNDS))
    }
}
