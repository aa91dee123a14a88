//! Checked reads of what a caller passes. Each pointer must be null or follow the rules at the top of the header.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::path::Path;

use outfold_data::{Category, Error, Result};
use serde::de::DeserializeOwned;

use crate::guard::invalid;

fn check<T>(pointer: *const T, name: &str) -> Result<()> {
    match pointer {
        _ if pointer.is_null() => Err(invalid(format!("`{name}` is null")).with("argument", name)),
        _ if !pointer.is_aligned() => Err(invalid(format!("`{name}` is misaligned")).with("argument", name)),
        _ => Ok(()),
    }
}

pub(crate) unsafe fn reference<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    check(pointer, name)?;
    // SAFETY: checked above, and the caller keeps it alive.
    Ok(unsafe { &*pointer })
}

pub(crate) unsafe fn place<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut MaybeUninit<T>> {
    check(pointer, name)?;
    // SAFETY: checked above; its old content is never read.
    Ok(unsafe { &mut *pointer.cast() })
}

pub(crate) unsafe fn slice<'a, T>(pointer: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    check(pointer, name)?;
    if std::alloc::Layout::array::<T>(len).is_err() {
        return Err(invalid(format!("`{name}` cannot hold {len} elements")).with("argument", name));
    }
    // SAFETY: checked above, and the caller vouches for the length.
    Ok(unsafe { std::slice::from_raw_parts(pointer, len) })
}

unsafe fn c_text<'a>(pointer: *const c_char, name: &str) -> Result<&'a CStr> {
    check(pointer, name)?;
    // SAFETY: text is NUL-terminated.
    Ok(unsafe { CStr::from_ptr(pointer) })
}

pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the same contract.
    let bytes = unsafe { c_text(pointer, name) }?;
    bytes.to_str().map_err(|cause| invalid(format!("`{name}` is not UTF-8: {cause}")).with("argument", name))
}

pub(crate) unsafe fn optional_text<'a>(pointer: *const c_char, name: &str) -> Result<Option<&'a str>> {
    // SAFETY: the same contract.
    (!pointer.is_null()).then(|| unsafe { text(pointer, name) }).transpose()
}

pub(crate) unsafe fn path<'a>(pointer: *const c_char, name: &str) -> Result<&'a Path> {
    #[cfg(unix)]
    // SAFETY: the same contract.
    let path: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(unsafe { c_text(pointer, name) }?.to_bytes());
    #[cfg(not(unix))]
    // SAFETY: the same contract.
    let path = unsafe { text(pointer, name) }?;
    Ok(Path::new(path))
}

pub(crate) unsafe fn document<T: DeserializeOwned>(pointer: *const c_char, name: &str) -> Result<T> {
    // SAFETY: the same contract.
    let value = serde_json::from_str(unsafe { text(pointer, name) }?).map_err(|cause| {
        let message = format!("`{name}` is not JSON: {cause}");
        Error::new(Category::Compatibility, "serialization_error", message, "Correct the JSON at that place.")
    })?;
    outfold_data::document::parse(&value)
}

/// A null pointer and JSON null both give none.
pub(crate) unsafe fn optional_document<T: DeserializeOwned>(pointer: *const c_char, name: &str) -> Result<Option<T>> {
    // SAFETY: the same contract.
    if pointer.is_null() { Ok(None) } else { unsafe { document(pointer, name) } }
}

/// 0 stands for one thread on each core.
pub(crate) fn threads(count: usize) -> Option<usize> {
    (count > 0).then_some(count)
}

/// A list that the call fills.
pub(crate) unsafe fn places<'a, T>(pointer: *mut T, len: usize, name: &str) -> Result<&'a mut [T]> {
    // SAFETY: the caller vouches for the length, and `slice` has checked the rest.
    unsafe {
        Ok(if slice(pointer, len, name)?.is_empty() { &mut [] } else { std::slice::from_raw_parts_mut(pointer, len) })
    }
}
