use std::num::NonZero;
use std::path::Path;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use outfold_sys as sys;

use crate::abi::{self, Owned};
use crate::{MatrixView, Result};

/// An immutable table whose columns have no roles yet.
#[derive(Debug)]
pub struct Table(Owned);

impl Table {
    /// Reads a CSV, TSV, Parquet, Arrow IPC or xlsx file. The default is a thread for each core.
    pub fn read(path: impl AsRef<Path>, threads: Option<NonZero<usize>>) -> Result<Self> {
        let path = abi::path(path)?;
        abi::get(|out, error| unsafe { sys::outfold_table_read(path.as_ptr(), abi::threads(threads), out, error) })
            .map(Self::own)
    }

    pub fn from_arrow(reader: impl RecordBatchReader + Send + 'static) -> Result<Self> {
        Self::from_stream(FFI_ArrowArrayStream::new(Box::new(reader)))
    }

    pub fn from_batch(batch: &RecordBatch) -> Result<Self> {
        Self::from_stream(stream_of(batch))
    }

    /// Takes a stream that another runtime exported.
    pub fn from_stream(mut stream: FFI_ArrowArrayStream) -> Result<Self> {
        let stream = (&raw mut stream).cast();
        abi::get(|out, error| unsafe { sys::outfold_table_from_arrow(stream, out, error) }).map(Self::own)
    }

    /// Columns without `names` are called `x_0`, `x_1` and so on.
    pub fn from_matrix(view: MatrixView, names: Option<&[&str]>) -> Result<Self> {
        let names = names.map(abi::json).transpose()?;
        abi::get(|out, error| unsafe { sys::outfold_table_from_matrix(&view.0, abi::or_null(&names), out, error) })
            .map(Self::own)
    }

    pub fn to_arrow(&self) -> Result<RecordBatch> {
        abi::get_batch(|out, error| unsafe { sys::outfold_table_to_arrow(self.raw(), out, error) })
    }

    pub(crate) fn own(raw: sys::OutfoldTable) -> Self {
        Self(Owned(raw.id))
    }

    pub(crate) fn raw(&self) -> sys::OutfoldTable {
        sys::OutfoldTable { id: self.0.0 }
    }
}

/// A stream for another runtime to import. It shares the cells.
pub fn stream_of(batch: &RecordBatch) -> FFI_ArrowArrayStream {
    FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new([Ok(batch.clone())], batch.schema())))
}

/// CSV with every digit of its floats, and no cell that a spreadsheet would run.
pub fn to_csv(batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut stream = stream_of(batch);
    abi::get_bytes(|out, error| unsafe { sys::outfold_csv_to_bytes((&raw mut stream).cast(), out, error) })
}

/// Writes [`to_csv`] to a file, which is replaced whole or not at all.
pub fn save_csv(batch: &RecordBatch, path: impl AsRef<Path>) -> Result<()> {
    let (mut stream, path) = (stream_of(batch), abi::path(path)?);
    abi::call(|error| unsafe { sys::outfold_csv_save((&raw mut stream).cast(), path.as_ptr(), error) })
}
