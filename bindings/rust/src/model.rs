use std::num::NonZero;
use std::path::Path;

use arrow_array::RecordBatch;
use outfold_sys as sys;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::abi::{self, Owned};
use crate::job::with_inputs;
use crate::{Input, MatrixView, Result, Run, Runtime};

/// An immutable fitted pipeline, which threads may share.
#[derive(Debug)]
pub struct Model {
    handle: Owned,
    outputs: Outputs,
}

/// What a model predicts.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Outputs {
    pub targets: Vec<String>,
    /// A classifier's labels, in the order of its probabilities.
    pub classes: Option<Vec<String>>,
}

impl Outputs {
    /// The number of values for each row: one for each target, or for each class.
    pub fn width(&self) -> usize {
        self.classes.as_ref().unwrap_or(&self.targets).len()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Predicted {
    /// `sample`, then `<target>_pred` for each target, then the probability of each class.
    pub table: RecordBatch,
    /// What the user should be told, such as the samples that a source lacks.
    pub notes: Vec<String>,
}

impl Runtime {
    /// As [`Model::load`], for a model that may use this runtime's operators.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Model> {
        let path = abi::path(path)?;
        abi::get(|out, error| unsafe { sys::outfold_model_load(self.raw(), path.as_ptr(), out, error) })
            .and_then(Model::own)
    }

    pub fn load_bytes(&self, bytes: &[u8]) -> Result<Model> {
        abi::get(|out, error| unsafe {
            sys::outfold_model_from_bytes(self.raw(), bytes.as_ptr(), bytes.len(), out, error)
        })
        .and_then(Model::own)
    }
}

impl Model {
    /// Reads and checks a model file. No code from it runs.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Runtime::default().load(path)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Runtime::default().load_bytes(bytes)
    }

    /// The file is replaced whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = abi::path(path)?;
        abi::call(|error| unsafe { sys::outfold_model_save(self.raw(), path.as_ptr(), error) })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        abi::get_bytes(|out, error| unsafe { sys::outfold_model_to_bytes(self.raw(), out, error) })
    }

    /// The `bundle` document: the manifest of its file.
    pub fn bundle(&self) -> Result<Value> {
        abi::get_json(|out, error| unsafe { sys::outfold_model_bundle(self.raw(), out, error) })
    }

    /// Its `origin`, the `input` that it takes and its `reducer`.
    pub fn describe(&self) -> Result<Value> {
        abi::get_json(|out, error| unsafe { sys::outfold_model_describe(self.raw(), out, error) })
    }

    pub fn outputs(&self) -> &Outputs {
        &self.outputs
    }

    /// Predicts each sample. `options` is a `predict_options` document, or `()` for the defaults.
    pub fn predict(&self, sources: &[Input], options: impl Serialize) -> Result<Predicted> {
        let (options, mut notes) = (abi::json(options)?, std::ptr::null_mut());
        let table = with_inputs(sources, |raw| {
            abi::get_batch(|out, error| unsafe {
                sys::outfold_model_predict(
                    self.raw(),
                    options.as_ptr(),
                    raw.as_ptr(),
                    raw.len(),
                    out,
                    &mut notes,
                    error,
                )
            })
        });
        // SAFETY: it is still null, or the call wrote it.
        let notes = unsafe { abi::take_json(notes) };
        Ok(Predicted { table: table?, notes: notes? })
    }

    /// Predicts each row, and gives the [`Outputs::width`] values of each, row after row.
    pub fn predict_matrix(&self, features: MatrixView, threads: Option<NonZero<usize>>) -> Result<Vec<f64>> {
        let mut values = vec![0.0; features.checked_rows() * self.outputs.width()];
        self.predict_into(features, threads, &mut values, &mut []).map(|()| values)
    }

    /// As [`predict_matrix`](Self::predict_matrix), into the caller's buffers.
    ///
    /// `classes` is empty, or for a classifier takes the index of each row's predicted class.
    pub fn predict_into(
        &self,
        features: MatrixView,
        threads: Option<NonZero<usize>>,
        values: &mut [f64],
        classes: &mut [u32],
    ) -> Result<()> {
        let (threads, values_len, classes_len) = (abi::threads(threads), values.len(), classes.len());
        let (values, classes) = (values.as_mut_ptr(), classes.as_mut_ptr());
        abi::call(|error| unsafe {
            sys::outfold_model_predict_matrix(
                self.raw(),
                &features.0,
                threads,
                values,
                values_len,
                classes,
                classes_len,
                error,
            )
        })
    }

    /// Starts to explain it, and returns at once. The run's summary lists its `tables`.
    pub fn explain(&self, inputs: &[Input], options: impl Serialize) -> Result<Run> {
        let options = abi::json(options)?;
        let run = with_inputs(inputs, |raw| {
            abi::get(|out, error| unsafe {
                sys::outfold_model_explain(self.raw(), options.as_ptr(), raw.as_ptr(), raw.len(), out, error)
            })
        });
        run.map(Run::own)
    }

    pub(crate) fn own(raw: sys::OutfoldModel) -> Result<Self> {
        #[derive(Deserialize)]
        struct Description {
            input: Outputs,
        }
        let handle = Owned(raw.id);
        let Description { input } =
            abi::get_json(|out, error| unsafe { sys::outfold_model_describe(raw, out, error) })?;
        Ok(Self { handle, outputs: input })
    }

    fn raw(&self) -> sys::OutfoldModel {
        sys::OutfoldModel { id: self.handle.0 }
    }
}
