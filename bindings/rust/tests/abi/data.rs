use std::sync::Arc;

use outfold::arrow_array::types::Float64Type;
use outfold::arrow_array::{ArrayRef, Float64Array, ListArray, RecordBatch, StringArray};
use outfold::columns::{self, Column};
use outfold::{AdapterStore, Adapters, Buffer, ColumnView, Data, MatrixView, Provider, Table, contract, data};
use serde_json::{Value, json};

use crate::{code, numbers, texts, watch};

const NAN: f64 = f64::NAN;
const NIR: [f64; 8] = [1., 2., 3., 4., 5., 6., 7., 8.];

/// `nir` has two scans of s1 and one each of s2 and s3. `mir` has two of s2 and one of s1.
fn relations() -> Value {
    let rows = [("n1", 1), ("n2", 1), ("n3", 2), ("n4", 3), ("m1", 2), ("m2", 1), ("m3", 2)];
    let records = rows.map(|(id, sample)| {
        json!({
            "observation_id": id,
            "sample_id": format!("s{sample}"),
            "group_id": if sample == 3 { "g2" } else { "g1" },
            "source_id": if id.starts_with('n') { "nir" } else { "mir" },
            "tags": if id == "n2" { vec!["late"] } else { vec![] },
            "metadata": {"site": sample},
        })
    });
    json!({"records": records})
}

fn plan_of(type_id: &str, representation: &str) -> outfold::Result<data::Plan> {
    let axes = json!([{"name": "sample", "kind": "sample"}, {"name": "x", "kind": "feature"}]);
    let form = json!({"id": representation, "type_id": type_id, "rank": 2, "axes": axes});
    let source = |id| json!({"id": id, "native_representation": form, "granularity": "per_sample_repeated"});
    let schema =
        json!({"dataset_id": "d", "sample_ids": ["s1", "s2", "s3"], "sources": [source("nir"), source("mir")]});
    data::plan(json!({"schema": schema, "relations": relations(), "options": {"policy": {"allow_stateful": true}}}))
}

fn plan() -> data::Plan {
    plan_of("signal", "spectrum").unwrap()
}

fn header(id: &str, names: &[&str], rows: &[&str]) -> Value {
    json!({"feature_set_id": id, "representation_id": "spectrum", "feature_names": names, "observation_ids": rows})
}

fn provider_of(nir: Buffer) -> outfold::Result<Provider> {
    let mir = header("mir", &["c"], &["m3", "m2", "m1"]);
    let targets = [json!({"target_id": "fat", "sample_ids": ["s3", "s1", "s2"], "values": [null, 1.5, 2.5]})];
    Provider::new(plan().envelope, &targets, &[nir, Buffer::Matrix(&mir, MatrixView::new(3, 1, &[30., 10., 20.]))])
}

fn provider(nir: MatrixView) -> outfold::Result<Provider> {
    provider_of(Buffer::Matrix(&header("nir", &["a", "b"], &["n1", "n2", "n3", "n4"]), nir))
}

fn materialized(nir: &[f64]) -> Data {
    provider(MatrixView::new(4, 2, nir)).unwrap().materialize(plan().request).unwrap()
}

fn fusion(mode: &str, reducer: Value) -> Value {
    let sources = ["nir", "mir"].map(|id| json!({"source_id": id, "feature_set_id": id}));
    json!({"fusion": {"feature_set_id": "all", "sources": sources, "mode": mode, "policy": {"reducer": reducer}}})
}

#[test]
fn a_view_exports_identity_targets_and_features() {
    let _watch = watch();
    let data = materialized(&NIR);
    assert_eq!(data.bindings().unwrap()[1]["source_ids"], json!(["nir"]));
    let view = data.view(json!({"sample_ids": ["s3", "s1"], "source_ids": ["nir"], "columns": ["b"]})).unwrap();
    assert_eq!(texts(&view.identity().unwrap(), "group_id"), "g2 g1 g1");
    assert_eq!(numbers(&view.targets(&["fat"]).unwrap(), "fat"), [None, Some(1.5)]);
    assert_eq!(code(view.target("fat")), "missing_target_value");
    let features = view.features(json!({"feature_set_id": "nir"})).unwrap();
    assert_eq!(texts(&features, "observation_id"), "n4 n1 n2");
    assert_eq!(numbers(&features, "b"), [8., 2., 4.].map(Some));
    drop(data);
    assert_eq!(code(view.identity()), "unknown_handle");
}

#[test]
fn every_branch_mode_selects_its_rows() {
    let _watch = watch();
    let data = materialized(&NIR);
    for (mode, selector, expected) in [
        ("by_source", json!({"source_ids": ["mir"]}), "m1 m2 m3"),
        ("by_metadata", json!({"metadata": {"site": 3}}), "n4"),
        ("by_tag", json!({"tags": ["late"]}), "n2"),
        ("by_filter", json!({"filter": {"not": {"has_tag": "late"}}}), "n1 n3 n4 m1 m2 m3"),
        ("separation", json!({"tags": ["late"]}), "n1 n2 n3 n4 m1 m2 m3"),
    ] {
        let branch = json!({"view_id": "v", "branch_id": "b", "mode": mode, "selector": selector});
        let identity = data.view(json!({"branch_view": branch})).unwrap().identity().unwrap();
        assert_eq!(texts(&identity, "observation_id"), expected);
    }
}

#[test]
fn every_layout_gives_the_same_buffer() {
    let _watch = watch();
    let mask = [1, 1, 1, 0, 1, 1, 1, 1];
    let singles = NIR.map(|value| value as f32);
    let columns = [ColumnView::new(&[1., 3., 5., 7.], None), ColumnView::new(&[2., NAN, 6., 8.], Some(&[0b1101]))];
    let batch = RecordBatch::try_from_iter([
        ("observation_id", Arc::new(StringArray::from(vec!["n0", "n1", "n2", "n3", "n4"])) as ArrayRef),
        ("a", Arc::new(Float64Array::from(vec![9., 1., 3., 5., 7.]))),
        ("b", Arc::new(Float64Array::from(vec![None, Some(2.), None, Some(6.), Some(8.)]))),
    ]);
    let table = Table::from_batch(&batch.unwrap().slice(1, 4)).unwrap();
    let manifests = [
        provider(MatrixView::new(4, 2, &NIR).with_validity(&mask)),
        provider(MatrixView::from_f32(4, 2, &singles).with_validity(&mask)),
        provider(MatrixView::from_columns(4, &columns)),
        provider_of(Buffer::Table(&json!({"feature_set_id": "nir", "representation_id": "spectrum"}), &table)),
        provider(MatrixView::new(4, 2, &NIR)),
    ];
    let [rows, singles, columns, arrow, unmasked] = manifests.map(|provider| provider.unwrap().manifests().unwrap());
    assert_eq!(rows[1]["estimated_value_bytes"], 64);
    assert_eq!([&singles, &columns, &arrow], [&rows; 3]);
    assert_ne!(unmasked[1]["buffer_fingerprint"], rows[1]["buffer_fingerprint"]);
}

#[test]
fn wrong_lengths_and_masks_are_refused() {
    let _watch = watch();
    let whole = MatrixView::new(4, 2, &NIR);
    let (short, bitless) = (ColumnView::new(&NIR[..3], None), ColumnView::new(&NIR[..4], Some(&[])));
    for (view, expected) in [
        (MatrixView::new(4, 2, &NIR[..7]), "invalid_argument"),
        (MatrixView::new(usize::MAX, 2, &NIR), "invalid_argument"),
        (MatrixView::new(usize::MAX, 0, &[]), "invalid_argument"),
        (MatrixView::from_columns(4, &[short, short]), "invalid_argument"),
        (MatrixView::from_columns(4, &[bitless, bitless]), "wrong_length"),
        (MatrixView::new(3, 2, &NIR[..6]), "wrong_length"),
        (whole.with_validity(&[1; 7]), "wrong_length"),
        (whole.with_validity(&[2; 8]), "invalid_mask"),
        (MatrixView::new(4, 2, &[NAN; 8]), "non_finite_value"),
    ] {
        assert_eq!(code(provider(view)), expected, "{view:?}");
    }
    let mut request = plan().request;
    request["plan_fingerprint"] = "0".repeat(64).into();
    assert_eq!(code(provider(whole).unwrap().materialize(request)), "fingerprint_mismatch");
}

#[test]
fn fusion_joins_by_identity_into_arrow_and_tensors() {
    let _watch = watch();
    let data = materialized(&NIR);
    let (view, mean) = (data.view(json!({})).unwrap(), json!({"reducer": "mean"}));
    assert_eq!(code(view.features(fusion("inner", Value::Null))), "ambiguous_repeats");
    assert_eq!(numbers(&view.features(fusion("inner", mean.clone())).unwrap(), "mir.c"), [10., 10., 25.].map(Some));

    let tensor = view.collate::<f32>(fusion("left", mean), json!({"pad_value": -1})).unwrap();
    drop((view, data));
    assert_eq!(tensor.shape(), [4, 3]);
    assert_eq!(tensor.values(), [1., 2., 10., 3., 4., 10., 5., 6., 25., 7., 8., -1.]);
    assert_eq!(tensor.presence_mask(), Some(&[1; 12][..]));
    assert_eq!(tensor.validity_mask().unwrap()[9..], [1, 1, 0]);
    assert_eq!(tensor.labels().unwrap()["feature_names"], json!(["nir.a", "nir.b", "mir.c"]));
}

#[test]
fn a_value_beyond_f32_fails_only_the_f32_tensor() {
    let _watch = watch();
    let data = materialized(&[1e300; 8]);
    let (view, nir) = (data.view(json!({})).unwrap(), json!({"feature_set_id": "nir"}));
    assert_eq!(view.collate::<f64>(&nir, json!({})).unwrap().values(), [1e300; 8]);
    assert_eq!(code(view.collate::<f32>(&nir, json!({}))), "f32_overflow");
}

#[test]
fn series_from_arrow_are_padded() {
    let _watch = watch();
    let lists = [1, 2, 1, 1].map(|len| Some(NIR[..len].iter().copied().map(Some)));
    let batch = RecordBatch::try_from_iter([
        ("observation_id", Arc::new(StringArray::from(vec!["n1", "n2", "n3", "n4"])) as ArrayRef),
        ("trace", Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(lists))),
    ]);
    let (header, table) = (json!({"feature_set_id": "nir", "representation_id": "spectrum"}), batch.unwrap());
    let provider = provider_of(Buffer::Table(&header, &Table::from_batch(&table).unwrap())).unwrap();
    let data = provider.materialize(plan().request).unwrap();
    let view = data.view(json!({"sample_ids": ["s1"]})).unwrap();
    let tensor = view.collate::<f64>(json!({"feature_set_id": "nir"}), json!({"padding": "left"})).unwrap();
    assert_eq!((tensor.values(), tensor.presence_mask()), (&[0., 1., 1., 2.][..], Some(&[0, 1, 1, 1][..])));
}

#[test]
fn series_cross_as_plain_columns() {
    let _watch = watch();
    let given = vec![("trace".to_owned(), Column::Series(vec![Some(vec![1.]), Some(vec![2., 3.])]))];
    let table = Table::from_batch(&columns::to_batch(given.clone()).unwrap()).unwrap();
    assert_eq!(columns::from_batch(&table.to_arrow().unwrap()).unwrap(), given);

    let vectors = columns::to_batch([("x".to_owned(), Column::Vectors { width: 1, values: vec![1.] })]);
    assert_eq!(code(columns::from_batch(&vectors.unwrap())), "invalid_argument");
}

#[test]
fn documents_fuse_and_collate_without_a_provider() {
    let _watch = watch();
    let source = |id: &str, samples: [&str; 2], values: [[f64; 1]; 2]| {
        let mut block = header(id, &["x"], &samples);
        (block["sample_ids"], block["values"]) = (json!(samples), json!(values));
        json!({"source_id": id, "block": block})
    };
    let sources = [source("a", ["s1", "s2"], [[1.], [2.]]), source("b", ["s3", "s2"], [[30.], [20.]])];
    let mut fusion = json!({"feature_set_id": "all", "sources": sources, "mode": "outer"});
    let fused = data::fuse(&fusion).unwrap();
    assert_eq!(texts(&fused, "observation_id"), "s1 s2 fused.s3");
    assert_eq!(numbers(&fused, "b.x"), [None, Some(20.), Some(30.)]);
    assert_eq!(
        data::collate::<f64>(json!({"fusion": fusion}), json!({})).unwrap().values(),
        [1., 0., 2., 20., 0., 30.]
    );
    let block = json!({"feature_block": sources[1]["block"]});
    assert_eq!(data::collate::<f32>(block, json!({})).unwrap().values(), [30., 20.]);

    let masks = ["a", "b"].map(|id| json!({"source_id": id, "present": [true, true, true]}));
    fusion["alignment"] = json!({"mode": "outer", "sample_ids": ["s1", "s2", "s3"], "masks": masks});
    assert_eq!(code(data::fuse(&fusion)), "incoherent_mask");
}

#[test]
fn values_reduce_to_samples_and_groups() {
    let _watch = watch();
    let reduce = |level, values: &[f64]| {
        let reduction = json!({"observation_ids": ["n4", "n3", "n2", "n1"], "level": level});
        data::reduce(relations(), reduction, MatrixView::new(values.len(), 1, values))
    };
    assert_eq!(reduce("sample", &[9., 6., 3., 1.]).unwrap().values(), [2., 6., 9.]);
    let groups = reduce("group", &[9., 6., NAN, 1.]).unwrap();
    assert_eq!((groups.values(), groups.labels().unwrap()), (&[3.5, 9.][..], json!({"unit_ids": ["g1", "g2"]})));
    assert_eq!(code(reduce("sample", &[9., 6.])), "wrong_length");
}

#[test]
fn planned_adapters_learn_from_training_rows_and_survive_saving() {
    let _watch = watch();
    assert_eq!(code(plan_of("image", "pixels")), "unsatisfied_port");
    let plan = plan_of("table", "table_with_gaps").unwrap().adapters.unwrap();
    let training = [("nir", MatrixView::new(3, 1, &[1., NAN, 3.])), ("mir", MatrixView::new(3, 1, &[4., 5., 9.]))];
    let mut saved = Adapters::fit(&plan, &training).unwrap().save().unwrap();
    let (loaded, new) = (Adapters::load(&saved).unwrap(), MatrixView::new(2, 1, &[NAN, 100.]));
    assert_eq!(loaded.apply(&[("nir", new), ("mir", new)]).unwrap().values(), [2., 6., 100., 100.]);
    assert_eq!(code(loaded.apply(&[("nir", new)])), "missing_source");
    assert_eq!(code(loaded.apply(&[("nir", new), training[1]])), "invalid_argument");
    saved["payloads"].as_object_mut().unwrap()["adapters/0.impute.json"] = r#"{"means":[7.0]}"#.into();
    assert_eq!(code(Adapters::load(&saved)), "payload_mismatch");
}

#[test]
fn the_store_gives_an_adapter_only_for_its_own_parameters() {
    let _watch = watch();
    let (store, params) = (AdapterStore::new().unwrap(), "a".repeat(64));
    let reference = json!({"adapter_id": "scale", "adapter_version": "1", "params_fingerprint": params});
    let number = store.register(&reference).unwrap();
    assert_eq!(code(store.register(&reference)), "adapter_already_registered");
    assert_eq!(store.materialize("scale", &params), Ok(number));
    assert_eq!(code(store.materialize("scale", &"b".repeat(64))), "adapter_params_mismatch");
    store.release("scale").unwrap();
    assert_eq!(code(store.materialize("scale", &params)), "unknown_fitted_adapter");
}

#[test]
fn contracts_validate_by_name_alone_or_against_a_context() {
    let _watch = watch();
    for listed in contract::list().unwrap() {
        assert!(contract::schema(&listed.name).unwrap()["$schema"].is_string());
        // A pipeline is read by its own parser, which names the place of a fault.
        let expected = if listed.name == "pipeline" { "invalid_value" } else { "serialization_error" };
        assert_eq!(code(contract::validate(&listed.name, 7, None)), expected);
    }
    let data::Plan { mut envelope, request, .. } = plan();
    assert_eq!(json!(contract::validate("relations", relations(), None).unwrap()), envelope["relation_fingerprint"]);
    assert_eq!(contract::validate("materialization_request", &request, Some(&envelope)), Ok(None));
    envelope["coordinator_relations"]["records"][0]["excluded"] = true.into();
    assert_eq!(code(contract::validate("envelope", envelope, None)), "fingerprint_mismatch");
    assert_eq!(code(contract::schema("envelop")), "unknown_contract");
}
