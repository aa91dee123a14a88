//! The lower layer: contracts, providers, views, fitted adapters and single steps.

use outfold::steps::{self, Order};
use outfold::{AdapterStore, Adapters, Buffer, Data, MatrixView, Provider, Table, View, contract, data};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::array::Matrix;
use crate::batch::Batch;
use crate::convert::{Json, native, raise};
use crate::handle::Handle;
use crate::tensor::Tensor;

fn list(documents: Vec<Value>) -> Json {
    Json(documents.into())
}

#[pyfunction]
pub fn contract_list() -> PyResult<Json> {
    contract::list().map(|contracts| Json(json!(contracts))).map_err(raise)
}

#[pyfunction]
pub fn contract_schema(name: &str) -> PyResult<Json> {
    contract::schema(name).map(Json).map_err(raise)
}

#[pyfunction]
pub fn contract_validate(py: Python, name: &str, document: Json, context: Option<Json>) -> PyResult<Option<String>> {
    native(py, || contract::validate(name, document.0, context.map(|context| context.0).as_ref()))
}

#[pyfunction]
pub fn data_plan(py: Python, request: Json) -> PyResult<Json> {
    native(py, || data::plan(request.0)).map(|plan| Json(json!(plan)))
}

#[pyfunction]
pub fn fuse(py: Python, fusion: Json) -> PyResult<Batch> {
    native(py, || data::fuse(fusion.0)).map(Batch::from)
}

#[pyfunction]
pub fn collate(py: Python, features: Json, policy: Json, single: bool) -> PyResult<Tensor> {
    native(py, || match single {
        true => Tensor::new(data::collate::<f32>(features.0, policy.0)?),
        false => Tensor::new(data::collate::<f64>(features.0, policy.0)?),
    })
}

#[pyfunction]
pub fn reduce(py: Python, relations: Json, reduction: Json, values: Matrix) -> PyResult<Tensor> {
    native(py, || values.with_view(|view| Tensor::new(data::reduce(relations.0, reduction.0, view)?)))
}

#[derive(FromPyObject)]
pub enum Cells<'py> {
    Table(Bound<'py, Handle>),
    Matrix(Matrix),
}

#[pyfunction]
pub fn provider_new(py: Python, envelope: Json, targets: Vec<Json>, buffers: Vec<(Json, Cells)>) -> PyResult<Handle> {
    let targets: Vec<Value> = targets.into_iter().map(|target| target.0).collect();
    let held = buffers.iter().map(|(header, cells)| match cells {
        Cells::Table(table) => Ok((&header.0, Err(table.get().get::<Table>()?))),
        Cells::Matrix(matrix) => Ok((&header.0, Ok(matrix))),
    });
    let held = held.collect::<PyResult<Vec<_>>>()?;
    let make = || {
        let columns: Vec<_> =
            held.iter().map(|held| held.1.as_ref().map_or(Vec::new(), |m| m.column_views())).collect();
        let buffers = held.iter().zip(&columns).map(|((header, cells), columns)| match cells {
            Ok(matrix) => Buffer::Matrix(header, matrix.view(columns)),
            Err(table) => Buffer::Table(header, table),
        });
        Provider::new(envelope.0, &targets, &buffers.collect::<Vec<_>>())
    };
    native(py, make).map(Handle::new)
}

#[pyfunction]
pub fn provider_manifests(py: Python, provider: &Handle) -> PyResult<Json> {
    let provider = provider.get::<Provider>()?;
    native(py, || provider.manifests()).map(list)
}

#[pyfunction]
pub fn provider_materialize(py: Python, provider: &Handle, request: Json) -> PyResult<Handle> {
    let provider = provider.get::<Provider>()?;
    native(py, || provider.materialize(request.0)).map(Handle::new)
}

#[pyfunction]
pub fn data_bindings(py: Python, data: &Handle) -> PyResult<Json> {
    let data = data.get::<Data>()?;
    native(py, || data.bindings()).map(list)
}

#[pyfunction]
pub fn data_view(py: Python, data: &Handle, selector: Json) -> PyResult<Handle> {
    let data = data.get::<Data>()?;
    native(py, || data.view(selector.0)).map(Handle::new)
}

#[pyfunction]
pub fn view_identity(py: Python, view: &Handle) -> PyResult<Batch> {
    let view = view.get::<View>()?;
    native(py, || view.identity()).map(Batch::from)
}

#[pyfunction]
pub fn view_target(py: Python, view: &Handle, target_id: &str) -> PyResult<Batch> {
    let view = view.get::<View>()?;
    native(py, || view.target(target_id)).map(Batch::from)
}

#[pyfunction]
pub fn view_targets(py: Python, view: &Handle, target_ids: Vec<String>) -> PyResult<Batch> {
    let view = view.get::<View>()?;
    native(py, || view.targets(&target_ids.iter().map(String::as_str).collect::<Vec<_>>())).map(Batch::from)
}

#[pyfunction]
pub fn view_features(py: Python, view: &Handle, selector: Json) -> PyResult<Batch> {
    let view = view.get::<View>()?;
    native(py, || view.features(selector.0)).map(Batch::from)
}

#[pyfunction]
pub fn view_collate(py: Python, view: &Handle, selector: Json, policy: Json, single: bool) -> PyResult<Tensor> {
    let view = view.get::<View>()?;
    native(py, || match single {
        true => Tensor::new(view.collate::<f32>(selector.0, policy.0)?),
        false => Tensor::new(view.collate::<f64>(selector.0, policy.0)?),
    })
}

fn with_sources<T>(sources: &[(String, Matrix)], call: impl FnOnce(&[(&str, MatrixView)]) -> T) -> T {
    let columns: Vec<_> = sources.iter().map(|source| source.1.column_views()).collect();
    let views = sources.iter().zip(&columns).map(|((id, matrix), columns)| (id.as_str(), matrix.view(columns)));
    call(&views.collect::<Vec<_>>())
}

#[pyfunction]
pub fn adapters_fit(py: Python, plan: Json, sources: Vec<(String, Matrix)>) -> PyResult<Handle> {
    native(py, || with_sources(&sources, |sources| Adapters::fit(plan.0, sources))).map(Handle::new)
}

#[pyfunction]
pub fn adapters_apply(py: Python, adapters: &Handle, sources: Vec<(String, Matrix)>) -> PyResult<Tensor> {
    let adapters = adapters.get::<Adapters>()?;
    native(py, || with_sources(&sources, |sources| Tensor::new(adapters.apply(sources)?)))
}

#[pyfunction]
pub fn adapters_save(py: Python, adapters: &Handle) -> PyResult<Json> {
    let adapters = adapters.get::<Adapters>()?;
    native(py, || adapters.save()).map(Json)
}

#[pyfunction]
pub fn adapters_load(py: Python, saved: Json) -> PyResult<Handle> {
    native(py, || Adapters::load(saved.0)).map(Handle::new)
}

#[pyfunction]
pub fn adapter_store_new() -> PyResult<Handle> {
    AdapterStore::new().map(Handle::new).map_err(raise)
}

#[pyfunction]
pub fn adapter_store_register(store: &Handle, reference: Json) -> PyResult<u64> {
    store.get::<AdapterStore>()?.register(reference.0).map_err(raise)
}

#[pyfunction]
pub fn adapter_store_materialize(store: &Handle, adapter_id: &str, params_fingerprint: &str) -> PyResult<u64> {
    store.get::<AdapterStore>()?.materialize(adapter_id, params_fingerprint).map_err(raise)
}

#[pyfunction]
pub fn adapter_store_release(store: &Handle, adapter_id: &str) -> PyResult<()> {
    store.get::<AdapterStore>()?.release(adapter_id).map_err(raise)
}

#[pyfunction]
pub fn select(py: Python, policy: Json, candidates: Json) -> PyResult<Json> {
    native(py, || steps::select(policy.0, candidates.0)).map(list)
}

#[pyfunction]
pub fn join_oof(py: Python, request: Json, folds: Option<&Batch>, predictions: &Batch) -> PyResult<Tensor> {
    native(py, || {
        let folds = folds.map(Batch::whole).transpose()?;
        Tensor::new(steps::join_oof(request.0, folds.as_ref(), &predictions.whole()?)?)
    })
}

#[pyfunction]
pub fn prediction_tensor(py: Python, predictions: Json, bundle: Option<Json>, by_column: bool) -> PyResult<Tensor> {
    let (bundle, order) = (bundle.map(|bundle| bundle.0), if by_column { Order::ByColumn } else { Order::ByRow });
    native(py, || Tensor::new(steps::prediction_tensor(predictions.0, bundle.as_ref(), order)?))
}

#[pyfunction]
pub fn prediction_table(py: Python, predictions: Json, bundle: Option<Json>) -> PyResult<Batch> {
    native(py, || steps::prediction_table(predictions.0, bundle.map(|bundle| bundle.0).as_ref())).map(Batch::from)
}
