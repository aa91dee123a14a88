//! Minimises `|y - Xw|² / 2 + l1 |w|₁ + l2 |w|² / 2` exactly, by finding which coefficients are not zero.
//!
//! Coordinate descent crawls on correlated columns such as spectra. Here each step solves a linear system on the
//! active columns, so conditioning costs no time.

use std::cell::OnceCell;

use outfold_data::{Matrix, Result};
use outfold_engine::controller::Monitor;

use crate::centred::Centred;
use crate::cholesky::Cholesky;
use crate::linalg::{add_scaled, column_variances, dot, total_weight, vectorized};
use crate::models::ridge::REFINABLE;
use crate::operator::infeasible;

/// The most Gram matrix cells that the active columns may need: 2 GB.
const MOST_CELLS: usize = 1 << 28;

/// The columns of the design, and their products with each other.
pub struct Design<'a> {
    columns: Centred<'a>,
    norms: Vec<f64>,
    gram: Gram,
}

enum Gram {
    Whole(Matrix),
    /// Of very many columns, few are ever active.
    OnDemand(Vec<OnceCell<Vec<f64>>>),
}

impl<'a> Design<'a> {
    pub fn new(columns: Centred<'a>) -> Self {
        let Centred { x, weights, means } = columns;
        if x.cols() <= x.rows().max(1000) {
            let gram = columns.gram();
            let norms = (0..x.cols()).map(|col| gram.row(col)[col].sqrt()).collect();
            return Self { columns, norms, gram: Gram::Whole(gram) };
        }
        let total = total_weight(x.rows(), weights);
        let norms = column_variances(x, weights, means).iter().map(|variance| (variance * total).sqrt()).collect();
        Self { columns, norms, gram: Gram::OnDemand(vec![OnceCell::new(); x.cols()]) }
    }

    fn correlations(&self, with: Vec<f64>) -> Vec<f64> {
        self.columns.correlations(&Matrix::row_vector(with)).into_values()
    }

    fn gram(&self, col: usize) -> &[f64] {
        match &self.gram {
            Gram::Whole(gram) => gram.row(col),
            Gram::OnDemand(rows) => rows[col].get_or_init(|| self.correlations(self.columns.column(col))),
        }
    }
}

struct Active {
    col: usize,
    sign: f64,
    value: f64,
}

/// The solution for one target. It starts each solve from the last one.
pub struct Solver<'a> {
    design: &'a Design<'a>,
    y: Vec<f64>,
    y_norm: f64,
    correlations: Vec<f64>,
    positive: bool,
    l1: f64,
    l2: f64,
    active: Vec<Active>,
    /// The Cholesky factor of the active columns' Gram matrix, plus `l2` on its diagonal.
    factor: Triangle,
}

impl<'a> Solver<'a> {
    pub fn new(design: &'a Design<'a>, y: Vec<f64>, positive: bool) -> Self {
        let (y_norm, correlations) = (dot(&y, &y).sqrt(), design.correlations(y.clone()));
        let (active, factor) = Default::default();
        Self { design, y, y_norm, correlations, positive, l1: 0.0, l2: 0.0, active, factor }
    }

    pub fn solve(&mut self, l1: f64, l2: f64, monitor: &Monitor) -> Result<Vec<f64>> {
        self.l1 = l1;
        if std::mem::replace(&mut self.l2, l2) != l2 {
            self.refactor();
        }
        let cols = self.correlations.len();
        self.descend(&self.residual_correlations());
        let mut settled = false;
        for _ in 0..1000 + 50 * cols {
            monitor.check()?;
            if self.active.len() * cols > MOST_CELLS.max(self.y.len() * cols) {
                let message = format!("over {} of the {cols} coefficients are not zero", self.active.len());
                return Err(infeasible(message, "Raise `alpha` or `l1_ratio`, or use Ridge."));
            }
            let mut entered = false;
            for col in self.violators() {
                entered |= self.enter(col);
            }
            if !entered && settled {
                return Ok(self.coefficients());
            }
            settled = !entered;
            if settled {
                self.settle();
            }
        }
        Err(infeasible("the elastic net did not converge", "Raise `alpha`, or scale the features."))
    }

    fn coefficients(&self) -> Vec<f64> {
        let mut coefficients = vec![0.0; self.correlations.len()];
        self.active.iter().for_each(|active| coefficients[active.col] = active.value);
        coefficients
    }

    /// Finds the factor for a new `l2`: at once if that keeps it well clear of singular, and otherwise row by row.
    fn refactor(&mut self) {
        let (design, size) = (self.design, self.active.len());
        let trace: f64 = self.active.iter().map(|active| design.norms[active.col].powi(2)).sum();
        let products = |row: &Active| {
            let gram = design.gram(row.col);
            self.active.iter().map(|active| gram[active.col]).collect::<Vec<_>>()
        };
        if self.l2 > REFINABLE * trace
            && let Some(factor) = Cholesky::new(Matrix::from_rows(size, self.active.iter().map(products)), self.l2)
        {
            let row = |at: usize| factor.lower().row(at).iter().take(at + 1).copied().collect();
            self.factor.rows = (0..size).map(row).collect();
            return;
        }
        self.factor.rows.clear();
        for active in std::mem::take(&mut self.active) {
            let (row, curvature) = self.border(active.col);
            self.admit(active, row, curvature);
        }
    }

    /// Each column's correlation with the residual, from the Gram matrix.
    fn residual_correlations(&self) -> Vec<f64> {
        let mut correlations = self.correlations.clone();
        self.active.iter().for_each(|active| subtract(&mut correlations, active.value, self.design.gram(active.col)));
        correlations
    }

    /// By how much a column's correlation with the residual exceeds the penalty.
    fn excess(&self, correlation: f64) -> f64 {
        (if self.positive { correlation } else { correlation.abs() }) - self.l1
    }

    /// The rounding error in the residual's correlation with a column of length 1.
    fn noise(&self) -> f64 {
        let fitted: f64 = self.active.iter().map(|active| active.value.abs() * self.design.norms[active.col]).sum();
        8.0 * f64::EPSILON * (fitted + self.y_norm)
    }

    /// The inactive columns that most want to enter.
    fn violators(&self) -> Vec<usize> {
        let mut correlations = self.residual_correlations();
        self.active.iter().for_each(|active| correlations[active.col] = 0.0);
        let (noise, excess) = (self.noise(), |col: usize| self.excess(correlations[col]));
        let mut cols: Vec<usize> =
            (0..correlations.len()).filter(|&col| excess(col) > noise * self.design.norms[col]).collect();
        cols.sort_by(|&a, &b| excess(b).total_cmp(&excess(a)));
        cols.truncate(1 + self.active.len() / 8);
        cols
    }

    /// Moves a coefficient away from zero while the active ones stay optimal. Those that reach zero leave.
    fn enter(&mut self, col: usize) -> bool {
        let fitted: f64 = self.active.iter().map(|active| active.value * self.design.gram(active.col)[col]).sum();
        let correlation = self.correlations[col] - fitted;
        let mut excess = self.excess(correlation);
        if excess <= self.noise() * self.design.norms[col] {
            return false;
        }
        let (sign, mut value) = (correlation.signum(), 0.0);
        loop {
            let (row, curvature) = self.border(col);
            let direction = self.factor.backward(row.iter().map(|cell| -sign * cell).collect());
            let (step, left) = self.advance(&direction, excess / curvature);
            value += sign * step;
            excess -= step * curvature;
            if left.is_none() {
                self.admit(Active { col, sign, value }, row, curvature);
                return true;
            }
        }
    }

    /// Descends by the true residual, which undoes rounding too.
    fn settle(&mut self) {
        while !self.active.is_empty()
            && self.descend(&self.design.columns.residual_correlations(&self.y, &self.coefficients()))
        {}
    }

    /// Newton steps to the optimum of the active columns, given their correlations. Says whether any left.
    fn descend(&mut self, correlations: &[f64]) -> bool {
        let slope = |active: &Active| correlations[active.col] - self.l1 * active.sign - self.l2 * active.value;
        let mut descent: Vec<f64> = self.active.iter().map(slope).collect();
        let before = descent.len();
        loop {
            let direction = self.factor.backward(self.factor.forward(descent.clone()));
            let (step, Some(left)) = self.advance(&direction, 1.0) else { return descent.len() < before };
            descent.remove(left);
            descent.iter_mut().for_each(|slope| *slope *= 1.0 - step);
        }
    }

    /// Moves up to `most` along a direction. Returns the step, and the place of a coefficient that cut it short and left.
    fn advance(&mut self, direction: &[f64], most: f64) -> (f64, Option<usize>) {
        let shrinking = self.active.iter().zip(direction).enumerate().filter(|(_, (a, rate))| a.sign * *rate < 0.0);
        let stops = shrinking.map(|(at, (active, rate))| ((-active.value / rate).max(0.0), at));
        let stop = stops.filter(|&(step, _)| step < most).min_by(|a, b| a.0.total_cmp(&b.0));
        let step = stop.map_or(most, |(step, _)| step);
        self.active.iter_mut().zip(direction).for_each(|(active, rate)| active.value += step * rate);
        if let Some((_, at)) = stop {
            self.active.remove(at);
            self.factor.remove(at);
        }
        (step, stop.map(|(_, at)| at))
    }

    /// The row that a column would add to the factor, and the square of its last cell.
    fn border(&self, col: usize) -> (Vec<f64>, f64) {
        let gram = self.design.gram(col);
        let row = self.factor.forward(self.active.iter().map(|active| gram[active.col]).collect());
        let curvature = gram[col] + self.l2 - dot(&row, &row);
        (row, curvature.max(f64::EPSILON * gram[col]))
    }

    fn admit(&mut self, active: Active, mut row: Vec<f64>, curvature: f64) {
        row.push(curvature.sqrt());
        self.factor.rows.push(row);
        self.active.push(active);
    }
}

fn subtract(from: &mut [f64], times: f64, values: &[f64]) {
    vectorized(
        #[inline(always)]
        || add_scaled(from, -times, values),
    );
}

/// A lower triangular factor L that gains and loses one row at a time.
#[derive(Default)]
struct Triangle {
    rows: Vec<Vec<f64>>,
}

impl Triangle {
    /// Solves `L x = b`.
    fn forward(&self, mut b: Vec<f64>) -> Vec<f64> {
        vectorized(
            #[inline(always)]
            || {
                for (at, row) in self.rows.iter().enumerate() {
                    b[at] = (b[at] - dot(&row[..at], &b[..at])) / row[at];
                }
            },
        );
        b
    }

    /// Solves `Lᵀ x = b`.
    fn backward(&self, mut b: Vec<f64>) -> Vec<f64> {
        vectorized(
            #[inline(always)]
            || {
                for (at, row) in self.rows.iter().enumerate().rev() {
                    let solved = b[at] / row[at];
                    b[at] = solved;
                    add_scaled(&mut b[..at], -solved, row);
                }
            },
        );
        b
    }

    /// Drops a row, and rotates the later ones back into a triangle.
    fn remove(&mut self, gone: usize) {
        self.rows.remove(gone);
        for col in gone..self.rows.len() {
            let (kept, extra) = (self.rows[col][col], self.rows[col][col + 1]);
            let length = kept.hypot(extra);
            let (cos, sin) = (kept / length, extra / length);
            for row in &mut self.rows[col..] {
                (row[col], row[col + 1]) = (cos * row[col] + sin * row[col + 1], cos * row[col + 1] - sin * row[col]);
            }
            self.rows[col].pop();
        }
    }
}
