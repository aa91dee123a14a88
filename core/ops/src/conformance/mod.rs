//! Tests that run over the whole registry, so a new operator needs none of its own to be covered.

mod contract;
mod folded;
mod hard_problems;
mod large_problems;
mod manual;
mod references;

use std::collections::BTreeMap;

use outfold_data::{Block, Features, Matrix, Result};
use outfold_engine::controller::{
    Batch, Chain, Controller, Fit, Fitted, Monitor, Operator, Params, Split, Supervision, fit_seed,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Builtin;

fn lines<T: DeserializeOwned>(text: &str) -> Vec<T> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn resolve(name: &str, params: Value) -> Operator {
    let params: Params = serde_json::from_value(params).unwrap();
    Builtin.resolve(name, &params).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// The first `train` rows are fitted, and the rest are new.
#[derive(Default, Deserialize)]
struct Data {
    name: String,
    train: usize,
    x: Vec<Vec<f64>>,
    axis: Option<Vec<f64>>,
    targets: Vec<Vec<f64>>,
    classes: BTreeMap<String, Vec<f64>>,
    weights: Vec<f64>,
    kennard_stone: Vec<u32>,
    spxy: Vec<u32>,
}

impl Data {
    fn named(name: &str) -> Self {
        if name != "tecator" {
            let all: Vec<Self> = lines(include_str!("../../references/data.jsonl"));
            return all.into_iter().find(|data| data.name == name).unwrap();
        }
        let mut rows = include_str!("../../../../examples/tecator/tecator.csv").lines().map(|line| line.split(','));
        let fat = rows.next().unwrap().position(|header| header == "fat").unwrap();
        let rows = rows.map(|cells| cells.map(|cell| cell.parse().unwrap()).collect::<Vec<f64>>());
        let (x, targets) = rows.map(|row| (row[..100].to_vec(), vec![row[fat]])).unzip();
        Self { train: 172, x, targets, ..Self::default() }
    }

    /// `target` is `first`, `all`, or the name of some classes.
    fn problem(&self, target: &str, weighted: bool) -> Problem {
        let x = Block::new("x", Matrix::from_rows(self.x[0].len(), &self.x));
        let classes = self.classes.get(target);
        let targets = Matrix::from_rows(self.targets[0].len(), &self.targets[..self.train]);
        let targets = match classes {
            Some(classes) => Matrix::column_vector(classes[..self.train].to_vec()),
            None if target == "all" => targets,
            None => targets.take_columns(&[0]),
        };
        let classes = classes.map(|classes| classes.iter().copied().fold(0.0, f64::max) as usize + 1);
        Problem {
            features: Features { blocks: vec![Block { axis: self.axis.clone().map(Into::into), ..x }] },
            supervision: Supervision {
                targets,
                classes,
                weights: weighted.then(|| self.weights[..self.train].to_vec()),
                units: Vec::new(),
            },
        }
    }
}

/// The leading rows have labels and are fitted. The rest are new.
#[derive(Clone)]
struct Problem {
    features: Features,
    supervision: Supervision,
}

impl Problem {
    fn split(&self) -> Split {
        let (train, all) = (self.supervision.targets.rows() as u32, self.features.rows() as u32);
        let supervision = self.supervision.clone();
        Split { train: (0..train).collect(), supervision, predict: (train..all).collect(), training_set: 0, seed: 1 }
    }

    fn training_rows(&self) -> Features {
        self.features.take_rows(&self.split().train)
    }

    fn new_rows(&self) -> Features {
        self.features.take_rows(&self.split().predict)
    }

    fn fit(&self, operator: &Operator) -> Result<Box<dyn Fitted>> {
        let (features, monitor) = (&self.training_rows(), &Monitor::default());
        Builtin.fit(Fit {
            operator,
            features,
            supervision: &self.supervision,
            seed: fit_seed(0, 1),
            place: Default::default(),
            monitor,
        })
    }

    /// The output for the training rows.
    fn apply(&self, fitted: &dyn Fitted) -> Result<Matrix> {
        Ok(Matrix::clone(&fitted.apply(&self.training_rows(), Some(&self.supervision.targets))?.joined()))
    }

    fn predict(&self, operator: &Operator) -> Result<Matrix> {
        Ok(Matrix::clone(&self.fit(operator)?.apply(&self.new_rows(), None)?.joined()))
    }

    /// What one batch predicts for the new rows, chain by chain and model by model.
    fn batch(&self, chains: &[Chain]) -> Vec<Result<Matrix>> {
        let delivered = std::sync::Mutex::new(BTreeMap::new());
        let batch = Batch { features: &self.features, chains, splits: &[self.split()], monitor: &Monitor::default() };
        Builtin.invoke_batch(batch, &|chain, _, each| drop(delivered.lock().unwrap().insert(chain, each))).unwrap();
        delivered.into_inner().unwrap().into_values().flatten().collect()
    }
}

/// The largest difference, relative to the expected value where that exceeds 1.
fn gap(found: &[f64], expected: &[f64]) -> f64 {
    let gaps = found.iter().zip(expected).map(|(found, expected)| (found - expected).abs() / expected.abs().max(1.0));
    if found.len() == expected.len() { gaps.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0) } else { f64::INFINITY }
}
