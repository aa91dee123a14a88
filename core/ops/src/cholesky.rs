//! Cholesky factors, found on every thread in blocks of a fixed size.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatRef, Par};
use outfold_data::Matrix;

use crate::linalg::{view, view_mut};
use crate::parallel::for_column_bands;

const BLOCK: usize = 192;

/// `L`, with `L Lᵀ` a given matrix. The upper triangle holds its transpose.
pub(crate) struct Cholesky(Matrix);

impl Cholesky {
    /// The factor of `system + shift I`, if that is positive definite. Only the upper triangle is read.
    pub fn new(mut system: Matrix, shift: f64) -> Option<Self> {
        (0..system.rows()).for_each(|at| system.row_mut(at)[at] += shift);
        let mut memory = MemBuffer::new(cholesky_in_place_scratch::<f64>(3 * BLOCK, Par::Seq, Default::default()));
        let mut rest = view_mut(&mut system).transpose_mut();
        while rest.nrows() > 0 {
            let width = if rest.nrows() <= 3 * BLOCK { rest.nrows() } else { BLOCK };
            let (mut corner, _, mut panel, mut trailing) = rest.split_at_mut(width, width);
            let stack = MemStack::new(&mut memory);
            cholesky_in_place(corner.rb_mut(), Default::default(), Par::Seq, stack, Default::default()).ok()?;
            for_column_bands(panel.rb_mut().transpose_mut(), BLOCK, &|_, band| {
                solve_lower_triangular_in_place(corner.rb(), band, Par::Seq);
            });
            for_column_bands(trailing.rb_mut(), BLOCK, &|first, band| {
                let (full, half, width) = (BlockStructure::Rectangular, BlockStructure::TriangularLower, band.ncols());
                let (square, below) = band.get_mut(first.., ..).split_at_row_mut(width);
                let (own, later) = panel.rb().get(first.., ..).split_at_row(width);
                triangular::matmul(square, half, Accum::Add, own, full, own.transpose(), full, -1.0, Par::Seq);
                matmul(below, Accum::Add, later, own.transpose(), -1.0, Par::Seq);
            });
            rest = trailing;
        }
        Some(Self(system))
    }

    /// The factor of a matrix whose eigenvalues all exceed `floor`.
    pub fn above(system: Matrix, floor: f64) -> Option<Self> {
        let (clear, factor) = rayon::join(|| exceeds(&system, floor), || Self::new(system.clone(), 0.0));
        factor.filter(|_| clear)
    }

    /// `L`. What lies above its diagonal has no meaning.
    pub fn lower(&self) -> MatRef<'_, f64> {
        view(&self.0).transpose()
    }

    /// Solves `L Lᵀ x = row` for each row.
    pub fn solve(&self, mut rows: Matrix) -> Matrix {
        solve_lower_triangular_in_place(self.lower(), view_mut(&mut rows).transpose_mut(), Par::Seq);
        self.solve_upper(rows)
    }

    /// Solves `Lᵀ x = row` for each row.
    pub fn solve_upper(&self, mut rows: Matrix) -> Matrix {
        solve_upper_triangular_in_place(view(&self.0), view_mut(&mut rows).transpose_mut(), Par::Seq);
        rows
    }
}

/// Whether every eigenvalue of a symmetric matrix exceeds `floor`, which must be well clear of underflow.
pub(crate) fn exceeds(system: &Matrix, floor: f64) -> bool {
    (1e-290..1e290).contains(&floor) && Cholesky::new(system.clone(), -floor).is_some()
}
