//! Gives rows a band of channels from other rows, without tearing their spectra.

use std::ops::Range;

use outfold_data::Matrix;

/// Writes each row's band in `out` from its donor's in `x`.
///
/// Spectra differ most in their baselines, and a model that cancels those would be thrown by the steps at the band's
/// edges. So the donor's band is tilted to meet the row's neighbouring channels, if that disturbs the rows less.
pub(crate) fn band(x: &Matrix, band: Range<usize>, donors: &[u32], out: &mut Matrix) {
    // At an end of the spectrum, the last channel is the one to meet.
    let (left, right) = (band.start.saturating_sub(1), band.end.min(x.cols() - 1));
    let pairs = || x.iter_rows().zip(donors.iter().map(|&donor| x.row(donor as usize)));
    let tilt = |own: &[f64], given: &[f64], channel: usize| {
        let along = (channel - left) as f64 / (right - left).max(1) as f64;
        (1.0 - along) * (own[left] - given[left]) + along * (own[right] - given[right])
    };
    let (mut plain, mut tilted) = (0.0, 0.0);
    for (own, given) in pairs() {
        for channel in band.clone() {
            let change = given[channel] - own[channel];
            (plain, tilted) = (plain + change * change, tilted + (change + tilt(own, given, channel)).powi(2));
        }
    }
    let is_tilted = tilted < plain && (2..x.cols()).contains(&band.len());
    for (row, (own, given)) in pairs().enumerate() {
        for channel in band.clone() {
            out.row_mut(row)[channel] = given[channel] + if is_tilted { tilt(own, given, channel) } else { 0.0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spliced(x: &Matrix, columns: Range<usize>) -> Vec<f64> {
        let mut out = x.clone();
        band(x, columns, &[1, 0], &mut out);
        out.row(0).to_vec()
    }

    #[test]
    fn a_peak_moves_and_its_baseline_stays() {
        let x = Matrix::from_rows(5, [[0.0; 5], [10.0, 11.0, 15.0, 13.0, 14.0]]);
        for columns in [1..4, 0..4, 1..5] {
            assert_eq!(spliced(&x, columns), [0.0, 0.0, 3.0, 0.0, 0.0]);
        }
    }

    #[test]
    fn unrelated_columns_and_whole_rows_move_as_they_are() {
        let x = Matrix::from_rows(4, [[0.0; 4], [100.0, 1.0, 2.0, -50.0]]);
        assert_eq!(spliced(&x, 1..3), [0.0, 1.0, 2.0, 0.0]);
        assert_eq!(spliced(&x, 0..4), x.row(1));
    }
}
