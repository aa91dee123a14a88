//! Tensors, the built-in provider, fitted adapters, single steps and contracts.

use outfold::steps::{self, Order};
use outfold::{Buffer, MatrixView, contract};
use serde_json::Value;

use crate::failure::Result;
use crate::ffi::{Matrix, NamedMatrix, TableBuffer, TensorParts};
use crate::json::{parse, parse_as, parse_optional, written};
use crate::tables::{Frame, frame};

pub struct Tensor {
    shape: [usize; 2],
    cells: Cells,
}

enum Cells {
    Doubles(outfold::Tensor<f64>),
    Singles(outfold::Tensor<f32>),
}

fn doubles(tensor: outfold::Result<outfold::Tensor<f64>>) -> Result<Box<Tensor>> {
    Ok(tensor.map(|tensor| Box::new(Tensor { shape: tensor.shape(), cells: Cells::Doubles(tensor) }))?)
}

fn singles(tensor: outfold::Result<outfold::Tensor<f32>>) -> Result<Box<Tensor>> {
    Ok(tensor.map(|tensor| Box::new(Tensor { shape: tensor.shape(), cells: Cells::Singles(tensor) }))?)
}

impl Tensor {
    pub fn parts(&self) -> TensorParts<'_> {
        let (doubles, singles, presence, validity): (&[f64], &[f32], _, _) = match &self.cells {
            Cells::Doubles(tensor) => (tensor.values(), &[], tensor.presence_mask(), tensor.validity_mask()),
            Cells::Singles(tensor) => (&[], tensor.values(), tensor.presence_mask(), tensor.validity_mask()),
        };
        let (presence, validity) = (presence.unwrap_or_default(), validity.unwrap_or_default());
        TensorParts { shape: &self.shape, doubles, singles, presence, validity }
    }

    pub fn labels(&self) -> Result<String> {
        written(match &self.cells {
            Cells::Doubles(tensor) => tensor.labels(),
            Cells::Singles(tensor) => tensor.labels(),
        })
    }
}

fn with_views<T>(matrices: &[NamedMatrix], call: impl FnOnce(&[(&str, MatrixView)]) -> T) -> T {
    let columns: Vec<_> = matrices.iter().map(|named| named.matrix.column_views()).collect();
    let views = matrices.iter().zip(&columns).map(|(named, columns)| (named.name, named.matrix.view(columns)));
    call(&views.collect::<Vec<_>>())
}

pub struct Provider(outfold::Provider);

pub fn new_provider(
    envelope: &str,
    targets: &str,
    matrices: &[NamedMatrix],
    tables: &[TableBuffer],
) -> Result<Box<Provider>> {
    let headers = matrices.iter().map(|named| named.name).chain(tables.iter().map(|buffer| buffer.header));
    let headers = headers.map(parse).collect::<Result<Vec<_>>>()?;
    let (matrix_headers, table_headers) = headers.split_at(matrices.len());
    with_views(matrices, |views| {
        let matrices = matrix_headers.iter().zip(views).map(|(header, named)| Buffer::Matrix(header, named.1));
        let tables = table_headers.iter().zip(tables).map(|(header, buffer)| Buffer::Table(header, &buffer.table.0));
        let (targets, buffers): (Vec<Value>, Vec<_>) = (parse_as(targets)?, matrices.chain(tables).collect());
        Ok(Box::new(Provider(outfold::Provider::new(parse(envelope)?, &targets, &buffers)?)))
    })
}

impl Provider {
    pub fn manifests(&self) -> Result<String> {
        written(self.0.manifests())
    }

    pub fn materialize(&self, request: &str) -> Result<Box<Data>> {
        Ok(Box::new(Data(self.0.materialize(parse(request)?)?)))
    }
}

pub struct Data(outfold::Data);

impl Data {
    pub fn bindings(&self) -> Result<String> {
        written(self.0.bindings())
    }

    pub fn view(&self, selector: &str) -> Result<Box<View>> {
        Ok(Box::new(View(self.0.view(parse(selector)?)?)))
    }
}

pub struct View(outfold::View);

impl View {
    pub fn identity(&self) -> Result<Box<Frame>> {
        frame(self.0.identity())
    }

    pub fn target(&self, id: &str) -> Result<Box<Frame>> {
        frame(self.0.target(id))
    }

    pub fn targets(&self, ids: &[&str]) -> Result<Box<Frame>> {
        frame(self.0.targets(ids))
    }

    pub fn features(&self, selector: &str) -> Result<Box<Frame>> {
        frame(self.0.features(parse(selector)?))
    }

    pub fn collate(&self, selector: &str, policy: &str, single: bool) -> Result<Box<Tensor>> {
        let (selector, policy) = (parse(selector)?, parse(policy)?);
        if single { singles(self.0.collate(selector, policy)) } else { doubles(self.0.collate(selector, policy)) }
    }
}

pub struct Adapters(outfold::Adapters);

pub fn fit_adapters(plan: &str, training: &[NamedMatrix]) -> Result<Box<Adapters>> {
    let plan = parse(plan)?;
    Ok(Box::new(Adapters(with_views(training, |views| outfold::Adapters::fit(plan, views))?)))
}

pub fn load_adapters(saved: &str) -> Result<Box<Adapters>> {
    Ok(Box::new(Adapters(outfold::Adapters::load(parse(saved)?)?)))
}

impl Adapters {
    pub fn apply(&self, sources: &[NamedMatrix]) -> Result<Box<Tensor>> {
        doubles(with_views(sources, |views| self.0.apply(views)))
    }

    pub fn save(&self) -> Result<String> {
        written(self.0.save())
    }
}

pub struct AdapterStore(outfold::AdapterStore);

pub fn new_adapter_store() -> Result<Box<AdapterStore>> {
    Ok(Box::new(AdapterStore(outfold::AdapterStore::new()?)))
}

impl AdapterStore {
    pub fn add(&self, reference: &str) -> Result<u64> {
        Ok(self.0.register(parse(reference)?)?)
    }

    pub fn materialize(&self, adapter_id: &str, params_fingerprint: &str) -> Result<u64> {
        Ok(self.0.materialize(adapter_id, params_fingerprint)?)
    }

    pub fn release(&self, adapter_id: &str) -> Result<()> {
        Ok(self.0.release(adapter_id)?)
    }
}

pub fn plan_data(request: &str) -> Result<String> {
    written(outfold::data::plan(parse(request)?))
}

pub fn fuse(fusion: &str) -> Result<Box<Frame>> {
    frame(outfold::data::fuse(parse(fusion)?))
}

pub fn collate(features: &str, policy: &str, single: bool) -> Result<Box<Tensor>> {
    use outfold::data::collate;
    let (features, policy) = (parse(features)?, parse(policy)?);
    if single { singles(collate(features, policy)) } else { doubles(collate(features, policy)) }
}

pub fn reduce(relations: &str, reduction: &str, values: &Matrix) -> Result<Box<Tensor>> {
    doubles(outfold::data::reduce(parse(relations)?, parse(reduction)?, values.view(&values.column_views())))
}

pub fn select(policy: &str, candidates: &str) -> Result<String> {
    written(steps::select(parse(policy)?, parse(candidates)?))
}

pub fn join_oof(request: &str, predictions: &Frame) -> Result<Box<Tensor>> {
    doubles(steps::join_oof(parse(request)?, None, &predictions.0))
}

pub fn join_oof_by_folds(request: &str, predictions: &Frame, folds: &Frame) -> Result<Box<Tensor>> {
    doubles(steps::join_oof(parse(request)?, Some(&folds.0), &predictions.0))
}

pub fn prediction_tensor(predictions: &str, bundle: &str, by_column: bool) -> Result<Box<Tensor>> {
    let order = if by_column { Order::ByColumn } else { Order::ByRow };
    doubles(steps::prediction_tensor(parse(predictions)?, parse_optional(bundle)?.as_ref(), order))
}

pub fn prediction_table(predictions: &str, bundle: &str) -> Result<Box<Frame>> {
    frame(steps::prediction_table(parse(predictions)?, parse_optional(bundle)?.as_ref()))
}

pub fn contracts() -> Result<String> {
    written(contract::list())
}

pub fn schema(name: &str) -> Result<String> {
    written(contract::schema(name))
}

pub fn validate(name: &str, document: &str, context: &str) -> Result<String> {
    Ok(contract::validate(name, parse(document)?, parse_optional(context)?.as_ref())?.unwrap_or_default())
}

pub fn export_provenance(request: &str) -> Result<String> {
    written(outfold::export_provenance(parse(request)?))
}
