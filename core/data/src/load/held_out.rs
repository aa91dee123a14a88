//! Test data: read as the training data was, and refused if it shares a unit with it.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::{InputSchema, Linking, links, read_sources, rows};
use crate::assemble::{Parts, Rows, SampleOrder, Source};
use crate::error::quote_some;
use crate::roles::features::counts_rows;
use crate::roles::sheet::{Sheet, codes};
use crate::roles::specimens::Outcome;
use crate::roles::{Layout, Role, Roles, join, targets};
use crate::{Cohort, Dataset, Error, Input, Labels, Matrix, Result};

pub struct HeldOut<'a> {
    sheets: Vec<Sheet<'a>>,
    /// For each sheet.
    samples: Vec<Labels>,
    has_ids: bool,
    /// Whether the ids run from 0 or 1 to the number of rows, both here and in training.
    ids_count_rows: bool,
}

impl<'a> HeldOut<'a> {
    /// `training` holds the samples of the first training source.
    pub fn new(inputs: &'a [Input], schema: &InputSchema, training: &Labels) -> Result<Self> {
        let sheets = super::locate::sources(schema, inputs)?;
        // Where training rows are all different samples, a lone test file can do without ids.
        let needs_ids = !join::are_arrays(&sheets[1..]) || training.names.len() < training.codes.len();
        let column = schema.sample.as_deref().filter(|name| needs_ids || matches!(sheets[0].find(name), Ok(Some(_))));
        if column.is_none() {
            join::check_row_for_row(&sheets)?;
        }
        let samples: Vec<Labels> = sheets.iter().map(|sheet| sheet.samples(column)).collect::<Result<_>>()?;
        let ids_count_rows = [training, &samples[0]]
            .iter()
            .all(|ids| counts_rows(&ids.iter().map(|id| id.parse().unwrap_or(f64::NAN)).collect::<Vec<_>>()));
        Ok(Self { sheets, samples, has_ids: column.is_some(), ids_count_rows })
    }

    pub fn ids(&self) -> HashSet<&str> {
        self.samples
            .iter()
            .filter(|_| self.has_ids)
            .flat_map(|samples| samples.names.iter().map(String::as_str))
            .collect()
    }

    /// `labels` is the labels table, with its rows as read for training.
    pub fn parts(
        &self,
        schema: &InputSchema,
        roles: &Roles,
        labels: Option<(&Sheet<'a>, &Rows)>,
        notes: &mut Vec<String>,
    ) -> Result<Parts> {
        let ids = self.ids();
        let labels = labels.filter(|_| self.has_ids);
        let sheets: Vec<Sheet> = self.sheets.iter().chain(labels.map(|(sheet, _)| sheet)).cloned().collect();
        rows::check_routed(&sheets, schema)?;
        for found in
            roles.columns.iter().filter(|found| matches!(found.role, Role::Target | Role::Group | Role::TargetId))
        {
            rows::require_in_any(&sheets, &format!("test data's {}", found.role.name()), &found.column)?;
        }
        let mut all_rows = Vec::new();
        for (at, (sheet, samples)) in self.sheets.iter().zip(&self.samples).enumerate() {
            notes.extend(sheet.table.notes().iter().cloned());
            let mut rows = rows::routed(sheet, samples.clone(), schema)?;
            rows::add_units(&mut rows, sheet, roles, at == 0)?;
            for name in &schema.targets {
                if let Some(column) = sheet.find(name)? {
                    rows.targets.insert(name.clone(), targets::values(column, schema.classes.as_deref())?);
                }
            }
            all_rows.push(rows);
        }
        let others: Vec<&str> = roles.columns.iter().map(|found| found.column.as_str()).collect();
        Ok(Parts {
            sources: read_sources(schema, &self.sheets, all_rows, &others, notes)?,
            labels: labels.map(|(_, rows)| Rows {
                folds: None,
                times: None,
                weights: None,
                ..rows::filter_labels(rows, |id| ids.contains(id))
            }),
            targets: schema.targets.clone(),
            classes: schema.classes.clone(),
            order: if self.has_ids { SampleOrder::ById } else { SampleOrder::AsGiven },
        })
    }

    /// Refuses test data that shares an inferred specimen id with the training data.
    pub fn check_specimens(&self, layout: &Layout, [training, test]: [&Dataset; 2]) -> Result<()> {
        for column in
            layout.roles.columns.iter().filter(|found| found.role == Role::Specimen).map(|found| &found.column)
        {
            let trained = || layout.sheets.iter().zip(&layout.samples);
            let labels = trained().skip(self.sheets.len()).filter(|_| self.has_ids);
            let tested = ids_in(self.sheets.iter().zip(&self.samples).chain(labels), column, &test.cohort)?;
            let shared: Vec<String> =
                tested.intersection(&ids_in(trained(), column, &training.cohort)?).cloned().collect();
            if !shared.is_empty() {
                let message =
                    format!("the test data shares a specimen with training: `{column}` {}", quote_some(&shared, 5));
                let hint = format!("Keep each on one side only. If `{column}` is no id, pass `--ignore {column}`.");
                return Err(Error::data("test_shares_unit", message, hint).with("ids", shared));
            }
        }
        Ok(())
    }

    /// Refuses test data that shares a sample, group, label unit or copied row with the training data.
    pub fn check_apart(&self, data: [&Dataset; 2], sources: &[Source], roles: &Roles, linking: Linking) -> Result<()> {
        let ids_of = |role, cohort: &'_ Cohort| match role {
            Role::Sample => Some(cohort.sample_ids.clone()).filter(|_| self.has_ids),
            Role::Group => cohort.groups.as_ref().map(|groups| groups.names.clone()),
            _ => cohort.target_ids.as_ref().map(|ids| ids.names.clone()),
        };
        for found in
            roles.columns.iter().filter(|found| matches!(found.role, Role::Sample | Role::Group | Role::TargetId))
        {
            let [trained, tested] = data.map(|dataset| ids_of(found.role, &dataset.cohort).unwrap_or_default());
            let trained: HashSet<String> = trained.into_iter().collect();
            let shared: Vec<String> = tested.into_iter().filter(|id| trained.contains(id)).collect();
            let may_be_row_numbers = found.role == Role::Sample && found.inferred.is_some() && self.ids_count_rows;
            let names_other_samples = may_be_row_numbers && targets_mostly_differ(data);
            if !shared.is_empty() && !names_other_samples {
                let (role, column) = (found.role.name(), &found.column);
                let message =
                    format!("the test data shares a {role} with training: `{column}` {}", quote_some(&shared, 5));
                let mut hint = "Keep each on one side only.".to_owned();
                if found.inferred.is_some() {
                    hint += &format!(" If each file numbers its own rows, pass `--ignore {column}`.");
                }
                return Err(Error::data("test_shares_unit", message, hint).with("ids", shared));
            }
        }
        if linking.exact { check_no_copies(data, sources, linking) } else { Ok(()) }
    }
}

/// The values that the cohort's samples have in a column of any of the sheets.
fn ids_in<'a>(
    sheets: impl Iterator<Item = (&'a Sheet<'a>, &'a Labels)>,
    column: &str,
    cohort: &Cohort,
) -> Result<BTreeSet<String>> {
    let kept: HashSet<&str> = cohort.sample_ids.iter().map(String::as_str).collect();
    let mut found = BTreeSet::new();
    for (sheet, samples) in sheets {
        let Some(ids) = sheet.find(column)?.map(|column| column.ids()) else { continue };
        let cells = ids.iter().zip(samples.iter()).filter(|(id, sample)| !id.is_empty() && kept.contains(sample));
        found.extend(cells.map(|(id, _)| id.to_owned()));
    }
    Ok(found)
}

/// Whether equal ids name different specimens on the two sides, to judge by their targets.
fn targets_mostly_differ([training, test]: [&Dataset; 2]) -> bool {
    let (Some(trained), Some(tested)) = (&training.targets, &test.targets) else { return false };
    let places = crate::ids::index(training.cohort.sample_ids.iter().map(String::as_str));
    let shared = test.cohort.sample_ids.iter().zip(tested.values.iter_rows());
    let same: Vec<bool> =
        shared.filter_map(|(id, target)| Some(trained.values.row(*places.get(&**id)? as usize) == target)).collect();
    3 * same.iter().filter(|&&same| same).count() < 2 * same.len()
}

fn check_no_copies(data: [&Dataset; 2], sources: &[Source], linking: Linking) -> Result<()> {
    let [training, test] = data.map(|dataset| &dataset.cohort);
    let (n_rows, n_samples) = (training.n_rows() as u32, training.n_samples() as u32);
    let mut samples = training.sample_of_each_row();
    samples.extend(test.sample_of_each_row().into_iter().map(|sample| n_samples + sample));
    let targets = || data.into_iter().filter_map(|dataset| dataset.targets.as_ref());
    let by_sample: Vec<&[f64]> = targets().flat_map(|targets| targets.values.iter_rows()).collect();
    let by_row = |target: usize| samples.iter().map(|&sample| by_sample[sample as usize][target]).collect::<Vec<f64>>();
    let columns: Vec<Vec<f64>> = (0..by_sample.first().map_or(0, |row| row.len())).map(by_row).collect();
    let columns: Vec<&[f64]> = columns.iter().map(Vec::as_slice).collect();
    let outcome = Outcome { columns: &columns, classes: targets().any(|targets| targets.classes.is_some()) };
    let group_of = |&sample: &u32| {
        let (cohort, first) = if sample < n_samples { (training, 0) } else { (test, n_samples) };
        cohort.groups.as_ref().map_or(sample, |groups| first + groups.codes[(sample - first) as usize])
    };
    let together: Option<Vec<u32>> = linking.near.then(|| samples.iter().map(group_of).collect());

    for at in links::telling(sources) {
        let [trained, tested] = data.map(|dataset| &*dataset.features.blocks[at].values);
        // Series are padded to the longest on their own side.
        let widen = |matrix: &Matrix, cols: usize| {
            let cell = |row, col| matrix.row(row).get(col).copied().unwrap_or(f64::NAN);
            (matrix.cols() < cols).then(|| Matrix::from_fn(matrix.rows(), cols, cell))
        };
        let (wide_trained, wide_tested) = (widen(trained, tested.cols()), widen(tested, trained.cols()));
        let sides = [wide_trained.as_ref().unwrap_or(trained), wide_tested.as_ref().unwrap_or(tested)];
        let rows: Vec<&[f64]> = sides.into_iter().flat_map(Matrix::iter_rows).collect();
        let found = links::find(&rows, &sources[at].kind, outcome, together.as_deref());
        for (links, how) in found.iter().zip(["copies", "near copies, with the same target,"]) {
            let across = links.iter().map(|&(a, b)| (a.max(b), a.min(b))).filter(|&(a, b)| a >= n_rows && b < n_rows);
            let mut across: Vec<(u32, u32)> = across.collect();
            across.sort_unstable();
            across.dedup_by_key(|link| link.0);
            let Some(&(tested, trained)) = across.first() else { continue };
            let message = format!(
                "test rows are {how} of training rows ({} in all): test sample `{}` repeats training sample `{}`",
                across.len(),
                test.sample_ids[(samples[tested as usize] - n_samples) as usize],
                training.sample_ids[samples[trained as usize] as usize],
            );
            let hint = "Remove them from one side, or reproduce a published split with `--allow split_copies`.";
            return Err(Error::data("test_shares_copies", message, hint).with("rows", across.len()));
        }
    }
    Ok(())
}

/// Numbers the test data's classes as training does.
pub fn adopt_classes(test: &mut Dataset, classes: Option<&[String]>) -> Result<()> {
    let (Some(targets), Some(classes)) = (&mut test.targets, classes) else { return Ok(()) };
    let names = targets.classes.replace(classes.to_vec()).unwrap_or_default();
    let own = Labels { names, codes: targets.values.values().iter().map(|&code| code as u32).collect() };
    targets.values = Matrix::column_vector(codes(&own, classes));
    match targets.values.values().iter().position(|code| code.is_nan()) {
        Some(sample) => Err(targets::unseen_class(own.name_of(sample))),
        None => Ok(()),
    }
}
