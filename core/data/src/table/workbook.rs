//! Excel workbooks. A sheet is rendered as delimited text, so that both are read by the same rules.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::arrow::damaged;
use super::builder::Written;
use super::delimited::Sheet;
use super::number::Mark;
use super::{MAX_SHEET_BYTES, Table, delimited, number, too_large};
use crate::error::quote_some;
use crate::{Error, Result};

/// Reads the first visible sheet that holds a table.
pub fn read(origin: &str, file: File) -> Result<Table> {
    let mut workbook =
        Xlsx::new(BufReader::new(file)).map_err(|cause| damaged(origin, format!("not an xlsx workbook ({cause})")))?;
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    let mut chosen = None;
    for sheet in &sheets {
        let origin = if sheets.len() > 1 { format!("{origin}, sheet `{}`", sheet.name) } else { origin.to_owned() };
        let rendered = render(&mut workbook, &sheet.name, &origin)?;
        let holds_data = rendered.holds_data;
        // A cover sheet of words is passed over, unless no sheet has more.
        if holds_data || chosen.is_none() && !rendered.text.is_empty() {
            chosen = Some((&sheet.name, origin, rendered));
        }
        if holds_data {
            break;
        }
    }
    let Some((name, place, Rendered { text, mark, .. })) = chosen else {
        return Err(Error::data(
            "empty_file",
            format!("{origin} has no visible sheet with data"),
            "Check that it is the right file.",
        ));
    };

    let mut table = delimited::read(&place, text.as_bytes(), text.len() as u64, Some(Sheet { mark }), None)?;
    if sheets.len() > 1 {
        let others = quote_some(sheets.iter().map(|sheet| &sheet.name).filter(|other| *other != name), 10);
        table.notes.insert(0, format!("{origin}: read sheet `{name}`, and not {others}."));
    }
    Ok(table)
}

/// A sheet as tab-separated text without its empty columns.
#[derive(Default)]
struct Rendered {
    text: String,
    mark: Option<Mark>,
    /// Whether it looks like a table rather than a cover.
    holds_data: bool,
}

fn render(workbook: &mut Xlsx<BufReader<File>>, sheet: &str, origin: &str) -> Result<Rendered> {
    let failed = |cause: XlsxError| damaged(origin, cause);
    let over_limit = || too_large(origin, MAX_SHEET_BYTES as u64, "bytes as text");
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(failed)?;
    let (mut cells, mut used, mut last) = (Written::default(), BTreeSet::new(), None);
    let (mut bytes, mut rows, mut rows_with_numbers) = (0, 0, BTreeSet::new());
    while let Some(cell) = reader.next_cell().map_err(failed)? {
        let (text, place @ (row, col)) = (text_of(cell.get_value()), cell.get_position());
        if text.is_empty() {
            continue;
        }
        if last >= Some(place) {
            return Err(damaged(origin, "its cells are out of order"));
        }
        bytes += text.len() + 1;
        if bytes > MAX_SHEET_BYTES {
            return Err(over_limit());
        }
        if rows_with_numbers.len() < 2 && number::read(number::trim(&text)).is_some() {
            rows_with_numbers.insert(row);
        }
        rows += usize::from(last.is_none_or(|(above, _)| above != row));
        used.insert(col);
        cells.push((place, matches!(cell.get_value(), DataRef::Float(_))), &text);
        last = Some(place);
    }
    let used: Vec<u32> = used.into_iter().collect();
    let Some((last_row, _)) = last else { return Ok(Rendered::default()) };
    if bytes + rows * used.len() + last_row as usize > MAX_SHEET_BYTES {
        return Err(over_limit());
    }

    let texts = cells.iter().filter(|((_, is_float), _)| !is_float);
    let mark = number::prevailing(texts.filter_map(|(_, cell)| number::proved_mark(number::trim(cell))));
    let (mut text, mut cells) = (String::with_capacity(bytes), cells.iter().peekable());
    let mut next_row = 0;
    while let Some(&(((row, _), _), _)) = cells.peek() {
        text.extend((next_row..row).map(|_| '\n'));
        for &col in &used {
            match cells.next_if(|((place, _), _)| *place == (row, col)) {
                Some(((_, true), cell)) if mark == Some(Mark::Comma) => text.push_str(&cell.replace('.', ",")),
                Some((_, cell)) if cell.contains(['\t', '\n', '\r', '"']) => {
                    text.extend(["\"", &cell.replace('"', "\"\""), "\""])
                }
                Some((_, cell)) => text.push_str(cell),
                None => {}
            }
            text.push('\t');
        }
        text.pop();
        next_row = row;
    }
    let holds_data = used.len() > 2 && rows > 1 || used.len() == 2 && rows_with_numbers.len() > 1;
    Ok(Rendered { text, mark, holds_data })
}

fn text_of(value: &DataRef) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(value) => value.to_string(),
        DataRef::Float(value) => value.to_string(),
        DataRef::Bool(value) => value.to_string(),
        DataRef::Error(error) => error.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::DateTime(span) if span.is_duration() => (span.as_f64() * 86_400.0).to_string(),
        DataRef::DateTime(moment) => {
            let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
            let date = format!("{year:04}-{month:02}-{day:02}");
            let fraction = if milli > 0 { format!(".{milli:03}") } else { String::new() };
            match format!("{hour:02}:{minute:02}:{second:02}{fraction}") {
                time if moment.as_f64() < 1.0 => time,
                time if time == "00:00:00" => date,
                time => format!("{date} {time}"),
            }
        }
    }
}
