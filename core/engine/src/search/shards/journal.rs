//! Keeps the results of a run's finished shards in a file, so that the same job can take up where it stopped.

use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use outfold_data::{Block, Result, files, fingerprint};

use super::{Search, Shard, ShardResult, split};
use crate::search::evaluate::{Findings, Interim};

/// A search that has run for less is not worth saving.
const WORTH_SAVING: Duration = Duration::from_secs(1);
/// After a save, the search runs at least so many times as long before the next.
const RUNNING_TO_SAVING: u32 = 20;

impl Search<'_> {
    /// A change to features that a host holds would go unnoticed.
    pub(in crate::search) fn is_resumable(&self) -> bool {
        self.job.router.is_resumable() && !self.job.data.dataset.features.blocks.iter().any(Block::is_held)
    }

    /// Scores the candidates that the journal lacks, and tells how many it had.
    pub(in crate::search) fn resume(&self, journal: &Path) -> Result<(Findings, usize)> {
        let (stamp, pieces) = (OnceLock::new(), OnceLock::new());
        let stamp = || stamp.get_or_init(|| self.stamp());
        let all = self.job.space.candidates.len();
        let mut results = read(journal).unwrap_or_default();
        results.retain(|result| result.shard.admit(stamp(), all).is_ok());
        let mut is_open = vec![true; all];
        results.iter().flat_map(|result| result.shard.positions()).for_each(|candidate| is_open[candidate] = false);
        let open: Vec<usize> = (0..all).filter(|&candidate| is_open[candidate]).collect();
        if open.is_empty() {
            return Ok((self.merge(&results)?, all));
        }

        let next_save = Mutex::new(Instant::now() + WORTH_SAVING);
        let save = |Interim { records, mut leaders }: Interim| {
            let (mut next_save, started) = (next_save.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
            if started < *next_save {
                return Ok(());
            }
            let record = |candidate: &usize| records[open.binary_search(candidate).ok()?].get();
            // Part of a piece would leave the rest to be computed in other company, and so with other rounding.
            let pieces = pieces.get_or_init(|| split::pieces(self, true)).iter().map(|piece| &piece.candidates);
            let finished = pieces.filter(|piece| piece.iter().all(|candidate| record(candidate).is_some()));
            let mut finished: Vec<usize> = finished.flatten().copied().collect();
            if !finished.is_empty() {
                finished.sort_unstable();
                leaders.retain(|candidate, _| finished.binary_search(candidate).is_ok());
                let records = finished.iter().filter_map(record).cloned().collect();
                let shard = Shard::of(stamp().clone(), finished);
                let own = self.pack(&shard, &Findings { records, predictions: leaders });
                write(journal, &results.iter().chain([&own]).collect::<Vec<_>>())?;
            }
            *next_save = Instant::now() + RUNNING_TO_SAVING * started.elapsed();
            Ok(())
        };
        if results.is_empty() {
            return Ok((self.evaluate(&self.schedule, &open, false, Some(&save))?, 0));
        }
        let findings = self.evaluate(&self.schedule_of(&open)?, &open, false, Some(&save))?;
        let resumed = all - open.len();
        results.push(self.pack(&Shard::of(stamp().clone(), open), &findings));
        Ok((self.merge(&results)?, resumed))
    }
}

/// The checksum of the JSON, then the JSON.
fn write(journal: &Path, results: &[&ShardResult]) -> Result<()> {
    let json = serde_json::to_string(results).expect("results have plain keys");
    files::write_atomically(journal, format!("{}\n{json}", fingerprint::of_bytes(json.as_bytes())).as_bytes())
}

/// A journal that is absent or damaged only costs time.
fn read(journal: &Path) -> Option<Vec<ShardResult>> {
    let text = std::fs::read_to_string(journal).ok()?;
    let (checksum, json) = text.split_once('\n')?;
    serde_json::from_str(json).ok().filter(|_| checksum == fingerprint::of_bytes(json.as_bytes()))
}
