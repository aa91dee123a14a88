//! Dense linear algebra on [`Matrix`]. No result depends on the number of threads.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::Svd;
use faer::{Accum, MatMut, MatRef, Par, Side};
use outfold_data::{Matrix, Result};
use rayon::prelude::*;

use crate::operator::infeasible;
use crate::parallel::{bands_for, for_column_bands, sum_bands};

/// The cells that one task of a row-wise loop takes.
const TASK_CELLS: usize = 1 << 15;
const LANES: usize = 16;

pub fn view(x: &Matrix) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(x.values(), x.rows(), x.cols())
}

pub fn view_mut(x: &mut Matrix) -> MatMut<'_, f64> {
    let (rows, cols) = (x.rows(), x.cols());
    MatMut::from_row_major_slice_mut(x.values_mut(), rows, cols)
}

pub fn to_matrix(x: MatRef<f64>) -> Matrix {
    let mut out = Matrix::zeros(x.nrows(), x.ncols());
    match x.try_as_col_major() {
        // In bands, so that a transposition reads and writes whole cache lines.
        Some(x) if x.ncols() > 1 => {
            let width = x.ncols();
            let (bands, rest) = (width / 8 * 8, width / 8 * 8..width);
            for first in (0..bands).step_by(8) {
                let columns: [&[f64]; 8] = std::array::from_fn(|at| x.col(first + at).as_slice());
                for (row, cells) in out.values_mut().chunks_exact_mut(width).enumerate() {
                    cells[first..first + 8].copy_from_slice(&columns.map(|column| column[row]));
                }
            }
            view_mut(&mut out).get_mut(.., rest.clone()).copy_from(x.get(.., rest));
        }
        _ => view_mut(&mut out).copy_from(x),
    }
    out
}

/// Writes `a b` over `out`, or adds it.
pub fn multiply(out: MatMut<f64>, accumulate: Accum, a: MatRef<f64>, b: MatRef<f64>) {
    matmul(out, accumulate, a, b, 1.0, Par::Seq);
}

pub fn product(a: MatRef<f64>, b: MatRef<f64>) -> Matrix {
    let mut out = Matrix::zeros(a.nrows(), b.ncols());
    multiply(view_mut(&mut out), Accum::Replace, a, b);
    out
}

/// [`product`] on every thread, cut along its longest side.
pub fn large_product(a: MatRef<f64>, b: MatRef<f64>) -> Matrix {
    let (rows, depth, cols) = (a.nrows(), a.ncols(), b.ncols());
    let (longest, shortest) = (rows.max(depth).max(cols), rows.min(depth).min(cols));
    // A cell that is read from memory costs about as much as 32 products.
    let bands = bands_for(rows * depth * cols / shortest.clamp(1, 32)).min(1 << (longest / 96).max(1).ilog2());
    if bands == 1 || depth > 4 * rows.max(cols) {
        return sum_bands(depth, bands, (rows, cols), &|band, out| {
            multiply(view_mut(out), Accum::Replace, a.get(.., band.clone()), b.get(band, ..));
        });
    }
    let mut out = Matrix::zeros(rows, cols);
    if cols > rows {
        for_column_bands(view_mut(&mut out), cols.div_ceil(bands), &|first, out| {
            let b = b.subcols(first, out.ncols());
            multiply(out, Accum::Replace, a, b);
        });
    } else {
        for_column_bands(view_mut(&mut out).transpose_mut(), rows.div_ceil(bands), &|first, out| {
            let a = a.subrows(first, out.ncols());
            multiply(out.transpose_mut(), Accum::Replace, a, b);
        });
    }
    out
}

/// Adds `aᵀa` to the lower triangle of `out`, in parallel if that is large.
pub fn add_lower_gram(out: &mut Matrix, a: MatRef<f64>) {
    let (full, half, size) = (BlockStructure::Rectangular, BlockStructure::TriangularLower, a.ncols());
    let height = if size > 512 { 192 } else { size.max(1) };
    out.values_mut().par_chunks_mut(height * size.max(1)).enumerate().for_each(|(band, cells)| {
        let (first, height) = (band * height, cells.len() / size);
        let (left, right) = MatMut::from_row_major_slice_mut(cells, height, size).split_at_col_mut(first);
        let own = a.subcols(first, height);
        multiply(left, Accum::Add, own.transpose(), a.subcols(0, first));
        triangular::matmul(
            right.subcols_mut(0, height),
            half,
            Accum::Add,
            own.transpose(),
            full,
            own,
            full,
            1.0,
            Par::Seq,
        );
    });
}

/// Copies the lower triangle of a square matrix onto the upper.
pub fn mirror(x: &mut Matrix) {
    let size = x.rows();
    let cells = x.values_mut();
    for band in (0..size).step_by(8) {
        for col in 0..size.min(band + 8) {
            (band.max(col + 1)..size.min(band + 8)).for_each(|row| cells[col * size + row] = cells[row * size + col]);
        }
    }
}

/// `xᵀx`, the products of columns.
pub fn gram(x: &Matrix) -> Matrix {
    symmetric_product(view(x))
}

/// `x xᵀ`, the products of rows.
pub fn kernel(x: &Matrix) -> Matrix {
    symmetric_product(view(x).transpose())
}

fn symmetric_product(a: MatRef<f64>) -> Matrix {
    sum_grams(a.nrows(), a.ncols(), &|band, out| add_lower_gram(out, a.get(band, ..)))
}

/// The Gram matrix of so many rows and columns, to whose lower triangle `add` adds a band of rows.
pub(crate) fn sum_grams(rows: usize, cols: usize, add: &(dyn Fn(Range<usize>, &mut Matrix) + Sync)) -> Matrix {
    // Each band has a sum of its own, so many bands pay only if they are tall.
    let most = (rows / (4 * cols).max(1)).max(if cols > 512 { 1 } else { 2 });
    let mut out = sum_bands(rows, bands_for(rows * cols * cols / 64).min(1 << most.ilog2()), (cols, cols), add);
    mirror(&mut out);
    out
}

pub fn trace(x: &Matrix) -> f64 {
    (0..x.rows()).map(|at| x.row(at)[at]).sum()
}

/// Gives the kernel of centred rows the eigenvalue `size` along `null`, in which centring left it none.
pub fn fill_null(kernel: &mut Matrix, null: &[f64], size: f64) {
    let factor = size / dot(null, null);
    for (row, entry) in null.iter().enumerate().filter(|(_, entry)| **entry != 0.0) {
        add_scaled(kernel.row_mut(row), factor * entry, null);
    }
}

/// The eigenvalues of a symmetric matrix, largest first, and its eigenvectors as rows in the same order.
pub fn symmetric_eigen(x: &Matrix) -> Result<(Vec<f64>, Matrix)> {
    let finite = x.values().iter().all(|value| value.is_finite());
    let eigen = finite.then(|| view(x).self_adjoint_eigen(Side::Lower).ok()).flatten().ok_or_else(too_large)?;
    let values = eigen.S().column_vector().iter().rev().copied().collect();
    Ok((values, to_matrix(eigen.U().transpose().reverse_rows())))
}

/// The singular values, largest first, with as many left and right vectors.
pub fn thin_svd(x: &Matrix) -> Result<Svd<f64>> {
    let finite = dot(x.values(), x.values()).is_finite();
    finite.then(|| view(x).thin_svd().ok()).flatten().ok_or_else(too_large)
}

/// The singular value of `x` below which only rounding is left. `offset` is the norm of what centring took from it.
pub fn singular_noise(x: &Matrix, largest: f64, offset: f64) -> f64 {
    f64::EPSILON * (largest * x.rows().max(x.cols()) as f64).max(4.0 * offset)
}

/// Orthonormal rows whose first ones always span what as many first rows of `x` span.
pub fn orthonormal_rows(x: &Matrix) -> Matrix {
    to_matrix(view(x).transpose().qr().compute_thin_Q().transpose())
}

/// The failure of a fit whose arithmetic overflowed.
pub fn too_large() -> outfold_data::Error {
    infeasible("the values are too large to compute with", "Rescale the features and the target.")
}

/// Runs `work` compiled for the widest vector instructions of this CPU. Only inlined code gains from it.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// Fills each row of a matrix `width` wide from the same row of `x`, in parallel.
///
/// Mark the closure `#[inline(always)]` so that it is [`vectorized`].
pub fn map_rows(x: &Matrix, width: usize, fill: impl Fn(&[f64], &mut [f64]) + Sync) -> Matrix {
    let mut out = Matrix::zeros(x.rows(), width);
    if width > 0 {
        let rows = TASK_CELLS.div_ceil(width.max(x.cols()));
        out.values_mut().par_chunks_mut(rows * width).enumerate().for_each(|(task, cells)| {
            vectorized(
                #[inline(always)]
                || {
                    for (offset, row) in cells.chunks_exact_mut(width).enumerate() {
                        fill(x.row(task * rows + offset), row);
                    }
                },
            );
        });
    }
    out
}

/// The sum of `term` over pairs of values, in an order that vectorizes.
#[inline(always)]
pub fn sum_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            lanes[lane] += term(a[lane], b[lane]);
        }
    }
    let mut total = 0.0;
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        total += term(a, b);
    }
    if a.is_empty() {
        return total;
    }
    // Opaque, or the compiler narrows the loop above to suit this sum.
    let lanes = std::hint::black_box(lanes);
    let [a, b, c, d] = std::array::from_fn(|at| (lanes[at] + lanes[at + 8]) + (lanes[at + 4] + lanes[at + 12]));
    total + ((a + c) + (b + d))
}

#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_pairs(a, b, |a, b| a * b)
}

#[inline(always)]
pub fn sum(values: &[f64]) -> f64 {
    sum_pairs(values, values, |value, _| value)
}

/// The mean, which is exact for equal values.
#[inline(always)]
pub fn mean(values: &[f64]) -> f64 {
    let first = values.first().copied().unwrap_or(0.0);
    first + sum_pairs(values, values, |value, _| value - first) / values.len().max(1) as f64
}

/// Adds `factor` times `x` to `out`.
#[inline(always)]
pub fn add_scaled(out: &mut [f64], factor: f64, x: &[f64]) {
    for (out, x) in out.iter_mut().zip(x) {
        *out += factor * x;
    }
}

#[inline(always)]
pub fn scale(values: &mut [f64], factor: f64) {
    for value in values {
        *value *= factor;
    }
}

pub fn total_weight(rows: usize, weights: Option<&[f64]>) -> f64 {
    weights.map_or(rows as f64, sum)
}

/// The sum of the vectors, so long, that `add` adds for each row of `x` by its index, in parallel.
///
/// Mark the closure `#[inline(always)]` so that it is [`vectorized`].
pub fn sum_rows(x: &Matrix, len: usize, add: impl Fn(usize, &mut [f64]) + Sync) -> Vec<f64> {
    let totals = sum_bands(x.rows(), bands_for(x.values().len()), (1, len), &|band, totals| {
        vectorized(
            #[inline(always)]
            || {
                for row in band {
                    add(row, totals.values_mut());
                }
            },
        );
    });
    totals.into_values()
}

/// The weighted mean over rows of a `term` of each value's offset from its column's origin.
fn mean_about(x: &Matrix, weights: Option<&[f64]>, origin: &[f64], term: impl Fn(f64) -> f64 + Sync) -> Vec<f64> {
    let mut totals = sum_rows(
        x,
        x.cols(),
        #[inline(always)]
        |row, totals| {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            if weight != 0.0 {
                for ((total, value), origin) in totals.iter_mut().zip(x.row(row)).zip(origin) {
                    *total += weight * term(value - origin);
                }
            }
        },
    );
    scale(&mut totals, 1.0 / total_weight(x.rows(), weights));
    totals
}

/// Weighted column means, which are exact for constant columns.
pub fn column_means(x: &Matrix, weights: Option<&[f64]>) -> Vec<f64> {
    let Some(first) = (0..x.rows()).find(|&row| weights.is_none_or(|weights| weights[row] > 0.0)) else {
        return vec![0.0; x.cols()];
    };
    let mut means = mean_about(x, weights, x.row(first), |offset| offset);
    add_scaled(&mut means, 1.0, x.row(first));
    means
}

/// Weighted mean squares of the columns about their `means`.
pub fn column_variances(x: &Matrix, weights: Option<&[f64]>, means: &[f64]) -> Vec<f64> {
    mean_about(x, weights, means, |offset| offset * offset)
}

/// The rows less `means`, each times the square root of its weight, so that products of columns are weighted.
pub fn centred(x: &Matrix, weights: Option<&[f64]>, means: &[f64]) -> Matrix {
    let mut out = map_rows(
        x,
        x.cols(),
        #[inline(always)]
        |row, out| out.iter_mut().zip(row).zip(means).for_each(|((out, value), mean)| *out = value - mean),
    );
    weights.into_iter().flatten().enumerate().for_each(|(row, weight)| scale(out.row_mut(row), weight.sqrt()));
    out
}
