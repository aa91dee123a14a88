//! Hands batches to the controller, and checks what comes back.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use outfold_data::{Error, Features, Matrix, Result};
use rayon::prelude::*;

use super::rounds::Work;
use super::rows::{Prediction, Rows};
use super::step::{check_finite, finish_prediction, invalid_result};
use super::{Executor, Frame, ScopeId, Sink, stored_operators};
use crate::controller::{Batch, Chain, Fitted, Split};

/// What the engine keeps of a split while the controller works on it.
struct Pending {
    scope: ScopeId,
    predicted_rows: Arc<[u32]>,
    target_steps: Vec<Box<dyn Fitted>>,
}

/// Marks every model of a batch as failed on one scope, unless the error is one that ends the run.
pub fn fail(plan: Work, scope: ScopeId, error: &Error, sink: Sink) -> Result<()> {
    if !error.category.is_refusal() {
        return Err(error.clone());
    }
    plan.chains.iter().flat_map(|chain| &chain.models).for_each(|&model| sink(model, scope, Err(error.clone())));
    Ok(())
}

impl Executor<'_> {
    /// Runs a batch on features that hold every cohort row.
    pub(super) fn run_on_scopes(&self, plan: Work, features: &Features, scopes: &[ScopeId], sink: Sink) -> Result<()> {
        let roster = self.trainer.roster;
        let split = |&scope: &ScopeId| {
            let train = roster.training_rows(&self.scopes.all[scope].train);
            let predict = roster.predicted_rows(&self.scopes.all[scope].predict);
            self.split(plan, scope, (train.clone(), &train), (predict.clone(), predict.into()))
        };
        let mut ready = Vec::new();
        for (&scope, split) in scopes.iter().zip(scopes.par_iter().map(split).collect::<Vec<_>>()) {
            match split {
                Ok(split) => ready.push(split),
                Err(error) => fail(plan, scope, &error, sink)?,
            }
        }
        self.invoke(plan, features, ready, sink)
    }

    /// Runs a batch on the rows that upstream steps made for one scope.
    pub(super) fn run_on_frame(&self, plan: Work, scope: ScopeId, frame: Frame, sink: Sink) -> Result<()> {
        if frame.test.is_empty() {
            let models = plan.chains.iter().flat_map(|chain| &chain.models);
            models.for_each(|&model| sink(model, scope, Ok(Arc::default())));
            return Ok(());
        }
        let (trained, tested) = (frame.train.keys.len() as u32, frame.test.keys.len() as u32);
        let train = ((0..trained).collect(), &frame.train.cohort_rows().collect::<Vec<_>>()[..]);
        let predict = ((trained..trained + tested).collect(), frame.test.cohort_rows().collect());
        let prepared = self
            .split(plan, scope, train, predict)
            .and_then(|split| Ok((split, Rows::append(&[frame.train, frame.test])?)));
        match prepared {
            Ok((split, rows)) => self.invoke(plan, &rows.features, vec![split], sink),
            Err(error) => fail(plan, scope, &error, sink),
        }
    }

    /// Each side comes as positions in the batch's features, and as cohort rows.
    fn split(
        &self,
        plan: Work,
        scope: ScopeId,
        (train, train_rows): (Vec<u32>, &[u32]),
        (predict, predicted_rows): (Vec<u32>, Arc<[u32]>),
    ) -> Result<(Split, Pending)> {
        if train.is_empty() {
            return Err(Error::data(
                "no_training_rows",
                "every training row of a fold is excluded",
                "Exclude fewer rows.",
            ));
        }
        let seed = self.scopes.all[scope].seed;
        let mut supervision = self.trainer.roster.supervision(train_rows.iter().copied());
        let target_steps =
            self.trainer.process_targets(&plan.batch.target_steps, &mut supervision, self.site(0, scope))?;
        Ok((
            Split { train, supervision, predict, training_set: scope, seed },
            Pending { scope, predicted_rows, target_steps },
        ))
    }

    fn invoke(&self, plan: Work, features: &Features, splits: Vec<(Split, Pending)>, sink: Sink) -> Result<()> {
        if splits.is_empty() {
            return Ok(());
        }
        let graph = self.trainer.graph;
        let operators = |nodes: &[usize]| {
            nodes.iter().map(|&node| &graph.operators[stored_operators(&graph.nodes[node].step)[0]]).collect()
        };
        let chains: Vec<Chain> = (plan.chains.iter())
            .map(|chain| Chain {
                steps: operators(&chain.steps),
                models: operators(&chain.models),
                seed: self.node_seeds[chain.models[0]],
            })
            .collect();
        let (splits, pending): (Vec<Split>, Vec<Pending>) = splits.into_iter().unzip();
        let delivered: Vec<AtomicBool> = (0..chains.len() * splits.len()).map(|_| AtomicBool::new(false)).collect();
        let monitor = self.trainer.monitor;
        let deliver = |chain: usize, split: usize, results: Vec<Result<Matrix>>| {
            let expected = chain < chains.len() && split < splits.len() && results.len() == chains[chain].models.len();
            if !expected || delivered[chain * splits.len() + split].swap(true, Ordering::Relaxed) {
                return monitor.stop(invalid_result("a result matches no open task of its batch".to_owned()));
            }
            for (&model, result) in plan.chains[chain].models.iter().zip(results) {
                match result.and_then(|values| self.accept(values, &pending[split])) {
                    Err(error) if !error.category.is_refusal() => monitor.stop(error),
                    prediction => sink(model, pending[split].scope, prediction),
                }
            }
        };
        let batch = Batch { features, chains: &chains, splits: &splits, monitor };
        self.trainer.controller.invoke_batch(batch, &deliver)?;
        monitor.check()?;
        if !delivered.iter().all(|done| done.load(Ordering::Relaxed)) {
            return Err(invalid_result("a task of a batch got no result".to_owned()));
        }
        Ok(())
    }

    fn accept(&self, values: Matrix, pending: &Pending) -> Result<Arc<Prediction>> {
        let roster = self.trainer.roster;
        let prediction =
            finish_prediction(&pending.target_steps, pending.predicted_rows.clone(), values, roster.width())?;
        check_finite(roster, &prediction)?;
        Ok(Arc::new(prediction))
    }
}
