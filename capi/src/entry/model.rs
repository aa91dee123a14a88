//! Loading, saving and using a model.

use std::ffi::c_char;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use outfold_engine::metric::most_likely;
use outfold_engine::model::{Model, PredictOptions, explain};

use super::job::{self, AnyRun, OutfoldInput, OutfoldRun};
use super::runtime::OutfoldRuntime;
use crate::argument::{self, optional_document, place, places, slice};
use crate::arrow::stream_of;
use crate::guard::{OutfoldStatus, give, guard, invalid};
use crate::handle::{Handle, handle};
use crate::memory::{OutfoldBytes, json};
use crate::view::{Lent, OutfoldMatrixView};

/// An immutable fitted pipeline.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct OutfoldModel {
    pub id: u64,
}
handle!(OutfoldModel, "model", Model);

/// Reads and checks a model file. No code from it runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_model_load(
    runtime: OutfoldRuntime,
    path: *const c_char,
    out: *mut OutfoldModel,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe {
        give(out, error, || {
            let path = argument::path(path, "path")?;
            let runtime = runtime.or_built_in()?;
            runtime.drive(None, || Model::load(path, &runtime)).map(OutfoldModel::new)
        })
    }
}

/// As outfold_model_load, from the bytes of a model file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_model_from_bytes(
    runtime: OutfoldRuntime,
    bytes: *const u8,
    bytes_len: usize,
    out: *mut OutfoldModel,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe {
        give(out, error, || {
            let bytes = slice(bytes, bytes_len, "bytes")?;
            let runtime = runtime.or_built_in()?;
            runtime.drive(None, || Model::from_bytes(bytes, &runtime)).map(OutfoldModel::new)
        })
    }
}

/// Writes a model file, which is replaced whole or not at all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_model_save(
    model: OutfoldModel,
    path: *const c_char,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe { guard(error, || model.get()?.save(argument::path(path, "path")?)) }
}

/// The bytes of its model file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_model_to_bytes(
    model: OutfoldModel,
    out: *mut OutfoldBytes,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe { give(out, error, || model.get()?.to_bytes().map(OutfoldBytes::from)) }
}

/// A JSON object with the model's `origin`, the `input` that it takes and its `reducer`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_model_describe(
    model: OutfoldModel,
    out: *mut *mut c_char,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe { give(out, error, || json(model.get()?.describe())) }
}

/// Predicts each sample of some sources, matching columns by name and axis value.
///
/// `options` is a `predict_options` document, or NULL. Gives a stream of one record batch, and in `notes` a JSON array
/// of what the user should be told.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_model_predict(
    model: OutfoldModel,
    options: *const c_char,
    inputs: *const OutfoldInput,
    inputs_len: usize,
    out: *mut FFI_ArrowArrayStream,
    notes: *mut *mut c_char,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe {
        give(out, error, || {
            let inputs = job::inputs(inputs, inputs_len)?;
            if inputs.labels.is_some() || !inputs.test.is_empty() {
                return Err(invalid("each input of a prediction must be an OUTFOLD_SOURCE"));
            }
            let options: PredictOptions = optional_document(options, "options")?.unwrap_or_default();
            let (model, notes) = (model.get()?, place(notes, "notes")?);
            let predicted = match (&inputs.provided, &options.sample) {
                (None, _) => model.predict(&inputs.sources, Some(&options))?,
                (Some(data), None) => model.predict_provided(data, &options)?,
                (Some(_), Some(_)) => return Err(invalid("a provider's data takes no `sample`")),
            };
            notes.write(json(&predicted.notes)?);
            Ok(stream_of(predicted.table))
        })
    }
}

/// Predicts each row of a matrix whose columns are in the model's order. `threads` is 0 for one on each core.
///
/// Writes to `values`, row after row, a number for each target or a probability for each class. `classes` is NULL, or
/// for a classifier takes the index of each row's predicted class. Neither may overlap the view.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_model_predict_matrix(
    model: OutfoldModel,
    view: *const OutfoldMatrixView,
    threads: usize,
    values: *mut f64,
    values_len: usize,
    classes: *mut u32,
    classes_len: usize,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe {
        guard(error, || {
            let (model, lent) = (model.get()?, Lent::new(view)?);
            let (rows, width) = (lent.rows, model.width());
            if rows.checked_mul(width) != Some(values_len) {
                return Err(invalid(format!("the output has {values_len} places, for {rows} rows of {width} values")));
            }
            if classes_len != 0 && (classes_len != rows || model.describe().input.classes.is_none()) {
                return Err(invalid("`classes` is for a classifier, and has one place for each row"));
            }
            let (values, classes) = (places(values, values_len, "values")?, places(classes, classes_len, "classes")?);
            let threads = argument::threads(threads);
            if !lent.plain().map_or(Ok(false), |(cells, cols)| model.predict_quickly(cells, cols, threads, values))? {
                values.copy_from_slice(model.drive(threads, || model.predict_matrix(lent.matrix()?))?.values());
            }
            classes.iter_mut().zip(values.chunks(width)).for_each(|(class, row)| *class = most_likely(row) as u32);
            Ok(())
        })
    }
}

/// Starts to explain a model, and returns at once. Drive it with outfold_run_next.
///
/// `options` is an `explain_options` document, or NULL. The inputs are none, new data, or the training data with its
/// labels. The run's summary is an `explanation`, which lists its tables.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_model_explain(
    model: OutfoldModel,
    options: *const c_char,
    inputs: *const OutfoldInput,
    inputs_len: usize,
    out: *mut OutfoldRun,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe {
        give(out, error, || {
            let options = optional_document(options, "options")?.unwrap_or_default();
            let run = explain(model.get()?, options, job::inputs(inputs, inputs_len)?)?;
            Ok(OutfoldRun::new(AnyRun::Explain(run)))
        })
    }
}
