//! The fits of a search, for a host that runs them in its own loop.

use outfold_data::{Inputs, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plan::planned;
use super::{Scoring, Search};
use crate::execute::ScopeId;
use crate::folds::Fold;
use crate::graph::{Graph, NodeId};
use crate::job::JobSpec;
use crate::runtime::Runtime;

/// Which steps to fit on which samples. Each node needs one fit for each training set.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Work {
    pub graph: Graph,
    /// The last node of each candidate.
    pub outputs: Vec<NodeId>,
    /// The folds that candidates are ranked on.
    pub folds: Vec<WorkFold>,
    /// The folds of the nested score. There are none when nesting is off, or there is nothing to choose between.
    pub nest: Vec<NestedFold>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkFold {
    /// Equal for the folds that share their fits.
    pub training_set: ScopeId,
    /// A digit for each sample, in the order of their ids: 1 trains, 2 validates, and 0 does neither.
    pub sides: String,
}

/// The candidate that does best on the `inner` folds is scored on the `outer` one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NestedFold {
    pub outer: WorkFold,
    pub inner: Vec<WorkFold>,
}

/// The work, and the plan's readable lines.
pub fn work(spec: &JobSpec, inputs: &Inputs, runtime: &Runtime) -> Result<(Work, Vec<String>)> {
    planned(spec, inputs, runtime, |search, _, _| {
        let nest = search.nest.iter().flat_map(|nest| search.work_folds(&nest.outer).into_iter().zip(&nest.inner));
        Work {
            graph: search.job.space.graph.clone(),
            outputs: search.job.space.candidates.iter().map(|candidate| candidate.output).collect(),
            folds: search.work_folds(&search.outer),
            nest: nest.map(|(outer, inner)| NestedFold { outer, inner: search.work_folds(inner) }).collect(),
        }
    })
}

impl Search<'_> {
    fn work_folds(&self, scoring: &Scoring) -> Vec<WorkFold> {
        let describe = |(fold, &training_set): (&Fold, &ScopeId)| {
            let digit =
                |sample| char::from(b'0' + u8::from(fold.train[sample]) + 2 * u8::from(fold.validation[sample]));
            WorkFold { training_set, sides: (0..self.roster.cohort.n_samples()).map(digit).collect() }
        };
        scoring.folds.folds.iter().zip(&scoring.folds.scopes).map(describe).collect()
    }
}
