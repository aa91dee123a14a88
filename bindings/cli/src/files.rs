//! The files that a command names.

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use outfold::{Error, Input, Result, Role, Status, Table};
use serde_json::Value;

use crate::arguments::Data;

/// Splits `NAME=PATH`. A file that exists under the whole argument, such as `t=20.csv`, is not split.
pub fn name_and_path(argument: &Path) -> (Option<&str>, &Path) {
    match argument.to_str().and_then(|text| text.split_once('=')) {
        Some((name, path)) if !name.is_empty() && !name.contains(std::path::is_separator) && !argument.exists() => {
            (Some(name), Path::new(path))
        }
        _ => (None, argument),
    }
}

pub struct Tables<'a>(Vec<(Role, Option<&'a str>, Table)>);

impl<'a> Tables<'a> {
    pub fn of_sources(sources: &'a [PathBuf], threads: Option<NonZero<usize>>) -> Result<Self> {
        let mut tables = Self(Vec::new());
        tables.add(Role::Source, sources, threads).map(|()| tables)
    }

    pub fn of_data(data: &'a Data, threads: Option<NonZero<usize>>) -> Result<Self> {
        let mut tables = Self::of_sources(&data.sources, threads)?.with_labels(data.labels.as_deref(), threads)?;
        tables.add(Role::Test, &data.test, threads).map(|()| tables)
    }

    pub fn with_labels(mut self, labels: Option<&Path>, threads: Option<NonZero<usize>>) -> Result<Self> {
        if let Some(labels) = labels {
            self.0.push((Role::Labels, None, Table::read(labels, threads)?));
        }
        Ok(self)
    }

    fn add(&mut self, role: Role, arguments: &'a [PathBuf], threads: Option<NonZero<usize>>) -> Result<()> {
        for (name, path) in arguments.iter().map(|argument| name_and_path(argument)) {
            self.0.push((role, name, Table::read(path, threads)?));
        }
        Ok(())
    }

    pub fn inputs(&self) -> Vec<Input<'_>> {
        self.0.iter().map(|(role, name, table)| Input { role: *role, name: *name, table }).collect()
    }
}

/// Where to write `out`: through any link, and never over an input, a run's results, a folder or a device.
pub fn destination<'a>(out: &Path, mut inputs: impl Iterator<Item = &'a Path>) -> Result<PathBuf> {
    let refuse = |code, fault: &str| {
        let hint = "Name another file, or leave --out off to print the table.";
        Err(Error::new(Status::Refused, code, format!("{} {fault}", out.display()), hint))
    };
    let is_other_format = |end: &std::ffi::OsStr| {
        ["outfold", "json", "xlsx", "xls", "parquet", "arrow", "feather"]
            .iter()
            .any(|known| end.eq_ignore_ascii_case(known))
    };
    let is_result = |real: &Path| {
        let results = ["leaderboard.csv", "oof.csv", "test_predictions.csv", "report.html"];
        let named = results.iter().any(|name| real.ends_with(name));
        named && real.with_file_name("summary.json").exists()
    };
    match out.canonicalize() {
        _ if out.exists() && !out.is_file() => refuse("invalid_option", "is not a regular file"),
        Ok(real) if inputs.any(|input| input.canonicalize().is_ok_and(|input| input == real)) => {
            refuse("output_is_input", "is an input of this command")
        }
        Ok(real) if is_result(&real) => refuse("output_is_result", "belongs to a finished run"),
        real => match real.unwrap_or_else(|_| out.to_owned()) {
            real if real.extension().is_some_and(is_other_format) => {
                refuse("invalid_option", "would hold CSV, which its name belies")
            }
            real => Ok(real),
        },
    }
}

pub fn read_json(path: &Path) -> Result<Value> {
    let read = || -> std::io::Result<Value> {
        Ok(serde_json::from_str(fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?)
    };
    read().map_err(|cause| {
        let message = format!("cannot read {}: {cause}", path.display());
        Error::new(Status::Refused, "unreadable_file", message, "Give the path of a JSON file in UTF-8.")
    })
}
