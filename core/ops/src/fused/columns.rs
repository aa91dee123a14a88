//! The two forms whose vectors have an entry per column of the base: on the data itself, and on a Gram matrix.

use faer::Accum;
use outfold_data::{Matrix, Result};

use super::base::{Base, Origin};
use super::components::{Components, End, Form, Problem, extract, uncancelled_energy};
use super::fold::{Fold, Lesson, trained_rows};
use super::recipe::Maps;
use crate::linalg::{
    add_scaled, column_means, dot, multiply, orthonormal_rows, product, to_matrix, too_large, view, view_mut,
};
use crate::models::pls::check_components;
use crate::operator::Training;
use crate::stats::require_moderate;
use crate::transforms::scalers::deviation_factors;

/// How many times a form may amplify rounding errors before its result is given up.
pub(super) const AMPLIFICATION: f64 = 2e6;

/// One chain on one split.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub maps: &'a Maps,
    /// The factor of each mapped column. Empty if they are not scaled.
    pub factors: &'a [f64],
    pub fold: &'a Fold<'a>,
}

impl<'a> Member<'a> {
    fn scale(&self, mapped: &mut [f64]) {
        mapped.iter_mut().zip(self.factors).for_each(|(value, factor)| *value *= factor);
    }

    /// Takes a vector over the base's columns to the model's input.
    pub fn forward(&self, vector: &[f64], out: &mut [f64]) {
        self.maps.apply(vector, out);
        self.scale(out);
    }

    /// Takes weights on the model's input, which it overwrites, to weights on the base's columns.
    pub fn backward(&self, weights: &mut [f64], out: &mut [f64]) {
        self.scale(weights);
        self.maps.adjoint(weights, out);
    }

    pub fn problem(&self, base: &Base, counts: &[usize], scale_targets: bool) -> Problem<'a> {
        let fold = self.fold;
        let mut magnitudes = fold.norms.clone();
        if let Origin::Columns(shifts) = &base.origin {
            // The values were rounded at their full size, but those errors are random and so mostly cancel.
            let weight = (fold.total_weight / fold.train.len() as f64).sqrt();
            magnitudes.iter_mut().zip(shifts).for_each(|(magnitude, shift)| *magnitude += weight * shift.abs());
        }
        let components = self.most_components(counts);
        Problem {
            covariances: &fold.covariances,
            magnitudes,
            target_norms: &fold.target_norms,
            scale_targets,
            components,
        }
    }

    /// The largest of the counts that is feasible.
    pub fn most_components(&self, counts: &[usize]) -> usize {
        counts.iter().copied().filter(|&count| count <= self.fold.train.len().min(self.maps.width)).max().unwrap_or(0)
    }

    /// Whether products with the data, whose errors grow with the condition number, give this score accurately.
    fn trusts(&self, direction: &[f64], energy: f64) -> bool {
        energy.is_finite() && uncancelled_energy(direction, &self.fold.norms) < AMPLIFICATION * AMPLIFICATION * energy
    }
}

fn metric(members: &[Member], vectors: &Matrix, out: &mut Matrix) {
    let mut mapped = Vec::new();
    for (at, vector) in vectors.iter_rows().enumerate() {
        let member = &members[at * members.len() / vectors.rows()];
        mapped.resize(member.maps.width, 0.0);
        member.forward(vector, &mut mapped);
        member.backward(&mut mapped, out.row_mut(at));
    }
}

/// Members of any chains and splits, which share each pass over the base.
pub(super) struct DataForm<'a> {
    base: &'a Base<'a>,
    members: &'a [Member<'a>],
    rows: Vec<u32>,
    /// Whether a more accurate way remains to be tried.
    wary: bool,
}

impl<'a> DataForm<'a> {
    pub fn new(base: &'a Base, members: &'a [Member]) -> Self {
        Self { base, members, rows: trained_rows(base, members.iter().map(|member| member.fold)), wary: true }
    }
}

impl Form for DataForm<'_> {
    fn metric(&self, vectors: &Matrix, out: &mut Matrix) {
        metric(self.members, vectors, out);
    }

    fn cross(&self, directions: &Matrix) -> (Matrix, Vec<f64>) {
        let (count, width) = (directions.rows(), directions.cols());
        let columns = to_matrix(view(directions).transpose());
        let centres: Vec<f64> =
            self.members.iter().zip(directions.iter_rows()).map(|(m, r)| dot(&m.fold.means, r)).collect();
        // Below the products come two more rows: the weighted sums of the scores, and of their squares.
        let sums = self.base.sum_tiles(&self.rows, (width + 2, count), |rows, tile, sums| {
            let mut scores = product(view(tile), view(&columns));
            for (at, Member { fold, .. }) in self.members.iter().enumerate() {
                let (mut total, mut energy) = (0.0, 0.0);
                for (cell, &row) in scores.values_mut()[at..].iter_mut().step_by(count).zip(rows) {
                    let (weight, gain) = (fold.weights[row as usize], fold.gain(row as usize));
                    let score = if weight == 0.0 { 0.0 } else { gain * *cell - centres[at] };
                    total += weight * score;
                    energy += weight * score * score;
                    *cell = weight * score * gain;
                }
                sums.row_mut(width)[at] += total;
                sums.row_mut(width + 1)[at] += energy;
            }
            multiply(view_mut(sums).subrows_mut(0, width), Accum::Add, view(tile).transpose(), view(&scores));
        });
        let mut crossed = to_matrix(view(&sums).subrows(0, width).transpose());
        for (at, member) in self.members.iter().enumerate() {
            add_scaled(crossed.row_mut(at), -sums.row(width)[at], &member.fold.means);
        }
        (crossed, sums.row(width + 1).to_vec())
    }

    fn trusts(&self, problem: usize, _: &[f64], direction: &[f64], energy: f64) -> bool {
        if self.wary { self.members[problem].trusts(direction, energy) } else { energy.is_finite() }
    }
}

/// Members of one split, which share the products of its centred columns.
pub(super) struct GramForm<'a> {
    gram: &'a Matrix,
    members: &'a [Member<'a>],
    centred_norms: Vec<f64>,
}

impl<'a> GramForm<'a> {
    pub fn new(gram: &'a Matrix, members: &'a [Member]) -> Self {
        Self { gram, members, centred_norms: (0..gram.rows()).map(|col| gram.row(col)[col].sqrt()).collect() }
    }
}

impl Form for GramForm<'_> {
    fn metric(&self, vectors: &Matrix, out: &mut Matrix) {
        metric(self.members, vectors, out);
    }

    fn cross(&self, directions: &Matrix) -> (Matrix, Vec<f64>) {
        let columns = to_matrix(view(directions).transpose());
        let crossed = to_matrix(view(&product(view(self.gram), view(&columns))).transpose());
        let energies = crossed.iter_rows().zip(directions.iter_rows()).map(|(a, b)| dot(a, b)).collect();
        (crossed, energies)
    }

    fn trusts(&self, problem: usize, _: &[f64], direction: &[f64], energy: f64) -> bool {
        self.members[problem].trusts(direction, energy)
            && uncancelled_energy(direction, &self.centred_norms) < AMPLIFICATION * energy
    }
}

/// An ordinary PLS fit: the data form with one member, on exactly centred columns.
pub(crate) struct SinglePls {
    pub feature_means: Vec<f64>,
    pub target_means: Vec<f64>,
    rows: usize,
    /// Empty if the columns are not scaled.
    factors: Vec<f64>,
    components: Components,
}

impl SinglePls {
    /// Fits as many components as the largest feasible one of the `counts`.
    pub fn new(x: &Matrix, training: Training, scale: bool, counts: &[usize]) -> Result<Self> {
        let Training { y, classes, weights, monitor, .. } = training;
        let origin = column_means(x, weights);
        require_moderate(&origin)?;
        let factors = if scale { deviation_factors(x, weights, &origin) } else { Vec::new() };
        let (base, train) = (Base::about(x, origin.clone()), (0..x.rows() as u32).collect::<Vec<_>>());
        let fold = Fold::many(&base, &[Lesson { train: &train, y, classes, weights }]).swap_remove(0);
        let members = [Member { maps: &Maps::identity(x.cols()), factors: &factors, fold: &fold }];
        let form = DataForm { wary: false, ..DataForm::new(&base, &members) };
        let components = extract(&form, &[members[0].problem(&base, counts, scale)], monitor)?.swap_remove(0);
        if components.end == End::Untrusted || !fold.norms.iter().chain(&fold.target_norms).all(|n| n.is_finite()) {
            return Err(too_large());
        }
        if components.end == End::OutOfRank {
            let rank = components.directions.rows();
            monitor.note(format!(
                "On some training rows, PLS found nothing to fit beyond rank {rank}. Larger component counts repeat that fit."
            ));
        }
        Ok(Self { feature_means: origin, target_means: fold.target_means, rows: x.rows(), factors, components })
    }

    /// The importance of each column in the projection. Their mean square is 1, unless nothing was fitted.
    pub fn vip(&self) -> Vec<f64> {
        let Components { directions, explained, .. } = &self.components;
        let (width, total) = (directions.cols(), explained.iter().sum::<f64>());
        let mut squares = vec![0.0; width];
        if total > 0.0 {
            // Each direction is its component's weight vector plus a blend of the earlier ones.
            let scaled = |row, col: usize| directions.row(row)[col] / self.factors.get(col).unwrap_or(&1.0);
            let weights = orthonormal_rows(&Matrix::from_fn(directions.rows(), width, scaled));
            for (weights, explained) in weights.iter_rows().zip(explained) {
                squares.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += explained / total * weight * weight);
            }
        }
        squares.into_iter().map(|square| (square * width as f64).sqrt()).collect()
    }

    /// A row per target.
    pub fn coefficients(&self) -> Matrix {
        product(view(&self.components.target_loadings).transpose(), view(&self.components.directions))
    }

    pub fn predict(&self, new: &Matrix, counts: &[usize]) -> Vec<Result<Matrix>> {
        let rows: Vec<u32> = (0..new.rows() as u32).collect();
        let products = Base::about(new, self.feature_means.clone()).products(&rows, view(&self.components.directions));
        let scores = to_matrix(view(&products).transpose());
        let path = self.components.predictions(new.rows(), |at| scores.row(at), &self.target_means, counts);
        feasible(counts, self.rows, new.cols(), path)
    }
}

/// The prediction at each of the counts, or the reason that a training set of this shape does not allow it.
pub(super) fn feasible(counts: &[usize], rows: usize, cols: usize, path: Vec<Matrix>) -> Vec<Result<Matrix>> {
    counts.iter().zip(path).map(|(&count, predicted)| check_components(count, rows, cols).map(|()| predicted)).collect()
}
