//! Runs the conformance script on the Rust binding: `outfold-conformance FOLDER EXCHANGE`.

mod host;
mod judge;
mod session;
mod step;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::session::Session;

/// The library's errors are `outfold::Error`. Any other is a fault of the script or of the runner.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    #[serde(default)]
    fails: bool,
    steps: Vec<Value>,
}

fn run_case(case: &Case, values: &Map<String, Value>, data: &Path, exchange: &Path) -> Result<()> {
    let mut session = Session::new(values.clone(), data, exchange)?;
    let outcome = case.steps.iter().zip(1..).try_for_each(|(step, number)| {
        judge::run_step(&mut session, step).map_err(|fault| format!("step {number} ({}): {fault}", step["op"]))
    });
    let host = session.close_all();
    match outcome {
        Ok(()) if case.fails => Err("no step failed".into()),
        Err(fault) if !case.fails => Err(fault.into()),
        _ => match (outfold::live_handles(), host.held()) {
            (0, 0) => Ok(()),
            (live, held) => Err(format!("{live} handles are still live, and the host holds {held}").into()),
        },
    }
}

fn main() -> Result<ExitCode> {
    let [folder, exchange] = &std::env::args_os().skip(1).map(PathBuf::from).collect::<Vec<_>>()[..] else {
        return Err("usage: outfold-conformance FOLDER EXCHANGE".into());
    };
    let data = folder.join("data");
    let cases: Vec<Case> = serde_json::from_slice(&std::fs::read(folder.join("script.json"))?)?;
    let values = serde_json::from_slice(&std::fs::read(data.join("values.json"))?)?;
    let mut status = ExitCode::SUCCESS;
    for case in &cases {
        match run_case(case, &values, &data, exchange) {
            Ok(()) => println!("ok      {}", case.name),
            Err(fault) => {
                println!("FAILED  {}: {fault}", case.name);
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}
