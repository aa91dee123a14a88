//! Times a search or predictions for the benchmarks: `bench_driver TASK`. bench/interfaces.py describes the task.

use std::error::Error;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use outfold::arrow_array::cast::AsArray;
use outfold::arrow_array::types::Float64Type;
use outfold::columns::{self, Column};
use outfold::{Input, MatrixView, Model, Role, Run, Table};
use serde::Deserialize;
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Deserialize)]
struct Task {
    x: PathBuf,
    rows: usize,
    columns: usize,
    repeats: u32,
    #[serde(flatten)]
    work: Work,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
enum Work {
    Search { labels: Labels, job: Value },
    PredictOne { model: PathBuf },
    PredictAll { model: PathBuf },
}

#[derive(Deserialize)]
struct Labels {
    y: Vec<f64>,
    sample: Vec<Option<i64>>,
    fold: Vec<Option<i64>>,
}

fn fastest(repeats: u32, work: impl Fn() -> outfold::Result<Vec<f64>>) -> Result<(f64, Vec<f64>)> {
    let (mut seconds, mut values) = (f64::INFINITY, Vec::new());
    for _ in 0..repeats {
        let start = Instant::now();
        values = work()?;
        seconds = seconds.min(start.elapsed().as_secs_f64());
    }
    Ok((seconds, values))
}

fn search(x: MatrixView, labels: &Labels, job: &Value) -> outfold::Result<Vec<f64>> {
    let labels = columns::to_batch([
        ("y".to_owned(), Column::Numbers(labels.y.clone())),
        ("sample".to_owned(), Column::Integers(labels.sample.clone())),
        ("fold".to_owned(), Column::Integers(labels.fold.clone())),
    ])?;
    let (x, labels) = (Table::from_matrix(x, None)?, Table::from_batch(&labels)?);
    let run = Run::finish(job, &[Input::source(&x), Input { role: Role::Labels, name: None, table: &labels }])?;
    Ok(run.table("leaderboard")?["rmse"].as_primitive::<Float64Type>().values().to_vec())
}

/// The mean time of `repeats` calls, after one call for each row.
fn predict_singly(model: &Model, cells: &[f64], columns: usize, repeats: u32) -> Result<(f64, Vec<f64>)> {
    let predict = |row| {
        let mut value = [0.0];
        model.predict_into(MatrixView::new(1, columns, row), None, &mut value, &mut []).map(|()| value[0])
    };
    let values = cells.chunks(columns).map(predict).collect::<outfold::Result<_>>()?;
    let start = Instant::now();
    for row in cells.chunks(columns).cycle().take(repeats as usize) {
        black_box(predict(row)?);
    }
    Ok((start.elapsed().as_secs_f64() / f64::from(repeats), values))
}

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).ok_or("usage: bench_driver TASK")?;
    let Task { x, rows, columns, repeats, work } = serde_json::from_slice(&std::fs::read(path)?)?;
    let cells: Vec<f64> = std::fs::read(x)?.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect();
    let x = MatrixView::new(rows, columns, &cells);
    let (seconds, values) = match work {
        Work::Search { labels, job } => fastest(repeats, || search(x, &labels, &job))?,
        Work::PredictOne { model } => predict_singly(&Model::load(model)?, &cells, columns, repeats)?,
        Work::PredictAll { model } => {
            let model = Model::load(model)?;
            fastest(repeats + 1, || model.predict_matrix(x, None))?
        }
    };
    println!("{}", json!({"seconds": seconds, "values": values}));
    Ok(())
}
