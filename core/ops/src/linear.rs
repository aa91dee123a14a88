//! Transforms that are one linear map of every row. Before a linear model they act on its weights, not on the data.

use std::ops::Range;
use std::sync::Arc;

use outfold_data::{Arrays, Block, Matrix, Result};
use pulp::{Simd, WithSimd};

use crate::folded::RowStep;
use crate::linalg::{add_scaled, dot, map_rows, vectorized};
use crate::operator::{Parameters, Transform};

/// Implementing this makes an operator a stateless [`Transform`].
pub trait Linear: Parameters {
    /// The map of rows so wide, whose columns lie at `axis`.
    fn map(&self, width: usize, axis: Option<&[f64]>) -> Result<Box<dyn RowMap>>;

    /// The axis of the output, for an input that `map` accepts.
    fn axis(&self, _width: usize, axis: Option<&Arc<[f64]>>) -> Option<Arc<[f64]>> {
        axis.cloned()
    }
}

/// A matrix `M`, known by its products. Both overwrite `out`.
pub trait RowMap: Send + Sync {
    /// The width of the output.
    fn width(&self) -> usize;

    /// `M row`: from the input's width to the output's.
    fn apply(&self, row: &[f64], out: &mut [f64]);

    /// `Mᵀ weights`: from the output's width to the input's.
    fn adjoint(&self, weights: &[f64], out: &mut [f64]);
}

impl<T: Linear> Transform for T {
    fn stateless(&self) -> bool {
        true
    }

    fn apply(&self, _: &Arrays, x: &Block) -> Result<Block> {
        let map = self.map(x.values.cols(), x.axis.as_deref())?;
        let values = map_rows(&x.values, map.width(), |row, out| map.apply(row, out));
        Ok(Block { axis: self.axis(x.values.cols(), x.axis.as_ref()), ..x.with_values(values) })
    }

    fn linear(&self) -> Option<&dyn Linear> {
        Some(self)
    }

    fn row_step(&self, _: &Arrays, x: &Block) -> Option<RowStep> {
        self.map(x.values.cols(), x.axis.as_deref()).ok().map(RowStep::linear)
    }
}

/// A factor for each column.
pub struct Diagonal(pub Vec<f64>);

impl RowMap for Diagonal {
    fn width(&self) -> usize {
        self.0.len()
    }

    fn apply(&self, row: &[f64], out: &mut [f64]) {
        out.iter_mut().zip(row).zip(&self.0).for_each(|((out, value), factor)| *out = value * factor);
    }

    fn adjoint(&self, weights: &[f64], out: &mut [f64]) {
        self.apply(weights, out);
    }
}

impl RowMap for Matrix {
    fn width(&self) -> usize {
        self.rows()
    }

    fn apply(&self, row: &[f64], out: &mut [f64]) {
        vectorized(
            #[inline(always)]
            || (0..out.len()).for_each(|at| out[at] = dot(self.row(at), row)),
        );
    }

    fn adjoint(&self, weights: &[f64], out: &mut [f64]) {
        out.fill(0.0);
        self.iter_rows().zip(weights).for_each(|(row, &weight)| add_scaled(out, weight, row));
    }
}

/// A map whose every output weighs a run of neighbouring inputs: a filter or a crop.
pub struct Banded {
    width: usize,
    /// The outputs that slide `taps` along the input, from input `start` on.
    sliding: Range<usize>,
    start: usize,
    taps: Vec<f64>,
    reversed: Vec<f64>,
    /// Each other output, with its first input and its weights.
    others: Vec<(usize, usize, Vec<f64>)>,
}

impl Banded {
    /// Takes, for each output, its first input and the weights of the inputs from there on.
    pub fn new<W: AsRef<[f64]>>(outputs: impl IntoIterator<Item = (usize, W)>) -> Self {
        let outputs: Vec<(usize, W)> = outputs.into_iter().collect();
        let (mut sliding, mut at) = (0..0, 0);
        for run in outputs.chunk_by(|a, b| a.0 + 1 == b.0 && a.1.as_ref() == b.1.as_ref()) {
            if run.len() > sliding.len() && !run[0].1.as_ref().is_empty() {
                sliding = at..at + run.len();
            }
            at += run.len();
        }
        let (start, taps) = outputs[sliding.clone()].first().map_or((0, Vec::new()), |o| (o.0, o.1.as_ref().to_vec()));
        let others = outputs.iter().enumerate().filter(|(output, _)| !sliding.contains(output));
        let others = others.map(|(output, (start, weights))| (output, *start, weights.as_ref().to_vec())).collect();
        Self { width: outputs.len(), sliding, start, reversed: taps.iter().rev().copied().collect(), taps, others }
    }
}

impl RowMap for Banded {
    fn width(&self) -> usize {
        self.width
    }

    fn apply(&self, row: &[f64], out: &mut [f64]) {
        pulp::Arch::new().dispatch(Slide(&self.taps, &row[self.start..], &mut out[self.sliding.clone()]));
        for (output, start, weights) in &self.others {
            out[*output] = dot(weights, &row[*start..]);
        }
    }

    fn adjoint(&self, weights: &[f64], out: &mut [f64]) {
        out.fill(0.0);
        if let Some(reach) = self.taps.len().checked_sub(1) {
            let mut padded = vec![0.0; self.sliding.len() + 2 * reach];
            padded[reach..][..self.sliding.len()].copy_from_slice(&weights[self.sliding.clone()]);
            let touched = &mut out[self.start..][..self.sliding.len() + reach];
            pulp::Arch::new().dispatch(Slide(&self.reversed, &padded, touched));
        }
        for (output, start, taps) in &self.others {
            add_scaled(&mut out[*start..], weights[*output], taps);
        }
    }
}

/// Taps, input and output: each output is the product of the taps with the input from its own position on.
struct Slide<'a>(&'a [f64], &'a [f64], &'a mut [f64]);

impl WithSimd for Slide<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        const VECTORS: usize = 8;
        let Self(taps, input, out) = self;
        let block = VECTORS * size_of::<S::f64s>() / size_of::<f64>();
        let Some(last) = out.len().checked_sub(block) else {
            return out.iter_mut().enumerate().for_each(|(at, out)| *out = dot(taps, &input[at..]));
        };
        // The last block overlaps the one before it, which spares a scalar remainder.
        for at in (0..last).step_by(block).chain([last]) {
            let mut sums = [simd.splat_f64s(0.0); VECTORS];
            for (&tap, window) in taps.iter().zip(input[at..].windows(block)) {
                let (tap, window) = (simd.splat_f64s(tap), S::as_simd_f64s(window).0);
                for vector in 0..VECTORS {
                    sums[vector] = simd.mul_add_e_f64s(tap, window[vector], sums[vector]);
                }
            }
            S::as_mut_simd_f64s(&mut out[at..at + block]).0.copy_from_slice(&sums);
        }
    }
}
