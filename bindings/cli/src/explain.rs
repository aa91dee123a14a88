//! `outfold explain`.

use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;
use outfold::Result;
use serde_json::json;

use crate::adapters::Adapters;
use crate::files::{self, Tables};
use crate::terminal;

#[derive(Args)]
pub struct Explain {
    /// A model.outfold file
    model: PathBuf,
    /// A table for each source: the training data for permutation importance, or new data for contributions
    #[arg(value_name = "[NAME=]DATA")]
    sources: Vec<PathBuf>,
    /// What to find from the data [default: importance if it is the training data]
    #[arg(long, value_parser = ["importance", "contributions"])]
    method: Option<String>,
    /// For contributions: the column of sample ids [default: as in training]
    #[arg(long, value_name = "COL")]
    sample: Option<String>,
    /// [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// The table of targets, if the run had one
    #[arg(long, value_name = "FILE", help_heading = "Importance")]
    labels: Option<PathBuf>,
    /// The permutations of each feature [default: 5]
    #[arg(long, value_name = "N", help_heading = "Importance")]
    repeats: Option<usize>,
    /// The runs of channels that each spectrum is cut into [default: 20]
    #[arg(long, value_name = "N", help_heading = "Importance")]
    bands: Option<usize>,
    /// [default: the seed of the model's run]
    #[arg(long, value_name = "N", help_heading = "Importance")]
    seed: Option<u64>,
    /// Print this whole table as CSV instead of the overview
    #[arg(long, value_parser = ["coefficients", "vip", "importance", "contributions"], help_heading = "Output")]
    table: Option<String>,
    /// Write that table, or else the overview's first, to this file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    out: Option<PathBuf>,
    #[command(flatten)]
    adapters: Adapters,
}

impl Explain {
    pub fn execute(&self, as_json: bool) -> Result<()> {
        let sources = self.sources.iter().map(|source| files::name_and_path(source).1);
        let inputs = sources.chain(self.labels.as_deref()).chain([self.model.as_path()]);
        let out = self.out.as_deref().map(|out| files::destination(out, inputs)).transpose()?;
        let model = self.adapters.runtime()?.load(&self.model)?;
        let tables =
            Tables::of_sources(&self.sources, self.threads)?.with_labels(self.labels.as_deref(), self.threads)?;
        let of_data = self.table.as_deref().filter(|table| ["importance", "contributions"].contains(table));
        let options = json!({
            "method": self.method.as_deref().or(of_data),
            "repeats": self.repeats,
            "bands": self.bands,
            "seed": self.seed,
            "sample": self.sample,
            "threads": self.threads,
        });
        let run = model.explain(&tables.inputs(), options)?;
        crate::watch(&run, &crate::progress_bar())?;

        let report = run.summary()?;
        terminal::warn_of_notes(&report.document);
        if self.table.is_none() && out.is_none() {
            return if as_json { terminal::print_json(&report.document) } else { terminal::print(report.lines) };
        }
        let name = self.table.as_deref().or(report.document["tables"][0].as_str()).unwrap_or("coefficients");
        let table = run.table(name)?;
        let after = report.document[format!("{name}_after")].as_str();
        terminal::warn(
            after.map(|steps| format!("note: This table is for the output of {steps}, not the raw inputs.")),
        );
        crate::write_table(&table, out, as_json)
    }
}
