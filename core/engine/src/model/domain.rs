//! How far samples lie from the training data.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use outfold_data::{Arrays, Dataset, Features, Matrix, Result, reduce};

use super::{Model, Value, arrays};
use crate::bundle::damaged;
use crate::columns::Columns;
use crate::controller::Controller;
use crate::execute::{Roster, Rows, State, feature_nodes};
use crate::folds::samples_of;
use crate::graph::NodeId;

const OUTSIDE: &str = "outside_domain";

/// Hotelling's T² and the residual Q of a sample, each divided by its limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Distance {
    pub t2: f64,
    pub q: f64,
}

impl Distance {
    pub fn is_outside(self) -> bool {
        !(self.t2 <= 1.0 && self.q <= 1.0)
    }
}

/// The rows that reach the end of one branch's preprocessing.
pub struct Preprocessed {
    pub steps: String,
    pub rows: Vec<u32>,
    pub features: Features,
}

impl Model {
    /// For each of the samples: the mean over its rows, in the block of features where that row is furthest out.
    ///
    /// There are none if the training rows were too few, or if a host holds the features.
    pub fn distances(&self, dataset: &Dataset, samples: &[u32]) -> Result<Option<Vec<Distance>>> {
        let surveyed = || self.states.iter().enumerate().filter(|(_, state)| !state.domain.is_empty());
        if surveyed().next().is_none() || dataset.features.blocks.iter().any(|block| block.is_held()) {
            return Ok(None);
        }
        if samples.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let roster = Roster::new(dataset, &self.describe().reducer, &self.router)?;
        let rows = roster.predicted_rows(&samples_of(roster.cohort, samples.iter().copied()));
        let mut furthest = Matrix::zeros(roster.cohort.n_rows(), 2);
        for (node, state) in surveyed() {
            let Some(given) = self.rows_at(node, &dataset.features, &roster, &rows)? else { continue };
            for (block, domain) in &state.domain {
                let block = given.features.blocks.get(*block).ok_or_else(|| Arrays::inconsistent("domain"))?;
                let distances = self.router.diagnostics().distances(domain, &block.values)?;
                for (row, own) in given.cohort_rows().zip(distances.iter_rows()) {
                    let widen = |(most, &own): (&mut f64, &f64)| *most = own.min(f64::MAX).max(*most);
                    furthest.row_mut(row as usize).iter_mut().zip(own).for_each(widen);
                }
            }
        }
        let of_sample = |&sample: &u32| {
            let own = roster.cohort.rows_of(sample).filter(|row| rows.binary_search(row).is_ok());
            let mut mean = [0.0; 2];
            reduce::mean(own.map(|row| furthest.row(row as usize)), &mut mean);
            Distance { t2: mean[0], q: mean[1] }
        };
        Ok(Some(samples.iter().map(of_sample).collect()))
    }

    /// Some ascending rows as the models take them, before any projection: one entry for each branch that they reach.
    pub fn preprocessed(&self, dataset: &Dataset, rows: &[u32]) -> Result<Vec<Preprocessed>> {
        let roster = Roster::new(dataset, &self.describe().reducer, &self.router)?;
        let mut branches = Vec::new();
        for node in feature_nodes(&self.graph, self.router.diagnostics()) {
            let given = self.rows_at(node, &dataset.features, &roster, rows)?;
            if let Some(given) = given.filter(|given| !given.features.blocks.iter().any(|block| block.is_held())) {
                let (steps, rows) = (self.graph.describe(node), given.cohort_rows().collect());
                branches.push(Preprocessed { steps, rows, features: given.features });
            }
        }
        Ok(branches)
    }

    /// The rows that a node gives, unless none reach it.
    pub(super) fn rows_at(
        &self,
        node: NodeId,
        features: &Features,
        roster: &Roster,
        rows: &[u32],
    ) -> Result<Option<Rows>> {
        Ok(match self.output_of(node, features, roster, rows)? {
            Value::Rows(rows) if !rows.is_empty() => Some(rows),
            _ => None,
        })
    }
}

/// Adds `t2_ratio`, `q_ratio` and `outside_domain`.
pub(super) fn add_columns(columns: &mut Columns, distances: &[Distance]) {
    columns.numbers("t2_ratio", distances.iter().map(|distance| Some(distance.t2)));
    columns.numbers("q_ratio", distances.iter().map(|distance| Some(distance.q)));
    columns.flags(OUTSIDE, distances.iter().map(|distance| distance.is_outside()));
}

/// Counts the samples outside, if predictions end with those columns.
pub(super) fn note(predictions: &RecordBatch) -> Option<String> {
    // Without them, the last column may be that of a class in a prediction set.
    predictions.schema_ref().fields().last().filter(|field| field.name().trim_end_matches('_') == OUTSIDE)?;
    let (outside, all) = (predictions.columns().last()?.as_boolean_opt()?.true_count(), predictions.num_rows());
    (outside > 0).then(|| {
        format!(
            "Samples unlike the training data ({outside} of {all}) have `outside_domain` set. Doubt their predictions."
        )
    })
}

/// Every domain of a model as one safetensors file, with arrays called `<node>.<block>.<name>`.
pub(super) fn encode(states: &[State]) -> Result<Option<Vec<u8>>> {
    let mut all = Arrays::default();
    for (node, state) in states.iter().enumerate() {
        for (block, domain) in &state.domain {
            all.0.extend(domain.0.iter().map(|(name, matrix)| (format!("{node}.{block}.{name}"), matrix.clone())));
        }
    }
    (!all.0.is_empty()).then(|| arrays::encode(&all)).transpose()
}

pub(super) fn decode(bytes: &[u8], states: &mut [State]) -> Result<()> {
    for (key, matrix) in arrays::decode(bytes)?.0 {
        let mut parts = key.splitn(3, '.');
        let mut number = || parts.next()?.parse::<usize>().ok();
        let (Some(state), Some(block), Some(name)) =
            (number().and_then(|node| states.get_mut(node)), number(), parts.next())
        else {
            return Err(damaged(format_args!("its domain has the array `{key}`, which no node takes")));
        };
        state.domain.entry(block).or_default().0.insert(name.to_owned(), matrix);
    }
    Ok(())
}
