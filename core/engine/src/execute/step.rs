//! What each step does to rows. Cross-validation, the refit and prediction all go through here.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use outfold_data::{Arrays, Block, Category, Error, Features, FittedAdapters, Matrix, Predicate, Result};

use super::roster::Roster;
use super::rows::{Prediction, RowKey, Rows};
use crate::controller::{Controller, Fit, Fitted, Monitor, Place, Supervision, fit_seed};
use crate::graph::{AugmenterChoice, Graph, OperatorId, Step};

/// The source name of the columns that a stack makes from predictions.
pub const STACKED: &str = "predictions";

/// What a node learned, and needs in order to handle new rows.
#[derive(Default)]
pub struct State {
    pub adapters: Option<FittedAdapters>,
    /// In the order of [`stored_operators`].
    pub fitted: Vec<Box<dyn Fitted>>,
    /// The base models that a stack uses, by position.
    pub kept: Vec<usize>,
    /// By block of the node's output: where the training rows lie.
    pub domain: BTreeMap<usize, Arrays>,
}

/// The operators whose fitted state a step keeps for new rows.
pub fn stored_operators(step: &Step) -> Vec<OperatorId> {
    match step {
        Step::Transform { operator } | Step::Tag { filter: operator, .. } => vec![*operator],
        Step::Model { operator, target_steps } => [*operator].into_iter().chain(target_steps.iter().copied()).collect(),
        _ => Vec::new(),
    }
}

/// Where a fit belongs, and its seed.
#[derive(Clone, Copy)]
pub struct Site {
    pub place: Place,
    pub seed: u64,
}

/// Fits steps on training rows.
#[derive(Clone, Copy)]
pub struct Trainer<'a> {
    pub graph: &'a Graph,
    pub roster: &'a Roster<'a>,
    pub controller: &'a dyn Controller,
    pub monitor: &'a Monitor,
}

impl Trainer<'_> {
    pub fn fit(
        &self,
        operator: OperatorId,
        features: &Features,
        supervision: &Supervision,
        site: Site,
    ) -> Result<Box<dyn Fitted>> {
        self.monitor.check()?;
        let operator = &self.graph.operators[operator];
        self.controller.fit(Fit {
            operator,
            features,
            supervision,
            seed: site.seed,
            place: site.place,
            monitor: self.monitor,
        })
    }

    fn fit_rows(&self, operator: OperatorId, rows: &Rows, site: Site) -> Result<Box<dyn Fitted>> {
        self.fit(operator, &rows.features, &self.roster.supervision(rows.cohort_rows()), site)
    }

    /// Fits a step that takes data and gives data, and passes the training rows through it.
    pub fn train(&self, step: &Step, inputs: &[Rows], site: Site) -> Result<(State, Rows)> {
        let mut state = State::default();
        for operator in stored_operators(step) {
            state.fitted.push(self.fit_rows(operator, &inputs[0], site)?);
        }
        let rows = match step {
            Step::Augment { operators, count, choice } => self.augment(&inputs[0], operators, *count, *choice, site)?,
            Step::Exclude { filters, all } => self.exclude(&inputs[0], filters, *all, site)?,
            Step::Tag { name, filter } => tagged(&inputs[0], name, self.flags(*filter, &*state.fitted[0], &inputs[0])?),
            _ => pass(self.graph, self.roster, step, &state, inputs)?,
        };
        if rows.is_empty() {
            let hint =
                "Every branch needs training rows in every fold: loosen the filters, or merge the rare branches.";
            return Err(Error::validation(
                "no_training_rows",
                "a branch or an exclusion leaves no rows to train on",
                hint,
            ));
        }
        Ok((state, rows))
    }

    pub fn train_model(
        &self,
        operator: OperatorId,
        target_steps: &[OperatorId],
        rows: &Rows,
        site: Site,
    ) -> Result<State> {
        let mut supervision = self.roster.supervision(rows.cohort_rows());
        let mut fitted = self.process_targets(target_steps, &mut supervision, site)?;
        fitted.insert(0, self.fit(operator, &rows.features, &supervision, site)?);
        Ok(State { fitted, ..State::default() })
    }

    /// Replaces the targets by processed ones, and returns the steps that [`finish_prediction`] undoes.
    pub fn process_targets(
        &self,
        steps: &[OperatorId],
        supervision: &mut Supervision,
        site: Site,
    ) -> Result<Vec<Box<dyn Fitted>>> {
        let mut fitted = Vec::new();
        for &step in steps {
            let targets = Features::single("targets", supervision.targets.clone());
            let state = self.fit(step, &targets, supervision, site)?;
            supervision.targets = Arc::unwrap_or_clone(state.apply(&targets, None)?.joined());
            fitted.push(state);
        }
        Ok(fitted)
    }

    fn flags(&self, filter: OperatorId, fitted: &dyn Fitted, rows: &Rows) -> Result<Vec<bool>> {
        let reads_target = self.graph.operators[filter].traits.reads_own_target;
        let targets = reads_target.then(|| self.roster.supervision(rows.cohort_rows()).targets);
        flags(fitted, rows, targets.as_ref())
    }

    fn exclude(&self, rows: &Rows, filters: &[OperatorId], all: bool, site: Site) -> Result<Rows> {
        let judge = |&filter: &OperatorId| self.flags(filter, &*self.fit_rows(filter, rows, site)?, rows);
        let verdicts = filters.iter().map(judge).collect::<Result<Vec<_>>>()?;
        let flagged = |position: usize| {
            let mut verdicts = verdicts.iter().map(|flags| flags[position]);
            if all { verdicts.all(|flag| flag) } else { verdicts.any(|flag| flag) }
        };
        // The copies of an excluded row go with it.
        let originals = rows.keys.iter().enumerate().filter(|&(position, key)| key.copy == 0 && flagged(position));
        let dropped: HashSet<u32> = originals.map(|(_, key)| key.row).collect();
        Ok(rows.filter(|position| !flagged(position) && !dropped.contains(&rows.keys[position].row)))
    }

    fn augment(
        &self,
        rows: &Rows,
        operators: &[OperatorId],
        count: usize,
        choice: AugmenterChoice,
        site: Site,
    ) -> Result<Rows> {
        let mut parts = vec![rows.clone()];
        for round in 0..count {
            let round_seed = fit_seed(round as u64, site.seed);
            for (index, &operator) in operators.iter().enumerate() {
                let mut copies = rows.filter(|position| match choice {
                    AugmenterChoice::All => round % operators.len() == index,
                    AugmenterChoice::Random => {
                        fit_seed(position as u64, round_seed) % operators.len() as u64 == index as u64
                    }
                });
                if copies.is_empty() {
                    continue;
                }
                let fitted =
                    self.fit_rows(operator, rows, Site { seed: fit_seed(index as u64, !round_seed), ..site })?;
                copies.features = fitted.apply(&copies.features, None)?;
                copies.keys =
                    copies.keys.iter().map(|key| RowKey { copy: fit_seed(key.copy, round_seed) | 1, ..*key }).collect();
                parts.push(copies);
            }
        }
        Rows::append(&parts)
    }
}

/// Passes rows through a fitted step that takes data and gives data. It reads no target.
pub fn pass(graph: &Graph, roster: &Roster, step: &Step, state: &State, inputs: &[Rows]) -> Result<Rows> {
    let rows = &inputs[0];
    if inputs.iter().all(Rows::is_empty) {
        return Ok(rows.clone());
    }
    Ok(match step {
        Step::Input => match &state.adapters {
            Some(adapters) => rows.with_features(adapters.apply(&rows.features)?),
            None => rows.clone(),
        },
        Step::Source { id } => {
            let blocks: Vec<Block> =
                rows.features.blocks.iter().filter(|block| *block.source == **id).cloned().collect();
            if blocks.is_empty() {
                let message = format!("source `{id}` is not among the columns that reach this branch");
                return Err(Error::validation(
                    "unknown_source",
                    message,
                    "Branch by source before sources are merged.",
                ));
            }
            rows.with_features(Features { blocks })
        }
        Step::Transform { .. } => rows.with_features(state.fitted[0].apply(&rows.features, None)?),
        Step::Tag { name, filter } if !graph.operators[*filter].traits.reads_own_target => {
            tagged(rows, name, flags(&*state.fitted[0], rows, None)?)
        }
        Step::Tag { .. } | Step::Augment { .. } | Step::Exclude { .. } => rows.clone(),
        Step::Partition { keep } => rows.filter(|position| holds(keep, roster, rows, position)),
        Step::Join { layout } => Rows::join(inputs, *layout),
        Step::Concat => Rows::concat(inputs)?,
        Step::Model { .. } | Step::Stack { .. } => {
            return Err(Error::internal("a prediction step was handed plain rows"));
        }
    })
}

pub fn predict(state: &State, rows: &Rows, width: usize) -> Result<Prediction> {
    if rows.is_empty() {
        return Ok(Prediction::default());
    }
    let values = Arc::unwrap_or_clone(state.fitted[0].apply(&rows.features, None)?.joined());
    finish_prediction(&state.fitted[1..], rows.cohort_rows().collect(), values, width)
}

/// Undoes the target steps on a model's output, which must have `width` columns for each row.
pub fn finish_prediction(
    target_steps: &[Box<dyn Fitted>],
    rows: Arc<[u32]>,
    output: Matrix,
    width: usize,
) -> Result<Prediction> {
    let values = target_steps.iter().rev().try_fold(output, |values, step| step.invert(&values))?;
    let (shape, asked) = ((values.rows(), values.cols()), (rows.len(), width));
    if shape != asked {
        return Err(invalid_result(format!("a model gave predictions of shape {shape:?} instead of {asked:?}")));
    }
    Ok(Prediction { rows, values })
}

pub fn invalid_result(message: String) -> Error {
    Error::new(Category::Controller, "invalid_result", message, "Answer each task once, with a row for each row asked.")
}

/// Gives each row the predictions for its sample as features. `samples` ascends, and indexes each of `columns`.
pub fn stacked(
    roster: &Roster,
    rows: &Rows,
    samples: &[u32],
    columns: &[&Matrix],
    with_features: bool,
) -> Result<Rows> {
    let position = |row: u32| {
        let found = samples.binary_search(&roster.sample_of_row[row as usize]);
        found.map(|position| position as u32).map_err(|_| unpredicted(roster, row))
    };
    let positions = rows.cohort_rows().map(position).collect::<Result<Vec<_>>>()?;
    let mut blocks = if with_features { rows.features.blocks.clone() } else { Vec::new() };
    blocks.push(Block::new(STACKED, Matrix::beside(columns).take_rows(&positions)));
    Ok(rows.with_features(Features { blocks }))
}

/// Passes new rows through a stack, given what its kept base models predict for them.
pub fn pass_stack(roster: &Roster, rows: &Rows, bases: &[Arc<Prediction>], with_features: bool) -> Result<Rows> {
    if rows.is_empty() {
        return Ok(rows.clone());
    }
    let mut samples: Vec<u32> = rows.cohort_rows().map(|row| roster.sample_of_row[row as usize]).collect();
    samples.dedup();
    let column = |base: &Arc<Prediction>| {
        let base = roster.by_sample(base)?;
        let position = |sample: &u32| match base.samples.binary_search(sample) {
            Ok(position) => Ok(position as u32),
            Err(_) => Err(unpredicted(roster, roster.cohort.rows_of(*sample).start)),
        };
        Ok(base.values.take_rows(&samples.iter().map(position).collect::<Result<Vec<_>>>()?))
    };
    let columns = bases.iter().map(column).collect::<Result<Vec<_>>>()?;
    stacked(roster, rows, &samples, &columns.iter().collect::<Vec<_>>(), with_features)
}

/// Refuses predictions that skip one of the `expected` rows, or are not finite.
pub fn check_complete(roster: &Roster, prediction: &Prediction, expected: &[u32]) -> Result<()> {
    if *prediction.rows != *expected {
        let skipped = expected.iter().find(|row| prediction.rows.binary_search(row).is_err());
        return Err(
            skipped.map_or_else(|| Error::internal("rows were predicted unasked"), |&row| unpredicted(roster, row))
        );
    }
    check_finite(roster, prediction)
}

pub fn check_finite(roster: &Roster, prediction: &Prediction) -> Result<()> {
    // Without an early exit, the test is vectorised.
    if prediction.values.values().iter().fold(true, |all, value| all & value.is_finite()) {
        return Ok(());
    }
    let cell = prediction.values.values().iter().take_while(|value| value.is_finite()).count();
    let id = roster.id_of_row(prediction.rows[cell / prediction.values.cols()]);
    let message = format!("the prediction for sample `{id}` is not a finite number");
    Err(Error::data("non_finite_prediction", message, "Look for extreme values in that sample.").with("sample", id))
}

fn unpredicted(roster: &Roster, row: u32) -> Error {
    let id = roster.id_of_row(row);
    let hint = "Give every row a branch. A value that training never saw has none.";
    Error::data("partitions_leave_gap", format!("no branch takes a row of sample `{id}`"), hint).with("sample", id)
}

fn flags(fitted: &dyn Fitted, rows: &Rows, targets: Option<&Matrix>) -> Result<Vec<bool>> {
    Ok(fitted.apply(&rows.features, targets)?.joined().column(0).map(|flag| flag != 0.0).collect())
}

fn tagged(rows: &Rows, name: &str, flags: Vec<bool>) -> Rows {
    let mut rows = rows.clone();
    rows.tags.insert(name.to_owned(), flags);
    rows
}

fn holds(predicate: &Predicate, roster: &Roster, rows: &Rows, position: usize) -> bool {
    let row = rows.keys[position].row as usize;
    let cell = |column: &str| {
        roster.cohort.metadata.get(column).map(|cells| cells.name_of(row)).filter(|cell| !cell.is_empty())
    };
    let has_tag = |tag: &str| match rows.tags.get(tag) {
        Some(flags) => flags[position],
        None => roster.cohort.tags.get(tag).is_some_and(|flags| flags[row]),
    };
    predicate.holds(&cell, &has_tag)
}
