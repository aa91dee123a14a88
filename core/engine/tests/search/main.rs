//! Whole searches on made-up data.

mod coverage;
mod folds;
mod guarantees;
mod held;
mod hosts;
mod model_file;
mod oof;
mod own_loop;
mod pipelines;
#[cfg(target_os = "linux")]
mod process;
mod replay;
mod stores;
mod support;
