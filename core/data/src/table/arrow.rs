//! Tables from and to Arrow.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{
    Array, ArrayRef, Float64Array, LargeListArray, RecordBatch, RecordBatchOptions, RecordBatchReader, StringArray,
};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType, Field, Schema};
use rayon::prelude::*;

use super::builder::{Builder, CELLS_PER_TASK, Findings};
use super::number::Mark;
use super::{Kind, Spill, Table, axis, check_size, is_missing};
use crate::{Error, Result};

/// How a field becomes columns.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Number,
    Text,
    /// Lists of numbers of one length: a column for each position.
    Vector(usize),
    Series,
}

impl Shape {
    fn width(self) -> usize {
        if let Self::Vector(len) = self { len } else { 1 }
    }
}

impl Table {
    /// A list column whose rows have one length becomes the columns `name_0`, `name_1` and so on.
    pub fn from_arrow(origin: &str, reader: impl RecordBatchReader) -> Result<Self> {
        Self::from_batches(origin, &reader.schema(), reader, 0, None)
    }

    pub(super) fn from_batches(
        origin: &str,
        schema: &Schema,
        mut batches: impl Iterator<Item = Result<RecordBatch, ArrowError>>,
        expected_rows: usize,
        mut spill: Option<Spill>,
    ) -> Result<Self> {
        let failed = |cause| damaged(origin, cause);
        // Whether lists have one length is known only at the end. Otherwise each batch is let go once it is copied.
        let is_open_list = |kind| is_numeric_list(kind) && !matches!(kind, &DataType::FixedSizeList(..));
        let ahead = if schema.fields().iter().any(|field| is_open_list(field.data_type())) { usize::MAX } else { 1 };
        let held: Vec<RecordBatch> = batches.by_ref().take(ahead).collect::<Result<_, _>>().map_err(failed)?;
        let expected_rows = expected_rows.max(held.iter().map(RecordBatch::num_rows).sum());
        let shapes = (0..schema.fields().len()).map(|field| shape_of(schema, field, &held));
        let shapes: Vec<Shape> = shapes.collect::<Result<_, _>>().map_err(failed)?;
        check_size(origin, expected_rows, shapes.iter().map(|shape| shape.width()).sum())?;

        let (mut names, mut column_shapes, mut types) = (Vec::new(), Vec::new(), Vec::new());
        for (field, &shape) in schema.fields().iter().zip(&shapes) {
            match shape {
                Shape::Vector(len) => names.extend((0..len).map(|at| format!("{}_{at}", field.name().trim()))),
                _ => names.push(field.name().clone()),
            }
            column_shapes.resize(names.len(), shape);
            types.resize(names.len(), field.data_type());
        }
        let mut in_block = axis::wide_block(&names, |col| column_shapes[col] == Shape::Number);
        in_block.iter_mut().zip(&column_shapes).for_each(|(on, shape)| *on |= matches!(shape, Shape::Vector(_)));
        let mut builder = Builder::new(origin, names, &in_block)?;
        for (column, kind) in builder.columns.iter_mut().zip(types) {
            column.typed_as_text = is_text(kind);
            column.typed_as_categories = matches!(kind, DataType::Dictionary(..));
        }
        for batch in held.into_iter().map(Ok).chain(batches) {
            let batch = batch.map_err(failed)?;
            if !batch.columns().iter().map(|array| array.data_type()).eq(schema.fields().iter().map(|f| f.data_type()))
            {
                return Err(damaged(origin, "a batch does not match the schema"));
            }
            if let Some(spill) = spill.as_mut().filter(|spill| spill.is_due(&builder)) {
                (spill.take)(builder.finish())?;
            }
            let room = Spill::room(&spill, &builder, expected_rows);
            append(&mut builder, &batch, &shapes, room)?;
        }
        Ok(builder.finish())
    }

    /// Numeric columns become floats, unless that would change an id such as `007`. Others become text or lists.
    pub fn to_arrow(&self) -> Result<RecordBatch> {
        let present = |value: f64| (!value.is_nan()).then_some(value);
        let array = |col: usize| -> ArrayRef {
            let column = &self.columns[col];

            if let Some(lists) = &column.series {
                let lists = lists.iter().map(|list| Some(list.iter().copied().map(present)));
                Arc::new(LargeListArray::from_iter_primitive::<Float64Type, _, _>(lists))
            } else if column.kind == Kind::Number && self.floats_suffice(col) {
                Arc::new(self.stored(col).map(present).collect::<Float64Array>())
            } else {
                Arc::new(self.text(col).into_iter().collect::<StringArray>())
            }
        };
        let arrays: Vec<ArrayRef> = (0..self.cols()).into_par_iter().map(array).collect();
        let fields =
            self.names.iter().zip(&arrays).map(|(name, array)| Field::new(name, array.data_type().clone(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        RecordBatch::try_new_with_options(schema, arrays, &RecordBatchOptions::new().with_row_count(Some(self.rows())))
            .map_err(|cause| Error::internal(cause.to_string()))
    }

    /// Whether a numeric column's spellings add nothing: no whole number is padded, and no value has two.
    fn floats_suffice(&self, col: usize) -> bool {
        let spelt = || self.columns[col].written.iter().map(|(_, cell)| cell).filter(|cell| !is_missing(cell));
        let mut spellings = foldhash::HashMap::default();
        let is_only_spelling =
            |(value, cell): (f64, _)| *spellings.entry(value.to_bits()).or_insert_with(|| Clone::clone(&cell)) == cell;
        spelt().next().is_none()
            || spelt().all(|cell| cell.contains(['.', ',']))
                && self.stored(col).zip(self.text(col)).filter(|(value, _)| !value.is_nan()).all(is_only_spelling)
    }
}

pub(super) fn damaged(origin: &str, cause: impl Display) -> Error {
    Error::data("damaged_table", format!("cannot read {origin}: {cause}"), "Export the table again from its source.")
}

fn is_text(kind: &DataType) -> bool {
    use DataType::{Dictionary, LargeUtf8, Utf8, Utf8View};
    matches!(kind, Utf8 | LargeUtf8 | Utf8View) || matches!(kind, Dictionary(_, values) if is_text(values))
}

fn is_numeric_list(kind: &DataType) -> bool {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView};
    matches!(kind, List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item)
        if item.data_type().is_numeric())
}

fn shape_of(schema: &Schema, field: usize, batches: &[RecordBatch]) -> Result<Shape, ArrowError> {
    Ok(match schema.field(field).data_type() {
        kind if kind.is_integer() || kind.is_floating() || matches!(kind, DataType::Duration(_)) => Shape::Number,
        kind if !is_numeric_list(kind) => Shape::Text,
        &DataType::FixedSizeList(_, len) if len > 0 => Shape::Vector(len as usize),
        _ => {
            let mut lengths = Vec::new();
            for array in batches.iter().filter_map(|batch| batch.columns().get(field)) {
                let lists = as_lists(array)?;
                lengths.extend((0..lists.len()).filter(|&row| lists.is_valid(row)).map(|row| lists.value_length(row)));
                lengths.dedup();
            }
            if let &[len @ (1..)] = lengths.as_slice() { Shape::Vector(len as usize) } else { Shape::Series }
        }
    })
}

fn as_lists(array: &dyn Array) -> Result<LargeListArray, ArrowError> {
    let lists = cast(array, &DataType::new_large_list(DataType::Float64, true))?;
    Ok(lists.as_list().clone())
}

/// A field of one batch, ready to be copied.
enum Cells {
    Numbers(Float64Array),
    Vectors(LargeListArray),
    Nothing,
}

/// Brings a field to floats, and notes the text that they do not give. `(first, col)` is its place in the table.
fn convert(array: &ArrayRef, shape: Shape, (first, col): (usize, usize)) -> Result<(Cells, Findings), ArrowError> {
    let mut findings = Findings::default();
    let cells = match shape {
        Shape::Series => Cells::Nothing,
        Shape::Vector(_) => Cells::Vectors(as_lists(array)?),
        Shape::Number => {
            let floats = cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone();
            if array.data_type().is_integer() {
                let printer = ArrayFormatter::try_new(array, &FormatOptions::new())?;
                for (row, _) in floats.iter().enumerate().filter(|(_, value)| value.is_some_and(|v| v.abs() >= 1e15)) {
                    findings.written.push((first + row, col), &printer.value(row).try_to_string()?);
                }
            }
            Cells::Numbers(floats)
        }
        Shape::Text => {
            let array = with_utc(array)?;
            let printer = ArrayFormatter::try_new(&array, &FormatOptions::new())?;
            let (mut cell, mut values) = (String::new(), Vec::with_capacity(array.len()));
            for row in 0..array.len() {
                cell.clear();
                printer.value(row).write(&mut cell)?;
                values.push(findings.read(&cell, (first + row, col), false, Some(Mark::Point)));
            }
            Cells::Numbers(values.into())
        }
    };
    Ok((cells, findings))
}

/// The same instants in UTC, since printing a named zone would need a zone database.
pub(super) fn with_utc(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    match array.data_type() {
        &DataType::Timestamp(unit, Some(_)) => cast(array, &DataType::Timestamp(unit, Some("+00:00".into()))),
        _ => Ok(array.clone()),
    }
}

fn append(builder: &mut Builder, batch: &RecordBatch, shapes: &[Shape], expected_rows: usize) -> Result<()> {
    let (first, widths, origin) = (builder.rows, builder.widths, builder.origin.clone());
    check_size(&origin, first.saturating_add(batch.num_rows()), builder.columns.len())?;
    let starts: Vec<usize> =
        shapes.iter().scan(0, |at, shape| Some(std::mem::replace(at, *at + shape.width()))).collect();
    let failed =
        |field: usize, cause| damaged(&origin, format!("column `{}`: {cause}", batch.schema_ref().field(field).name()));
    let converted: Vec<(Cells, Findings)> = (0..shapes.len())
        .into_par_iter()
        .with_min_len(CELLS_PER_TASK.div_ceil(batch.num_rows().max(1)))
        .map(|field| convert(batch.column(field), shapes[field], (first, starts[field])).map_err(|e| failed(field, e)))
        .collect::<Result<_>>()?;
    converted.iter().for_each(|(_, findings)| builder.record(findings));

    for field in (0..shapes.len()).filter(|&field| shapes[field] == Shape::Series) {
        let series = builder.columns[starts[field]].series.get_or_insert_default();
        for list in as_lists(batch.column(field)).map_err(|cause| failed(field, cause))?.iter() {
            let items = list.iter().flat_map(|list| list.as_primitive::<Float64Type>());
            let items: Vec<f64> = items.map(|item| item.unwrap_or(f64::NAN)).collect();
            if items.iter().any(|item| item.is_infinite()) {
                let name = batch.schema_ref().field(field).name();
                return Err(
                    super::number::refusal("inf").at(format!("{origin}, row {}, column `{name}`", series.len() + 1))
                );
            }
            series.push(items);
        }
    }

    let mut fields: [Vec<(&Cells, usize, usize)>; 2] = Default::default();
    for (((cells, _), shape), &col) in converted.iter().zip(shapes).zip(&starts) {
        fields[builder.columns[col].store].push((cells, builder.columns[col].slot, shape.width()));
    }
    let mut infinite = Vec::new();
    for (store, out) in builder.grow(batch.num_rows(), expected_rows)?.into_iter().enumerate() {
        let width = widths[store].max(1);
        // A band of rows stays in cache while each column adds its part.
        let band = (CELLS_PER_TASK / width).max(16);
        let bands = out.par_chunks_mut(band * width).enumerate();
        infinite.par_extend(bands.flat_map_iter(|(index, out)| {
            fields[store]
                .iter()
                .for_each(|&(cells, slot, len)| copy(cells, index * band, out, width, slot..slot + len));
            let places = out.iter_mut().enumerate().filter(|(_, value)| value.is_infinite());
            places.map(move |(at, value)| {
                (store, first + index * band + at / width, at % width, std::mem::replace(value, f64::NAN))
            })
        }));
    }
    if !infinite.is_empty() {
        let mut by_store: [Vec<_>; 2] = Default::default();
        builder.columns.iter_mut().for_each(|column| by_store[column.store].push(column));
        for (store, row, slot, value) in infinite {
            by_store[store][slot].written.push(row, &value.to_string());
        }
    }
    Ok(())
}

/// Fills some slots of a band of rows, which starts at row `first` of the batch.
fn copy(cells: &Cells, first: usize, band: &mut [f64], width: usize, slots: std::ops::Range<usize>) {
    let rows = band.chunks_exact_mut(width).map(|row| &mut row[slots.clone()]).zip(first..);
    let item = |floats: &Float64Array, at: usize| if floats.is_valid(at) { floats.value(at) } else { f64::NAN };
    match cells {
        Cells::Nothing => rows.for_each(|(out, _)| out[0] = f64::NAN),
        Cells::Numbers(floats) => rows.for_each(|(out, row)| out[0] = item(floats, row)),
        Cells::Vectors(lists) => {
            let items = lists.values().as_primitive::<Float64Type>();
            for (out, row) in rows {
                let start = lists.value_offsets()[row] as usize;
                match (lists.is_valid(row), items.null_count()) {
                    (false, _) => out.fill(f64::NAN),
                    (true, 0) => out.copy_from_slice(&items.values()[start..start + out.len()]),
                    (true, _) => out.iter_mut().zip(start..).for_each(|(out, at)| *out = item(items, at)),
                }
            }
        }
    }
}
