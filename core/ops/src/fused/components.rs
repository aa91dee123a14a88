//! The PLS algorithm, written once for every form of the data.
//!
//! This is the improved kernel algorithm of Dayal and MacGregor, moved to the space of the base `A`. The model's
//! input is `A M`, but only `M Mᵀ` (the metric) and `AᵀA` (the cross product) are ever applied.

use outfold_data::{Matrix, Result};
use outfold_engine::controller::Monitor;

use crate::linalg::{add_scaled, dot, sum_pairs, symmetric_eigen, vectorized};

/// A component is noise unless its covariance with a target is this many roundings large.
const NOISE: f64 = 8.0 * f64::EPSILON;

/// The two products of several problems at once.
pub(super) trait Form {
    /// Applies each problem's metric to its rows, which are consecutive and one per target.
    fn metric(&self, vectors: &Matrix, out: &mut Matrix);

    /// For a direction `r` per problem: `AᵀA r` and the squared norm of the score `A r`.
    fn cross(&self, directions: &Matrix) -> (Matrix, Vec<f64>);

    /// Whether rounding left accurate a score of squared norm `energy`, along a direction made from `source`.
    fn trusts(&self, problem: usize, source: &[f64], direction: &[f64], energy: f64) -> bool;
}

pub(super) struct Problem<'a> {
    /// `AᵀY`, a row per target.
    pub covariances: &'a Matrix,
    /// For each column of `A`, the size that its rounding errors are proportional to.
    pub magnitudes: Vec<f64>,
    pub target_norms: &'a [f64],
    /// Whether the targets count as scaled to equal variance.
    pub scale_targets: bool,
    pub components: usize,
}

impl Problem<'_> {
    /// What a target is measured in.
    fn unit(&self, target: usize) -> f64 {
        if self.scale_targets && self.target_norms[target] > 0.0 { self.target_norms[target] } else { 1.0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum End {
    /// All the components were found, or the rest would change nothing.
    Complete,
    /// The features have no further direction.
    OutOfRank,
    /// The form lost too much accuracy.
    Untrusted,
}

pub(super) struct Components {
    /// A row per component: the vector whose product with a centred row is that row's score.
    pub directions: Matrix,
    /// A row per component: the regression of each target on its score.
    pub target_loadings: Matrix,
    /// Per component: the sum of squares that it explains, over the targets as they count in the fit.
    pub explained: Vec<f64>,
    pub end: End,
}

/// A problem on its way.
struct Progress<'a> {
    problem: &'a Problem<'a>,
    directions: Vec<f64>,
    /// Room for a row for each component.
    loadings: &'a mut [f64],
    target_loadings: Vec<f64>,
    explained: Vec<f64>,
    /// The blend of the covariances that the pending direction comes from.
    source: Vec<f64>,
    /// The rounding scale of the pending direction before it was made orthogonal.
    reach: f64,
    found: usize,
    end: Option<End>,
}

/// Advances all the problems together, so that the form's products are between matrices.
pub(super) fn extract(form: &impl Form, problems: &[Problem], monitor: &Monitor) -> Result<Vec<Components>> {
    let (targets, width) = (problems[0].covariances.rows(), problems[0].covariances.cols());
    let mut covariances = Matrix::from_rows(width, problems.iter().flat_map(|problem| problem.covariances.iter_rows()));
    let mut images = Matrix::zeros(covariances.rows(), width);
    let mut pending = Matrix::zeros(problems.len(), width);
    // One large buffer costs far fewer page faults than one for each problem.
    let room = problems.iter().map(|problem| problem.components).max().unwrap_or(0).max(1) * width.max(1);
    let mut loadings = Matrix::zeros(problems.len(), room);
    let mut all: Vec<Progress> =
        problems.iter().zip(loadings.values_mut().chunks_mut(room)).map(Progress::new).collect();
    let own = |at: usize| at * targets * width..(at + 1) * targets * width;
    while all.iter().any(|progress| progress.end.is_none()) {
        monitor.check()?;
        form.metric(&covariances, &mut images);
        for (at, progress) in all.iter_mut().enumerate() {
            let direction = pending.row_mut(at);
            direction.fill(0.0);
            if progress.end.is_none() {
                vectorized(
                    #[inline(always)]
                    || progress.propose(&covariances.values()[own(at)], &images.values()[own(at)], direction),
                );
            }
        }
        let (crossed, energies) = form.cross(&pending);
        for (at, progress) in all.iter_mut().enumerate().filter(|(_, progress)| progress.end.is_none()) {
            let (direction, energy) = (pending.row(at), energies[at]);
            if !form.trusts(at, &progress.source, direction, energy) {
                progress.end = Some(End::Untrusted);
                continue;
            }
            vectorized(
                #[inline(always)]
                || progress.accept(direction, crossed.row(at), energy, &mut covariances.values_mut()[own(at)]),
            );
        }
    }
    let finish = |progress: Progress| Components {
        directions: Matrix::new(progress.found, width, progress.directions),
        target_loadings: Matrix::new(progress.found, targets, progress.target_loadings),
        explained: progress.explained,
        end: progress.end.unwrap_or(End::Complete),
    };
    Ok(all.into_iter().map(finish).collect())
}

impl<'a> Progress<'a> {
    fn new((problem, loadings): (&'a Problem, &'a mut [f64])) -> Self {
        let width = problem.covariances.cols();
        Self {
            problem,
            directions: Vec::with_capacity(problem.components * width),
            loadings,
            target_loadings: Vec::new(),
            explained: Vec::with_capacity(problem.components),
            source: vec![0.0; width],
            reach: 0.0,
            found: 0,
            end: (problem.components == 0).then_some(End::Complete),
        }
    }

    /// The blend of the targets that covaries most with the features, scaled to give a weight vector of unit length.
    #[inline(always)]
    fn blend(&self, covariances: &[f64], images: &[f64]) -> Vec<f64> {
        let (norms, width) = (self.problem.target_norms, self.source.len());
        let inverse_root = |square: f64| if square <= 0.0 { 0.0 } else { 1.0 / square.sqrt() };
        if norms.len() == 1 {
            return vec![inverse_root(dot(covariances, images))];
        }
        let unit = |target: usize| self.problem.unit(target);
        let mut products = Matrix::zeros(norms.len(), norms.len());
        for (a, covariance) in covariances.chunks_exact(width).enumerate() {
            for (b, image) in images.chunks_exact(width).enumerate().take(a + 1) {
                products.row_mut(a)[b] = dot(covariance, image) / unit(a) / unit(b);
            }
        }
        match symmetric_eigen(&products) {
            Ok((values, vectors)) => {
                (0..norms.len()).map(|k| vectors.row(0)[k] / unit(k) * inverse_root(values[0])).collect()
            }
            Err(_) => vec![f64::NAN; norms.len()],
        }
    }

    /// Adds to `direction` the next one, whose score is orthogonal to those before it.
    #[inline(always)]
    fn propose(&mut self, covariances: &[f64], images: &[f64], direction: &mut [f64]) {
        let width = direction.len();
        self.source.fill(0.0);
        for (target, share) in self.blend(covariances, images).into_iter().enumerate() {
            add_scaled(&mut self.source, share, &covariances[target * width..]);
            add_scaled(direction, share, &images[target * width..]);
        }
        self.reach = reach(direction, &self.problem.magnitudes);
        for (earlier, loading) in self.directions.chunks_exact(width).zip(self.loadings.chunks_exact(width)) {
            add_scaled(direction, -dot(loading, direction), earlier);
        }
    }

    /// Records a component and deflates the covariances, unless the component is noise.
    #[inline(always)]
    fn accept(&mut self, direction: &[f64], crossed: &[f64], energy: f64, covariances: &mut [f64]) {
        let reach = reach(direction, &self.problem.magnitudes).max(self.reach);
        let (mut explained, mut real) = (Vec::with_capacity(self.problem.target_norms.len()), false);
        for (covariance, norm) in covariances.chunks_exact(direction.len()).zip(self.problem.target_norms) {
            let product = dot(direction, covariance);
            real |= product.abs() > NOISE * reach * norm;
            explained.push(product);
        }
        if !real || energy <= 0.0 {
            let degenerate = energy.max(0.0).sqrt() <= f64::EPSILON.sqrt() * reach;
            self.end = Some(if degenerate { End::OutOfRank } else { End::Complete });
            return;
        }
        let share = |(target, product): (usize, &f64)| (product / energy.sqrt() / self.problem.unit(target)).powi(2);
        self.explained.push(explained.iter().enumerate().map(share).sum());
        self.directions.extend_from_slice(direction);
        add_scaled(&mut self.loadings[self.found * direction.len()..], 1.0 / energy, crossed);
        for (covariance, product) in covariances.chunks_exact_mut(direction.len()).zip(explained) {
            add_scaled(covariance, -product / energy, crossed);
            self.target_loadings.push(product / energy);
        }
        self.found += 1;
        self.end = (self.found == self.problem.components).then_some(End::Complete);
    }
}

/// A bound on the terms that make up a direction's score.
#[inline(always)]
fn reach(direction: &[f64], magnitudes: &[f64]) -> f64 {
    sum_pairs(direction, magnitudes, |weight, magnitude| weight.abs() * magnitude)
}

/// The squared norm that a direction's score would have if no columns cancelled each other.
pub(super) fn uncancelled_energy(direction: &[f64], norms: &[f64]) -> f64 {
    vectorized(
        #[inline(always)]
        || sum_pairs(direction, norms, |weight, norm| (weight * norm) * (weight * norm)),
    )
}

impl Components {
    /// Whether nothing is left for a plain fit to settle: no lost accuracy, no rank to report, no error to find.
    pub fn is_sound(&self) -> bool {
        self.end == End::Complete && self.directions.rows() > 0
    }

    /// The predictions with each of the `counts` of components, from the scores of the rows on each component.
    pub fn predictions<'s>(
        &self,
        rows: usize,
        scores: impl Fn(usize) -> &'s [f64],
        target_means: &[f64],
        counts: &[usize],
    ) -> Vec<Matrix> {
        let mut order: Vec<usize> = (0..counts.len()).collect();
        order.sort_by_key(|&at| counts[at]);
        let mut path = vec![Matrix::default(); counts.len()];
        let (mut running, mut used) = (Matrix::new(rows, target_means.len(), target_means.repeat(rows)), 0);
        for at in order {
            while used < counts[at].min(self.directions.rows()) {
                match self.target_loadings.row(used) {
                    [only] => add_scaled(running.values_mut(), *only, scores(used)),
                    all => {
                        scores(used).iter().enumerate().for_each(|(row, &t)| add_scaled(running.row_mut(row), t, all))
                    }
                }
                used += 1;
            }
            path[at] = running.clone();
        }
        path
    }
}
