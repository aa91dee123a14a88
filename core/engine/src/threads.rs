//! The worker threads. Rayon's global pool is never used, because it does not survive `fork`.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::{Arc, Mutex, PoisonError};

use outfold_data::{Category, Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

pub const MAX_THREADS: usize = 1024;

/// Graphs are walked recursively, inside stolen work that is itself recursive.
const STACK_BYTES: usize = 32 << 20;

/// Runs `work` with so many workers at hand, or one for each core.
pub fn install<T: Send>(threads: Option<usize>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    lease(threads)?.install(work)
}

/// A pool that counts as busy while it is held. Calls made side by side get one each, until these fill the cores.
pub(crate) fn lease(threads: Option<usize>) -> Result<Arc<ThreadPool>> {
    pool(threads, |pools| {
        let own = pools.iter().find(|pool| pool.current_thread_index().is_some());
        let idlest = pools.iter().min_by_key(|pool| Arc::strong_count(pool))?;
        let suffices = || Arc::strong_count(idlest) == 1 || threads.is_none_or(|each| each * pools.len() >= cores());
        own.or_else(|| suffices().then_some(idlest)).cloned()
    })
}

/// Always the same pool, so that all the lanes of a hosted run together stay within its threads.
pub(crate) fn shared(threads: Option<usize>) -> Result<Arc<ThreadPool>> {
    pool(threads, |pools| pools.first().cloned())
}

/// The one that `choose` takes among this process's pools of that size, or else a new one.
fn pool(
    threads: Option<usize>,
    choose: impl FnOnce(&[Arc<ThreadPool>]) -> Option<Arc<ThreadPool>>,
) -> Result<Arc<ThreadPool>> {
    type Key = (u32, Option<usize>);
    static POOLS: Mutex<BTreeMap<Key, Vec<Arc<ThreadPool>>>> = Mutex::new(BTreeMap::new());

    let mut all = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let pools = all.entry((std::process::id(), threads)).or_default();
    if let Some(pool) = choose(pools) {
        return Ok(pool);
    }
    let pool = Arc::new(build("worker", threads, || {})?);
    pools.push(pool.clone());
    Ok(pool)
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// A pool whose threads each run `start` first.
pub(crate) fn build(
    name: &'static str,
    threads: Option<usize>,
    start: impl Fn() + Send + Sync + 'static,
) -> Result<ThreadPool> {
    if threads.is_some_and(|threads| !(1..=MAX_THREADS).contains(&threads)) {
        let message = format!("`threads` must be between 1 and {MAX_THREADS}");
        return Err(Error::validation("invalid_option", message, "Leave it out to use every core."));
    }
    let count = threads.unwrap_or_else(cores);
    let builder = ThreadPoolBuilder::new().num_threads(count).stack_size(STACK_BYTES).start_handler(move |_| start());
    builder.thread_name(move |index| format!("outfold-{name}-{index}")).build().map_err(|cause| {
        Error::new(Category::Runtime, "no_threads", format!("cannot start a thread: {cause}"), "Ask for fewer threads.")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_side_by_side_spread_over_the_cores_and_no_further() {
        let leases: Vec<_> = (0..64 * cores()).map(|_| lease(Some(1)).unwrap()).collect();
        let pools: std::collections::BTreeSet<_> = leases.iter().map(Arc::as_ptr).collect();
        assert_eq!(pools.len(), cores());
    }

    #[test]
    fn a_call_from_a_worker_stays_on_it() {
        let thread = || Ok(std::thread::current().id());
        assert!(install(Some(1), || Ok(thread()? == install(Some(1), thread)?)).unwrap());
    }
}
