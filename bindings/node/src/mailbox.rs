//! The one way from any thread to a JavaScript thread: a queue of messages, and a bell to say that it has some.
//!
//! JavaScript takes the messages out itself. So they keep their order, and those left when its thread ends are dropped.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use napi::bindgen_prelude::{Function, ToNapiValue};
use napi::{Env, JsValue, check_status, sys};
use napi_derive::napi;

use crate::host::Questions;
use crate::values::{Held, Parcel};

#[napi(object, object_from_js = false)]
pub struct Message {
    pub kind: &'static str,
    /// The number of the call or the host that it is about.
    pub to: i64,
    /// The number to answer under, if the sender waits for an answer.
    pub question: Option<i64>,
    pub body: Parcel,
}

impl Message {
    pub fn new(kind: &'static str, to: i64, body: impl ToNapiValue + Send + 'static) -> Self {
        Self { kind, to, question: None, body: Parcel::new(body) }
    }
}

struct Open {
    bell: sys::napi_threadsafe_function,
    messages: VecDeque<Message>,
}

// SAFETY: any thread may ring the bell until it is finalised, which first empties the mailbox under its lock.
unsafe impl Send for Open {}

#[derive(Default)]
pub struct Mailbox {
    /// `None` once the JavaScript thread has ended.
    open: Mutex<Option<Open>>,
    pub questions: Questions,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Mailbox {
    /// Never waits, and runs no JavaScript, so a finaliser may call it.
    pub fn post(&self, message: Message) {
        // A message that is left over drops after the guard, since dropping one may post another.
        if let Some(open) = &mut *lock(&self.open) {
            open.messages.push_back(message);
            if open.messages.len() == 1 {
                let mode = sys::ThreadsafeFunctionCallMode::nonblocking;
                // SAFETY: the bell is not yet finalised.
                unsafe { sys::napi_call_threadsafe_function(open.bell, null_mut(), mode) };
            }
        }
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.open).is_none()
    }
}

unsafe extern "C" fn finalise(_: sys::napi_env, mailbox: *mut c_void, _: *mut c_void) {
    // SAFETY: this is the share that `open_mailbox` gave away.
    let mailbox = unsafe { Arc::from_raw(mailbox.cast::<Mailbox>()) };
    let left = lock(&mailbox.open).take();
    drop(left);
}

/// `ring` is called when the mailbox stops being empty.
#[napi]
fn open_mailbox(env: Env, ring: Function<(), ()>) -> napi::Result<Held<Mailbox>> {
    let (mailbox, name, mut bell) = (Held::new(Mailbox::default()), env.create_string("outfold")?, null_mut());
    let share = Arc::into_raw(mailbox.0.clone()).cast_mut().cast();
    let (env, ring, name) = (env.raw(), ring.raw(), name.raw());
    // SAFETY: the values belong to this call, and `finalise` takes the share.
    unsafe {
        let end = Some(finalise as _);
        let status = sys::napi_create_threadsafe_function(
            env,
            ring,
            null_mut(),
            name,
            0,
            1,
            share,
            end,
            null_mut(),
            None,
            &mut bell,
        );
        check_status!(status)?;
        check_status!(sys::napi_unref_threadsafe_function(env, bell))?;
    }
    *lock(&mailbox.open) = Some(Open { bell, messages: VecDeque::new() });
    Ok(mailbox)
}

/// Says whether the event loop must stay alive for further messages.
#[napi]
fn expect_messages(env: Env, mailbox: Held<Mailbox>, expected: bool) -> napi::Result<()> {
    let Some(open) = &*lock(&mailbox.open) else { return Ok(()) };
    // SAFETY: the bell is not yet finalised, and this is its thread.
    check_status!(unsafe {
        match expected {
            true => sys::napi_ref_threadsafe_function(env.raw(), open.bell),
            false => sys::napi_unref_threadsafe_function(env.raw(), open.bell),
        }
    })
}

#[napi]
fn receive(mailbox: Held<Mailbox>) -> Option<Message> {
    lock(&mailbox.open).as_mut()?.messages.pop_front()
}
