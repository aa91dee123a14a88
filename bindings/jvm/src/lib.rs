//! The native methods of `org.outfold.Native`, over the `outfold` crate.
//!
//! Only that class calls them, so each object has the type that its declaration there gives it.

#![expect(non_snake_case, reason = "native methods have the names that Java gives them")]

mod convert;
mod entry;
mod handles;
mod hosts;
mod kernels;
mod search;
mod values;
