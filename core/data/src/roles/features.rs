//! Chooses the features of one source.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::axis::{self, Axis};
use super::names::{self, IdName};
use super::report::{FeatureSet, LeftOut};
use super::select::Choice;
use super::sheet::{Column, Sheet, sorted_names};
use super::specimens::{self, Outcome};
use crate::load::{BlockSchema, ColumnSchema, Columns, SourceSchema, first_gap};
use crate::table::{Kind, axis_value};
use crate::{Error, Result};

/// Each category becomes a column of the dense matrix.
const MOST_CATEGORIES: usize = 1000;
/// The correlation from which a column is the target over again.
const NEAR_COPY: f64 = 0.995;

/// What is known about a source's columns before its features are chosen.
pub struct Known<'a> {
    pub sheet: &'a Sheet<'a>,
    pub has_role: Vec<bool>,
    pub selected: &'a [Choice],
    pub ignored: &'a [Choice],
    pub targets: &'a [String],
    pub outcome: Outcome<'a>,
    /// Whether it is the only source, so that its blocks need not carry its name.
    pub alone: bool,
}

pub struct Chosen {
    pub schema: SourceSchema,
    pub sets: Vec<FeatureSet>,
    pub left_out: Vec<LeftOut>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
enum Why {
    Plainly(&'static str),
    /// A guess from the values, which deserves a note.
    Seemingly(&'static str),
    Stem(String),
    Rough,
}

const COUNTS_ROWS: Why = Why::Seemingly("row numbers");
const COPIES_TARGET: Why = Why::Seemingly("a near copy of the target");

impl Why {
    fn text(&self) -> String {
        match self {
            Self::Plainly(why) | Self::Seemingly(why) => (*why).to_owned(),
            Self::Stem(stem) => format!("shares `{stem}` with the target's name"),
            Self::Rough => "numbered, but not smooth like a spectrum".to_owned(),
        }
    }
}

impl Known<'_> {
    pub fn choose(&self) -> Result<Chosen> {
        let table = self.sheet.table;
        let declared = self.selected.iter().any(|&choice| choice != Choice::No);
        let open = || (0..table.cols()).filter(|&at| !self.has_role[at] || self.selected[at] == Choice::Name);
        let mut axes = axis::find(table, open());
        let mut on_axis = vec![false; table.cols()];
        axes.iter().flat_map(|axis| &axis.points).for_each(|point| on_axis[point.0] = true);

        let mut reasons: Vec<Option<Why>> = vec![None; table.cols()];
        for at in open() {
            reasons[at] = if self.ignored[at] != Choice::No {
                Some(Why::Plainly("ignored"))
            } else if declared {
                (self.selected[at] == Choice::No).then_some(Why::Plainly("not among the declared features"))
            } else {
                (!axes.is_empty() && !on_axis[at]).then_some(Why::Plainly("beside a spectral axis"))
            };
        }
        let mut notes = Vec::new();
        if !declared && axes.is_empty() {
            self.screen(&open().filter(|&at| reasons[at].is_none()).collect::<Vec<_>>(), &mut reasons, &mut notes);
        } else if !declared && !table.is_bare() {
            self.screen_axes(&axes, &mut reasons, &mut notes)?;
        }
        axes.iter_mut().for_each(|axis| axis.points.retain(|point| reasons[point.0].is_none()));
        axes.retain(|axis| !axis.points.is_empty());
        let mut others: Vec<usize> = open().filter(|&at| reasons[at].is_none() && !on_axis[at]).collect();
        if let Some(short) = axis::short(table, &others) {
            axes.push(short);
            others.clear();
        }

        let left_out = self.report(reasons, &mut notes);
        let (sets, blocks): (Vec<_>, Vec<_>) = self.blocks(&axes, others, declared, &mut notes)?.into_iter().unzip();
        if blocks.is_empty() {
            let hint = if self.alone { "" } else { " Pass a table of reference values with `--labels`." };
            let hint = format!("Name them with `--features`; `outfold inspect` shows what is left out.{hint}");
            return Err(Error::data("no_features", format!("{} has no feature columns", table.origin()), hint));
        }
        let array_width = table.is_bare().then(|| table.cols());
        Ok(Chosen {
            schema: SourceSchema { name: self.sheet.name.clone(), array_width, blocks },
            sets,
            left_out,
            notes,
        })
    }

    fn column(&self, at: usize) -> Column<'_> {
        Column { table: self.sheet.table, at }
    }

    /// Gives a reason for each numbered column that is more likely a lab value than a part of a spectrum.
    fn screen_axes(&self, axes: &[Axis], reasons: &mut [Option<Why>], notes: &mut Vec<String>) -> Result<()> {
        let mut rivals = Vec::new();
        for axis in axes {
            for at in axis.strays() {
                reasons[at].get_or_insert(Why::Seemingly("its header stands apart from the spectral axis"));
            }
            let mut prefixes = self.targets.iter().filter_map(|target| axis_value(target));
            if axes.len() > 1 && prefixes.any(|(prefix, _)| prefix == axis.prefix) {
                axis.points.iter().for_each(|point| reasons[point.0] = Some(Why::Stem(axis.prefix.to_owned())));
            }
            let points: Vec<_> = axis.points.iter().copied().filter(|point| reasons[point.0].is_none()).collect();
            rivals.extend((!points.is_empty()).then_some(Axis { prefix: axis.prefix, points }));
        }
        if rivals.len() < 2 {
            return Ok(());
        }
        let mut rough = Vec::new();
        for axis in &rivals {
            rough.extend((axis.roughness(self.sheet.table)? >= axis::SMOOTH).then_some(axis));
        }
        if rough.len() == rivals.len() {
            rough.sort_by_key(|axis| (axis.points.len(), axis.prefix.is_empty()));
            rough.pop();
        }
        for Axis { points, .. } in rough {
            points.iter().for_each(|point| reasons[point.0] = Some(Why::Rough));
            let [first, last] = [0, points.len() - 1].map(|end| self.column(points[end].0).name());
            notes.push(format!(
                "Left out `{first}` to `{last}` ({}). To use them, give `--features` a range for each axis, such as \
                 `{first}:{last}`.",
                Why::Rough.text()
            ));
        }
        Ok(())
    }

    /// Gives a reason for each of these columns, of a table without an axis, that is no safe feature.
    fn screen(&self, columns: &[usize], reasons: &mut [Option<Why>], notes: &mut Vec<String>) {
        let name = |at: usize| self.column(at).name();
        let prefixes: Vec<&str> = self.sheet.table.names().iter().filter_map(|name| names::anonymous(name)).collect();
        let in_family = |at: usize| {
            names::anonymous(name(at))
                .is_some_and(|own| prefixes.iter().filter(|&&other| other == own).nth(1).is_some())
        };
        let stem = |at: usize| {
            let mut targets = self.targets.iter().filter(|_| !in_family(at));
            targets.find_map(|target| names::shared_stem(name(at), target))
        };
        let stems: Vec<Option<String>> = columns.iter().map(|&at| stem(at)).collect();
        let mut found: Vec<Option<Why>> = columns.par_iter().map(|&at| self.fault(self.column(at))).collect();
        // Whoever numbers columns `x1`, `x2` and so on means them as predictors.
        for (fault, &at) in found.iter_mut().zip(columns).filter(|(_, at)| in_family(**at)) {
            if let Some(why) = fault.take_if(|why| [COUNTS_ROWS, COPIES_TARGET].contains(why)) {
                let (name, why) = (name(at), why.text());
                notes.push(format!(
                    "`{name}` is a feature, though it looks like {why}. `--ignore {name}` leaves it out."
                ));
            }
        }
        // A word in most names, as in `soil_ph`, `soil_clay` and `soil_depth`, says what the table is about.
        let sound = || found.iter().zip(&stems).filter(|(fault, _)| fault.is_none()).map(|(_, stem)| stem.as_ref());
        let is_topic = |stem: &&String| {
            let related = sound().filter(|other| other == &Some(*stem)).count();
            let is_all_it_says = self.targets.iter().any(|target| names::says_only(target, stem));
            related > 2 && 3 * related > 2 * sound().count() && !is_all_it_says
        };
        let topic = BTreeSet::from_iter(sound().flatten()).into_iter().find(is_topic).cloned();
        notes.extend(topic.iter().map(|topic| {
            format!(
                "Most columns share `{topic}` with the target's name, and are features. Pass any that measure the \
                 target to `--ignore`."
            )
        }));
        for ((&at, fault), stem) in columns.iter().zip(found).zip(stems) {
            reasons[at] = fault.or(stem.filter(|stem| Some(stem) != topic.as_ref()).map(Why::Stem));
        }
    }

    fn fault(&self, column: Column) -> Option<Why> {
        let name = column.name();
        let labels = (column.kind() == Kind::Text).then(|| column.categories());
        let numbers = column.numbers().unwrap_or_default();
        let is_whole = numbers.iter().all(|value| value.is_nan() || value.fract() == 0.0);
        let plainly = match names::id_name(name) {
            _ if column.kind() == Kind::Empty => Some("empty"),
            Some(IdName::RowLabel) if is_whole && labels.is_none() => Some("row numbers"),
            _ if name.is_empty() => Some("no header"),
            Some(_) if is_whole => Some("an id"),
            _ if names::marks_a_split(name, &sorted_names(labels.iter().flat_map(|labels| &labels.names))) => {
                return Some(Why::Seemingly("marks a split; `--folds` would use it"));
            }
            // Spreadsheets count days from 1900, so that any date since 1927 has five digits.
            _ if names::is_date(name)
                && !numbers.is_empty()
                && numbers.iter().all(|day| day.is_nan() || *day >= 1e4) =>
            {
                return Some(Why::Seemingly("dates"));
            }
            _ if numbers.len() >= 10 && counts_rows(&numbers) => return Some(COUNTS_ROWS),
            _ => None,
        };
        if let Some(why) = plainly {
            return Some(Why::Plainly(why));
        }
        if let Some(labels) = labels.as_ref().filter(|_| column.is_text()) {
            let (count, filled) = (specimens::distinct(labels), specimens::keys(labels).flatten().count());
            if count == filled || (count > 10 && 2 * count > filled) || count > MOST_CATEGORIES {
                return Some(Why::Seemingly("text with too many different values for a category"));
            }
        }
        let copies = |target: &&[f64]| match &labels {
            Some(labels) => self.outcome.classes && recodes(specimens::keys(labels), target),
            None if self.outcome.classes => {
                recodes(numbers.iter().map(|value| (!value.is_nan()).then(|| value.to_bits())), target)
            }
            None => correlation(&numbers, target).abs() >= NEAR_COPY,
        };
        (column.kind() != Kind::Series && self.outcome.columns.iter().any(copies)).then_some(COPIES_TARGET)
    }

    fn report(&self, reasons: Vec<Option<Why>>, notes: &mut Vec<String>) -> Vec<LeftOut> {
        let mut left_out: Vec<LeftOut> = Vec::new();
        for (at, reason) in reasons.into_iter().enumerate().filter_map(|(at, reason)| Some((at, reason?))) {
            let (name, why) = (self.column(at).name().to_owned(), reason.text());
            if matches!(reason, Why::Stem(_) | Why::Seemingly(_)) && notes.len() < 8 {
                notes.push(format!("Left out `{name}` ({why}). Naming it in `--features` makes it a feature."));
            }
            match left_out.iter_mut().find(|left| left.why == why) {
                Some(left) => left.columns.push(name),
                None => left_out.push(LeftOut { source: self.sheet.name.clone(), columns: vec![name], why }),
            }
        }
        left_out
    }

    /// A block for each axis and each series, and one for all other columns.
    fn blocks(
        &self,
        axes: &[Axis],
        others: Vec<usize>,
        declared: bool,
        notes: &mut Vec<String>,
    ) -> Result<Vec<(FeatureSet, BlockSchema)>> {
        let (source, table) = (&self.sheet.name, self.sheet.table);
        let (series, plain): (Vec<usize>, Vec<usize>) =
            others.into_iter().partition(|&at| table.kind(at) == Kind::Series);
        let count = axes.len() + series.len() + usize::from(!plain.is_empty());
        let block = |label: &str, why: &str, columns: Columns, set: (usize, Option<[f64; 2]>, Vec<String>)| {
            let id = match (count, self.alone) {
                (1, _) => source.clone(),
                (_, true) => label.to_owned(),
                (_, false) => format!("{source}.{label}"),
            };
            let inferred = (!declared).then(|| why.to_owned());
            (
                FeatureSet { source: id.clone(), count: set.0, axis: set.1, columns: set.2, inferred },
                BlockSchema { id, columns },
            )
        };
        let mut blocks = Vec::new();
        for axis in axes {
            let (points, prefix) = (axis.ascending(table)?, axis.prefix.to_owned());
            let spectrum = Columns::Spectrum { prefix, axis: axis.points.iter().map(|point| point.1).collect() };
            if table.is_bare() {
                let columns: Vec<usize> = points.iter().map(|point| point.0).collect();
                let has_gaps = first_gap(&*table.matrix(&columns, None)?).is_some();
                if has_gaps {
                    notes.push(format!("The array `{source}` has gaps, which are imputed inside each fold."));
                }
                let columns = if has_gaps { self.table_of(&columns)? } else { spectrum };
                blocks.push(block("", "a bare array", columns, (points.len(), None, Vec::new())));
                continue;
            }
            let label =
                Some(axis.prefix.trim_matches(|c: char| !c.is_alphanumeric())).filter(|label| !label.is_empty());
            let ends = [points[0].1, points[points.len() - 1].1];
            let made =
                block(label.unwrap_or("spectrum"), "a spectral axis", spectrum, (points.len(), Some(ends), Vec::new()));
            notes.extend(axis::uneven_steps(&points).map(|(least, greatest)| {
                format!(
                    "The axis of `{}` is uneven, with steps from {} to {}. Smoothing and derivatives treat its columns \
                     as evenly spaced.",
                    made.1.id, least as f32, greatest as f32
                )
            }));
            blocks.push(made);
        }
        for column in series.into_iter().map(|at| self.column(at)) {
            if !declared {
                refuse_cut_spectrum(column)?;
            }
            let name = column.name();
            let columns = Columns::Series { column: name.to_owned() };
            blocks.push(block(name, "a series in each row", columns, (1, None, vec![name.to_owned()])));
        }
        if !plain.is_empty() {
            let names = plain.iter().map(|&at| self.column(at).name().to_owned()).collect();
            blocks.push(block("table", "columns with no role", self.table_of(&plain)?, (plain.len(), None, names)));
        }
        Ok(blocks)
    }

    fn table_of(&self, columns: &[usize]) -> Result<Columns> {
        let describe = |&at: &usize| {
            let column = self.column(at);
            let categories = column.has_categories().then(|| sorted_names(&column.categories().names));
            if let Some(count) = categories.as_ref().map(Vec::len).filter(|&count| count > MOST_CATEGORIES) {
                let message =
                    format!("`{}` has {count} categories, over the limit of {MOST_CATEGORIES}", column.name());
                return Err(Error::data("too_many_categories", message, "Leave it out of the features."));
            }
            Ok(ColumnSchema { name: column.name().to_owned(), categories })
        };
        Ok(Columns::Table { columns: columns.iter().map(describe).collect::<Result<_>>()? })
    }
}

/// Whether the values are 0 or 1 and the whole numbers after it, each once, in any order.
pub fn counts_rows(values: &[f64]) -> bool {
    let first = values.iter().copied().fold(f64::INFINITY, f64::min);
    let mut seen = vec![false; values.len()];
    let mut is_new =
        |value: f64| seen.get_mut((value - first) as usize).is_some_and(|seen| !std::mem::replace(seen, true));
    (first == 0.0 || first == 1.0) && values.iter().all(|&value| value.fract() == 0.0 && is_new(value))
}

/// Pearson's, over the rows that have both. Zero if they are too few to tell.
fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let pairs = || a.iter().zip(b).filter(|(a, b)| !a.is_nan() && !b.is_nan());
    let (count, sum_a, sum_b) = pairs().fold((0.0, 0.0, 0.0), |sums, (a, b)| (sums.0 + 1.0, sums.1 + a, sums.2 + b));
    let centred = pairs().map(|(a, b)| (a - sum_a / count, b - sum_b / count));
    let (aa, bb, ab) = centred.fold((0.0, 0.0, 0.0), |sums, (a, b)| (sums.0 + a * a, sums.1 + b * b, sums.2 + a * b));
    if count < 8.0 { 0.0 } else { ab / (aa.sqrt() * bb.sqrt()) }
}

/// Whether the keys are the classes under other names, in all but one row of a hundred.
fn recodes(keys: impl Iterator<Item = Option<u64>>, classes: &[f64]) -> bool {
    let mut pairs: Vec<(u64, u64)> = keys
        .zip(classes)
        .filter(|(_, class)| !class.is_nan())
        .filter_map(|(key, class)| Some((key?, class.to_bits())))
        .collect();
    pairs.sort_unstable();
    let mut matched = Vec::new();
    let mut agreeing = 0;
    for with_key in pairs.chunk_by(|a, b| a.0 == b.0) {
        let commonest = with_key.chunk_by(|a, b| a.1 == b.1).max_by_key(|run| run.len()).unwrap_or(with_key);
        if matched.contains(&commonest[0].1) {
            return false;
        }
        matched.push(commonest[0].1);
        agreeing += commonest.len();
    }
    matched.len() >= 2 && pairs.len() >= 8 && 100 * agreeing >= 99 * pairs.len()
}

/// Long lists that nearly all have one length are spectra, of which the others were cut short or run together.
fn refuse_cut_spectrum(column: Column) -> Result<()> {
    let lists = column.table.series(column.at)?;
    let mut lengths: Vec<usize> = lists.iter().map(Vec::len).collect();
    lengths.sort_unstable();
    let usual = lengths.get(lengths.len() / 2).copied().unwrap_or(0);
    let odd: Vec<usize> = (0..lists.len()).filter(|&row| lists[row].len() != usual).collect();
    let Some(&row) = odd.first().filter(|_| usual >= 16 && 10 * odd.len() <= lists.len()) else { return Ok(()) };
    let message = format!("the list has {} values, where nearly all have {usual}", lists[row].len());
    let hint = format!("Mend or remove the row. If lengths may differ, pass `--features {}`.", column.name());
    Err(Error::data("ragged_spectrum", message, hint).at(column.place(row)).with("column", column.name()))
}
