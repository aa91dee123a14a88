//! The built-in operators, as one controller.

mod augmenters;
mod builtin;
mod centred;
mod cholesky;
#[cfg(test)]
mod conformance;
mod domain;
mod elementary;
mod filters;
mod fitted;
pub mod folded;
mod fused;
mod krylov;
pub mod linalg;
pub mod linear;
mod models;
pub mod operator;
mod parallel;
mod principal;
pub mod registry;
mod shifted;
mod splice;
mod spread;
mod stats;
mod stepwise;
mod transforms;

pub use builtin::Builtin;
