//! The native library inside the jar.
