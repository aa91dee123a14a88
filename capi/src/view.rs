//! Matrices that a caller lends.

use std::ffi::c_void;

use outfold_data::provider::{BufferHeader, ColumnView};
use outfold_data::{FeatureBuffer, Matrix, Result};
use outfold_engine::model;

use crate::argument::{reference, slice};
use crate::guard::invalid;

pub const OUTFOLD_MATRIX_VIEW_VERSION: u32 = 1;

/// What the `values` of an OutfoldMatrixView point to.
pub type OutfoldLayout = u32;

/// `rows * columns` doubles, row after row.
pub const OUTFOLD_ROWS_F64: OutfoldLayout = 0;
/// `rows * columns` floats, row after row.
pub const OUTFOLD_ROWS_F32: OutfoldLayout = 1;
/// One OutfoldColumnView for each column.
pub const OUTFOLD_COLUMNS_F64: OutfoldLayout = 2;

/// One borrowed column of an OutfoldMatrixView.
#[repr(C)]
pub struct OutfoldColumnView {
    pub values: *const f64,
    pub values_len: usize,
    /// NULL, or Arrow's bitmap: bit `row % 8` of byte `row / 8` is 0 for a gap.
    pub validity: *const u8,
    /// In bytes.
    pub validity_len: usize,
}

/// A borrowed matrix. It is copied during the call, so the caller may free it afterwards.
///
/// NaN is a gap, except in a provider's buffer, where only `validity` marks gaps and other cells must be finite.
#[repr(C)]
pub struct OutfoldMatrixView {
    /// OUTFOLD_MATRIX_VIEW_VERSION.
    pub version: u32,
    pub layout: OutfoldLayout,
    pub rows: usize,
    pub columns: usize,
    pub values: *const c_void,
    /// In elements of the layout.
    pub values_len: usize,
    /// NULL, or for the two row layouts a byte per cell: 1 for a value and 0 for a gap.
    pub validity: *const u8,
    pub validity_len: usize,
}

impl OutfoldMatrixView {
    /// Lends a matrix to a host. Without one, it has no columns.
    pub(crate) fn of(matrix: Option<&Matrix>) -> Self {
        Self {
            version: OUTFOLD_MATRIX_VIEW_VERSION,
            layout: OUTFOLD_ROWS_F64,
            rows: matrix.map_or(0, Matrix::rows),
            columns: matrix.map_or(0, Matrix::cols),
            values: matrix.map_or(std::ptr::null(), |matrix| matrix.values().as_ptr().cast()),
            values_len: matrix.map_or(0, |matrix| matrix.values().len()),
            validity: std::ptr::null(),
            validity_len: 0,
        }
    }
}

enum Cells<'a> {
    F64(&'a [f64]),
    F32(&'a [f32]),
    Columns(Vec<ColumnView<'a>>),
}

/// A view as slices, which workers may read.
pub(crate) struct Lent<'a> {
    pub rows: usize,
    columns: usize,
    cells: Cells<'a>,
    validity: Option<&'a [u8]>,
}

unsafe fn exactly<'a, T>(pointer: *const T, len: usize, expected: usize) -> Result<&'a [T]> {
    if len != expected {
        return Err(invalid(format!("`values_len` is {len}, and the view's shape needs {expected}")));
    }
    // SAFETY: the caller vouches for the length.
    unsafe { slice(pointer, len, "values") }
}

unsafe fn mask<'a>(pointer: *const u8, len: usize) -> Result<Option<&'a [u8]>> {
    // SAFETY: the caller vouches for the length.
    (len > 0 || !pointer.is_null()).then(|| unsafe { slice(pointer, len, "validity") }).transpose()
}

impl Lent<'_> {
    pub(crate) unsafe fn new(view: *const OutfoldMatrixView) -> Result<Self> {
        // SAFETY: every version starts with its number, and the rest is read only once that matches.
        unsafe {
            let version: u32 = *reference(view.cast(), "view")?;
            if version != OUTFOLD_MATRIX_VIEW_VERSION {
                let known = OUTFOLD_MATRIX_VIEW_VERSION;
                return Err(invalid(format!("the view has version {version}, and this library reads {known}")));
            }
            let &OutfoldMatrixView { layout, rows, columns, values, values_len, validity, validity_len, .. } =
                reference(view, "view")?;
            let count = rows.checked_mul(columns).filter(|_| columns > 0);
            let count = count.ok_or_else(|| invalid(format!("a view cannot be {rows} by {columns}")))?;
            let validity = mask(validity, validity_len)?;
            let column = |column: &OutfoldColumnView| {
                let values = exactly(column.values, column.values_len, rows)?;
                Ok(ColumnView { values, validity: mask(column.validity, column.validity_len)? })
            };
            let cells = match layout {
                OUTFOLD_ROWS_F64 => Cells::F64(exactly(values.cast(), values_len, count)?),
                OUTFOLD_ROWS_F32 => Cells::F32(exactly(values.cast(), values_len, count)?),
                OUTFOLD_COLUMNS_F64 if validity.is_some() => {
                    return Err(invalid("a columnar view has its `validity` in each column"));
                }
                OUTFOLD_COLUMNS_F64 => Cells::Columns(
                    exactly(values.cast(), values_len, columns)?.iter().map(column).collect::<Result<_>>()?,
                ),
                _ => return Err(invalid(format!("{layout} is not an OutfoldLayout"))),
            };
            Ok(Self { rows, columns, cells, validity })
        }
    }

    /// Its cells where they lie, if they are rows without a mask, and the number of columns.
    pub(crate) fn plain(&self) -> Option<(model::Cells<'_>, usize)> {
        match (&self.cells, self.validity) {
            (Cells::F64(values), None) => Some((model::Cells::F64(values), self.columns)),
            (Cells::F32(values), None) => Some((model::Cells::F32(values), self.columns)),
            _ => None,
        }
    }

    /// A copy in which NaN is a gap, whether or not a mask says so.
    pub(crate) fn matrix(&self) -> Result<Matrix> {
        match &self.cells {
            Cells::F64(values) => Matrix::from_row_major(self.rows, self.columns, values, self.validity, f64::NAN),
            Cells::F32(values) => Matrix::from_row_major(self.rows, self.columns, values, self.validity, f64::NAN),
            Cells::Columns(columns) => Matrix::from_columns(self.rows, columns, f64::NAN),
        }
    }

    /// As [`matrix`](Self::matrix), on the host's thread. Plain doubles need no trip to the workers.
    pub(crate) fn copy(&self) -> Result<Matrix> {
        match (&self.cells, self.validity) {
            (Cells::F64(values), None) => Ok(Matrix::new(self.rows, self.columns, values.to_vec())),
            _ => outfold_engine::threads::install(None, || self.matrix()),
        }
    }

    pub(crate) fn buffer(&self, header: BufferHeader) -> Result<FeatureBuffer> {
        match &self.cells {
            Cells::F64(values) => FeatureBuffer::from_row_major(header, self.columns, values, self.validity),
            Cells::F32(values) => FeatureBuffer::from_row_major(header, self.columns, values, self.validity),
            Cells::Columns(columns) => FeatureBuffer::from_columns(header, columns),
        }
    }
}
