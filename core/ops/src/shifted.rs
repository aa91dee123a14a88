//! Solves `(A + αI) x = b` for one positive semidefinite `A` at many `α`.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::tridiag::{tridiag_in_place, tridiag_in_place_scratch};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as reflection_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect_back,
    apply_block_householder_sequence_transpose_on_the_left_in_place_with_conj as reflect,
};
use faer::{Conj, Mat, Par};
use outfold_data::{Matrix, Result};

use crate::cholesky::Cholesky;
use crate::linalg::{too_large, view, view_mut};

/// A tridiagonal form costs about so many Cholesky factors.
const FEW: usize = 6;
const BLOCK: usize = 16;

/// The alphas in groups that are each best served by one [`Shifted`].
pub(crate) fn solve_groups(alphas: &[f64]) -> impl Iterator<Item = &[f64]> {
    alphas.chunks(if alphas.len() > FEW { alphas.len() } else { 1 })
}

pub(crate) enum Shifted<'a> {
    Cholesky(Cholesky),
    /// `A = Q T Qᵀ`, the first stage of an eigendecomposition, after which each alpha takes linear time.
    Tridiagonal {
        packed: Mat<f64>,
        reflectors: Mat<f64>,
        alphas: &'a [f64],
    },
}

impl<'a> Shifted<'a> {
    pub fn new(system: &Matrix, alphas: &'a [f64]) -> Result<Self> {
        if let [alpha] = alphas {
            return Cholesky::new(system.clone(), *alpha).map(Self::Cholesky).ok_or_else(too_large);
        }
        let (mut packed, size) = (view(system).transpose().to_owned(), system.rows());
        let mut reflectors = Mat::zeros(BLOCK, size - 1);
        let mut memory = MemBuffer::new(tridiag_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
        let stack = MemStack::new(&mut memory);
        tridiag_in_place(packed.as_mut(), reflectors.as_mut(), Par::Seq, stack, Default::default());
        Ok(Self::Tridiagonal { packed, reflectors, alphas })
    }

    /// Solves for each row. The rows are dealt to the alphas in equal runs.
    pub fn solve(&self, mut rows: Matrix) -> Matrix {
        let (packed, reflectors, alphas) = match self {
            Self::Cholesky(factor) => return factor.solve(rows),
            Self::Tridiagonal { packed, reflectors, alphas } => (packed, reflectors.as_ref(), alphas),
        };
        let (count, rest) = (rows.rows(), rows.cols() - 1);
        let basis = packed.submatrix(1, 0, rest, rest);
        let mut memory = MemBuffer::new(reflection_scratch::<f64>(rest, BLOCK, count));
        let tails = view_mut(&mut rows).transpose_mut().subrows_mut(1, rest);
        reflect(basis, reflectors, Conj::No, tails, Par::Seq, MemStack::new(&mut memory));
        let diagonal: Vec<f64> = (0..=rest).map(|at| packed[(at, at)]).collect();
        let beside: Vec<f64> = (0..rest).map(|at| packed[(at + 1, at)]).collect();
        for row in 0..count {
            solve_tridiagonal(&diagonal, &beside, alphas[row * alphas.len() / count], rows.row_mut(row));
        }
        let tails = view_mut(&mut rows).transpose_mut().subrows_mut(1, rest);
        reflect_back(basis, reflectors, Conj::No, tails, Par::Seq, MemStack::new(&mut memory));
        rows
    }
}

/// Elimination without pivoting, which is stable for a positive definite matrix.
pub(crate) fn solve_tridiagonal(diagonal: &[f64], beside: &[f64], alpha: f64, x: &mut [f64]) {
    let mut pivots: Vec<f64> = diagonal.iter().map(|value| value + alpha).collect();
    for (at, beside) in beside.iter().enumerate() {
        let ratio = beside / pivots[at];
        pivots[at + 1] -= ratio * beside;
        x[at + 1] -= ratio * x[at];
    }
    x[beside.len()] /= pivots[beside.len()];
    for (at, beside) in beside.iter().enumerate().rev() {
        x[at] = (x[at] - beside * x[at + 1]) / pivots[at];
    }
}
