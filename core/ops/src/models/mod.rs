//! The built-in models.

pub(crate) mod affine;
pub mod classes;
pub mod discriminant;
pub mod elastic_net;
pub mod forest;
pub mod kernel_ridge;
pub mod linear_regression;
pub mod logistic;
pub mod neighbors;
pub mod pls;
pub mod ridge;
