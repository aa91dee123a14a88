//! `outfold._native`: the safe wrapper as plain functions over opaque handles. The package's classes wrap them.
//!
//! Every call that may take time lets go of the GIL. Their signatures are in `outfold/_native.pyi`.

mod array;
mod batch;
mod convert;
mod data;
mod handle;
mod hosts;
mod model;
mod request;
mod search;
mod tensor;

use std::ffi::OsString;

use pyo3::prelude::*;

#[pyfunction]
fn version() -> &'static str {
    outfold::version()
}

#[pyfunction]
fn abi_version() -> u32 {
    outfold::abi_version()
}

/// The number of native objects in this process that are not yet released.
#[pyfunction]
fn live_handles() -> usize {
    outfold::live_handles()
}

#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| outfold_cli::main(arguments))
}

#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::{
        abi_version,
        batch::Batch,
        command,
        data::{
            adapter_store_materialize, adapter_store_new, adapter_store_register, adapter_store_release,
            adapters_apply, adapters_fit, adapters_load, adapters_save, collate, contract_list, contract_schema,
            contract_validate, data_bindings, data_plan, data_view, fuse, join_oof, prediction_table,
            prediction_tensor, provider_manifests, provider_materialize, provider_new, reduce, select, view_collate,
            view_features, view_identity, view_target, view_targets,
        },
        handle::Handle,
        hosts::{runtime_new, table_from_provider},
        live_handles,
        model::{
            model_bundle, model_describe, model_explain, model_from_bytes, model_load, model_predict,
            model_predict_array, model_predict_file, model_save, model_to_bytes,
        },
        request::{request_complete, request_serve, request_tasks},
        search::{
            export_provenance, inspect, plan, replay_start, run_cancel, run_model, run_next, run_report, run_start,
            run_summary, run_table, table_from_batch, table_from_matrix, table_read, table_to_batch,
        },
        tensor::Tensor,
        version,
    };
}
