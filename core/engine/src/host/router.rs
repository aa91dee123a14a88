//! Sends each operator to the controller that runs it.

use std::sync::Arc;

use outfold_data::error::{quote_some, suggest};
use outfold_data::ids::check_unique;
use outfold_data::{Block, DataPlan, Dataset, Error, Features, Matrix, Result};
use rayon::prelude::*;

use super::fitted::HostFitted;
use super::route::{Assignment, Route, Shown};
use super::{Action, Capability, FitScope, Host, OperatorKind, Partition, RngPolicy, gate};
use crate::artifact::Saved;
use crate::controller::{
    Batch, Controller, Deliver, Diagnostics, Fit, Fitted, Folded, Kind, Monitor, Operator, Params, Place, TrainedChain,
    fit_seed,
};
use crate::graph::{Graph, Step};
use crate::progress::Phase;
use crate::threads;

pub const BUILT_IN: &str = "outfold.builtin";
/// A host's operator is named `<controller_id>::<name>`, so a model file says who must run it.
const SEPARATOR: &str = "::";
/// Tasks on one training set share its rows, this many at a time at least.
const TASKS_PER_COPY: usize = 64;

/// The built-in controller and those of any hosts, as one controller.
pub struct Router {
    built_in: Arc<dyn Controller>,
    routes: Vec<Arc<Route>>,
    threads: Option<usize>,
}

/// The controller that runs an operator, by its resolved name.
pub fn controller_of(operator: &str) -> &str {
    operator.split_once(SEPARATOR).map_or(BUILT_IN, |(controller, _)| controller)
}

/// Refuses manifests that cannot stand together beside the built-in controller.
pub fn check_manifests<'a>(manifests: impl Iterator<Item = &'a super::ControllerManifest> + Clone) -> Result<()> {
    manifests.clone().try_for_each(super::ControllerManifest::check)?;
    let ids = manifests.map(|manifest| manifest.controller_id.as_str());
    check_unique("duplicate_controller", "controller", ids.chain([BUILT_IN]))
}

impl Router {
    /// `threads` is for the built-in operators.
    pub fn new(built_in: Arc<dyn Controller>, hosts: &[Arc<dyn Host>], threads: Option<usize>) -> Result<Self> {
        let manifests = hosts.iter().flat_map(|host| host.manifests().iter().map(move |manifest| (host, manifest)));
        check_manifests(manifests.clone().map(|(_, manifest)| manifest))?;
        let routes = manifests.map(|(host, manifest)| Arc::new(Route::new(host.clone(), manifest.clone()))).collect();
        Ok(Self { built_in, routes, threads })
    }

    pub fn has_hosts(&self) -> bool {
        !self.routes.is_empty()
    }

    pub fn version_of(&self, controller: &str) -> &str {
        self.route(controller).map_or(env!("CARGO_PKG_VERSION"), |route| &route.manifest.controller_version)
    }

    /// The versions of the hosts that split, score or aggregate.
    pub fn service_versions(&self) -> impl Iterator<Item = (String, String)> {
        let services = self.routes.iter().map(|route| &route.manifest).filter(|own| own.operator_kind.step().is_none());
        services.map(|own| (own.controller_id.clone(), own.controller_version.clone()))
    }

    fn route(&self, id: &str) -> Result<&Arc<Route>> {
        self.routes.iter().find(|route| route.manifest.controller_id == id).ok_or_else(|| {
            let known = self.routes.iter().map(|route| &route.manifest.controller_id);
            let hint = if self.has_hosts() {
                suggest(id, known)
            } else {
                "Supply the host or adapter that has it.".to_owned()
            };
            Error::validation("unknown_controller", format!("there is no controller `{id}`"), hint)
                .with("controller_id", id)
        })
    }

    /// The host controller for a name among those that pass `eligible`, with the name that it knows.
    ///
    /// `built_in` says whether the built-in controller, which has priority 0, would take it.
    pub(super) fn find<'n>(
        &self,
        name: &'n str,
        eligible: impl Fn(OperatorKind) -> bool,
        built_in: bool,
    ) -> Result<Option<(&Arc<Route>, &'n str)>> {
        if let Some((id, own)) = name.split_once(SEPARATOR) {
            let route = self.route(id)?;
            if !eligible(route.manifest.operator_kind) {
                return Err(route.manifest.refuse(
                    "controller_kind",
                    "runs another kind of operator",
                    "Name one of the right kind.",
                ));
            }
            return Ok(Some((route, own)));
        }
        let eligible = self.routes.iter().filter(|route| eligible(route.manifest.operator_kind));
        let mut found: Vec<_> =
            eligible.clone().filter(|route| route.manifest.operator_selectors.matches(name)).collect();
        if found.is_empty() && !built_in {
            found = eligible.filter(|route| route.manifest.operator_selectors.is_empty()).collect();
        }
        let Some(best) = found.iter().map(|route| route.manifest.priority).min().filter(|&best| !built_in || best <= 0)
        else {
            return Ok(None);
        };
        let crosses_kinds = found.iter().any(|route| route.manifest.operator_kind != found[0].manifest.operator_kind);
        found.retain(|route| crosses_kinds || route.manifest.priority == best);
        let rivals: Vec<&str> = found
            .iter()
            .map(|route| &*route.manifest.controller_id)
            .chain((built_in && best == 0).then_some(BUILT_IN))
            .collect();
        if rivals.len() > 1 {
            let hint = format!(
                "Write it as `{}{SEPARATOR}{name}`, or give the controllers distinct selectors or priorities.",
                rivals[0]
            );
            return Err(Error::validation(
                "ambiguous_controller",
                format!("{} all take `{name}`", quote_some(rivals, 5)),
                hint,
            ));
        }
        Ok(Some((found[0], name)))
    }

    /// The host that runs a step, if one does, and the name that its controller knows.
    fn step_route<'n>(&self, name: &'n str) -> Result<(Option<&Arc<Route>>, &'n str)> {
        match name.split_once(SEPARATOR) {
            Some((BUILT_IN, own)) => return Ok((None, own)),
            None if !self.has_hosts() => return Ok((None, name)),
            _ => {}
        }
        let found = self.find(name, |kind| kind.step().is_some(), self.built_in.kind_of(name).is_ok())?;
        Ok(found.map_or((None, name), |(route, own)| (Some(route), own)))
    }

    /// The host that offers what a built-in operator lacks. A value out of range never changes which one runs.
    fn stand_in(&self, name: &str, refusal: &Error) -> Option<&Arc<Route>> {
        let lacks = refusal.code == "unknown_parameter" || refusal.context.contains_key("unsupported");
        let kind = self.built_in.kind_of(name).ok().filter(|_| lacks)?;
        let offers = |route: &&Arc<Route>| {
            route.manifest.operator_kind.step() == Some(kind) && route.manifest.operator_parameters.contains_key(name)
        };
        self.routes.iter().filter(offers).min_by_key(|route| route.manifest.priority)
    }

    /// Lets tasks say what their class indices stand for.
    pub fn name_classes(&self, dataset: &Dataset) {
        let Some(classes) = dataset.targets.as_ref().and_then(|targets| targets.classes.as_deref()) else { return };
        self.routes.iter().for_each(|route| drop(route.class_names.set(classes.into())));
    }

    /// Where a host runs this resolved operator.
    fn hosted(&self, operator: &Operator) -> Result<Option<&Arc<Route>>> {
        operator.name.split_once(SEPARATOR).map(|(id, _)| self.route(id)).transpose()
    }

    /// Whether a host runs this operator, and has state to save for it.
    pub(crate) fn host_learns(&self, operator: &Operator) -> bool {
        matches!(self.hosted(operator), Ok(Some(route)) if route.manifest.learns())
    }

    fn assign(
        &self,
        operator: &Operator,
        place: Place,
        seed: u64,
        classes: Option<usize>,
    ) -> Result<Option<Assignment>> {
        let Some((id, name)) = operator.name.split_once(SEPARATOR) else { return Ok(None) };
        let (route, params) = (self.route(id)?.clone(), Arc::new(operator.params.clone()));
        Ok(Some(Assignment { route, operator: name.into(), params, place, seed, classes }))
    }

    /// Built-in work goes to the workers, which never wait on a host.
    fn on_workers<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        if self.has_hosts() { threads::shared(self.threads)?.install(work) } else { work() }
    }

    fn wrap(&self, fitted: Box<dyn Fitted>) -> Box<dyn Fitted> {
        if self.has_hosts() { Box::new(OnWorkers { fitted, threads: self.threads }) } else { fitted }
    }

    /// Refuses a graph that asks of a host what its manifest does not offer, and gives notes for the user.
    pub fn admit(&self, graph: &Graph, data: &DataPlan, weighted: bool) -> Result<Vec<String>> {
        let (mut notes, mut stacked) = (Vec::new(), Vec::with_capacity(graph.nodes.len()));
        for node in &graph.nodes {
            let takes_predictions = node.inputs.iter().any(|&input| stacked[input]);
            stacked.push(takes_predictions || matches!(node.step, Step::Stack { .. }));
            for operator in node.step.operators() {
                let Some(manifest) = self.hosted(&graph.operators[operator])?.map(|route| &route.manifest) else {
                    continue;
                };
                let trains =
                    [Phase::FitCv, Phase::Refit].into_iter().filter(|_| manifest.fit_scope != FitScope::InferenceOnly);
                let predicts = (manifest.operator_kind != OperatorKind::Augmenter).then_some(Phase::Predict);
                if let Some(phase) = trains.chain(predicts).find(|&phase| !manifest.supports(phase)) {
                    let fault = format!("does not support {}, which a search needs", serde_json::json!(phase));
                    return Err(manifest.refuse("unsupported_phase", &fault, "Add it to `supported_phases`."));
                }
                let is_model = matches!(graph.operators[operator].traits.kind, Kind::Model(_));
                if takes_predictions && is_model && !manifest.can(Capability::ConsumesOofPredictions) {
                    return Err(manifest.refuse(
                        "oof_not_consumed",
                        "cannot sit on a stack",
                        "Declare `consumes_oof_predictions`.",
                    ));
                }
                if weighted && is_model && manifest.learns() && !manifest.can(Capability::SampleWeights) {
                    return Err(manifest.refuse(
                        "weights_unsupported",
                        "would ignore the weights",
                        "Declare `sample_weights`, or drop them.",
                    ));
                }
                let accepts = |given: &str| {
                    let mut ports = manifest.data_requirements.iter().flat_map(|needs| &needs.ports);
                    manifest.data_requirements.is_none()
                        || ports.any(|port| port.accepted_representations.iter().any(|one| one == given))
                };
                if let Some(given) = data.output_representations().find(|given| !accepts(given)) {
                    let fault = format!("does not accept `{given}`, which the data plan delivers");
                    return Err(manifest.refuse("unmet_data_requirement", &fault, "Add it to `data_requirements`."));
                }
                if manifest.rng_policy == RngPolicy::Nondeterministic {
                    notes.push(format!(
                        "`{}` is not deterministic, so this run cannot be repeated exactly.",
                        manifest.controller_id
                    ));
                }
            }
        }
        notes.sort_unstable();
        notes.dedup();
        Ok(notes)
    }

    /// Whether hosts run every operator of the graph, and all have a capability.
    pub fn all_hosted_with(&self, graph: &Graph, capability: Capability) -> bool {
        let mut on_features = graph.nodes.iter().flat_map(|node| match &node.step {
            Step::Model { operator, .. } => vec![*operator],
            step => step.operators(),
        });
        on_features.all(|operator| matches!(self.hosted(&graph.operators[operator]), Ok(Some(route)) if route.manifest.can(capability)))
    }

    /// Whether the same input must give the same output from every operator of the graph.
    pub fn is_deterministic(&self, graph: &Graph) -> bool {
        let hosted = graph.operators.iter().filter_map(|operator| self.hosted(operator).ok().flatten());
        hosted.into_iter().all(|route| route.manifest.can(Capability::Deterministic))
    }

    /// Whether scores from another process can stand for those that this one would find.
    pub fn is_resumable(&self) -> bool {
        self.routes.iter().all(|route| route.manifest.can(Capability::Resumable))
    }

    /// Results come back to this thread, since scoring them may call a host.
    fn built_in_batch(&self, batch: Batch, deliver: Deliver) -> Result<()> {
        if !self.has_hosts() {
            return self.built_in.invoke_batch(batch, deliver);
        }
        let (sender, results) = std::sync::mpsc::channel();
        let mut status = Ok(());
        threads::shared(self.threads)?.in_place_scope(|workers| {
            let status = &mut status;
            workers.spawn(move |_| {
                *status =
                    self.built_in.invoke_batch(batch, &|chain, split, values| drop(sender.send((chain, split, values))))
            });
            results.into_iter().for_each(|(chain, split, values)| deliver(chain, split, values));
        });
        status
    }

    /// One `fit_predict` task for each chain and split. A host's chain is one model, since it has no path.
    fn hosted_batch(&self, batch: Batch, chains: &[usize], route: &Route, deliver: Deliver) -> Result<()> {
        let members: Vec<(usize, usize)> =
            (0..batch.splits.len()).flat_map(|split| chains.iter().map(move |&chain| (split, chain))).collect();
        let group = route.batch_size().max(chains.len().min(TASKS_PER_COPY));
        members.par_chunks(group).with_max_len(1).try_for_each(|members| {
            gate::check_cancelled()?;
            let mut tasks = Vec::with_capacity(members.len());
            for on_split in members.chunk_by(|a, b| a.0 == b.0) {
                let split = &batch.splits[on_split[0].0];
                let place = |node| Place { phase: Phase::FitCv, node, training_set: split.training_set };
                let show =
                    |rows, partition| Shown::of_blocks(&batch.features.take_rows(rows).blocks, partition, place(0));
                let train = route.manifest.learns().then(|| show(&split.train, Partition::FoldTrain)).transpose()?;
                let train = train.map(|train| train.labelled(&split.supervision, &route.manifest));
                let input = show(&split.predict, Partition::FoldValidation)?;
                for chain in on_split.iter().map(|&(_, chain)| &batch.chains[chain]) {
                    let classes = split.supervision.classes;
                    let assignment =
                        self.assign(chain.models[0], place(chain.seed), fit_seed(chain.seed, split.seed), classes)?;
                    let action = if train.is_some() { Action::FitPredict } else { Action::Apply };
                    let mut task = assignment.expect("a hosted model").task(action, train.clone(), Some(input.clone()));
                    task.header.columns = classes.or(Some(split.supervision.targets.cols()));
                    tasks.push(task);
                }
            }
            for ((task, answer), &(split, chain)) in tasks.iter().zip(route.send(&tasks)?).zip(members) {
                deliver(chain, split, vec![answer.and_then(|(result, _)| task.header.values(result))]);
            }
            Ok(())
        })
    }
}

impl Controller for Router {
    fn resolve(&self, name: &str, params: &Params) -> Result<Operator> {
        let (route, own) = match self.step_route(name)? {
            (Some(route), own) => (route, own),
            (None, own) => match self.built_in.resolve(own, params) {
                Err(error) => (self.stand_in(name, &error).ok_or(error)?, own),
                resolved => return resolved,
            },
        };
        route.manifest.check_parameters(own, params)?;
        let mut params = params.clone();
        params.sort_keys();
        let traits = route.manifest.traits().expect("a kind of step");
        Ok(Operator { name: format!("{}{SEPARATOR}{own}", route.manifest.controller_id), params, traits })
    }

    fn kind_of(&self, name: &str) -> Result<Kind> {
        let (route, own) = self.step_route(name)?;
        route.and_then(|route| route.manifest.operator_kind.step()).map_or_else(|| self.built_in.kind_of(own), Ok)
    }

    fn fit(&self, fit: Fit) -> Result<Box<dyn Fitted>> {
        match self.assign(fit.operator, fit.place, fit.seed, fit.supervision.classes)? {
            Some(assignment) => Ok(Box::new(HostFitted::fit(assignment, fit)?)),
            None => Ok(self.wrap(self.on_workers(|| self.built_in.fit(fit))?)),
        }
    }

    fn load(&self, operator: &Operator, saved: Saved) -> Result<Box<dyn Fitted>> {
        match (self.assign(operator, Place { phase: Phase::Predict, ..Place::default() }, 0, None)?, saved) {
            (Some(assignment), Saved::Artifacts(artifacts)) => Ok(Box::new(HostFitted::load(assignment, artifacts)?)),
            (Some(_), Saved::Arrays(_)) => Err(outfold_data::Arrays::inconsistent(&operator.name)),
            (None, saved) => Ok(self.wrap(self.built_in.load(operator, saved)?)),
        }
    }

    fn absorbs(&self, steps: &[&Operator], model: &Operator, blocks: usize) -> usize {
        let built_in = |operator: &Operator| controller_of(&operator.name) == BUILT_IN;
        let own = steps.iter().rev().take_while(|step| built_in(step)).count();
        if built_in(model) { self.built_in.absorbs(&steps[steps.len() - own..], model, blocks) } else { 0 }
    }

    fn couples(&self, model: &Operator) -> bool {
        controller_of(&model.name) == BUILT_IN && self.built_in.couples(model)
    }

    fn invoke_batch(&self, batch: Batch, deliver: Deliver) -> Result<()> {
        let of = |id: &str| -> Vec<usize> {
            (0..batch.chains.len()).filter(|&chain| controller_of(&batch.chains[chain].models[0].name) == id).collect()
        };
        let built_in = of(BUILT_IN);
        if !built_in.is_empty() {
            let chains: Vec<_> = built_in.iter().map(|&chain| batch.chains[chain].clone()).collect();
            self.built_in_batch(Batch { chains: &chains, ..batch }, &|chain, split, values| {
                deliver(built_in[chain], split, values)
            })?;
        }
        self.routes
            .iter()
            .try_for_each(|route| self.hosted_batch(batch, &of(&route.manifest.controller_id), route, deliver))
    }

    fn fold(&self, chain: TrainedChain) -> Option<Folded> {
        self.on_workers(|| Ok(self.built_in.fold(chain))).ok()?
    }

    fn diagnostics(&self) -> &dyn Diagnostics {
        self.built_in.diagnostics()
    }

    fn spread_order(
        &self,
        features: &Features,
        targets: Option<&Matrix>,
        unit_of_row: &[u32],
        count: usize,
        monitor: &Monitor,
    ) -> Result<Vec<u32>> {
        if features.blocks.iter().any(Block::is_held) {
            let message = "Kennard-Stone and SPXY splits measure distances, and the features stay with the host";
            return Err(Error::validation("needs_features", message, "Use another splitter, or give the folds."));
        }
        self.on_workers(|| self.built_in.spread_order(features, targets, unit_of_row, count, monitor))
    }
}

/// Built-in state whose work goes to the workers.
struct OnWorkers {
    fitted: Box<dyn Fitted>,
    threads: Option<usize>,
}

impl Fitted for OnWorkers {
    fn apply(&self, features: &Features, targets: Option<&Matrix>) -> Result<Features> {
        threads::shared(self.threads)?.install(|| self.fitted.apply(features, targets))
    }

    fn invert(&self, values: &Matrix) -> Result<Matrix> {
        threads::shared(self.threads)?.install(|| self.fitted.invert(values))
    }

    fn vip(&self) -> Option<Matrix> {
        self.fitted.vip()
    }

    fn save(&self) -> Result<Saved> {
        self.fitted.save()
    }
}
