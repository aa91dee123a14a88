//! Errors in both directions. cxx carries only a message, so each side keeps the rest for the other to take.

use std::cell::RefCell;
use std::error::Error as _;
use std::fmt;

use cxx::UniquePtr;
use outfold::{Error, Status};
use serde_json::Value;

use crate::ffi;

thread_local! {
    /// A stack, because unwinding in C++ runs destructors, which may make calls that fail.
    static WAITING: RefCell<Vec<Error>> = const { RefCell::new(Vec::new()) };
}

/// Says that an error waits for [`take_failure`]. It must reach C++.
pub struct Waiting;

pub type Result<T> = std::result::Result<T, Waiting>;

impl From<Error> for Waiting {
    fn from(error: Error) -> Self {
        // While the thread ends there is no place, as when a static object's destructor makes the call.
        let _ = WAITING.try_with(|waiting| waiting.borrow_mut().push(error));
        Self
    }
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a call into outfold failed")
    }
}

pub fn take_failure() -> ffi::Failure {
    let waiting = WAITING.try_with(|waiting| waiting.borrow_mut().pop()).ok().flatten();
    let error = waiting.unwrap_or_else(|| {
        Error::new(Status::Failed, "thread_ending", "a call failed while its thread ended", "Make the call earlier.")
    });
    let cause = error.source().and_then(|cause| cause.downcast_ref::<Exception>());
    ffi::Failure {
        status: match error.status {
            Status::InvalidArgument => ffi::Status::InvalidArgument,
            Status::Refused => ffi::Status::Refused,
            Status::Failed => ffi::Status::Failed,
            Status::Panic => ffi::Status::Panic,
        },
        category: error.category.clone(),
        code: error.code.clone(),
        severity: error.severity.clone(),
        message: error.message.clone(),
        remediation_hint: error.remediation_hint.clone(),
        context: Value::from(error.context.clone()).to_string(),
        cause: cause.map_or_else(UniquePtr::null, |cause| cause.0.copy()),
    }
}

/// A host's exception, as the cause of an error.
struct Exception(UniquePtr<ffi::Thrown>);

// SAFETY: it holds a `std::exception_ptr` and text, which any thread may copy and destroy.
unsafe impl Send for ffi::Thrown {}
// SAFETY: it is never changed.
unsafe impl Sync for ffi::Thrown {}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message())
    }
}

impl fmt::Debug for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Exception {}

pub fn error_of(thrown: UniquePtr<ffi::Thrown>) -> Error {
    if thrown.is_refusal() { Error::refused(Exception(thrown)) } else { Error::failed(Exception(thrown)) }
}

/// The outcome of a call into a host.
pub fn caught<T>(outcome: std::result::Result<T, cxx::Exception>) -> outfold::Result<T> {
    outcome.map_err(|_| error_of(ffi::take_thrown()))
}
