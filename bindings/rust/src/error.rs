use std::fmt;
use std::sync::Arc;

use outfold_sys as sys;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Who is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The calling program: a wrong length, for example.
    InvalidArgument,
    /// The data, pipeline, document or model file.
    Refused,
    /// Neither: a full disk or a cancelled run, for example.
    Failed,
    /// outfold itself.
    Panic,
}

/// What went wrong, where, and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Descriptor {
    pub category: String,
    pub code: String,
    pub severity: String,
    pub message: String,
    pub remediation_hint: String,
    pub context: Map<String, Value>,
}

/// A status and, by `Deref`, its [`Descriptor`].
#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    pub status: Status,
    descriptor: Box<Descriptor>,
    pub(crate) cause: Option<Cause>,
}

/// The error that a host's callback gave.
#[derive(Clone, Debug)]
pub(crate) struct Cause(Arc<dyn std::error::Error + Send + Sync>);

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Error {
    /// An error of a layer above the C ABI, in the same shape as those from below it.
    pub fn new(status: Status, code: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let (category, severity) = match status {
            Status::InvalidArgument | Status::Refused => ("validation", "error"),
            Status::Failed => ("runtime", "error"),
            Status::Panic => ("internal", "fatal"),
        };
        let descriptor = Descriptor {
            category: category.to_owned(),
            code: code.to_owned(),
            severity: severity.to_owned(),
            message: message.into(),
            remediation_hint: hint.into(),
            context: Map::new(),
        };
        Self { status, descriptor: Box::new(descriptor), cause: None }
    }

    /// For a callback to end the run with. The call that then fails has `cause` as its error's `source`.
    pub fn failed(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::of_host(Status::Failed, "host_failed", cause.into(), "Correct the fault in the host.")
    }

    /// For a controller to fail only the candidates that need a task.
    pub fn refused(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::of_host(Status::Refused, "host_refused", cause.into(), "Check its parameters and its input.")
    }

    fn of_host(status: Status, code: &str, cause: Box<dyn std::error::Error + Send + Sync>, hint: &str) -> Self {
        let mut error = Self::new(status, code, cause.to_string(), hint);
        error.descriptor.category = if status == Status::Refused { "data" } else { "controller" }.to_owned();
        Self { cause: Some(Cause(cause.into())), ..error }
    }

    pub(crate) fn from_abi(status: sys::OutfoldStatus, mut descriptor: Descriptor) -> Self {
        let status = match status {
            sys::OUTFOLD_INVALID_ARGUMENT => Status::InvalidArgument,
            sys::OUTFOLD_REFUSED => Status::Refused,
            sys::OUTFOLD_PANIC => Status::Panic,
            _ => Status::Failed,
        };
        Self { status, cause: crate::export::reclaim(&mut descriptor), descriptor: Box::new(descriptor) }
    }

    /// For a binding to refuse what its caller passed.
    pub fn argument(cause: impl fmt::Display) -> Self {
        Self::new(Status::InvalidArgument, "invalid_argument", cause.to_string(), "Correct the argument.")
    }

    pub(crate) fn output(cause: impl fmt::Display) -> Self {
        let message = format!("cannot read what the C ABI returned: {cause}");
        Self::new(Status::Panic, "internal", message, "This is a fault in outfold. Please report it.")
    }
}

impl std::ops::Deref for Error {
    type Target = Descriptor;

    fn deref(&self) -> &Descriptor {
        &self.descriptor
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_ref().map(|cause| &*cause.0 as _)
    }
}
