//! The Kennard-Stone and SPXY orders, without a table of distances.

use outfold_data::{Error, Matrix, Result};
use outfold_engine::controller::Monitor;
use rayon::prelude::*;

use crate::stats::{magnitude, squared_distance};

/// See `Controller::spread_order`. Ties go to the lowest unit.
pub fn order(
    x: &Matrix,
    targets: Option<&Matrix>,
    unit_of_row: &[u32],
    count: usize,
    monitor: &Monitor,
) -> Result<Vec<u32>> {
    let units = unit_of_row.iter().max().map_or(0, |&last| last as usize + 1);
    if count > units || [x].into_iter().chain(targets).any(|space| space.rows() != unit_of_row.len()) {
        return Err(Error::internal("the units to order do not match the rows"));
    }
    if units < 2 {
        return Ok(vec![0; count]);
    }
    let spaces: Vec<Matrix> = [x].into_iter().chain(targets).map(|rows| means(rows, unit_of_row, units)).collect();
    let euclidean = |space: &Matrix, a, b| squared_distance(space.row(a), space.row(b)).sqrt();
    // SPXY adds the distances in both spaces, each as a share of its largest.
    let diameter = |space| furthest_pair(units, monitor, |a, b| euclidean(space, a, b)).0.max(f64::MIN_POSITIVE);
    let diameters: Vec<f64> = if targets.is_some() { spaces.iter().map(diameter).collect() } else { vec![1.0] };
    let distance = |a, b| spaces.iter().zip(&diameters).map(|(space, most)| euclidean(space, a, b) / most).sum();

    let (_, first) = furthest_pair(units, monitor, distance);
    monitor.check()?;
    let mut chosen = vec![first as u32];
    let mut waiting: Vec<(usize, f64)> = (0..units).filter(|&unit| unit != first).map(|u| (u, f64::MAX)).collect();
    while chosen.len() < count {
        monitor.check()?;
        let last = chosen[chosen.len() - 1] as usize;
        let gaps = waiting.par_iter_mut().with_min_len(1 + 50_000 / (1 + x.cols()));
        gaps.for_each(|(unit, gap)| *gap = gap.min(distance(last, *unit)));
        let next = (1..waiting.len()).fold(0, |best, at| if waiting[at].1 > waiting[best].1 { at } else { best });
        chosen.push(waiting.remove(next).0 as u32);
    }
    chosen.truncate(count);
    Ok(chosen)
}

/// The mean row of each unit, at a scale where squares neither overflow nor vanish.
fn means(rows: &Matrix, unit_of_row: &[u32], units: usize) -> Matrix {
    let scale = magnitude(rows.values());
    let mut sizes = vec![0.0; units];
    unit_of_row.iter().for_each(|&unit| sizes[unit as usize] += 1.0);
    let mut means = Matrix::zeros(units, rows.cols());
    for (row, &unit) in rows.iter_rows().zip(unit_of_row) {
        let size = sizes[unit as usize];
        means.row_mut(unit as usize).iter_mut().zip(row).for_each(|(mean, value)| *mean += value / scale / size);
    }
    means
}

/// The largest distance, and the lowest unit that is so far from another. Once the run is stopped, it skips the rest.
fn furthest_pair(units: usize, monitor: &Monitor, distance: impl Fn(usize, usize) -> f64 + Sync) -> (f64, usize) {
    // Two units are no further apart than their distances to a third add up to, which rules out most pairs.
    let reach: Vec<f64> = (0..units).into_par_iter().map(|unit| distance(0, unit)).collect();
    let remote = (0..units).max_by(|&a, &b| reach[a].total_cmp(&reach[b])).unwrap_or(0);
    let at_least = (0..units).map(|unit| distance(remote, unit)).fold(0.0, f64::max) * (1.0 - 1e-9);
    let furthest = |a: usize| {
        (a + 1..units).filter(|&b| reach[a] + reach[b] >= at_least).map(|b| distance(a, b)).fold(0.0, f64::max)
    };
    let further = |a: (f64, usize), b: (f64, usize)| if b.0 > a.0 { b } else { a };
    let wanted = (0..units).into_par_iter().filter(|_| monitor.check().is_ok());
    wanted.map(|unit| (furthest(unit), unit)).reduce_with(further).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(x: &Matrix, targets: Option<&Matrix>, units: &[u32], count: usize) -> Result<Vec<u32>> {
        super::order(x, targets, units, count, &Monitor::default())
    }

    #[test]
    fn a_cancelled_run_gets_no_order() {
        let (x, monitor) = (Matrix::column_vector(vec![0.0, 1.0, 3.0]), Monitor::default());
        monitor.cancel();
        assert_eq!(super::order(&x, Some(&x), &[0, 1, 2], 3, &monitor).unwrap_err().code, "cancelled");
    }

    #[test]
    fn units_stand_at_their_mean_and_ties_go_to_the_lowest() {
        // The units stand at 4, 0, 10, 6 and 10.
        let x = Matrix::column_vector(vec![-20.0, 28.0, 0.0, 10.0, 6.0, 10.0]);
        assert_eq!(order(&x, None, &[0, 0, 1, 2, 3, 4], 5).unwrap(), [1, 2, 0, 3, 4]);
        assert_eq!(order(&x, None, &[0, 0, 1, 2, 3, 4], 1).unwrap(), [1]);
    }

    #[test]
    fn identical_rows_keep_their_order_and_huge_values_do_not_overflow() {
        let flat = Matrix::zeros(3, 2);
        assert_eq!(order(&flat, Some(&flat), &[0, 1, 2], 3).unwrap(), [0, 1, 2]);
        let huge = Matrix::column_vector(vec![1e300, 0.0, 3e300, 2.5e300]);
        assert_eq!(order(&huge, None, &[0, 1, 2, 3], 4).unwrap(), [1, 2, 0, 3]);
    }
}
