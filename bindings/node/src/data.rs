//! Contracts, providers, views, tensors, fitted adapters and single steps. All of these answer at once.

use napi::Either;
use napi_derive::napi;
use outfold::arrow_array::RecordBatch;
use outfold::steps::{self, Order};
use outfold::{
    AdapterStore, Adapters, Buffer, Data, Element, MatrixView, Provider, Tensor, View, contract, data as layer,
};
use serde_json::{Value, json};

use crate::input::{Matrix, Source};
use crate::values::{Cell, Copied, Held, Json, Parcel, Result};

type Batch = Held<RecordBatch>;

#[napi(object, object_from_js = false)]
pub struct TensorCopy {
    pub rows: u32,
    pub columns: u32,
    pub values: Parcel,
    pub presence_mask: Option<Copied<u8>>,
    pub validity_mask: Option<Copied<u8>>,
    pub labels: Json,
}

fn copy_of<T: Element + Cell + 'static>(tensor: Tensor<T>) -> Result<TensorCopy> {
    let [rows, columns] = tensor.shape().map(|size| size as u32);
    let [presence_mask, validity_mask] =
        [tensor.presence_mask(), tensor.validity_mask()].map(|it| it.map(Copied::from));
    let (values, labels) = (Parcel::new(Copied::from(tensor.values())), Json(tensor.labels()?));
    Ok(TensorCopy { rows, columns, values, presence_mask, validity_mask, labels })
}

fn document(json: &Option<Json>) -> Option<&Value> {
    json.as_ref().map(|json| &json.0)
}

#[napi(catch_unwind)]
fn contract_list() -> Result<Json> {
    Ok(Json(json!(contract::list()?)))
}

#[napi(catch_unwind)]
fn contract_schema(name: String) -> Result<Json> {
    Ok(Json(contract::schema(&name)?))
}

#[napi(catch_unwind)]
fn contract_validate(name: String, checked: Json, context: Option<Json>) -> Result<Option<String>> {
    Ok(contract::validate(&name, checked.0, document(&context))?)
}

#[napi(catch_unwind)]
fn data_plan(request: Json) -> Result<Json> {
    Ok(Json(json!(layer::plan(request.0)?)))
}

#[napi(catch_unwind)]
fn fuse(fusion: Json) -> Result<Batch> {
    Ok(Held::new(layer::fuse(fusion.0)?))
}

#[napi(catch_unwind)]
fn collate(features: Json, policy: Json, singles: bool) -> Result<TensorCopy> {
    match singles {
        true => copy_of(layer::collate::<f32>(features.0, policy.0)?),
        false => copy_of(layer::collate::<f64>(features.0, policy.0)?),
    }
}

#[napi(catch_unwind)]
fn reduce(relations: Json, reduction: Json, values: Matrix) -> Result<TensorCopy> {
    copy_of(layer::reduce(relations.0, reduction.0, values.view())?)
}

#[napi(object, object_to_js = false)]
pub struct FeatureBuffer {
    pub header: Json,
    pub source: Source,
}

#[napi(catch_unwind)]
fn new_provider(envelope: Json, targets: Vec<Json>, buffers: Vec<FeatureBuffer>) -> Result<Held<Provider>> {
    let read = |FeatureBuffer { header, source }| {
        let cells = match source {
            Source { matrix: Some(matrix), .. } => Either::A(matrix),
            other => Either::B(other.into_table()?),
        };
        Ok((header.0, cells))
    };
    let owned = buffers.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let buffers = owned.iter().map(|(header, cells)| match cells {
        Either::A(matrix) => Buffer::Matrix(header, matrix.view()),
        Either::B(table) => Buffer::Table(header, table),
    });
    let targets: Vec<_> = targets.into_iter().map(|target| target.0).collect();
    Ok(Held::new(Provider::new(envelope.0, &targets, &buffers.collect::<Vec<_>>())?))
}

#[napi(catch_unwind)]
fn provider_manifests(provider: Held<Provider>) -> Result<Json> {
    Ok(Json(provider.manifests()?.into()))
}

#[napi(catch_unwind)]
fn provider_materialize(provider: Held<Provider>, request: Json) -> Result<Held<Data>> {
    Ok(Held::new(provider.materialize(request.0)?))
}

#[napi(catch_unwind)]
fn data_bindings(data: Held<Data>) -> Result<Json> {
    Ok(Json(data.bindings()?.into()))
}

#[napi(catch_unwind)]
fn data_view(data: Held<Data>, selector: Json) -> Result<Held<View>> {
    Ok(Held::new(data.view(selector.0)?))
}

#[napi(catch_unwind)]
fn view_identity(view: Held<View>) -> Result<Batch> {
    Ok(Held::new(view.identity()?))
}

#[napi(catch_unwind)]
fn view_target(view: Held<View>, id: String) -> Result<Batch> {
    Ok(Held::new(view.target(&id)?))
}

#[napi(catch_unwind)]
fn view_targets(view: Held<View>, ids: Vec<String>) -> Result<Batch> {
    Ok(Held::new(view.targets(&ids.iter().map(String::as_str).collect::<Vec<_>>())?))
}

#[napi(catch_unwind)]
fn view_features(view: Held<View>, selector: Json) -> Result<Batch> {
    Ok(Held::new(view.features(selector.0)?))
}

#[napi(catch_unwind)]
fn view_collate(view: Held<View>, selector: Json, policy: Json, singles: bool) -> Result<TensorCopy> {
    match singles {
        true => copy_of(view.collate::<f32>(selector.0, policy.0)?),
        false => copy_of(view.collate::<f64>(selector.0, policy.0)?),
    }
}

#[napi(object, object_to_js = false)]
pub struct SourceMatrix {
    pub id: String,
    pub matrix: Matrix,
}

fn views(sources: &[SourceMatrix]) -> Vec<(&str, MatrixView<'_>)> {
    sources.iter().map(|source| (source.id.as_str(), source.matrix.view())).collect()
}

#[napi(catch_unwind)]
fn adapters_fit(plan: Json, training: Vec<SourceMatrix>) -> Result<Held<Adapters>> {
    Ok(Held::new(Adapters::fit(plan.0, &views(&training))?))
}

#[napi(catch_unwind)]
fn adapters_apply(adapters: Held<Adapters>, sources: Vec<SourceMatrix>) -> Result<TensorCopy> {
    copy_of(adapters.apply(&views(&sources))?)
}

#[napi(catch_unwind)]
fn adapters_save(adapters: Held<Adapters>) -> Result<Json> {
    Ok(Json(adapters.save()?))
}

#[napi(catch_unwind)]
fn adapters_load(saved: Json) -> Result<Held<Adapters>> {
    Ok(Held::new(Adapters::load(saved.0)?))
}

#[napi(catch_unwind)]
fn new_adapter_store() -> Result<Held<AdapterStore>> {
    Ok(Held::new(AdapterStore::new()?))
}

#[napi(catch_unwind)]
fn adapter_store_register(store: Held<AdapterStore>, reference: Json) -> Result<f64> {
    Ok(store.register(reference.0)? as f64)
}

#[napi(catch_unwind)]
fn adapter_store_materialize(store: Held<AdapterStore>, id: String, params_fingerprint: String) -> Result<f64> {
    Ok(store.materialize(&id, &params_fingerprint)? as f64)
}

#[napi(catch_unwind)]
fn adapter_store_release(store: Held<AdapterStore>, id: String) -> Result<()> {
    Ok(store.release(&id)?)
}

#[napi(catch_unwind)]
fn select(policy: Json, candidates: Json) -> Result<Json> {
    Ok(Json(steps::select(policy.0, candidates.0)?.into()))
}

#[napi(catch_unwind)]
fn join_oof(request: Json, folds: Option<Source>, predictions: Source) -> Result<TensorCopy> {
    let folds = folds.map(Source::into_batch).transpose()?;
    copy_of(steps::join_oof(request.0, folds.as_ref(), &predictions.into_batch()?)?)
}

#[napi(catch_unwind)]
fn prediction_tensor(predictions: Json, bundle: Option<Json>, by_column: bool) -> Result<TensorCopy> {
    let order = if by_column { Order::ByColumn } else { Order::ByRow };
    copy_of(steps::prediction_tensor(predictions.0, document(&bundle), order)?)
}

#[napi(catch_unwind)]
fn prediction_table(predictions: Json, bundle: Option<Json>) -> Result<Batch> {
    Ok(Held::new(steps::prediction_table(predictions.0, document(&bundle))?))
}
