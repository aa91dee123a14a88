//! The built-in operators, as one controller.

mod augmenters;
mod builtin;
#[cfg(test)]
mod conformance;
mod domain;
mod filters;
mod fitted;
pub mod folded;
mod fused;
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
