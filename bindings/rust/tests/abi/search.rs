use std::time::Duration;

use outfold::{Event, Input, MatrixView, Model, Role, Run, Status, Table, contract};
use serde_json::{Value, json};

use crate::{code, numbers, watch};

const ROWS: usize = 30;

fn features() -> Vec<f64> {
    (0..ROWS * 3).map(|cell| ((cell * cell) as f64).sin()).collect()
}

fn truth(row: &[f64]) -> f64 {
    1. + 2. * row[0] - row[2]
}

/// A bare array, and its targets as labels.
fn tables() -> (Table, Table) {
    let targets: Vec<f64> = features().chunks(3).map(truth).collect();
    let x = Table::from_matrix(MatrixView::new(ROWS, 3, &features()), None).unwrap();
    (x, Table::from_matrix(MatrixView::new(ROWS, 1, &targets), Some(&["y"])).unwrap())
}

fn inputs((x, y): &(Table, Table)) -> [Input<'_>; 2] {
    [Input::source(x), Input { role: Role::Labels, name: None, table: y }]
}

fn job(model: Value) -> Value {
    json!({"data": {"target": "y"}, "pipeline": {"value": [{"model": model}]}})
}

fn pls() -> Value {
    job(json!({"class": "PLSRegression", "params": {"n_components": {"_range_": [1, 3]}}}))
}

fn drive(run: &Run) -> outfold::Result<()> {
    while run.next(Duration::from_secs(1))? != Event::Done {}
    Ok(())
}

#[test]
fn a_report_made_on_request_is_the_one_that_a_folder_gets() {
    let _watch = watch();
    let (folder, mut saved) = (tempfile::tempdir().unwrap(), pls());
    (saved["out"], saved["threads"]) = (json!(folder.path()), json!(1));
    Run::finish(saved, &inputs(&tables())).unwrap();
    let page = Run::finish(pls(), &inputs(&tables())).unwrap().report().unwrap();
    assert!(page.contains("Predicted against observed y") && page.contains("Coefficients"));
    assert_eq!(page, std::fs::read_to_string(folder.path().join("report.html")).unwrap());
}

#[test]
fn a_search_on_matrices_recovers_an_exact_linear_rule() {
    let _watch = watch();
    let run = Run::start(pls(), &inputs(&tables())).unwrap();
    drive(&run).unwrap();
    let summary = run.summary().unwrap().document;
    assert!(summary["nested_score"].as_f64().unwrap() < 1e-10);
    assert_eq!(contract::validate("summary", &summary, None), Ok(None));
    assert_eq!(numbers(&run.table("leaderboard").unwrap(), "rmse")[0], summary["cv_score"].as_f64());
    assert_eq!(run.table("oof").unwrap().num_rows(), ROWS);
    assert_eq!(code(run.table("test")), "unknown_table");

    let model = run.model().unwrap();
    drop(run);
    let new = [0.5, -3., 2.];
    let predicted = model.predict_matrix(MatrixView::new(1, 3, &new), None).unwrap();
    assert!((predicted[0] - truth(&new)).abs() < 1e-10);
    assert_eq!(model.predict_matrix(MatrixView::new(0, 3, &[]), None).unwrap().len(), 0);
    assert_eq!(model.predict_matrix(MatrixView::new(1, 2, &new[..2]), None).unwrap_err().status, Status::Refused);
}

#[test]
fn a_model_predicts_the_same_from_bytes_from_a_file_and_across_threads() {
    let _watch = watch();
    let (tables, folder) = (tables(), tempfile::tempdir().unwrap());
    let model = Run::finish(pls(), &inputs(&tables)).unwrap().model().unwrap();
    let predict = |model: &Model| model.predict(&[Input::source(&tables.0)], ()).unwrap();
    let (expected, path, bytes) = (predict(&model), folder.path().join("m.outfold"), model.to_bytes().unwrap());
    model.save(&path).unwrap();
    let copies = [Model::from_bytes(&bytes).unwrap(), Model::load(&path).unwrap()];
    std::thread::scope(|scope| {
        for copy in copies.iter().cycle().take(6) {
            scope.spawn(|| assert_eq!(predict(copy), expected));
        }
    });
    assert_eq!(code(Model::from_bytes(&bytes[..bytes.len() - 1])), "damaged_model");
    assert_eq!(code(model.predict(&inputs(&tables), ())), "invalid_argument");
    assert!(
        outfold::to_csv(&expected.table).unwrap().starts_with(b"sample,y_pred,t2_ratio,q_ratio,outside_domain\n1,")
    );
}

#[test]
fn plans_and_inspections_come_as_documents_and_lines() {
    let _watch = watch();
    let tables = tables();
    let plan = outfold::plan(pls(), &inputs(&tables), Some("dot")).unwrap();
    assert_eq!(plan.document["n_variants"], 3);
    assert!(plan.lines[0].starts_with("digraph"));
    let found = outfold::inspect(json!({"target": "y"}), &inputs(&tables)).unwrap();
    assert_eq!(found.document["counts"]["n_samples"], ROWS);
}

#[test]
fn a_failed_run_keeps_giving_its_error() {
    let _watch = watch();
    let (tables, misspelt) = (tables(), job(json!("Rigde")));
    let error = Run::finish(&misspelt, &inputs(&tables)).unwrap_err();
    assert!(error.status == Status::Refused && error.remediation_hint.contains("Ridge"));
    let run = Run::start(&misspelt, &inputs(&tables)).unwrap();
    for outcome in [drive(&run), drive(&run), run.model().map(drop)] {
        assert_eq!(outcome.as_ref(), Err(&error));
    }
}

#[test]
fn another_thread_cancels_a_run() {
    let _watch = watch();
    let mut endless = job(json!({"class": "Ridge", "params": {"alpha": {"_range_": [1, 2000]}}}));
    endless["split"] = json!({"kind": "k_fold", "folds": 5, "repeats": 100, "shuffle": true, "stratified": false});
    let run = Run::start(endless, &inputs(&tables())).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| run.cancel().unwrap());
        assert_eq!(code(drive(&run)), "cancelled");
    });
}

#[test]
fn an_array_is_predicted_bit_for_bit_as_its_table_is() {
    let _watch = watch();
    let (rows, width) = (24, 20);
    let cells: Vec<f64> = (0..rows * width).map(|cell| f64::from(((cell * cell) as f32).sin())).collect();
    // The axis descends, so the model's columns are the array's in reverse.
    let names: Vec<String> = (0..width).map(|column| (2000 - 4 * column).to_string()).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let table = Table::from_matrix(MatrixView::new(rows, width, &cells), Some(&names)).unwrap();
    let targets: Vec<f64> = cells.chunks(width).map(|row| row[0] - row[7]).collect();
    let tables = (table, Table::from_matrix(MatrixView::new(rows, 1, &targets), Some(&["y"])).unwrap());
    let pipeline = "[SNV, {class: SavitzkyGolay, params: {window_length: 5, deriv: 1}}, {model: Ridge}]";
    let job = json!({"data": {"target": "y"}, "pipeline": {"text": pipeline}});
    let model = Run::finish(job, &inputs(&tables)).unwrap().model().unwrap();

    let by_table = model.predict(&[Input::source(&tables.0)], ()).unwrap().table;
    let expected: Vec<f64> = numbers(&by_table, "y_pred").into_iter().flatten().collect();
    let singles: Vec<f32> = cells.iter().map(|&cell| cell as f32).collect();
    assert_eq!(model.predict_matrix(MatrixView::new(rows, width, &cells), None).unwrap(), expected);
    assert_eq!(model.predict_matrix(MatrixView::from_f32(rows, width, &singles), None).unwrap(), expected);
    let mut many = cells.repeat(600);
    assert_eq!(model.predict_matrix(MatrixView::new(600 * rows, width, &many), None).unwrap(), expected.repeat(600));
    many[7 * width + 3] = f64::NAN;
    let refusal = model.predict_matrix(MatrixView::new(600 * rows, width, &many), None).unwrap_err();
    assert!(refusal.code == "gap_in_spectrum" && refusal.message.contains("row 8"), "{refusal}");
}
