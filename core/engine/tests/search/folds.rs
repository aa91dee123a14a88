//! Splitters, inner folds and the rules that folds obey.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use outfold_data::{Cohort, Dataset, Features, Labels, Matrix, Result, Targets};
use outfold_engine::controller::Monitor;
use outfold_engine::folds::{Design, Fold, FoldSet, Samples, all_samples, samples_of};
use outfold_engine::host::Router;
use outfold_engine::settings::Settings;
use outfold_ops::Builtin;
use serde_json::{Value, json};

use crate::support::{Study, close, numbers, op, prediction_of, texts};

/// A row per sample, with these units and classes. Sample `i` is at time `i`, and its one feature is `i²`.
fn dataset(units: &[u32], classes: Option<&[usize]>) -> Dataset {
    let size = units.len();
    let names = (0..=*units.iter().max().unwrap()).map(|unit| unit.to_string()).collect();
    let groups = Some(Labels { names, codes: units.to_vec() });
    let targets = Targets {
        names: vec!["y".to_owned()],
        classes: classes.map(|_| ["a", "b", "c"].map(String::from).to_vec()),
        values: Matrix::from_fn(size, 1, |row, _| classes.map_or(row, |classes| classes[row]) as f64),
    };
    Dataset {
        cohort: Cohort { units: units.to_vec(), groups, ..Cohort::of_independent_rows(size) },
        features: Features::single("x", Matrix::from_fn(size, 1, |row, _| (row * row) as f64)),
        targets: Some(targets),
    }
}

fn timed(units: &[u32]) -> Dataset {
    let mut dataset = dataset(units, None);
    dataset.cohort.times = Some((0..units.len()).map(|time| (time as f64, time as f64)).collect());
    dataset
}

fn design(dataset: &Dataset, settings: Value) -> Result<Design<'_>> {
    static ROUTER: LazyLock<Router> = LazyLock::new(|| Router::new(Arc::new(Builtin), &[], None).unwrap());
    static MONITOR: LazyLock<Monitor> = LazyLock::new(Monitor::default);
    Design::new(dataset, &serde_json::from_value::<Settings>(settings).unwrap(), &ROUTER, &MONITOR)
}

fn k_fold(folds: usize, stratified: bool) -> Value {
    json!({"kind": "k_fold", "folds": folds, "repeats": 1, "shuffle": true, "stratified": stratified, "seed": null})
}

fn listed(samples: &Samples) -> Vec<usize> {
    samples.ones().collect()
}

fn validation_sets(folds: &FoldSet) -> Vec<Vec<usize>> {
    folds.iter().map(|fold| listed(&fold.validation)).collect()
}

#[test]
fn groups_stay_whole_at_both_levels_with_any_splitter() {
    let units: Vec<u32> = (0..12).map(|row| row % 6).collect();
    let dataset = dataset(&units, None);
    let splitters = [
        k_fold(3, false),
        json!({"kind": "group_k_fold", "folds": 3, "shuffle": false, "seed": null}),
        json!({"kind": "leave_one_out"}),
        json!({"kind": "shuffle_split", "splits": 3, "test_size": 0.3, "stratified": false, "seed": null}),
        json!({"kind": "kennard_stone", "test_size": 2, "targets": true}),
    ];
    for split in splitters {
        let design = design(&dataset, json!({"split": split, "inner_cv": k_fold(2, false)})).unwrap();
        let nesting = design.nesting().unwrap();
        let of = |samples: &Samples| samples.ones().map(|sample| units[sample]).collect::<BTreeSet<_>>();
        for fold in design.outer.iter().chain(nesting.inner.iter().flat_map(|inner| inner.iter())) {
            assert!(of(&fold.train).is_disjoint(&of(&fold.validation)));
        }
        for (outer, inner) in nesting.outer.iter().zip(&nesting.inner) {
            assert_eq!((inner.len(), inner.validated()), (2, outer.train.clone()));
        }
    }
}

#[test]
fn fewer_units_than_folds_is_refused_with_both_counts() {
    let error = design(&dataset(&[0, 0, 0, 1, 1, 1], None), json!({})).err().unwrap();
    assert_eq!(error.message, "5 folds need at least 5 units, and there are 2");
}

#[test]
fn group_k_fold_puts_the_largest_group_in_the_smallest_fold() {
    let dataset = dataset(&[0, 1, 1, 1, 1, 2, 2, 3], None);
    let design =
        design(&dataset, json!({"split": {"kind": "group_k_fold", "folds": 2, "shuffle": false, "seed": null}}));
    assert_eq!(validation_sets(&design.unwrap().outer), [[1, 2, 3, 4], [0, 5, 6, 7]]);
}

#[test]
fn stratified_group_folds_hold_every_class_where_they_can() {
    let dataset = dataset(&[0, 1, 1, 2, 2, 3], Some(&[1, 1, 0, 0, 2, 2]));
    for seed in 0..100 {
        let mut two =
            validation_sets(&design(&dataset, json!({"split": k_fold(2, true), "seed": seed})).unwrap().outer);
        two.sort();
        assert_eq!(two, [[0, 3, 4], [1, 2, 5]]);
        let four = design(&dataset, json!({"split": k_fold(4, true), "seed": seed})).unwrap();
        assert_eq!(four.outer.iter().filter(|fold| !fold.validation.is_clear()).count(), 4);
        assert!(four.notes.iter().any(|note| note.contains("`a`") && note.contains("all 4 folds")), "{:?}", four.notes);
    }
}

#[test]
fn stratified_splits_keep_the_classes_in_proportion() {
    let classes: Vec<usize> = (0..40).map(|sample| usize::from(sample >= 30)).collect();
    let dataset = dataset(&(0..40).collect::<Vec<_>>(), Some(&classes));
    let shuffle = json!({"kind": "shuffle_split", "splits": 5, "test_size": 0.2, "stratified": true, "seed": null});
    for settings in [json!({}), json!({"split": shuffle})] {
        for held in validation_sets(&design(&dataset, settings).unwrap().outer) {
            assert_eq!((held.len(), held.iter().filter(|&&sample| sample >= 30).count()), (8, 2));
        }
    }
}

#[test]
fn splits_in_time_train_on_the_past_at_every_level() {
    let dataset = timed(&(0..36).map(|sample| sample / 2).collect::<Vec<_>>());
    let design = design(&dataset, json!({})).unwrap();
    assert_eq!(validation_sets(&design.outer)[0], [6, 7, 8, 9, 10, 11]);
    let nesting = design.nesting().unwrap();
    let stacking = design.stacking_folds(&design.outer[3].train).unwrap();
    for fold in nesting.inner.iter().chain([&nesting.outer, &stacking]).flat_map(|folds| folds.iter()) {
        assert!(fold.train.maximum() < fold.validation.minimum());
    }
}

#[test]
fn given_folds_that_follow_time_nest_in_time_with_their_gap() {
    let dataset = timed(&(0..16).collect::<Vec<_>>());
    let sides = |folds: Value| design(&dataset, json!({"split": {"kind": "sides", "folds": folds}}));
    let nesting = sides(json!(["1111111100220000", "1111111111100222"])).unwrap().nesting().unwrap();
    assert_eq!(validation_sets(&nesting.outer), [vec![10, 11], vec![13, 14, 15]]);
    for fold in nesting.inner.iter().flat_map(|folds| folds.iter()) {
        assert_eq!(fold.train.maximum().unwrap() + 3, fold.validation.minimum().unwrap());
    }
    assert_eq!(sides(json!(["2211111111111110"])).unwrap().nesting().unwrap().outer.len(), 5);
    for malformed in ["12", "1111111111111123"] {
        assert_eq!(sides(json!([malformed])).err().unwrap().code, "invalid_split");
    }
}

#[test]
fn a_unit_that_runs_into_a_folds_period_does_not_train_for_it() {
    let dataset = timed(&[0, 1, 2, 3, 4, 5, 1]);
    let design = design(&dataset, json!({"split": {"kind": "time_series", "splits": 2, "gap": 0, "test_size": null}}));
    assert_eq!(
        design.unwrap().outer.iter().map(|fold| listed(&fold.train)).collect::<Vec<_>>(),
        [vec![0], vec![0, 2, 3]]
    );
}

#[test]
fn kennard_stone_trains_on_the_extremes_and_the_middle() {
    let dataset = dataset(&[0, 1, 2, 3, 4], None);
    let design = design(&dataset, json!({"split": {"kind": "kennard_stone", "test_size": 2, "targets": false}}));
    assert_eq!(listed(&design.unwrap().outer[0].train), [0, 3, 4]);
}

#[test]
fn many_folds_nest_on_five() {
    let dataset = dataset(&(0..30).collect::<Vec<_>>(), None);
    let nesting = design(&dataset, json!({"split": {"kind": "leave_one_out"}})).unwrap().nesting().unwrap();
    assert_eq!(nesting.inner.iter().map(|inner| inner.len()).collect::<Vec<_>>(), [4; 5]);
}

#[test]
fn the_nested_score_splits_no_fold_of_a_fold_column() {
    let classes: Vec<usize> = (0..48).map(|sample| sample / 16).collect();
    for (sites, train_only, classes, nested) in
        [(12, false, None, 5), (12, true, Some(&*classes), 5), (4, true, None, 3), (2, true, None, 1)]
    {
        let mut dataset = dataset(&(0..48).collect::<Vec<_>>(), classes);
        let site = |sample: usize| (sample * sites / 48) as i32 - i32::from(train_only);
        let names: Vec<String> = (0..48).map(|sample| site(sample).to_string()).collect();
        dataset.cohort.folds = Some(Labels::intern(names.iter().map(String::as_str)));
        let design = design(&dataset, json!({})).unwrap();
        let outer = design.nesting().unwrap().outer;
        assert_eq!((outer.len(), outer.validated()), (nested, design.outer.validated()));
        for fold in outer.iter() {
            assert!(fold.train.ones().all(|trained| fold.validation.ones().all(|held| site(trained) != site(held))));
        }
    }
}

#[test]
fn a_lone_candidate_gains_no_score_or_interval_from_averaging_its_repeats() {
    let run = |repeats: usize| {
        let split = op("RepeatedKFold", json!({"n_splits": 3, "n_repeats": repeats}));
        let pipeline = json!([{"split": split}, {"model": op("KNeighborsRegressor", json!({"n_neighbors": 1}))}]);
        Study::new(0, false, false).search(&pipeline, json!({"data": {"target": "y", "sample": "id"}})).unwrap()
    };
    let (few, many) = (run(2), run(10));
    assert_eq!(few.summary.nested_score, many.summary.nested_score);
    assert!(many.summary.cv_score < many.summary.nested_score);
    let [few, many] = [few, many].map(|run| run.model.archive().unwrap().bundle.calibration.clone().unwrap());
    assert_eq!(few, many);
}

#[test]
fn a_lone_candidate_gets_no_score_or_interval_from_the_easy_samples_of_kennard_stone() {
    let run = |split: Value, nested: bool| {
        let options = json!({"data": {"target": "y", "sample": "id"}, "split": split, "nested": nested});
        let outcome = Study::new(0, false, false).search(&json!([{"model": "KNeighborsRegressor"}]), options).unwrap();
        (outcome.summary.nested_score, outcome.model.archive().unwrap().bundle.calibration.clone())
    };
    let spread = json!({"kind": "kennard_stone", "test_size": 20, "targets": false});
    assert_eq!(run(spread.clone(), true), run(Value::Null, true));
    assert_eq!(run(spread, false), (None, None));
}

#[test]
fn leaking_or_malformed_folds_are_refused_each_with_its_own_code() {
    let cohort = dataset(&[0, 0, 1, 2, 3], None).cohort;
    let refusal = |train: &[u32], validation: &[u32], universe: &Samples| {
        let [train, validation] = [train, validation].map(|side| samples_of(&cohort, side.iter().copied()));
        FoldSet::new(vec![Fold { name: "1".to_owned(), train, validation }], &cohort, universe)
            .unwrap_err()
            .code
            .clone()
    };
    let all = all_samples(&cohort);
    assert_eq!(refusal(&[2, 3], &[3], &all), "fold_overlap");
    assert_eq!(refusal(&[0, 2], &[1], &all), "fold_splits_unit");
    assert_eq!(refusal(&[2], &[], &all), "empty_fold");
    assert_eq!(refusal(&[2], &[4], &samples_of(&cohort, 0..4)), "fold_outside_training");

    let given = json!({"split": {"kind": "given", "folds": [{"train": ["3"], "validation": ["9"]}]}});
    assert_eq!(design(&dataset(&[0, 1, 2], None), given).err().unwrap().code, "unknown_sample");
    let mut ungrouped = dataset(&[0, 1, 2], None);
    ungrouped.cohort.groups = None;
    assert_eq!(
        design(&ungrouped, json!({"split": {"kind": "leave_one_group_out"}})).err().unwrap().code,
        "missing_groups"
    );
}

#[test]
fn repeated_folds_are_averaged_and_untested_samples_stay_empty() {
    let study = Study::new(0, false, false).filter(|scan| scan.sample < 8);
    let ids = |samples: &[usize]| samples.iter().map(|sample| format!("s{sample:03}")).collect::<Vec<_>>();
    let fold = |train: &[usize], validation: &[usize]| json!({"train": ids(train), "validation": ids(validation)});
    let (first, second) = (fold(&[0, 1, 4, 5], &[2, 3, 6, 7]), fold(&[0, 1, 6, 7], &[2, 3, 4, 5]));
    let run = |folds: Value| {
        let options = json!({"data": {"target": "y", "sample": "id"}, "split": {"kind": "given", "folds": folds}});
        study.search(&json!([{"model": "Ridge"}]), options).unwrap()
    };
    let both = run(json!([first, second]));
    let alone = [first, second].map(|fold| prediction_of(&run(json!([fold])).oof, "s002")[0]);

    assert!(close(&prediction_of(&both.oof, "s002"), &[(alone[0] + alone[1]) / 2.0]));
    assert_eq!(texts(&both.oof, "fold")[..3], ["", "", "1 2"]);
    assert_eq!(numbers(&both.oof, "y_pred").iter().filter(|value| value.is_nan()).count(), 2);
    assert!(both.summary.notes.iter().any(|note| note.contains("No fold validates 2")));
}

#[test]
fn stacks_and_nesting_work_on_repeated_resampled_and_timed_folds() {
    let study = Study::new(3, false, false);
    let splitters = [
        op("RepeatedKFold", json!({"n_splits": 2, "n_repeats": 2})),
        op("ShuffleSplit", json!({"n_splits": 3, "test_size": 0.25})),
        op("TimeSeriesSplit", json!({"n_splits": 3})),
        op("KennardStone", json!({"test_size": 0.25})),
    ];
    for splitter in splitters {
        let pipeline = json!([
            {"split": splitter},
            {"branch": [[{"model": "Ridge"}], ["SNV", {"model": "PLSRegression"}]]},
            {"merge": "predictions"},
            {"model": op("Ridge", json!({"alpha": {"_or_": [0.01, 1000]}}))},
        ]);
        let options = json!({"data": {"target": "y", "sample": "id", "group": "group", "time": "day"}});
        let summary = study.search(&pipeline, options).unwrap().summary.clone();
        // The target's own spread is 0.41.
        assert!(summary.best.contains("0.01") && summary.nested_score.unwrap() < 0.3, "{splitter}: {summary:?}");
    }
}

#[test]
fn a_holdout_is_scored_but_never_trained_on() {
    let pipeline =
        json!([op("KennardStone", json!({"test_size": 0.2})), op("KFold", json!({"n_splits": 4})), {"model": "Ridge"}]);
    let options = || json!({"data": {"target": "y", "sample": "id", "group": "group"}});
    let study = Study::new(0, false, false);
    let before = study.search(&pipeline, options()).unwrap();
    let held = texts(before.test.as_ref().unwrap(), "sample");
    assert_eq!((held.len(), before.oof.num_rows()), (18, 72));

    let mut spoilt = study.clone();
    spoilt.scans.iter_mut().filter(|scan| held.contains(&scan.id())).for_each(|scan| scan.y += 5.0);
    let after = spoilt.search(&pipeline, options()).unwrap();
    assert!(close(&numbers(before.test.as_ref().unwrap(), "y_pred"), &numbers(after.test.as_ref().unwrap(), "y_pred")));
    assert!(after.summary.test_score.unwrap() > 4.0 && after.summary.cv_score == before.summary.cv_score);
}
