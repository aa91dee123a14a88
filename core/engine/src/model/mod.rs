//! The refitted winner, ready to predict.

mod arrays;
mod compiled;
mod contributions;
mod domain;
mod explain;
mod file;
mod importance;
mod interval;
mod profile;
mod refit;
mod streamed;

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use arrow_array::RecordBatch;
use outfold_data::{
    Allowance, Dataset, Error, Features, Input, InputSchema, Inputs, Matrix, NewData, Provided, Reducer, Result, Table,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::compiled::Compiled;
pub use self::compiled::{Cells, LinearTail};
pub use self::domain::{Distance, Preprocessed};
pub use self::explain::{ExplainOptions, Explained, Explanation, Method, explain};
pub(crate) use self::file::resolve_graph;
pub use self::interval::Calibration;
pub use self::profile::Profile;
pub(crate) use self::refit::{refit, training_data, training_design};
use crate::bundle::{Archive, Bundle};
use crate::cache::Predictions;
use crate::columns::{Columns, Outputs};
use crate::execute::{Prediction, Roster, Rows, State, Walk, check_complete, pass, pass_stack, predict};
use crate::folds::{Samples, all_samples};
use crate::graph::{Graph, NodeId, Step};
use crate::host::{Capability, Router, gate, provided};
use crate::job::Job;
use crate::search::Fingerprints;

/// The run that a model came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    pub pipeline: String,
    pub variant: String,
    pub metric: String,
    pub cv_score: Option<f64>,
    pub nested_score: Option<f64>,
    pub seed: u64,
    /// The leakage rules that the run overrode.
    pub allowed: Vec<Allowance>,
    pub fingerprints: Fingerprints,
}

/// What a model takes, what it gives and where it came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub origin: Origin,
    pub input: InputSchema,
    pub reducer: Reducer,
}

/// Safe to share between threads.
pub struct Model {
    /// Until the model is first saved, this lists no fitted state and has no id.
    draft: Bundle,
    /// Saving may ask hosts for their state, so it happens only on demand, and once.
    archive: OnceLock<Arc<Archive>>,
    /// Its last node gives the predictions.
    graph: Graph,
    /// Per node.
    states: Vec<State>,
    router: Arc<Router>,
    allow_code: bool,
    compiled: Option<Compiled>,
}

/// How to predict from tables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PredictOptions {
    /// The column of sample ids, if it is not the training data's.
    pub sample: Option<String>,
    /// Adds intervals, or for classes sets, that hold the truth for this share of samples, such as 0.9.
    pub interval: Option<f64>,
    /// Whether to flag the samples that are unlike the training data. The default is on.
    pub domain: Option<bool>,
    /// The file of a lone source, in place of any input. It is read a part at a time, so it may exceed the memory.
    pub file: Option<PathBuf>,
    /// About the most that reading a `file` takes, beside the predictions. The default is 256.
    pub memory_mb: Option<NonZero<usize>>,
    /// The default is one for each core. It never changes a result.
    pub threads: Option<usize>,
}

pub struct Predicted {
    /// `sample`, then `<target>_pred` for each target, then the probability of each class, any intervals, and the
    /// domain flags.
    pub table: RecordBatch,
    pub notes: Vec<String>,
}

#[derive(Clone)]
enum Value {
    Rows(Rows),
    Prediction(Arc<Prediction>),
}

impl Model {
    /// The winner of a search, refitted on `trained_on`.
    pub(crate) fn new(
        job: &Job,
        roster: &Roster,
        trained_on: &Samples,
        graph: Graph,
        states: Vec<State>,
        caches: &[Predictions],
        origin: Origin,
    ) -> Self {
        let description = Description { origin, input: job.data.schema.clone(), reducer: job.settings.reducer.clone() };
        let baseline = contributions::baseline(&job.data.dataset.features, &roster.training_rows(trained_on));
        let draft = Bundle::draft(job, description, &graph, baseline, caches);
        Self::fitted(draft, graph, states, job.router.clone(), job.runtime.allow_code)
    }

    pub(crate) fn fitted(
        draft: Bundle,
        graph: Graph,
        states: Vec<State>,
        router: Arc<Router>,
        allow_code: bool,
    ) -> Self {
        let model = Self { draft, archive: OnceLock::new(), graph, states, router, allow_code, compiled: None };
        Self { compiled: Compiled::of(&model), ..model }
    }

    #[must_use]
    pub(crate) fn calibrated(mut self, calibration: Option<Calibration>) -> Self {
        self.draft.calibration = calibration;
        self
    }

    pub fn describe(&self) -> &Description {
        &self.draft.model
    }

    /// Of the training data's features, targets and roles.
    pub fn data_fingerprint(&self) -> String {
        self.draft.data_requirement.fingerprint()
    }

    /// The number of columns that [`predict_matrix`](Self::predict_matrix) gives.
    pub fn width(&self) -> usize {
        let outputs = self.outputs();
        outputs.classes.map_or(outputs.targets.len(), <[String]>::len)
    }

    /// Predicts a row for each sample, or for each input row where there is no sample column.
    pub fn predict(&self, sources: &[Input], options: Option<&PredictOptions>) -> Result<Predicted> {
        let options = &options.cloned().unwrap_or_default();
        self.drive(options.threads, || match (&options.file, sources) {
            (None, _) => self.predicted(self.read(sources, options.sample.as_deref())?, options),
            (Some(file), []) => self.predict_file(file, options),
            (Some(_), _) => Err(beside_inputs()),
        })
    }

    /// Predicts each sample of a host's data. Its features stay there if every operator can read them there.
    pub fn predict_provided(&self, data: &Arc<Provided>, options: &PredictOptions) -> Result<Predicted> {
        if options.file.is_some() {
            return Err(beside_inputs());
        }
        gate::drive(true, options.threads, || self.predicted(self.load_provided(data)?, options))
    }

    pub(crate) fn read(&self, sources: &[Input], sample: Option<&str>) -> Result<NewData> {
        outfold_data::load_new(&self.describe().input, sources, sample)
    }

    pub(crate) fn read_inputs(&self, inputs: &Inputs, sample: Option<&str>) -> Result<NewData> {
        inputs.provided.as_ref().map_or_else(|| self.read(&inputs.sources, sample), |data| self.load_provided(data))
    }

    fn load_provided(&self, data: &Arc<Provided>) -> Result<NewData> {
        let held =
            self.draft.adapters.is_empty() && self.router.all_hosted_with(&self.graph, Capability::HoldsFeatures);
        provided::load_new(data, &self.describe().input, held)
    }

    pub(crate) fn is_hosted(&self) -> bool {
        self.router.has_hosts()
    }

    /// Runs `work` off this thread, which meanwhile makes any calls into the model's hosts.
    pub fn drive<T: Send>(&self, threads: Option<usize>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        gate::drive(self.router.has_hosts(), threads, work)
    }

    pub(crate) fn predicted(&self, data: NewData, options: &PredictOptions) -> Result<Predicted> {
        let table = self.predict_table(&data, options)?;
        Ok(self.noted(table, data.notes, data.dataset.cohort.n_rows(), data.sample))
    }

    /// Adds to the notes from reading so many rows, whose samples a column may have named.
    fn noted(&self, table: RecordBatch, notes: Vec<String>, rows: usize, sample: Option<String>) -> Predicted {
        let (samples, plural) = (table.num_rows(), if table.num_rows() == 1 { "" } else { "s" });
        let repeats = sample.filter(|_| samples < rows).map(|sample| {
            format!("{rows} rows make {samples} sample{plural}: rows that share a `{sample}` get one prediction.")
        });
        let notes = self.notes().into_iter().chain(notes).chain(repeats).chain(domain::note(&table)).collect();
        Predicted { table, notes }
    }

    fn predict_table(&self, data: &NewData, options: &PredictOptions) -> Result<RecordBatch> {
        let bounds = options.interval.map(|level| self.error_bounds(level)).transpose()?;
        let values = self.predict_listed(data)?;
        let mut columns = Columns::default();
        columns
            .text("sample", data.listing.iter().map(|&sample| Some(&data.dataset.cohort.sample_ids[sample as usize])));
        let rows: Vec<_> = values.iter_rows().map(Some).collect();
        (0..self.outputs().targets.len()).for_each(|target| columns.predictions(self.outputs(), target, &rows));
        bounds.iter().for_each(|bounds| self.add_intervals(&mut columns, &values, bounds));
        let flagged = (options.domain != Some(false)).then(|| self.distances(&data.dataset, &data.listing));
        flagged.transpose()?.flatten().iter().for_each(|distances| domain::add_columns(&mut columns, distances));
        Ok(columns.finish())
    }

    /// Tells of hosts whose version is not the one that fitted the model.
    pub fn notes(&self) -> Vec<String> {
        let fitted_by = self.archive.get().map(|archive| &archive.bundle);
        fitted_by.map_or_else(Vec::new, |bundle| bundle.version_notes(&self.router))
    }

    /// Predicts each row of a bare array: a column for each target, or a probability for each class.
    pub fn predict_matrix(&self, features: Matrix) -> Result<Matrix> {
        let source = Input { name: None, table: Arc::new(Table::from_matrix("the array", features, None)?) };
        self.drive(None, || self.predict_listed(&self.read(&[source], None)?))
    }

    fn outputs(&self) -> Outputs<'_> {
        let input = &self.describe().input;
        Outputs { targets: &input.targets, classes: input.classes.as_deref() }
    }

    fn predict_listed(&self, data: &NewData) -> Result<Matrix> {
        if data.listing.is_empty() {
            return Ok(Matrix::zeros(0, self.width()));
        }
        let roster = Roster::new(&data.dataset, &self.describe().reducer, &self.router)?;
        let by_row = self.predict_rows(&data.dataset, &roster, &all_samples(roster.cohort))?;
        Ok(roster.by_sample(&by_row)?.values.take_rows(&data.listing))
    }

    pub(crate) fn predict_rows(
        &self,
        dataset: &Dataset,
        roster: &Roster,
        samples: &Samples,
    ) -> Result<Arc<Prediction>> {
        self.predict_features(&dataset.features, roster, &roster.predicted_rows(samples))
    }

    fn predict_features(&self, features: &Features, roster: &Roster, rows: &[u32]) -> Result<Arc<Prediction>> {
        let node = self.compiled.as_ref().map_or(self.graph.nodes.len() - 1, Compiled::input);
        let prediction = match (self.output_of(node, features, roster, rows)?, &self.compiled) {
            (Value::Prediction(prediction), _) => prediction,
            (Value::Rows(rows), Some(compiled)) => Arc::new(compiled.predict(&rows)?),
            (Value::Rows(_), None) => return Err(Error::internal("a model's graph ends without a model")),
        };
        check_complete(roster, &prediction, rows).map(|()| prediction)
    }

    fn output_of(&self, output: NodeId, features: &Features, roster: &Roster, rows: &[u32]) -> Result<Value> {
        let inputs: Vec<Vec<NodeId>> = self
            .graph
            .nodes
            .iter()
            .zip(&self.states)
            .map(|(node, state)| match node.step {
                Step::Stack { .. } => {
                    [node.inputs[0]].into_iter().chain(state.kept.iter().map(|&base| node.inputs[1 + base])).collect()
                }
                _ => node.inputs.clone(),
            })
            .collect();
        let mut compute = |node: NodeId, inputs: Vec<Value>| {
            let (mut data, mut predictions) = (Vec::new(), Vec::new());
            for input in inputs {
                match input {
                    Value::Rows(rows) => data.push(rows),
                    Value::Prediction(prediction) => predictions.push(prediction),
                }
            }
            let state = &self.states[node];
            Ok(match &self.graph.nodes[node].step {
                Step::Input => {
                    Value::Rows(pass(&self.graph, roster, &Step::Input, state, &[Rows::select(features, rows)])?)
                }
                Step::Model { .. } => Value::Prediction(Arc::new(predict(state, &data[0], self.width())?)),
                Step::Stack { with_features, .. } => {
                    Value::Rows(pass_stack(roster, &data[0], &predictions, *with_features)?)
                }
                Step::Concat if data.is_empty() => Value::Prediction(Arc::new(Prediction::concat(&predictions)?)),
                step => Value::Rows(pass(&self.graph, roster, step, state, &data)?),
            })
        };
        Walk::new([output], &|node| &inputs[node]).get(output, &mut compute)
    }
}

fn beside_inputs() -> Error {
    Error::validation("invalid_option", "`file` is given beside other inputs", "Give one or the other.")
}
