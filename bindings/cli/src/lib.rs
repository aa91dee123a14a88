//! The `outfold` command, as a function that any package can ship.

mod adapters;
mod arguments;
mod explain;
mod export;
mod files;
mod replay;
mod shards;
mod terminal;
mod wording;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use outfold::arrow_array::RecordBatch;
use outfold::{Error, Event, Report, Result, Run, Runtime, Status, contract};
use serde_json::{Value, json};

use crate::arguments::{Cli, Command, Data, Predict, Roles, Search};
use crate::files::Tables;
use crate::shards::Sharding;

/// Runs a command line that starts with the program's name. Gives 0, 2 for refused input, or else 1.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    let (outcome, as_json) = match Cli::try_parse_from(&arguments) {
        Ok(Cli { command, json }) => (execute(command, json), json),
        Err(help) if matches!(help.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) => {
            (terminal::print(help.to_string().lines()), false)
        }
        Err(usage) if arguments.iter().any(|argument| argument == "--json") => {
            let usage = usage.to_string();
            let cause: Vec<&str> = usage.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
            let cause = cause.join(" ").replacen("error: ", "", 1);
            (Err(Error::new(Status::Refused, "invalid_option", cause, "Add --help to list the options.")), true)
        }
        Err(usage) => {
            terminal::warn(usage.to_string().lines());
            return 2;
        }
    };
    let Err(error) = outcome else { return 0 };
    let adapter_said = error.context.get("stderr").and_then(Value::as_str).unwrap_or_default();
    terminal::warn(adapter_said.lines().map(|line| format!("adapter: {line}")));
    terminal::warn([format!("error: {}", error.message), format!("hint: {}", error.remediation_hint)]);
    if as_json {
        terminal::print_json(&json!(*error)).ok();
    }
    if error.status == Status::Refused { 2 } else { 1 }
}

fn execute(command: Command, as_json: bool) -> Result<()> {
    let report = match command {
        Command::Predict(arguments) => return predict(&arguments, as_json),
        Command::Explain(explain) => return explain.execute(as_json),
        Command::Replay(replay) => return replay.execute(as_json),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "outfold", &mut script);
            return terminal::write(&script);
        }
        Command::Schema { contract: Some(name) } => return terminal::print_json(&contract::schema(&name)?),
        Command::Schema { contract: None } => contracts()?,
        Command::Run { search, out, force, sharding } => {
            let report = run(&search, &out, force, &sharding)?;
            if sharding.shard.is_some() {
                return terminal::print_json(&report.document);
            }
            report
        }
        Command::Plan { search, graph, shards, out } => {
            let mut job = search.job();
            job["shards"] = json!(shards);
            let view = graph.as_deref().or((!as_json).then_some("overview"));
            let report =
                search.adapters.runtime()?.plan(job, &Tables::of_data(&search.data, search.threads)?.inputs(), view)?;
            out.map(|out| shards::write(&out, &report.document["shards"])).transpose()?;
            report
        }
        Command::Export(arguments) => export::export(arguments)?,
        Command::Inspect { data, adapters } => inspect(&data, &adapters.runtime()?)?,
        Command::Validate { contract, document, context } => validate(&contract, &document, context.as_deref())?,
    };
    if as_json { terminal::print_json(&report.document) } else { terminal::print(report.lines) }
}

fn run(search: &Search, out: &str, force: bool, sharding: &Sharding) -> Result<Report> {
    let mut job = search.job();
    (job["out"], job["force"]) = (out.into(), force.into());
    sharding.add_to(&mut job)?;

    let bar = progress_bar();
    let run = search.adapters.runtime()?.start(job, &Tables::of_data(&search.data, search.threads)?.inputs())?;
    watch(&run, &bar)?;
    if sharding.shard.is_some() {
        return run.summary();
    }
    let (summary, model) = (run.summary()?, run.model()?.describe()?);
    let sources = model["input"]["sources"].as_array().map_or(&[][..], Vec::as_slice);
    Ok(Report { lines: wording::run(&summary, &run.table("leaderboard")?, out, sources), ..summary })
}

/// It draws on standard error, and only if that is a terminal.
fn progress_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg:10} {wide_bar} {percent:>3}% {elapsed} {prefix}").expect("a valid template");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    bar.set_message("reading");
    bar
}

/// Drives a run to its end.
fn watch(run: &Run, bar: &ProgressBar) -> Result<()> {
    loop {
        match run.next(Duration::from_millis(250))? {
            Event::Done => return Ok(()),
            Event::Request(request) => request.serve()?,
            Event::Pending => bar.tick(),
            Event::Progress { phase, done, total, seconds_left } => {
                let left = seconds_left.map(|seconds| HumanDuration(Duration::from_secs(seconds)));
                bar.set_prefix(left.map(|left| format!("({left} left)")).unwrap_or_default());
                bar.set_length(total.max(1));
                bar.set_position(done);
                bar.set_message(match phase {
                    "FIT_CV" => "fitting",
                    "SELECT" => "selecting",
                    "REFIT" => "refitting",
                    "EXPLAIN" => "explaining",
                    _ => "planning",
                });
            }
        }
    }
}

fn predict(arguments: &Predict, as_json: bool) -> Result<()> {
    let Predict { model, sources, sample, interval, domain, threads, out, adapters, .. } = arguments;
    let mut options = json!({"sample": sample, "interval": interval, "domain": domain, "threads": threads});
    let inputs = sources.iter().map(|source| files::name_and_path(source).1).chain([model.as_path()]);
    let out = out.as_deref().map(|out| files::destination(out, inputs)).transpose()?;
    let model = adapters.runtime()?.load(model)?;
    let predicted = match &sources[..] {
        [only] if let (None, Some(file)) = (files::name_and_path(only).0, only.to_str()) => {
            (options["file"], options["memory_mb"]) = (file.into(), json!(arguments.memory));
            model.predict(&[], options)?
        }
        _ if arguments.memory.is_some() => {
            let message = "--memory bounds the reading of one file without a name, and these are read whole";
            return Err(Error::new(Status::Refused, "invalid_option", message, "Leave --memory out."));
        }
        _ => model.predict(&Tables::of_sources(sources, *threads)?.inputs(), options)?,
    };
    terminal::warn(predicted.notes.iter().map(|note| format!("note: {note}")));
    write_table(&predicted.table, out, as_json)
}

fn write_table(table: &RecordBatch, out: Option<PathBuf>, as_json: bool) -> Result<()> {
    match out {
        Some(out) => outfold::save_csv(table, out),
        None if as_json => terminal::print_json(&wording::records(table).collect()),
        None => terminal::print_csv(&outfold::to_csv(table)?),
    }
}

fn inspect(data: &Data, runtime: &Runtime) -> Result<Report> {
    let Some(model) = data.sources.iter().find(|path| path.extension().is_some_and(|end| end == "outfold")) else {
        return outfold::inspect(data.roles.data_spec(), &Tables::of_data(data, None)?.inputs());
    };
    if data.sources.len() > 1 || data.labels.is_some() || !data.test.is_empty() || data.roles != Roles::default() {
        let message = format!("{} is a model file, which is inspected alone", model.display());
        return Err(Error::new(Status::Refused, "invalid_option", message, "Remove the other files and options."));
    }
    let document = runtime.load(model)?.describe()?;
    Ok(Report { lines: wording::model(&document), document })
}

fn contracts() -> Result<Report> {
    let contracts = contract::list()?;
    let lines = contracts.iter().map(|contract| match &contract.context {
        Some(context) => format!("{:<24} context: {context}", contract.name),
        None => contract.name.clone(),
    });
    Ok(Report { lines: lines.collect(), document: json!(contracts) })
}

fn validate(name: &str, path: &Path, context: Option<&Path>) -> Result<Report> {
    // A misspelt contract is reported before a file that is not JSON.
    contract::schema(name)?;
    let context: Option<Value> = context.map(files::read_json).transpose()?;
    let fingerprint = match name {
        // The library reads the file, which may be YAML, and names the line of a fault.
        "pipeline" => {
            contract::validate("job", json!({"pipeline": {"path": path.to_string_lossy()}}), context.as_ref())
        }
        _ => contract::validate(name, files::read_json(path)?, context.as_ref()),
    }?;
    let mut lines = vec![format!("{} is a valid `{name}`", path.display())];
    lines.extend(fingerprint.iter().map(|fingerprint| format!("fingerprint {fingerprint}")));
    Ok(Report { lines, document: json!({"contract": name, "fingerprint": fingerprint}) })
}
