//! Choose and ship predictive models without leakage.
//!
//! This crate is a safe wrapper over outfold's C ABI, and the base of every other binding. Specifications are JSON
//! documents, whose schemas [`contract::schema`] gives. Tables are Arrow record batches.
//!
//! ```
//! use outfold::{Input, Run, Table};
//! use serde_json::json;
//!
//! let table = Table::read("../../examples/tecator/tecator.csv", None)?;
//! let pipeline = "[SNV, {model: {class: PLSRegression, params: {n_components: {_range_: [1, 10]}}}}]";
//! let job = json!({"data": {"target": "fat"}, "pipeline": {"text": pipeline}});
//! let run = Run::finish(&job, &[Input::source(&table)])?;
//! println!("expected error: {}", run.summary()?.document["nested_score"]);
//!
//! let predicted = run.model()?.predict(&[Input::source(&table)], ())?;
//! assert_eq!(predicted.table.num_rows(), 215);
//! # Ok::<(), outfold::Error>(())
//! ```

#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "a block without a comment is one call of the C ABI, whose arguments are borrowed for that call"
)]

mod abi;
mod adapters;
mod answer;
pub mod columns;
pub mod contract;
mod controller;
pub mod data;
mod error;
mod export;
pub mod ipc;
mod job;
mod matrix;
mod model;
mod provenance;
mod provided;
mod provider;
mod request;
mod runtime;
pub mod steps;
mod store;
mod table;
mod task;
mod tensor;

pub use adapters::{AdapterStore, Adapters};
pub use answer::Answer;
pub use controller::Controller;
pub use error::{Descriptor, Error, Result, Status};
pub use job::{Event, Input, Report, Role, Run, inspect, plan};
pub use matrix::{ColumnView, MatrixView};
pub use model::{Model, Outputs, Predicted};
use outfold_sys as sys;
pub use provenance::{Exported, export_provenance};
pub use provided::DataProvider;
pub use provider::{Buffer, Data, Provider, View};
pub use request::Request;
pub use runtime::{Hosts, Runtime};
pub use store::{ArtifactStore, Materialized, PredictionCache};
pub use table::{Table, save_csv, stream_of, to_csv};
pub use task::{Action, Lineage, Piece, Rows, Task, Values};
pub use tensor::{Element, Tensor};
pub use {arrow_array, arrow_schema};

/// The release of the library, such as `0.1.0`.
pub fn version() -> &'static str {
    unsafe { abi::static_text(sys::outfold_version()) }
}

pub fn abi_version() -> u32 {
    unsafe { sys::outfold_abi_version() }
}

/// The number of handles in this process that are not yet released.
pub fn live_handles() -> usize {
    unsafe { sys::outfold_live_handles() }
}
