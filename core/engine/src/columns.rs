//! Builds the tables that results leave in.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, RecordBatch, StringArray};

use crate::metric::most_likely;

/// What the columns of a prediction stand for.
#[derive(Clone, Copy)]
pub struct Outputs<'a> {
    pub targets: &'a [String],
    pub classes: Option<&'a [String]>,
}

#[derive(Default)]
pub struct Columns(Vec<(String, ArrayRef)>);

impl Columns {
    pub fn push(&mut self, name: &str, values: ArrayRef) {
        // A target may be called `sample` or `fold`, and readers of a table need distinct names.
        let mut name = name.to_owned();
        while self.0.iter().any(|(taken, _)| *taken == name) {
            name.push('_');
        }
        self.0.push((name, values));
    }

    pub fn text<S: AsRef<str>>(&mut self, name: &str, cells: impl Iterator<Item = Option<S>>) {
        self.push(name, Arc::new(cells.collect::<StringArray>()));
    }

    pub fn numbers(&mut self, name: &str, cells: impl Iterator<Item = Option<f64>>) {
        self.push(name, Arc::new(cells.collect::<Float64Array>()));
    }

    pub fn flags(&mut self, name: &str, cells: impl Iterator<Item = bool>) {
        self.push(name, Arc::new(cells.map(Some).collect::<BooleanArray>()));
    }

    /// `<target>_pred`, and for classes a `<target>_prob_<class>` for each.
    pub fn predictions(&mut self, outputs: Outputs, target: usize, rows: &[Option<&[f64]>]) {
        let name = &outputs.targets[target];
        let column = |index: usize| rows.iter().map(move |row| row.map(|row| row[index]));
        let Some(classes) = outputs.classes else {
            return self.numbers(&format!("{name}_pred"), column(target));
        };
        self.text(&format!("{name}_pred"), rows.iter().map(|row| row.map(|row| &classes[most_likely(row)])));
        for (index, class) in classes.iter().enumerate() {
            self.numbers(&format!("{name}_prob_{class}"), column(index));
        }
    }

    pub fn finish(self) -> RecordBatch {
        let columns = self.0.into_iter().map(|(name, values)| (name, values, true));
        RecordBatch::try_from_iter_with_nullable(columns).expect("columns of one length")
    }
}
