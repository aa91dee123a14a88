//! Times single operators for `bench/operators.py`. It takes the path of a JSON list of tasks, and prints their seconds.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, fs};

use outfold_data::{Features, Matrix};
use outfold_engine::controller::{Controller, Fit, Monitor, Params, Supervision};
use outfold_ops::Builtin;
use serde::Deserialize;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// A fit on `x` and `y`, then its output for `new`. Each file holds rows of little-endian f64.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    operator: String,
    params: Params,
    columns: usize,
    classes: Option<usize>,
    x: PathBuf,
    y: PathBuf,
    /// Without it, the output is that for `x`.
    new: Option<PathBuf>,
    output: PathBuf,
    /// It is run again until this time has passed, at least twice, and the fastest run counts.
    seconds: f64,
}

fn read(path: &Path, cols: usize) -> Result<Matrix> {
    let bytes = fs::read(path)?;
    let (cells, _) = bytes.as_chunks();
    Ok(Matrix::from_fn(cells.len() / cols, cols, |row, col| f64::from_le_bytes(cells[row * cols + col])))
}

fn time(task: &Task) -> Result<f64> {
    let features = |path: &Path| read(path, task.columns).map(|x| Features::single("x", x));
    let (features, new) = (features(&task.x)?, task.new.as_deref().map(features).transpose()?);
    let supervision = Supervision { targets: read(&task.y, 1)?, classes: task.classes, ..Supervision::default() };
    let (operator, monitor) = (&Builtin.resolve(&task.operator, &task.params)?, &Monitor::default());
    let fit =
        Fit { operator, features: &features, supervision: &supervision, seed: 0, place: Default::default(), monitor };
    let (began, mut fastest) = (Instant::now(), f64::INFINITY);
    loop {
        let (start, is_repeat) = (Instant::now(), fastest.is_finite());
        let output = Builtin.fit(fit)?.apply(new.as_ref().unwrap_or(&features), None)?;
        fastest = fastest.min(start.elapsed().as_secs_f64());
        if is_repeat && began.elapsed().as_secs_f64() >= task.seconds {
            let bytes: Vec<u8> = output.joined().values().iter().flat_map(|value| value.to_le_bytes()).collect();
            fs::write(&task.output, bytes)?;
            return Ok(fastest);
        }
    }
}

fn main() -> Result<()> {
    let path = env::args_os().nth(1).ok_or("give the path of a JSON list of tasks")?;
    let tasks: Vec<Task> = serde_json::from_slice(&fs::read(path)?)?;
    // On a worker, as operators are in a search.
    let seconds = rayon::scope(|_| tasks.iter().map(time).collect::<Result<Vec<f64>>>())?;
    println!("{}", serde_json::to_string(&seconds)?);
    Ok(())
}
