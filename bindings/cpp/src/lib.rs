//! The bridge under the C++ library. Only `lib/` calls it.
//!
//! Documents cross as JSON text, and paths as bytes. Empty text, a handle of 0 and 0 threads stand for none.

mod data;
mod failure;
mod hosts;
mod json;
mod search;
mod tables;
mod tasks;

use outfold::{abi_version, live_handles, version};

use crate::data::*;
use crate::failure::take_failure;
use crate::hosts::*;
use crate::json::*;
use crate::search::*;
use crate::tables::*;
use crate::tasks::*;

#[cxx::bridge(namespace = "bridge")]
mod ffi {
    /// In the order of `outfold::Status`.
    enum Status {
        InvalidArgument,
        Refused,
        Failed,
        Panic,
    }

    struct Failure {
        status: Status,
        category: String,
        code: String,
        severity: String,
        message: String,
        remediation_hint: String,
        context: String,
        /// Null, unless a host's exception caused it.
        cause: UniquePtr<Thrown>,
    }

    struct Member {
        key: String,
        value: String,
    }

    enum Layout {
        Doubles,
        Singles,
        Columns,
    }

    struct MatrixColumn<'a> {
        values: &'a [f64],
        masked: bool,
        validity: &'a [u8],
    }

    /// The `layout` says which of the three slices holds the cells.
    struct Matrix<'a> {
        layout: Layout,
        rows: usize,
        columns: usize,
        doubles: &'a [f64],
        singles: &'a [f32],
        by_column: &'a [MatrixColumn<'a>],
        masked: bool,
        validity: &'a [u8],
    }

    /// In the order of `outfold::ColumnType`.
    enum Kind {
        Numbers,
        Integers,
        Flags,
        Text,
        Vectors,
    }

    /// Flags are among the `integers`. `gaps` is empty, or has a byte for each row.
    struct Column {
        name: String,
        kind: Kind,
        numbers: Vec<f64>,
        integers: Vec<i64>,
        texts: Vec<String>,
        gaps: Vec<u8>,
    }

    struct LentColumn<'a> {
        name: &'a str,
        kind: Kind,
        numbers: &'a [f64],
        integers: &'a [i64],
        texts: &'a [&'a str],
        gaps: &'a [u8],
        width: usize,
    }

    struct TensorParts<'a> {
        shape: &'a [usize],
        doubles: &'a [f64],
        singles: &'a [f32],
        presence: &'a [u8],
        validity: &'a [u8],
    }

    enum Role {
        Source,
        Labels,
        Test,
    }

    struct Input<'a> {
        role: Role,
        name: &'a str,
        table: &'a Table,
    }

    struct Report {
        document: String,
        lines: Vec<String>,
    }

    /// In the order of `outfold::Event::Kind`.
    enum EventKind {
        Pending,
        Progress,
        Request,
        Done,
    }

    struct Event {
        kind: EventKind,
        phase: String,
        done: u64,
        total: u64,
        /// Negative if it is unknown.
        seconds_left: i64,
        request: Box<Request>,
    }

    struct Outputs {
        targets: Vec<String>,
        classes: Vec<String>,
    }

    struct Predicted {
        table: Box<Frame>,
        notes: Vec<String>,
    }

    /// A matrix under its source id or its `buffer_header`.
    struct NamedMatrix<'a> {
        name: &'a str,
        matrix: Matrix<'a>,
    }

    struct TableBuffer<'a> {
        header: &'a str,
        table: &'a Table,
    }

    struct Lineage {
        task_id: u64,
        node_id: u64,
        fold_id: u64,
        seed: u32,
    }

    struct Values<'a> {
        rows: usize,
        columns: usize,
        cells: &'a [f64],
    }

    struct RowsParts<'a> {
        /// Empty if the task has no such rows.
        partition: &'a str,
        count: usize,
        first_row: u64,
        pieces: usize,
        features: Values<'a>,
        targets: Values<'a>,
        weights: &'a [f64],
    }

    struct PieceParts<'a> {
        part: usize,
        handle: u64,
        producer: &'a str,
        rows: &'a [u32],
        positions: &'a [u32],
    }

    struct TaskParts<'a> {
        /// Its place in `outfold::Action`.
        action: u8,
        lineage: Lineage,
        phase: &'a str,
        controller_id: &'a str,
        operator_name: &'a str,
        classes: usize,
        columns: usize,
        state: u64,
        backend: &'a str,
        payload: &'a [u8],
        train: RowsParts<'a>,
        input: RowsParts<'a>,
        units: &'a [u32],
    }

    struct AnswerParts<'a> {
        lineage: Lineage,
        handle: u64,
        has_values: bool,
        values: Values<'a>,
        has_rows: bool,
        rows: &'a [u64],
        has_payload: bool,
        payload: &'a [u8],
        has_location: bool,
        backend: &'a str,
        uri: &'a str,
        sha256: &'a str,
        size_bytes: u64,
    }

    #[namespace = ""]
    unsafe extern "C++" {
        include!("callbacks.hpp");

        type ArrowArray;
        type ArrowSchema;
        type ArrowArrayStream;
    }

    unsafe extern "C++" {
        type Thrown;
        fn message(self: &Thrown) -> String;
        fn is_refusal(self: &Thrown) -> bool;
        fn copy(self: &Thrown) -> UniquePtr<Thrown>;
        /// The exception behind the last `Err` from a `Host` on this thread.
        fn take_thrown() -> UniquePtr<Thrown>;

        type Host;
        fn invoke(self: &Host, tasks: &[Task], answers: &mut Answers) -> Result<()>;
        fn materialize(self: &Host, request: &str) -> Result<u64>;
        fn make_view(self: &Host, data: u64, selector: &str) -> Result<u64>;
        fn identity(self: &Host, view: u64) -> Result<Box<Frame>>;
        fn targets(self: &Host, view: u64, ids: &[String]) -> Result<Box<Frame>>;
        fn features(self: &Host, view: u64, selector: &str) -> Result<Box<Frame>>;
        /// Gives a handle, or else 0 and the payload.
        fn find_artifact(self: &Host, artifact: &str, payload: &mut Vec<u8>) -> Result<u64>;
        fn store(self: &Host, record: &str, payload: &[u8]) -> Result<()>;
        fn load(self: &Host, record: &str, payload: &mut Vec<u8>) -> Result<bool>;
        fn release(self: &Host, handle: u64);
    }

    extern "Rust" {
        fn version() -> &'static str;
        fn abi_version() -> u32;
        fn live_handles() -> usize;
        /// The error behind the last `Err` from this bridge on this thread.
        fn take_failure() -> Failure;
        fn copy_bytes(bytes: &[u8]) -> Vec<u8>;

        fn json_quote(text: &str) -> String;
        fn json_with(object: &str, key: &str, value: &str) -> Result<String>;
        fn json_members(object: &str) -> Result<Vec<Member>>;
        fn json_items(array: &str) -> Result<Vec<String>>;
        fn json_string(text: &str) -> Result<String>;
        fn json_number(text: &str) -> Result<f64>;
        fn json_integer(text: &str) -> Result<i64>;
        fn json_flag(text: &str) -> Result<bool>;
    }

    extern "Rust" {
        type Frame;
        fn frame_from_columns(columns: &[LentColumn]) -> Result<Box<Frame>>;
        unsafe fn frame_from_arrow(array: *mut ArrowArray, schema: *mut ArrowSchema) -> Result<Box<Frame>>;
        fn share(self: &Frame) -> Box<Frame>;
        fn rows(self: &Frame) -> usize;
        fn names(self: &Frame) -> Vec<String>;
        fn column(self: &Frame, name: &str) -> Result<Column>;
        fn to_csv(self: &Frame) -> Result<Vec<u8>>;
        fn save_csv(self: &Frame, path: &[u8]) -> Result<()>;
        fn to_table(self: &Frame) -> Result<Box<Table>>;
        unsafe fn export_stream(self: &Frame, stream: *mut ArrowArrayStream);
        unsafe fn export_array(self: &Frame, array: *mut ArrowArray, schema: *mut ArrowSchema) -> Result<()>;
    }

    extern "Rust" {
        type Table;
        fn table_read(path: &[u8], threads: usize) -> Result<Box<Table>>;
        fn table_from_matrix(matrix: &Matrix, names: &[&str]) -> Result<Box<Table>>;
        unsafe fn table_from_stream(stream: *mut ArrowArrayStream) -> Result<Box<Table>>;
        fn table_from_provider(provider: UniquePtr<Host>, description: &str) -> Result<Box<Table>>;
        fn to_frame(self: &Table) -> Result<Box<Frame>>;
    }

    extern "Rust" {
        type Hosts;
        fn new_hosts() -> Box<Hosts>;
        fn add_controller(self: &mut Hosts, controller: UniquePtr<Host>, manifests: &str) -> Result<()>;
        fn set_artifact_store(self: &mut Hosts, store: UniquePtr<Host>);
        fn set_prediction_cache(self: &mut Hosts, cache: UniquePtr<Host>);
        fn runtime(self: &Hosts, options: &str) -> Result<Box<Runtime>>;
    }

    extern "Rust" {
        type Runtime;
        fn built_in_runtime() -> Box<Runtime>;
        fn inspect(roles: &str, inputs: &[Input]) -> Result<Report>;
        fn plan(self: &Runtime, job: &str, inputs: &[Input], view: &str) -> Result<Report>;
        fn start(self: &Runtime, job: &str, inputs: &[Input]) -> Result<Box<Run>>;
        fn finish(self: &Runtime, job: &str, inputs: &[Input]) -> Result<Box<Run>>;
        fn replay(self: &Runtime, request: &str, inputs: &[Input]) -> Result<Box<Run>>;
        fn load(self: &Runtime, path: &[u8]) -> Result<Box<Model>>;
        fn load_bytes(self: &Runtime, bytes: &[u8]) -> Result<Box<Model>>;
    }

    extern "Rust" {
        type Run;
        fn next(self: &Run, milliseconds: u64) -> Result<Event>;
        fn cancel(self: &Run) -> Result<()>;
        fn summary(self: &Run) -> Result<Report>;
        fn table(self: &Run, name: &str) -> Result<Box<Frame>>;
        fn report(self: &Run) -> Result<String>;
        fn model(self: &Run) -> Result<Box<Model>>;
    }

    extern "Rust" {
        type Model;
        fn save(self: &Model, path: &[u8]) -> Result<()>;
        fn bytes(self: &Model) -> Result<Vec<u8>>;
        fn bundle(self: &Model) -> Result<String>;
        fn describe(self: &Model) -> Result<String>;
        fn outputs(self: &Model) -> Outputs;
        fn width(self: &Model) -> usize;
        fn predict(self: &Model, inputs: &[Input], options: &str) -> Result<Predicted>;
        fn predict_matrix(self: &Model, features: &Matrix, threads: usize) -> Result<Vec<f64>>;
        fn predict_into(
            self: &Model,
            features: &Matrix,
            threads: usize,
            values: &mut [f64],
            classes: &mut [u32],
        ) -> Result<()>;
        fn explain(self: &Model, inputs: &[Input], options: &str) -> Result<Box<Run>>;
    }

    extern "Rust" {
        type Task;
        unsafe fn parts<'a>(self: &'a Task) -> TaskParts<'a>;
        unsafe fn piece<'a>(self: &'a Task, of_train: bool, at: usize) -> PieceParts<'a>;
        /// NaN if the parameter is no number.
        fn number(self: &Task, name: &str) -> f64;
        unsafe fn text<'a>(self: &'a Task, name: &str, found: &mut bool) -> &'a str;
        fn header(self: &Task) -> Result<String>;

        type Answers;
        fn new_answers() -> Box<Answers>;
        /// The Arrow structs are moved, unless the array is released.
        unsafe fn add(self: &mut Answers, answer: &AnswerParts, array: *mut ArrowArray, schema: *mut ArrowSchema);
        fn add_thrown(self: &mut Answers, thrown: UniquePtr<Thrown>);

        type Request;
        fn tasks(self: &Request) -> &[Task];
        fn serve(self: &mut Request) -> Result<()>;
        fn complete(self: &mut Request, answers: &mut Answers) -> Result<()>;
        fn fail(self: &mut Request, thrown: UniquePtr<Thrown>) -> Result<()>;
    }

    extern "Rust" {
        type Tensor;
        unsafe fn parts<'a>(self: &'a Tensor) -> TensorParts<'a>;
        fn labels(self: &Tensor) -> Result<String>;

        type Provider;
        fn new_provider(
            envelope: &str,
            targets: &str,
            matrices: &[NamedMatrix],
            tables: &[TableBuffer],
        ) -> Result<Box<Provider>>;
        fn manifests(self: &Provider) -> Result<String>;
        fn materialize(self: &Provider, request: &str) -> Result<Box<Data>>;

        type Data;
        fn bindings(self: &Data) -> Result<String>;
        fn view(self: &Data, selector: &str) -> Result<Box<View>>;

        type View;
        fn identity(self: &View) -> Result<Box<Frame>>;
        fn target(self: &View, id: &str) -> Result<Box<Frame>>;
        fn targets(self: &View, ids: &[&str]) -> Result<Box<Frame>>;
        fn features(self: &View, selector: &str) -> Result<Box<Frame>>;
        fn collate(self: &View, selector: &str, policy: &str, single: bool) -> Result<Box<Tensor>>;

        type Adapters;
        fn fit_adapters(plan: &str, training: &[NamedMatrix]) -> Result<Box<Adapters>>;
        fn load_adapters(saved: &str) -> Result<Box<Adapters>>;
        fn apply(self: &Adapters, sources: &[NamedMatrix]) -> Result<Box<Tensor>>;
        fn save(self: &Adapters) -> Result<String>;

        type AdapterStore;
        fn new_adapter_store() -> Result<Box<AdapterStore>>;
        fn add(self: &AdapterStore, reference: &str) -> Result<u64>;
        fn materialize(self: &AdapterStore, adapter_id: &str, params_fingerprint: &str) -> Result<u64>;
        fn release(self: &AdapterStore, adapter_id: &str) -> Result<()>;

        fn plan_data(request: &str) -> Result<String>;
        fn fuse(fusion: &str) -> Result<Box<Frame>>;
        fn collate(features: &str, policy: &str, single: bool) -> Result<Box<Tensor>>;
        fn reduce(relations: &str, reduction: &str, values: &Matrix) -> Result<Box<Tensor>>;
        fn select(policy: &str, candidates: &str) -> Result<String>;
        fn join_oof(request: &str, predictions: &Frame) -> Result<Box<Tensor>>;
        fn join_oof_by_folds(request: &str, predictions: &Frame, folds: &Frame) -> Result<Box<Tensor>>;
        fn prediction_tensor(predictions: &str, bundle: &str, by_column: bool) -> Result<Box<Tensor>>;
        fn prediction_table(predictions: &str, bundle: &str) -> Result<Box<Frame>>;
        fn contracts() -> Result<String>;
        fn schema(name: &str) -> Result<String>;
        fn validate(name: &str, document: &str, context: &str) -> Result<String>;
        fn export_provenance(request: &str) -> Result<String>;
    }
}
