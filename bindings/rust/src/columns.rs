//! Tables as plain columns, for runtimes whose users may have no Arrow library.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, BooleanArray, FixedSizeListArray, Float64Array, Int64Array, LargeListArray, RecordBatch,
    StringArray,
};
use arrow_schema::{DataType, Field};

use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// NaN is a gap.
    Numbers(Vec<f64>),
    Integers(Vec<Option<i64>>),
    Flags(Vec<Option<bool>>),
    Text(Vec<Option<String>>),
    /// A spectrum of `width` values in each row, row after row. Results have none.
    Vectors {
        width: usize,
        values: Vec<f64>,
    },
    /// A list of any length in each row. NaN is a gap within one.
    Series(Vec<Option<Vec<f64>>>),
}

/// Refuses columns that differ in length.
pub fn to_batch(columns: impl IntoIterator<Item = (String, Column)>) -> Result<RecordBatch> {
    let mut arrays: Vec<(String, ArrayRef, bool)> = Vec::new();
    for (name, column) in columns {
        let array = array_of(&name, column)?;
        if let Some((first, known, _)) = arrays.first().filter(|first| first.1.len() != array.len()) {
            let (rows, expected) = (array.len(), known.len());
            return Err(Error::argument(format!("column `{name}` has {rows} rows, and `{first}` has {expected}")));
        }
        arrays.push((name, array, true));
    }
    if arrays.is_empty() {
        return Err(Error::argument("a table needs at least one column"));
    }
    RecordBatch::try_from_iter_with_nullable(arrays).map_err(Error::argument)
}

fn array_of(name: &str, column: Column) -> Result<ArrayRef> {
    Ok(match column {
        Column::Numbers(values) if values.iter().any(|value| value.is_nan()) => {
            Arc::new(values.into_iter().map(present).collect::<Float64Array>())
        }
        Column::Numbers(values) => Arc::new(Float64Array::from(values)),
        Column::Integers(values) => Arc::new(Int64Array::from(values)),
        Column::Flags(values) => Arc::new(BooleanArray::from(values)),
        Column::Text(values) => Arc::new(StringArray::from(values)),
        Column::Vectors { width, values } => {
            let size = i32::try_from(width).ok().filter(|_| width > 0 && values.len().is_multiple_of(width));
            let uneven = || format!("column `{name}` has {} values, which are not rows of {width}", values.len());
            let size = size.ok_or_else(|| Error::argument(uneven()))?;
            let item = Arc::new(Field::new_list_field(DataType::Float64, true));
            Arc::new(FixedSizeListArray::new(item, size, Arc::new(Float64Array::from(values)), None))
        }
        Column::Series(lists) => {
            let lists = lists.into_iter().map(|list| Some(list?.into_iter().map(present)));
            Arc::new(LargeListArray::from_iter_primitive::<Float64Type, _, _>(lists))
        }
    })
}

fn present(value: f64) -> Option<f64> {
    (!value.is_nan()).then_some(value)
}

/// The columns of a table that the library gave. A type that only other producers of Arrow use is refused.
pub fn from_batch(batch: &RecordBatch) -> Result<Vec<(String, Column)>> {
    let named = batch.schema_ref().fields().iter().zip(batch.columns());
    named.map(|(field, array)| Ok((field.name().clone(), column_of(field.name(), array)?))).collect()
}

fn column_of(name: &str, array: &ArrayRef) -> Result<Column> {
    let numbers = |array: &ArrayRef| -> Vec<f64> {
        array.as_primitive::<Float64Type>().iter().map(|cell| cell.unwrap_or(f64::NAN)).collect()
    };
    let series = |list: Option<ArrayRef>| list.as_ref().map(numbers);
    Ok(match array.data_type() {
        DataType::Float64 => Column::Numbers(numbers(array)),
        DataType::List(item) if item.data_type() == &DataType::Float64 => {
            Column::Series(array.as_list::<i32>().iter().map(series).collect())
        }
        DataType::LargeList(item) if item.data_type() == &DataType::Float64 => {
            Column::Series(array.as_list::<i64>().iter().map(series).collect())
        }
        DataType::Int64 => Column::Integers(array.as_primitive::<Int64Type>().iter().collect()),
        DataType::Boolean => Column::Flags(array.as_boolean().iter().collect()),
        DataType::Utf8 => Column::Text(array.as_string::<i32>().iter().map(|cell| cell.map(str::to_owned)).collect()),
        other => return Err(Error::argument(format!("column `{name}` holds {other}: read it as Arrow"))),
    })
}
