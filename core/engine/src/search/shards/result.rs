//! What a shard found, and the merging of all of a plan's results.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use outfold_data::{Error, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Search, Shard};
use crate::execute::ScopeId;
use crate::score::Verdict;
use crate::search::evaluate::{Findings, Predictions, Record};

/// The number of metrics of a task.
const SCORES: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShardResult {
    pub shard: Shard,
    /// A row for each candidate: its score by each metric of the task, then a score and a margin by the metric that
    /// selects, for the outer folds and for the inside of each nested fold. Those are NaN where it could not be fitted.
    scores: Floats,
    /// Why candidates failed, by their position in the plan.
    failures: BTreeMap<usize, Error>,
    /// For the shard's best candidates, overall and inside each nested fold: their predictions by training set.
    predictions: BTreeMap<usize, BTreeMap<ScopeId, Floats>>,
    /// What the operators had to say.
    notes: Vec<String>,
}

/// Little-endian 64-bit floats in Base64, which no reader or writer of JSON can round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
struct Floats(String);

impl Floats {
    fn new(values: &[f64]) -> Self {
        Self(BASE64_STANDARD.encode(values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>()))
    }

    fn read(&self, shard: &Shard) -> Result<Vec<f64>> {
        let bytes = BASE64_STANDARD.decode(&self.0).unwrap_or_default();
        let (floats, rest) = bytes.as_chunks();
        shard.require(rest.is_empty() && !floats.is_empty(), "has a result whose numbers cannot be read")?;
        Ok(floats.iter().copied().map(f64::from_le_bytes).collect())
    }

    fn matrix(&self, shard: &Shard, rows: usize, cols: usize) -> Result<Matrix> {
        let values = self.read(shard)?;
        shard.require(values.len() == rows * cols, "has a result with too few or too many numbers")?;
        Ok(Matrix::new(rows, cols, values))
    }
}

impl ShardResult {
    /// As far as that needs no plan.
    pub fn check(&self) -> Result<()> {
        let shard = &self.shard;
        shard.check()?;
        let own = |candidate: &usize| {
            let bounds_passed = shard.candidates.as_flattened().partition_point(|bound| bound <= candidate);
            bounds_passed % 2 == 1
        };
        let all_own = self.failures.keys().chain(self.predictions.keys()).all(own);
        shard.require(all_own, "has a result for another shard's candidate")?;
        let mut numbers = self.predictions.values().flat_map(BTreeMap::values).chain([&self.scores]);
        numbers.try_for_each(|floats| floats.read(shard).map(drop))
    }

    pub fn check_against(&self, shard: &Shard) -> Result<()> {
        if (&self.shard.made_for, &self.shard.candidates) == (&shard.made_for, &shard.candidates) {
            return Ok(());
        }
        let message = format!("the result is not that of this {shard}");
        Err(Error::validation("result_for_other_shard", message, "Run the shard again."))
    }
}

impl Search<'_> {
    /// The training sets whose predictions make the selection score and the nested score.
    fn scored_scopes(&self) -> BTreeSet<ScopeId> {
        let nested = self.fair().into_iter().flat_map(|fair| &fair.folds.scopes);
        self.outer.folds.scopes.iter().chain(nested).copied().collect()
    }

    pub(super) fn pack(&self, shard: &Shard, findings: &Findings) -> ShardResult {
        let (mut scores, mut failures) = (Vec::new(), BTreeMap::new());
        for (candidate, record) in shard.positions().zip(&findings.records) {
            scores.extend(record.scores.as_ref().unwrap_or(&[f64::NAN; SCORES]));
            let verdicts = record.verdicts.iter();
            scores.extend(verdicts.flat_map(|verdict| verdict.map_or([f64::NAN; 2], |one| [one.score, one.margin])));
            failures.extend(record.scores.as_ref().err().map(|error| (candidate, error.clone())));
        }
        let scopes = self.scored_scopes();
        let of_leader = |(&candidate, predictions): (&usize, &Arc<Predictions>)| {
            let made = scopes.iter().filter_map(|&scope| Some((scope, predictions.of(scope).ok()?)));
            (candidate, made.map(|(scope, values)| (scope, Floats::new(values.values()))).collect())
        };
        ShardResult {
            shard: shard.clone(),
            scores: Floats::new(&scores),
            failures,
            predictions: findings.predictions.iter().map(of_leader).collect(),
            notes: self.monitor.notes(),
        }
    }

    /// What evaluating every candidate in this process would have found.
    pub(in crate::search) fn merge(&self, results: &[ShardResult]) -> Result<Findings> {
        let (stamp, n_candidates) = (self.stamp(), self.job.space.candidates.len());
        let mut found: Vec<Option<(Record, &ShardResult)>> = (0..n_candidates).map(|_| None).collect();
        for result in results {
            result.shard.admit(&stamp, n_candidates)?;
            result.check()?;
            for (candidate, record) in result.shard.positions().zip(self.records(result)?) {
                if let Some((_, earlier)) = found[candidate].replace((record, result)) {
                    return Err(repeated(&earlier.shard, &result.shard));
                }
            }
            result.notes.iter().for_each(|note| self.monitor.note(note.clone()));
        }
        let unscored = found.iter().filter(|record| record.is_none()).count();
        if unscored > 0 {
            return Err(missing(results, unscored, n_candidates));
        }
        let (records, origins): (Vec<Record>, Vec<&ShardResult>) = found.into_iter().flatten().unzip();

        // One process keeps the predictions of the overall leaders only, and runs any other choice again.
        let mut predictions = foldhash::HashMap::default();
        for verdict in 0..self.n_verdicts() {
            let loss = |candidate: usize| Some(self.job.metric.loss(records[candidate].verdicts[verdict]?.score));
            let standings = (0..n_candidates).filter_map(|candidate| Some((loss(candidate)?, candidate)));
            if let Some((_, leader)) = standings.reduce(|best, next| if next < best { next } else { best }) {
                predictions.insert(leader, Arc::new(self.predictions(origins[leader], leader)?));
            }
        }
        Ok(Findings { records, predictions })
    }

    fn records(&self, ShardResult { shard, scores, failures, .. }: &ShardResult) -> Result<Vec<Record>> {
        let rows = scores.matrix(shard, shard.n_candidates(), SCORES + 2 * self.n_verdicts())?;
        let record = |(candidate, row): (usize, &[f64])| {
            let (scores, verdicts) = row.split_first_chunk::<SCORES>().expect("a row starts with the scores");
            let verdict = |&[score, margin]: &[f64; 2]| (!score.is_nan()).then_some(Verdict { score, margin });
            let verdicts: Vec<_> = verdicts.as_chunks().0.iter().map(verdict).collect();
            let scores = failures.get(&candidate).cloned().map_or(Ok(*scores), Err);
            shard
                .require(scores.is_ok() == verdicts[0].is_some(), "has a result whose failures and scores disagree")?;
            Ok(Record { scores, verdicts })
        };
        shard.positions().zip(rows.iter_rows()).map(record).collect()
    }

    fn predictions(&self, ShardResult { shard, predictions, .. }: &ShardResult, leader: usize) -> Result<Predictions> {
        let mut all = vec![None; self.scopes.all.len()];
        for scope in self.scored_scopes() {
            let rows = self.scorer.items_of(&self.scopes.all[scope].predict).len();
            all[scope] = Some(match predictions.get(&leader).and_then(|own| own.get(&scope)) {
                Some(values) => Ok(values.matrix(shard, rows, self.roster.width())?),
                // A leader inside one nested fold may have failed on another, which is then never asked for.
                None => Err(shard.damaged("has a result that lacks the predictions of its best candidate")),
            });
        }
        Ok(Predictions(all))
    }
}

fn repeated(earlier: &Shard, later: &Shard) -> Error {
    let message = if earlier.candidates == later.candidates {
        format!("the result of {later} is given twice")
    } else {
        format!("the results of {earlier} and {later} score some of the same candidates")
    };
    Error::validation("repeated_shard", message, "Give one result for each shard of one split.")
        .with("shard", later.number)
}

fn missing(results: &[ShardResult], unscored: usize, all: usize) -> Error {
    let count = results.first().map_or(0, |first| first.shard.count).min(all);
    let given: BTreeSet<usize> = results.iter().map(|result| result.shard.number).collect();
    let one_split = results.iter().all(|result| result.shard.count == count);
    let absent: Vec<usize> = (1..=count).filter(|number| one_split && !given.contains(number)).collect();
    let mut message = format!("{unscored} of the {all} candidates have no result");
    if !absent.is_empty() {
        let numbers = outfold_data::error::quote_some(absent.iter().map(usize::to_string), 20).replace('`', "");
        message += &format!(": of {count} shards, these are missing: {numbers}");
    }
    Error::validation("missing_shard", message, "Run the other shards, and merge all the results at once.")
        .with("shards", absent)
}
