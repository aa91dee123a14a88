//! The logarithm and the exponential without calls or branches, so that loops over them vectorize.
//!
//! Both are within two units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// ln 2 in two parts. The first ends in zeros, so its product with an exponent is exact.
const LN_2: (f64, f64) = (f64::from_bits(0x3FE6_2E42_FEE0_0000), f64::from_bits(0x3DEA_39EF_3579_3C76));
/// From here on, the last bits of a float count whole numbers.
const WHOLE: f64 = (1u64 << 52) as f64;

/// For an even number of coefficients. The even and the odd powers are summed side by side, which halves the wait.
#[inline(always)]
fn polynomial<const N: usize>(coefficients: [f64; N], x: f64) -> f64 {
    let (mut even, mut odd) = (coefficients[N - 2], coefficients[N - 1]);
    for pair in (0..N / 2 - 1).rev() {
        even = even.mul_add(x * x, coefficients[2 * pair]);
        odd = odd.mul_add(x * x, coefficients[2 * pair + 1]);
    }
    odd.mul_add(x, even)
}

#[inline(always)]
pub(crate) fn ln(x: f64) -> f64 {
    let (normal, bias) = if x < f64::MIN_POSITIVE { (x * WHOLE, 1075.0) } else { (x, 1023.0) };
    // x is a power of two times 1 + f, which lies between the roots of 1/2 and of 2.
    let bits = normal.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let power = f64::from_bits(WHOLE.to_bits() | bits >> 52) - (WHOLE + bias);
    let f = f64::from_bits((bits << 12 >> 12).wrapping_add(FRAC_1_SQRT_2.to_bits())) - 1.0;
    // ln(1 + f) = 2 atanh(s) = 2s + s tail, and 2s = f - s f.
    let s = f / (2.0 + f);
    let series = [2. / 3., 2. / 5., 2. / 7., 2. / 9., 2. / 11., 2. / 13., 2. / 15., 2. / 17., 2. / 19., 2. / 21.];
    let tail = s * s * polynomial(series, s * s);
    let ordinary = power.mul_add(LN_2.0, f + s.mul_add(tail - f, power * LN_2.1));
    let beyond = if x == 0.0 { f64::NEG_INFINITY } else { x };
    let beyond = if x < 0.0 { f64::NAN } else { beyond };
    if x > 0.0 && x < f64::INFINITY { ordinary } else { beyond }
}

/// `e` to the power of `-x`, for an `x` that is not negative. What would be subnormal is 0.
#[inline(always)]
pub(crate) fn decay(x: f64) -> f64 {
    const SERIES: [f64; 14] = {
        let (mut terms, mut power) = ([1.0; 14], 1);
        while power < terms.len() {
            terms[power] = terms[power - 1] / power as f64;
            power += 1;
        }
        terms
    };
    let rounded = x * LOG2_E + WHOLE;
    let halvings = rounded - WHOLE;
    let rest = (halvings * LN_2.0 - x) + halvings * LN_2.1;
    let value = polynomial(SERIES, rest) * f64::from_bits(1023u64.wrapping_sub(rounded.to_bits()) << 52);
    if x > 708.0 { 0.0 } else { value }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn close(found: f64, expected: f64) -> bool {
        found.to_bits().abs_diff(expected.to_bits()) <= 2
    }

    #[test]
    fn logarithms_match_the_standard_library() {
        let everywhere = (1..f64::MAX.to_bits()).step_by(0x1234_5678_9ABD * 7).map(f64::from_bits);
        let near_one = (-50_000..50_000).flat_map(|step| [1e-5, 1e-15].map(|size| 1.0 + size * f64::from(step)));
        for x in everywhere.chain(near_one).chain([0.0, f64::MAX, f64::INFINITY]) {
            assert!(close(ln(x), x.ln()), "{x}");
        }
        assert!([-1.0, f64::NEG_INFINITY, f64::NAN].iter().all(|&x| ln(x).is_nan()));
    }

    #[test]
    fn decays_match_the_standard_library() {
        for x in (0..100_000).flat_map(|step| [7.07e-3, 1e-9].map(|size| size * f64::from(step))) {
            assert!(close(decay(x), (-x).exp()), "{x}");
        }
        assert_eq!([0.0, 709.0, 1e300, f64::INFINITY].map(decay), [1.0, 0.0, 0.0, 0.0]);
        assert!(decay(f64::NAN).is_nan());
    }
}
