//! Fits a linear model on many chains and splits without ever building their inputs.
//!
//! The input of the model is `D B L S`, centred: `B` the batch's features, `D` a split's MSC gain for each row, `L`
//! the chain's linear steps and `S` a split's factor for each column. `L` and `S` move onto the model's weights, so
//! every pair of a chain and a split, a *member*, works on the same `B`. A member that a form cannot fit accurately
//! is passed to a slower one, and at last fitted step by step.

mod base;
mod columns;
mod components;
mod fold;
mod gram;
mod kernel;
mod leave_out;
mod pls;
mod recipe;
mod ridge;
#[cfg(test)]
mod tests;

use outfold_data::{Matrix, Result};
use outfold_engine::controller::{Batch, Deliver, Split};
use rayon::prelude::*;

use self::base::Base;
pub(crate) use self::columns::SinglePls;
use self::fold::{Fold, Lesson};
use self::leave_out::Whole;
use self::pls::Shape;
use self::recipe::{Goal, Recipe};
pub use self::recipe::{LinearModel, Role};
pub(crate) use self::recipe::{absorbs, linear_model};
use crate::parallel::for_each_within;
use crate::stepwise;

/// The bytes that one kind of working storage may take.
const MEMORY: usize = 96 << 20;
/// The most chains whose maps are held at a time.
const CHAINS: usize = 256;

/// The splits that are worked on together, on one base.
#[derive(Clone, Copy)]
struct Wave<'a> {
    batch: Batch<'a>,
    deliver: Deliver<'a>,
    base: &'a Base<'a>,
    /// The batch's index of each fold's split.
    indices: &'a [usize],
    folds: &'a [Fold<'a>],
    /// A form to use wherever it applies, whatever its cost.
    forced: Option<Shape>,
}

impl Wave<'_> {
    fn split(&self, fold: usize) -> &Split {
        &self.batch.splits[self.indices[fold]]
    }

    fn splits(&self) -> impl Iterator<Item = &Split> {
        (0..self.folds.len()).map(|fold| self.split(fold))
    }

    fn deliver(&self, recipe: &Recipe, fold: usize, predictions: Vec<Result<Matrix>>) {
        (self.deliver)(recipe.chain, self.indices[fold], predictions);
    }

    fn refit(&self, recipe: &Recipe, fold: usize) -> Result<()> {
        stepwise::run_split(self.batch, &[recipe.chain], self.indices[fold], self.deliver)
    }

    fn run(&self, recipes: &[&Recipe]) -> Result<()> {
        let factor_bytes = size_of::<f64>() * self.folds.len() * self.base.cols();
        let scaled = recipes.iter().any(|recipe| recipe.spread.is_some());
        for recipes in recipes.chunks(if scaled { (MEMORY / 4 / factor_bytes).max(1) } else { CHAINS }) {
            let (mut pls, mut ridge) = (Vec::new(), Vec::new());
            for &recipe in recipes {
                match &recipe.goal {
                    Goal::Pls { counts, scale } => pls.push(pls::Path { recipe, counts, scale: *scale }),
                    Goal::Ridge { alphas } => ridge.push((recipe, &**alphas)),
                }
            }
            pls::Sweep::new(self, &pls).run()?;
            ridge::sweep(self, &ridge)?;
        }
        Ok(())
    }
}

/// Runs a batch: fused where its chains allow, and step by step otherwise.
pub(crate) fn run(batch: Batch, deliver: Deliver) -> Result<()> {
    run_as(batch, None, deliver)
}

fn run_as(batch: Batch, forced: Option<Shape>, deliver: Deliver) -> Result<()> {
    let teaches = |&at: &usize| {
        let Split { train, supervision, .. } = &batch.splits[at];
        !train.is_empty() && supervision.weights.as_ref().is_none_or(|weights| weights.iter().any(|&w| w > 0.0))
    };
    let (splits, empty): (Vec<usize>, Vec<usize>) = (0..batch.splits.len()).partition(teaches);
    let (mut unfused, mut joined) = (Vec::new(), None);
    for chains in (0..batch.chains.len()).collect::<Vec<_>>().chunks(CHAINS) {
        let read: Vec<_> = chains.par_iter().map(|&at| Recipe::read(at, &batch.chains[at], batch.features)).collect();
        unfused.extend(chains.iter().zip(&read).filter(|(_, recipe)| recipe.is_none()).map(|(&at, _)| at));
        for msc in [false, true] {
            let recipes: Vec<&Recipe> = read.iter().flatten().filter(|recipe| recipe.msc == msc).collect();
            if recipes.is_empty() {
                continue;
            }
            let x = joined.get_or_insert_with(|| batch.features.joined());
            let base = if msc { Base::row_centred(x) } else { Base::shifted(x) };
            let chains: Vec<usize> = recipes.iter().map(|recipe| recipe.chain).collect();
            empty.iter().try_for_each(|&split| stepwise::run_split(batch, &chains, split, deliver))?;
            on_base(Wave { batch, deliver, base: &base, indices: &splits, folds: &[], forced }, recipes)?;
        }
    }
    stepwise::run(batch, &unfused, deliver)
}

/// Runs recipes on all the splits of a wave that has no folds yet.
fn on_base(all: Wave, recipes: Vec<&Recipe>) -> Result<()> {
    fn closed_form(recipe: &Recipe) -> Option<(&Recipe, &[f64])> {
        match &recipe.goal {
            Goal::Ridge { alphas } if !recipe.msc && recipe.spread.is_none() => Some((recipe, alphas)),
            _ => None,
        }
    }
    let Wave { batch, base, deliver, .. } = all;
    let (closed, open): (Vec<&Recipe>, Vec<&Recipe>) = recipes.iter().partition(|recipe| closed_form(recipe).is_some());
    let Some(whole) = closed.first().and_then(|_| Whole::find(base.rows(), batch.splits)) else {
        return in_waves(all, &recipes);
    };
    let paths: Vec<_> = closed.iter().filter_map(|recipe| closed_form(recipe)).collect();
    let bytes = 6 * size_of::<f64>() * base.rows() * base.cols();
    for_each_within(&paths, 2 * MEMORY / bytes, |(recipe, alphas)| whole.run(batch, base, recipe, alphas, deliver))?;
    let others: Vec<usize> = all.indices.iter().copied().filter(|&split| !whole.covers(split)).collect();
    in_waves(Wave { indices: &others, ..all }, &closed)?;
    in_waves(all, &open)
}

fn in_waves(all: Wave, recipes: &[&Recipe]) -> Result<()> {
    let lesson = |&at: &usize| {
        let Split { train, supervision, .. } = &all.batch.splits[at];
        Lesson { train, y: &supervision.targets, classes: supervision.classes, weights: supervision.weights.as_deref() }
    };
    let Some(first) = all.indices.first().filter(|_| !recipes.is_empty()) else { return Ok(()) };
    let bytes = size_of::<f64>() * (all.base.rows() + all.base.cols()) * (3 + lesson(first).targets());
    let room = (MEMORY / 2).max(size_of::<f64>() * all.base.rows() * all.base.cols() / 4);
    let waves = (all.indices.len() * bytes).div_ceil(room);
    all.indices.chunks(all.indices.len().div_ceil(waves)).try_for_each(|indices| {
        all.batch.monitor.check()?;
        let folds = Fold::many(all.base, &indices.iter().map(lesson).collect::<Vec<_>>());
        Wave { indices, folds: &folds, ..all }.run(recipes)
    })
}
