use std::any::Any;
use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;

use outfold::Element;
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMemoryView, PyTuple};
use serde_json::Value;

use crate::array;
use crate::convert::Json;

/// A row-major matrix in outfold's memory.
///
/// `numpy.asarray`, `memoryview` and any `from_dlpack` share that memory, and keep it alive.
#[pyclass(frozen, module = "outfold")]
pub struct Tensor {
    _owner: Box<dyn Any + Send + Sync>,
    values: *mut c_void,
    format: &'static CStr,
    shape: [isize; 2],
    strides: [isize; 2],
    masks: [Option<Vec<u8>>; 2],
    labels: Value,
}

// SAFETY: `values` belongs to the owner, and only Python reads or writes through it.
unsafe impl Send for Tensor {}
// SAFETY: as above.
unsafe impl Sync for Tensor {}

impl Tensor {
    pub fn new<T: Element + 'static>(mut tensor: outfold::Tensor<T>) -> outfold::Result<Self> {
        let (shape, size) = (tensor.shape().map(|len| len as isize), size_of::<T>() as isize);
        Ok(Self {
            format: if size == 8 { c"d" } else { c"f" },
            shape,
            strides: [shape[1] * size, size],
            masks: [tensor.presence_mask(), tensor.validity_mask()].map(|mask| mask.map(<[u8]>::to_vec)),
            labels: tensor.labels()?,
            values: tensor.values_mut().as_mut_ptr().cast(),
            _owner: Box::new(tensor),
        })
    }

    fn mask<'py>(&self, py: Python<'py>, which: usize) -> PyResult<Option<Bound<'py, PyAny>>> {
        let shape = (self.shape[0] as usize, Some(self.shape[1] as usize));
        let flags = |mask: &Vec<u8>| array::copy(py, mask, shape, pyo3::intern!(py, "B"))?.call_method1("view", ("?",));
        self.masks[which].as_ref().map(flags).transpose()
    }
}

#[pymethods]
impl Tensor {
    /// Rows, then columns.
    #[getter]
    fn shape(&self) -> (isize, isize) {
        self.shape.into()
    }

    /// A document that names the rows and columns, or None.
    #[getter]
    fn labels(&self) -> Json {
        Json(self.labels.clone())
    }

    /// False on padding.
    #[getter]
    fn presence_mask<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.mask(py, 0)
    }

    /// False on padding and on gaps. It is None if every cell is a value.
    #[getter]
    fn validity_mask<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.mask(py, 1)
    }

    /// An array over the same memory.
    fn to_numpy<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        slf.py().import("numpy")?.call_method1("asarray", (PyMemoryView::from(slf.as_any())?,))
    }

    #[pyo3(signature = (*arguments, **options))]
    fn __dlpack__<'py>(
        slf: &Bound<'py, Self>,
        arguments: &Bound<'py, PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        Self::to_numpy(slf)?.call_method("__dlpack__", arguments, options)
    }

    fn __dlpack_device__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        Self::to_numpy(slf)?.call_method0("__dlpack_device__")
    }

    fn __repr__(&self) -> String {
        format!("<outfold.Tensor of {} x {} float{}>", self.shape[0], self.shape[1], self.strides[1] * 8)
    }

    unsafe fn __getbuffer__(slf: Bound<'_, Self>, view: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        let (tensor, wants) = (slf.get(), |flag: c_int| flags & flag == flag);
        // SAFETY: Python passes a view to fill. It holds the tensor, which is frozen, so its fields stay in place.
        let view = unsafe { view.as_mut() }.ok_or_else(|| PyBufferError::new_err("there is no view to fill"))?;
        view.obj = null_mut();
        if wants(ffi::PyBUF_F_CONTIGUOUS) && tensor.shape.iter().all(|&len| len > 1) {
            return Err(PyBufferError::new_err("a tensor is row-major"));
        }
        view.buf = tensor.values;
        view.len = tensor.shape[0] * tensor.strides[0];
        view.itemsize = tensor.strides[1];
        view.readonly = 0;
        view.ndim = if wants(ffi::PyBUF_ND) { 2 } else { 1 };
        view.format = if wants(ffi::PyBUF_FORMAT) { tensor.format.as_ptr().cast_mut() } else { null_mut() };
        view.shape = if wants(ffi::PyBUF_ND) { tensor.shape.as_ptr().cast_mut() } else { null_mut() };
        view.strides = if wants(ffi::PyBUF_STRIDES) { tensor.strides.as_ptr().cast_mut() } else { null_mut() };
        (view.suboffsets, view.internal) = (null_mut(), null_mut());
        view.obj = slf.into_any().into_ptr();
        Ok(())
    }
}
