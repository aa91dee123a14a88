//! From scored candidates to a winner, its honest score and its model.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use outfold_data::{Allowance, Dataset, Error, Level, Result, Roles, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evaluate::Findings;
use super::{Evidence, Fingerprints, Scoring, Search, tables};
use crate::cache::Predictions;
use crate::execute::{Refit, ScopeId};
use crate::folds::{Samples, all_samples};
use crate::metric::Metric;
use crate::model::{Calibration, Model, Origin, refit};
use crate::progress::Phase;
use crate::score::{Pooled, Scorer, rank};

/// The summary repeats this many notes from operators.
const MAX_OPERATOR_NOTES: usize = 20;

/// Scores by metric name. One that has no finite value is null.
type Scores = BTreeMap<String, Option<f64>>;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Summary {
    pub task: Task,
    pub metric: String,
    pub level: Level,
    /// The error to expect from the whole search, choosing included. Null when nesting is off.
    pub nested_score: Option<f64>,
    /// A 95% bootstrap interval over units.
    pub nested_interval: Option<[f64; 2]>,
    /// The winner's own score. It was chosen for it, so this flatters it.
    pub cv_score: Option<f64>,
    /// The final model's score on test data, if there is any.
    pub test_score: Option<f64>,
    pub best: String,
    pub best_variant: String,
    pub n_variants: usize,
    pub n_failed: usize,
    pub n_folds: usize,
    pub n_observations: usize,
    pub n_samples: usize,
    pub n_units: usize,
    pub n_features: usize,
    pub notes: Vec<String>,
    /// Every metric, under `nested`, `cv` and `test`. With several targets, also under `nested:<target>` and so on.
    pub scores: BTreeMap<String, Scores>,
    /// The candidate that each outer fold of the nested score chose.
    pub nested_choices: Vec<String>,
    pub roles: Roles,
    pub allowed: Vec<Allowance>,
    /// The samples that the final fit left out, wholly or in part.
    pub excluded: Vec<String>,
    /// The samples that each tag marks in the final fit.
    pub tagged: BTreeMap<String, Vec<String>>,
    pub seed: u64,
    pub fingerprints: Fingerprints,
}

pub struct Outcome {
    pub summary: Summary,
    pub leaderboard: RecordBatch,
    pub oof: RecordBatch,
    /// The final model's predictions for the test data.
    pub test: Option<RecordBatch>,
    pub evidence: Evidence,
    pub model: Arc<Model>,
    /// What each stack of the model was refitted on, as its bundle lists them.
    pub caches: Vec<Predictions>,
    /// How many candidates an interrupted run had already scored.
    pub resumed: usize,
    /// Samples that the model was trained on, and so can predict.
    pub(crate) trained_on: Samples,
}

impl Outcome {
    /// The roles that the run used, and what it took over.
    pub fn lines(&self) -> Vec<String> {
        let (resumed, all) = (self.resumed, self.summary.n_variants);
        let resumed =
            (resumed > 0).then(|| format!("Resumed: an earlier run had scored {resumed} of the {all} candidates"));
        self.summary.roles.lines().into_iter().chain(resumed).collect()
    }
}

impl Search<'_> {
    pub(super) fn conclude(&self, mut findings: Findings) -> Result<Outcome> {
        let Self { job, scorer, .. } = self;
        let (ranking, chosen) = self.choose(&findings)?;
        let winner = ranking[0];
        self.recall(&mut findings, chosen.iter().copied().chain([winner]))?;
        let of_winner = |scope| findings.predictions[&winner].of(scope);

        let mut scores = BTreeMap::new();
        let selection = scorer.pool(&self.outer.assessment, of_winner)?;
        let cv_score = self.tabulate(&mut scores, "cv", &selection)?;
        let of_chosen = |scope: ScopeId| {
            let Some(nest) = &self.nest else { return of_winner(scope) };
            let fold = nest.outer.folds.scopes.iter().position(|&own| own == scope).expect("a scope of these folds");
            findings.predictions[&chosen[fold]].of(scope)
        };
        // A lone candidate may fail on folds that are not those it was scored on.
        let is_complete = |fair: &&Scoring| fair.folds.scopes.iter().all(|&scope| of_chosen(scope).is_ok());
        let fair = self.fair().filter(|fair| self.nest.is_some() || is_complete(fair)).map(|fair| &fair.assessment);
        let nested = fair.filter(|_| job.nested()).map(|fair| scorer.pool(fair, of_chosen)).transpose()?;
        let nested_score =
            nested.as_ref().map(|nested| self.tabulate(&mut scores, "nested", nested)).transpose()?.flatten();

        self.meter.enter(Phase::Refit);
        let candidate = &job.space.candidates[winner];
        let best = job.space.graph.describe(candidate.output);
        let graph = job.space.graph.extract(candidate.output);
        let refitted = refit(self.trainer(&graph), &job.data, &self.design, job.settings.seed, None);
        let (Refit { states, excluded, tagged, .. }, caches) =
            refitted.map_err(|error| error.at(format_args!("refitting {best}")))?;
        let fingerprints = self.fingerprints();
        let origin = Origin {
            pipeline: best.clone(),
            variant: candidate.variant.clone(),
            metric: job.metric.name().to_owned(),
            cv_score,
            nested_score,
            seed: job.settings.seed,
            allowed: job.data.allowed.clone(),
            fingerprints: fingerprints.clone(),
        };
        let model = Model::new(job, self.roster, &self.design.universe, graph, states, &caches, origin);
        let held_out = fair.map(|fair| scorer.by_sample(fair, of_chosen)).transpose()?;
        let model =
            model.calibrated(held_out.map(|(samples, values)| Calibration::new(self.roster, &samples, &values)));
        let (test_score, test) = self.test(&model, &mut scores)?.unzip();

        let cohort = self.roster.cohort;
        let ids =
            |samples: Vec<u32>| samples.into_iter().map(|sample| cohort.sample_ids[sample as usize].clone()).collect();
        let summary = Summary {
            task: job.task,
            metric: job.metric.name().to_owned(),
            level: job.settings.level,
            nested_score,
            nested_interval: nested
                .map(|nested| nested.interval(&self.judge, job.settings.seed))
                .transpose()?
                .flatten(),
            cv_score,
            test_score: test_score.flatten(),
            best,
            best_variant: candidate.variant.clone(),
            n_variants: findings.records.len(),
            n_failed: findings.records.len() - ranking.len(),
            n_folds: self.design.outer.len(),
            n_observations: cohort.n_rows(),
            n_samples: cohort.n_samples(),
            n_units: cohort.n_units(),
            n_features: job.data.schema.n_features(),
            notes: self.notes().into_iter().chain(self.monitor.notes().into_iter().take(MAX_OPERATOR_NOTES)).collect(),
            scores,
            nested_choices: chosen.iter().map(|&choice| job.space.candidates[choice].variant.clone()).collect(),
            roles: job.data.roles.clone(),
            allowed: job.data.allowed.clone(),
            excluded: ids(excluded),
            tagged: tagged.into_iter().map(|(tag, samples)| (tag, ids(samples))).collect(),
            seed: job.settings.seed,
            fingerprints,
        };
        let (samples, predicted) = scorer.by_sample(&self.outer.assessment, of_winner)?;
        let listed: Vec<u32> =
            job.data.listing.iter().copied().filter(|&sample| self.design.universe[sample as usize]).collect();
        Ok(Outcome {
            summary,
            leaderboard: tables::leaderboard(job, &findings.records, &ranking),
            oof: tables::compared(self.roster, &listed, Some(&self.design.outer), &samples, &predicted),
            test,
            evidence: self.evidence(ranking),
            model: Arc::new(model),
            caches,
            resumed: 0,
            trained_on: self.design.universe.clone(),
        })
    }

    /// The ranking on the outer folds, and the choice made inside each fold of the nest.
    fn choose(&self, findings: &Findings) -> Result<(Vec<usize>, Vec<usize>)> {
        let ranked = |verdict: usize| {
            rank(
                |score| self.job.metric.loss(score),
                &findings.records.iter().map(|record| record.verdicts[verdict]).collect::<Vec<_>>(),
            )
        };
        let ranking = ranked(0);
        if let (true, Err(error)) = (ranking.is_empty(), &findings.records[0].scores) {
            let first = self.job.space.graph.describe(self.job.space.candidates[0].output);
            let place = match findings.records.len() {
                1 => first,
                all => format!("all {all} candidates failed; the first, {first}"),
            };
            return Err(error.clone().at(place));
        }
        let outer_folds = self.nest.iter().flat_map(|nest| nest.outer.folds.folds.iter());
        let chosen = outer_folds.enumerate().map(|(index, fold)| {
            ranked(1 + index).first().copied().ok_or_else(|| {
                let message = format!("no candidate can be fitted and scored on the inner folds of fold {}", fold.name);
                Error::validation(
                    "nesting_infeasible",
                    message,
                    "Add simpler candidates, use more folds, or turn nesting off.",
                )
            })
        });
        Ok((ranking, chosen.collect::<Result<_>>()?))
    }

    /// Runs again any chosen candidate whose predictions were not kept, because it was not the very best.
    fn recall(&self, findings: &mut Findings, chosen: impl Iterator<Item = usize>) -> Result<()> {
        let mut missing: Vec<usize> =
            chosen.filter(|candidate| !findings.predictions.contains_key(candidate)).collect();
        missing.sort_unstable();
        missing.dedup();
        if !missing.is_empty() {
            findings.predictions.extend(self.evaluate(&self.schedule_of(&missing)?, &missing, true, None)?.predictions);
        }
        Ok(())
    }

    /// Scores the model on the test file or the holdout.
    fn test(&self, model: &Model, scores: &mut BTreeMap<String, Scores>) -> Result<Option<(Option<f64>, RecordBatch)>> {
        let (dataset, samples): (&Dataset, Samples) = match (&self.job.data.test, &self.design.holdout) {
            (Some(test), _) => (test, all_samples(&test.cohort)),
            (None, Some(holdout)) => (&self.job.data.dataset, holdout.clone()),
            (None, None) => return Ok(None),
        };
        let roster = self.job.roster(dataset)?;
        let scorer = Scorer::new(&roster, self.job.settings.level).map_err(|error| error.at("test data"))?;
        let assessment = scorer.assess_all(&samples)?;
        let predicted = model.predict_rows(dataset, &roster, &samples).map_err(|error| error.at("test data"))?;
        let items = scorer.items(&predicted)?;
        let score = self.tabulate(scores, "test", &scorer.pool(&assessment, |_| Ok(&items))?)?;
        let (samples, predicted) = scorer.by_sample(&assessment, |_| Ok(&items))?;
        Ok(Some((score, tables::compared(&roster, &samples, None, &samples, &predicted))))
    }

    /// Files every metric under `name`, and returns the one that selects.
    fn tabulate(&self, scores: &mut BTreeMap<String, Scores>, name: &str, pooled: &Pooled) -> Result<Option<f64>> {
        let by_metric = |score: &dyn Fn(Metric) -> f64| -> Scores {
            let entry =
                |metric: Metric| (metric.name().to_owned(), Some(score(metric)).filter(|score| score.is_finite()));
            Metric::of_task(self.job.task).map(entry).into()
        };
        if let several @ [_, _, ..] = &self.roster.targets().names[..] {
            for (index, target) in several.iter().enumerate() {
                scores.insert(format!("{name}:{target}"), by_metric(&|metric| pooled.score_target(metric, index)));
            }
        }
        let score = Some(pooled.judged_by(&self.judge)?).filter(|score| score.is_finite());
        let mut all = by_metric(&|metric| pooled.score(metric));
        all.insert(self.job.metric.name().to_owned(), score);
        scores.insert(name.to_owned(), all);
        Ok(score)
    }
}
