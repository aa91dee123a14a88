//! Runs a graph on many training sets, sharing whatever they have in common.

mod batch;
mod roster;
mod rounds;
mod rows;
mod schedule;
mod scopes;
mod stack;
mod step;
mod survey;
mod walk;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use outfold_data::{AdapterPlan, Error, Features, Matrix, Result};
use rayon::prelude::*;

pub use self::roster::Roster;
pub use self::rounds::Pause;
pub use self::rows::{Prediction, Rows};
use self::schedule::data_inputs;
pub use self::schedule::{Schedule, families};
pub use self::scopes::{ScopeId, ScopedFolds, Scopes};
use self::step::Site;
pub use self::step::{State, Trainer, check_complete, invalid_result, pass, pass_stack, predict, stored_operators};
pub use self::survey::feature_nodes;
pub use self::walk::Walk;
use crate::controller::{Place, Supervision, fit_seed};
use crate::graph::{NodeId, Step};
use crate::oof::Producer;
use crate::progress::Phase;

/// Takes an output's predictions from one training set, or why there are none.
pub type Sink<'a> = &'a (dyn Fn(NodeId, ScopeId, Result<Arc<Prediction>>) + Sync);

/// One node's output on one training set.
#[derive(Clone)]
struct Frame {
    train: Rows,
    test: Rows,
}

/// The features of all rows, at the fold-independent nodes that a part starts from.
type Frontier = HashMap<NodeId, Result<Features>>;

type Stored = HashMap<(NodeId, ScopeId), Result<Arc<Prediction>>>;

/// What a refit learned, and which training samples its steps singled out.
#[derive(Default)]
pub struct Refit {
    /// Per node.
    pub states: Vec<State>,
    pub excluded: Vec<u32>,
    pub tagged: BTreeMap<String, Vec<u32>>,
    pub oof: StackInputs,
}

/// For each stack, the out-of-fold predictions of its base models.
pub type StackInputs = BTreeMap<NodeId, Vec<Producer>>;

pub struct Executor<'a> {
    trainer: Trainer<'a>,
    input: &'a Features,
    adapters: &'a AdapterPlan,
    schedule: &'a Schedule,
    scopes: &'a Scopes,
    node_seeds: Vec<u64>,
    /// Per node: whether a later node reads its predictions.
    consumed: Vec<bool>,
    stored: Mutex<Stored>,
    /// What the stacks of the refit train on.
    refit_inputs: Mutex<StackInputs>,
}

impl<'a> Executor<'a> {
    pub fn new(
        trainer: Trainer<'a>,
        input: &'a Features,
        adapters: &'a AdapterPlan,
        schedule: &'a Schedule,
        scopes: &'a Scopes,
    ) -> Self {
        let mut consumed = vec![false; trainer.graph.nodes.len()];
        let needed = trainer.graph.nodes.iter().zip(&schedule.tiers).filter(|&(_, &tiers)| tiers != 0);
        needed.flat_map(|(node, _)| &node.inputs).for_each(|&input| consumed[input] = true);
        let node_seeds = trainer.graph.node_hashes();
        Self {
            trainer,
            input,
            adapters,
            schedule,
            scopes,
            node_seeds,
            consumed,
            stored: Mutex::default(),
            refit_inputs: Mutex::default(),
        }
    }

    /// Gives `sink` the predictions of every model and concatenation, on each scope that it is needed on.
    pub fn run(&self, sink: Sink, pause: Option<Pause>) -> Result<()> {
        let graph = self.trainer.graph;
        let keep = |node: NodeId, scope: ScopeId, prediction: Result<Arc<Prediction>>| {
            if self.consumed[node] {
                self.stored.lock().unwrap_or_else(PoisonError::into_inner).insert((node, scope), prediction.clone());
            }
            sink(node, scope, prediction);
        };
        let inputs_of = |node: NodeId| &graph.nodes[node].inputs[..];
        for parts in &self.schedule.stages {
            let mut walk = Walk::new(parts.iter().flat_map(|part| part.frontier.iter().copied()), &inputs_of);
            for part in parts {
                let mut compute = |node, inputs| self.shared_rows(node, inputs);
                let features = |&node: &NodeId| (node, walk.get(node, &mut compute).map(|rows| rows.features));
                self.run_part(part, &part.frontier.iter().map(features).collect(), &keep, pause)?;
            }
        }
        let needed = (0..graph.nodes.len()).filter(|&node| self.schedule.tiers[node] != 0);
        for node in needed.filter(|&node| graph.nodes[node].step == Step::Concat && graph.gives_predictions(node)) {
            self.scopes.of_tiers(1).into_par_iter().for_each(|scope| sink(node, scope, self.prediction(node, scope)));
        }
        Ok(())
    }

    /// Fits every node on one scope, step by step. A stack that is not `cached` needs [`run`](Self::run) first.
    pub fn refit(&self, scope: ScopeId, cached: StackInputs) -> Result<Refit> {
        let refit_inputs = || self.refit_inputs.lock().unwrap_or_else(PoisonError::into_inner);
        *refit_inputs() = cached;
        let graph = self.trainer.graph;
        let roster = self.trainer.roster;
        let mut refit = Refit { states: graph.nodes.iter().map(|_| State::default()).collect(), ..Refit::default() };
        let all = Rows::select(self.input, &roster.training_rows(&self.scopes.all[scope].train));
        let models = (0..graph.nodes.len()).filter(|&node| matches!(graph.nodes[node].step, Step::Model { .. }));
        let inputs_of = |node| data_inputs(graph, node);
        let mut walk = Walk::new(models.clone(), &inputs_of);
        let is_final = self.scopes.all[scope].predict.is_clear();
        let surveyed = if is_final { feature_nodes(graph, self.trainer.controller.diagnostics()) } else { Vec::new() };
        let mut compute = |node: NodeId, mut inputs: Vec<Rows>| {
            inputs.extend(inputs.is_empty().then(|| all.clone()));
            let (state, rows) = self.train(node, scope, &inputs)?;
            refit.states[node] = state;
            if surveyed.contains(&node) {
                refit.states[node].domain = self.trainer.survey(&rows, surveyed.len());
            }
            let sample = |row: u32| roster.sample_of_row[row as usize];
            match &graph.nodes[node].step {
                Step::Exclude { .. } => {
                    let kept: foldhash::HashSet<u32> = rows.cohort_rows().collect();
                    refit.excluded.extend(inputs[0].cohort_rows().filter(|row| !kept.contains(row)).map(sample));
                }
                Step::Tag { name, .. } => {
                    let flagged = rows.keys.iter().zip(&rows.tags[name]).filter(|&(key, &flag)| flag && key.copy == 0);
                    refit.tagged.entry(name.clone()).or_default().extend(flagged.map(|(key, _)| sample(key.row)));
                }
                _ => {}
            }
            Ok(rows)
        };
        for model in models {
            walk.get(model, &mut compute)?;
        }
        for samples in refit.tagged.values_mut().chain([&mut refit.excluded]) {
            samples.sort_unstable();
            samples.dedup();
        }
        refit.oof = std::mem::take(&mut *refit_inputs());
        Ok(refit)
    }

    /// Runs a fold-independent node on all rows. It is shown no target.
    fn shared_rows(&self, node: NodeId, inputs: Vec<Rows>) -> Result<Rows> {
        let Some(rows) = inputs.first() else {
            return Ok(Rows::select(self.input, &(0..self.input.rows() as u32).collect::<Vec<_>>()));
        };
        let step = &self.trainer.graph.nodes[node].step;
        let blind = Supervision { targets: Matrix::zeros(rows.keys.len(), 0), ..Supervision::default() };
        let place = Place { phase: Phase::FitCv, node: self.node_seeds[node], training_set: 0 };
        let fit = |operator| self.trainer.fit(operator, &rows.features, &blind, Site { place, seed: place.node });
        let state =
            State { fitted: stored_operators(step).into_iter().map(fit).collect::<Result<_>>()?, ..State::default() };
        pass(self.trainer.graph, self.trainer.roster, step, &state, &inputs)
    }

    fn frame(&self, node: NodeId, scope: ScopeId, mut inputs: Vec<Frame>, frontier: &Frontier) -> Result<Frame> {
        let Trainer { graph, roster, .. } = self.trainer;
        let select = |features: &Features| {
            let scope = &self.scopes.all[scope];
            let (train, test) = (roster.training_rows(&scope.train), roster.predicted_rows(&scope.predict));
            Frame { train: Rows::select(features, &train), test: Rows::select(features, &test) }
        };
        if self.schedule.shared[node] {
            return frontier[&node].as_ref().map(select).map_err(Error::clone);
        }
        inputs.extend(inputs.is_empty().then(|| select(self.input)));
        let (train, test): (Vec<_>, Vec<_>) = inputs.into_iter().map(|frame| (frame.train, frame.test)).unzip();
        let (state, train) = self.train(node, scope, &train)?;
        let test = match &graph.nodes[node].step {
            Step::Stack { with_features, .. } => {
                let bases = state.kept.iter().map(|&base| self.prediction(graph.nodes[node].inputs[1 + base], scope));
                pass_stack(roster, &test[0], &bases.collect::<Result<Vec<_>>>()?, *with_features)?
            }
            step => pass(graph, roster, step, &state, &test)?,
        };
        Ok(Frame { train, test })
    }

    /// Fits one node. An input node takes the dataset's rows as its input, and a model gives its rows back.
    fn train(&self, node: NodeId, scope: ScopeId, inputs: &[Rows]) -> Result<(State, Rows)> {
        let site = self.site(self.node_seeds[node], scope);
        let rows = &inputs[0];
        match &self.trainer.graph.nodes[node].step {
            Step::Input if !self.adapters.is_empty() => {
                let adapters = self.adapters.fit(&rows.features)?;
                let rows = rows.with_features(adapters.apply(&rows.features)?);
                Ok((State { adapters: Some(adapters), ..State::default() }, rows))
            }
            Step::Model { operator, target_steps } => {
                Ok((self.trainer.train_model(*operator, target_steps, rows, site)?, rows.clone()))
            }
            Step::Stack { with_features, keep } => self.train_stack(node, scope, rows, *with_features, *keep),
            step => self.trainer.train(step, inputs, site),
        }
    }

    /// A scope that predicts nothing is the refit's.
    fn site(&self, node: u64, training_set: ScopeId) -> Site {
        let scope = &self.scopes.all[training_set];
        let phase = if scope.predict.is_clear() { Phase::Refit } else { Phase::FitCv };
        Site { place: Place { phase, node, training_set }, seed: fit_seed(node, scope.seed) }
    }

    /// The predictions of a node from an earlier stage.
    fn prediction(&self, node: NodeId, scope: ScopeId) -> Result<Arc<Prediction>> {
        let graph = self.trainer.graph;
        if graph.nodes[node].step == Step::Concat {
            let parts = graph.nodes[node].inputs.iter().map(|&input| self.prediction(input, scope));
            return Prediction::concat(&parts.collect::<Result<Vec<_>>>()?).map(Arc::new);
        }
        let stored = self.stored.lock().unwrap_or_else(PoisonError::into_inner).get(&(node, scope)).cloned();
        stored.unwrap_or_else(|| Err(Error::internal("a base model was not run before its stack")))
    }
}
