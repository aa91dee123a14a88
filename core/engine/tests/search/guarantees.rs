//! No leakage and determinism, on random graphs.

use std::sync::Arc;

use arrow_array::RecordBatch;
use outfold_data::{Features, Matrix, Result};
use outfold_engine::artifact::Saved;
use outfold_engine::controller::{
    Batch, Controller, Deliver, Diagnostics, Fit, Fitted, Kind, Monitor, Operator, Params, fit_seed,
};
use outfold_engine::model::Model;
use outfold_engine::runtime::Runtime;
use outfold_engine::search::Outcome;
use outfold_ops::Builtin;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::pipelines::Drawing;
use crate::support::{CHANNELS, Study, close, numbers, op, prediction_of, texts};

/// Checks a property of each random graph that can be fitted, which nearly all must be.
fn for_random_graphs(seeds: std::ops::Range<u64>, property: impl Fn(&Study, &Value, Arc<Outcome>, u64) -> bool) {
    let mut refusals = Vec::new();
    for seed in seeds.clone() {
        let (study, pipeline) = Drawing::case(seed);
        match study.search(&pipeline, json!({})) {
            Ok(outcome) => assert!(property(&study, &pipeline, outcome, seed), "seed {seed}: {pipeline}"),
            Err(error) => {
                assert!(
                    ["infeasible_fit", "no_training_rows", "concat_widths"].contains(&error.code.as_str()),
                    "seed {seed}: {error}\n{pipeline}"
                );
                refusals.push(format!("seed {seed}: {error}"));
            }
        }
    }
    assert!(refusals.len() * 10 <= seeds.count(), "{refusals:#?}");
}

/// Whether a sample's prediction stays the same when its fold's targets, and its other units' features, are spoilt.
fn is_sealed(study: &Study, seed: u64, before: &RecordBatch, out_of_fold: impl Fn(&Study) -> RecordBatch) -> bool {
    let mut rng = SmallRng::seed_from_u64(seed);
    let watched = study.scans[rng.random_range(0..study.scans.len())].clone();
    let mut spoilt = study.clone();
    for scan in spoilt.scans.iter_mut().filter(|scan| scan.fold() == watched.fold()) {
        scan.y = if study.classes { (scan.y + 1.0) % 3.0 } else { 9.0 - 2.0 * scan.y };
        if scan.group != watched.group {
            scan.x.iter_mut().for_each(|value| *value *= 1.0 + 0.2 * rng.random::<f64>());
        }
    }
    close(&prediction_of(before, &watched.id()), &prediction_of(&out_of_fold(&spoilt), &watched.id()))
}

#[test]
fn a_prediction_owes_nothing_to_its_own_fold() {
    for_random_graphs(0..120, |study, pipeline, outcome, seed| {
        is_sealed(study, seed, &outcome.oof, |spoilt| spoilt.search(pipeline, json!({})).unwrap().oof.clone())
    });
}

#[test]
fn the_check_catches_a_stack_that_reuses_the_outer_predictions() {
    // The usual mistake: the base model's out-of-fold predictions become a feature, and the same folds score the rest.
    let leaky_stack = |study: &Study| {
        let base =
            study.search(&json!([{"model": op("KNeighborsRegressor", json!({"n_neighbors": 3}))}]), json!({})).unwrap();
        let mut stacked = study.clone();
        stacked.scans.iter_mut().for_each(|scan| scan.x = vec![prediction_of(&base.oof, &scan.id())[0]; 2 * CHANNELS]);
        let roles = json!({"target": "y", "sample": "id", "folds": "fold", "allow": ["split_copies"]});
        stacked.search(&json!([{"model": "Ridge"}]), json!({"data": roles})).unwrap().oof.clone()
    };
    for seed in 0..5 {
        let study = Study::new(seed, false, false);
        assert!(!is_sealed(&study, seed, &leaky_stack(&study), leaky_stack));
    }
}

#[test]
fn a_fold_is_predicted_as_by_a_saved_model_that_never_met_it() {
    for_random_graphs(200..260, |study, pipeline, outcome, _| {
        let without = study.filter(|scan| scan.fold() != 2).search(pipeline, json!({}));
        // The smaller study's own folds can be too small to fit.
        let Ok(without) = without else { return true };
        let model = Model::from_bytes(&without.model.to_bytes().unwrap(), &Runtime::new(Builtin)).unwrap();
        let predicted = model.predict(&study.filter(|scan| scan.fold() == 2).sources(), None).unwrap().table;
        texts(&predicted, "sample")
            .iter()
            .all(|id| close(&prediction_of(&predicted, id), &prediction_of(&outcome.oof, id)))
    });
}

#[test]
fn folds_that_are_made_afresh_do_not_leak_either() {
    let stack = json!([{"branch": [[{"model": "PLSDA"}], ["MSC", {"model": "PLSDA"}]]}, {"merge": "predictions"}, {"model": "LogisticRegression"}]);
    let options =
        || json!({"data": {"target": "y", "sample": "id", "group": "group"}, "split": {"kind": "leave_one_group_out"}});
    let study = Study::new(1, true, false).filter(|scan| scan.group < 15);
    let before = study.search(&stack, options()).unwrap().oof.clone();
    let mut spoilt = study.clone();
    spoilt.scans.iter_mut().filter(|scan| scan.group == 3).for_each(|scan| scan.y = (scan.y + 1.0) % 3.0);
    assert!(close(
        &prediction_of(&before, "s006"),
        &prediction_of(&spoilt.search(&stack, options()).unwrap().oof, "s006")
    ));
}

#[test]
fn a_huge_held_out_spectrum_leaves_its_folds_fit_alone() {
    let pipeline = json!(["MSC", {"model": op("PLSRegression", json!({"n_components": 5, "scale": false}))}]);
    let study = Study::new(0, false, false);
    let mut spoilt = study.clone();
    spoilt.scans[0].x.iter_mut().for_each(|value| *value *= 1000.0);
    let [before, after] =
        [study, spoilt].map(|study| prediction_of(&study.search(&pipeline, json!({})).unwrap().oof, "s010")[0]);
    assert!((before - after).abs() < 1e-11);
}

#[test]
fn results_are_bit_for_bit_the_same_for_any_row_order_and_thread_count() {
    for_random_graphs(400..430, |study, pipeline, _, seed| {
        let searched = json!([{"_or_": [null, "SNV"]}, pipeline]);
        let run = |study: &Study, threads: usize| {
            let options = json!({"threads": threads, "data": {"target": "y", "sample": "id", "group": "group"}});
            let outcome = study.search(&searched, options).map_err(|error| error.code.clone())?;
            Ok::<_, String>((
                json!(outcome.summary),
                outcome.leaderboard.clone(),
                outcome.oof.clone(),
                outcome.model.to_bytes().unwrap(),
            ))
        };
        let mut shuffled = study.clone();
        shuffled.scans.shuffle(&mut SmallRng::seed_from_u64(seed));
        run(study, 1) == run(&shuffled, 3)
    });
}

/// The built-in operators with nothing fused: every step is fitted and applied on its own.
struct Plain;

impl Controller for Plain {
    fn resolve(&self, name: &str, params: &Params) -> Result<Operator> {
        let mut operator = Builtin.resolve(name, params)?;
        (operator.traits.stateless, operator.traits.path) = (false, None);
        Ok(operator)
    }

    fn kind_of(&self, name: &str) -> Result<Kind> {
        Builtin.kind_of(name)
    }

    fn fit(&self, fit: Fit) -> Result<Box<dyn Fitted>> {
        Builtin.fit(fit)
    }

    fn load(&self, operator: &Operator, saved: Saved) -> Result<Box<dyn Fitted>> {
        Builtin.load(operator, saved)
    }

    fn diagnostics(&self) -> &dyn Diagnostics {
        &Builtin
    }

    fn absorbs(&self, _: &[&Operator], _: &Operator, _: usize) -> usize {
        0
    }

    fn invoke_batch(&self, Batch { features, chains, splits, monitor }: Batch, deliver: Deliver) -> Result<()> {
        for (chain_index, chain) in chains.iter().enumerate() {
            for (split_index, split) in splits.iter().enumerate() {
                let (train, seed) = (features.take_rows(&split.train), fit_seed(chain.seed, split.seed));
                let predict = |&operator: &&Operator| {
                    let fitted = self.fit(Fit {
                        operator,
                        features: &train,
                        supervision: &split.supervision,
                        seed,
                        place: Default::default(),
                        monitor,
                    })?;
                    Ok(Arc::unwrap_or_clone(fitted.apply(&features.take_rows(&split.predict), None)?.joined()))
                };
                deliver(chain_index, split_index, chain.models.iter().map(predict).collect());
            }
        }
        Ok(())
    }

    fn spread_order(
        &self,
        features: &Features,
        targets: Option<&Matrix>,
        units: &[u32],
        count: usize,
        monitor: &Monitor,
    ) -> Result<Vec<u32>> {
        Builtin.spread_order(features, targets, units, count, monitor)
    }
}

#[test]
fn fused_execution_equals_plain_execution() {
    for_random_graphs(600..660, |study, pipeline, fused, _| {
        let plain = study.search_with(Runtime::new(Plain), pipeline, json!({})).unwrap();
        study
            .scans
            .iter()
            .all(|scan| close(&prediction_of(&fused.oof, &scan.id()), &prediction_of(&plain.oof, &scan.id())))
    });
}

#[test]
fn a_fused_weighted_sweep_equals_the_plain_one() {
    let sweep = json!([
        {"_or_": [null, "SNV", "MSC"]},
        {"_or_": [null, "Detrend", "FirstDerivative"]},
        {"_or_": [null, "StandardScaler", op("PCA", json!({"n_components": {"_or_": [6, 9]}}))]},
        {"_or_": [
            {"model": op("PLSRegression", json!({"n_components": {"_range_": [1, 6]}, "scale": {"_or_": [true, false]}}))},
            {"model": op("Ridge", json!({"alpha": {"_log_range_": [0.001, 10, 3]}}))},
        ]},
    ]);
    let options =
        json!({"data": {"target": "y", "sample": "id", "folds": "fold", "weight": "weight"}, "nested": false});
    let study = Study::new(7, false, false);
    let scores = |runtime: Runtime| {
        let board = study.search_with(runtime, &sweep, options.clone()).unwrap().leaderboard.clone();
        let mut scores: Vec<_> = texts(&board, "pipeline").into_iter().zip(numbers(&board, "rmse")).collect();
        scores.sort_by(|a, b| a.0.cmp(&b.0));
        scores.into_iter().map(|(_, score)| score).collect::<Vec<_>>()
    };
    assert!(close(&scores(Runtime::new(Builtin)), &scores(Runtime::new(Plain))));
}
