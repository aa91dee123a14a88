//! Predicting, explaining and refitting from a saved bundle.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use outfold_data::{Inputs, Result};
use outfold_engine::cache::TensorLayout;
use outfold_engine::model::{ExplainOptions, explain};
use outfold_engine::replay::{self, Replayed};
use outfold_engine::run::Event;
use outfold_engine::runtime::Runtime;
use outfold_engine::search::Outcome;
use outfold_ops::Builtin;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{CHANNELS, FOLDS, Study, close, numbers, op, texts};

pub fn stack() -> Value {
    json!([
        {"branch": [["SNV", {"model": "PLSRegression"}], ["MSC", {"model": "PLSRegression"}]]},
        {"merge": "predictions"},
        {"model": "Ridge"},
    ])
}

pub fn saved(runtime: Runtime, study: &Study, pipeline: &Value) -> (TempDir, Arc<Outcome>) {
    let folder = TempDir::new().unwrap();
    let outcome = study.search_with(runtime, pipeline, json!({"out": folder.path()})).unwrap();
    (folder, outcome)
}

pub fn replay_with(runtime: Runtime, study: &Study, request: Value) -> Result<Arc<Replayed>> {
    let inputs = Inputs { sources: study.sources(), ..Inputs::default() };
    replay::start(serde_json::from_value(request).unwrap(), inputs, runtime)?.finish()
}

fn replay(bundle: &Path, phase: &str, study: &Study) -> Result<Arc<Replayed>> {
    replay_with(Runtime::new(Builtin), study, json!({"bundle": bundle, "phase": phase}))
}

fn refusal(bundle: &Path, phase: &str, study: &Study) -> String {
    replay(bundle, phase, study).err().unwrap().code.clone()
}

#[test]
fn new_samples_are_predicted_as_the_fitted_model_would() {
    let (folder, outcome) = saved(Runtime::new(Builtin), &Study::new(0, false, true), &stack());
    let new = Study::new(1, false, true).filter(|scan| scan.sample < 7);
    let replayed = replay(folder.path(), "PREDICT", &new).unwrap();
    assert_eq!(replayed.table, Some(outcome.model.predict(&new.sources(), None).unwrap().table));
    assert_eq!(refusal(folder.path(), "PREDICT", &Study::new(1, false, false)), "missing_source");
    assert_eq!(refusal(folder.path(), "FIT_CV", &new), "unreplayable_phase");
    let other = json!({"bundle": folder.path(), "phase": "PREDICT", "bundle_id": "other"});
    assert_eq!(replay_with(Runtime::new(Builtin), &new, other).err().unwrap().code, "request_for_other_bundle");
}

#[test]
fn a_refit_on_reordered_rows_gives_the_same_file() {
    let two_levels = json!([
        {"branch": [stack(), [{"model": "KNeighborsRegressor"}]]},
        {"merge": "predictions"},
        {"model": "Ridge"},
    ]);
    let of_classes = json!([
        {"branch": [[{"model": "LogisticRegression"}], [{"model": "KNeighborsClassifier"}]]},
        {"merge": "predictions"},
        {"model": "LogisticRegression"},
    ]);
    let plain = json!(["MSC", {"model": op("RandomForestRegressor", json!({"n_estimators": 5}))}]);
    for (classes, pipeline, caches) in [(false, plain, 0), (false, two_levels, 4), (true, of_classes, 2)] {
        let mut study = Study::new(0, classes, true);
        let (folder, outcome) = saved(Runtime::new(Builtin), &study, &pipeline);
        study.scans.reverse();
        let replayed = replay(folder.path(), "REFIT", &study).unwrap();
        assert_eq!(replayed.report.caches.len(), caches);
        assert!(replayed.model.as_ref().unwrap().to_bytes().unwrap() == outcome.model.to_bytes().unwrap());
    }
}

#[test]
fn a_refit_refuses_any_other_data() {
    let study = Study::new(0, false, false);
    let (folder, _) = saved(Runtime::new(Builtin), &study, &json!([{"model": "Ridge"}]));
    let edited = |edit: fn(&mut crate::support::Scan)| {
        let mut study = study.clone();
        edit(&mut study.scans[0]);
        refusal(folder.path(), "REFIT", &study)
    };
    assert_eq!(edited(|scan| scan.x[3] += 1e-12), "training_features_mismatch");
    assert_eq!(edited(|scan| scan.y += 1e-12), "training_targets_mismatch");
    assert_eq!(edited(|scan| scan.group += 500), "training_relations_mismatch");
    assert_eq!(edited(|scan| scan.sample += 500), "training_schema_mismatch");
}

#[test]
fn a_stack_is_refitted_only_on_its_verified_cache() {
    let study = Study::new(0, false, false);
    let (folder, _) = saved(Runtime::new(Builtin), &study, &stack());
    assert_eq!(refusal(&folder.path().join("model.outfold"), "REFIT", &study), "missing_oof_cache");

    let cases = [
        ("0.json", "/blocks/1/values/2", json!(3.0), "cache_values_mismatch"),
        ("0.json", "/blocks/1/unit_ids/0", json!("s000"), "cache_units_mismatch"),
        ("0.json", "/blocks/1/fold_id", json!("9"), "cache_folds_mismatch"),
        ("0.json", "/blocks/1/values", json!([1.0]), "oof_shape"),
        ("0.json", "/columns/0", json!("z"), "cache_columns_mismatch"),
        ("0.json", "/level", json!("group"), "cache_level_mismatch"),
        ("0.json", "/level", json!("observation"), "oof_observation_level"),
        ("0.json", "/key", json!("other"), "cache_key_mismatch"),
        ("0.json", "/blocks", json!(1), "damaged_cache"),
        ("manifest.json", "/bundle_id", json!("other"), "cache_for_other_bundle"),
        ("manifest.json", "/caches", json!([]), "cache_set_mismatch"),
        ("manifest.json", "/caches/0/uri", json!("../summary.json"), "unportable_uri"),
        ("manifest.json", "/caches/0/uri", json!("gone.json"), "missing_oof_cache"),
    ];
    for (name, place, value, code) in cases {
        let path = folder.path().join("oof_cache").join(name);
        let whole = fs::read(&path).unwrap();
        let mut document: Value = serde_json::from_slice(&whole).unwrap();
        *document.pointer_mut(place).unwrap() = value;
        fs::write(&path, document.to_string()).unwrap();
        assert_eq!(refusal(folder.path(), "REFIT", &study), code, "{place}");
        fs::write(&path, whole).unwrap();
    }
}

#[test]
fn a_cache_holds_its_base_models_own_out_of_fold_predictions() {
    let study = Study::new(0, false, false);
    let outcome = study.search(&stack(), json!({})).unwrap();
    let alone = study.search(&json!(["SNV", {"model": "PLSRegression"}]), json!({})).unwrap();
    let archive = outcome.model.archive().unwrap();
    let table = outcome.caches[0].to_arrow(Some(&archive.bundle)).unwrap();
    let mut rows: Vec<_> = texts(&table, "sample").into_iter().zip(numbers(&table, "y")).collect();
    rows.sort_by(|a, b| a.0.cmp(&b.0));
    assert!(close(&rows.iter().map(|row| row.1).collect::<Vec<_>>(), &numbers(&alone.oof, "y_pred")));

    let (values, metadata) = outcome.caches[0].to_tensor(Some(&archive.bundle), TensorLayout::RowMajorF64).unwrap();
    assert_eq!(values.values(), numbers(&table, "y"));
    assert_eq!(metadata.blocks.iter().map(|block| block.row_offset).collect::<Vec<_>>(), [0, 18, 36, 54, 72]);
    let mut edited = outcome.caches[0].clone();
    edited.blocks[0].values[0] += 1.0;
    assert_eq!(edited.to_arrow(Some(&archive.bundle)).unwrap_err().code, "cache_values_mismatch");
}

#[test]
fn a_linear_chain_is_explained_by_its_coefficients_times_the_distance_from_the_training_mean() {
    let study = Study::new(0, false, false);
    let (folder, outcome) =
        saved(Runtime::new(Builtin), &study, &json!(["Detrend", "StandardScaler", {"model": "Ridge"}]));
    let new = Study::new(1, false, false).filter(|scan| scan.sample == 0);
    let table = replay(folder.path(), "EXPLAIN", &new).unwrap().table.clone().unwrap();

    let unit_rows = outfold_data::Matrix::from_fn(CHANNELS + 1, CHANNELS, |row, col| f64::from(row == col));
    let at_units = outcome.model.predict_matrix(unit_rows).unwrap().into_values();
    let mean = |value: &dyn Fn(&crate::support::Scan) -> f64| {
        study.scans.iter().map(value).sum::<f64>() / study.scans.len() as f64
    };
    for channel in 0..CHANNELS {
        let expected =
            (at_units[channel] - at_units[CHANNELS]) * (new.scans[0].x[channel] - mean(&|scan| scan.x[channel]));
        assert!(close(&numbers(&table, &(1000 + 2 * channel).to_string()), &[expected]), "{channel}");
    }
    assert!(close(&numbers(&table, "baseline"), &[mean(&|scan| scan.y)]));
}

#[test]
fn importance_reports_its_progress_and_stops_when_cancelled() {
    let study = Study::new(0, false, false);
    let model = study.search(&json!([{"model": "Ridge"}]), json!({})).unwrap().model.clone();
    let options = ExplainOptions { repeats: Some(1000), bands: Some(CHANNELS), ..ExplainOptions::default() };
    let run = explain(model, options, Inputs { sources: study.sources(), ..Inputs::default() }).unwrap();
    let total = loop {
        match run.next(Duration::MAX) {
            Event::Progress(progress) if progress.done > 0 => break progress.total,
            Event::Done => panic!("it ended without progress"),
            _ => {}
        }
    };
    run.cancel();
    assert_eq!(total as usize, FOLDS + 1000 * CHANNELS);
    assert_eq!(run.finish().err().unwrap().code, "cancelled");
}
