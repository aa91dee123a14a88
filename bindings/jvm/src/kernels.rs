//! Contracts, the built-in provider, adapters and single steps.

use std::sync::Arc;

use outfold::arrow_array::RecordBatch;
use outfold::steps::{self, Order};
use outfold::{AdapterStore, Adapters, Buffer, Data, MatrixView, Provider, Table, Tensor, View, contract, data};
use serde_json::{Value, json};

use crate::entry::natives;
use crate::handles::hold;
use crate::values::Matrix;

fn views(sources: &[(String, Matrix)]) -> Vec<(&str, MatrixView<'_>)> {
    sources.iter().map(|(id, matrix)| (id.as_str(), matrix.view())).collect()
}

natives! { env;
    fn contractList() -> Value {
        json!(contract::list()?)
    }

    fn contractSchema(name: String) -> Value {
        contract::schema(&name)?
    }

    fn contractValidate(name: String, document: Value, context: Option<Value>) -> Option<String> {
        contract::validate(&name, document, context.as_ref())?
    }

    fn dataPlan(request: Value) -> Value {
        json!(data::plan(request)?)
    }

    fn fuse(fusion: Value) -> RecordBatch {
        data::fuse(fusion)?
    }

    fn collate(features: Value, policy: Value) -> Tensor<f64> {
        data::collate(features, policy)?
    }

    fn collateFloats(features: Value, policy: Value) -> Tensor<f32> {
        data::collate(features, policy)?
    }

    fn reduce(relations: Value, reduction: Value, values: Matrix) -> Tensor<f64> {
        data::reduce(relations, reduction, values.view())?
    }

    fn select(policy: Value, candidates: Value) -> Value {
        json!(steps::select(policy, candidates)?)
    }

    fn joinOof(request: Value, folds: Option<RecordBatch>, predictions: RecordBatch) -> Tensor<f64> {
        steps::join_oof(request, folds.as_ref(), &predictions)?
    }

    fn predictionTensor(predictions: Value, bundle: Option<Value>, by_column: i32) -> Tensor<f64> {
        let order = if by_column == 0 { Order::ByRow } else { Order::ByColumn };
        steps::prediction_tensor(predictions, bundle.as_ref(), order)?
    }

    fn predictionTable(predictions: Value, bundle: Option<Value>) -> RecordBatch {
        steps::prediction_table(predictions, bundle.as_ref())?
    }

    fn providerNew(
        envelope: Value,
        targets: Vec<Value>,
        buffers: Vec<(Value, Option<Matrix>, Option<Arc<Table>>)>,
    ) -> i64 {
        let buffers = buffers.iter().filter_map(|(header, matrix, table)| {
            let matrix = matrix.as_ref().map(|matrix| Buffer::Matrix(header, matrix.view()));
            matrix.or(table.as_ref().map(|table| Buffer::Table(header, table)))
        });
        hold(Provider::new(envelope, &targets, &buffers.collect::<Vec<_>>())?)
    }

    fn providerManifests(provider: Arc<Provider>) -> Value {
        json!(provider.manifests()?)
    }

    fn providerMaterialize(provider: Arc<Provider>, request: Value) -> i64 {
        hold(provider.materialize(request)?)
    }

    fn dataBindings(data: Arc<Data>) -> Value {
        json!(data.bindings()?)
    }

    fn dataView(data: Arc<Data>, selector: Value) -> i64 {
        hold(data.view(selector)?)
    }

    fn viewIdentity(view: Arc<View>) -> RecordBatch {
        view.identity()?
    }

    fn viewTarget(view: Arc<View>, id: String) -> RecordBatch {
        view.target(&id)?
    }

    fn viewTargets(view: Arc<View>, ids: Vec<String>) -> RecordBatch {
        view.targets(&ids.iter().map(String::as_str).collect::<Vec<_>>())?
    }

    fn viewFeatures(view: Arc<View>, selector: Value) -> RecordBatch {
        view.features(selector)?
    }

    fn viewCollate(view: Arc<View>, selector: Value, policy: Value) -> Tensor<f64> {
        view.collate(selector, policy)?
    }

    fn viewCollateFloats(view: Arc<View>, selector: Value, policy: Value) -> Tensor<f32> {
        view.collate(selector, policy)?
    }

    fn adaptersFit(plan: Value, sources: Vec<(String, Matrix)>) -> i64 {
        hold(Adapters::fit(plan, &views(&sources))?)
    }

    fn adaptersApply(adapters: Arc<Adapters>, sources: Vec<(String, Matrix)>) -> Tensor<f64> {
        adapters.apply(&views(&sources))?
    }

    fn adaptersSave(adapters: Arc<Adapters>) -> Value {
        adapters.save()?
    }

    fn adaptersLoad(saved: Value) -> i64 {
        hold(Adapters::load(saved)?)
    }

    fn adapterStoreNew() -> i64 {
        hold(AdapterStore::new()?)
    }

    fn adapterStoreRegister(store: Arc<AdapterStore>, reference: Value) -> i64 {
        store.register(reference)? as i64
    }

    fn adapterStoreMaterialize(store: Arc<AdapterStore>, id: String, fingerprint: String) -> i64 {
        store.materialize(&id, &fingerprint)? as i64
    }

    fn adapterStoreRelease(store: Arc<AdapterStore>, id: String) -> () {
        store.release(&id)?;
    }
}
