//! Fits one operator on feature blocks, and keeps its state.

use std::borrow::Cow;
use std::collections::BTreeMap;

use outfold_data::{Arrays, Block, Error, Features, Matrix, Result};
use outfold_engine::artifact::Saved;
use outfold_engine::controller::{Fit, Fitted, Kind, Monitor, Operator, Supervision};

use crate::operator::{Training, infeasible};
use crate::registry::{self, Built};

const PRESENT: &str = "present_classes";

/// Which classes a training set holds.
#[derive(Clone)]
pub(crate) struct Present(Vec<bool>);

impl Present {
    pub fn count(&self) -> usize {
        self.0.iter().filter(|&&present| present).count()
    }

    pub fn is_complete(&self) -> bool {
        self.count() == self.0.len()
    }

    /// Spreads a column per present class over a column per class.
    pub fn restore(&self, probabilities: Matrix) -> Result<Matrix> {
        if probabilities.cols() != self.count() {
            return Err(Arrays::inconsistent(PRESENT));
        }
        let mut all = Matrix::zeros(probabilities.rows(), self.0.len());
        for (row, known) in probabilities.iter_rows().enumerate() {
            let slots = all.row_mut(row).iter_mut().zip(&self.0).filter(|(_, present)| **present);
            slots.zip(known).for_each(|((slot, _), &probability)| *slot = probability);
        }
        Ok(all)
    }

    /// The probabilities of so many rows, if only one class was seen.
    pub fn certain(&self, rows: usize) -> Option<Matrix> {
        (self.count() == 1).then(|| Matrix::from_fn(rows, self.0.len(), |_, class| self.0[class].into()))
    }
}

/// A training set's labels, with classes numbered among those present.
pub(crate) struct Labels<'a> {
    y: Cow<'a, Matrix>,
    weights: Option<&'a [f64]>,
    pub present: Option<Present>,
}

impl<'a> Labels<'a> {
    pub fn new(supervision: &'a Supervision) -> Self {
        let mut y = Cow::Borrowed(&supervision.targets);
        let present = supervision.classes.map(|classes| {
            let mut present = vec![false; classes];
            y.values().iter().for_each(|&class| present[class as usize] = true);
            let seen: Vec<usize> = (0..classes).filter(|&class| present[class]).collect();
            for class in y.to_mut().values_mut() {
                *class = seen.partition_point(|&earlier| earlier < *class as usize) as f64;
            }
            Present(present)
        });
        Self { y, weights: supervision.weights.as_deref(), present }
    }

    /// Fails if there is nothing to learn from.
    pub fn training<'b>(&'b self, seed: u64, monitor: &'b Monitor) -> Result<Training<'b>> {
        if self.y.rows() == 0 || self.weights.is_some_and(|weights| weights.iter().sum::<f64>() <= 0.0) {
            return Err(infeasible("no training row has any weight", "Exclude fewer rows, or use fewer folds."));
        }
        let classes = self.present.as_ref().map(Present::count);
        Ok(Training { y: &self.y, classes, weights: self.weights, seed, monitor })
    }
}

pub(crate) struct State {
    pub built: Built,
    /// By block for a transform, and under 0 otherwise.
    arrays: BTreeMap<usize, Arrays>,
    pub present: Option<Present>,
}

pub(crate) fn fit(fit: Fit) -> Result<Box<dyn Fitted>> {
    fit.monitor.check()?;
    let built = registry::build(fit.operator)?;
    let labels = Labels::new(fit.supervision);
    let training = || labels.training(fit.seed, fit.monitor);
    let present = labels.present.clone().filter(|_| matches!(fit.operator.traits.kind, Kind::Model(_)));
    let arrays = match &built {
        Built::Transform(transform) => each_block(fit.features, |index, block| {
            // Blocks of one shape must not draw the same random numbers.
            transform.fit(block, Training { seed: fit.seed.wrapping_add(index as u64), ..training()? })
        })?,
        Built::Model(_) if present.as_ref().is_some_and(|present| present.count() == 1) => Vec::new(),
        Built::Model(model) => vec![model.fit(&fit.features.joined(), training()?)?],
        Built::Filter(filter) => vec![filter.fit(&fit.features.joined(), training()?)?],
    };
    Ok(Box::new(State { built, arrays: arrays.into_iter().enumerate().collect(), present }))
}

pub(crate) fn load(operator: &Operator, mut saved: Arrays) -> Result<State> {
    let present = saved.0.remove(PRESENT).map(|flags| Present(flags.values().iter().map(|&f| f != 0.0).collect()));
    let mut arrays = BTreeMap::<usize, Arrays>::new();
    for (key, matrix) in saved.0 {
        let parts = key.split_once('.').and_then(|(block, name)| Some((block.parse().ok()?, name)));
        let (block, name) = parts.ok_or_else(|| Arrays::inconsistent(&key))?;
        arrays.entry(block).or_default().0.insert(name.to_owned(), matrix);
    }
    Ok(State { built: registry::build(operator)?, arrays, present })
}

fn each_block<T>(features: &Features, work: impl Fn(usize, &Block) -> Result<T>) -> Result<Vec<T>> {
    let several = features.blocks.len() > 1;
    let located = |(index, block): (usize, &Block)| {
        work(index, block).map_err(|error| if several { error.at(format!("source `{}`", block.source)) } else { error })
    };
    features.blocks.iter().enumerate().map(located).collect()
}

impl State {
    pub fn of(&self, block: usize) -> &Arrays {
        static EMPTY: Arrays = Arrays(BTreeMap::new());
        self.arrays.get(&block).unwrap_or(&EMPTY)
    }
}

impl Fitted for State {
    fn apply(&self, features: &Features, targets: Option<&Matrix>) -> Result<Features> {
        match &self.built {
            Built::Transform(transform) => {
                Ok(Features { blocks: each_block(features, |index, block| transform.apply(self.of(index), block))? })
            }
            Built::Model(model) => {
                let predict = || model.predict(self.of(0), &features.joined());
                let predictions = match &self.present {
                    Some(present) => {
                        present.certain(features.rows()).map_or_else(|| present.restore(predict()?), Ok)?
                    }
                    None => predict()?,
                };
                Ok(Features::single("prediction", predictions))
            }
            Built::Filter(filter) => {
                let flags = if filter.reads_own_target() {
                    filter.flag(self.of(0), targets.ok_or_else(|| Error::internal("a target filter got no targets"))?)
                } else {
                    filter.flag(self.of(0), &features.joined())
                };
                Ok(Features::single("flag", Matrix::column_vector(flags?.into_iter().map(f64::from).collect())))
            }
        }
    }

    fn invert(&self, values: &Matrix) -> Result<Matrix> {
        match &self.built {
            Built::Transform(transform) if let Some(inverse) = transform.inverse() => {
                inverse.invert(self.of(0), values)
            }
            _ => {
                Err(Error::validation("not_invertible", "this step cannot be undone", "Process targets with a scaler."))
            }
        }
    }

    fn vip(&self) -> Option<Matrix> {
        self.of(0).matrix("vip", Some(1), None).ok().cloned()
    }

    fn save(&self) -> Result<Saved> {
        let mut saved = Arrays::default();
        for (block, arrays) in &self.arrays {
            saved.0.extend(arrays.0.iter().map(|(name, matrix)| (format!("{block}.{name}"), matrix.clone())));
        }
        Ok(Saved::Arrays(match &self.present {
            Some(present) => saved.with(PRESENT, Matrix::row_vector(present.0.iter().map(|&p| p.into()).collect())),
            None => saved,
        }))
    }
}
