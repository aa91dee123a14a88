//! Delimited text, parsed in parallel straight into a table's matrices.

use std::collections::BTreeMap;
use std::io::Read;

use rayon::prelude::*;

use super::builder::{BLOCK, Builder, CELLS_PER_TASK, Findings};
use super::layout::{self, HEAD, Layout, Row, TAIL};
use super::number::{self, Mark};
use super::records::{Dialect, Record, Window};
use super::{Kind, Numbering, Spill, Table, axis, check_size, excerpt};
use crate::{Error, Result};

/// What is known about text that renders a sheet, with tabs between its cells.
#[derive(Clone, Copy)]
pub struct Sheet {
    /// The decimal mark that its text cells prove. Typed numbers are rendered with it, or else with a point.
    pub mark: Option<Mark>,
}

/// Reads text of about `size` bytes.
pub fn read(
    origin: &str,
    mut source: impl Read + Send,
    size: u64,
    sheet: Option<Sheet>,
    mut spill: Option<Spill>,
) -> Result<Table> {
    let mut window = Window::new();
    window.extend(&mut source, origin)?;
    let dialect = loop {
        let known = sheet.map(|_| b'\t').or_else(|| layout::stated_delimiter(&window.bytes));
        let delimiter = known.unwrap_or_else(|| layout::find_delimiter(&mut window));
        let dialect = Dialect { delimiter, is_sheet: sheet.is_some() };
        window.split(dialect, usize::MAX, origin)?;
        if let Some(longest) = window.records.iter().take(HEAD).max_by_key(|record| record.range.len()) {
            check_size(origin, 0, dialect.fields(window.of(longest)).count())?;
        }
        if window.is_last || window.records.len() > 2 * TAIL {
            break dialect;
        }
        window.extend(&mut source, origin)?;
    };

    let layout = Layout::find(&window, dialect, origin)?;
    let in_block = axis::wide_block(&layout.names, |col| layout.numeric.get(col) != Some(&false));
    let mut builder = Builder::new(origin, layout.names.clone(), &in_block)?;
    builder.trusts_points = sheet.is_none_or(|sheet| sheet.mark == Some(Mark::Point));
    builder.lone_point_is_decimal = dialect.delimiter != b';';
    let mut proved = Findings::default();
    layout.marks.iter().for_each(|&(col, mark)| proved.prove(col, mark));
    builder.record(&proved);
    let parser = Parser {
        origin,
        dialect,
        slots: builder.columns.iter().map(|column| (column.store, column.slot)).collect(),
        required: layout.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1),
        assumed: sheet.map_or(layout.decimal_mark, |sheet| sheet.mark.or(Some(Mark::Point))),
    };

    let mut skipped = Skipped { dialect, lines: BTreeMap::new() };
    let titles = &window.records[usize::from(layout::stated_delimiter(&window.bytes).is_some())..layout.header];
    skipped.add("text above the header", &window, titles);
    skipped.add("units", &window, &window.records[layout.header + 1..layout.data]);
    let header = window.of(&window.records[layout.header]).to_vec();
    // A guess that is a little high costs nothing.
    let expected_rows = (size as f64 / window.bytes.len() as f64 * 1.1 * window.records.len() as f64) as usize;
    window.records.drain(..layout.data);

    let (mut lines, mut next) = (Vec::new(), Window::new());
    loop {
        let mut records = std::mem::take(&mut window.records);
        // The last records wait for the next window, as they may turn out to be the footer.
        let held = records.split_off(records.len().saturating_sub(if window.is_last { 0 } else { TAIL + 1 }));
        records.retain(|record| {
            let bytes = window.of(record);
            let is_comment = matches!(bytes, [b'#' | b'/', ..] | [b'"', b'#', ..])
                && Row::new(dialect, bytes).is_comment(parser.required);
            let role = is_comment
                .then_some("a comment")
                .or((bytes == header && parser.required > 1).then_some("a repeat of the header"));
            role.inspect(|role| skipped.add(role, &window, std::slice::from_ref(record))).is_none()
        });
        if window.is_last {
            let footer =
                records.split_off(records.len() - layout::footer_len(&window, &records, dialect, parser.required));
            skipped.add("totals or remarks below the data", &window, &footer);
        }
        lines.extend(records.iter().map(|record| record.line));
        let expected_rows = if window.is_last { records.len() } else { Spill::room(&spill, &builder, expected_rows) };
        if window.is_last {
            parser.append(&mut builder, &window, &records, expected_rows)?;
            break;
        }
        let read_on = || {
            next.resume(&window, held.first().unwrap_or(&window.rest));
            next.extend(&mut source, origin)?;
            next.split(dialect, usize::MAX, origin)
        };
        let (parsed, read) = rayon::join(|| parser.append(&mut builder, &window, &records, expected_rows), read_on);
        parsed.and(read)?;
        std::mem::swap(&mut window, &mut next);
        if let Some(spill) = spill.as_mut().filter(|spill| spill.is_due(&builder)) {
            (spill.take)(finish(&mut builder, dialect, std::mem::take(&mut lines)))?;
        }
    }

    builder.notes = skipped.notes(origin);
    if layout.has_row_names {
        builder
            .notes
            .push(format!("{origin}: the header is one cell short, so the first column was read as row names."));
    }
    Ok(finish(&mut builder, dialect, lines))
}

fn finish(builder: &mut Builder, dialect: Dialect, lines: Vec<u32>) -> Table {
    builder.numbering = Numbering::Listed(dialect.word(), lines);
    let mut table = builder.finish();
    let columns = table.names.drain(..).zip(table.columns.drain(..));
    (table.names, table.columns) =
        columns.filter(|(name, column)| !name.is_empty() || column.kind != Kind::Empty).unzip();
    table
}

/// The lines that are not data, by what they were taken for, with the start of the first.
struct Skipped {
    dialect: Dialect,
    lines: BTreeMap<&'static str, (Vec<u32>, String)>,
}

impl Skipped {
    fn add(&mut self, role: &'static str, window: &Window, records: &[Record]) {
        for record in records {
            let start = || excerpt(Row::new(self.dialect, window.of(record)).label());
            self.lines.entry(role).or_insert_with(|| (Vec::new(), start())).0.push(record.line);
        }
    }

    fn notes(self, origin: &str) -> Vec<String> {
        let mut found: Vec<_> = self.lines.into_iter().collect();
        found.sort_by_key(|(_, (lines, _))| lines[0]);
        let note = |(role, (lines, start)): (&str, (Vec<u32>, String))| {
            let shown: Vec<String> = lines.iter().take(20).map(u32::to_string).collect();
            let more = if lines.len() > 20 { format!(" and {} more", lines.len() - 20) } else { String::new() };
            let (word, plural) = (self.dialect.word(), if lines.len() > 1 { "s" } else { "" });
            format!("{origin}: skipped {word}{plural} {}{more} as {role} (`{start}`).", shown.join(", "))
        };
        found.into_iter().map(note).collect()
    }
}

struct Parser<'a> {
    origin: &'a str,
    dialect: Dialect,
    /// Each column's store, and its slot there.
    slots: Vec<(usize, usize)>,
    /// The number of cells up to the last named column. Separators after it come and go.
    required: usize,
    assumed: Option<Mark>,
}

impl Parser<'_> {
    fn append(&self, builder: &mut Builder, window: &Window, records: &[Record], expected_rows: usize) -> Result<()> {
        let (first, widths) = (builder.rows, builder.widths);
        let per_task = CELLS_PER_TASK.div_ceil(self.slots.len());
        let mut stores = builder.grow(records.len(), expected_rows)?;
        let tasks = records.chunks(per_task).map(|records| (records, split_rows(&mut stores, widths, records.len())));
        let tasks: Vec<_> = tasks.collect();
        let findings = tasks.into_par_iter().enumerate().map(|(task, (records, mut stores))| {
            let mut findings = Findings::default();
            for (record, row) in records.iter().zip(first + task * per_task..) {
                if !self.parse(window.of(record), row, split_rows(&mut stores, widths, 1), &mut findings) {
                    return Err(self.ragged(window, record));
                }
            }
            Ok(findings)
        });
        // Collected whole, so that the first bad line is the one reported.
        for findings in findings.collect::<Vec<_>>() {
            builder.record(&findings?);
        }
        Ok(())
    }

    /// Fills one row, and tells whether the record had the right number of cells.
    fn parse(&self, record: &[u8], row: usize, out: [&mut [f64]; 2], findings: &mut Findings) -> bool {
        let (delimiter, has_points) = (self.dialect.delimiter, self.assumed == Some(Mark::Point));
        let mut rest = Some(record);
        for (col, &(store, slot)) in self.slots.iter().enumerate() {
            let Some(bytes) = rest else {
                if col < self.required {
                    return false;
                }
                out[store][slot] = f64::NAN;
                continue;
            };
            // A first column may hold ids such as `1.10`, even under a name like `V1`.
            let lean = store == BLOCK && col > 0;
            if let Ok((value, len)) = fast_float2::parse_partial::<f64, _>(bytes)
                && bytes.get(len).is_none_or(|&next| next == delimiter && next != b' ')
                && (has_points && lean && value.abs() < 1e15 && value != value as i64 as f64
                    || number::prints_back(&bytes[..len]) && (has_points || !bytes[..len].contains(&b'.')))
            {
                out[store][slot] = value;
                rest = bytes.get(len + 1..);
            } else {
                let cell;
                (cell, rest) = self.dialect.first_field(bytes);
                out[store][slot] = findings.read(&cell, (row, col), lean, self.assumed);
            }
        }
        rest.is_none_or(|rest| self.dialect.fields(rest).all(|field| field.is_empty()))
    }

    fn ragged(&self, window: &Window, record: &Record) -> Error {
        let row = Row::new(self.dialect, window.of(record));
        let (found, wanted, start) = (row.cells.len(), self.required, excerpt(row.label()));
        let message = format!(
            "{}, line {}: the row that starts with `{start}` has {found} cell{} where the header has {wanted}",
            self.origin,
            record.line,
            if found == 1 { "" } else { "s" }
        );
        let hint = "Give every row one cell for each column, and put quotes around a cell that holds the separator.";
        Error::data("ragged_row", message, hint).with("line", record.line)
    }
}

/// Takes the first rows off both stores.
fn split_rows<'a>(stores: &mut [&'a mut [f64]; 2], widths: [usize; 2], rows: usize) -> [&'a mut [f64]; 2] {
    [0, 1].map(|store| stores[store].split_off_mut(..rows * widths[store]).unwrap_or_default())
}
