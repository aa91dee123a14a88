//! The native add-on of the npm package. Only `lib/native.ts` calls it, and declares the same functions.
//!
//! Documents travel as JSON text. A function that takes a `Call` returns at once, and answers through the mailbox.

#![allow(dead_code, reason = "napi registers no function in a test build")]

mod background;
mod data;
mod host;
mod input;
mod mailbox;
mod model;
mod run;
mod values;

use napi_derive::napi;

#[napi]
fn version() -> &'static str {
    outfold::version()
}

#[napi]
fn abi_version() -> u32 {
    outfold::abi_version()
}

#[napi]
fn live_handles() -> f64 {
    outfold::live_handles() as f64
}
