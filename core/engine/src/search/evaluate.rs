//! Scores each candidate as soon as its last prediction arrives, and keeps the predictions of the leaders only.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use foldhash::HashMap;
use outfold_data::{Error, Matrix, Result};

use super::{Scoring, Search};
use crate::execute::{Executor, Prediction, Schedule, ScopeId, check_complete};
use crate::graph::{NodeId, Step};
use crate::metric::Metric;
use crate::score::{Pooled, Verdict};

/// One candidate's predictions for each scope of the search.
pub struct Predictions(pub(super) Vec<Option<Result<Matrix>>>);

impl Predictions {
    pub fn of(&self, scope: ScopeId) -> Result<&Matrix> {
        self.0[scope].as_ref().expect("a candidate is scored once complete").as_ref().map_err(Error::clone)
    }
}

#[derive(Clone)]
pub struct Record {
    /// By each metric of the task, on the outer folds.
    pub scores: Result<[f64; 5]>,
    /// On the outer folds, then inside each fold of the nest. A candidate that cannot be fitted there has none.
    pub verdicts: Vec<Option<Verdict>>,
}

pub struct Findings {
    /// In the order asked for.
    pub records: Vec<Record>,
    /// By candidate.
    pub predictions: HashMap<usize, Arc<Predictions>>,
}

/// What an evaluation has found so far.
pub(super) struct Interim<'a> {
    /// In the order asked for.
    pub records: &'a [OnceLock<Record>],
    /// The predictions of the leaders, by candidate.
    pub leaders: HashMap<usize, Arc<Predictions>>,
}

/// Called whenever some more candidates have finished.
pub(super) type Watcher<'a> = &'a (dyn Fn(Interim) -> Result<()> + Sync);

/// The best candidate so far by one verdict. Its loss and index decide, so the order of arrival does not.
type Leader = Option<((f64, usize), Arc<Predictions>)>;

/// A candidate's predictions so far, and their number.
type Arrivals = (Vec<Option<Result<Matrix>>>, usize);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Search<'_> {
    pub(super) fn evaluate(
        &self,
        schedule: &Schedule,
        candidates: &[usize],
        keep_all: bool,
        watcher: Option<Watcher>,
    ) -> Result<Findings> {
        let Self { job, scopes, .. } = self;
        let graph = &job.space.graph;
        let position_of: HashMap<NodeId, usize> = candidates
            .iter()
            .enumerate()
            .map(|(position, &candidate)| (job.space.candidates[candidate].output, position))
            .collect();
        let expected_rows: Vec<Vec<u32>> = scopes
            .of_tiers(1)
            .into_iter()
            .map(|scope| self.roster.predicted_rows(&scopes.all[scope].predict))
            .collect();
        let arrivals: Vec<Mutex<Arrivals>> = candidates.iter().map(|_| Mutex::default()).collect();
        let records: Vec<OnceLock<Record>> = candidates.iter().map(|_| OnceLock::new()).collect();
        let leaders: Mutex<Vec<Leader>> = Mutex::new(vec![None; self.n_verdicts()]);
        let kept = Mutex::new(HashMap::default());

        let sink = |node: NodeId, scope: ScopeId, prediction: Result<Arc<Prediction>>| {
            let is_model = matches!(graph.nodes[node].step, Step::Model { .. });
            if is_model {
                self.meter.advance();
            }
            let (Some(&position), Some(expected)) = (position_of.get(&node), expected_rows.get(scope)) else { return };
            let items = self.unless_fatal(prediction.and_then(|prediction| {
                check_complete(self.roster, &prediction, expected)?;
                self.scorer.items(&prediction)
            }));
            let predictions = {
                let (arrived, count) = &mut *lock(&arrivals[position]);
                arrived.resize_with(expected_rows.len(), || None);
                arrived[scope] = Some(items);
                *count += 1;
                if *count < expected_rows.len() {
                    return;
                }
                Arc::new(Predictions(std::mem::take(arrived)))
            };
            let record = self.record(&predictions);
            for (leader, verdict) in lock(&leaders).iter_mut().zip(&record.verdicts) {
                let standing = verdict.map(|verdict| (job.metric.loss(verdict.score), candidates[position]));
                if let Some(standing) =
                    standing.filter(|standing| leader.as_ref().is_none_or(|(best, _)| standing < best))
                {
                    *leader = Some((standing, predictions.clone()));
                }
            }
            if keep_all {
                lock(&kept).insert(candidates[position], predictions);
            }
            records[position].get_or_init(|| record);
        };
        self.meter.expect(self.model_runs(schedule));
        let leading =
            || lock(&leaders).iter().flatten().map(|((_, candidate), own)| (*candidate, own.clone())).collect();
        let pause = watcher.map(|watcher| || watcher(Interim { records: &records, leaders: leading() }));
        Executor::new(self.trainer(graph), &job.data.dataset.features, &job.data.adapters, schedule, scopes)
            .run(&sink, pause.as_ref().map(|pause| pause as _))?;
        self.monitor.check()?;

        let mut predictions: HashMap<_, _> = leading();
        predictions.extend(lock(&kept).drain());
        let records = records.into_iter().map(OnceLock::into_inner).collect::<Option<_>>();
        Ok(Findings { records: records.ok_or_else(|| Error::internal("a candidate was never run"))?, predictions })
    }

    fn record(&self, predictions: &Predictions) -> Record {
        let outer = self.judged(&self.outer, predictions);
        let mut verdicts = vec![outer.as_ref().ok().map(|(verdict, _)| *verdict)];
        if let Some(nest) = &self.nest {
            // A candidate that cannot be fitted on the whole training set could not be chosen from it.
            let inside =
                |(inner, &scope)| Some(predictions.of(scope).and_then(|_| self.judged(inner, predictions)).ok()?.0);
            verdicts.extend(nest.inner.iter().zip(&nest.outer.folds.scopes).map(inside));
        }
        let scores = outer.map(|(_, pooled)| Metric::of_task(self.job.task).map(|metric| pooled.score(metric)));
        Record { scores, verdicts }
    }

    fn judged<'s>(&self, scoring: &'s Scoring, predictions: &Predictions) -> Result<(Verdict, Pooled<'s>)> {
        let pooled = self.scorer.pool(&scoring.assessment, |scope| predictions.of(scope));
        self.unless_fatal(pooled.and_then(|pooled| Ok((self.verdict(&pooled)?, pooled))))
    }

    fn verdict(&self, pooled: &Pooled) -> Result<Verdict> {
        let score = pooled.judged_by(&self.judge)?;
        if score.is_nan() || self.job.metric.loss(score) == f64::INFINITY {
            let message = format!("its {} is not a finite number", self.job.metric.name());
            return Err(Error::data(
                "non_finite_score",
                message,
                "Look for extreme values, or select by another metric.",
            ));
        }
        let margin = if self.job.settings.one_standard_error { pooled.standard_error(&self.judge)? } else { 0.0 };
        Ok(Verdict { score, margin })
    }

    /// Stops the run at an error that is not the candidate's own fault.
    fn unless_fatal<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| {
            if !error.category.is_refusal() {
                self.monitor.stop(error.clone());
            }
        })
    }
}
