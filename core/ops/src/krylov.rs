//! Solvers that only multiply by a symmetric matrix. Where its eigenvalues fall quickly, as those of spectra and of
//! smooth kernels do, they reach rounding error long before a factorisation would. Elsewhere they soon give up.

use std::array;

use outfold_data::{Matrix, Result};
use outfold_engine::controller::Monitor;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::linalg::{
    add_scaled, dot, large_product, orthonormal_rows, product, scale, sum, symmetric_eigen, vectorized, view,
};
use crate::parallel::{bands_for, sum_bands};
use crate::shifted::solve_tridiagonal;
use crate::stats::{magnitude, squared_distance};

/// The rows that are read side by side, since one alone leaves memory idle.
const STREAMS: usize = 6;
const LANES: usize = 8;

/// For each alpha, the solution of `(system + alpha I) x = right` by Lanczos's method, if that found it.
///
/// It reads the upper triangle, and stops when `patience` steps in a row have settled no further alpha.
pub(crate) fn solve_shifted(
    system: &Matrix,
    right: &[f64],
    alphas: &[f64],
    patience: usize,
    monitor: &Monitor,
) -> Result<Vec<Option<Vec<f64>>>> {
    let unit = magnitude(right);
    let mut next: Vec<f64> = right.iter().map(|value| value / unit).collect();
    let first_length = dot(&next, &next).sqrt();
    let mut solutions = vec![(first_length == 0.0).then(|| right.to_vec()); alphas.len()];
    // In this orthonormal basis the system is tridiagonal.
    let (mut basis, mut diagonal, mut beside) = (Vec::<Vec<f64>>::new(), Vec::new(), Vec::new());
    // Each open alpha's index, last pivot and relative residual.
    let mut open: Vec<(usize, f64, f64)> = (0..alphas.len()).map(|at| (at, f64::INFINITY, 1.0)).collect();
    let (mut length, mut deadline) = (first_length, patience);
    while !open.is_empty() && length > 0.0 && basis.len() < deadline.min(right.len() / 2) {
        monitor.check()?;
        scale(&mut next, 1.0 / length);
        let image = symmetric_times(system, &next);
        let (own, link) = (dot(&image, &next), length);
        basis.push(std::mem::replace(&mut next, image));
        diagonal.push(own);
        vectorized(
            #[inline(always)]
            || {
                // Twice, since the first round leaves the rounding errors of what it removed.
                for earlier in basis.iter().rev().chain(&basis) {
                    let overlap = dot(&next, earlier);
                    add_scaled(&mut next, -overlap, earlier);
                }
            },
        );
        length = dot(&next, &next).sqrt();
        open.retain_mut(|(at, pivot, residual)| {
            *pivot = own + alphas[*at] - link * (link / *pivot);
            *residual *= length / *pivot;
            if *pivot > 0.0 && *residual <= f64::EPSILON {
                let (mut weights, mut solution) = (vec![0.0; basis.len()], vec![0.0; right.len()]);
                weights[0] = first_length;
                solve_tridiagonal(&diagonal, &beside, alphas[*at], &mut weights);
                basis.iter().zip(weights).for_each(|(vector, weight)| add_scaled(&mut solution, weight, vector));
                scale(&mut solution, unit);
                (solutions[*at], deadline) = (Some(solution), basis.len() + patience);
            }
            *pivot > 0.0 && *residual > f64::EPSILON
        });
        beside.push(length);
    }
    Ok(solutions)
}

fn symmetric_times(upper: &Matrix, vector: &[f64]) -> Vec<f64> {
    let (size, groups) = (vector.len(), vector.len().div_ceil(STREAMS));
    let image = sum_bands(groups, bands_for(size * size / 2), (1, size), &|turns, image| {
        let image = image.values_mut();
        vectorized(
            #[inline(always)]
            || {
                for turn in turns {
                    // Long and short rows alternate, so that the bands are equal work.
                    let first = STREAMS * if turn % 2 == 0 { turn / 2 } else { groups - 1 - turn / 2 };
                    // Whole vectors are counted from the end, and the cells before them go one by one.
                    let start = size - size.saturating_sub(first + STREAMS) / LANES * LANES;
                    for row in first..size.min(first + STREAMS) {
                        image[row] += dot(&upper.row(row)[row..start], &vector[row..start]);
                        add_scaled(&mut image[row + 1..start], vector[row], &upper.row(row)[row + 1..]);
                    }
                    if start < size {
                        add_both_ways(upper, vector, (first, start), image);
                    }
                }
            },
        );
    });
    image.into_values()
}

/// Adds what [`STREAMS`] rows from `first` on, and their mirror images, give from column `start` on.
#[inline(always)]
fn add_both_ways(upper: &Matrix, vector: &[f64], (first, start): (usize, usize), image: &mut [f64]) {
    let rows: [&[[f64; LANES]]; STREAMS] = array::from_fn(|at| upper.row(first + at)[start..].as_chunks().0);
    let factors: [f64; STREAMS] = array::from_fn(|at| vector[first + at]);
    let mut lanes = [[0.0; LANES]; STREAMS];
    let chunks = image[start..].as_chunks_mut::<LANES>().0.iter_mut().zip(vector[start..].as_chunks::<LANES>().0);
    for (chunk, (out, &other)) in chunks.enumerate() {
        let mut sums = *out;
        for at in 0..STREAMS {
            let cells = rows[at][chunk];
            for lane in 0..LANES {
                lanes[at][lane] += cells[lane] * other[lane];
                sums[lane] += cells[lane] * factors[at];
            }
        }
        *out = sums;
    }
    image[first..].iter_mut().zip(std::hint::black_box(lanes)).for_each(|(out, lanes)| *out += sum(&lanes));
}

/// The `count` largest eigenvalues of a positive semidefinite matrix, and their eigenvectors as rows, by subspace
/// iteration. `None` if a whole decomposition is quicker.
pub(crate) fn leading_eigen(system: &Matrix, count: usize) -> Option<(Vec<f64>, Matrix)> {
    let (size, block) = (system.rows(), count.saturating_mul(2).saturating_add(12));
    if count == 0 || block > size / 4 {
        return None;
    }
    // Products are brought back to about 1, or their squares could overflow.
    let unit = magnitude(system.values());
    let times = |rows: &Matrix| {
        let mut image = large_product(view(rows), view(system));
        scale(image.values_mut(), 1.0 / unit);
        image
    };
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut image = times(&Matrix::from_fn(block, size, |_, _| random.random_range(-1.0..1.0)));
    for rounds_left in (0..size / block + 2).rev() {
        let span = orthonormal_rows(&image);
        image = times(&span);
        let (values, turns) = symmetric_eigen(&product(view(&image), view(&span).transpose())).ok()?;
        let vectors = product(view(&turns).subrows(0, count), view(&span));
        image = product(view(&turns), view(&image));
        let error = |at: usize| {
            let stretched: Vec<f64> = vectors.row(at).iter().map(|entry| entry * values[at]).collect();
            squared_distance(&stretched, image.row(at)).sqrt()
        };
        let excess = (0..count).map(error).fold(0.0, f64::max) / (32.0 * f64::EPSILON * values[0]);
        if excess <= 1.0 {
            return Some((values[..count].iter().map(|value| value * unit).collect(), vectors));
        }
        // Each product shrinks the error by about this ratio.
        let ratio = values[block - 1] / values[count - 1];
        if excess * ratio.powi(2 * rounds_left as i32) > 1.0 {
            break;
        }
        image = times(&image);
    }
    None
}
