//! The objects behind `org.outfold.Handle`.
//!
//! Java holds numbers, never addresses. A call shares its object while it lasts, so closing a handle twice, or while
//! another thread uses it, is safe.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use jni::ids::JFieldID;
use jni::objects::JObject;
use jni::signature::{JavaType, Primitive};
use jni::{Env, jni_sig, jni_str};
use outfold::{Error, Status};

use crate::convert::FromJava;
use crate::entry::{Result, natives};

static OPEN: RwLock<BTreeMap<i64, Arc<dyn Any + Send + Sync>>> = RwLock::new(BTreeMap::new());
static NEXT: AtomicI64 = AtomicI64::new(1);
/// Each copy of the library serves one class loader, and so one `Handle` class.
static ID: OnceLock<JFieldID> = OnceLock::new();

pub fn hold(object: impl Any + Send + Sync) -> i64 {
    let id = NEXT.fetch_add(1, Ordering::Relaxed);
    OPEN.write().unwrap_or_else(PoisonError::into_inner).insert(id, Arc::new(object));
    id
}

/// Taking the Java object, rather than its number, keeps the Cleaner away until the call has its share.
impl<T: Any + Send + Sync> FromJava for Arc<T> {
    fn from_object(env: &mut Env, handle: &JObject) -> Result<Self> {
        let field = match ID.get() {
            Some(field) => *field,
            None => {
                let class = env.get_object_class(handle)?;
                let field = env.get_field_id(&class, jni_str!("id"), jni_sig!("J"))?;
                *ID.get_or_init(|| field)
            }
        };
        // SAFETY: the object is a `Handle`, whose `id` is a long.
        let id = unsafe { env.get_field_unchecked(handle, field, JavaType::Primitive(Primitive::Long)) }?.j()?;
        let object = OPEN.read().unwrap_or_else(PoisonError::into_inner).get(&id).cloned();
        object.and_then(|object| object.downcast().ok()).ok_or_else(|| {
            let kind = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
            let (message, hint) = (format!("this {kind} is closed"), "Close it only after its last use.");
            Error::new(Status::InvalidArgument, "closed", message, hint).into()
        })
    }
}

natives! { env;
    fn release(id: i64) -> () {
        // Dropping may call a host, so the lock goes first.
        let object = OPEN.write().unwrap_or_else(PoisonError::into_inner).remove(&id);
        drop(object);
    }

    fn liveHandles() -> i64 {
        outfold::live_handles() as i64
    }
}
