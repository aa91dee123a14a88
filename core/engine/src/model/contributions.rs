//! What each feature adds to a sample's prediction.

use std::ops::Range;

use arrow_array::RecordBatch;
use outfold_data::load::Columns as Layout;
use outfold_data::{Block, Category, Dataset, Error, Features, Matrix, Result, reduce};
use rayon::prelude::*;

use super::importance::in_order;
use super::{Model, Value};
use crate::bundle::damaged;
use crate::columns::Columns;
use crate::controller::Monitor;
use crate::execute::{Prediction, Roster};
use crate::folds::all_samples;
use crate::graph::Step;
use crate::progress::Meter;

/// The table's columns before those of the features.
pub const LEADING_COLUMNS: usize = 4;

/// Each block's column means over `rows`. Features that a host holds have none.
pub fn baseline(features: &Features, rows: &[u32]) -> Vec<Vec<f64>> {
    let means = |block: &Block| {
        let mut means = vec![0.0; if block.is_held() { 0 } else { block.values.cols() }];
        if !means.is_empty() {
            reduce::mean(rows.iter().map(|&row| block.values.row(row as usize)), &mut means);
        }
        means.into_iter().map(|mean| if mean.is_finite() { mean } else { 0.0 }).collect()
    };
    features.blocks.iter().map(means).collect()
}

/// One input feature, and the value that stands for its absence.
struct Feature {
    name: String,
    block: usize,
    /// A series has many.
    columns: Range<usize>,
    absent: f64,
}

/// Per feature: its name, and a row for each sample with a column for each output.
type Contributions = Vec<(String, Matrix)>;

impl Model {
    /// A row for each `listed` sample and each output: `sample`, `output`, `prediction`, `baseline`, then the features.
    pub(crate) fn contributions(
        &self,
        dataset: &Dataset,
        listed: &[u32],
        monitor: &Monitor,
        meter: &Meter,
    ) -> Result<RecordBatch> {
        let (predicted, contributions) = if listed.is_empty() {
            (Matrix::default(), Contributions::new())
        } else {
            let roster = Roster::new(dataset, &self.describe().reducer, &self.router)?;
            let rows = roster.predicted_rows(&all_samples(roster.cohort));
            let predict = |features: &Features| {
                monitor.check()?;
                Ok(roster.by_sample(&*self.predict_features(features, &roster, &rows)?)?.values)
            };
            let predicted = predict(&dataset.features)?;
            let contributions = match self.own_answer(&dataset.features, &roster, &rows)? {
                Some(contributions) => contributions,
                None => self.occlude(&dataset.features, &predicted, &predict, meter)?,
            };
            (predicted, contributions)
        };

        let outputs = self.outputs();
        let names = outputs.classes.unwrap_or(outputs.targets);
        let cells = || listed.iter().flat_map(|&sample| (0..names.len()).map(move |output| (sample as usize, output)));
        let unexplained = |(sample, output): (usize, usize)| {
            predicted.row(sample)[output] - contributions.iter().map(|(_, one)| one.row(sample)[output]).sum::<f64>()
        };
        let mut columns = Columns::default();
        columns.text("sample", cells().map(|(sample, _)| Some(&dataset.cohort.sample_ids[sample])));
        columns.text("output", cells().map(|(_, output)| Some(&names[output])));
        columns.numbers("prediction", cells().map(|(sample, output)| Some(predicted.row(sample)[output])));
        columns.numbers("baseline", cells().map(|cell| Some(unexplained(cell))));
        for (name, values) in &contributions {
            columns.numbers(name, cells().map(|(sample, output)| Some(values.row(sample)[output])));
        }
        Ok(columns.finish())
    }

    /// How much the prediction drops when each feature in turn is absent.
    fn occlude(
        &self,
        features: &Features,
        predicted: &Matrix,
        predict: &(dyn Fn(&Features) -> Result<Matrix> + Sync),
        meter: &Meter,
    ) -> Result<Contributions> {
        if features.blocks.iter().any(Block::is_held) || self.draft.baseline.iter().any(Vec::is_empty) {
            let message = "the features are with a host's provider, and the model does not explain itself";
            let hint = "Add EXPLAIN to the model's `supported_phases`, or train and explain on tables.";
            return Err(Error::new(Category::Replay, "explain_unsupported", message, hint));
        }
        let all = self.features(features)?;
        meter.expect(all.len() as u64);
        let contribution = |Feature { name, block, columns, absent }: Feature| {
            let mut without = features.clone();
            let values = std::sync::Arc::make_mut(&mut without.blocks[block].values);
            (0..values.rows()).for_each(|row| values.row_mut(row)[columns.clone()].fill(absent));
            let mut change = predict(&without).map_err(|error| error.at(format_args!("without `{name}`")))?;
            change.values_mut().iter_mut().zip(predicted.values()).for_each(|(cell, with)| *cell = with - *cell);
            meter.advance();
            Ok((name, change))
        };
        in_order(all.into_par_iter().map(contribution))
    }

    fn features(&self, given: &Features) -> Result<Vec<Feature>> {
        let input = &self.describe().input;
        let mut features = Vec::new();
        for (block, (schema, means)) in input.blocks().zip(&self.draft.baseline).enumerate() {
            let names = self.input_names(schema);
            let is_series = matches!(schema.columns, Layout::Series { .. });
            if !is_series && means.len() != names.len() {
                return Err(damaged(format_args!("its baseline does not fit `{}`", schema.id)));
            }
            features.extend(names.into_iter().enumerate().map(|(at, name)| {
                let (columns, absent) = match &schema.columns {
                    Layout::Series { .. } => (0..given.blocks[block].values.cols(), f64::NAN),
                    Layout::Table { columns } if columns[at].categories.is_some() => (at..at + 1, f64::NAN),
                    _ => (at..at + 1, means[at]),
                };
                Feature { name, block, columns, absent }
            }));
        }
        Ok(features)
    }

    /// The last model's own explanation of its inputs, averaged over each sample's rows.
    fn own_answer(&self, features: &Features, roster: &Roster, rows: &[u32]) -> Result<Option<Contributions>> {
        let last = self.graph.nodes.len() - 1;
        // Behind steps on the targets, its answer would be in other units than the prediction.
        let (Step::Model { .. }, [model]) = (&self.graph.nodes[last].step, &self.states[last].fitted[..]) else {
            return Ok(None);
        };
        let source = self.graph.nodes[last].inputs[0];
        let Value::Rows(given) = self.output_of(source, features, roster, rows)? else { return Ok(None) };
        let Some(values) = model.explain(&given.features).transpose()? else { return Ok(None) };

        let (width, count) = (self.width(), values.cols() / self.width());
        let is_held = given.features.blocks.iter().any(Block::is_held);
        if values.cols() != width * if is_held { count } else { given.features.cols() } {
            let message = format!("the model explained {} outputs with {} columns", width, values.cols());
            let hint = "Give a column for each input feature, for each output in turn.";
            return Err(Error::new(Category::Controller, "explanation_shape", message, hint));
        }
        let input = &self.describe().input;
        let names: Vec<String> = if source == 0 && count == input.n_features() {
            input.blocks().flat_map(|block| self.input_names(block)).collect()
        } else {
            (1..=count).map(|at| format!("input_{at}")).collect()
        };
        let by_sample = mean_by_sample(roster, &Prediction { rows: given.cohort_rows().collect(), values });
        let of_feature = |(at, name)| {
            (
                name,
                Matrix::from_fn(by_sample.rows(), width, |sample, output| by_sample.row(sample)[output * count + at]),
            )
        };
        Ok(Some(names.into_iter().enumerate().map(of_feature).collect()))
    }
}

fn mean_by_sample(roster: &Roster, explained: &Prediction) -> Matrix {
    Matrix::fill_rows(roster.cohort.n_samples(), explained.values.cols(), |sample, out| {
        let rows = roster.cohort.rows_of(sample as u32);
        let [start, end] = [rows.start, rows.end].map(|edge| explained.rows.partition_point(|&row| row < edge));
        reduce::mean((start..end).map(|row| explained.values.row(row)), out);
    })
}
