//! Runs the conformance script on the Rust binding.
