//! Matrices, tables of results, and the tables that runs take.

use std::ffi::OsStr;
use std::num::NonZero;
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use outfold::arrow_array::cast::AsArray;
use outfold::arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi, to_ffi};
use outfold::arrow_array::ffi_stream::FFI_ArrowArrayStream;
use outfold::arrow_array::{Array, RecordBatch, StructArray, make_array};
use outfold::columns::{self, Column};
use outfold::{ColumnView, Error, MatrixView};

use crate::failure::Result;
use crate::ffi::{self, ArrowArray, ArrowArrayStream, ArrowSchema, Kind, Layout, LentColumn, Matrix};

pub fn path_of(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}

impl<'a> Matrix<'a> {
    /// What [`view`](Self::view) borrows. It allocates only for a matrix that is given by column.
    pub fn column_views(&self) -> Vec<ColumnView<'a>> {
        self.by_column.iter().map(|one| ColumnView::new(one.values, one.masked.then_some(one.validity))).collect()
    }

    pub fn view(&self, columns: &'a [ColumnView<'a>]) -> MatrixView<'a> {
        let view = match self.layout {
            Layout::Singles => MatrixView::from_f32(self.rows, self.columns, self.singles),
            Layout::Columns => MatrixView::from_columns(self.rows, columns),
            _ => MatrixView::new(self.rows, self.columns, self.doubles),
        };
        if self.masked { view.with_validity(self.validity) } else { view }
    }
}

impl LentColumn<'_> {
    /// `cells`, with none at each gap.
    fn cells<T>(&self, cells: impl Iterator<Item = T>) -> Vec<Option<T>> {
        cells.enumerate().map(|(row, cell)| (self.gaps.get(row) != Some(&1)).then_some(cell)).collect()
    }

    fn to_column(&self) -> Column {
        match self.kind {
            Kind::Integers => Column::Integers(self.cells(self.integers.iter().copied())),
            Kind::Flags => Column::Flags(self.cells(self.integers.iter().map(|&flag| flag != 0))),
            Kind::Text => Column::Text(self.cells(self.texts.iter().map(|&text| text.to_owned()))),
            Kind::Vectors => Column::Vectors { width: self.width, values: self.numbers.to_vec() },
            _ => Column::Numbers(self.numbers.to_vec()),
        }
    }
}

pub struct Frame(pub RecordBatch);

pub fn frame(batch: outfold::Result<RecordBatch>) -> Result<Box<Frame>> {
    Ok(Box::new(Frame(batch?)))
}

pub fn frame_from_columns(columns: &[LentColumn]) -> Result<Box<Frame>> {
    frame(columns::to_batch(columns.iter().map(|column| (column.name.to_owned(), column.to_column()))))
}

/// Moves both structs out, and leaves them released.
pub unsafe fn take_arrow(array: *mut ArrowArray, schema: *mut ArrowSchema) -> (FFI_ArrowArray, FFI_ArrowSchema) {
    // SAFETY: both sides declare the structs of the Arrow specification, and the caller gives them up.
    unsafe { (FFI_ArrowArray::from_raw(array.cast()), FFI_ArrowSchema::from_raw(schema.cast())) }
}

pub unsafe fn frame_from_arrow(array: *mut ArrowArray, schema: *mut ArrowSchema) -> Result<Box<Frame>> {
    // SAFETY: the same contract.
    let (array, schema) = unsafe { take_arrow(array, schema) };
    let import = || {
        // SAFETY: neither is released, and their producer exported them together.
        let data = unsafe { from_ffi(array, &schema) }.map_err(|cause| cause.to_string())?;
        data.validate_full().map_err(|cause| cause.to_string())?;
        let array = make_array(data);
        let columns = array.as_struct_opt().filter(|columns| columns.null_count() == 0);
        columns.map(RecordBatch::from).ok_or_else(|| "it is not a struct array without null rows".to_owned())
    };
    // The importer asserts that the array fits its schema.
    let batch = catch_unwind(AssertUnwindSafe(import)).unwrap_or_else(|_| Err("it does not fit its schema".to_owned()));
    frame(batch.map_err(|cause| Error::argument(format!("cannot read the Arrow array: {cause}"))))
}

impl Frame {
    pub fn share(&self) -> Box<Self> {
        Box::new(Self(self.0.clone()))
    }

    pub fn rows(&self) -> usize {
        self.0.num_rows()
    }

    pub fn names(&self) -> Vec<String> {
        self.0.schema_ref().fields().iter().map(|field| field.name().clone()).collect()
    }

    pub fn column(&self, name: &str) -> Result<ffi::Column> {
        let Some((at, field)) = self.0.schema_ref().column_with_name(name) else {
            let names = self.names();
            let more = if names.len() > 12 { ", ..." } else { "" };
            let names = names[..names.len().min(12)].join(", ");
            return Err(Error::argument(format!("there is no column `{name}` among {names}{more}")).into());
        };
        let unplain = || Error::argument(format!("column `{name}` holds {}: read it as Arrow", field.data_type()));
        let plain = self.0.project(&[at]).ok().and_then(|one| columns::from_batch(&one).ok()?.pop());
        let (name, cells) = plain.ok_or_else(unplain)?;
        let (numbers, integers, texts, gaps) = Default::default();
        let mut column = ffi::Column { name, kind: Kind::Numbers, numbers, integers, texts, gaps };
        match cells {
            Column::Numbers(cells) => {
                column.gaps = cells.iter().map(|cell| cell.is_nan().into()).collect();
                column.numbers = cells;
            }
            Column::Integers(cells) => (column.kind, (column.integers, column.gaps)) = (Kind::Integers, split(cells)),
            Column::Flags(cells) => {
                let cells = cells.into_iter().map(|cell| cell.map(i64::from)).collect();
                (column.kind, (column.integers, column.gaps)) = (Kind::Flags, split(cells));
            }
            Column::Text(cells) => (column.kind, (column.texts, column.gaps)) = (Kind::Text, split(cells)),
            Column::Vectors { .. } | Column::Series(_) => return Err(unplain().into()),
        }
        Ok(column)
    }

    pub fn to_csv(&self) -> Result<Vec<u8>> {
        Ok(outfold::to_csv(&self.0)?)
    }

    pub fn save_csv(&self, path: &[u8]) -> Result<()> {
        Ok(outfold::save_csv(&self.0, path_of(path))?)
    }

    pub fn to_table(&self) -> Result<Box<Table>> {
        table(outfold::Table::from_batch(&self.0))
    }

    pub unsafe fn export_stream(&self, stream: *mut ArrowArrayStream) {
        // SAFETY: the caller passes an empty place.
        unsafe { stream.cast::<FFI_ArrowArrayStream>().write(outfold::stream_of(&self.0)) }
    }

    pub unsafe fn export_array(&self, array: *mut ArrowArray, schema: *mut ArrowSchema) -> Result<()> {
        let exported = to_ffi(&StructArray::from(self.0.clone()).into_data()).map_err(Error::argument)?;
        // SAFETY: the caller passes two empty places.
        unsafe {
            array.cast::<FFI_ArrowArray>().write(exported.0);
            schema.cast::<FFI_ArrowSchema>().write(exported.1);
        }
        Ok(())
    }
}

/// The values, with a default at each gap, and the gaps.
fn split<T: Default>(cells: Vec<Option<T>>) -> (Vec<T>, Vec<u8>) {
    let gaps = cells.iter().map(|cell| cell.is_none().into()).collect();
    (cells.into_iter().map(Option::unwrap_or_default).collect(), gaps)
}

pub struct Table(pub outfold::Table);

pub fn table(table: outfold::Result<outfold::Table>) -> Result<Box<Table>> {
    Ok(Box::new(Table(table?)))
}

pub fn table_read(path: &[u8], threads: usize) -> Result<Box<Table>> {
    table(outfold::Table::read(path_of(path), NonZero::new(threads)))
}

pub fn table_from_matrix(matrix: &Matrix, names: &[&str]) -> Result<Box<Table>> {
    table(outfold::Table::from_matrix(matrix.view(&matrix.column_views()), (!names.is_empty()).then_some(names)))
}

pub unsafe fn table_from_stream(stream: *mut ArrowArrayStream) -> Result<Box<Table>> {
    // SAFETY: both sides declare the struct of the Arrow specification, and the caller gives it up.
    table(outfold::Table::from_stream(unsafe { FFI_ArrowArrayStream::from_raw(stream.cast()) }))
}

impl Table {
    pub fn to_frame(&self) -> Result<Box<Frame>> {
        frame(self.0.to_arrow())
    }
}
