//! What a report shows beyond a run's tables. Every search gathers it, so it is shared or small.

use std::sync::Arc;

use outfold_data::ids::number_as_met;
use outfold_data::{Block, Cohort, Dataset, Labels, Targets};

use super::Search;
use crate::language::SearchSpace;
use crate::metric::Criterion;
use crate::settings::Splitter;

/// Features of at most so many cells are shared with the run, which takes no time.
const SHARED_CELLS: usize = 1 << 20;
/// Of larger ones, about so many are copied.
const COPIED_CELLS: usize = 1 << 18;
/// The fewest and the most samples in an excerpt.
const SAMPLES: [usize; 2] = [12, 2000];

pub struct Evidence {
    pub space: Arc<SearchSpace>,
    /// The candidates that were scored, best first, as the leaderboard lists them.
    pub ranking: Vec<usize>,
    pub criterion: Criterion,
    pub one_standard_error: bool,
    /// The splitter that was asked for. Given folds are without their ids.
    pub split: Option<Splitter>,
    /// The number of samples in the final fit.
    pub n_trained: usize,
    /// Those samples or an even spread of them, without synthetic rows. Absent if a host holds the features.
    pub excerpt: Option<Dataset>,
}

impl Search<'_> {
    pub(super) fn evidence(&self, ranking: Vec<usize>) -> Evidence {
        let job = self.job;
        let without_ids = |splitter: &Splitter| match splitter {
            Splitter::Given { .. } | Splitter::Sides { .. } => Splitter::Given { folds: Vec::new() },
            other => other.clone(),
        };
        Evidence {
            space: job.space.clone(),
            ranking,
            criterion: job.metric.clone(),
            one_standard_error: job.settings.one_standard_error,
            split: job.settings.split.as_ref().map(without_ids),
            n_trained: self.design.universe.count_ones(..),
            excerpt: (!job.data.dataset.features.blocks.iter().any(Block::is_held)).then(|| self.excerpt()),
        }
    }

    fn excerpt(&self) -> Dataset {
        let Dataset { cohort, features, .. } = &self.job.data.dataset;
        let trained: Vec<u32> = self.design.universe.ones().map(|sample| sample as u32).collect();
        let is_whole = features.rows() * features.cols() <= SHARED_CELLS
            && trained.len() == cohort.n_samples()
            && trained.len() <= SAMPLES[1];
        let most_rows = if is_whole { features.rows() } else { COPIED_CELLS / features.cols().max(1) };
        let count = (most_rows * cohort.n_samples() / features.rows()).clamp(SAMPLES[0], SAMPLES[1]).min(trained.len());
        let is_measured = |&row: &u32| cohort.augmented.as_ref().is_none_or(|flags| !flags[row as usize]);
        let measured = |sample: u32| cohort.rows_of(sample).filter(is_measured);
        let mut samples: Vec<u32> = (0..count).map(|at| trained[at * trained.len() / count]).collect();
        samples.retain(|&sample| measured(sample).next().is_some());

        let rows_each = if is_whole { usize::MAX } else { (4 * most_rows / count).max(1) };
        let (mut rows, mut row_starts) = (Vec::new(), vec![0]);
        for &sample in &samples {
            rows.extend(measured(sample).take(rows_each));
            row_starts.push(rows.len() as u32);
        }
        let cells = |all: &Labels| {
            let (codes, own) = number_as_met(rows.iter().map(|&row| all.codes[row as usize]));
            Labels { names: codes.iter().map(|&code| all.names[code as usize].clone()).collect(), codes: own }
        };
        let flags = |all: &[bool]| rows.iter().map(|&row| all[row as usize]).collect();
        let Targets { names, classes, values } = self.roster.targets();
        Dataset {
            cohort: Cohort {
                sample_ids: samples.iter().map(|&sample| cohort.sample_ids[sample as usize].clone()).collect(),
                row_starts,
                units: number_as_met(samples.iter().map(|&sample| cohort.units[sample as usize])).1,
                metadata: cohort.metadata.iter().map(|(name, all)| (name.clone(), cells(all))).collect(),
                tags: cohort.tags.iter().map(|(name, all)| (name.clone(), flags(all))).collect(),
                ..Cohort::default()
            },
            features: features.take_rows(&rows),
            targets: Some(Targets {
                names: names.clone(),
                classes: classes.clone(),
                values: values.take_rows(&samples),
            }),
        }
    }
}
