//! The finest level of the Haar wavelet transform.

use std::f64::consts::FRAC_1_SQRT_2;
use std::sync::Arc;

use outfold_data::Result;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::linear::{Linear, RowMap};
use crate::operator::{Parameters, require_width};

/// The Haar detail coefficients, which are the differences within pairs of columns, stretched back to the row's
/// width by Fourier interpolation.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Haar {}

impl Parameters for Haar {
    fn inert() -> &'static [&'static str] {
        &["copy"]
    }
}

impl Linear for Haar {
    fn map(&self, width: usize, _: Option<&[f64]>) -> Result<Box<dyn RowMap>> {
        require_width(width, 2, "Haar")?;
        let mut planner = RealFftPlanner::new();
        let plan = |len| Fourier { forward: planner.plan_fft_forward(len), inverse: planner.plan_fft_inverse(len) };
        let [pairs, columns] = [width.div_ceil(2), width].map(plan);
        Ok(Box::new(Details { pairs, columns }))
    }
}

struct Fourier {
    forward: Arc<dyn RealToComplex<f64>>,
    inverse: Arc<dyn ComplexToReal<f64>>,
}

struct Details {
    pairs: Fourier,
    columns: Fourier,
}

impl Details {
    /// Carries the frequencies that the pairs can hold from one length to the other. Each way is the other's adjoint.
    fn carry(&self, values: &mut [f64], from: &Fourier, to: &Fourier, out: &mut [f64]) {
        let pairs = self.pairs.forward.len();
        let mut wave = from.forward.make_output_vec();
        from.forward.process(values, &mut wave).expect("the lengths are those planned");
        wave.truncate(pairs / 2 + 1);
        let gain = FRAC_1_SQRT_2 / pairs as f64;
        wave.iter_mut().for_each(|amplitude| *amplitude *= gain);
        // The pairs' highest frequency is its own mirror image, which in a longer row it is not.
        if pairs.is_multiple_of(2) {
            wave[pairs / 2] = (wave[pairs / 2].re * if out.len() > pairs { 0.5 } else { 1.0 }).into();
        }
        wave[0].im = 0.0;
        wave.resize(to.inverse.complex_len(), 0.0.into());
        to.inverse.process(&mut wave, out).expect("the lengths are those planned, and both ends are real");
    }
}

impl RowMap for Details {
    fn width(&self) -> usize {
        self.columns.forward.len()
    }

    fn apply(&self, row: &[f64], out: &mut [f64]) {
        // A column without a partner has no detail.
        let mut details = self.pairs.forward.make_input_vec();
        details.iter_mut().zip(row.chunks_exact(2)).for_each(|(detail, pair)| *detail = pair[0] - pair[1]);
        self.carry(&mut details, &self.pairs, &self.columns, out);
    }

    fn adjoint(&self, weights: &[f64], out: &mut [f64]) {
        let mut details = self.pairs.forward.make_input_vec();
        self.carry(&mut weights.to_vec(), &self.columns, &self.pairs, &mut details);
        out.fill(0.0);
        out.chunks_exact_mut(2).zip(details).for_each(|(pair, detail)| pair.copy_from_slice(&[detail, -detail]));
    }
}
