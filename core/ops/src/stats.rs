//! Order statistics, and guards on the size of numbers.

use outfold_data::Result;
use rayon::prelude::*;

use crate::linalg::{sum_pairs, vectorized};
use crate::operator::infeasible;

/// Makes the median absolute deviation of normal data an estimate of its standard deviation.
pub const MAD_TO_DEVIATION: f64 = 1.4826;

/// The value at a share from 0 to 1 of the way through `values`, interpolated as NumPy does. It reorders them.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    let place = share * last as f64;
    // Integers compare in one instruction, so the values are selected in the guise of those.
    let disguise = |values: &mut [f64]| {
        vectorized(
            #[inline(always)]
            || values.iter_mut().for_each(|value| *value = f64::from_bits(ordered(value.to_bits() as i64) as u64)),
        )
    };
    disguise(values);
    values.select_nth_unstable_by_key(place as usize, |value| value.to_bits() as i64);
    disguise(values);
    let (low, above) = (values[place as usize], &values[place as usize + 1..]);
    match place.fract() {
        0.0 => low,
        fraction => low + fraction * (lowest(above) - low),
    }
}

/// The median distance from `centre`. It overwrites `values`.
pub fn median_deviation(values: &mut [f64], centre: f64) -> f64 {
    values.iter_mut().for_each(|value| *value = (*value - centre).abs());
    quantile(values, 0.5)
}

/// A power of two near the largest magnitude, or 1 for all zeros. Dividing by it is exact and makes squares safe.
pub fn magnitude(values: &[f64]) -> f64 {
    let exponent = largest(values).to_bits() & f64::INFINITY.to_bits();
    if exponent == 0 { 1.0 } else { f64::from_bits(exponent) }
}

/// The largest absolute value, or NaN if there is one.
pub fn largest(values: &[f64]) -> f64 {
    f64::from_bits(highest_key(values, |value| value.abs().to_bits() as i64).max(0) as u64)
}

/// The least value.
pub fn lowest(values: &[f64]) -> f64 {
    f64::from_bits(ordered(!highest_key(values, |value| !ordered(value.to_bits() as i64))) as u64)
}

/// Turns the bits of floats into integers of the same order, and back.
#[inline(always)]
fn ordered(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// A maximum over integers vectorizes, where one over floats does not.
fn highest_key(values: &[f64], key: impl Fn(f64) -> i64 + Sync) -> i64 {
    const TASK: usize = 1 << 18;
    let highest = |values: &[f64]| {
        vectorized(
            #[inline(always)]
            || values.iter().fold(i64::MIN, |most, &value| key(value).max(most)),
        )
    };
    if values.len() <= TASK {
        highest(values)
    } else {
        values.par_chunks(TASK).map(highest).reduce(|| i64::MIN, i64::max)
    }
}

/// Refuses values whose sums of squares would overflow or vanish.
pub fn require_moderate(values: &[f64]) -> Result<()> {
    let size = magnitude(values);
    if (1e-140..1e140).contains(&size) {
        return Ok(());
    }
    let message =
        format!("values of about {size:.0e} are too {} to square", if size > 1.0 { "large" } else { "small" });
    Err(infeasible(message, "Rescale the features and the target."))
}

pub fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    if a.len() < 16 {
        return a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum();
    }
    vectorized(
        #[inline(always)]
        || sum_pairs(a, b, |a, b| (a - b) * (a - b)),
    )
}

/// A stored number as an index below `len`, if it is one.
#[inline]
pub fn index(value: f64, len: usize) -> Option<usize> {
    let index = value as u32;
    (f64::from(index) == value && (index as usize) < len).then_some(index as usize)
}
