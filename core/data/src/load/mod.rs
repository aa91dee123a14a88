//! From a user's tables to the dataset of a run or of a prediction.

mod blocks;
mod held_out;
mod links;
mod locate;
mod new_data;
mod provided;
mod rows;
mod schema;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use blocks::first_gap;
pub use new_data::{declared_samples, load_new};
pub use provided::{Described, Outline, Provided, ProvidedData};
pub use schema::{BlockSchema, ColumnSchema, Columns, InputSchema, SourceSchema};

use crate::assemble::{FusionOptions, Parts, Rows, SampleOrder, Source};
use crate::roles::sheet::Sheet;
use crate::roles::specimens::Outcome;
use crate::roles::{Layout, Role, Roles, join, targets};
use crate::{AdapterPlan, Allowance, Assembled, DataSpec, Dataset, Envelope, Error, Result, Table, Targets};
use held_out::HeldOut;

/// A table of features. Without a name, it is called after its file.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: Option<String>,
    pub table: Arc<Table>,
}

#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub sources: Vec<Input>,
    /// Targets and other role columns, joined by sample id. Beside a lone source with which it shares no sample
    /// column, or beside bare arrays, it goes row for row, unless either is a file.
    pub labels: Option<Arc<Table>>,
    /// Held-out rows of the same sources.
    pub test: Vec<Input>,
    /// A host's data, in place of all tables.
    pub provided: Option<Arc<Provided>>,
}

#[derive(Clone, Debug)]
pub struct Loaded {
    pub dataset: Dataset,
    /// It has the training data's classes, and shares no unit with it.
    pub test: Option<Dataset>,
    pub adapters: AdapterPlan,
    pub schema: InputSchema,
    pub roles: Roles,
    pub envelope: Envelope,
    /// The samples in the order to show them: by id, or as in the input where ids are row numbers.
    pub listing: Vec<u32>,
    pub notes: Vec<String>,
    pub allowed: Vec<Allowance>,
}

#[derive(Clone, Debug)]
pub struct NewData {
    pub dataset: Dataset,
    /// The samples in the order of the input.
    pub listing: Vec<u32>,
    /// The column that named the samples.
    pub sample: Option<String>,
    pub notes: Vec<String>,
}

/// Which kinds of copies share a unit.
#[derive(Clone, Copy)]
struct Linking {
    exact: bool,
    near: bool,
}

/// Reads training data, and test data if there is any. `routed_by` names the columns wanted as [`crate::Cohort::metadata`].
pub fn load(inputs: &Inputs, spec: &DataSpec, routed_by: &[String]) -> Result<Loaded> {
    if spec.target.is_empty() {
        return Err(no_target());
    }
    load_layout(&Layout::new(inputs, spec, routed_by)?, &inputs.test, spec)
}

fn no_target() -> Error {
    let hint = "Name the column to predict, with `--target` or as `data.target` in the pipeline.";
    Error::validation("no_target", "no target is given", hint)
}

pub(crate) fn load_layout(layout: &Layout, test: &[Input], spec: &DataSpec) -> Result<Loaded> {
    let (mut schema, mut roles, mut notes) = (layout.schema.clone(), layout.roles.clone(), layout.notes.clone());
    let exact = !spec.allow.contains(&Allowance::SplitCopies);
    // An inferred id that hardly repeats may number scans, so it does not settle which rows are one specimen.
    let ids = &layout.samples[0];
    let is_inferred = |role| roles.of(role).is_some_and(|found| found.inferred.is_some());
    let knows_specimens = spec.sample.is_some()
        || is_inferred(Role::Group)
        || is_inferred(Role::Specimen)
        || 10 * ids.names.len() <= 9 * ids.codes.len();
    let linking = Linking { exact, near: exact && !knows_specimens };
    let held_out = (!test.is_empty()).then(|| HeldOut::new(test, &schema, ids)).transpose()?;

    let mut all_rows = (0..layout.sheets.len()).map(|at| training_rows(layout, at)).collect::<Result<Vec<_>>>()?;
    let labels = all_rows.split_off(schema.sources.len()).pop();
    let mut sources = read_sources(&schema, &layout.sheets, all_rows, &[], &mut notes)?;
    if linking.exact {
        [roles.copies, roles.near_copies] = link_copies(layout, &mut sources, linking);
        notes.extend(copy_notes(&roles));
    }
    // The labels of test samples are not unmatched.
    let test_ids = held_out.as_ref().map(HeldOut::ids).unwrap_or_default();
    let trained = || layout.samples[..schema.sources.len()].iter().flat_map(|samples| &samples.names);
    let trained: foldhash::HashSet<&str> = trained().map(String::as_str).filter(|id| test_ids.contains(id)).collect();
    let parts = Parts {
        sources,
        labels: labels
            .as_ref()
            .map(|rows| rows::filter_labels(rows, |id| !test_ids.contains(id) || trained.contains(id))),
        targets: schema.targets.clone(),
        classes: schema.classes.clone(),
        order: if schema.sample.is_some() { SampleOrder::ById } else { SampleOrder::ByContent },
    };
    let training = assemble(&parts, &schema).map_err(|error| explain(error, layout))?;
    refuse_degenerate(&training.dataset, &roles)?;
    notes.extend(training.notes);
    roles.unmatched = training.unmatched.into_iter().map(|table| (table.table, table.ids)).collect();
    roles.unlabelled = training.unlabelled;
    let dataset = training.dataset;
    let classes = dataset.targets.as_ref().and_then(|targets| targets.classes.clone());

    let mut test = None;
    if let Some(held_out) = &held_out {
        let mut test_notes = Vec::new();
        let labels = layout.sheets.last().zip(labels.as_ref());
        let test_parts = held_out.parts(&schema, &roles, labels, &mut test_notes)?;
        let mut assembled = assemble(&test_parts, &schema).map_err(|error| error.at("test data"))?;
        held_out::adopt_classes(&mut assembled.dataset, classes.as_deref())?;
        held_out.check_specimens(layout, [&dataset, &assembled.dataset])?;
        held_out.check_apart([&dataset, &assembled.dataset], &parts.sources, &roles, linking)?;
        notes.extend(test_notes.into_iter().chain(assembled.notes).map(|note| format!("Test data: {note}")));
        test = Some(assembled.dataset);
    }

    let mut listing: Vec<u32> = (0..dataset.cohort.n_samples() as u32).collect();
    if schema.sample.is_none() {
        listing.sort_by_cached_key(|&sample| training.input_rows[dataset.cohort.row_starts[sample as usize] as usize]);
    }
    schema.classes = classes;
    let allowed = BTreeSet::from_iter(spec.allow.iter().copied()).into_iter().collect();
    let (adapters, envelope) = (training.adapters, training.envelope);
    Ok(Loaded { dataset, test, adapters, schema, roles, envelope, listing, notes, allowed })
}

/// Reads a model's training data again. Its sources take the names and the order that they had then.
pub fn load_again(schema: &InputSchema, inputs: &Inputs, spec: &DataSpec) -> Result<Loaded> {
    let given = Sheet::of_inputs(&inputs.sources)?;
    let as_then = |(sheet, source): (Sheet, &SourceSchema)| {
        let at = given.iter().position(|other| other.name == sheet.name).expect("it is one of the inputs");
        Input { name: Some(source.name.clone()), table: inputs.sources[at].table.clone() }
    };
    let sources = locate::sources(schema, &inputs.sources)?.into_iter().zip(&schema.sources).map(as_then).collect();
    load(&Inputs { sources, ..inputs.clone() }, spec, &schema.routed_by)
}

fn assemble(parts: &Parts, schema: &InputSchema) -> Result<Assembled> {
    let paired = schema.sources.first().map_or(0, |source| source.blocks.len().saturating_sub(1));
    crate::assemble(
        parts,
        &FusionOptions { paired, alignment: schema.alignment, reducer: schema.source_reducer.clone() },
    )
}

fn training_rows(layout: &Layout, at: usize) -> Result<Rows> {
    let Layout { schema, roles, .. } = layout;
    let sheet = &layout.sheets[at];
    let mut rows = rows::routed(sheet, layout.samples[at].clone(), schema)?;
    rows::add_units(&mut rows, sheet, roles, at == 0)?;
    rows::add_training(&mut rows, sheet, roles)?;
    if let Some(origin) = roles.column(Role::Origin).filter(|_| at == 0) {
        sheet.require("origin", origin)?;
    }
    for (name, cells) in schema.targets.iter().zip(&layout.targets.cells[at]) {
        let (Some(cells), Some(column)) = (cells, sheet.find(name)?) else { continue };
        if let Some(sample) = &schema.sample {
            let hint = match layout.sheets.len() {
                1 => format!("If the target varies within one, pass `--group {sample}` in place of `--sample`."),
                _ => "Keep one value for each sample: remove the wrong row, or give their mean.".to_owned(),
            };
            targets::check_agreement(column, cells, &rows.samples, &hint)?;
        }
        rows.targets.insert(name.clone(), cells.clone());
    }
    Ok(rows)
}

/// Every block of every source, with the rows of its sheet. `others` names the columns that are no features.
fn read_sources(
    schema: &InputSchema,
    sheets: &[Sheet],
    all_rows: Vec<Rows>,
    others: &[&str],
    notes: &mut Vec<String>,
) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for ((source, sheet), rows) in schema.sources.iter().zip(sheets).zip(all_rows) {
        let blocks = blocks::read(source, sheet.table, others, notes)?;
        let copies = std::iter::repeat_n(rows, blocks.len());
        sources.extend(blocks.into_iter().zip(copies).map(|(block, rows)| Source { rows, ..block }));
    }
    sources.iter_mut().skip(1).for_each(|source| source.rows.origins = None);
    Ok(sources)
}

/// Links the copied rows of the sources. Gives the most exact and near copies that any one block has.
fn link_copies(layout: &Layout, sources: &mut [Source], linking: Linking) -> [usize; 2] {
    let blocks = layout.schema.sources.iter().enumerate();
    let sheet_of: Vec<usize> = blocks.flat_map(|(at, source)| source.blocks.iter().map(move |_| at)).collect();
    let mut most = [0; 2];
    for at in links::telling(sources) {
        let Source { kind, values, rows, .. } = &mut sources[at];
        let targets = layout.targets.spread(sheet_of[at], &layout.samples);
        let columns: Vec<&[f64]> = targets.iter().map(|target| &target[..]).collect();
        let outcome = Outcome { columns: &columns, classes: layout.schema.classes.is_some() };
        let together = linking.near.then(|| &rows.groups.as_ref().unwrap_or(&rows.samples).codes[..]);
        let [exact, near] = links::find(&values.iter_rows().collect::<Vec<_>>(), kind, outcome, together);
        let counts = links::count_tied(values.rows(), [&exact, &near]);
        most = [0, 1].map(|kind| most[kind].max(counts[kind]));
        rows.links = [exact, near].concat();
    }
    most
}

fn copy_notes(roles: &Roles) -> impl Iterator<Item = String> {
    let kinds =
        [(roles.copies, "copies of other rows"), (roles.near_copies, "near copies of rows with the same target")];
    kinds.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| {
        format!("Rows that are {what} ({count}) stay in the same fold as those. `--allow split_copies` turns this off.")
    })
}

/// Adds what only the tables and their roles show to a refusal from assembling them.
fn explain(error: Error, layout: &Layout) -> Error {
    let blamed: &[Role] = match error.code.as_str() {
        "folds_split_sample" => &[Role::Sample],
        "folds_split_unit" => &[Role::Group, Role::Specimen],
        "empty_alignment" | "no_labelled_samples" => {
            let mismatch = join::mismatch(layout.inputs, &layout.sheets, &layout.samples);
            return mismatch.map(|(message, hint)| Error::data(&error.code, message, hint)).unwrap_or(error);
        }
        _ => return error,
    };
    let mut inferred = layout.roles.columns.iter().filter(|found| found.inferred.is_some());
    let Some(found) = inferred.find(|found| blamed.contains(&found.role)) else { return error };
    let (hint, column, role) = (&error.remediation_hint, &found.column, found.role.name());
    let hint = format!("{hint} `{column}` was inferred to be the {role}; if it is no id, pass `--ignore {column}`.");
    error.with_hint(hint)
}

/// Refuses a single class, and groups that inferred ties have chained into a single unit.
fn refuse_degenerate(dataset: &Dataset, roles: &Roles) -> Result<()> {
    if let Some(Targets { names, classes: Some(classes), .. }) = &dataset.targets
        && let [only] = &classes[..]
    {
        let message = format!("every sample has the class `{only}` in `{}`, so there is nothing to learn", names[0]);
        return Err(Error::data("one_class", message, "Give samples of two classes or more."));
    }
    let whole = roles.of(Role::Group).or(roles.of(Role::Sample)).filter(|_| dataset.cohort.n_units() == 1);
    let Some((role, group)) = whole.map(|found| (found.role, &found.column)) else { return Ok(()) };
    let (ties, hint) = match roles.column(Role::Specimen) {
        Some(id) => (
            format!("share a `{id}`"),
            format!(
                "Pass `--group {id}` in place of `--{} {group}` to predict new specimens, or add `--ignore {id}` to \
                 test on known specimens in another `{group}`.",
                role.name()
            ),
        ),
        None if role == Role::Group && roles.copies + roles.near_copies > 0 => (
            "are copies or near copies".to_owned(),
            "Leave out `--group` to predict new specimens, or add `--allow split_copies` to test on known ones."
                .to_owned(),
        ),
        None => return Ok(()),
    };
    let message = format!("rows that {ties} link every `{group}` to the others, so no fold can keep both whole");
    Err(Error::data("one_unit", message, hint))
}
