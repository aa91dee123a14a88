//! The command line, and the documents that its flags stand for. The library checks their values.

use std::num::NonZero;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use serde_json::{Value, json};

use crate::adapters::Adapters;
use crate::export::Export;
use crate::shards::Sharding;

/// Choose and ship predictive models without leakage.
#[derive(Parser)]
#[command(name = "outfold", bin_name = "outfold", version = outfold::version(), after_help = EXAMPLE)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print the result, or the error, as JSON
    #[arg(long, global = true, help_heading = "Output")]
    pub json: bool,
}

const EXAMPLE: &str = "Example:
  outfold run spectra.csv --target fat --sample id
  outfold predict outfold-run/model.outfold new.csv";

#[derive(Subcommand)]
pub enum Command {
    /// Search for the best model, estimate its error and save it
    Run {
        #[command(flatten)]
        search: Search,
        /// The folder for the results
        #[arg(long, value_name = "DIR", default_value = "outfold-run", help_heading = "Output")]
        out: String,
        /// Replace a finished run in that folder
        #[arg(long, help_heading = "Output")]
        force: bool,
        #[command(flatten)]
        sharding: Sharding,
    },
    /// Predict new data with a saved model
    Predict(Predict),
    /// Show what a model rests on: coefficients, VIP, permutation importance or contributions
    Explain(crate::explain::Explain),
    /// Predict, explain or refit again from a saved model
    Replay(crate::replay::Replay),
    /// Show the candidates, folds and fits of a search without running it
    Plan {
        #[command(flatten)]
        search: Search,
        /// Draw the pipeline's graph instead
        #[arg(long, value_name = "FORMAT", value_parser = ["text", "dot"], conflicts_with = "json")]
        #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "text", help_heading = "Output")]
        graph: Option<String>,
        /// Split the search into at most this many shards, for `outfold run --shard`
        #[arg(long, value_name = "N", conflicts_with = "graph", help_heading = "Shards")]
        shards: Option<NonZero<usize>>,
        /// Write the shards to this new folder
        #[arg(long, value_name = "DIR", requires = "shards", help_heading = "Shards")]
        out: Option<PathBuf>,
    },
    /// Check a finished run, and write its provenance as RO-Crate, W3C PROV or OpenLineage
    Export(Export),
    /// Show the roles, axis, repeats, copies and gaps of data, or describe a .outfold file
    Inspect {
        #[command(flatten)]
        data: Data,
        #[command(flatten)]
        adapters: Adapters,
    },
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print a contract's JSON Schema, or list the contracts
    Schema { contract: Option<String> },
    /// Check a JSON document, or a YAML pipeline, against a contract
    Validate {
        contract: String,
        document: PathBuf,
        /// A JSON document to check it against, as `outfold schema` lists
        #[arg(long, value_name = "FILE")]
        context: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Predict {
    /// A model.outfold file
    pub model: PathBuf,
    /// A table for each source of the model
    #[arg(value_name = "[NAME=]DATA", required = true)]
    pub sources: Vec<PathBuf>,
    /// The column of sample ids [default: as in training]
    #[arg(long, value_name = "COL")]
    pub sample: Option<String>,
    /// Add intervals, or for classes sets, that hold the truth for this share of samples, such as 0.9
    #[arg(long, value_name = "LEVEL", value_parser = finite)]
    pub interval: Option<f64>,
    /// Flag the samples that are unlike the training data [default: on]
    #[arg(long, value_name = "SWITCH", value_parser = switch())]
    pub domain: Option<bool>,
    /// [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZero<usize>>,
    /// About the most megabytes that reading a lone file takes [default: 256]
    #[arg(long, value_name = "MB")]
    pub memory: Option<NonZero<usize>>,
    /// Write the CSV to this file instead of standard output
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub adapters: Adapters,
}

#[derive(Args)]
pub struct Data {
    /// CSV, TSV, Parquet, Arrow IPC or xlsx files, one for each source
    #[arg(value_name = "[NAME=]DATA", required = true)]
    pub sources: Vec<PathBuf>,
    /// A table of targets, joined to the sources by sample id
    #[arg(long, value_name = "FILE", help_heading = "Data")]
    pub labels: Option<PathBuf>,
    /// Held-out data to score the final model on; repeat it for each source
    #[arg(long, value_name = "[NAME=]FILE", help_heading = "Data")]
    pub test: Vec<PathBuf>,
    #[command(flatten)]
    pub roles: Roles,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Data")]
pub struct Roles {
    /// The column to predict; repeat it for several
    #[arg(long, value_name = "COL")]
    target: Vec<String>,
    /// regression or classification [default: that of the models, or classes if the target is text]
    #[arg(long)]
    task: Option<String>,
    /// The specimen that a row measures
    #[arg(long, value_name = "COL")]
    sample: Option<String>,
    /// Samples that no fold may separate
    #[arg(long, value_name = "COL")]
    group: Option<String>,
    /// Samples that share one reference value
    #[arg(long, value_name = "COL")]
    target_id: Option<String>,
    /// In an augmented row, the sample that it was made from
    #[arg(long, value_name = "COL")]
    origin: Option<String>,
    /// Each sample's fold
    #[arg(long, value_name = "COL")]
    folds: Option<String>,
    /// A number or a date, for ordered splits
    #[arg(long, value_name = "COL")]
    time: Option<String>,
    /// Each row's weight in a fit
    #[arg(long, value_name = "COL")]
    weight: Option<String>,
    /// Each row's tags
    #[arg(long, value_name = "COL")]
    tags: Option<String>,
    /// Names, globs or axis ranges such as 1100:2400, separated by commas
    #[arg(long, value_name = "SELECTOR")]
    features: Vec<String>,
    /// Columns that are neither features nor inferred ids
    #[arg(long, value_name = "SELECTOR")]
    ignore: Vec<String>,
    /// The samples to keep when some lack a source: inner, left or outer [default: inner]
    #[arg(long, value_name = "MODE")]
    alignment: Option<String>,
    /// How repeated rows combine in any source but the first [default: mean]
    #[arg(long, value_name = "REDUCER", value_parser = reducer)]
    source_reducer: Option<Value>,
    /// Override a leakage rule, on the record: split_copies
    #[arg(long, value_name = "NAME")]
    allow: Vec<String>,
}

#[derive(Args)]
pub struct Search {
    #[command(flatten)]
    pub data: Data,
    /// A YAML or JSON pipeline [default: a search suited to the data]
    #[arg(long, value_name = "FILE", help_heading = "Search")]
    pipeline: Option<String>,
    /// rmse, mae, r2, bias or rpd; for classes balanced_accuracy, accuracy, f1, log_loss or auc [default: the first]
    #[arg(long, help_heading = "Search")]
    metric: Option<String>,
    /// Score each observation, sample, target or group [default: sample]
    #[arg(long, help_heading = "Search")]
    level: Option<String>,
    /// How the predictions of a sample's rows combine: a name, or JSON with its parameter [default: mean]
    #[arg(long, value_parser = reducer, help_heading = "Search")]
    reducer: Option<Value>,
    /// Choose the first declared candidate within one standard error of the best
    #[arg(long, help_heading = "Search")]
    one_standard_error: bool,
    /// Cross-validate the whole search, for an unbiased score [default: on]
    #[arg(long, value_name = "SWITCH", value_parser = switch(), help_heading = "Search")]
    nested: Option<bool>,
    /// [default: 0]
    #[arg(long, value_name = "N", help_heading = "Search")]
    seed: Option<u64>,
    /// It never changes a result [default: one for each core]
    #[arg(long, value_name = "N", help_heading = "Search")]
    pub threads: Option<NonZero<usize>>,
    #[command(flatten)]
    pub adapters: Adapters,
}

fn switch() -> impl TypedValueParser<Value = bool> {
    PossibleValuesParser::new(["on", "off"]).map(|switch| switch == "on")
}

/// JSON would turn any other number into null, which stands for the default.
fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("give a number such as 0.9")
}

fn reducer(text: &str) -> serde_json::Result<Value> {
    if text.starts_with('{') { serde_json::from_str(text) } else { Ok(json!({"reducer": text})) }
}

impl Roles {
    pub fn data_spec(&self) -> Value {
        json!({
            "target": self.target,
            "task": self.task,
            "sample": self.sample,
            "group": self.group,
            "target_id": self.target_id,
            "origin": self.origin,
            "folds": self.folds,
            "time": self.time,
            "weight": self.weight,
            "tags": self.tags,
            "features": self.features,
            "ignore": self.ignore,
            "alignment": self.alignment,
            "source_reducer": self.source_reducer,
            "allow": self.allow,
        })
    }
}

impl Search {
    pub fn job(&self) -> Value {
        json!({
            "pipeline": self.pipeline.as_ref().map(|path| json!({"path": path})),
            "data": self.data.roles.data_spec(),
            "metric": self.metric.as_deref().map(str::to_lowercase),
            "level": self.level,
            "reducer": self.reducer,
            "one_standard_error": self.one_standard_error.then_some(true),
            "nested": self.nested,
            "seed": self.seed,
            "threads": self.threads,
        })
    }
}
