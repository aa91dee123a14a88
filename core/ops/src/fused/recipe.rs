//! Reads a chain as `[MSC]? linear* scaler* model`, the shape that fuses.

use outfold_data::{Features, Matrix};
use outfold_engine::controller::{Chain, Operator};
use rayon::prelude::*;

use super::base::{Base, Origin};
use super::columns::AMPLIFICATION;
use super::fold::Fold;
use crate::linalg::vectorized;
use crate::linear::RowMap;
use crate::operator::Transform;
use crate::registry::{self, Built};
use crate::transforms::scalers::{Spread, deviation_factor, range_factor, widen};

/// What a fitted transform is to a centred linear model behind it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A gain for each centred row.
    Msc,
    /// A shift of each column, and a division by its spread if one is named.
    Scaler(Option<Spread>),
}

/// A model that is linear in its centred input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LinearModel {
    Pls { components: usize, scale: bool },
    Ridge { alpha: f64 },
}

fn transform(step: &Operator) -> Option<Box<dyn Transform>> {
    match registry::build(step) {
        Ok(Built::Transform(transform)) => Some(transform),
        _ => None,
    }
}

pub(crate) fn linear_model(model: &Operator) -> Option<LinearModel> {
    match registry::build(model) {
        Ok(Built::Model(model)) => model.linear(),
        _ => None,
    }
}

/// How many of the last `steps` fuse with the model.
pub(crate) fn absorbs(steps: &[&Operator], model: &Operator, blocks: usize) -> usize {
    if linear_model(model).is_none() {
        return 0;
    }
    let mut rest = steps.iter().rev().map_while(|step| transform(step)).peekable();
    let mut take =
        |wanted: fn(&dyn Transform) -> bool| std::iter::from_fn(|| rest.next_if(|step| wanted(&**step))).count();
    let scalers = take(|step| matches!(step.role(), Some(Role::Scaler(_))));
    if blocks > 1 {
        return scalers;
    }
    scalers + take(|step| step.linear().is_some()) + take(|step| step.role() == Some(Role::Msc)).min(1)
}

/// Linear steps in order.
pub(super) struct Maps {
    steps: Vec<Box<dyn RowMap>>,
    /// The width of the output.
    pub width: usize,
}

impl Maps {
    pub fn identity(width: usize) -> Self {
        Self { steps: Vec::new(), width }
    }

    pub fn apply(&self, row: &[f64], out: &mut [f64]) {
        fn through(steps: &[Box<dyn RowMap>], row: &[f64], out: &mut [f64]) {
            match steps {
                [] => out.copy_from_slice(row),
                [only] => only.apply(row, out),
                [first, rest @ ..] => {
                    let mut between = vec![0.0; first.width()];
                    first.apply(row, &mut between);
                    through(rest, &between, out);
                }
            }
        }
        through(&self.steps, row, out);
    }

    pub fn adjoint(&self, weights: &[f64], out: &mut [f64]) {
        fn through(steps: &[Box<dyn RowMap>], weights: &[f64], out: &mut [f64]) {
            match steps {
                [] => out.copy_from_slice(weights),
                [only] => only.adjoint(weights, out),
                [first, rest @ ..] => {
                    let mut between = vec![0.0; first.width()];
                    through(rest, weights, &mut between);
                    first.adjoint(&between, out);
                }
            }
        }
        through(&self.steps, weights, out);
    }

    /// The given rows of the base, mapped.
    pub fn of_rows(&self, base: &Base, rows: &[u32]) -> Matrix {
        let mut out = Matrix::zeros(rows.len(), self.width);
        out.values_mut().par_chunks_mut(self.width).zip(rows).with_min_len(32).for_each_init(
            || vec![0.0; base.cols()],
            |loaded, (out, &row)| {
                base.load(row as usize, loaded);
                self.apply(loaded, out);
            },
        );
        out
    }
}

/// The models of a chain.
pub(super) enum Goal {
    Pls { counts: Vec<usize>, scale: bool },
    Ridge { alphas: Vec<f64> },
}

pub(super) struct Recipe {
    /// The chain's index in its batch.
    pub chain: usize,
    pub msc: bool,
    pub maps: Maps,
    /// Only the last scaling counts, since each undoes those before it.
    pub spread: Option<Spread>,
    pub goal: Goal,
}

impl Recipe {
    /// `None` if the chain has another shape, or a step that does not suit the features.
    pub fn read(index: usize, chain: &Chain, features: &Features) -> Option<Self> {
        let first = chain.models.first()?;
        if absorbs(&chain.steps, first, features.blocks.len()) < chain.steps.len() {
            return None;
        }
        let (mut msc, mut maps, mut spread) = (false, Maps::identity(features.cols()), None);
        let mut axis = features.blocks.first()?.axis.clone();
        for step in &chain.steps {
            let step = transform(step)?;
            match step.role() {
                Some(Role::Msc) => msc = true,
                Some(Role::Scaler(by)) => spread = by.or(spread),
                None => {
                    let map = step.linear()?.map(maps.width, axis.as_deref()).ok()?;
                    axis = step.linear()?.axis(maps.width, axis.as_ref());
                    maps.width = map.width();
                    maps.steps.push(map);
                }
            }
        }
        let (mut counts, mut alphas, mut scale) = (Vec::new(), Vec::new(), false);
        for model in &chain.models {
            match linear_model(model)? {
                LinearModel::Pls { components, scale: scaled } => {
                    counts.push(components);
                    scale = scaled;
                }
                LinearModel::Ridge { alpha } => alphas.push(alpha),
            }
        }
        let goal = if alphas.is_empty() { Goal::Pls { counts, scale } } else { Goal::Ridge { alphas } };
        let spread = if scale { Some(Spread::Deviation) } else { spread };
        (maps.width > 0).then_some(Self { chain: index, msc, maps, spread, goal })
    }

    /// For each fold, the factor that scales each mapped column. Empty where the chain does not scale.
    pub fn column_factors(&self, base: &Base, folds: &[Fold]) -> Vec<Vec<f64>> {
        let Some(spread) = self.spread else { return vec![Vec::new(); folds.len()] };
        let mut tallies: Vec<Tally> = folds.iter().map(|fold| Tally::new(fold, spread, self.maps.width)).collect();
        let mut loaded = vec![0.0; base.cols()];
        let mut tile = Matrix::zeros(16, self.maps.width);
        for start in (0..base.rows()).step_by(tile.rows()) {
            let end = base.rows().min(start + tile.rows());
            for row in start..end {
                // Unshifted, so that a column counts as constant just when the scaler would say so.
                match base.origin {
                    Origin::Columns(_) => self.maps.apply(base.raw(row), tile.row_mut(row - start)),
                    Origin::Rows(_) => {
                        base.load(row, &mut loaded);
                        self.maps.apply(&loaded, tile.row_mut(row - start));
                    }
                }
            }
            vectorized(
                #[inline(always)]
                || {
                    for tally in &mut tallies {
                        tally.add(&tile, start, end);
                    }
                },
            );
        }
        let mut all: Vec<Vec<f64>> = tallies.into_iter().map(Tally::factors).collect();
        // A column that the maps all but cancel is mostly rounding errors, which only the steps themselves can repeat.
        // NaN makes every form give the member up.
        for factors in all.iter_mut().filter(|_| !self.maps.steps.is_empty()) {
            let least = factors.iter().copied().fold(f64::INFINITY, f64::min);
            if factors.iter().any(|&factor| factor > AMPLIFICATION * least) {
                factors.fill(f64::NAN);
            }
        }
        all
    }
}

/// The spread of each column over a fold's training rows so far.
struct Tally<'a> {
    fold: &'a Fold<'a>,
    spread: Spread,
    pending: &'a [u32],
    /// The first training row. Moments are taken about it, which makes those of a constant column exactly 0.
    origin: Vec<f64>,
    /// The sums and the sums of squares, or the least and the greatest values.
    totals: [Vec<f64>; 2],
}

impl<'a> Tally<'a> {
    fn new(fold: &'a Fold, spread: Spread, width: usize) -> Self {
        let start = if spread == Spread::Deviation { [0.0; 2] } else { [f64::INFINITY, f64::NEG_INFINITY] };
        Self { fold, spread, pending: fold.train, origin: Vec::new(), totals: start.map(|value| vec![value; width]) }
    }

    /// Takes in the training rows of a tile that holds rows `start..end`.
    #[inline(always)]
    fn add(&mut self, tile: &Matrix, start: usize, end: usize) {
        let [first, second] = &mut self.totals;
        while let Some((&row, rest)) = self.pending.split_first().filter(|(row, _)| (**row as usize) < end) {
            self.pending = rest;
            let row = row as usize;
            let (values, gain, weight) = (tile.row(row - start), self.fold.gain(row), self.fold.weights[row]);
            if self.spread != Spread::Deviation {
                widen(first, second, gain, values);
            } else if weight != 0.0 && self.origin.is_empty() {
                self.origin = values.iter().map(|value| gain * value).collect();
            } else if weight != 0.0 {
                for ((sum, squares), (value, origin)) in
                    first.iter_mut().zip(&mut *second).zip(values.iter().zip(&self.origin))
                {
                    let offset = gain * value - origin;
                    *sum += weight * offset;
                    *squares += weight * offset * offset;
                }
            }
        }
    }

    fn factors(self) -> Vec<f64> {
        let pairs = self.totals[0].iter().zip(&self.totals[1]).enumerate();
        let factor = |(col, (&first, &second)): (usize, (&f64, &f64))| match self.spread {
            Spread::Range(length) => range_factor(first, second, length),
            Spread::Deviation => {
                let (shift, squares) = (first / self.fold.total_weight, second / self.fold.total_weight);
                deviation_factor(self.origin[col] + shift, squares - shift * shift, self.fold.train.len())
            }
        };
        pairs.map(factor).collect()
    }
}
