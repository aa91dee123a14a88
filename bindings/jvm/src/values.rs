//! Matrices, tables and tensors, in the forms that the `pack` and `unpack` methods of their Java classes use.

use std::sync::Arc;

use jni::Env;
use jni::objects::{JByteBuffer, JObject};
use outfold::arrow_array::RecordBatch;
use outfold::columns::{self, Column};
use outfold::{Element, Error, Input, MatrixView, Role, Table, Tensor};

use crate::convert::{FromJava, IntoJava, element};
use crate::entry::Result;

/// The values of `Matrix.kind`.
pub const DOUBLES: i32 = 0;
pub const FLOATS: i32 = 1;
pub const DIRECT_DOUBLES: i32 = 2;

/// The memory of a direct buffer. The arguments of the native call keep the buffer alive.
pub struct Direct<T>(*const [T]);

impl<T> Direct<T> {
    pub fn cells(&self) -> &[T] {
        // SAFETY: it is aligned, and is used only during the call that was given the buffer.
        unsafe { &*self.0 }
    }
}

impl<T> FromJava for Direct<T> {
    fn from_object(env: &mut Env, object: &JObject) -> Result<Self> {
        // SAFETY: both JNI functions take any direct `Buffer`, and count its capacity in elements.
        let buffer = unsafe { JByteBuffer::from_raw(env, object.as_raw()) };
        let start = env.get_direct_buffer_address(&buffer)?.cast::<T>();
        if !start.is_aligned() {
            return Err(Error::argument(format!(
                "a direct buffer must start at a multiple of {} bytes",
                size_of::<T>()
            ))
            .into());
        }
        Ok(Self(std::ptr::slice_from_raw_parts(start, env.get_direct_buffer_capacity(&buffer)?)))
    }
}

enum Cells {
    Doubles(Vec<f64>),
    Floats(Vec<f32>),
    DirectDoubles(Direct<f64>),
    DirectFloats(Direct<f32>),
}

pub struct Matrix {
    rows: usize,
    columns: usize,
    cells: Cells,
    validity: Option<Vec<u8>>,
}

impl Matrix {
    pub fn view(&self) -> MatrixView<'_> {
        let Self { rows, columns, .. } = *self;
        let view = match &self.cells {
            Cells::Doubles(cells) => MatrixView::new(rows, columns, cells),
            Cells::Floats(cells) => MatrixView::from_f32(rows, columns, cells),
            Cells::DirectDoubles(direct) => MatrixView::new(rows, columns, direct.cells()),
            Cells::DirectFloats(direct) => MatrixView::from_f32(rows, columns, direct.cells()),
        };
        self.validity.as_ref().map_or(view, |validity| view.with_validity(validity))
    }
}

impl FromJava for Matrix {
    fn from_object(env: &mut Env, object: &JObject) -> Result<Self> {
        let shape: Vec<u32> = element(env, object, 0)?;
        let cells = match shape[2] as i32 {
            DOUBLES => Cells::Doubles(element(env, object, 1)?),
            FLOATS => Cells::Floats(element(env, object, 1)?),
            DIRECT_DOUBLES => Cells::DirectDoubles(element(env, object, 1)?),
            _ => Cells::DirectFloats(element(env, object, 1)?),
        };
        Ok(Self { rows: shape[0] as usize, columns: shape[1] as usize, cells, validity: element(env, object, 2)? })
    }
}

fn with_gaps<T>(values: impl IntoIterator<Item = T>, gaps: Option<Vec<u8>>) -> Vec<Option<T>> {
    let present = |row: usize| gaps.as_ref().is_none_or(|gaps| gaps.get(row) == Some(&0));
    values.into_iter().enumerate().map(|(row, value)| present(row).then_some(value)).collect()
}

fn gaps_of<T>(cells: &[Option<T>]) -> Option<Vec<u8>> {
    cells.iter().any(Option::is_none).then(|| cells.iter().map(|cell| cell.is_none().into()).collect())
}

/// Its kind, its values, and then its gaps or its width.
impl FromJava for Column {
    fn from_object(env: &mut Env, object: &JObject) -> Result<Self> {
        Ok(match element::<String>(env, object, 0)?.as_str() {
            "numbers" => Self::Numbers(element(env, object, 1)?),
            "text" => Self::Text(element(env, object, 1)?),
            "series" => Self::Series(element(env, object, 1)?),
            "integers" => Self::Integers(with_gaps(element::<Vec<i64>>(env, object, 1)?, element(env, object, 2)?)),
            "flags" => {
                let flags = element::<Vec<u8>>(env, object, 1)?.into_iter().map(|flag| flag != 0);
                Self::Flags(with_gaps(flags, element(env, object, 2)?))
            }
            _ => Self::Vectors {
                values: element(env, object, 1)?,
                width: element::<Vec<u32>>(env, object, 2)?[0] as usize,
            },
        })
    }
}

impl IntoJava for Column {
    fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>> {
        match self {
            Self::Numbers(values) => ("numbers", values).into_java(env),
            Self::Text(values) => ("text", values).into_java(env),
            Self::Series(lists) => ("series", lists).into_java(env),
            Self::Integers(cells) => {
                let values: Vec<i64> = cells.iter().map(|cell| cell.unwrap_or(0)).collect();
                ("integers", values, gaps_of(&cells)).into_java(env)
            }
            Self::Flags(cells) => {
                let values: Vec<u8> = cells.iter().map(|cell| cell.unwrap_or(false).into()).collect();
                ("flags", values, gaps_of(&cells)).into_java(env)
            }
            Self::Vectors { width, values } => ("vectors", values, vec![width as u32]).into_java(env),
        }
    }
}

impl FromJava for RecordBatch {
    fn from_object(env: &mut Env, object: &JObject) -> Result<Self> {
        Ok(columns::to_batch(Vec::<(String, Column)>::from_object(env, object)?)?)
    }
}

impl IntoJava for RecordBatch {
    fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>> {
        columns::from_batch(&self)?.into_java(env)
    }
}

impl<T: Element> IntoJava for Tensor<T>
where
    for<'a> &'a [T]: IntoJava,
{
    fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>> {
        let shape: Vec<u32> = self.shape().map(|size| size as u32).into();
        (shape, self.values(), self.presence_mask(), self.validity_mask(), self.labels()?).into_java(env)
    }
}

pub struct Inputs(Vec<(String, Option<String>, Arc<Table>)>);

impl Inputs {
    pub fn list(&self) -> Vec<Input<'_>> {
        let role = |name: &str| match name {
            "labels" => Role::Labels,
            "test" => Role::Test,
            _ => Role::Source,
        };
        self.0.iter().map(|(kind, name, table)| Input { role: role(kind), name: name.as_deref(), table }).collect()
    }
}

impl FromJava for Inputs {
    fn from_object(env: &mut Env, object: &JObject) -> Result<Self> {
        Vec::from_object(env, object).map(Self)
    }
}
