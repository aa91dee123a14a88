//! The objects of one case, and each step as a call of the binding.

use std::any::{Any, type_name};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use outfold::arrow_array::RecordBatch;
use outfold::columns::{self, Column};
use outfold::{
    Buffer, Data, Element, Hosts, Input, Model, Provider, Run, Runtime, Table, Tensor, View, contract, data,
};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::Result;
use crate::host::{Host, Operators, Relay};
use crate::step::{self, Dtype, Matrix, Step, Store};

const BINDING: &str = "rust";

type Object = Arc<dyn Any + Send + Sync>;

pub enum Output {
    Object(Object),
    Value(Value),
}

/// Takes the place of an object that was dropped, and is the error for using it, which Rust would not compile.
#[derive(Debug)]
pub struct Closed;

impl fmt::Display for Closed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the object is closed")
    }
}

impl std::error::Error for Closed {}

pub struct Session<'a> {
    pub values: Map<String, Value>,
    pub objects: HashMap<String, Object>,
    host: Arc<Host>,
    built_in: Runtime,
    scratch: TempDir,
    data: &'a Path,
    exchange: &'a Path,
}

impl<'a> Session<'a> {
    pub fn new(values: Map<String, Value>, data: &'a Path, exchange: &'a Path) -> Result<Self> {
        let (objects, host, built_in) = Default::default();
        Ok(Self { values, objects, host, built_in, scratch: TempDir::new()?, data, exchange })
    }

    pub fn close_all(self) -> Arc<Host> {
        self.host
    }

    pub fn perform(&mut self, step: Step) -> Result<Output> {
        Ok(match step {
            Step::Read { file } => object(Table::read(self.data.join(file), None)?),
            Step::FromColumns { columns } => {
                object(Table::from_batch(&columns::to_batch(columns.into_iter().map(Into::into))?)?)
            }
            Step::FromMatrix { matrix } => object(Table::from_matrix(matrix.view(), None)?),
            Step::FromArrow { file } => object(Table::from_ipc(&fs::read(self.data.join(file))?)?),
            Step::ThroughArrow { table } => object(Table::from_batch(&self.get::<Table>(&table)?.to_arrow()?)?),
            Step::FromProvider { provider, description } => {
                let provider = self.find(&provider)?.clone().downcast().map_err(|_| "it is no provider")?;
                object(Table::from_provider(Arc::new(Relay { host: self.host.clone(), provider }), description)?)
            }
            Step::Cells { table } => cells(&self.get::<Table>(&table)?.to_arrow()?)?,

            Step::DataPlan { request } => value(data::plan(request)?),
            Step::Provider { envelope, targets, buffers } => {
                let buffers = buffers.iter().map(|buffer| match buffer {
                    step::Buffer::Matrix { header, matrix } => Ok(Buffer::Matrix(header, matrix.view())),
                    step::Buffer::Table { header, table } => Ok(Buffer::Table(header, self.get(table)?)),
                });
                object(Provider::new(envelope, &targets, &buffers.collect::<Result<Vec<_>>>()?)?)
            }
            Step::Materialize { provider, request } => object(self.get::<Provider>(&provider)?.materialize(request)?),
            Step::View { data, selector } => object(self.get::<Data>(&data)?.view(selector)?),
            Step::Identity { view } => cells(&self.get::<View>(&view)?.identity()?)?,
            Step::Targets { view, ids } => {
                cells(&self.get::<View>(&view)?.targets(&ids.iter().map(String::as_str).collect::<Vec<_>>())?)?
            }
            Step::Features { view, selector } => cells(&self.get::<View>(&view)?.features(selector)?)?,
            Step::Collate { view, selector, policy, dtype } => match dtype {
                Dtype::F64 => tensor::<f64>(&self.get::<View>(&view)?.collate(selector, policy)?)?,
                Dtype::F32 => tensor::<f32>(&self.get::<View>(&view)?.collate(selector, policy)?)?,
            },
            Step::Fuse { fusion } => cells(&data::fuse(fusion)?)?,
            Step::Schema { name } => value(contract::schema(&name)?),
            Step::Validate { name, document, context } => value(contract::validate(&name, document, context.as_ref())?),

            Step::Runtime { manifests, location, stores } => {
                let store = |kind| stores.iter().flatten().any(|store| *store == kind).then(|| self.host.clone());
                let hosts = Hosts {
                    controllers: vec![Arc::new(Operators { host: self.host.clone(), manifests, location })],
                    artifact_store: store(Store::Artifacts).map(|host| host as _),
                    prediction_cache: store(Store::Predictions).map(|host| host as _),
                };
                object(Runtime::new(hosts, json!({}))?)
            }
            Step::Run { job, inputs, runtime, cancel: Some(true) } => {
                let run = self.runtime(runtime)?.start(job, &self.inputs(&inputs)?)?;
                run.cancel()?;
                finished(run)?
            }
            Step::Run { job, inputs, runtime, .. } => {
                object(self.runtime(runtime)?.finish(job, &self.inputs(&inputs)?)?)
            }
            Step::Replay { file, phase, inputs, runtime } => {
                let request = json!({"bundle": self.scratch(&file), "phase": phase});
                finished(self.runtime(runtime)?.replay(request, &self.inputs(&inputs)?)?)?
            }
            Step::Summary { run } => value(self.get::<Run>(&run)?.summary()?.document),
            Step::Result { run, name } => cells(&self.get::<Run>(&run)?.table(&name)?)?,
            Step::Model { run } => object(self.get::<Run>(&run)?.model()?),
            Step::Predict { model, inputs } => {
                cells(&self.get::<Model>(&model)?.predict(&self.inputs(&inputs)?, ())?.table)?
            }
            Step::PredictMatrix { model, matrix } => {
                value(self.get::<Model>(&model)?.predict_matrix(matrix.view(), None)?)
            }
            Step::Save { model, file } => self.get::<Model>(&model)?.save(self.scratch(&file)).map(value)?,
            Step::Load { file, runtime } => object(self.runtime(runtime)?.load(self.scratch(&file))?),
            Step::ThroughBytes { model, runtime } => {
                object(self.runtime(runtime)?.load_bytes(&self.get::<Model>(&model)?.to_bytes()?)?)
            }
            Step::Exchange { model, name, matrix } => self.exchange(self.get(&model)?, &name, &matrix).map(value)?,
            Step::Close { object } => {
                self.find(&object)?;
                self.objects.insert(object, Arc::new(Closed));
                value(())
            }
        })
    }

    fn exchange(&self, model: &Model, name: &str, matrix: &Matrix) -> Result<()> {
        let predict = |model: &Model| -> Result<Vec<u8>> {
            Ok(model.predict_matrix(matrix.view(), None)?.into_iter().flat_map(f64::to_le_bytes).collect())
        };
        let (own, file, values) = (self.exchange.join(BINDING), format!("{name}.outfold"), format!("{name}.f64"));
        fs::create_dir_all(&own)?;
        model.save(own.join(&file))?;
        fs::write(own.join(&values), predict(model)?)?;
        for entry in fs::read_dir(self.exchange)? {
            let writer = entry?.file_name();
            let (other, writer) = (self.exchange.join(&writer), writer.display());
            if other.join(&values).exists() {
                let predicted = predict(&Model::load(other.join(&file))?)?;
                if predicted != fs::read(other.join(&values))? {
                    return Err(format!("the model from {writer} predicts other values here").into());
                }
                fs::write(own.join(format!("{name}.{writer}.f64")), predicted)?;
            }
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Result<&Object> {
        Ok(self.objects.get(name).ok_or(format!("there is no object `{name}`"))?)
    }

    fn get<T: Any>(&self, name: &str) -> Result<&T> {
        let object = self.find(name)?;
        if object.is::<Closed>() {
            return Err(Closed.into());
        }
        Ok(object.downcast_ref().ok_or(format!("`{name}` is no {}", type_name::<T>()))?)
    }

    fn runtime(&self, name: Option<String>) -> Result<&Runtime> {
        name.map_or(Ok(&self.built_in), |name| self.get(&name))
    }

    fn inputs<'s>(&'s self, inputs: &'s [step::Input]) -> Result<Vec<Input<'s>>> {
        let inputs = inputs.iter();
        inputs
            .map(|input| Ok(Input { role: input.role, name: input.name.as_deref(), table: self.get(&input.table)? }))
            .collect()
    }

    fn scratch(&self, file: &str) -> PathBuf {
        self.scratch.path().join(file)
    }
}

fn object(object: impl Any + Send + Sync) -> Output {
    Output::Object(Arc::new(object))
}

/// NaN becomes null.
fn value(value: impl serde::Serialize) -> Output {
    Output::Value(json!(value))
}

fn finished(run: Run) -> Result<Output> {
    run.wait()?;
    Ok(object(run))
}

fn cells(batch: &RecordBatch) -> Result<Output> {
    let columns = columns::from_batch(batch)?.into_iter().map(|(name, column)| match column {
        Column::Numbers(cells) | Column::Vectors { values: cells, .. } => (name, json!(cells)),
        Column::Integers(cells) => (name, json!(cells)),
        Column::Flags(cells) => (name, json!(cells)),
        Column::Text(cells) => (name, json!(cells)),
        Column::Series(cells) => (name, json!(cells)),
    });
    Ok(Output::Value(columns.collect()))
}

fn tensor<T: Element + Into<f64>>(tensor: &Tensor<T>) -> Result<Output> {
    Ok(Output::Value(json!({
        "shape": tensor.shape(),
        "values": tensor.values().iter().map(|&cell| cell.into()).collect::<Vec<f64>>(),
        "presence_mask": tensor.presence_mask(),
        "validity_mask": tensor.validity_mask(),
        "labels": tensor.labels()?,
    })))
}
