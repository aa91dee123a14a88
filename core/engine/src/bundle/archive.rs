//! A model file's content: its bundle, and the payloads that the bundle refers to.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use outfold_data::{Error, Result};

use super::check::{self, require};
use super::container::{self, Members, damaged};
use super::{Bundle, FORMAT_VERSION};
use crate::artifact::{ArtifactRef, ArtifactStore, Materialized};

pub const MAX_FILE_BYTES: u64 = 8 << 30;
const MANIFEST: &str = "manifest.json";

/// Reading one needs no controller, and loads no fitted state.
#[derive(Clone)]
pub struct Archive {
    pub bundle: Bundle,
    /// The manifest is one of them.
    members: Members,
}

impl Archive {
    /// Gives the bundle its id.
    pub(crate) fn seal(bundle: Bundle, mut members: Members) -> Result<Self> {
        let written_by = concat!("outfold ", env!("CARGO_PKG_VERSION")).to_owned();
        let mut manifest = serde_json::json!(Bundle { format_version: FORMAT_VERSION, written_by, ..bundle });
        manifest["bundle_id"] = Bundle::id_of(&manifest).into();
        members.insert(MANIFEST.to_owned(), manifest.to_string().into_bytes().into());
        Self::of_members(members)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let size = std::fs::metadata(path).map_err(|cause| Error::reading(path, cause))?.len();
        if size > MAX_FILE_BYTES {
            return Err(Error::reading(path, format_args!("a model file holds at most {} GiB", MAX_FILE_BYTES >> 30)));
        }
        let bytes = std::fs::read(path).map_err(|cause| Error::reading(path, cause))?;
        Self::from_bytes(&bytes).map_err(|error| error.at(path.display()).with("path", path.to_string_lossy()))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (members, seal) = container::unpack(bytes)?;
        if seal.is_err() {
            // A later format may be sealed in another way, and then its version is the cause.
            manifest_of(&members).map_or(Ok(()), |manifest| check::version(&manifest))?;
        }
        seal.and_then(|()| Self::of_members(members))
    }

    fn of_members(members: Members) -> Result<Self> {
        let bundle = Bundle::from_json(&manifest_of(&members)?)?;
        let adapters = bundle.fitted_adapters.iter().flat_map(|manifest| &manifest.entries);
        let listed: BTreeSet<&str> = (adapters.filter_map(|entry| entry.fitted_adapter.uri.as_deref()))
            .chain(bundle.archived().map(|artifact| &*artifact.uri))
            .chain(bundle.domain.iter().map(|domain| &*domain.uri))
            .chain([MANIFEST])
            .collect();
        let covered = members.keys().map(String::as_str).eq(listed);
        require(covered, "members_mismatch", "does not list exactly the members of its file")?;
        Ok(Self { bundle, members })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        container::pack(&self.members)
    }

    pub fn member(&self, name: &str) -> Result<&Arc<[u8]>> {
        member(&self.members, name)
    }

    /// The bundle as it is written.
    pub fn manifest(&self) -> Result<serde_json::Value> {
        manifest_of(&self.members)
    }
}

impl ArtifactStore for Archive {
    fn materialize(&self, artifact: &ArtifactRef) -> Result<Materialized> {
        self.member(&artifact.uri).cloned().map(Materialized::Payload)
    }
}

fn member<'a>(members: &'a Members, name: &str) -> Result<&'a Arc<[u8]>> {
    members.get(name).ok_or_else(|| damaged(format_args!("`{name}` is missing")))
}

fn manifest_of(members: &Members) -> Result<serde_json::Value> {
    serde_json::from_slice(member(members, MANIFEST)?).map_err(|cause| damaged(format_args!("{MANIFEST}: {cause}")))
}
