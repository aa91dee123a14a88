//! Linear discriminant analysis.

use outfold_data::{Arrays, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::affine;
use super::classes::{linear_probabilities, softmax};
use crate::folded::Link;
use crate::linalg::{self, add_scaled, centred, column_means, column_variances, dot, product, view};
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
    /// For one class, given its deviations: the share of its covariance to keep, and the diagonal to add.
    fn shrink(&self, deviations: &Matrix) -> (f64, Vec<f64>) {
        let cols = deviations.cols();
        let variances = column_variances(deviations, None, &vec![0.0; cols]);
        match self.shrinkage.unwrap_or(Shrinkage::Share(0.0)) {
            Shrinkage::Share(share) => (1.0 - share, vec![share * linalg::mean(&variances); cols]),
            Shrinkage::Auto => {
                let scales = scales(&variances);
                let (share, level) = ledoit_wolf(&divided(deviations, &scales));
                (1.0 - share, scales.iter().map(|scale| share * level * scale * scale).collect())
            }
        }
    }
}

impl Model for LinearDiscriminantAnalysis {
    fn fit(&self, x: &Matrix, training: Training) -> Result<Arrays> {
        refuse_weights(training, "LinearDiscriminantAnalysis")?;
        require_moderate(x.values())?;
        let (rows, cols) = (x.rows() as f64, x.cols());
        let mut members = vec![Vec::new(); training.classes.unwrap_or(1)];
        training.y.column(0).zip(0..).for_each(|(class, row)| members[class as usize].push(row));

        // The covariance is the Gram matrix of `within`, plus `diagonal`.
        let (mut means, mut within, mut diagonal) = (Vec::new(), Vec::new(), vec![0.0; cols]);
        for members in &members {
            let class = x.take_rows(members);
            let mean = column_means(&class, None);
            let deviations = centred(&class, None, &mean);
            let (kept, added) = self.shrink(&deviations);
            within.extend(deviations.values().iter().map(|deviation| deviation * (kept / rows).sqrt()));
            add_scaled(&mut diagonal, members.len() as f64 / rows, &added);
            means.push(mean);
        }
        let within = Matrix::new(x.rows(), cols, within);
        let shrunk = diagonal.iter().all(|&cell| cell > 0.0);
        if self.solver == Solver::Svd {
            diagonal = column_variances(&within, None, &vec![0.0; cols]);
            linalg::scale(&mut diagonal, rows);
        }
        let scales = scales(&diagonal);
        let (values, axes) = singular_axes(&divided(&within, &scales))?;
        let top = values.first().copied().unwrap_or(0.0);
        if top == 0.0 && !shrunk {
            return Err(infeasible("no feature varies within a class", "Give each class rows that differ."));
        }
        let cutoff = (top * f64::EPSILON.sqrt()).max(if self.solver == Solver::Svd { self.tol } else { 0.0 });

        let centre = column_means(x, None);
        let offsets = centred(&Matrix::from_rows(cols, means), None, &centre);
        let scaled = divided(&offsets, &scales);
        let mut along_axes = product(view(&axes), view(&scaled).transpose());
        for (axis, &value) in values.iter().enumerate() {
            // Shrunk and scaled, the covariance is the identity plus these axes, and so is its inverse.
            let inverse = if value > cutoff { value.powi(-2) } else { 0.0 };
            linalg::scale(along_axes.row_mut(axis), if shrunk { 1.0 / (1.0 + value * value) - 1.0 } else { inverse });
        }
        let mut solved = product(view(&along_axes).transpose(), view(&axes));
        add_scaled(solved.values_mut(), shrunk.into(), scaled.values());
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
