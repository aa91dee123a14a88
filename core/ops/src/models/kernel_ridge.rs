//! Ridge regression in the feature space of a kernel.

use std::borrow::Cow;

use faer::{Accum, MatMut};
use outfold_data::{Arrays, Matrix, Result};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cholesky::Cholesky;
use crate::elementary::decay;
use crate::krylov::solve_shifted;
use crate::linalg::{
    self, centred, column_means, dot, map_rows, multiply, product, sum_pairs, to_matrix, too_large, vectorized, view,
};
use crate::operator::{Model, Parameters, Training, infeasible, require};
use crate::stats::{largest, require_moderate};

/// Their kernel matrix takes 3.2 GB.
const MOST_ROWS: usize = 20_000;
/// A factorisation costs about as much as one product with a vector for each so many rows.
const ROWS_PER_PRODUCT: usize = 40;
/// From so many alphas on, one eigendecomposition is cheaper than a factorisation for each.
const LONG_PATH: usize = 24;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kernel {
    Linear,
    #[serde(alias = "polynomial")]
    Poly,
    Rbf,
    Laplacian,
    Sigmoid,
    Cosine,
}

/// Ridge regression through a kernel, with no intercept, on up to 20,000 rows.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KernelRidge {
    /// The strength of the penalty.
    alpha: f64,
    /// `linear`, `poly`, `rbf`, `laplacian`, `sigmoid` or `cosine`.
    kernel: Kernel,
    /// The kernel's factor on products or distances. Null means 1 over the number of features.
    gamma: Option<f64>,
    /// The degree of `poly`.
    degree: u32,
    /// The constant term of `poly` and `sigmoid`.
    coef0: f64,
}

impl Default for KernelRidge {
    fn default() -> Self {
        Self { alpha: 1.0, kernel: Kernel::Linear, gamma: None, degree: 3, coef0: 1.0 }
    }
}

impl Parameters for KernelRidge {
    fn fixed() -> Value {
        json!({"kernel_params": null})
    }

    fn check(&self) -> Result<()> {
        require(self.alpha >= 0.0, "alpha", "must not be negative")?;
        require(self.gamma.is_none_or(|gamma| gamma >= 0.0), "gamma", "must not be negative")?;
        require(self.degree <= 100, "degree", "must be at most 100")
    }

    fn path(&self) -> Option<&'static str> {
        Some("alpha")
    }
}

/// Rows as a kernel takes them.
struct Points<'a> {
    rows: Cow<'a, Matrix>,
    squares: Matrix,
}

impl<'a> Points<'a> {
    fn new(x: &'a Matrix, origin: Option<&[f64]>) -> Self {
        let rows = origin.map_or(Cow::Borrowed(x), |origin| Cow::Owned(centred(x, None, origin)));
        let squares = map_rows(
            &rows,
            1,
            #[inline(always)]
            |row, out| out[0] = dot(row, row),
        );
        Self { rows, squares }
    }
}

/// How many of so many rows make one task.
fn band_height(rows: usize) -> usize {
    (rows / 8).clamp(1, 192).next_multiple_of(48)
}

impl KernelRidge {
    /// Distances taken from products lose the digits that the rows have in common, so those are taken out.
    fn origin(&self, known: &Matrix) -> Option<Vec<f64>> {
        (self.kernel == Kernel::Rbf).then(|| column_means(known, None))
    }

    /// Fills a row of `cells` for each new row from `first` on, with its kernel with each known row from `from` on.
    fn fill(&self, (new, first): (&Points, usize), (known, from): (&Points, usize), cells: &mut [f64]) -> Result<()> {
        let (width, gamma) = (known.rows.rows(), self.gamma.unwrap_or(1.0 / known.rows.cols() as f64));
        let height = cells.len() / width;
        if self.kernel != Kernel::Laplacian {
            let out = MatMut::from_row_major_slice_mut(&mut *cells, height, width).get_mut(.., from..);
            let (new, known) = (view(&new.rows).subrows(first, height), view(&known.rows).get(from.., ..));
            multiply(out, Accum::Replace, new, known.transpose());
        }
        for (cells, row) in cells.chunks_exact_mut(width).zip(first..) {
            let (cells, own) = (&mut cells[from..], new.squares.values()[row]);
            let pairs = cells.iter_mut().zip(&known.squares.values()[from..]);
            vectorized(
                #[inline(always)]
                || match self.kernel {
                    Kernel::Linear => {}
                    Kernel::Poly => pairs.for_each(|(ab, _)| *ab = (gamma * *ab + self.coef0).powi(self.degree as i32)),
                    Kernel::Sigmoid => pairs.for_each(|(ab, _)| *ab = (gamma * *ab + self.coef0).tanh()),
                    Kernel::Cosine => {
                        pairs.for_each(|(ab, bb)| *ab = if *ab == 0.0 { 0.0 } else { *ab / own.sqrt() / bb.sqrt() })
                    }
                    Kernel::Rbf => {
                        for (ab, bb) in pairs {
                            *ab = decay(gamma * (own + bb - 2.0 * *ab).max(0.0));
                        }
                    }
                    Kernel::Laplacian => {
                        for ((cell, _), other) in pairs.zip(from..) {
                            *cell = decay(
                                gamma * sum_pairs(new.rows.row(row), known.rows.row(other), |a, b| (a - b).abs()),
                            );
                        }
                    }
                },
            );
            if !largest(cells).is_finite() {
                return Err(too_large());
            }
        }
        Ok(())
    }

    /// The upper triangle of the kernel matrix, with its rows and columns times the roots of their weights.
    fn system(&self, x: &Matrix, training: Training) -> Result<Matrix> {
        let (points, height) = (Points::new(x, self.origin(x).as_deref()), band_height(x.rows()));
        let mut system = Matrix::zeros(x.rows(), x.rows());
        let bands = system.values_mut().par_chunks_mut(height * x.rows()).with_max_len(1).enumerate();
        bands.try_for_each(|(band, cells)| {
            training.monitor.check()?;
            self.fill((&points, band * height), (&points, band * height), cells)
        })?;
        let roots: Vec<f64> = training.weights.into_iter().flatten().map(|weight| weight.sqrt()).collect();
        for (row, own) in roots.iter().enumerate() {
            system.row_mut(row).iter_mut().zip(&roots).skip(row).for_each(|(cell, other)| *cell *= own * other);
        }
        Ok(system)
    }

    /// For each alpha, the weight of each training row in each target's prediction.
    fn duals(&self, x: &Matrix, training: Training, alphas: &[f64]) -> Result<Vec<Matrix>> {
        if x.rows() > MOST_ROWS {
            let message = format!("KernelRidge takes at most {MOST_ROWS} training rows, not {}", x.rows());
            return Err(infeasible(message, "Use Ridge, KNeighborsRegressor or RandomForestRegressor."));
        }
        require_moderate(x.values())?;
        let weighted = |values: &Matrix| centred(values, training.weights, &vec![0.0; values.cols()]);
        let transposed = |values: &Matrix| to_matrix(view(values).transpose());
        let (system, y) = (self.system(x, training)?, transposed(&weighted(training.y)));
        let rounding = f64::EPSILON * (0..x.rows()).map(|row| system.row(row)[row].abs()).sum::<f64>();
        let patience = x.rows() / ROWS_PER_PRODUCT / y.rows();
        let by_target = y.iter_rows().map(|y| solve_shifted(&system, y, alphas, patience, training.monitor));
        let by_target = by_target.collect::<Result<Vec<_>>>()?;
        let iterated = |at: usize| by_target.iter().map(|path| path[at].as_ref()).collect::<Option<Vec<_>>>();
        let unsolved = (0..alphas.len()).filter(|&at| iterated(at).is_none()).count();
        let mut eigen = None;
        let mut solve = |at: usize, alpha: f64| {
            training.monitor.check()?;
            if alpha > rounding {
                if let Some(rows) = iterated(at) {
                    return Ok(Matrix::from_rows(x.rows(), rows));
                }
                if unsolved < LONG_PATH
                    && let Some(factor) = Cholesky::new(system.clone(), alpha)
                {
                    return Ok(factor.solve(y.clone()));
                }
            }
            let (values, vectors) = match &mut eigen {
                Some(eigen) => eigen,
                none => none.insert(linalg::symmetric_eigen(&transposed(&system))?),
            };
            let mut along_axes = product(view(vectors), view(&y).transpose());
            for (axis, value) in values.iter().map(|value| value + alpha).enumerate() {
                linalg::scale(along_axes.row_mut(axis), if value.abs() > rounding { 1.0 / value } else { 0.0 });
            }
            Ok(product(view(&along_axes).transpose(), view(vectors)))
        };
        alphas
            .iter()
            .enumerate()
            .map(|(at, &alpha)| solve(at, alpha).map(|rows| weighted(&transposed(&rows))))
            .collect()
    }

    fn combine(&self, new: &Matrix, known: &Matrix, duals: &Matrix) -> Result<Matrix> {
        if duals.values().is_empty() {
            return Err(Arrays::inconsistent("duals"));
        }
        let (origin, height) = (self.origin(known), band_height(new.rows()));
        let mut predictions = Matrix::zeros(new.rows(), duals.cols());
        let [new, known] = [new, known].map(|x| Points::new(x, origin.as_deref()));
        predictions.values_mut().par_chunks_mut(height * duals.cols()).enumerate().try_for_each(|(band, out)| {
            let mut cells = Matrix::zeros(out.len() / duals.cols(), duals.rows());
            self.fill((&new, band * height), (&known, 0), cells.values_mut())?;
            out.copy_from_slice(product(view(&cells), view(duals)).values());
            Ok(())
        })?;
        Ok(predictions)
    }
}

impl Model for KernelRidge {
    fn fit(&self, x: &Matrix, training: Training) -> Result<Arrays> {
        let duals = self.duals(x, training, &[self.alpha])?.remove(0);
        Ok(Arrays::default().with("rows", x.clone()).with("duals", duals))
    }

    fn predict(&self, state: &Arrays, x: &Matrix) -> Result<Matrix> {
        let known = state.matrix("rows", None, Some(x.cols()))?;
        self.combine(x, known, state.matrix("duals", Some(known.rows()), None)?)
    }

    fn predict_path(&self, x: &Matrix, training: Training, new: &Matrix, values: &[&Value]) -> Vec<Result<Matrix>> {
        let alphas: Vec<f64> = values.iter().filter_map(|alpha| alpha.as_f64()).collect();
        let duals = self.duals(x, training, &alphas);
        let all = duals.and_then(|duals| self.combine(new, x, &Matrix::beside(&duals.iter().collect::<Vec<_>>())));
        let targets = training.y.cols();
        let one = |at: usize, all: &Matrix| to_matrix(view(all).subcols(at * targets, targets));
        (0..values.len()).map(|at| all.as_ref().map(|all| one(at, all)).map_err(Clone::clone)).collect()
    }
}
