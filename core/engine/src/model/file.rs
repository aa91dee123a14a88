//! From a fitted model to its archive, and back.

use std::path::Path;
use std::sync::Arc;

use outfold_data::adapters::verify_payload;
use outfold_data::{Category, Error, FittedAdapters, Result, files, fingerprint};

use super::{Model, arrays, domain};
use crate::artifact::{Artifact, ArtifactRef, Backend, KeptBy, Location, Saved};
use crate::bundle::{Archive, Bundle, Members, StoredOperator, damaged, stacks};
use crate::controller::{Controller, Fitted, Kind, Operator};
use crate::execute::{State, stored_operators};
use crate::graph::Graph;
use crate::host::{BUILT_IN, Router, controller_of};
use crate::runtime::Runtime;

const DOMAIN: &str = "domain.safetensors";

impl Model {
    pub fn save(&self, path: &Path) -> Result<()> {
        files::write_atomically(path, &self.to_bytes()?)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.archive()?.to_bytes()
    }

    pub fn load(path: &Path, runtime: &Runtime) -> Result<Self> {
        Self::from_archive(Arc::new(Archive::read(path)?), runtime, None)
            .map_err(|error| error.at(path.display()).with("path", path.to_string_lossy()))
    }

    pub fn from_bytes(bytes: &[u8], runtime: &Runtime) -> Result<Self> {
        Self::from_archive(Arc::new(Archive::from_bytes(bytes)?), runtime, None)
    }

    /// The content of its model file.
    pub fn archive(&self) -> Result<Arc<Archive>> {
        if let Some(archive) = self.archive.get() {
            return Ok(archive.clone());
        }
        let (mut bundle, mut members) = (self.draft.clone(), Members::new());
        let controllers = bundle.operators.iter().map(|operator| controller_of(&operator.name));
        bundle.controllers = controllers.map(|id| (id.to_owned(), self.router.version_of(id).to_owned())).collect();
        bundle.kept_bases = stacks(&bundle.nodes).map(|(node, _)| self.states[node].kept.clone()).collect();
        bundle.fitted_adapters = self.states[0].adapters.as_ref().map(|adapters| {
            let (manifest, payloads) = adapters.save();
            members.extend(payloads.into_iter().map(|(uri, payload)| (uri, payload.into())));
            manifest
        });
        bundle.artifacts.clear();
        for (node, state) in self.states.iter().enumerate() {
            let operators = stored_operators(&self.graph.nodes[node].step);
            for (slot, (operator, fitted)) in operators.into_iter().zip(&state.fitted).enumerate() {
                for (part, artifact) in artifacts_of(&**fitted)?.into_iter().enumerate() {
                    let reference = store(artifact, [node, slot, part], &bundle.operators[operator], &mut members)?;
                    reference.check_allowed(self.allow_code)?;
                    bundle.artifacts.push(reference);
                }
            }
        }
        bundle.domain =
            domain::encode(&self.states)?.map(|bytes| add_member(&mut members, DOMAIN.to_owned(), bytes.into()));
        let archive = Arc::new(Archive::seal(bundle, members)?);
        Ok(self.archive.get_or_init(|| archive).clone())
    }

    /// Loads the fitted state. `threads` is for the built-in operators beside hosts.
    pub(crate) fn from_archive(archive: Arc<Archive>, runtime: &Runtime, threads: Option<usize>) -> Result<Self> {
        let bundle = &archive.bundle;
        bundle.artifacts.iter().try_for_each(|artifact| artifact.check_allowed(runtime.allow_code))?;
        let router = runtime.router(threads)?;
        let graph = resolve_graph(bundle, &router)?;

        let mut artifacts = bundle.artifacts.iter().peekable();
        let mut states: Vec<State> = graph.nodes.iter().map(|_| State::default()).collect();
        for (node, state) in states.iter_mut().enumerate() {
            for (slot, operator) in stored_operators(&graph.nodes[node].step).into_iter().enumerate() {
                let own = std::iter::from_fn(|| artifacts.next_if(|next| (next.node, next.slot) == (node, slot)));
                let own = own.map(|artifact| artifact.fetch(&*archive, runtime.artifact_store.as_ref()));
                let operator = &graph.operators[operator];
                state.fitted.push(router.load(operator, saved(operator, own.collect::<Result<_>>()?, &router)?)?);
            }
        }
        for ((node, _), kept) in stacks(&graph.nodes).zip(&bundle.kept_bases) {
            states[node].kept.clone_from(kept);
        }
        if let Some(Location { uri, content_fingerprint, size_bytes }) = &bundle.domain {
            verify_payload("the domain", archive.member(uri)?, *size_bytes, Some(content_fingerprint))?;
            domain::decode(archive.member(uri)?, &mut states)?;
        }
        if let Some(manifest) = &bundle.fitted_adapters {
            let read = |name: &str| archive.member(name).map(|bytes| bytes.to_vec());
            states[0].adapters = Some(FittedAdapters::load(&bundle.adapters, manifest, &read)?);
        }
        let model = Self::fitted(bundle.clone(), graph, states, router, runtime.allow_code);
        Ok(Self { archive: archive.into(), ..model })
    }
}

/// A bundle's graph, with each operator at the controller that fitted it.
pub fn resolve_graph(bundle: &Bundle, router: &Router) -> Result<Graph> {
    let resolve = |StoredOperator { name, params }: &StoredOperator| match controller_of(name) {
        // A host that claims the bare name could not read a built-in state.
        BUILT_IN => router.resolve(&format!("{BUILT_IN}::{name}"), params),
        _ => router.resolve(name, params),
    };
    let operators = bundle.operators.iter().map(resolve).collect::<Result<_>>()?;
    let graph = Graph { operators, nodes: bundle.nodes.clone(), ..Graph::default() };
    graph.validate().map_err(damaged)?;
    let suits = graph.operators.iter().any(|operator| operator.traits.kind == Kind::Model(bundle.task()));
    if !suits || !graph.gives_predictions(graph.nodes.len() - 1) {
        return Err(damaged("its graph does not end in a model of its targets"));
    }
    Ok(graph)
}

fn artifacts_of(fitted: &dyn Fitted) -> Result<Vec<Artifact>> {
    Ok(match fitted.save()? {
        Saved::Arrays(arrays) => {
            vec![Artifact::Payload { backend: Backend::Safetensors, bytes: arrays::encode(&arrays)?.into() }]
        }
        Saved::Artifacts(artifacts) => artifacts,
    })
}

/// The reverse of [`artifacts_of`].
fn saved(operator: &Operator, artifacts: Vec<Artifact>, router: &Router) -> Result<Saved> {
    match (controller_of(&operator.name) == BUILT_IN, &artifacts[..]) {
        (true, [Artifact::Payload { bytes, .. }]) => arrays::decode(bytes).map(Saved::Arrays),
        (false, _) if artifacts.is_empty() != router.host_learns(operator) => Ok(Saved::Artifacts(artifacts)),
        _ => {
            let message = format!("the bundle has {} artifacts for {}", artifacts.len(), operator.name);
            Err(Error::new(Category::Bundle, "artifact_count", message, "Use the model file as its run wrote it."))
        }
    }
}

fn add_member(members: &mut Members, uri: String, bytes: Arc<[u8]>) -> Location {
    let (content_fingerprint, size_bytes) = (fingerprint::of_bytes(&bytes), Some(bytes.len() as u64));
    members.insert(uri.clone(), bytes);
    Location { uri, content_fingerprint, size_bytes }
}

fn store(
    artifact: Artifact,
    [node, slot, part]: [usize; 3],
    operator: &StoredOperator,
    members: &mut Members,
) -> Result<ArtifactRef> {
    let id = format!("n{node}.{slot}.{part}");
    let (backend, kept_by, Location { uri, content_fingerprint, size_bytes }) = match artifact {
        Artifact::Payload { backend, bytes } => {
            (backend, KeptBy::Archive, add_member(members, format!("artifacts/{id}.{}", backend.name()), bytes))
        }
        Artifact::Elsewhere { backend, location } => (backend, KeptBy::Host, location),
        Artifact::Materialized { .. } => return Err(Error::internal("a state was saved as a store's handle")),
    };
    Ok(ArtifactRef {
        id,
        node,
        slot,
        controller_id: controller_of(&operator.name).to_owned(),
        backend,
        kept_by,
        uri,
        content_fingerprint,
        size_bytes,
        params_fingerprint: operator.fingerprint(),
    })
}
