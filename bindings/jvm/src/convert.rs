//! Java objects to and from Rust values. A tuple or a list is an `Object[]`, and a document is its JSON text.

use jni::Env;
use jni::objects::{JObject, JObjectArray, JPrimitiveArray, TypeArray};
use outfold::Error;
use serde_json::Value;

use crate::entry::Result;

pub trait FromJava: Sized {
    /// `object` is not null.
    fn from_object(env: &mut Env, object: &JObject) -> Result<Self>;

    fn from_java(env: &mut Env, object: &JObject) -> Result<Self> {
        if object.is_null() {
            Err(Error::argument("an argument is null").into())
        } else {
            Self::from_object(env, object)
        }
    }
}

pub trait IntoJava {
    fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>>;
}

impl<T: FromJava> FromJava for Option<T> {
    fn from_object(env: &mut Env, object: &JObject) -> Result<Self> {
        T::from_object(env, object).map(Some)
    }

    fn from_java(env: &mut Env, object: &JObject) -> Result<Self> {
        if object.is_null() { Ok(None) } else { Self::from_object(env, object) }
    }
}

impl<T: IntoJava> IntoJava for Option<T> {
    fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>> {
        self.map_or(Ok(JObject::null()), |value| value.into_java(env))
    }
}

impl FromJava for String {
    /// Reads UTF-16, since a lossy decoding of modified UTF-8 could turn two ids into one.
    fn from_object(env: &mut Env, object: &JObject) -> Result<Self> {
        let (env, string) = (env.get_raw(), object.as_raw());
        // SAFETY: the object is a string, and neither call throws when the region is all of it.
        let units = unsafe {
            let len = ((**env).v1_1.GetStringLength)(env, string);
            let mut units = vec![0; len as usize];
            ((**env).v1_2.GetStringRegion)(env, string, 0, len, units.as_mut_ptr());
            units
        };
        Self::from_utf16(&units).map_err(|_| {
            let start = Self::from_utf16_lossy(&units[..units.len().min(60)]);
            Error::argument(format!("the text that starts {start:?} holds half of a surrogate pair")).into()
        })
    }
}

impl IntoJava for &str {
    fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>> {
        Ok(env.new_string(self)?.into())
    }
}

impl IntoJava for String {
    fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>> {
        self.as_str().into_java(env)
    }
}

impl FromJava for Value {
    fn from_object(env: &mut Env, object: &JObject) -> Result<Self> {
        Ok(serde_json::from_str(&String::from_object(env, object)?).map_err(Error::argument)?)
    }
}

impl IntoJava for Value {
    fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>> {
        self.to_string().into_java(env)
    }
}

/// `object` is an array of `T`. The result is another name for the same local reference.
pub fn primitives<'l, T: TypeArray>(env: &Env<'l>, object: &JObject) -> JPrimitiveArray<'l, T> {
    // SAFETY: the declaration of each native method fixes the type.
    unsafe { JPrimitiveArray::from_raw(env, object.as_raw()) }
}

/// Maps vectors and slices to arrays of the Java primitive that has the same size.
macro_rules! primitive_arrays {
    ($($rust:ty => $java:ty),*) => {$(
        impl FromJava for Vec<$rust> {
            fn from_object(env: &mut Env, object: &JObject) -> Result<Self> {
                let array = primitives::<$java>(env, object);
                let mut values = vec![<$rust>::default(); array.len(env)?];
                array.get_region(env, 0, bytemuck::cast_slice_mut(&mut values))?;
                Ok(values)
            }
        }

        impl IntoJava for &[$rust] {
            fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>> {
                let array = JPrimitiveArray::<$java>::new(env, self.len())?;
                array.set_region(env, 0, bytemuck::cast_slice(self))?;
                Ok(array.into())
            }
        }

        impl IntoJava for Vec<$rust> {
            fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>> {
                self.as_slice().into_java(env)
            }
        }
    )*};
}

primitive_arrays!(f64 => f64, f32 => f32, i64 => i64, u64 => i64, u32 => i32, u8 => i8);

fn objects<'l>(env: &Env<'l>, object: &JObject) -> JObjectArray<'l> {
    // SAFETY: the declaration of each native method fixes the type.
    unsafe { JObjectArray::<JObject>::from_raw(env, object.as_raw()) }
}

/// Reads one element of an `Object[]`. Its local reference goes at once, so arrays of any length fit in a frame.
pub fn element<T: FromJava>(env: &mut Env, array: &JObject, at: usize) -> Result<T> {
    let object = objects(env, array).get_element(env, at)?;
    let value = T::from_java(env, &object);
    env.delete_local_ref(object);
    value
}

fn put(env: &mut Env, array: &JObjectArray, at: usize, value: impl IntoJava) -> Result<()> {
    let object = value.into_java(env)?;
    array.set_element(env, at, &object)?;
    env.delete_local_ref(object);
    Ok(())
}

impl<T: FromJava> FromJava for Vec<T> {
    fn from_object(env: &mut Env, object: &JObject) -> Result<Self> {
        (0..objects(env, object).len(env)?).map(|at| element(env, object, at)).collect()
    }
}

impl<T: IntoJava> IntoJava for Vec<T> {
    fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>> {
        let array = JObjectArray::<JObject>::new(env, self.len(), JObject::null())?;
        self.into_iter().enumerate().try_for_each(|(at, value)| put(env, &array, at, value))?;
        Ok(array.into())
    }
}

macro_rules! tuples {
    ($(($($at:tt $kind:ident),*))*) => {$(
        impl<$($kind: FromJava),*> FromJava for ($($kind,)*) {
            fn from_object(env: &mut Env, object: &JObject) -> Result<Self> {
                Ok(($(element::<$kind>(env, object, $at)?,)*))
            }
        }

        impl<$($kind: IntoJava),*> IntoJava for ($($kind,)*) {
            fn into_java<'l>(self, env: &mut Env<'l>) -> Result<JObject<'l>> {
                let array = JObjectArray::<JObject>::new(env, [$($at),*].len(), JObject::null())?;
                $(put(env, &array, $at, self.$at)?;)*
                Ok(array.into())
            }
        }
    )*};
}

tuples! {
    (0 A)
    (0 A, 1 B)
    (0 A, 1 B, 2 C)
    (0 A, 1 B, 2 C, 3 D)
    (0 A, 1 B, 2 C, 3 D, 4 E)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G)
}
