//! Where training rows lie, and how far from there a row is: Hotelling's T² on their leading principal components,
//! and the squared residual Q.
//!
//! Rows fit their own components far better than new rows do, so the limits come from held-out rows.

use std::ops::Range;

use faer::MatRef;
use outfold_data::{Arrays, Block, Matrix, Result};
use outfold_engine::controller::{Diagnostics, Operator};
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, FisherSnedecor, StudentsT};

use crate::linalg::{
    column_means, dot, kernel, map_rows, orthonormal_rows, product, scale, sum, symmetric_eigen, view,
};
use crate::stats::require_moderate;
use crate::transforms::scalers::deviation_factors;
use crate::{Builtin, splice};

const COMPONENTS: usize = 10;
const ROWS_PER_COMPONENT: usize = 5;
const FOLDS: u32 = 4;
/// The leading components are sought among this many more, with so many products.
const SPARE_COMPONENTS: usize = 4;
const ITERATIONS: usize = 3;
/// Below this share of the whole variance, a component or a residual may be rounding.
const NEGLIGIBLE: f64 = 1e-10;
/// The 90th percentile of the standard normal distribution.
const NORMAL_90: f64 = 1.281_551_565_544_6;

impl Diagnostics for Builtin {
    fn projects(&self, transform: &Operator) -> bool {
        transform.name == "PCA"
    }

    fn splice(&self, rows: &Matrix, band: Range<usize>, donors: &[u32], out: &mut Matrix) {
        splice::band(rows, band, donors, out);
    }

    fn survey(&self, rows: &Block, units: &[u32], risk: f64) -> Option<Arrays> {
        let x = &*rows.values;
        let components = COMPONENTS.min(x.rows() / ROWS_PER_COMPONENT).min(x.cols());
        let n_units = units.iter().max()? + 1;
        (components > 0 && n_units > 1 && require_moderate(x.values()).is_ok()).then_some(())?;
        let means = column_means(x, None);
        // Channels share a unit of measurement, and the columns of a table do not.
        let factors = if rows.axis.is_some() { vec![1.0; x.cols()] } else { deviation_factors(x, None, &means) };
        let x = standardized(x, &means, &factors);
        let products = kernel(&x);
        let variance = (0..x.rows()).map(|row| products.row(row)[row]).sum::<f64>() / x.rows() as f64;

        // The last fold is empty, so its fit is the one on all rows.
        let fit = |fold: u32| {
            let (held, train): (Vec<u32>, Vec<u32>) =
                (0..x.rows() as u32).partition(|&row| units[row as usize] % FOLDS == fold);
            let basis = Basis::new(&products, train, components)?;
            Some((basis.distances(&products, &held), basis))
        };
        let mut fits = (0..=FOLDS).into_par_iter().map(fit).collect::<Option<Vec<_>>>()?;
        let (_, Basis { weights, variances, .. }) = fits.pop()?;
        let reach = StudentsT::new(0.0, 1.0, f64::from(n_units - 1)).ok()?.inverse_cdf(1.0 - risk / 2.0);
        // Scaling a few rows together shrinks the held-out T², so its limit is at least that for normal rows.
        let (rank, size) = (variances.len() as f64, x.rows() as f64);
        let spread = FisherSnedecor::new(rank, size - rank).ok()?.inverse_cdf(1.0 - risk / 2.0);
        let normal_limit = spread * rank * (size * size - 1.0) / (size * (size - rank));
        let mut limits = [(0, 0.1), (1, 100.0 * NEGLIGIBLE * variance)].map(|(statistic, least)| {
            let held_out = fits.iter().flat_map(|(distances, _)| distances).map(|pair| pair[statistic]);
            limit(held_out.collect(), reach, least)
        });
        limits[0] = limits[0].max(normal_limit);
        let state = Arrays::default()
            .with("axes", product(view(&weights), view(&x)))
            .with("variances", Matrix::row_vector(variances))
            .with("means", Matrix::row_vector(means))
            .with("factors", Matrix::row_vector(factors))
            .with("limits", Matrix::row_vector(limits.into()));
        limits.iter().all(|&limit| limit > 0.0 && limit.is_finite()).then_some(state)
    }

    fn distances(&self, domain: &Arrays, x: &Matrix) -> Result<Matrix> {
        let axes = domain.matrix("axes", None, Some(x.cols()))?;
        let (variances, limits) = (domain.vector("variances", axes.rows())?, domain.vector("limits", 2)?);
        let (means, factors) = (domain.vector("means", x.cols())?, domain.vector("factors", x.cols())?);
        Ok(map_rows(
            x,
            2,
            #[inline(always)]
            |row, out| {
                let mut own = vec![0.0; row.len()];
                standardize(row, means, factors, &mut own);
                let (mut leverage, mut residual) = (0.0, dot(&own, &own));
                for (axis, variance) in axes.iter_rows().zip(variances) {
                    let square = dot(&own, axis).powi(2);
                    (leverage, residual) = (leverage + square / variance, residual - square);
                }
                out.copy_from_slice(&[leverage / limits[0], residual.abs() / limits[1]]);
            },
        ))
    }
}

#[inline(always)]
fn standardize(row: &[f64], means: &[f64], factors: &[f64], out: &mut [f64]) {
    for (((out, value), mean), factor) in out.iter_mut().zip(row).zip(means).zip(factors) {
        *out = (value - mean) * factor;
    }
}

fn standardized(x: &Matrix, means: &[f64], factors: &[f64]) -> Matrix {
    map_rows(
        x,
        x.cols(),
        #[inline(always)]
        |row, out| standardize(row, means, factors, out),
    )
}

/// The principal components of some rows, found from the products of rows alone.
struct Basis {
    train: Vec<u32>,
    /// Per training row: its product with their mean.
    offsets: Vec<f64>,
    /// A row per component: the blend of the centred training rows that is its unit axis.
    weights: Matrix,
    variances: Vec<f64>,
}

impl Basis {
    fn new(products: &Matrix, train: Vec<u32>, components: usize) -> Option<Self> {
        let size = train.len();
        let offsets = train.iter().map(|&row| sum(&Self::against(products, row, &train)) / size as f64).collect();
        let unfitted = Self { train, offsets, weights: Matrix::default(), variances: Vec::new() };
        let (centred, _) = unfitted.centred(products, &unfitted.train);

        // Subspace iteration: a whole decomposition would cost more than all the rest.
        let width = size.min(components + SPARE_COMPONENTS);
        let mut image = Matrix::from_rows(size, (0..width).map(|at| centred.row(at * size / width)));
        let mut span = Matrix::default();
        for _ in 0..ITERATIONS {
            span = orthonormal_rows(&image);
            image = product(view(&span), view(&centred));
        }
        let (mut squares, turns) = symmetric_eigen(&product(view(&image), transposed(&span))).ok()?;
        let whole: f64 = unfitted.train.iter().map(|&row| products.row(row as usize)[row as usize]).sum();
        squares.truncate(components);
        squares.retain(|&square| square > NEGLIGIBLE * whole);
        let mut weights = product(view(&turns).subrows(0, squares.len()), view(&span));
        squares.iter().enumerate().for_each(|(at, square)| scale(weights.row_mut(at), square.sqrt().recip()));
        let variances = squares.iter().map(|square| square / (size - 1) as f64).collect();
        Some(Self { weights, variances, ..unfitted })
    }

    fn against(products: &Matrix, row: u32, others: &[u32]) -> Vec<f64> {
        let own = products.row(row as usize);
        others.iter().map(|&other| own[other as usize]).collect()
    }

    /// About the training rows' mean: the products of some rows with the training rows, and with themselves.
    fn centred(&self, products: &Matrix, rows: &[u32]) -> (Matrix, Vec<f64>) {
        let size = self.train.len();
        let centre = sum(&self.offsets) / size as f64;
        let mut centred = Matrix::from_rows(size, rows.iter().map(|&row| Self::against(products, row, &self.train)));
        let squares = rows.iter().enumerate().map(|(at, &row)| {
            let cells = centred.row_mut(at);
            let own = sum(cells) / size as f64;
            cells.iter_mut().zip(&self.offsets).for_each(|(cell, offset)| *cell += centre - own - offset);
            products.row(row as usize)[row as usize] - 2.0 * own + centre
        });
        let squares = squares.collect();
        (centred, squares)
    }

    /// T² and Q for each row.
    fn distances(&self, products: &Matrix, rows: &[u32]) -> Vec<[f64; 2]> {
        let (centred, squares) = self.centred(products, rows);
        let scores = product(view(&centred), transposed(&self.weights));
        let both = |(scores, square): (&[f64], f64)| {
            let leverage = scores.iter().zip(&self.variances).map(|(score, variance)| score * score / variance);
            [leverage.sum(), square - dot(scores, scores)]
        };
        scores.iter_rows().zip(squares).map(both).collect()
    }
}

fn transposed(x: &Matrix) -> MatRef<'_, f64> {
    view(x).transpose()
}

/// The point `reach` deviations out on the log-normal curve through the median and the 90th percentile, which a few
/// wild rows do not move. It is at least the 98th percentile, for rows that come in rare kinds.
fn limit(mut held_out: Vec<f64>, reach: f64, least: f64) -> f64 {
    held_out.sort_by(f64::total_cmp);
    let [median, high, top] = [0.5, 0.9, 0.98].map(|share| held_out[(share * (held_out.len() - 1) as f64) as usize]);
    let fitted = if median > least { median * (high / median).powf(reach / NORMAL_90) } else { 0.0 };
    // Ties at the percentile must pass, though the last fit puts them a little elsewhere.
    fitted.max(1.25 * top).max(least)
}
