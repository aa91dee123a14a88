//! Parts of a search that run in any process, and whose results merge into the search's own.

mod journal;
mod result;
mod split;

use std::collections::BTreeMap;

use outfold_data::document::{SCHEMA_VERSION, check_version};
use outfold_data::{Error, Result, fingerprint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::result::ShardResult;
use super::{PlanReport, Search};
use crate::bundle::DataRequirement;
use crate::controller::Monitor;
use crate::job::Job;
use crate::progress::{Meter, Phase};

/// Some of a plan's candidates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shard {
    pub schema_version: u32,
    /// Its number, from 1.
    pub number: usize,
    /// How many shards the plan was split into.
    pub count: usize,
    pub made_for: Stamp,
    /// Ascending ranges of positions among the plan's candidates. Each holds its start and not its end.
    pub candidates: Vec<[usize; 2]>,
    /// Its share of the estimated cost of the search.
    pub share: f64,
    /// Whether the split parts no chains that are computed together. The merged result is then that of one process bit for bit, and
    /// otherwise to rounding.
    pub exact: bool,
}

/// What must be the same wherever a shard is run or merged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stamp {
    /// The fingerprint of the candidates, the folds and the settings.
    pub plan: String,
    /// The fingerprint of the training data.
    pub data: String,
    /// The version of each controller that runs an operator, splits, scores or aggregates.
    pub controllers: BTreeMap<String, String>,
}

impl Shard {
    /// The only shard of its split.
    fn of(made_for: Stamp, mut candidates: Vec<usize>) -> Self {
        candidates.sort_unstable();
        let candidates = candidates.chunk_by(|a, b| a + 1 == *b).map(|run| [run[0], run[0] + run.len()]).collect();
        Self { schema_version: SCHEMA_VERSION, number: 1, count: 1, made_for, candidates, share: 1.0, exact: true }
    }

    pub fn check(&self) -> Result<()> {
        check_version(self.schema_version.into())?;
        [&self.made_for.plan, &self.made_for.data].into_iter().try_for_each(|own| fingerprint::check_form(own))?;
        let ascends = self.candidates.as_flattened().is_sorted_by(|a, b| a < b);
        self.require(ascends && !self.candidates.is_empty(), "lists no ascending ranges of candidates")?;
        self.require((1..=self.count).contains(&self.number), "has a number outside its count")
    }

    /// A plan says nothing of the data's values or of versions, so those are left to the run.
    pub fn check_against(&self, plan: &PlanReport) -> Result<()> {
        self.admit(&Stamp { plan: plan.fingerprints.plan.clone(), ..self.made_for.clone() }, plan.n_variants)
    }

    fn require(&self, holds: bool, fault: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.damaged(fault)) }
    }

    fn damaged(&self, fault: &str) -> Error {
        let hint = "Use shards and their results as outfold wrote them.";
        Error::validation("damaged_shard", format!("{self} {fault}"), hint).with("shard", self.number)
    }

    /// Refuses a shard of another search than the one with this stamp and number of candidates.
    fn admit(&self, own: &Stamp, candidates: usize) -> Result<()> {
        self.check()?;
        let Stamp { plan, data, controllers } = &self.made_for;
        let differences = [
            (*data != own.data, "shard_for_other_data", "other data, or other roles of its columns"),
            (*plan != own.plan, "shard_for_other_plan", "another pipeline, or other folds or settings"),
            (*controllers != own.controllers, "shard_for_other_version", "another version of outfold or a controller"),
        ];
        if let Some((_, code, what)) = differences.into_iter().find(|&(differs, ..)| differs) {
            let hint = "Give every process the same data, pipeline, options and versions, or split the plan again.";
            return Err(Error::validation(code, format!("{self} was made for {what}"), hint).with("shard", self.number));
        }
        self.require(self.candidates.iter().all(|&[_, end]| end <= candidates), "lists candidates that the plan lacks")
    }

    fn positions(&self) -> impl Iterator<Item = usize> {
        self.candidates.iter().flat_map(|&[start, end]| start..end)
    }

    pub fn n_candidates(&self) -> usize {
        self.candidates.iter().map(|[start, end]| end.saturating_sub(*start)).sum()
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "shard {} of {}", self.number, self.count)
    }
}

/// Scores a shard's candidates. Nothing is chosen or refitted.
pub fn run(job: &Job, shard: &Shard, monitor: &Monitor, meter: &Meter) -> Result<ShardResult> {
    meter.enter(Phase::Plan);
    let roster = job.roster(&job.data.dataset)?;
    let search = Search::new(job, &roster, monitor, meter)?;
    shard.admit(&search.stamp(), job.space.candidates.len())?;
    meter.enter(Phase::FitCv);
    let candidates: Vec<usize> = shard.positions().collect();
    let findings = search.evaluate(&search.schedule_of(&candidates)?, &candidates, false, None)?;
    Ok(search.pack(shard, &findings))
}

impl Search<'_> {
    fn stamp(&self) -> Stamp {
        let data = DataRequirement::of(&self.job.data).fingerprint();
        let controllers = self.job.controllers().into_iter().chain(self.job.router.service_versions()).collect();
        Stamp { plan: self.fingerprints().plan, data, controllers }
    }

    /// At most `most` shards, which hold each candidate once.
    pub(super) fn shards(&self, most: usize) -> Vec<Shard> {
        let (parts, exact) = split::split(self, most);
        let (made_for, count, total) = (self.stamp(), parts.len(), parts.iter().map(|part| part.cost).sum::<u64>());
        let shard = |(part, number): (split::Part, usize)| {
            let share = part.cost as f64 / total as f64;
            Shard { number, count, share, exact, ..Shard::of(made_for.clone(), part.candidates) }
        };
        parts.into_iter().zip(1..).map(shard).collect()
    }
}
