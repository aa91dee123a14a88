//! Settles the role of every column: as declared, and otherwise by the safest reading of the tables.

pub(crate) mod absent;
mod adopt;
pub(crate) mod axis;
pub(crate) mod copies;
pub(crate) mod features;
pub(crate) mod join;
pub(crate) mod names;
pub(crate) mod report;
mod select;
pub(crate) mod sheet;
pub(crate) mod specimens;
pub(crate) mod targets;

pub use report::{ColumnRole, FeatureSet, LeftOut, Role, Roles};

use crate::load::{Columns, InputSchema, SourceSchema};
use crate::{DataSpec, Error, Inputs, Labels, Result, Table};
use select::Choice;
use sheet::{Column, Sheet};
use specimens::Outcome;
use targets::TargetCells;

/// The tables with every role settled, before their features are read.
pub(crate) struct Layout<'a> {
    pub inputs: &'a Inputs,
    /// The sources, and then the labels table if it joins by id.
    pub sheets: Vec<Sheet<'a>>,
    /// For each sheet.
    pub samples: Vec<Labels>,
    pub targets: TargetCells,
    pub schema: InputSchema,
    pub roles: Roles,
    pub notes: Vec<String>,
}

impl<'a> Layout<'a> {
    pub fn new(inputs: &'a Inputs, spec: &DataSpec, routed_by: &[String]) -> Result<Self> {
        let spec = &DataSpec { target: target_names(inputs, spec), ..spec.clone() };
        let (sheets, key) = join::arrange(inputs, spec)?;
        let n_sources = inputs.sources.len();
        let tables: Vec<&Table> = sheets.iter().flat_map(Sheet::tables).collect();
        let mut notes: Vec<String> = tables.iter().flat_map(|table| table.notes()).cloned().collect();
        let mut roles = Roles { columns: declared(spec, &sheets)?, ..Roles::default() };
        roles.columns.extend(key);
        let names: Vec<String> =
            roles.columns.iter().filter(|found| found.role == Role::Target).map(|found| found.column.clone()).collect();
        for name in routed_by {
            refuse_target(&names, &spelling("metadata", name, &sheets)?, "a column that the pipeline routes by")?;
        }
        let targets = TargetCells::read(&sheets, &names, spec.task)?;
        roles.task = targets.task;
        notes.extend(targets.doubt(&names).filter(|_| spec.task.is_none()));

        let named: Vec<(&str, &Table)> = sheets.iter().map(|sheet| (sheet.name.as_str(), sheet.table)).collect();
        let selected = select::select("features", &spec.features, &named[..n_sources])?;
        let beside = sheets[0].beside.map(|table| ("labels", table));
        let ignored = select::select("ignore", &spec.ignore, &named.iter().copied().chain(beside).collect::<Vec<_>>())?;
        let ignored_in = |sheet: usize, table: &Table| {
            &ignored[if std::ptr::eq(table, sheets[sheet].table) { sheet } else { sheets.len() }]
        };

        // One table may still reveal its samples. Several have been joined on them already.
        let read_samples = |roles: &Roles| -> Result<Vec<Labels>> {
            sheets.iter().map(|sheet| sheet.samples(roles.column(Role::Sample))).collect()
        };
        let mut samples = if roles.of(Role::Sample).is_some() { read_samples(&roles)? } else { Vec::new() };
        // Arrays hold no ids, and all have the same table beside them.
        for (at, sheet) in sheets.iter().enumerate().filter(|(at, sheet)| *at == 0 || sheet.beside.is_none()) {
            let cells = targets.spread(at, &samples);
            let columns: Vec<&[f64]> = cells.iter().map(|cells| &cells[..]).collect();
            let outcome = Outcome { columns: &columns, classes: targets.classes.is_some() };
            let mut ids = Vec::new();
            for table in sheet.tables() {
                let taken = with_roles(table, &roles)?;
                let open = (0..table.cols()).filter(|&col| !taken[col] && ignored_in(at, table)[col] == Choice::No);
                ids.extend(adopt::evident_ids(table, open.collect(), outcome));
            }
            // A category may settle the class without being an id, and naming it as a feature says so.
            let is_named = |name: &String| {
                let mut choices = selected.get(at).into_iter().flatten().zip(sheet.table.names());
                choices.any(|(&choice, column)| choice == Choice::Name && column == name)
            };
            ids.retain(|id| id.named.is_some() || !outcome.classes || !is_named(&id.name));
            let groups = roles.column(Role::Group).map(|name| sheet.find(name)).transpose()?.flatten().map(Column::ids);
            adopt::adopt(ids, adopt::Given { samples: samples.get(at), groups }, spec, &mut roles, &mut notes);
        }
        if samples.is_empty() {
            samples = read_samples(&roles)?;
        }
        roles.columns.sort_by_key(|found| found.role as u8);

        let mut sources = Vec::new();
        for (at, sheet) in sheets[..n_sources].iter().enumerate() {
            for name in sheet.table.names().iter().zip(&selected[at]).filter(|(_, choice)| **choice == Choice::Name) {
                refuse_target(&names, name.0, "a feature")?;
            }
            let cells = targets.spread(at, &samples);
            let columns: Vec<&[f64]> = cells.iter().map(|cells| &cells[..]).collect();
            let known = features::Known {
                sheet,
                has_role: with_roles(sheet.table, &roles)?,
                selected: &selected[at],
                ignored: &ignored[at],
                targets: &names,
                outcome: Outcome { columns: &columns, classes: targets.classes.is_some() },
                alone: n_sources == 1,
            };
            let chosen = known.choose()?;
            sources.push(chosen.schema);
            roles.features.extend(chosen.sets);
            roles.left_out.extend(chosen.left_out);
            notes.extend(chosen.notes);
        }
        if let Some(table) = inputs.labels.as_deref() {
            let taken = with_roles(table, &roles)?;
            let columns: Vec<String> =
                (0..table.cols()).filter(|&at| !taken[at]).map(|at| table.names()[at].clone()).collect();
            let left = LeftOut { source: "labels".to_owned(), columns, why: "labels are never features".to_owned() };
            roles.left_out.extend(Some(left).filter(|left| !left.columns.is_empty()));
        }

        refuse_lab_sheet(inputs, &sheets, &targets, &sources, &selected)?;
        let schema = InputSchema {
            sources,
            sample: roles.column(Role::Sample).map(str::to_owned),
            routed_by: std::collections::BTreeSet::from_iter(routed_by.iter().cloned()).into_iter().collect(),
            tags: roles.column(Role::Tags).map(str::to_owned),
            alignment: spec.alignment.unwrap_or_default(),
            source_reducer: spec.source_reducer.clone().unwrap_or_default(),
            targets: names,
            classes: targets.classes.clone(),
            classes_are_text: targets.classes_are_text,
        };
        Ok(Self { inputs, sheets, samples, targets, schema, roles, notes })
    }
}

/// The declared targets, with `a,b` as two unless a column has that whole name.
fn target_names(inputs: &Inputs, spec: &DataSpec) -> Vec<String> {
    let tables = || inputs.sources.iter().map(|source| &source.table).chain(&inputs.labels);
    let split = |name: &String| {
        let is_whole = !name.contains(',') || tables().any(|table| names::find(table.names(), name) != Ok(None));
        if is_whole { vec![name.clone()] } else { name.split(',').map(|part| part.trim().to_owned()).collect() }
    };
    spec.target.iter().flat_map(split).collect()
}

/// Beside spectra, an unnamed plain table that holds the target is likely a sheet of lab values, which would leak.
fn refuse_lab_sheet(
    inputs: &Inputs,
    sheets: &[Sheet],
    targets: &TargetCells,
    sources: &[SourceSchema],
    selected: &[Vec<Choice>],
) -> Result<()> {
    let is_plain = |at: usize| sources[at].blocks.iter().all(|block| matches!(block.columns, Columns::Table { .. }));
    let is_doubtful = |&at: &usize| {
        let is_asked_for = inputs.sources[at].name.is_some() || selected[at].iter().any(|&choice| choice != Choice::No);
        is_plain(at) && !is_asked_for && targets.cells[at].iter().any(Option::is_some)
    };
    let Some(at) = (0..sources.len()).find(is_doubtful).filter(|_| !(0..sources.len()).all(is_plain)) else {
        return Ok(());
    };
    let origin = sheets[at].table.origin();
    let message = format!("{origin} holds the target and no spectrum, so its other columns may be lab values too");
    let hint = format!("Pass it with `--labels`, or as `{}={origin}` to use its columns as features.", sheets[at].name);
    Err(Error::data("labels_as_source", message, hint))
}

/// The name as the first table that has the column spells it.
fn spelling(role: &str, name: &str, sheets: &[Sheet]) -> Result<String> {
    for sheet in sheets {
        if let Some(column) = sheet.find(name)? {
            return Ok(column.name().to_owned());
        }
    }
    Err(absent::unknown_column(role, name, sheets.iter().flat_map(Sheet::tables)))
}

fn declared(spec: &DataSpec, sheets: &[Sheet]) -> Result<Vec<ColumnRole>> {
    let others = [
        (Role::Sample, &spec.sample),
        (Role::Group, &spec.group),
        (Role::TargetId, &spec.target_id),
        (Role::Origin, &spec.origin),
        (Role::Folds, &spec.folds),
        (Role::Time, &spec.time),
        (Role::Weight, &spec.weight),
        (Role::Tags, &spec.tags),
    ];
    let others = others.into_iter().filter_map(|(role, name)| Some((role, name.as_ref()?)));
    let (mut columns, mut targets) = (Vec::new(), Vec::new());
    for (role, name) in spec.target.iter().map(|name| (Role::Target, name)).chain(others) {
        let column = spelling(role.name(), name, sheets)?;
        refuse_target(&targets, &column, &format!("given again as `{}`", role.name()))?;
        targets.extend((role == Role::Target).then(|| column.clone()));
        columns.push(ColumnRole { role, column, inferred: None });
    }
    Ok(columns)
}

fn refuse_target(targets: &[String], column: &str, what: &str) -> Result<()> {
    if !targets.iter().any(|target| target == column) {
        return Ok(());
    }
    let message = format!("`{column}` is a target, so it cannot also be {what}");
    Err(Error::validation("target_reused", message, "Use another column.").with("column", column))
}

/// Which of a table's columns have a role.
fn with_roles(table: &Table, roles: &Roles) -> Result<Vec<bool>> {
    let mut taken = vec![false; table.cols()];
    for role in &roles.columns {
        if let Some(at) = names::find(table.names(), &role.column)? {
            taken[at] = true;
        }
    }
    Ok(taken)
}
