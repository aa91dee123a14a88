//! Tasks, their answers, and the requests that hold them.

use cxx::UniquePtr;
use outfold::{Action, Answer, Error, Lineage, Rows, Values};

use crate::failure::{Result, error_of};
use crate::ffi::{self, AnswerParts, ArrowArray, ArrowSchema, PieceParts, RowsParts, TaskParts, Thrown};
use crate::json::written;
use crate::tables::take_arrow;

#[repr(transparent)]
pub struct Task(outfold::Task);

pub fn tasks_of(tasks: &[outfold::Task]) -> &[Task] {
    // SAFETY: the type is transparent.
    unsafe { std::slice::from_raw_parts(tasks.as_ptr().cast(), tasks.len()) }
}

fn values_of(values: Option<Values>) -> ffi::Values {
    let Values { rows, columns, cells } = values.unwrap_or(Values { rows: 0, columns: 0, cells: &[] });
    ffi::Values { rows, columns, cells }
}

fn rows_of(rows: Option<&Rows>) -> RowsParts<'_> {
    RowsParts {
        partition: rows.map_or("", Rows::partition),
        count: rows.map_or(0, Rows::count),
        first_row: rows.map_or(0, Rows::first_row),
        pieces: rows.map_or(0, |rows| rows.pieces().len()),
        features: values_of(rows.and_then(Rows::features)),
        targets: values_of(rows.and_then(Rows::targets)),
        weights: rows.and_then(Rows::weights).unwrap_or_default(),
    }
}

impl Task {
    pub fn parts(&self) -> TaskParts<'_> {
        let task = &self.0;
        let Lineage { task_id, node_id, fold_id, seed } = task.lineage();
        let (backend, payload) = task.payload().unwrap_or_default();
        TaskParts {
            action: match task.action() {
                Action::Fit => 0,
                Action::FitPredict => 1,
                Action::Apply => 2,
                Action::Invert => 3,
                Action::Explain => 4,
                Action::Save => 5,
                Action::Load => 6,
                Action::Split => 7,
                Action::Score => 8,
                Action::Aggregate => 9,
            },
            lineage: ffi::Lineage { task_id, node_id, fold_id, seed },
            phase: task.phase(),
            controller_id: task.controller_id(),
            operator_name: task.operator(),
            classes: task.classes().unwrap_or(0),
            columns: task.columns().unwrap_or(0),
            state: task.state().unwrap_or(0),
            backend,
            payload,
            train: rows_of(task.train()),
            input: rows_of(task.input()),
            units: task.units().unwrap_or_default(),
        }
    }

    /// `at` is below the count that [`parts`](Self::parts) gave.
    pub fn piece(&self, of_train: bool, at: usize) -> PieceParts<'_> {
        let rows = if of_train { self.0.train() } else { self.0.input() };
        let piece = &rows.map(Rows::pieces).unwrap_or_default()[at];
        PieceParts {
            part: piece.part(),
            handle: piece.handle(),
            producer: piece.producer().unwrap_or_default(),
            rows: piece.rows(),
            positions: piece.positions(),
        }
    }

    pub fn number(&self, name: &str) -> f64 {
        self.0.number(name).unwrap_or(f64::NAN)
    }

    pub fn text(&self, name: &str, found: &mut bool) -> &str {
        let text = self.0.text(name);
        *found = text.is_some();
        text.unwrap_or_default()
    }

    pub fn header(&self) -> Result<String> {
        written(self.0.header())
    }
}

#[derive(Default)]
pub struct Answers(pub Vec<outfold::Result<Answer>>);

pub fn new_answers() -> Box<Answers> {
    Box::default()
}

impl Answers {
    pub unsafe fn add(&mut self, parts: &AnswerParts, array: *mut ArrowArray, schema: *mut ArrowSchema) {
        let ffi::Lineage { task_id, node_id, fold_id, seed } = parts.lineage;
        let mut answer = Answer::to(Lineage { task_id, node_id, fold_id, seed }).handle(parts.handle);
        if parts.has_values {
            answer = answer.values(parts.values.rows, parts.values.columns, parts.values.cells.to_vec());
        }
        if parts.has_rows {
            answer = answer.rows(parts.rows.to_vec());
        }
        if parts.has_payload {
            answer = answer.payload(parts.backend, parts.payload.to_vec());
        }
        if parts.has_location {
            answer = answer.location(parts.backend, parts.uri, parts.sha256, Some(parts.size_bytes));
        }
        // SAFETY: the caller gives both up.
        let (array, schema) = unsafe { take_arrow(array, schema) };
        if !array.is_released() {
            // SAFETY: their producer exported them together.
            answer = unsafe { answer.arrow(array, schema) };
        }
        self.0.push(Ok(answer));
    }

    pub fn add_thrown(&mut self, thrown: UniquePtr<Thrown>) {
        self.0.push(Err(error_of(thrown)));
    }
}

/// Empty in an event of another kind, and once it is answered.
pub struct Request(pub Option<outfold::Request>);

impl Request {
    pub fn tasks(&self) -> &[Task] {
        self.0.as_ref().map_or(&[], |request| tasks_of(request.tasks()))
    }

    pub fn serve(&mut self) -> Result<()> {
        Ok(self.take()?.serve()?)
    }

    pub fn complete(&mut self, answers: &mut Answers) -> Result<()> {
        Ok(self.take()?.complete(std::mem::take(&mut answers.0))?)
    }

    pub fn fail(&mut self, thrown: UniquePtr<Thrown>) -> Result<()> {
        Ok(self.take()?.fail(&error_of(thrown))?)
    }

    fn take(&mut self) -> outfold::Result<outfold::Request> {
        self.0.take().ok_or_else(|| Error::argument("the request was already answered"))
    }
}
