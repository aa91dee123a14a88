//! Saving and loading.

use std::io::{Cursor, Read, Write};

use outfold_data::{Result, fingerprint};
use outfold_engine::bundle::Bundle;
use outfold_engine::model::Model;
use outfold_engine::runtime::Runtime;
use outfold_ops::Builtin;
use serde_json::{Value, json};

use crate::replay::stack;
use crate::support::Study;

fn saved() -> Vec<u8> {
    let outcome = Study::new(0, false, false).search(&json!(["MSC", {"model": "PLSRegression"}]), json!({})).unwrap();
    outcome.model.to_bytes().unwrap()
}

#[test]
fn a_loaded_model_saves_as_the_same_bytes() {
    let bytes = saved();
    assert_eq!(Model::from_bytes(&bytes, &Runtime::new(Builtin)).unwrap().to_bytes().unwrap(), bytes);
}

#[test]
fn any_truncation_or_changed_byte_is_refused() {
    let bytes = saved();
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 1 << (at % 8);
        for damaged in [&changed[..], &bytes[..at]] {
            let error = Model::from_bytes(damaged, &Runtime::new(Builtin)).err().unwrap_or_else(|| panic!("byte {at}"));
            assert!(["damaged_model", "not_a_model"].contains(&error.code.as_str()), "byte {at}: {error}");
        }
    }
}

/// The file with another manifest, under a new id and a new seal.
fn resealed(bytes: &[u8], mut manifest: Value) -> Vec<u8> {
    manifest["bundle_id"] = Bundle::id_of(&manifest).into();
    let mut source = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let mut copy = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..source.len() {
        let (mut member, mut content) = (source.by_index(index).unwrap(), Vec::new());
        let name = member.name().unwrap().into_owned();
        member.read_to_end(&mut content).unwrap();
        copy.start_file(
            &name,
            zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
        )
        .unwrap();
        copy.write_all(&if name == "manifest.json" { manifest.to_string().into_bytes() } else { content }).unwrap();
    }
    copy.set_comment(format!("outfold-sha256:{:064}", 0)).unwrap();
    let mut sealed = copy.finish().unwrap().into_inner();
    sealed.truncate(sealed.len() - 64);
    sealed.extend(fingerprint::of_bytes(&sealed).into_bytes());
    sealed
}

fn saved_stack() -> (Vec<u8>, Value) {
    let archive = Study::new(0, false, false).search(&stack(), json!({})).unwrap().model.archive().unwrap();
    (archive.to_bytes().unwrap(), archive.manifest().unwrap())
}

fn load_with(bytes: &[u8], manifest: &Value, place: &str, value: Value) -> Result<Model> {
    let mut manifest = manifest.clone();
    *manifest.pointer_mut(place).unwrap() = value;
    Model::from_bytes(&resealed(bytes, manifest), &Runtime::new(Builtin))
}

#[test]
fn a_resealed_manifest_that_contradicts_itself_is_refused() {
    let (bytes, manifest) = saved_stack();
    let other = json!(fingerprint::of_bytes(b"other"));
    let ridge = manifest["operators"].as_array().unwrap().iter().position(|one| one["name"] == "Ridge").unwrap();
    let nodes = manifest["nodes"].as_array().unwrap();
    let doubling =
        (nodes.len() - 1..50).map(|node| json!({"step": {"kind": "join", "layout": "single"}, "inputs": [node, node]}));
    let wide: Value = nodes.iter().cloned().chain(doubling).collect();
    let cases = [
        ("/format_version", json!(2), "unsupported_format"),
        ("/artifacts/0/content_fingerprint", other.clone(), "payload_mismatch"),
        ("/artifacts/0/size_bytes", json!(1), "payload_mismatch"),
        ("/artifacts/0/uri", json!("../state"), "unportable_uri"),
        ("/artifacts/0/uri", json!("state"), "members_mismatch"),
        ("/artifacts/0/uri", manifest["artifacts"][1]["uri"].clone(), "duplicate_artifact_uri"),
        ("/artifacts/0/id", manifest["artifacts"][1]["id"].clone(), "duplicate_artifact"),
        ("/artifacts/0/node", json!(0), "unexpected_artifact"),
        ("/artifacts/0/node", json!(99), "artifact_order"),
        ("/artifacts/0/controller_id", json!("other"), "artifact_controller_mismatch"),
        ("/artifacts/0/backend", json!("json"), "artifact_backend_mismatch"),
        (&format!("/operators/{ridge}/params/alpha"), json!(7), "artifact_params_mismatch"),
        ("/kept_bases/0", json!([0, 0]), "stack_mismatch"),
        ("/prediction_requirements", json!([]), "oof_edges_mismatch"),
        ("/controllers", json!({}), "controllers_mismatch"),
        ("/settings/seed", json!(1), "settings_mismatch"),
        ("/roles/allow", json!(["split_copies"]), "unrecorded_override"),
        ("/calibration/errors/0/quantiles/0", json!(1e9), "calibration_mismatch"),
        ("/calibration/errors/0/quantiles/0", json!(-1), "calibration_mismatch"),
        ("/domain/size_bytes", json!(1), "payload_mismatch"),
        ("/domain", json!(null), "members_mismatch"),
        ("/baseline", json!([]), "baseline_mismatch"),
        ("/model/input/targets", json!([]), "invalid_input_schema"),
        ("/nodes", wide, "graph_too_wide"),
    ];
    for (place, value, code) in cases {
        assert_eq!(load_with(&bytes, &manifest, place, value).err().unwrap().code, code, "{place}");
    }
    let mut edited = manifest.clone();
    edited["model"]["origin"]["cv_score"] = json!(0.0);
    assert_eq!(Bundle::from_json(&edited).unwrap_err().code, "fingerprint_mismatch");
}

fn places(value: &Value, at: String, all: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, field)| places(field, format!("{at}/{name}"), all)),
        Value::Array(items) => {
            let few = if items.iter().all(Value::is_f64) { 1 } else { items.len() };
            items.iter().take(few).enumerate().for_each(|(index, item)| places(item, format!("{at}/{index}"), all));
        }
        _ => {}
    }
    all.extend((!at.is_empty()).then_some(at));
}

#[test]
fn no_resealed_change_to_one_field_makes_loading_or_predicting_panic() {
    let (bytes, manifest) = saved_stack();
    let (sources, mut all) = (Study::new(1, false, false).filter(|scan| scan.sample < 3).sources(), Vec::new());
    load_with(&bytes, &manifest, "/written_by", json!("")).unwrap().predict(&sources, None).unwrap();
    places(&manifest, String::new(), &mut all);
    for place in all.iter().filter(|place| !place.contains("/cache/")) {
        let changes = match manifest.pointer(place).unwrap() {
            Value::Number(_) => vec![json!(0), json!(2), json!(u64::MAX)],
            Value::String(_) => vec![json!("")],
            Value::Array(items) => vec![json!([]), json!([&items[..], &items[..]].concat())],
            Value::Bool(flag) => vec![json!(!flag)],
            Value::Null => vec![json!([]), json!(["a"]), json!(u64::MAX)],
            Value::Object(_) => vec![json!({})],
        };
        for change in changes {
            let used = load_with(&bytes, &manifest, place, change).and_then(|model| model.predict(&sources, None));
            assert!(used.err().is_none_or(|error| error.code != "internal"), "{place}");
        }
    }
}
