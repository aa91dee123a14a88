//! What the engine knows of each row: its sample, its labels, and how its predictions combine.

use outfold_data::{Cohort, Dataset, Error, Matrix, Reducer, ReducerKind, Result, Targets};

use super::rows::Prediction;
use crate::controller::{Params, Supervision};
use crate::folds::Samples;
use crate::host::{OperatorKind, Router, Service};
use crate::progress::Phase;

pub struct Roster<'a> {
    pub cohort: &'a Cohort,
    targets: Option<&'a Targets>,
    pub sample_of_row: Vec<u32>,
    reducer: &'a Reducer,
    /// Per row, for a reducer that weighs them.
    reducer_weights: Option<Vec<f64>>,
    /// For a custom reducer.
    aggregator: Option<Service>,
}

/// Predictions for samples, which ascend.
pub struct SamplePrediction {
    pub samples: Vec<u32>,
    pub values: Matrix,
}

impl<'a> Roster<'a> {
    pub fn new(dataset: &'a Dataset, reducer: &'a Reducer, router: &Router) -> Result<Self> {
        let cohort = &dataset.cohort;
        let sample_of_row = cohort.sample_of_each_row();
        let weights = |column: &str| {
            let weight = |(row, &sample): (usize, &u32)| {
                let cell = cohort.metadata.get(column).map_or("", |cells| cells.name_of(row));
                cell.parse().map_err(|_| {
                    let id = &cohort.sample_ids[sample as usize];
                    let message = format!("the weight `{column}` of sample `{id}` is `{cell}`, not a number");
                    Error::data("invalid_weight", message, "Give every row a weight of 0 or more.")
                })
            };
            sample_of_row.iter().enumerate().map(weight).collect::<Result<Vec<f64>>>()
        };
        let reducer_weights = reducer.weight_column().map(weights).transpose()?;
        let phase = if dataset.targets.is_some() { Phase::FitCv } else { Phase::Predict };
        let service = |id: &str| router.service(OperatorKind::Aggregator, id, &Params::new(), phase, 0);
        let aggregator = reducer.custom_reducer_id.as_deref().map(service).transpose()?;
        Ok(Self { cohort, targets: dataset.targets.as_ref(), sample_of_row, reducer, reducer_weights, aggregator })
    }

    pub fn targets(&self) -> &'a Targets {
        self.targets.expect("only labelled data is fitted or scored")
    }

    /// The number of columns in a prediction.
    pub fn width(&self) -> usize {
        self.targets().classes.as_ref().map_or(self.targets().names.len(), Vec::len)
    }

    pub fn id_of_row(&self, row: u32) -> &'a str {
        &self.cohort.sample_ids[self.sample_of_row[row as usize] as usize]
    }

    pub fn training_rows(&self, samples: &Samples) -> Vec<u32> {
        self.rows_without(samples, self.cohort.excluded.as_deref())
    }

    pub fn predicted_rows(&self, samples: &Samples) -> Vec<u32> {
        self.rows_without(samples, self.cohort.augmented.as_deref())
    }

    fn rows_without(&self, samples: &Samples, flagged: Option<&[bool]>) -> Vec<u32> {
        let rows = samples.ones().flat_map(|sample| self.cohort.rows_of(sample as u32));
        rows.filter(|&row| flagged.is_none_or(|flagged| !flagged[row as usize])).collect()
    }

    pub fn supervision(&self, rows: impl Iterator<Item = u32> + Clone) -> Supervision {
        let targets = self.targets();
        let of_rows = rows.clone().map(|row| targets.values.row(self.sample_of_row[row as usize] as usize));
        Supervision {
            targets: Matrix::from_rows(targets.values.cols(), of_rows),
            classes: targets.classes.as_ref().map(Vec::len),
            units: rows.clone().map(|row| self.cohort.units[self.sample_of_row[row as usize] as usize]).collect(),
            weights: self.cohort.weights.as_ref().map(|weights| rows.map(|row| weights[row as usize]).collect()),
        }
    }

    /// Combines the rows of each sample.
    pub fn by_sample(&self, prediction: &Prediction) -> Result<SamplePrediction> {
        let sample = |row: &u32| self.sample_of_row[*row as usize];
        let runs = prediction.rows.chunk_by(|a, b| sample(a) == sample(b));
        let (samples, sizes): (Vec<u32>, Vec<usize>) = runs.map(|rows| (sample(&rows[0]), rows.len())).unzip();
        let weights =
            self.reducer_weights.as_ref().map(|all| prediction.rows.iter().map(|&row| all[row as usize]).collect());
        let values =
            self.reduce(&prediction.values, sizes.into_iter(), weights, |row| sample(&prediction.rows[row]))?;
        Ok(SamplePrediction { samples, values })
    }

    /// Combines runs of samples, of these sizes, into a prediction for each target or group.
    pub fn combine_samples(
        &self,
        samples: &[u32],
        values: &Matrix,
        sizes: impl ExactSizeIterator<Item = usize>,
    ) -> Result<Matrix> {
        let total = |all: &Vec<f64>, sample: u32| self.cohort.rows_of(sample).map(|row| all[row as usize]).sum();
        let weights =
            self.reducer_weights.as_ref().map(|all| samples.iter().map(|&sample| total(all, sample)).collect());
        self.reduce(values, sizes, weights, |row| samples[row])
    }

    /// A row for each run of rows.
    fn reduce(
        &self,
        values: &Matrix,
        sizes: impl ExactSizeIterator<Item = usize>,
        weights: Option<Vec<f64>>,
        sample_of: impl Fn(usize) -> u32,
    ) -> Result<Matrix> {
        let width = values.cols();
        if let Some(aggregator) = self.aggregator.as_ref().filter(|_| values.rows() > 0) {
            let units = sizes.zip(0..).flat_map(|(size, unit)| std::iter::repeat_n(unit, size));
            return aggregator.aggregate(values.clone(), units.collect());
        }
        let (mut reduced, mut start) = (Matrix::zeros(sizes.len(), width), 0);
        let is_mean = self.reducer.reducer == ReducerKind::Mean;
        for (unit, size) in sizes.enumerate() {
            let (rows, out) = (&values.values()[start * width..][..size * width], reduced.row_mut(unit));
            // This loop runs for every sample of every candidate, and predictions have no gaps to skip.
            if is_mean {
                for (column, mean) in out.iter_mut().enumerate() {
                    *mean = (0..size).map(|row| rows[row * width + column]).sum::<f64>() / size as f64;
                }
            } else {
                let result =
                    self.reducer.reduce(rows, width, weights.as_ref().map(|weights| &weights[start..][..size]), out);
                result.map_err(|error| {
                    error.at(format_args!("sample `{}`", self.cohort.sample_ids[sample_of(start) as usize]))
                })?;
            }
            start += size;
        }
        Ok(reduced)
    }
}
