//! What runs a job: the built-in operators, and whatever a host adds.

use std::ffi::c_char;
use std::sync::Arc;

use outfold_data::Result;
use outfold_engine::host::Host;
use outfold_engine::process::{AdapterSpec, ProcessAdapter};
use outfold_engine::runtime::Runtime;
use outfold_ops::Builtin;
use serde::Deserialize;

use super::controller::{Controller, OutfoldController};
use super::store::{HostCache, HostStore, OutfoldArtifactStore, OutfoldPredictionCache};
use crate::argument::{optional_document, place, slice};
use crate::guard::{OutfoldStatus, guard};
use crate::handle::{Handle, handle};
use crate::import::Imported;

/// The operators that runs and models may use. Wherever one is asked for, the id 0 stands for the built-in ones alone.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct OutfoldRuntime {
    pub id: u64,
}
handle!(OutfoldRuntime, "runtime", Runtime);

impl OutfoldRuntime {
    pub(crate) fn or_built_in(self) -> Result<Runtime> {
        Ok(if self.id == 0 { built_in() } else { Runtime::clone(&*self.get()?) })
    }
}

fn built_in() -> Runtime {
    Runtime { report: Some(outfold_report::render), ..Runtime::new(Builtin) }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    adapters: Vec<AdapterSpec>,
    allow_code: bool,
}

/// Adds a host's controllers to the built-in operators. `options` is a JSON object, or NULL.
///
/// Its `adapters` lists programs, each an `adapter_spec`. They describe themselves before this returns.
/// With `"allow_code": true`, models may be saved and loaded in formats that can run code, such as pickle.
///
/// Either store may be NULL. Runs and models keep their runtime alive, so its handle may be released first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn outfold_runtime_new(
    controllers: *const *const OutfoldController,
    controllers_len: usize,
    artifact_store: *const OutfoldArtifactStore,
    prediction_cache: *const OutfoldPredictionCache,
    options: *const c_char,
    out: *mut OutfoldRuntime,
    error: *mut *mut c_char,
) -> OutfoldStatus {
    unsafe {
        guard(error, || {
            // All tables are taken over before any failure is reported.
            let import = |tables: &[_]| tables.iter().map(|&table| Imported::new(table)).collect::<Vec<_>>();
            let controllers = slice(controllers, controllers_len, "controllers").map(import);
            let store = (!artifact_store.is_null()).then(|| Imported::new(artifact_store).and_then(HostStore::adopt));
            let cache =
                (!prediction_cache.is_null()).then(|| Imported::new(prediction_cache).and_then(HostCache::adopt));

            let host = |table: Result<_>| Ok(Arc::new(Controller::new(table?)?) as Arc<dyn Host>);
            let mut runtime = built_in();
            runtime.hosts = controllers?.into_iter().map(host).collect::<Result<_>>()?;
            (runtime.artifact_store, runtime.prediction_cache) = (store.transpose()?, cache.transpose()?);
            let Options { adapters, allow_code } = optional_document(options, "options")?.unwrap_or_default();
            runtime.allow_code = allow_code;
            for adapter in &adapters {
                runtime.hosts.push(Arc::new(ProcessAdapter::start(adapter)?));
            }
            runtime.check()?;
            place(out, "out")?.write(OutfoldRuntime::new(runtime));
            Ok(())
        })
    }
}
