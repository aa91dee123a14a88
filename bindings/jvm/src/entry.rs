//! How a native method is entered, and how its errors and panics become exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use jni::errors::{Error as JniError, JniError as JniCode};
use jni::objects::{JClass, JObject, JThrowable};
use jni::sys::jobject;
use jni::{Env, EnvUnowned, JValue, jni_sig, jni_str};
use outfold::{Error, Status};
use serde_json::json;

use crate::convert::{FromJava, IntoJava};
use crate::hosts::Thrown;

pub enum Failure {
    Outfold(Error),
    Jni(JniError),
}

pub type Result<T> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Outfold(error)
    }
}

impl From<JniError> for Failure {
    fn from(error: JniError) -> Self {
        Self::Jni(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Outfold(error) => error,
            Failure::Jni(JniError::JniCall(JniCode::NoMemory)) => {
                Self::new(Status::Failed, "out_of_memory", "the Java heap is full", "Raise -Xmx.")
            }
            Failure::Jni(error) => Self::failed(format!("a call into the JVM failed: {error}")),
        }
    }
}

/// A parameter of a native method.
pub trait Argument<'l>: Sized {
    type Raw;

    fn read(env: &mut Env<'l>, raw: Self::Raw) -> Result<Self>;
}

impl Argument<'_> for i32 {
    type Raw = Self;

    fn read(_: &mut Env, raw: Self) -> Result<Self> {
        Ok(raw)
    }
}

impl Argument<'_> for i64 {
    type Raw = Self;

    fn read(_: &mut Env, raw: Self) -> Result<Self> {
        Ok(raw)
    }
}

impl<'l> Argument<'l> for JObject<'l> {
    type Raw = Self;

    fn read(_: &mut Env<'l>, raw: Self) -> Result<Self> {
        Ok(raw)
    }
}

impl<'l, T: FromJava> Argument<'l> for T {
    type Raw = JObject<'l>;

    fn read(env: &mut Env<'l>, raw: JObject<'l>) -> Result<Self> {
        T::from_java(env, &raw)
    }
}

/// The result of a native method.
pub trait Returned {
    type Raw;
    /// What is returned beside an exception.
    const NOTHING: Self::Raw;

    fn write(self, env: &mut Env) -> Result<Self::Raw>;
}

impl Returned for () {
    type Raw = Self;
    const NOTHING: Self = ();

    fn write(self, _: &mut Env) -> Result<Self> {
        Ok(())
    }
}

impl Returned for i64 {
    type Raw = Self;
    const NOTHING: Self = 0;

    fn write(self, _: &mut Env) -> Result<Self> {
        Ok(self)
    }
}

impl<T: IntoJava> Returned for T {
    type Raw = jobject;
    const NOTHING: jobject = std::ptr::null_mut();

    fn write(self, env: &mut Env) -> Result<jobject> {
        self.into_java(env).map(JObject::into_raw)
    }
}

pub fn enter<'l, T: Returned>(
    mut env: EnvUnowned<'l>,
    class: &JClass<'l>,
    body: impl FnOnce(&mut Env<'l>) -> Result<T>,
) -> T::Raw {
    let mut returned = T::NOTHING;
    let outcome = env.with_env(|env| {
        let error = match catch_unwind(AssertUnwindSafe(|| body(env)?.write(env))) {
            Ok(Ok(raw)) => {
                returned = raw;
                return Ok(());
            }
            Ok(Err(failure)) => failure.into(),
            Err(_) => Error::new(Status::Panic, "internal", "the JVM binding panicked", "Please report this fault."),
        };
        throw(env, class, &error)
    });
    // Throwing always counts as an error. Whether it worked or not, an exception is now pending.
    drop(outcome.into_outcome());
    returned
}

fn throw(env: &mut Env, class: &JClass, error: &Error) -> Result<()> {
    if env.exception_check() {
        return Ok(());
    }
    let thrown = match std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<Thrown>()) {
        Some(thrown) => env.new_local_ref(thrown.throwable.as_obj())?,
        None => {
            let described = json!({"status": format!("{:?}", error.status), "descriptor": **error}).into_java(env);
            let Ok(described) = described else {
                return Ok(env.throw_new(jni_str!("java/lang/OutOfMemoryError"), jni_str!("Java heap space"))?);
            };
            let signature = jni_sig!("(Ljava/lang/String;)Ljava/lang/Throwable;");
            env.call_static_method(class, jni_str!("exception"), signature, &[JValue::Object(&described)])?.l()?
        }
    };
    // SAFETY: both branches give a throwable.
    let thrown = unsafe { JThrowable::from_raw(env, thrown.into_raw()) };
    Ok(env.throw(thrown)?)
}

/// Declares static native methods. Each body may use `?`, and sees the JNI environment under the name given first.
macro_rules! natives {
    ($env:ident; $(fn $name:ident($($argument:ident: $kind:ty),* $(,)?) -> $returned:ty $body:block)*) => {$(
        #[unsafe(export_name = concat!("Java_org_outfold_Native_", stringify!($name)))]
        extern "system" fn $name<'l>(
            unowned: jni::EnvUnowned<'l>,
            class: jni::objects::JClass<'l>,
            $($argument: <$kind as $crate::entry::Argument<'l>>::Raw),*
        ) -> <$returned as $crate::entry::Returned>::Raw {
            $crate::entry::enter::<$returned>(unowned, &class, |_env| {
                $(let $argument = <$kind as $crate::entry::Argument<'l>>::read(_env, $argument)?;)*
                #[allow(unused_variables, reason = "few methods need it")]
                let $env = _env;
                let returned = $body;
                Ok(returned)
            })
        }
    )*};
}

pub(crate) use natives;
