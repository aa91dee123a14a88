//! Files of any format.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow_schema::ArrowError;
use encoding_rs::{Encoding, UTF_8};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use rayon::prelude::*;

use super::arrow::damaged;
use super::{MAX_FILE_BYTES, Spill, Table, delimited, too_large, workbook};
use crate::{Error, Result};

#[derive(Clone, Copy)]
enum Format {
    Text,
    Parquet,
    ArrowFile,
    ArrowStream,
    Workbook,
}

impl Format {
    /// By the first bytes, or else by the extension. `Err` says what the file is instead.
    fn of(start: &[u8], extension: &str) -> Result<Self, String> {
        Ok(match (start, extension) {
            ([b'P', b'A', b'R', b'1', 0x15, ..], _) => Self::Parquet,
            ([b'A', b'R', b'R', b'O', b'W', b'1', 0, ..], _) => Self::ArrowFile,
            ([0xff, 0xff, 0xff, 0xff, ..], _) => Self::ArrowStream,
            ([b'P', b'K', 3, 4, ..], "zip" | "npz" | "ods" | "xlsb" | "numbers") => {
                return Err(format!("a .{extension} file"));
            }
            ([b'P', b'K', 3, 4, ..], _) => Self::Workbook,
            ([0xd0, 0xcf, 0x11, 0xe0, ..], _) => return Err("an old or password-protected Excel file".into()),
            ([0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..], _) => return Err("compressed".into()),
            (_, "parquet" | "pq") => Self::Parquet,
            (_, "arrow" | "arrows" | "feather" | "ipc") => Self::ArrowFile,
            (_, "xlsx" | "xlsm") => Self::Workbook,
            _ if start.contains(&0) && Encoding::for_bom(start).is_none() => {
                return Err("binary, or UTF-16 text without a byte-order mark".into());
            }
            // Instruments often call their tab-separated exports `.xls`.
            (_, "" | "csv" | "tsv" | "txt" | "tab" | "dat" | "asc" | "psv" | "xls") => Self::Text,
            _ => return Err(format!("a .{extension} file")),
        })
    }
}

impl Table {
    /// Reads delimited text, Parquet, Arrow IPC or an xlsx workbook.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_in_parts(path, None)
    }

    /// Gives the last part, with the notes on the whole file. A workbook is one part.
    pub fn read_in_parts(path: &Path, spill: Option<Spill>) -> Result<Self> {
        Ok(Self { from_file: true, ..Self::decode(path, spill)? })
    }

    fn decode(path: &Path, spill: Option<Spill>) -> Result<Self> {
        let (origin, failed) = (&path.display().to_string(), |cause| Error::reading(path, cause));
        let mut file = File::open(path).map_err(failed)?;
        let size = file.metadata().map_err(failed)?.len();
        if size > MAX_FILE_BYTES {
            return Err(too_large(origin, MAX_FILE_BYTES, "bytes"));
        }
        let mut start = Vec::new();
        (&file).take(512).read_to_end(&mut start).map_err(failed)?;
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let format = Format::of(&start, &extension).map_err(|found| {
            let hint = "Save it as UTF-8 CSV or TSV, Parquet, Arrow IPC or xlsx, with that extension.";
            Error::data("unsupported_format", format!("cannot read {origin}: it is {found}"), hint)
        })?;

        if let Format::Text = format {
            let (encoding, mark) = Encoding::for_bom(&start).unwrap_or((UTF_8, 0));
            if encoding == UTF_8 {
                return delimited::read(origin, start[mark..].chain(file), size, None, spill);
            }
            file.read_to_end(&mut start).map_err(failed)?;
            let text = encoding.decode(&start).0;
            return delimited::read(origin, text.as_bytes(), text.len() as u64, None, spill);
        }
        file.rewind().map_err(failed)?;
        let broken = |cause| damaged(origin, cause);
        let read = || match format {
            Format::Parquet => read_parquet(origin, path, &file, spill),
            Format::ArrowFile => {
                let reader = open_arrow_file(file, size).map_err(broken)?;
                Self::from_batches(origin, &reader.schema(), reader, 0, spill)
            }
            Format::ArrowStream => {
                let reader = StreamReader::try_new_buffered(file, None).map_err(broken)?;
                Self::from_batches(origin, &reader.schema(), reader, 0, spill)
            }
            Format::Workbook | Format::Text => workbook::read(origin, file),
        };
        // These decoders trust some offsets in the file, and panic where one is wrong.
        catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(damaged(origin, "the file is damaged")))
    }
}

/// Checks the lengths in the footer first, since the reader would reserve whatever memory they claim.
pub fn open_arrow_file(mut file: File, size: u64) -> Result<FileReader<BufReader<File>>, ArrowError> {
    let broken = || ArrowError::IpcError("the footer does not fit the file".into());
    let mut end = [0; 10];
    let footer_end = file.seek(SeekFrom::Start(size.checked_sub(10).ok_or_else(broken)?))?;
    file.read_exact(&mut end)?;
    let footer_len = read_footer_length(end)?;
    file.seek(SeekFrom::Start(footer_end.checked_sub(footer_len as u64).ok_or_else(broken)?))?;
    let mut footer = vec![0; footer_len];
    file.read_exact(&mut footer)?;
    let footer = arrow_ipc::root_as_footer(&footer).map_err(|_| broken())?;
    let fits = |block: &arrow_ipc::Block| block.bodyLength() as u64 <= size && block.metaDataLength() as u64 <= size;
    if !footer.recordBatches().into_iter().chain(footer.dictionaries()).flatten().all(fits) {
        return Err(broken());
    }
    FileReader::try_new_buffered(file, None)
}

/// Each thread decodes a share of the columns.
fn read_parquet(origin: &str, path: &Path, file: &File, spill: Option<Spill>) -> Result<Table> {
    let metadata = ArrowReaderMetadata::load(file, Default::default()).map_err(|cause| damaged(origin, cause))?;
    let schema = metadata.schema();
    let fields: Vec<usize> = (0..schema.fields().len()).collect();
    let readers = fields.chunks(fields.len().div_ceil(rayon::current_num_threads()).max(1)).map(|share| {
        // Opened anew, since clones of a file share one position.
        let file = File::open(path).map_err(|cause| Error::reading(path, cause))?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone());
        let mask = ProjectionMask::roots(metadata.parquet_schema(), share.iter().copied());
        builder.with_projection(mask).with_batch_size(2048).build().map_err(|cause| damaged(origin, cause))
    });
    let mut readers = readers.collect::<Result<Vec<_>>>()?;
    let batches = std::iter::from_fn(|| {
        let shares: Result<Vec<RecordBatch>, ArrowError> = readers.par_iter_mut().filter_map(Iterator::next).collect();
        let join = |shares: Vec<RecordBatch>| {
            RecordBatch::try_new(schema.clone(), shares.iter().flat_map(RecordBatch::columns).cloned().collect())
        };
        (!shares.as_ref().is_ok_and(Vec::is_empty)).then(|| shares.and_then(join))
    });
    let rows = usize::try_from(metadata.metadata().file_metadata().num_rows()).unwrap_or(0);
    let table = Table::from_batches(origin, schema, batches, rows, spill)?;
    let held = table.numbering.of(table.rows()).1 - 1;
    if held != rows && table.cols() > 0 {
        return Err(damaged(origin, format!("it lists {rows} rows and holds {held}")));
    }
    Ok(table)
}
