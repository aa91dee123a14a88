//! Arrow tables, with or without an Arrow library in Python.

use std::ffi::CStr;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_buffer::{Buffer, OffsetBuffer, ScalarBuffer};
use outfold::Error;
use outfold::arrow_array::cast::AsArray;
use outfold::arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use outfold::arrow_array::types::{Float64Type, Int64Type};
use outfold::arrow_array::{
    Array, ArrayRef, BooleanArray, FixedSizeListArray, Float64Array, Int64Array, LargeListArray, LargeStringArray,
    RecordBatch, RecordBatchIterator, RecordBatchReader,
};
use outfold::arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use pyo3::IntoPyObjectExt;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::array;
use crate::convert::{native, refuse};

const STREAM: &CStr = c"arrow_array_stream";

/// Chunks of rows under one schema.
#[pyclass(frozen, module = "outfold._native")]
pub struct Batch {
    schema: SchemaRef,
    chunks: Vec<RecordBatch>,
}

impl From<RecordBatch> for Batch {
    fn from(batch: RecordBatch) -> Self {
        Self { schema: batch.schema(), chunks: vec![batch] }
    }
}

/// A column's name, the kind of its cells, and the cells.
type Column<'py> = (String, String, Bound<'py, PyAny>);

impl Batch {
    pub fn whole(&self) -> outfold::Result<RecordBatch> {
        arrow_select::concat::concat_batches(&self.schema, &self.chunks).map_err(Error::argument)
    }

    pub fn stream(&self) -> FFI_ArrowArrayStream {
        let chunks = self.chunks.clone().into_iter().map(Ok);
        FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(chunks, self.schema.clone())))
    }
}

#[pymethods]
impl Batch {
    /// With `borrow`, contiguous floats are not copied.
    #[new]
    fn new(columns: Vec<Column>, borrow: bool) -> PyResult<Self> {
        let mut arrays: Vec<(String, ArrayRef, bool)> = Vec::new();
        for (name, kind, cells) in columns {
            let array = array_of(&kind, &cells, borrow)?;
            arrays.first().map(|first| check_length(&name, &array, first.1.len())).transpose()?;
            arrays.push((name, array, true));
        }
        if arrays.is_empty() {
            return Err(refuse("a table needs at least one column"));
        }
        RecordBatch::try_from_iter_with_nullable(arrays).map(Self::from).map_err(refuse)
    }

    /// Takes the stream in a capsule over.
    #[staticmethod]
    fn from_stream(py: Python, capsule: &Bound<PyCapsule>) -> PyResult<Self> {
        // SAFETY: a capsule of this name holds a stream, which its consumer moves out and marks as released.
        let stream = unsafe { FFI_ArrowArrayStream::from_raw(capsule.pointer_checked(Some(STREAM))?.as_ptr().cast()) };
        let read = || -> Result<Self, ArrowError> {
            let reader = RecordBatchStreamReader::try_new(stream)?;
            Ok(Self { schema: reader.schema(), chunks: reader.collect::<Result<_, _>>()? })
        };
        py.detach(read).map_err(|cause| refuse(format!("cannot read the Arrow stream as a table: {cause}")))
    }

    fn to_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        PyCapsule::new_with_value(py, self.stream(), STREAM)
    }

    #[getter]
    fn names(&self) -> Vec<&str> {
        self.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    #[getter]
    fn rows(&self) -> usize {
        self.chunks.iter().map(RecordBatch::num_rows).sum()
    }

    /// Floats as an array with NaN for a gap. Integers, flags and text as a list with `None`, after their kind.
    fn column<'py>(&self, py: Python<'py>, at: usize) -> PyResult<(&'static str, Bound<'py, PyAny>)> {
        let field = self.schema.fields().get(at).ok_or_else(|| refuse(format!("there is no column {at}")))?;
        let plain = plain_type(field.data_type());
        let cast = self.chunks.iter().map(|chunk| arrow_cast::cast(chunk.column(at), &plain));
        let cast: Vec<ArrayRef> = cast.collect::<Result<_, _>>().map_err(refuse)?;
        let parts = cast.iter();
        Ok(match plain {
            DataType::Float64 => {
                let cells = parts.flat_map(|part| part.as_primitive::<Float64Type>());
                let cells: Vec<f64> = cells.map(|cell| cell.unwrap_or(f64::NAN)).collect();
                ("floats", array::floats(py, &cells, (cells.len(), None))?)
            }
            DataType::Int64 => ("integers", list(py, parts.flat_map(|part| part.as_primitive::<Int64Type>()))?),
            DataType::Boolean => ("flags", list(py, parts.flat_map(|part| part.as_boolean()))?),
            _ => ("text", list(py, parts.flat_map(|part| part.as_string::<i64>()))?),
        })
    }

    /// The table with these columns after its own, or in place of those of the same name.
    fn with_columns(&self, columns: Vec<Column>) -> PyResult<Self> {
        let mut fields = self.schema.fields().to_vec();
        let mut chunks: Vec<Vec<ArrayRef>> = self.chunks.iter().map(|chunk| chunk.columns().to_vec()).collect();
        for (name, kind, cells) in columns {
            let array = array_of(&kind, &cells, false)?;
            check_length(&name, &array, self.rows())?;
            let at = fields.iter().position(|field| *field.name() == name).unwrap_or(fields.len());
            let place = at..fields.len().min(at + 1);
            fields.splice(place.clone(), [Arc::new(Field::new(name, array.data_type().clone(), true))]);
            let mut first = 0;
            for (arrays, chunk) in chunks.iter_mut().zip(&self.chunks) {
                arrays.splice(place.clone(), [array.slice(first, chunk.num_rows())]);
                first += chunk.num_rows();
            }
        }
        let schema = Arc::new(Schema::new(fields));
        let chunks = chunks.into_iter().map(|arrays| RecordBatch::try_new(schema.clone(), arrays));
        Ok(Self { chunks: chunks.collect::<Result<_, _>>().map_err(refuse)?, schema })
    }

    fn to_csv(&self, py: Python) -> PyResult<Vec<u8>> {
        native(py, || outfold::to_csv(&self.whole()?))
    }

    fn save_csv(&self, py: Python, path: PathBuf) -> PyResult<()> {
        native(py, || outfold::save_csv(&self.whole()?, path))
    }
}

fn list<'py>(py: Python<'py>, cells: impl Iterator<Item: IntoPyObject<'py>>) -> PyResult<Bound<'py, PyAny>> {
    cells.collect::<Vec<_>>().into_bound_py_any(py)
}

fn plain_type(kind: &DataType) -> DataType {
    match kind {
        DataType::Dictionary(_, values) => plain_type(values),
        DataType::Boolean => DataType::Boolean,
        _ if kind.is_integer() => DataType::Int64,
        _ if kind.is_floating() => DataType::Float64,
        _ => DataType::LargeUtf8,
    }
}

fn check_length(name: &str, array: &ArrayRef, rows: usize) -> PyResult<()> {
    match array.len() {
        len if len == rows => Ok(()),
        len => Err(refuse(format!("`{name}` has {len} rows, and the rest of its table has {rows}"))),
    }
}

fn array_of(kind: &str, cells: &Bound<PyAny>, borrow: bool) -> PyResult<ArrayRef> {
    let item = || Arc::new(Field::new_list_field(DataType::Float64, true));
    Ok(match kind {
        "floats" => floats(cells, borrow)?,
        "integers" => Arc::new(Int64Array::from(cells.extract::<Vec<Option<i64>>>()?)),
        "flags" => Arc::new(BooleanArray::from(cells.extract::<Vec<Option<bool>>>()?)),
        "text" => Arc::new(LargeStringArray::from(cells.extract::<Vec<Option<String>>>()?)),
        "categories" => {
            let (kind, cells) = cells.extract::<(String, Bound<PyAny>)>()?;
            let plain = array_of(&kind, &cells, false)?;
            let coded = DataType::Dictionary(Box::new(DataType::Int32), Box::new(plain.data_type().clone()));
            arrow_cast::cast(&plain, &coded).map_err(refuse)?
        }
        "vectors" => {
            let (width, cells) = cells.extract::<(i32, Bound<PyAny>)>()?;
            Arc::new(FixedSizeListArray::try_new(item(), width, floats(&cells, borrow)?, None).map_err(refuse)?)
        }
        "lists" => {
            let (lengths, cells) = cells.extract::<(Vec<Option<usize>>, Bound<PyAny>)>()?;
            let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
            let present = lengths.iter().map(Option::is_some).collect();
            Arc::new(LargeListArray::try_new(item(), offsets, floats(&cells, borrow)?, Some(present)).map_err(refuse)?)
        }
        _ => return Err(refuse(format!("`{kind}` is no kind of column"))),
    })
}

fn floats(cells: &Bound<PyAny>, borrow: bool) -> PyResult<ArrayRef> {
    let buffer = PyBuffer::<f64>::get(cells)?;
    let (len, bytes) = (buffer.item_count(), buffer.len_bytes());
    let Some(start) = NonNull::new(buffer.buf_ptr().cast()).filter(|_| borrow && buffer.is_c_contiguous()) else {
        let cells = buffer.to_vec(cells.py())?.into_iter().map(|cell| (!cell.is_nan()).then_some(cell));
        return Ok(Arc::new(cells.collect::<Float64Array>()));
    };
    // SAFETY: the buffer is contiguous and aligned, and keeps its memory in place until Arrow drops it.
    let lent = unsafe { Buffer::from_custom_allocation(start, bytes, Arc::new(AssertUnwindSafe(buffer))) };
    Ok(Arc::new(Float64Array::new(ScalarBuffer::new(lent, 0, len), None)))
}
