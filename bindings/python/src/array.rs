//! NumPy arrays in and out, through the buffer protocol.

use std::slice;

use outfold::{ColumnView, MatrixView};
use pyo3::buffer::{Element, PyBuffer, PyUntypedBuffer};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::convert::refuse;

#[derive(Clone, Copy)]
enum Layout {
    Rows,
    RowsOfF32,
    /// Each column is contiguous, and starts so many bytes after the one before.
    Columns(isize),
}

/// An array that the library can read where it is. One of a single dimension is one row.
pub struct Matrix {
    buffer: PyUntypedBuffer,
    layout: Layout,
    pub rows: usize,
    columns: usize,
    validity: Option<Vec<u8>>,
}

impl Matrix {
    /// `None` if it has to be converted first.
    pub fn lend(array: &Bound<PyAny>) -> Option<Self> {
        let buffer = PyUntypedBuffer::get(array).ok()?;
        let (rows, columns) = match *buffer.shape() {
            [columns] => (1, columns),
            [rows, columns] => (rows, columns),
            _ => return None,
        };
        let layout = match (buffer.format().to_bytes(), buffer.is_c_contiguous(), buffer.strides()) {
            (b"d", true, _) => Layout::Rows,
            (b"f", true, _) => Layout::RowsOfF32,
            (b"d", false, &[8, step]) if step % 8 == 0 => Layout::Columns(step),
            _ => return None,
        };
        let is_plain = buffer.buf_ptr().addr().is_multiple_of(buffer.item_size()) && buffer.suboffsets().is_none();
        is_plain.then_some(Self { buffer, layout, rows, columns, validity: None })
    }

    pub fn with_view<T>(&self, call: impl FnOnce(MatrixView) -> T) -> T {
        call(self.view(&self.column_views()))
    }

    /// What [`view`](Self::view) needs.
    pub fn column_views(&self) -> Vec<ColumnView<'_>> {
        let Layout::Columns(step) = self.layout else { return Vec::new() };
        (0..self.columns as isize).map(|at| ColumnView::new(self.cells(at * step, self.rows), None)).collect()
    }

    pub fn view<'a>(&'a self, column_views: &'a [ColumnView<'a>]) -> MatrixView<'a> {
        let Self { rows, columns, .. } = *self;
        let view = match self.layout {
            Layout::Rows => MatrixView::new(rows, columns, self.cells(0, rows * columns)),
            Layout::RowsOfF32 => MatrixView::from_f32(rows, columns, self.cells(0, rows * columns)),
            Layout::Columns(_) => MatrixView::from_columns(rows, column_views),
        };
        self.validity.as_ref().map_or(view, |validity| view.with_validity(validity))
    }

    fn cells<T>(&self, offset: isize, len: usize) -> &[T] {
        if len == 0 {
            return &[];
        }
        // SAFETY: `lend` checked the type, alignment and strides, and the buffer keeps the memory in place.
        unsafe { slice::from_raw_parts(self.buffer.buf_ptr().byte_offset(offset).cast(), len) }
    }
}

/// From an array, or from a pair of an array and a byte of validity for each cell.
impl FromPyObject<'_, '_> for Matrix {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (array, validity) = match object.extract::<(Bound<PyAny>, Vec<u8>)>() {
            Ok((array, validity)) => (array, Some(validity)),
            Err(_) => (object.to_owned(), None),
        };
        let matrix = Self::lend(&array).ok_or_else(|| refuse("expected a contiguous matrix of floats"))?;
        Ok(Self { validity, ..matrix })
    }
}

/// The cells of a flat array of any stride.
pub fn to_vec<T: Element>(array: &Bound<PyAny>) -> PyResult<Vec<T>> {
    PyBuffer::get(array)?.to_vec(array.py())
}

/// A new array that Python owns. Without `columns`, it has one dimension.
pub fn copy<'py, T: Element>(
    py: Python<'py>,
    cells: &[T],
    (rows, columns): (usize, Option<usize>),
    dtype: &Bound<'py, pyo3::types::PyString>,
) -> PyResult<Bound<'py, PyAny>> {
    static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let empty = EMPTY.import(py, "numpy", "empty")?;
    let array = match columns {
        Some(columns) => empty.call1(((rows, columns), dtype)),
        None => empty.call1((rows, dtype)),
    }?;
    if !cells.is_empty() {
        PyBuffer::get(&array)?.copy_from_slice(py, cells)?;
    }
    Ok(array)
}

pub fn floats<'py>(py: Python<'py>, cells: &[f64], shape: (usize, Option<usize>)) -> PyResult<Bound<'py, PyAny>> {
    copy(py, cells, shape, pyo3::intern!(py, "d"))
}

pub fn indices<'py>(py: Python<'py>, cells: &[u32]) -> PyResult<Bound<'py, PyAny>> {
    copy(py, cells, (cells.len(), None), pyo3::intern!(py, "I"))
}
