use std::marker::PhantomData;
use std::ptr;

use outfold_sys as sys;

/// One column of a [`MatrixView`].
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct ColumnView<'a>(sys::OutfoldColumnView, PhantomData<&'a [f64]>);

impl<'a> ColumnView<'a> {
    /// `validity` is Arrow's bitmap: bit `row % 8` of byte `row / 8` is 0 for a gap.
    pub fn new(values: &'a [f64], validity: Option<&'a [u8]>) -> Self {
        let (validity, validity_len) = validity.map_or((ptr::null(), 0), |bits| (bits.as_ptr(), bits.len()));
        let raw = sys::OutfoldColumnView { values: values.as_ptr(), values_len: values.len(), validity, validity_len };
        Self(raw, PhantomData)
    }
}

/// A borrowed matrix, in which NaN is a gap. The call that takes it checks the lengths against the shape.
#[derive(Clone, Copy, Debug)]
pub struct MatrixView<'a>(pub(crate) sys::OutfoldMatrixView, PhantomData<&'a [f64]>);

impl<'a> MatrixView<'a> {
    /// Row after row.
    pub fn new(rows: usize, columns: usize, values: &'a [f64]) -> Self {
        Self::of(sys::OUTFOLD_ROWS_F64, rows, columns, values)
    }

    /// Row after row.
    pub fn from_f32(rows: usize, columns: usize, values: &'a [f32]) -> Self {
        Self::of(sys::OUTFOLD_ROWS_F32, rows, columns, values)
    }

    pub fn from_columns(rows: usize, columns: &'a [ColumnView<'a>]) -> Self {
        Self::of(sys::OUTFOLD_COLUMNS_F64, rows, columns.len(), columns)
    }

    /// Marks the gaps of a row-major view, with a byte per cell: 1 for a value and 0 for a gap.
    #[must_use]
    pub fn with_validity(mut self, validity: &'a [u8]) -> Self {
        (self.0.validity, self.0.validity_len) = (validity.as_ptr(), validity.len());
        self
    }

    /// The number of rows, or 0 for a shape that its values cannot fill, and that the library will refuse.
    pub(crate) fn checked_rows(&self) -> usize {
        let sys::OutfoldMatrixView { layout, rows, values, values_len, .. } = self.0;
        let cells = match layout {
            // SAFETY: `from_columns` made the view from this many columns.
            sys::OUTFOLD_COLUMNS_F64 if values_len > 0 => unsafe { (*values.cast::<ColumnView>()).0.values_len },
            _ => values_len,
        };
        if rows <= cells { rows } else { 0 }
    }

    fn of<T>(layout: sys::OutfoldLayout, rows: usize, columns: usize, values: &'a [T]) -> Self {
        let raw = sys::OutfoldMatrixView {
            version: sys::OUTFOLD_MATRIX_VIEW_VERSION,
            layout,
            rows,
            columns,
            values: values.as_ptr().cast(),
            values_len: values.len(),
            ..Default::default()
        };
        Self(raw, PhantomData)
    }
}
