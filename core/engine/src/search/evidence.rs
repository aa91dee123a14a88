//! What a report shows beyond a run's tables. Every search gathers it, so it is shared or small.

use std::sync::Arc;

use super::Search;
use crate::language::SearchSpace;
use crate::metric::Criterion;
use crate::settings::Splitter;

pub struct Evidence {
    pub space: Arc<SearchSpace>,
    /// The candidates that were scored, best first, as the leaderboard lists them.
    pub ranking: Vec<usize>,
    pub criterion: Criterion,
    pub one_standard_error: bool,
    /// The splitter that was asked for. Given folds are without their ids.
    pub split: Option<Splitter>,
}

impl Search<'_> {
    pub(super) fn evidence(&self, ranking: Vec<usize>) -> Evidence {
        let job = self.job;
        let without_ids = |splitter: &Splitter| match splitter {
            Splitter::Given { .. } => Splitter::Given { folds: Vec::new() },
            other => other.clone(),
        };
        Evidence {
            space: job.space.clone(),
            ranking,
            criterion: job.metric.clone(),
            one_standard_error: job.settings.one_standard_error,
            split: job.settings.split.as_ref().map(without_ids),
        }
    }
}
