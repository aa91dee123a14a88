//! The target columns, wherever they are.

use std::borrow::Cow;

use foldhash::HashMap;

use super::sheet::{Column, Sheet, codes, sorted_names};
use crate::{Error, Labels, Result, Task};

const MOST_CLASSES: usize = 1000;
/// Up to this many different numbers may well be the codes of classes.
const FEW_CLASSES: usize = 10;

pub struct TargetCells {
    /// None without a target.
    pub task: Option<Task>,
    pub classes: Option<Vec<String>>,
    /// Whether the classes read as numbers or flags, but were given as text.
    pub classes_are_text: bool,
    /// By sheet and then by target, the cells of those that the sheet has. A class is its index, and a gap is NaN.
    pub cells: Vec<Vec<Option<Vec<f64>>>>,
}

impl TargetCells {
    pub fn read(sheets: &[Sheet], names: &[String], task: Option<Task>) -> Result<Self> {
        let columns: Vec<Vec<Option<Column>>> =
            sheets.iter().map(|sheet| names.iter().map(|name| sheet.find(name)).collect()).collect::<Result<_>>()?;
        let found = || columns.iter().flatten().flatten();
        let has_classes = found().any(|column| column.has_categories());
        let by_type = if has_classes { Task::Classification } else { Task::Regression };
        let task = (!names.is_empty()).then(|| task.unwrap_or(by_type));
        let mut classes = None;
        if task == Some(Task::Classification) {
            let [name] = names else {
                let hint = "Give one target of classes, or several of numbers.";
                return Err(Error::validation("several_class_targets", "classification takes one target", hint));
            };
            let labels: Vec<Labels> = found().map(|column| column.categories()).collect();
            let names = sorted_names(labels.iter().flat_map(|labels| &labels.names));
            if names.len() > MOST_CLASSES {
                let message = format!("`{name}` has {} classes, over the limit of {MOST_CLASSES}", names.len());
                return Err(Error::data("too_many_classes", message, "If it holds measurements, use a regression."));
            }
            check_spellings(found().zip(&labels))?;
            let rows = labels.iter().map(|labels| labels.iter().filter(|cell| !cell.is_empty()).count()).max();
            let numbers: Option<Vec<f64>> = names.iter().map(|name| name.parse().ok()).collect();
            if let (Some(numbers), Some(rows)) = (numbers, rows) {
                let has_fractions = numbers.iter().any(|number| number.fract() != 0.0);
                if names.len() > FEW_CLASSES && (2 * names.len() > rows || has_fractions && 5 * names.len() > rows) {
                    let message =
                        format!("`{name}` has {} different numbers in {rows} rows, so no classes", names.len());
                    let hint = "Use a regression, such as PLSRegression, or give a column of classes.";
                    return Err(Error::data("too_many_classes", message, hint));
                }
            }
            classes = Some(names);
        }
        let read = |column: &Option<Column>| column.map(|column| values(column, classes.as_deref())).transpose();
        let cells = columns.iter().map(|columns| columns.iter().map(read).collect()).collect::<Result<_>>()?;
        let reads_as_value = |name: &String| name.parse::<f64>().is_ok() || name.parse::<bool>().is_ok();
        let classes_are_text = classes.as_ref().is_some_and(|classes| classes.iter().all(reads_as_value))
            && columns.iter().flatten().flatten().any(|column| column.table.is_typed_as_text(column.at));
        Ok(Self { task, classes, classes_are_text, cells })
    }

    /// A note, if a lone numeric target may hold the codes of classes.
    pub fn doubt(&self, names: &[String]) -> Option<String> {
        let ([name], None) = (names, &self.classes) else { return None };
        let cells = || self.cells.iter().flatten().flatten().flatten().filter(|cell| !cell.is_nan());
        let mut levels = Vec::new();
        for cell in cells() {
            levels.extend(Some(cell).filter(|cell| !levels.contains(cell)));
            if cell.fract() != 0.0 || levels.len() > FEW_CLASSES {
                return None;
            }
        }
        let count = levels.len();
        (count > 1 && cells().count() >= 2 * count).then(|| {
            format!(
                "`{name}` has only {count} whole values, which are predicted as numbers. If they are classes, pass \
                 `--task classification`."
            )
        })
    }

    /// Each target for the rows of one sheet: its own cells, or else what other sheets say of the rows' `samples`.
    pub fn spread(&self, sheet: usize, samples: &[Labels]) -> Vec<Cow<'_, [f64]>> {
        let from_others = |target: usize| {
            let given =
                self.cells.iter().zip(samples).filter_map(|(cells, ids)| Some(ids.iter().zip(cells[target].as_ref()?)));
            let value_of: HashMap<&str, &f64> = given.flatten().filter(|(_, value)| !value.is_nan()).collect();
            samples[sheet].iter().map(|id| value_of.get(id).map_or(f64::NAN, |value| **value)).collect()
        };
        let own = self.cells[sheet].iter().enumerate();
        own.map(|(target, cells)| cells.as_deref().map_or_else(|| Cow::Owned(from_others(target)), Cow::Borrowed))
            .collect()
    }
}

/// Refuses classes that differ only in letter case or spacing.
fn check_spellings<'a>(columns: impl Iterator<Item = (&'a Column<'a>, &'a Labels)>) -> Result<()> {
    let mut first_of = HashMap::default();
    for (column, labels) in columns {
        for class in &labels.names {
            let plain: String = class.to_lowercase().split_whitespace().collect();
            let first = *first_of.entry(plain).or_insert((column, labels, class));
            if first.2 != class {
                let [a, b] = [first, (column, labels, class)].map(|(column, labels, class)| {
                    let row = labels.iter().position(|cell| cell == class).unwrap_or(0);
                    format!("`{class}` ({})", column.table.place(row, None))
                });
                let message = format!("the classes {a} and {b} differ only in letter case or spacing");
                let hint = "Spell them alike, or give them distinct names if they are two classes.";
                return Err(Error::data("similar_classes", message, hint).with("column", column.name()));
            }
        }
    }
    Ok(())
}

/// A target's cells as numbers, or as indices into `classes`.
pub fn values(column: Column, classes: Option<&[String]>) -> Result<Vec<f64>> {
    let Some(classes) = classes else {
        let hint = "If the target holds classes, use a classifier such as PLSDA, or correct the cell.";
        return column.numbers().map_err(|error| if column.is_text() { error.with_hint(hint) } else { error });
    };
    let labels = column.categories();
    let codes = codes(&labels, classes);
    match (0..codes.len()).find(|&row| codes[row].is_nan() && labels.cell(row).is_some()) {
        Some(row) => Err(unseen_class(labels.name_of(row)).at(column.place(row))),
        None => Ok(codes),
    }
}

pub fn unseen_class(class: &str) -> Error {
    let message = format!("the test class `{class}` is not in the training data");
    Error::data("unseen_class", message, "Correct its spelling, or train on some samples of it.").with("class", class)
}

/// Refuses a sample whose rows give different values for a target.
pub fn check_agreement(column: Column, cells: &[f64], samples: &Labels, hint: &str) -> Result<()> {
    let mut first_row = vec![None; samples.names.len()];
    for row in (0..cells.len()).filter(|&row| !cells[row].is_nan()) {
        let first = *first_row[samples.codes[row] as usize].get_or_insert(row);
        if cells[first] != cells[row] {
            let (id, text) = (samples.name_of(row), column.table.text(column.at));
            let [was, is] = [first, row].map(|row| text[row].as_deref().unwrap_or(""));
            let message = format!("the sample `{id}` has the target `{is}` here but `{was}` in an earlier row");
            return Err(Error::data("conflicting_targets", message, hint).at(column.place(row)).with("sample", id));
        }
    }
    Ok(())
}
