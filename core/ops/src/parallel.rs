//! Parallel loops: over items that each need much memory, and over bands that do not depend on the threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use faer::MatMut;
use outfold_data::{Matrix, Result};
use rayon::prelude::*;

use crate::linalg::add_scaled;

/// Works through the items, at most `most` and at most one per thread at a time.
///
/// A plain parallel loop has no such bound: a thread that waits inside one item starts on another.
pub(crate) fn for_each_within<T: Sync>(items: &[T], most: usize, work: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicUsize::new(0);
    let workers = most.clamp(1, rayon::current_num_threads()).min(items.len());
    (0..workers)
        .into_par_iter()
        .with_max_len(1)
        .try_for_each(|_| std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed))).try_for_each(&work))
}

/// How many bands a pass over so many cells is worth. It depends on nothing else, so neither does rounding.
pub(crate) fn bands_for(cells: usize) -> usize {
    1 << (cells >> 17).clamp(1, 16).ilog2()
}

/// Cuts `0..count` into bands, lets `add` add each one's share to a matrix of zeros, and sums those in order.
pub(crate) fn sum_bands(
    count: usize,
    bands: usize,
    (rows, cols): (usize, usize),
    add: &(dyn Fn(Range<usize>, &mut Matrix) + Sync),
) -> Matrix {
    let share = |band: usize| {
        let mut total = Matrix::zeros(rows, cols);
        add(band * count / bands..(band + 1) * count / bands, &mut total);
        total
    };
    if bands == 1 {
        return share(0);
    }
    let mut shares: Vec<Matrix> = (0..bands).into_par_iter().map(share).collect();
    let mut total = shares.remove(0);
    shares.iter().for_each(|share| add_scaled(total.values_mut(), 1.0, share.values()));
    total
}

/// Hands `work` each band of so many columns, and the index of its first.
pub(crate) fn for_column_bands(mut x: MatMut<f64>, width: usize, work: &(dyn Fn(usize, MatMut<f64>) + Sync)) {
    let mut bands = Vec::new();
    while x.ncols() > 0 {
        let width = width.min(x.ncols());
        let (band, rest) = x.split_at_col_mut(width);
        bands.push(band);
        x = rest;
    }
    bands.into_par_iter().enumerate().with_max_len(1).for_each(|(at, band)| work(at * width, band));
}
