//! Holds every form to fitting and applying each step in turn.

mod forms;
mod worked;

use std::collections::BTreeMap;
use std::sync::Mutex;

use outfold_data::{Features, Matrix, Result};
use outfold_engine::controller::{Batch, Chain, Controller, Fit, Fitted, Monitor, Operator, Split, Supervision};
use serde_json::Value;

use super::pls::Shape;
use crate::Builtin;

/// By chain and split, each model's predictions.
type Outcome = BTreeMap<(usize, usize), Vec<Result<Matrix>>>;

fn resolve(name: &str, params: Value) -> Result<Operator> {
    Builtin.resolve(name, params.as_object().unwrap())
}

fn op(name: &str, params: Value) -> Operator {
    resolve(name, params).unwrap()
}

fn fit(operator: &Operator, features: &Features, supervision: &Supervision) -> Result<Box<dyn Fitted>> {
    Builtin.fit(Fit {
        operator,
        features,
        supervision,
        seed: 0,
        place: Default::default(),
        monitor: &Monitor::default(),
    })
}

#[derive(Clone)]
struct Search {
    features: Features,
    /// Steps, then models.
    chains: Vec<(Vec<Operator>, Vec<Operator>)>,
    splits: Vec<Split>,
}

/// Labels for all rows, cut down to those that are not held out.
fn split(all: &Supervision, held_out: impl Fn(u32) -> bool) -> Split {
    let (predict, train): (Vec<u32>, Vec<u32>) = (0..all.targets.rows() as u32).partition(|&row| held_out(row));
    let weights = all.weights.as_ref().map(|weights| train.iter().map(|&row| weights[row as usize]).collect());
    let supervision =
        Supervision { targets: all.targets.take_rows(&train), classes: all.classes, weights, units: Vec::new() };
    Split { train, supervision, predict, training_set: 0, seed: 0 }
}

impl Search {
    fn run(&self, monitor: &Monitor, runner: impl Fn(Batch, super::Deliver) -> Result<()>) -> Result<Outcome> {
        let chains: Vec<Chain> = self
            .chains
            .iter()
            .map(|(steps, models)| Chain { steps: steps.iter().collect(), models: models.iter().collect(), seed: 0 })
            .collect();
        let outcome = Mutex::new(Outcome::new());
        let batch = Batch { features: &self.features, chains: &chains, splits: &self.splits, monitor };
        runner(batch, &|chain, split, all| assert!(outcome.lock().unwrap().insert((chain, split), all).is_none()))?;
        Ok(outcome.into_inner().unwrap())
    }

    fn fused(&self, form: Option<Shape>) -> Outcome {
        self.run(&Monitor::default(), |batch, deliver| super::run_as(batch, form, deliver)).unwrap()
    }

    fn stepwise(&self) -> Outcome {
        let all: Vec<usize> = (0..self.chains.len()).collect();
        self.run(&Monitor::default(), |batch, deliver| crate::stepwise::run(batch, &all, deliver)).unwrap()
    }

    /// A fit of its own for every candidate.
    fn separately(&self) -> Outcome {
        let predict = |steps: &[Operator], model, split: &Split| {
            let (mut train, mut new) = (self.features.take_rows(&split.train), self.features.take_rows(&split.predict));
            for step in steps.iter().chain([model]) {
                let fitted = fit(step, &train, &split.supervision)?;
                (train, new) = (fitted.apply(&train, None)?, fitted.apply(&new, None)?);
            }
            Ok(Matrix::clone(&new.joined()))
        };
        let mut outcome = Outcome::new();
        for (chain, (steps, models)) in self.chains.iter().enumerate() {
            for (at, split) in self.splits.iter().enumerate() {
                outcome.insert((chain, at), models.iter().map(|model| predict(steps, model, split)).collect());
            }
        }
        outcome
    }
}

/// The largest difference, relative to the expected value where that exceeds 1. NaN counts as largest.
fn gap(found: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let gaps = found.iter().zip(expected).map(|(found, expected)| ((found - expected) / expected.abs().max(1.0)).abs());
    gaps.max_by(f64::total_cmp).unwrap_or(0.0)
}

#[track_caller]
fn assert_agree(found: &Outcome, expected: &Outcome, tolerance: f64, context: &str) {
    assert!(found.keys().eq(expected.keys()), "{context}");
    for (member, models) in found {
        assert_eq!(models.len(), expected[member].len());
        for (model, pair) in models.iter().zip(&expected[member]).enumerate() {
            match pair {
                (Ok(found), Ok(expected)) => {
                    let gap = gap(found.values(), expected.values());
                    assert!(gap <= tolerance, "{context}: member {member:?}, model {model} is off by {gap:e}");
                }
                (found, expected) => assert_eq!(found, expected, "{context}: member {member:?}, model {model}"),
            }
        }
    }
}
