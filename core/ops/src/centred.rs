//! Products with centred rows, made a tile at a time, since a centred copy would cost more than most of them do.

use std::ops::Range;

use faer::Accum;
use outfold_data::Matrix;

use crate::linalg::{add_lower_gram, add_scaled, dot, multiply, sum_grams, sum_rows, vectorized, view, view_mut};
use crate::parallel::for_column_bands;

const SCORED_AT_ONCE: usize = 48;

/// What [`centred`](crate::linalg::centred) returns, without the copy.
#[derive(Clone, Copy)]
pub(crate) struct Centred<'a> {
    pub x: &'a Matrix,
    pub weights: Option<&'a [f64]>,
    pub means: &'a [f64],
}

impl Centred<'_> {
    #[inline(always)]
    fn root(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row].sqrt())
    }

    fn load(&self, row: usize, out: &mut [f64]) {
        let (root, cells) = (self.root(row), self.x.row(row).iter().zip(self.means));
        vectorized(
            #[inline(always)]
            || out.iter_mut().zip(cells).for_each(|(out, (value, mean))| *out = (value - mean) * root),
        );
    }

    #[inline(always)]
    fn add_row(&self, row: usize, times: f64, out: &mut [f64]) {
        let factor = times * self.root(row);
        for ((out, value), mean) in out.iter_mut().zip(self.x.row(row)).zip(self.means) {
            *out += factor * (value - mean);
        }
    }

    pub fn column(&self, col: usize) -> Vec<f64> {
        self.x.column(col).enumerate().map(|(row, value)| (value - self.means[col]) * self.root(row)).collect()
    }

    /// Hands `work` some rows, so many at a time, with the index of the first.
    pub fn tiles(&self, rows: Range<usize>, height: usize, work: impl FnMut(usize, &Matrix)) {
        tiles(rows, (height, self.x.cols()), &|row, out| self.load(row, out), work);
    }

    /// The products of the columns.
    pub fn gram(&self) -> Matrix {
        gram_of_rows(self.x.rows(), self.x.cols(), &|row, out| self.load(row, out))
    }

    /// The product of each row of `vectors` with each column.
    pub fn correlations(&self, vectors: &Matrix) -> Matrix {
        let cols = self.x.cols();
        let sums = sum_rows(
            self.x,
            vectors.rows() * cols,
            #[inline(always)]
            |row, sums| {
                for at in 0..vectors.rows() {
                    self.add_row(row, vectors.row(at)[row], &mut sums[at * cols..]);
                }
            },
        );
        Matrix::new(vectors.rows(), cols, sums)
    }

    /// The product of each column with what `coefficients` leave of `y`.
    pub fn residual_correlations(&self, y: &[f64], coefficients: &[f64]) -> Vec<f64> {
        let cols = self.x.cols();
        // The second half is room for the row.
        let mut sums = sum_rows(
            self.x,
            2 * cols,
            #[inline(always)]
            |row, room| {
                let (sums, cells) = room.split_at_mut(cols);
                self.load(row, cells);
                add_scaled(sums, y[row] - dot(cells, coefficients), cells);
            },
        );
        sums.truncate(cols);
        sums
    }

    /// The product of each row with each row of `axes`.
    pub fn scores(&self, axes: &Matrix) -> Matrix {
        let mut scores = Matrix::zeros(self.x.rows(), axes.rows());
        for_column_bands(view_mut(&mut scores).transpose_mut(), 4 * SCORED_AT_ONCE, &|first, mut out| {
            self.tiles(first..first + out.ncols(), SCORED_AT_ONCE, |start, tile| {
                let out = out.as_mut().subcols_mut(start - first, tile.rows());
                multiply(out, Accum::Replace, view(axes), view(tile).transpose());
            });
        });
        scores
    }
}

/// Writes a row, given its index.
pub(crate) type Load<'a> = &'a (dyn Fn(usize, &mut [f64]) + Sync);

/// The products of the columns of a matrix whose rows are made on demand.
pub(crate) fn gram_of_rows(rows: usize, cols: usize, load: Load) -> Matrix {
    sum_grams(rows, cols, &|band, out| tiles(band, (256, cols), load, |_, tile| add_lower_gram(out, view(tile))))
}

/// Hands `work` the rows in tiles of a shape, each with the index of its first row.
fn tiles(rows: Range<usize>, (height, cols): (usize, usize), load: Load, mut work: impl FnMut(usize, &Matrix)) {
    let mut cells = Vec::new();
    for first in rows.clone().step_by(height) {
        let height = height.min(rows.end - first);
        cells.resize(height * cols, 0.0);
        let mut tile = Matrix::new(height, cols, cells);
        (0..height).for_each(|at| load(first + at, tile.row_mut(at)));
        work(first, &tile);
        cells = tile.into_values();
    }
}
