//! Singular values and principal axes.

use std::cell::LazyCell;

use outfold_data::{Matrix, Result};

use crate::centred::Centred;
use crate::krylov::leading_eigen;
use crate::linalg::{
    self, centred, column_means, dot, large_product, singular_noise, sum, symmetric_eigen, thin_svd, to_matrix, view,
};
use crate::stats::require_moderate;

/// The singular values, descending, and the right singular vectors as rows.
pub fn singular_axes(x: &Matrix) -> Result<(Vec<f64>, Matrix)> {
    let svd = thin_svd(x)?;
    Ok((svd.S().column_vector().iter().copied().collect(), to_matrix(svd.V().transpose())))
}

/// How many axes to find.
#[derive(Clone, Copy)]
pub enum Wanted {
    Count(usize),
    /// The fewest that explain more than this share of the variance.
    Share(f64),
}

impl Wanted {
    /// Takes the sums of squares along the axes.
    fn count(self, squares: &[f64]) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Share(share) => {
                let mut missing = share * sum(squares);
                let falls_short = |square: &&f64| {
                    missing -= **square;
                    missing >= 0.0
                };
                1 + squares.iter().take_while(falls_short).count()
            }
        }
    }
}

/// The directions in which the rows vary most.
pub struct Principal {
    pub means: Vec<f64>,
    /// A unit row per direction, whose largest entry is positive. Directions in which nothing varies are left out.
    pub axes: Matrix,
    /// The sum of the squared scores on each axis.
    pub squares: Vec<f64>,
}

impl Principal {
    pub fn new(x: &Matrix, wanted: Wanted) -> Result<Self> {
        require_moderate(x.values())?;
        let means = column_means(x, None);
        let z = LazyCell::new(|| centred(x, None, &means));
        let wide = x.cols() > x.rows();
        let products = if wide { linalg::kernel(&z) } else { Centred { x, weights: None, means: &means }.gram() };
        let leading = if let Wanted::Count(count) = wanted { leading_eigen(&products, count) } else { None };
        let (mut squares, mut vectors) = leading.map_or_else(|| symmetric_eigen(&products), Ok)?;
        let top = squares.first().copied().unwrap_or(0.0);
        // Products of the data are quick, but they square its condition number.
        let precise = squares.iter().take(wanted.count(&squares)).all(|&square| square > 1e-7 * top);
        if !precise {
            (squares, vectors) = singular_axes(&z)?;
            squares.iter_mut().for_each(|value| *value *= *value);
        }
        let level = singular_noise(x, top.sqrt(), (x.rows() as f64 * dot(&means, &means)).sqrt());
        squares.truncate(wanted.count(&squares));
        squares.retain(|square| square.sqrt() > level);
        let vectors = view(&vectors).subrows(0, squares.len());
        let mut axes = if wide && precise { large_product(vectors, view(&z)) } else { to_matrix(vectors) };
        for row in 0..axes.rows() {
            let axis = axes.row_mut(row);
            let largest =
                axis.iter().fold(0.0, |most: f64, &entry| if entry.abs() > most.abs() { entry } else { most });
            let length = dot(axis, axis).sqrt();
            linalg::scale(axis, largest.signum() / length);
        }
        Ok(Self { means, axes, squares })
    }
}
