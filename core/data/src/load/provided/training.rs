//! A provider's data as the training data of a run.

use std::collections::BTreeSet;

use super::{Described, Outline, columns};
use crate::assemble::{Parts, Rows, Source};
use crate::load::{Columns, InputSchema, Loaded, SourceSchema, assemble, copy_notes, links, read_sources};
use crate::plan::Action;
use crate::provider::TargetBlock;
use crate::roles::report::{ColumnRole, FeatureSet};
use crate::roles::sheet::Sheet;
use crate::roles::specimens::Outcome;
use crate::roles::targets::TargetCells;
use crate::roles::{Role, Roles};
use crate::{AdapterPlan, Allowance, DataSpec, Envelope, Error, FeatureBlock, Labels, Result, Table};

impl Outline {
    /// The training data, with a block of `features` for each source, or else held.
    pub fn load(
        &self,
        description: &Described,
        (spec, routed_by): (&DataSpec, &[String]),
        targets: &TargetBlock,
        features: Option<Vec<FeatureBlock>>,
    ) -> Result<Loaded> {
        check_roles(spec)?;
        let table = Table::from_matrix("the targets", targets.values.clone(), Some(targets.target_ids.clone()))?;
        let TargetCells { task, classes, classes_are_text, cells } =
            TargetCells::read(&[Sheet::new("targets", &table)], &targets.target_ids, spec.task)?;
        let labels = Rows {
            samples: Labels::intern(targets.sample_ids.iter()),
            targets: targets.target_ids.iter().cloned().zip(cells.into_iter().flatten().flatten()).collect(),
            ..Rows::default()
        };
        let planned = description.envelope.plan.steps.iter().find_map(|step| match step.action {
            Action::Align { mode } => Some(mode),
            _ => None,
        });
        let mut schema = InputSchema {
            sources: self.sources.iter().map(|source| source.declared.clone()).collect(),
            sample: Some("sample_id".to_owned()),
            routed_by: routed_by.to_vec(),
            tags: (!self.relations.tags.is_empty()).then(|| "tags".to_owned()),
            alignment: spec.alignment.or(planned).unwrap_or_default(),
            source_reducer: spec.source_reducer.clone().unwrap_or_default(),
            targets: targets.target_ids.clone(),
            classes,
            classes_are_text,
        };
        let mut roles = Roles { task, ..self.roles(spec, &schema) };
        let order: Vec<usize> = (0..self.sources.len()).collect();
        let rows = order.iter().map(|&at| self.training_rows(at, spec, &schema)).collect::<Result<Vec<_>>>()?;

        let warnings = description.envelope.plan.warnings.iter();
        let mut notes: Vec<_> = warnings.map(|warning| format!("In the provider's data plan, {warning}.")).collect();
        let held = features.is_none();
        let sources = match features {
            None => {
                notes.push(HELD.to_owned());
                self.keys(&schema, &order, rows)
            }
            Some(features) => {
                AdapterPlan::of(&description.envelope.plan, &description.schema)?;
                let tables = self.tables(features)?;
                for ((declared, source), input) in schema.sources.iter_mut().zip(&self.sources).zip(&tables) {
                    columns::add_categories(declared, &source.categorical, &input.table)?;
                }
                let mut sources = read_sources(&schema, &Sheet::of_inputs(&tables)?, rows, &[], &mut notes)?;
                if !spec.allow.contains(&Allowance::SplitCopies) {
                    roles.copies = link_copies(&mut sources, &labels, schema.classes.is_some());
                    notes.extend(copy_notes(&roles));
                }
                sources
            }
        };
        let (targets, classes) = (schema.targets.clone(), schema.classes.clone());
        let training =
            assemble(&Parts { sources, labels: Some(labels), targets, classes, ..Parts::default() }, &schema)?;
        notes.extend(training.notes);
        roles.unmatched = training.unmatched.into_iter().map(|table| (table.table, table.ids)).collect();
        roles.unlabelled = training.unlabelled;
        let (dataset, mut adapters, mut envelope) = (training.dataset, training.adapters, training.envelope);
        schema.classes = dataset.targets.as_ref().and_then(|targets| targets.classes.clone());
        if held {
            let Envelope { schema_fingerprint, plan_fingerprint, plan, .. } = description.envelope.clone();
            (adapters, envelope) =
                (AdapterPlan::default(), Envelope { schema_fingerprint, plan_fingerprint, plan, ..envelope });
        }
        let listing = (0..dataset.cohort.n_samples() as u32).collect();
        let allowed = BTreeSet::from_iter(spec.allow.iter().copied()).into_iter().collect();
        Ok(Loaded { dataset, test: None, adapters, schema, roles, envelope, listing, notes, allowed })
    }

    /// Refuses training data that cannot stay with the host.
    pub fn check_held_training(&self, description: &Described) -> Result<()> {
        description.check_unadapted()?;
        self.check_holdable(&(0..self.sources.len()).collect::<Vec<_>>())
    }

    fn training_rows(&self, source: usize, spec: &DataSpec, schema: &InputSchema) -> Result<Rows> {
        let wanted = schema.routed_by.iter().cloned();
        let weight = schema.source_reducer.weight_column().filter(|name| self.relations.metadata.contains_key(*name));
        let rows = self.rows(source, &wanted.chain(weight.map(str::to_owned)).collect::<Vec<_>>())?;
        let numbers = |name: &String| {
            let number = |cell: &str| match cell.parse() {
                _ if cell.is_empty() => Ok(f64::NAN),
                Ok(number) => Ok(number),
                Err(_) => {
                    let message = format!("the metadata column `{name}` holds `{cell}`");
                    Err(Error::data("not_a_number", message, "Give numbers there."))
                }
            };
            self.metadata(source, name)?.iter().map(number).collect::<Result<Vec<f64>>>()
        };
        Ok(Rows {
            folds: spec.folds.as_ref().map(|name| self.metadata(source, name)).transpose()?,
            times: spec.time.as_ref().map(numbers).transpose()?,
            weights: spec.weight.as_ref().map(numbers).transpose()?,
            ..rows
        })
    }

    fn roles(&self, spec: &DataSpec, schema: &InputSchema) -> Roles {
        let relations = &self.relations;
        let own = [
            (Role::Sample, Some("sample_id")),
            (Role::Group, relations.groups.as_ref().map(|_| "group_id")),
            (Role::TargetId, relations.target_ids.as_ref().map(|_| "target_id")),
            (Role::Origin, relations.origins.as_ref().map(|_| "origin_sample_id")),
            (Role::Folds, spec.folds.as_deref()),
            (Role::Time, spec.time.as_deref()),
            (Role::Weight, spec.weight.as_deref()),
        ];
        let columns = schema.targets.iter().map(|name| (Role::Target, Some(&**name))).chain(own);
        let columns =
            columns.filter_map(|(role, name)| Some(ColumnRole { role, column: name?.into(), inferred: None }));
        Roles {
            columns: columns.collect(),
            features: schema.sources.iter().map(feature_set).collect(),
            ..Roles::default()
        }
    }
}

const HELD: &str = "The features stayed with the host, so rows were not checked for copies. \
    Give copies of one specimen the same sample or group id.";

/// A provider's relations and schema settle these, so a job that names one would be ignored.
fn check_roles(spec: &DataSpec) -> Result<()> {
    let given = [
        ("sample", spec.sample.is_some()),
        ("group", spec.group.is_some()),
        ("target_id", spec.target_id.is_some()),
        ("origin", spec.origin.is_some()),
        ("tags", spec.tags.is_some()),
        ("features", !spec.features.is_empty()),
        ("ignore", !spec.ignore.is_empty()),
    ];
    given.into_iter().find(|role| role.1).map_or(Ok(()), |(name, _)| {
        let hint = "Remove it, and say it in the provider's identity or schema.";
        Err(Error::validation("role_of_provider", format!("`data.{name}` cannot be set for a provider's data"), hint))
    })
}

fn feature_set(source: &SourceSchema) -> FeatureSet {
    let block = &source.blocks[0].columns;
    let (axis, columns) = match block {
        _ if source.array_width.is_some() => (None, Vec::new()),
        Columns::Spectrum { axis, .. } => {
            let end = |pick| axis.iter().copied().reduce(pick);
            (end(f64::min as fn(_, _) -> _).zip(end(f64::max)).map(Into::into), Vec::new())
        }
        Columns::Table { columns } => (None, columns.iter().map(|column| column.name.clone()).collect()),
        Columns::Series { column } => (None, vec![column.clone()]),
    };
    FeatureSet { source: source.name.clone(), count: block.count(), axis, columns, inferred: None }
}

/// Links exact copies, and gives the most that any one source has. A provider declares its specimens, so near ones are not sought.
fn link_copies(sources: &mut [Source], labels: &Rows, classes: bool) -> usize {
    let telling = links::telling(sources);
    let row_of = crate::ids::index(labels.samples.iter());
    let link = |at: usize| {
        let Source { kind, values, rows, .. } = &mut sources[at];
        let by_row = |cells: &Vec<f64>| {
            rows.samples.iter().map(|id| row_of.get(id).map_or(f64::NAN, |&row| cells[row as usize])).collect()
        };
        let targets: Vec<Vec<f64>> = labels.targets.values().map(by_row).collect();
        let outcome = Outcome { columns: &targets.iter().map(Vec::as_slice).collect::<Vec<_>>(), classes };
        [rows.links, _] = links::find(&values.iter_rows().collect::<Vec<_>>(), kind, outcome, None);
        links::count_tied(values.rows(), [&rows.links, &[]])[0]
    };
    telling.into_iter().map(link).max().unwrap_or(0)
}
