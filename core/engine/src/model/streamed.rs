//! Predicts a file a part at a time, with the result that the whole table would give.

use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{RecordBatch, StringArray};
use foldhash::{HashMap, HashSet};
use outfold_data::load::declared_samples;
use outfold_data::table::Spill;
use outfold_data::{Error, Input, Labels, Result, Table};

use super::{Model, PredictOptions, Predicted};

const MEMORY_MB: usize = 256;
/// A part is in memory about so many times: as it is read, joined to the rows held back, and preprocessed.
const COPIES: usize = 8;
/// Notes that differ from part to part are told for at most so many.
const MOST_PART_NOTES: usize = 10;

struct Sample {
    /// Its batch of predictions, and its row there.
    place: (usize, usize),
    rows: usize,
    /// Whether more of its rows came after it was predicted.
    is_scattered: bool,
}

struct Stream<'a> {
    model: &'a Model,
    options: &'a PredictOptions,
    batches: Vec<RecordBatch>,
    /// For each batch: where its rows begin, the column that named its samples, and the notes from reading it.
    readings: Vec<(String, Option<String>, Vec<String>)>,
    rows: usize,
    /// Only where a column says which rows belong together: the samples as they first appear, and their positions.
    samples: Vec<Sample>,
    position_of: HashMap<String, usize>,
    /// The last sample so far, whose rows may go on in the next part.
    held_back: Option<Table>,
}

impl Model {
    pub(super) fn predict_file(&self, file: &Path, options: &PredictOptions) -> Result<Predicted> {
        let bytes = options.memory_mb.map_or(MEMORY_MB, NonZero::get).saturating_mul(1 << 20);
        let cells = bytes / size_of::<f64>() / COPIES;
        let mut stream = Stream {
            model: self,
            options,
            batches: Vec::new(),
            readings: Vec::new(),
            rows: 0,
            samples: Vec::new(),
            position_of: HashMap::default(),
            held_back: None,
        };
        // A pipe cannot be read again for the samples whose rows lie far apart.
        let mut take = |part| stream.add(part, false);
        let last = Table::read_in_parts(file, file.is_file().then_some(Spill { cells, take: &mut take }))?;
        if stream.rows == 0 {
            return self.predicted(self.read(&lone(last), options.sample.as_deref())?, options);
        }
        let (notes, width) = (last.notes().to_vec(), last.cols());
        stream.add(last, true)?;
        stream.redo_scattered(file, cells, 2 * cells / width.max(1))?;
        stream.finish(notes)
    }
}

fn lone(table: Table) -> [Input; 1] {
    [Input { name: None, table: Arc::new(table) }]
}

fn all_rows(table: &Table) -> Vec<u32> {
    (0..table.rows() as u32).collect()
}

fn stacked<'a>(parts: impl IntoIterator<Item = &'a Table>) -> Table {
    let parts: Vec<(&Table, Vec<u32>)> = parts.into_iter().map(|part| (part, all_rows(part))).collect();
    Table::of_rows(&parts.iter().map(|(part, rows)| (*part, &rows[..])).collect::<Vec<_>>())
}

impl Stream<'_> {
    fn ids(&self, table: &Table) -> Result<Option<Labels>> {
        declared_samples(&self.model.describe().input, table, self.options.sample.as_deref())
    }

    fn add(&mut self, part: Table, is_last: bool) -> Result<()> {
        self.rows += part.rows();
        let table = stacked(self.held_back.take().iter().chain([&part]));
        drop(part);
        let Some(ids) = self.ids(&table)? else { return self.predict(table) };
        let open = ids.codes.iter().rev().take_while(|&code| !is_last && Some(code) == ids.codes.last()).count();
        let (rows, mut fresh) = (all_rows(&table), Vec::new());
        let (closed, open) = rows.split_at(rows.len() - open);
        let (batch, first) = (self.batches.len(), self.samples.len());
        for (&row, id) in closed.iter().zip(ids.iter()) {
            let next = self.samples.len();
            let position = *self.position_of.entry(id.to_owned()).or_insert(next);
            if position == next {
                self.samples.push(Sample { place: (batch, next - first), rows: 0, is_scattered: false });
            }
            self.samples[position].rows += 1;
            self.samples[position].is_scattered |= position < first;
            fresh.extend((position >= first).then_some(row));
        }
        self.held_back = Some(Table::of_rows(&[(&table, open)]));
        let fresh = Table::of_rows(&[(&table, &fresh)]);
        drop(table);
        self.predict(fresh)
    }

    fn predict(&mut self, table: Table) -> Result<()> {
        if table.rows() == 0 {
            return Ok(());
        }
        let start = table.place(0, None);
        let data = self.model.read(&lone(table), self.options.sample.as_deref())?;
        // Numbered samples count from the start of their part.
        let locate =
            |error: Error| if data.sample.is_none() { error.at(format_args!("from {start} on")) } else { error };
        self.batches.push(self.model.predict_table(&data, self.options).map_err(locate)?);
        self.readings.push((start, data.sample, data.notes));
        Ok(())
    }

    /// Reads the file again for the scattered samples, as often as it takes to hold only so many rows at a time.
    fn redo_scattered(&mut self, file: &Path, cells: usize, most_rows: usize) -> Result<()> {
        let mut next = 0;
        while let Some(skipped) = self.samples[next..].iter().position(|sample| sample.is_scattered) {
            let (first, mut rows) = (next + skipped, 0);
            let fits = |sample: &&Sample| {
                let had_room = rows < most_rows.max(1);
                rows += if sample.is_scattered { sample.rows } else { 0 };
                had_room
            };
            next = first + self.samples[first..].iter().take_while(fits).count();
            let is_due = |id: &str| {
                self.position_of.get(id).is_some_and(|&at| (first..next).contains(&at) && self.samples[at].is_scattered)
            };
            let mut parts = Vec::new();
            let mut take = |part: Table| {
                let ids = self.ids(&part)?.unwrap_or_default();
                let rows: Vec<u32> = (0..).zip(ids.iter()).filter(|(_, id)| is_due(id)).map(|(row, _)| row).collect();
                parts.push(Table::of_rows(&[(&part, &rows)]));
                Ok(())
            };
            let last = Table::read_in_parts(file, Some(Spill { cells, take: &mut take }))?;
            take(last)?;
            let (table, batch) = (stacked(&parts), self.batches.len());
            drop(parts);
            let due = self.samples[first..next].iter_mut().filter(|sample| sample.is_scattered);
            let mut expected = 0;
            for (row, sample) in due.enumerate() {
                sample.place = (batch, row);
                expected += sample.rows;
            }
            if table.rows() != expected {
                let message = format!("{} changed while it was read", file.display());
                return Err(Error::data("file_changed", message, "Predict it again once it is complete."));
            }
            self.predict(table)?;
        }
        Ok(())
    }

    fn finish(self, mut notes: Vec<String>) -> Result<Predicted> {
        let batches: Vec<&RecordBatch> = self.batches.iter().collect();
        let places: Vec<(usize, usize)> = match &self.samples[..] {
            [] => (0..).zip(&batches).flat_map(|(at, batch)| (0..batch.num_rows()).map(move |row| (at, row))).collect(),
            samples => samples.iter().map(|sample| sample.place).collect(),
        };
        let unjoinable = |cause| Error::internal(format!("cannot join predictions: {cause}"));
        let mut table = arrow_select::interleave::interleave_record_batch(&batches, &places).map_err(unjoinable)?;
        notes.extend(self.part_notes());

        let mut sample = self.readings[0].1.clone();
        let is_distinct = || table.column(0).as_string::<i32>().iter().collect::<HashSet<_>>().len() == places.len();
        let is_named = sample.is_some() && self.readings.iter().all(|reading| reading.1 == sample);
        if self.samples.is_empty() && !(is_named && is_distinct()) {
            notes.extend(
                sample.take().map(|name| format!("`{name}` has repeats further on, so the rows are numbered.")),
            );
            let (schema, mut columns, _) = table.into_parts();
            columns[0] = Arc::new(StringArray::from(Labels::row_numbers(places.len()).names));
            table = RecordBatch::try_new(schema, columns).map_err(unjoinable)?;
        }
        Ok(self.model.noted(table, notes, self.rows, sample))
    }

    /// The notes that every part gave, then the others with their places.
    fn part_notes(&self) -> Vec<String> {
        let is_common = |note: &&String| self.readings.iter().all(|reading| reading.2.contains(note));
        let common: Vec<String> = self.readings[0].2.iter().filter(is_common).cloned().collect();
        let own = self.readings.iter().flat_map(|(start, _, notes)| {
            notes.iter().filter(|note| !common.contains(note)).map(move |note| format!("From {start} on: {note}"))
        });
        let own: Vec<String> = own.take(MOST_PART_NOTES).collect();
        [common, own].concat()
    }
}
