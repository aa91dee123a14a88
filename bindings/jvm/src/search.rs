//! Tables, runs and models.

use std::num::NonZero;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use jni::Env;
use jni::objects::{JObject, TypeArray};
use outfold::arrow_array::RecordBatch;
use outfold::arrow_array::ffi_stream::FFI_ArrowArrayStream;
use outfold::{Error, Event, MatrixView, Model, Run, Runtime, Table};
use serde_json::{Value, json};

use crate::convert::{FromJava, primitives};
use crate::entry::{Result, natives};
use crate::handles::hold;
use crate::values::{DIRECT_DOUBLES, DOUBLES, Direct, FLOATS, Inputs, Matrix};

fn threads(count: i32) -> Option<NonZero<usize>> {
    usize::try_from(count).ok().and_then(NonZero::new)
}

fn stream_at(address: i64) -> Result<*mut FFI_ArrowArrayStream> {
    let stream = std::ptr::with_exposed_provenance_mut::<FFI_ArrowArrayStream>(address as usize);
    if stream.is_null() || !stream.is_aligned() {
        return Err(Error::argument(format!("{address} is not the address of an ArrowArrayStream")).into());
    }
    Ok(stream)
}

fn export(batch: &RecordBatch, address: i64) -> Result<()> {
    // SAFETY: the caller vouches for the address, which holds no stream yet.
    unsafe { stream_at(address)?.write(outfold::stream_of(batch)) };
    Ok(())
}

/// One prediction of some rows of a matrix, into a `double[]` and perhaps an `int[]` of classes.
struct Prediction<'a, 'l> {
    model: &'a Model,
    /// Of a direct buffer, always all.
    rows: Range<usize>,
    columns: usize,
    threads: Option<NonZero<usize>>,
    values: JObject<'l>,
    classes: JObject<'l>,
}

type Viewer<T> = for<'a> fn(usize, usize, &'a [T]) -> MatrixView<'a>;

impl Prediction<'_, '_> {
    fn predict(&self, env: &Env, view: MatrixView) -> Result<()> {
        let (first, rows, width) = (self.rows.start, self.rows.len(), self.model.outputs().width());
        let mut values = vec![0.0; rows * width];
        let mut classes = vec![0; if self.classes.is_null() { 0 } else { rows }];
        self.model.predict_into(view, self.threads, &mut values, &mut classes)?;
        primitives::<f64>(env, &self.values).set_region(env, (first * width) as i32, &values)?;
        if !classes.is_empty() {
            primitives::<i32>(env, &self.classes).set_region(env, first as i32, bytemuck::cast_slice(&classes))?;
        }
        Ok(())
    }

    fn direct<T>(&self, env: &mut Env, buffer: &JObject, view: Viewer<T>) -> Result<()> {
        let direct = Direct::from_java(env, buffer)?;
        self.predict(env, view(self.rows.len(), self.columns, direct.cells()))
    }

    /// The rows are copied. Pinning the array instead would stall the garbage collector.
    fn heap<T: TypeArray + Default>(&self, env: &Env, array: &JObject, view: Viewer<T>) -> Result<()> {
        let mut cells = vec![T::default(); self.rows.len() * self.columns];
        primitives::<T>(env, array).get_region(env, (self.rows.start * self.columns) as i32, &mut cells)?;
        self.predict(env, view(self.rows.len(), self.columns, &cells))
    }
}

natives! { env;
    fn version() -> Value {
        json!({"version": outfold::version(), "abi": outfold::abi_version()})
    }

    fn tableRead(path: String, count: i32) -> i64 {
        hold(Table::read(path, threads(count))?)
    }

    fn tableOfColumns(batch: RecordBatch) -> i64 {
        hold(Table::from_batch(&batch)?)
    }

    fn tableOfMatrix(matrix: Matrix, names: Option<Vec<String>>) -> i64 {
        let names: Option<Vec<&str>> = names.as_ref().map(|names| names.iter().map(String::as_str).collect());
        hold(Table::from_matrix(matrix.view(), names.as_deref())?)
    }

    fn tableOfIpc(bytes: Vec<u8>) -> i64 {
        hold(Table::from_ipc(&bytes)?)
    }

    fn tableOfStream(address: i64) -> i64 {
        // SAFETY: the caller vouches for the address. The stream is moved out, and left marked as released.
        hold(Table::from_stream(unsafe { FFI_ArrowArrayStream::from_raw(stream_at(address)?) })?)
    }

    fn tableColumns(table: Arc<Table>) -> RecordBatch {
        table.to_arrow()?
    }

    fn tableNames(table: Arc<Table>) -> Vec<String> {
        table.to_arrow()?.schema_ref().fields().iter().map(|field| field.name().clone()).collect()
    }

    fn tableToIpc(table: Arc<Table>) -> Vec<u8> {
        outfold::ipc::write(&table.to_arrow()?)?
    }

    fn tableToStream(table: Arc<Table>, address: i64) -> () {
        export(&table.to_arrow()?, address)?;
    }

    fn columnsToIpc(batch: RecordBatch) -> Vec<u8> {
        outfold::ipc::write(&batch)?
    }

    fn columnsToStream(batch: RecordBatch, address: i64) -> () {
        export(&batch, address)?;
    }

    fn columnsToCsv(batch: RecordBatch) -> Vec<u8> {
        outfold::to_csv(&batch)?
    }

    fn columnsSave(batch: RecordBatch, path: String) -> () {
        outfold::save_csv(&batch, path)?;
    }

    fn inspect(roles: Value, inputs: Inputs) -> Value {
        json!(outfold::inspect(roles, &inputs.list())?)
    }

    fn plan(runtime: Option<Arc<Runtime>>, job: Value, inputs: Inputs, view: Option<String>) -> Value {
        json!(runtime.unwrap_or_default().plan(job, &inputs.list(), view.as_deref())?)
    }

    fn runStart(runtime: Option<Arc<Runtime>>, job: Value, inputs: Inputs) -> i64 {
        hold(runtime.unwrap_or_default().start(job, &inputs.list())?)
    }

    fn replayStart(runtime: Option<Arc<Runtime>>, request: Value, inputs: Inputs) -> i64 {
        hold(runtime.unwrap_or_default().replay(request, &inputs.list())?)
    }

    fn runNext(run: Arc<Run>, milliseconds: i64) -> Option<(&'static str, Vec<i64>)> {
        match run.next(Duration::from_millis(milliseconds as u64))? {
            Event::Pending => None,
            Event::Request(request) => request.serve().map(|()| None)?,
            Event::Progress { phase, done, total, seconds_left } => {
                Some((phase, vec![done as i64, total as i64, seconds_left.map_or(-1, |seconds| seconds as i64)]))
            }
            Event::Done => Some(("", Vec::new())),
        }
    }

    fn runCancel(run: Arc<Run>) -> () {
        run.cancel()?;
    }

    fn runSummary(run: Arc<Run>) -> Value {
        json!(run.summary()?)
    }

    fn runTable(run: Arc<Run>, name: String) -> RecordBatch {
        run.table(&name)?
    }

    fn runReport(run: Arc<Run>) -> String {
        run.report()?
    }

    fn runModel(run: Arc<Run>) -> i64 {
        hold(run.model()?)
    }

    fn modelLoad(runtime: Option<Arc<Runtime>>, path: String) -> i64 {
        hold(runtime.unwrap_or_default().load(path)?)
    }

    fn modelOfBytes(runtime: Option<Arc<Runtime>>, bytes: Vec<u8>) -> i64 {
        hold(runtime.unwrap_or_default().load_bytes(&bytes)?)
    }

    fn modelSave(model: Arc<Model>, path: String) -> () {
        model.save(path)?;
    }

    fn modelBytes(model: Arc<Model>) -> Vec<u8> {
        model.to_bytes()?
    }

    fn modelDescribe(model: Arc<Model>) -> Value {
        model.describe()?
    }

    fn modelBundle(model: Arc<Model>) -> Value {
        model.bundle()?
    }

    fn modelOutputs(model: Arc<Model>) -> (Vec<String>, Option<Vec<String>>) {
        (model.outputs().targets.clone(), model.outputs().classes.clone())
    }

    fn modelPredict(model: Arc<Model>, options: Value, inputs: Inputs) -> (RecordBatch, Vec<String>) {
        let predicted = model.predict(&inputs.list(), options)?;
        (predicted.table, predicted.notes)
    }

    fn modelPredictMatrix(
        model: Arc<Model>,
        cells: JObject<'l>,
        kind: i32,
        start: i32,
        end: i32,
        columns: i32,
        count: i32,
        values: JObject<'l>,
        classes: JObject<'l>,
    ) -> () {
        let (rows, columns, threads) = (start as usize..end as usize, columns as usize, threads(count));
        let prediction = Prediction { model: &model, rows, columns, threads, values, classes };
        let doubles: Viewer<f64> = |rows, columns, cells| MatrixView::new(rows, columns, cells);
        let floats: Viewer<f32> = |rows, columns, cells| MatrixView::from_f32(rows, columns, cells);
        match kind {
            DOUBLES => prediction.heap(env, &cells, doubles)?,
            FLOATS => prediction.heap(env, &cells, floats)?,
            DIRECT_DOUBLES => prediction.direct(env, &cells, doubles)?,
            _ => prediction.direct(env, &cells, floats)?,
        }
    }

    fn modelExplain(model: Arc<Model>, options: Value, inputs: Inputs) -> i64 {
        hold(model.explain(&inputs.list(), options)?)
    }

    fn exportProvenance(request: Value) -> Value {
        json!(outfold::export_provenance(request)?)
    }
}
