//! How errors, documents, typed arrays and handles cross Node-API.

use std::any::Any;
use std::cell::RefCell;
use std::error::Error as _;
use std::ops::Deref;
use std::sync::Arc;
use std::{ptr, slice};

use napi::bindgen_prelude::{External, FromNapiValue, ToNapiValue, TypeName};
use napi::{JsError, ValueType, check_status, sys};
use napi_derive::napi;
use outfold::{Descriptor, Error, Status};
use serde_json::{Value, json};

use crate::host::Thrown;

pub type Result<T> = std::result::Result<T, Fault>;

/// Thrown as an `Error` whose message is [`describe`]'s text.
pub struct Fault(Error);

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Fault> for JsError {
    fn from(fault: Fault) -> Self {
        napi::Error::from_reason(describe(&fault.0)).into()
    }
}

/// The descriptor, the status and the number of any exception that caused it, as JSON.
pub fn describe(error: &Error) -> String {
    let status = match error.status {
        Status::InvalidArgument => "invalid_argument",
        Status::Refused => "refused",
        Status::Failed => "failed",
        Status::Panic => "panic",
    };
    let cause = error.source().and_then(|cause| cause.downcast_ref::<Thrown>()).map(|cause| cause.number);
    json!({"descriptor": Descriptor::clone(error), "status": status, "cause": cause}).to_string()
}

pub struct Json(pub Value);

impl FromNapiValue for Json {
    unsafe fn from_napi_value(env: sys::napi_env, value: sys::napi_value) -> napi::Result<Self> {
        // SAFETY: the caller vouches for both.
        let text = unsafe { String::from_napi_value(env, value) }?;
        serde_json::from_str(&text).map(Self).map_err(|cause| napi::Error::from_reason(cause.to_string()))
    }
}

impl ToNapiValue for Json {
    unsafe fn to_napi_value(env: sys::napi_env, json: Self) -> napi::Result<sys::napi_value> {
        // SAFETY: the caller vouches for `env`.
        unsafe { String::to_napi_value(env, json.0.to_string()) }
    }
}

/// A number that a typed array holds.
pub trait Cell: Copy + Default {
    const TYPE: sys::napi_typedarray_type;
    const ARRAY: &str;
}

macro_rules! cell {
    ($($cell:ty: $type:ident, $array:literal;)*) => {$(
        impl Cell for $cell {
            const TYPE: sys::napi_typedarray_type = sys::TypedarrayType::$type;
            const ARRAY: &str = $array;
        }
    )*};
}

cell! {
    f64: float64_array, "Float64Array";
    f32: float32_array, "Float32Array";
    u32: uint32_array, "Uint32Array";
    u8: uint8_array, "Uint8Array";
}

/// The memory of a typed array. It stays in place only until JavaScript next runs on this thread.
pub struct Lent<T> {
    cells: *mut T,
    len: usize,
}

impl<T: Cell> Lent<T> {
    /// # Safety
    /// No JavaScript runs from the conversion to the slice's last use, and the buffer is not a shared one.
    pub unsafe fn as_slice(&self) -> &[T] {
        // SAFETY: an array that is not empty has so many aligned cells.
        if self.len == 0 { &[] } else { unsafe { slice::from_raw_parts(self.cells, self.len) } }
    }

    /// # Safety
    /// As for `as_slice`, and no other slice overlaps it.
    pub unsafe fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: as above.
        if self.len == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(self.cells, self.len) } }
    }
}

impl<T: Cell> FromNapiValue for Lent<T> {
    unsafe fn from_napi_value(env: sys::napi_env, value: sys::napi_value) -> napi::Result<Self> {
        let (mut kind, mut len, mut cells) = (0, 0, ptr::null_mut());
        let (no_buffer, no_offset) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: any output may be null. An array that is detached, or past the end of its buffer, has no length.
        let status =
            unsafe { sys::napi_get_typedarray_info(env, value, &mut kind, &mut len, &mut cells, no_buffer, no_offset) };
        if status != sys::Status::napi_ok || kind != T::TYPE {
            return Err(napi::Error::from_reason(format!("expected a {}", T::ARRAY)));
        }
        Ok(Self { cells: cells.cast(), len })
    }
}

/// A typed array that is copied as it crosses, so each side may do as it likes with its own.
#[derive(Clone)]
pub struct Copied<T>(pub Vec<T>);

impl<T: Cell> From<&[T]> for Copied<T> {
    fn from(cells: &[T]) -> Self {
        Self(cells.to_vec())
    }
}

impl<T: Cell> FromNapiValue for Copied<T> {
    unsafe fn from_napi_value(env: sys::napi_env, value: sys::napi_value) -> napi::Result<Self> {
        // SAFETY: no JavaScript runs here. Another thread may write to a shared buffer, so no slice of it is made.
        unsafe {
            let lent = Lent::<T>::from_napi_value(env, value)?;
            let mut copy = Vec::with_capacity(lent.len);
            if lent.len > 0 {
                ptr::copy_nonoverlapping(lent.cells, copy.as_mut_ptr(), lent.len);
                copy.set_len(lent.len);
            }
            Ok(Self(copy))
        }
    }
}

impl<T: Cell> ToNapiValue for Copied<T> {
    unsafe fn to_napi_value(env: sys::napi_env, Self(cells): Self) -> napi::Result<sys::napi_value> {
        let (mut memory, mut buffer, mut array) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        // SAFETY: the new buffer has room for the cells.
        unsafe {
            check_status!(sys::napi_create_arraybuffer(env, size_of_val(&*cells), &mut memory, &mut buffer))?;
            if !cells.is_empty() {
                ptr::copy_nonoverlapping(cells.as_ptr().cast::<u8>(), memory.cast(), size_of_val(&*cells));
            }
            check_status!(sys::napi_create_typedarray(env, T::TYPE, cells.len(), buffer, 0, &mut array))?;
        }
        Ok(array)
    }
}

/// Empty once it is closed. The garbage collector drops it otherwise.
type Slot = RefCell<Option<Arc<dyn Any + Send + Sync>>>;

/// What the garbage collector is told that a handle weighs, so that forgotten ones do not pile up.
const HANDLE_BYTES: usize = 64 << 10;

/// A share of an object that JavaScript has a handle on. Work that holds one is not disturbed by `close`.
pub struct Held<T>(pub Arc<T>);

impl<T> Held<T> {
    pub fn new(object: T) -> Self {
        Self(Arc::new(object))
    }
}

impl<T> Clone for Held<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Any + Send + Sync> FromNapiValue for Held<T> {
    unsafe fn from_napi_value(env: sys::napi_env, value: sys::napi_value) -> napi::Result<Self> {
        let mut external = ptr::null_mut();
        // SAFETY: the caller vouches for both, napi checks the type, and nothing borrows a slot mutably. Its
        // tracking of borrows is left out, as that would slow every single prediction.
        let slot = unsafe {
            check_status!(sys::napi_get_value_external(env, value, &mut external))?;
            External::<Slot>::inner_from_raw(external)
        };
        let object = slot.and_then(|slot| slot.borrow().clone()?.downcast().ok());
        object.map(Self).ok_or_else(|| napi::Error::from_reason("the handle is closed, or of another kind"))
    }
}

impl<T: Any + Send + Sync> ToNapiValue for Held<T> {
    unsafe fn to_napi_value(env: sys::napi_env, held: Self) -> napi::Result<sys::napi_value> {
        let slot = External::<Slot>::new_with_size_hint(RefCell::new(Some(held.0)), HANDLE_BYTES);
        // SAFETY: the caller vouches for `env`.
        unsafe { ToNapiValue::to_napi_value(env, slot) }
    }
}

impl<T> TypeName for Held<T> {
    fn type_name() -> &'static str {
        "handle"
    }

    fn value_type() -> ValueType {
        ValueType::External
    }
}

#[napi(catch_unwind)]
fn close(handle: &External<Slot>) {
    drop(handle.as_ref().take());
}

type Convert = Box<dyn FnOnce(sys::napi_env) -> napi::Result<sys::napi_value> + Send>;

/// Any value on its way from another thread to JavaScript.
pub struct Parcel(Convert);

impl Parcel {
    pub fn new(value: impl ToNapiValue + Send + 'static) -> Self {
        // SAFETY: only `to_napi_value` calls this, with its `env`.
        Self(Box::new(move |env| unsafe { ToNapiValue::to_napi_value(env, value) }))
    }
}

impl ToNapiValue for Parcel {
    unsafe fn to_napi_value(env: sys::napi_env, parcel: Self) -> napi::Result<sys::napi_value> {
        parcel.0(env)
    }
}
