//! Prediction from the nearest training rows.

use faer::Accum;
use outfold_data::{Arrays, Matrix, Result};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::classes::indicators;
use crate::centred::Centred;
use crate::linalg::{
    add_scaled, centred, column_means, dot, multiply, sum_pairs, too_large, vectorized, view, view_mut,
};
use crate::operator::{Model, Parameters, Training, infeasible, refuse_weights, require};
use crate::stats::{require_moderate, squared_distance};

/// The most new rows, and known rows, in one product.
const TILE: (usize, usize) = (256, 96);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Weights {
    Uniform,
    Distance,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Metric {
    Minkowski,
    #[serde(alias = "l2")]
    Euclidean,
    #[serde(alias = "l1", alias = "cityblock")]
    Manhattan,
}

/// The mean target, or the share of each class, among the nearest training rows. Of equally near rows the earlier
/// counts first. The model file holds the training rows. Sample weights are refused.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KNeighbors {
    /// How many rows to consult.
    n_neighbors: usize,
    /// `uniform`, or `distance` to weigh each by 1 over its distance.
    weights: Weights,
    /// `minkowski`, `euclidean` or `manhattan`.
    metric: Metric,
    /// The power of `minkowski`.
    p: f64,
}

impl Default for KNeighbors {
    fn default() -> Self {
        Self { n_neighbors: 5, weights: Weights::Uniform, metric: Metric::Minkowski, p: 2.0 }
    }
}

impl Parameters for KNeighbors {
    fn inert() -> &'static [&'static str] {
        &["algorithm", "leaf_size", "n_jobs"]
    }

    fn fixed() -> Value {
        json!({"metric_params": null})
    }

    fn check(&self) -> Result<()> {
        require(self.n_neighbors > 0, "n_neighbors", "must be at least 1")?;
        require(self.p > 0.0 && self.p <= 20.0, "p", "must be above 0 and at most 20")
    }

    fn path(&self) -> Option<&'static str> {
        Some("n_neighbors")
    }
}

/// A distance and a training row.
type Neighbor = (f64, usize);

impl KNeighbors {
    /// The `count` nearest known rows of each new row, nearest first.
    fn nearest(&self, known: &Matrix, new: &Matrix, count: usize) -> Result<Vec<Vec<Neighbor>>> {
        let power = match self.metric {
            Metric::Minkowski => self.p,
            Metric::Euclidean => 2.0,
            Metric::Manhattan => 1.0,
        };
        let distance = |a: &[f64], b: &[f64]| match power {
            2.0 => squared_distance(a, b).sqrt(),
            1.0 => sum_pairs(a, b, |a, b| (a - b).abs()),
            _ => sum_pairs(a, b, |a, b| (a - b).abs().powf(power)).powf(power.recip()),
        };
        let best_of = |row: u32, candidates: Vec<usize>| {
            let measure = |other| (distance(new.row(row as usize), known.row(other)), other);
            let mut found: Vec<Neighbor> = candidates.into_iter().map(measure).collect();
            let nearer = |a: &Neighbor, b: &Neighbor| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
            if found.len() < count || !found.select_nth_unstable_by(count - 1, nearer).1.0.is_finite() {
                return Err(too_large());
            }
            found[..count].sort_unstable_by(nearer);
            Ok(found[..count].to_vec())
        };
        let screen = (power == 2.0 && new.rows() > 4).then(|| Screen::new(known));
        let rows: Vec<u32> = (0..new.rows() as u32).collect();
        let search = |rows: &[u32]| -> Vec<_> {
            match &screen {
                Some(screen) => {
                    let candidates = screen.candidates(&new.take_rows(rows), count);
                    rows.iter().zip(candidates).map(|(&row, candidates)| best_of(row, candidates)).collect()
                }
                None => rows.iter().map(|&row| best_of(row, (0..known.rows()).collect())).collect(),
            }
        };
        // The screen only narrows an exact search, so its tiles may follow the threads.
        let tasks = rows.len().div_ceil(TILE.0).next_multiple_of(rayon::current_num_threads());
        rows.par_chunks(rows.len().div_ceil(tasks.max(1)).max(8)).flat_map_iter(search).collect()
    }

    fn vote(&self, outcomes: &Matrix, nearest: &[Vec<Neighbor>], count: usize) -> Matrix {
        let mut means = Matrix::zeros(nearest.len(), outcomes.cols());
        for (row, neighbors) in nearest.iter().enumerate() {
            let weight = |distance: f64| match (self.weights, neighbors[0].0) {
                (Weights::Uniform, _) => 1.0,
                (Weights::Distance, 0.0) => f64::from(distance == 0.0),
                (Weights::Distance, least) => least / distance,
            };
            let (mean, mut total) = (means.row_mut(row), 0.0);
            for &(distance, other) in &neighbors[..count] {
                add_scaled(mean, weight(distance), outcomes.row(other));
                total += weight(distance);
            }
            mean.iter_mut().for_each(|sum| *sum /= total);
        }
        means
    }
}

/// Rules out most rows by one matrix product, so that only a few distances need to be measured exactly.
struct Screen<'a> {
    known: &'a Matrix,
    means: Vec<f64>,
}

impl<'a> Screen<'a> {
    fn new(known: &'a Matrix) -> Self {
        Self { known, means: column_means(known, None) }
    }

    /// For each new row, every known row that may be among its `count` nearest.
    fn candidates(&self, new: &Matrix, count: usize) -> Vec<Vec<usize>> {
        let new = centred(new, None, &self.means);
        let rounding = 4.0 * f64::EPSILON * (new.cols() + 4) as f64;
        let mut lists: Vec<_> =
            new.iter_rows().map(|row| Shortlist::new(count, 2.0 * rounding * dot(row, row))).collect();
        let (mut products, mut squares) = (Matrix::zeros(new.rows(), TILE.1.min(self.known.rows())), Vec::new());
        let known = Centred { x: self.known, weights: None, means: &self.means };
        known.tiles(0..self.known.rows(), TILE.1, |first, tile| {
            let out = view_mut(&mut products).subcols_mut(0, tile.rows());
            multiply(out, Accum::Replace, view(&new), view(tile).transpose());
            squares.clear();
            vectorized(
                #[inline(always)]
                || {
                    for row in tile.iter_rows() {
                        squares.push(dot(row, row));
                    }
                    for (list, products) in lists.iter_mut().zip(products.iter_rows()) {
                        list.offer(&squares, products, rounding, first);
                    }
                },
            );
        });
        lists.into_iter().map(Shortlist::finish).collect()
    }
}

/// The known rows that may be among the `count` nearest of one new row.
struct Shortlist {
    count: usize,
    slack: f64,
    /// Each has a lower and an upper bound on its squared distance, less the new row's own square.
    kept: Vec<(f64, f64, usize)>,
    bar: f64,
    room: usize,
}

impl Shortlist {
    fn new(count: usize, slack: f64) -> Self {
        Self { count, slack, kept: Vec::new(), bar: f64::INFINITY, room: 2 * count + 8 }
    }

    /// Takes the squares of the known rows from `first` on, their products with the new row, and their relative error.
    #[inline(always)]
    fn offer(&mut self, squares: &[f64], products: &[f64], rounding: f64, first: usize) {
        let bound = |square: f64, product: f64, side: f64| square - 2.0 * product + side * rounding * square;
        // Most tiles hold no such row, which one vectorized pass shows.
        let bar = self.bar;
        if sum_pairs(squares, products, |square, product| f64::from(bound(square, product, -1.0) <= bar)) == 0.0 {
            return;
        }
        for ((&square, &product), row) in squares.iter().zip(products).zip(first..) {
            if bound(square, product, -1.0) <= self.bar {
                self.kept.push((bound(square, product, -1.0), bound(square, product, 1.0), row));
                if self.kept.len() >= self.room {
                    self.tighten();
                }
            }
        }
    }

    fn tighten(&mut self) {
        self.bar = self.kept.select_nth_unstable_by(self.count - 1, |a, b| a.1.total_cmp(&b.1)).1.1 + self.slack;
        self.kept.retain(|&(lower, ..)| lower <= self.bar);
        self.room = self.room.max(2 * self.kept.len());
    }

    fn finish(mut self) -> Vec<usize> {
        if self.kept.len() > self.count {
            self.tighten();
        }
        self.kept.into_iter().map(|(.., row)| row).collect()
    }
}

/// What each training row stands for: its targets, or the indicator of its class.
fn outcomes(x: &Matrix, training: Training) -> Result<Matrix> {
    refuse_weights(training, "a nearest-neighbour model")?;
    require_moderate(x.values())?;
    Ok(if training.classes.is_some() { indicators(training) } else { training.y.clone() })
}

fn require_enough(rows: usize, count: usize) -> Result<()> {
    if count <= rows {
        return Ok(());
    }
    Err(infeasible(format!("`n_neighbors` is {count}, but there are {rows} training rows"), "Lower `n_neighbors`."))
}

impl Model for KNeighbors {
    fn fit(&self, x: &Matrix, training: Training) -> Result<Arrays> {
        require_enough(x.rows(), self.n_neighbors)?;
        Ok(Arrays::default().with("outcomes", outcomes(x, training)?).with("rows", x.clone()))
    }

    fn predict(&self, state: &Arrays, x: &Matrix) -> Result<Matrix> {
        let known = state.matrix("rows", None, Some(x.cols()))?;
        let outcomes = state.matrix("outcomes", Some(known.rows()), None)?;
        require_enough(known.rows(), self.n_neighbors).map_err(|_| Arrays::inconsistent("rows"))?;
        Ok(self.vote(outcomes, &self.nearest(known, x, self.n_neighbors)?, self.n_neighbors))
    }

    fn predict_path(&self, x: &Matrix, training: Training, new: &Matrix, values: &[&Value]) -> Vec<Result<Matrix>> {
        let counts = values.iter().filter_map(|count| count.as_u64()).map(|count| count as usize);
        let most = counts.clone().filter(|&count| count <= x.rows()).max().unwrap_or(1);
        let shared = outcomes(x, training).and_then(|outcomes| Ok((outcomes, self.nearest(x, new, most)?)));
        let predict = |count| {
            require_enough(x.rows(), count)?;
            let (outcomes, nearest) = shared.as_ref().map_err(Clone::clone)?;
            Ok(self.vote(outcomes, nearest, count))
        };
        counts.map(predict).collect()
    }
}
