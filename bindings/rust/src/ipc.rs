//! Tables as the bytes of an Arrow IPC stream, for runtimes that lack the C Data Interface.

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, SchemaRef};

use crate::{Error, Result, Table};

impl Table {
    pub fn from_ipc(bytes: &[u8]) -> Result<Self> {
        let (schema, batches) = decode(bytes)?;
        Self::from_arrow(RecordBatchIterator::new(batches.into_iter().map(Ok), schema))
    }
}

/// All the rows of a stream.
pub fn read(bytes: &[u8]) -> Result<RecordBatch> {
    let (schema, batches) = decode(bytes)?;
    arrow_select::concat::concat_batches(&schema, &batches).map_err(unreadable)
}

pub fn write(batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref()).map_err(Error::output)?;
    writer.write(batch).and_then(|()| writer.into_inner()).map_err(Error::output)
}

fn decode(bytes: &[u8]) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let decode = || -> Result<_, ArrowError> {
        let reader = StreamReader::try_new(bytes, None)?;
        Ok((reader.schema(), reader.collect::<Result<_, _>>()?))
    };
    // The decoder trusts some offsets, and panics where one is wrong.
    std::panic::catch_unwind(decode).map_err(|_| unreadable("they are damaged"))?.map_err(unreadable)
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::argument(format!("cannot read the bytes as an Arrow IPC stream: {cause}"))
}
