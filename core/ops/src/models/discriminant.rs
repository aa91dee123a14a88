//! Linear discriminant analysis.

use outfold_data::{Arrays, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::affine;
use super::classes::{linear_probabilities, softmax};
use super::ridge::WELL_POSED;
use crate::centred::{Load, gram_of_rows};
use crate::cholesky::Cholesky;
use crate::folded::Link;
use crate::linalg::{self, add_scaled, centred, column_means, column_variances, dot, fill_null, product, trace, view};
use crate::operator::{Model, Parameters, Training, infeasible, refuse_weights, require};
use crate::principal::singular_axes;
use crate::stats::require_moderate;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Solver {
    Svd,
    Lsqr,
    Eigen,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", expecting = "neither, expected a number from 0 to 1, or `auto`")]
enum Shrinkage {
    Auto,
    #[serde(untagged)]
    Share(f64),
}

/// Takes the classes for normal distributions with one covariance matrix. Sample weights are refused.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LinearDiscriminantAnalysis {
    /// `svd`, or for shrinkage `lsqr` or `eigen`, which give the same result.
    solver: Solver,
    /// How far the covariance moves toward a diagonal: from 0 to 1, or `auto` for Ledoit and Wolf's rule.
    shrinkage: Option<Shrinkage>,
    /// `svd` drops directions in which the standardised rows deviate less than this from their class mean.
    tol: f64,
}

impl Default for LinearDiscriminantAnalysis {
    fn default() -> Self {
        Self { solver: Solver::Svd, shrinkage: None, tol: 1e-4 }
    }
}

impl Parameters for LinearDiscriminantAnalysis {
    fn inert() -> &'static [&'static str] {
        &["n_components", "store_covariance"]
    }

    fn fixed() -> Value {
        json!({"priors": null, "covariance_estimator": null})
    }

    fn check(&self) -> Result<()> {
        require(self.tol >= 0.0, "tol", "must not be negative")?;
        require(self.solver != Solver::Svd || self.shrinkage.is_none(), "shrinkage", "needs `solver: lsqr`")?;
        let outside = matches!(self.shrinkage, Some(Shrinkage::Share(share)) if !(0.0..=1.0).contains(&share));
        require(!outside, "shrinkage", "must be from 0 to 1, or `auto`")
    }
}

impl LinearDiscriminantAnalysis {
    /// For one class, given its rows and their variances: the share of its covariance to keep, and the diagonal to add.
    fn shrink(&self, deviations: impl FnOnce() -> Matrix, variances: &[f64]) -> (f64, Vec<f64>) {
        match self.shrinkage.unwrap_or(Shrinkage::Share(0.0)) {
            Shrinkage::Share(share) => (1.0 - share, vec![share * linalg::mean(variances); variances.len()]),
            Shrinkage::Auto => {
                let scales = scales(variances);
                let (share, level) = ledoit_wolf(&divided(&deviations(), &scales));
                (1.0 - share, scales.iter().map(|scale| share * level * scale * scale).collect())
            }
        }
    }
}

/// The scaled covariance: the Gram matrix of the rows' deviations from their classes, plus the identity if it is shrunk.
struct Covariance<'a> {
    deviation: Load<'a>,
    classes: &'a [f64],
    shrunk: bool,
    /// Without shrinkage, directions of a smaller singular value are dropped.
    cutoff: f64,
}

impl Covariance<'_> {
    fn deviations(&self, cols: usize) -> Matrix {
        Matrix::fill_rows(self.classes.len(), cols, self.deviation)
    }

    /// Its inverse times each row, if it is well conditioned and so drops no direction.
    fn solve_by_factor(&self, right: &Matrix) -> Option<Matrix> {
        let (rows, cols) = (self.classes.len(), right.cols());
        let factor = |products: Matrix| match WELL_POSED * trace(&products) {
            floor if self.shrunk => Cholesky::new(products, 1.0).filter(|_| floor < 1.0),
            floor => Cholesky::above(products, floor.max(self.cutoff * self.cutoff)),
        };
        if rows >= cols + right.rows() {
            return Some(factor(gram_of_rows(rows, cols, self.deviation))?.solve(right.clone()));
        }
        let deviations = self.deviations(cols);
        let mut kernel = linalg::kernel(&deviations);
        let size = trace(&kernel) / rows as f64;
        for class in 0..right.rows() {
            fill_null(&mut kernel, &membership(self.classes, class), size);
        }
        let factor = factor(kernel)?;
        let once = factor.solve(product(view(right), view(&deviations).transpose()));
        if !self.shrunk {
            return Some(product(view(&factor.solve(once)), view(&deviations)));
        }
        let mut solved = right.clone();
        add_scaled(solved.values_mut(), -1.0, product(view(&once), view(&deviations)).values());
        Some(solved)
    }

    fn solve_by_axes(&self, right: &Matrix) -> Result<Matrix> {
        let (values, axes) = singular_axes(&self.deviations(right.cols()))?;
        let top = values.first().copied().unwrap_or(0.0);
        if top == 0.0 && !self.shrunk {
            return Err(infeasible("no feature varies within a class", "Give each class rows that differ."));
        }
        let cutoff = (top * f64::EPSILON.sqrt()).max(self.cutoff);
        let mut along_axes = product(view(&axes), view(right).transpose());
        for (axis, &value) in values.iter().enumerate() {
            // Shrunk and scaled, the covariance is the identity plus these axes, and so is its inverse.
            let inverse = if value > cutoff { value.powi(-2) } else { 0.0 };
            let factor = if self.shrunk { 1.0 / (1.0 + value * value) - 1.0 } else { inverse };
            linalg::scale(along_axes.row_mut(axis), factor);
        }
        let mut solved = product(view(&along_axes).transpose(), view(&axes));
        add_scaled(solved.values_mut(), self.shrunk.into(), right.values());
        Ok(solved)
    }
}

/// 1 for each row of a class, and 0 for the others.
fn membership(classes: &[f64], class: usize) -> Vec<f64> {
    classes.iter().map(|&own| f64::from(own == class as f64)).collect()
}

impl Model for LinearDiscriminantAnalysis {
    fn fit(&self, x: &Matrix, training: Training) -> Result<Arrays> {
        refuse_weights(training, "LinearDiscriminantAnalysis")?;
        require_moderate(x.values())?;
        let (rows, cols, classes) = (x.rows() as f64, x.cols(), training.y.values());
        let mut members = vec![Vec::new(); training.classes.unwrap_or(1)];
        classes.iter().zip(0..).for_each(|(&class, row)| members[class as usize].push(row));

        // The covariance is the Gram matrix of the deviations, each times its class's gain, plus `diagonal`.
        let (mut means, mut gains) = (Vec::new(), Vec::new());
        let (mut pooled, mut diagonal) = (vec![0.0; cols], vec![0.0; cols]);
        for (class, members) in members.iter().enumerate() {
            let within = membership(classes, class);
            let mean = column_means(x, Some(&within));
            let variances = column_variances(x, Some(&within), &mean);
            let (kept, added) = self.shrink(|| centred(&x.take_rows(members), None, &mean), &variances);
            add_scaled(&mut pooled, members.len() as f64 / rows, &variances);
            add_scaled(&mut diagonal, members.len() as f64 / rows, &added);
            gains.push((kept / rows).sqrt());
            means.push(mean);
        }
        let shrunk = diagonal.iter().all(|&cell| cell > 0.0);
        let (scales, cutoff) =
            if self.solver == Solver::Svd { (scales(&pooled), self.tol) } else { (scales(&diagonal), 0.0) };
        let factors: Vec<f64> = scales.iter().map(|scale| scale.recip()).collect();
        let deviation = |row: usize, out: &mut [f64]| {
            let (mean, gain) = (&means[classes[row] as usize], gains[classes[row] as usize]);
            for ((out, value), (mean, factor)) in out.iter_mut().zip(x.row(row)).zip(mean.iter().zip(&factors)) {
                *out = (value - mean) * gain * factor;
            }
        };
        let covariance = Covariance { deviation: &deviation, classes, shrunk, cutoff };

        let centre = column_means(x, None);
        let offsets = centred(&Matrix::from_rows(cols, &means), None, &centre);
        let scaled = divided(&offsets, &scales);
        let solved = covariance.solve_by_factor(&scaled).map_or_else(|| covariance.solve_by_axes(&scaled), Ok)?;
        let coefficients = divided(&solved, &scales);
        let score = |(class, members): (usize, &Vec<u32>)| {
            (members.len() as f64 / rows).ln() - dot(coefficients.row(class), offsets.row(class)) / 2.0
        };
        let at_centre: Vec<f64> = members.iter().enumerate().map(score).collect();
        affine::state(coefficients, &centre, &at_centre)
    }

    fn predict(&self, state: &Arrays, x: &Matrix) -> Result<Matrix> {
        linear_probabilities(state, x)
    }

    fn link(&self) -> Option<Link> {
        Some(|scores| _ = softmax(scores))
    }
}

fn scales(variances: &[f64]) -> Vec<f64> {
    variances.iter().map(|&variance| if variance > 0.0 { variance.sqrt() } else { 1.0 }).collect()
}

fn divided(x: &Matrix, scales: &[f64]) -> Matrix {
    Matrix::from_fn(x.rows(), x.cols(), |row, col| x.row(row)[col] / scales[col])
}

/// Ledoit and Wolf's shrinkage for centred rows, and the mean variance toward which it shrinks.
fn ledoit_wolf(x: &Matrix) -> (f64, f64) {
    let (rows, cols) = (x.rows() as f64, x.cols() as f64);
    let products = if x.cols() > x.rows() { linalg::kernel(x) } else { linalg::gram(x) };
    let size = dot(products.values(), products.values()) / (rows * rows);
    let level = dot(x.values(), x.values()) / (rows * cols);
    let noise = (x.iter_rows().map(|row| dot(row, row).powi(2)).sum::<f64>() / rows - size) / rows;
    let distance = size - cols * level * level;
    (if distance > 0.0 { (noise / distance).clamp(0.0, 1.0) } else { 0.0 }, level)
}
