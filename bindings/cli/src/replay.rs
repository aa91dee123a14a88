//! `outfold replay`.

use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;
use outfold::{Error, Result, Status};
use serde_json::json;

use crate::adapters::Adapters;
use crate::files::{self, Tables};
use crate::terminal;

#[derive(Args)]
pub struct Replay {
    /// A model.outfold file, or the folder of a run, which the refit of a stack needs
    #[arg(value_name = "BUNDLE_OR_RUN_DIR")]
    bundle: String,
    /// A table for each source of the model: new data, or for a refit the training data
    #[arg(value_name = "[NAME=]DATA", required = true)]
    sources: Vec<PathBuf>,
    #[arg(long, value_parser = ["predict", "explain", "refit"])]
    phase: String,
    /// Check and load all that the phase needs, and fit and predict nothing
    #[arg(long, conflicts_with = "out")]
    dry_run: bool,
    /// For a refit: the table of targets, if the run had one
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The column of sample ids in new data [default: as in training]
    #[arg(long, value_name = "COL")]
    sample: Option<String>,
    /// [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// The file for the refitted model, or for the CSV instead of standard output
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    out: Option<PathBuf>,
    #[command(flatten)]
    adapters: Adapters,
}

impl Replay {
    pub fn execute(&self, as_json: bool) -> Result<()> {
        let refits = self.phase == "refit";
        let out = self.destination(refits)?;
        let tables =
            Tables::of_sources(&self.sources, self.threads)?.with_labels(self.labels.as_deref(), self.threads)?;
        let request = json!({
            "bundle": self.bundle,
            "phase": self.phase.to_uppercase(),
            "dry_run": self.dry_run,
            "sample": self.sample,
            "threads": self.threads,
        });
        let run = self.adapters.runtime()?.replay(request, &tables.inputs())?;
        run.wait()?;

        let report = run.summary()?;
        terminal::warn_of_notes(&report.document);
        match out {
            Some(out) if refits => run.model()?.save(out)?,
            out if !self.dry_run => return crate::write_table(&run.table("result")?, out, as_json),
            _ => {}
        }
        if as_json { terminal::print_json(&report.document) } else { terminal::print(report.lines) }
    }

    fn destination(&self, refits: bool) -> Result<Option<PathBuf>> {
        let refuse = |message: String, hint| Err(Error::new(Status::Refused, "invalid_option", message, hint));
        match &self.out {
            None if refits && !self.dry_run => refuse("a refit needs a file for its model".into(), "Add --out FILE."),
            Some(out) if refits && out.exists() => refuse(format!("{} exists", out.display()), "Name a new file."),
            out if refits => Ok(out.clone()),
            None => Ok(None),
            Some(out) => {
                let bundle = PathBuf::from(&self.bundle);
                let in_run = bundle.join("model.outfold");
                let sources = self.sources.iter().map(|source| files::name_and_path(source).1);
                files::destination(out, sources.chain([&*bundle, &*in_run])).map(Some)
            }
        }
    }
}
