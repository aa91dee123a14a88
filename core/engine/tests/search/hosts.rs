//! A host's operators beside the built-in ones.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;
use std::time::Duration;

use outfold_data::{Category, Error, Inputs, Matrix, Result};
use outfold_engine::artifact::Backend;
use outfold_engine::host::{Action, ControllerManifest, Host, NodeResult, Partition, Router, Task, TaskResult};
use outfold_engine::run::{Event, Run};
use outfold_engine::runtime::Runtime;
use outfold_ops::Builtin;
use serde_json::{Value, json};

use crate::support::{Study, close, numbers, op, texts};

type Tamper = Box<dyn Fn(&[Task], &mut Vec<Result<TaskResult>>) + Send + Sync>;

/// Has `Centre` (subtracts the column means) and `Nearest` (one nearest neighbour), which have built-in equals.
struct Lab {
    manifests: Vec<ControllerManifest>,
    thread: ThreadId,
    /// Training features beside their targets, by handle.
    states: Mutex<BTreeMap<u64, Matrix>>,
    seen: Mutex<Vec<Task>>,
    tamper: Tamper,
}

fn manifest(kind: &str, changes: Value) -> ControllerManifest {
    let mut manifest = json!({
        "schema_version": 1,
        "controller_id": kind,
        "controller_version": "1",
        "operator_kind": kind,
        "supported_phases": ["FIT_CV", "REFIT", "PREDICT"],
        "capabilities": ["deterministic", "thread_safe", "emits_predictions", "emits_artifacts", "consumes_oof_predictions", "invertible"],
    });
    manifest.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(manifest).unwrap()
}

impl Lab {
    fn new(tamper: impl Fn(&[Task], &mut Vec<Result<TaskResult>>) + Send + Sync + 'static) -> Arc<Self> {
        let named = |name: &str| json!({"operator_selectors": {"names": [name]}, "max_tasks": 4});
        let kinds = [
            ("transform", "Centre"),
            ("regressor", "Nearest"),
            ("splitter", "Halves"),
            ("augmenter", "Copy"),
            ("filter", "Odd"),
            ("metric", "mae2"),
            ("aggregator", "mean2"),
        ];
        let manifests = kinds.map(|(kind, name)| manifest(kind, named(name))).into();
        let thread = std::thread::current().id();
        Arc::new(Self { manifests, thread, states: Mutex::default(), seen: Mutex::default(), tamper: Box::new(tamper) })
    }

    fn honest() -> Arc<Self> {
        Self::new(|_, _| {})
    }

    fn runtime(self: &Arc<Self>) -> Runtime {
        let mut runtime = Runtime::new(Builtin);
        runtime.hosts.push(self.clone());
        runtime
    }

    fn answer(&self, task: &Task) -> TaskResult {
        let lineage = task.header.lineage;
        let mut header =
            NodeResult { schema_version: 1, lineage, handle: None, rows: None, backend: None, location: None };
        let trained = || Matrix::beside(&[task.train.features.as_ref().unwrap(), task.train.targets.as_ref().unwrap()]);
        let state = || task.header.state.map_or_else(trained, |handle| self.states.lock().unwrap()[&handle].clone());
        let input = task.input.features.as_deref().cloned().unwrap_or_default();
        let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
        let (mut values, mut payload) = (None, None);
        match (task.header.action, &*task.header.operator) {
            (Action::Fit | Action::Load, _) => {
                let loaded = task.payload.as_ref().map(|bytes| serde_json::from_slice::<Vec<Vec<f64>>>(bytes).unwrap());
                let state = loaded.map_or_else(trained, |rows| Matrix::from_rows(rows[0].len(), &rows));
                self.states.lock().unwrap().insert(lineage.task_id, state);
                header.handle = Some(lineage.task_id);
            }
            (Action::Save, _) => {
                (header.backend, payload) =
                    (Some(Backend::Json), serde_json::to_vec(&state().iter_rows().collect::<Vec<_>>()).ok());
            }
            (action, "Centre") => {
                let sign = if action == Action::Invert { 1.0 } else { -1.0 };
                let state = state();
                let means: Vec<f64> = (0..input.cols()).map(|col| mean(state.column(col).collect())).collect();
                values = Some(Matrix::from_fn(input.rows(), input.cols(), |row, col| {
                    input.row(row)[col] + sign * means[col]
                }));
            }
            (_, "Copy") => values = Some(input),
            (_, "Odd") => values = Some(Matrix::from_fn(input.rows(), 1, |row, _| f64::from(input.row(row)[0] > 1.9))),
            (_, "Nearest") => {
                let state = state();
                let distance = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
                let nearest =
                    |row| state.iter_rows().min_by(|a, b| distance(row, a).total_cmp(&distance(row, b))).unwrap();
                values = Some(Matrix::column_vector(input.iter_rows().map(|row| nearest(row)[input.cols()]).collect()));
            }
            (Action::Split, _) => {
                values = Some(Matrix::from_fn(input.rows(), 2, |unit, fold| (1 + (unit + fold + 1) % 2) as f64))
            }
            (Action::Score, _) => {
                let pairs = input.values().iter().zip(task.input.targets.as_ref().unwrap().values());
                values = Some(Matrix::row_vector(vec![mean(pairs.map(|(a, b)| (a - b).abs()).collect())]));
            }
            _ => {
                let rows: Vec<_> = task.header.units.as_ref().unwrap().iter().zip(input.values()).collect();
                let means: Vec<f64> = rows
                    .chunk_by(|a, b| a.0 == b.0)
                    .map(|unit| mean(unit.iter().map(|row| *row.1).collect()))
                    .collect();
                (header.rows, values) = (Some((0..means.len() as u64).collect()), Some(Matrix::column_vector(means)));
            }
        }
        TaskResult { header, values, payload }
    }

    fn live_handles(&self) -> usize {
        self.seen.lock().unwrap().clear();
        self.states.lock().unwrap().len()
    }
}

impl Host for Lab {
    fn manifests(&self) -> &[ControllerManifest] {
        &self.manifests
    }

    fn invoke(&self, tasks: &[Task]) -> Vec<Result<TaskResult>> {
        assert_eq!(std::thread::current().id(), self.thread);
        self.seen.lock().unwrap().extend_from_slice(tasks);
        let mut results = tasks.iter().map(|task| Ok(self.answer(task))).collect();
        (self.tamper)(tasks, &mut results);
        results
    }

    fn release(&self, handle: u64) {
        assert_eq!(std::thread::current().id(), self.thread);
        assert!(self.states.lock().unwrap().remove(&handle).is_some());
    }

    fn needs_host_thread(&self) -> bool {
        true
    }
}

fn study() -> Study {
    Study::new(0, false, false).filter(|scan| scan.sample < 40)
}

fn stack(centre: Value, nearest: Value) -> Value {
    json!([
        "SNV",
        centre,
        {"branch": [[{"model": nearest}], ["Detrend", {"model": "PLSRegression"}]]},
        {"merge": "predictions"},
        {"model": op("Ridge", json!({"alpha": {"_or_": [0.1, 10]}}))},
    ])
}

fn hosted_stack() -> Value {
    stack(json!("Centre"), json!("Nearest"))
}

#[test]
fn host_operators_mix_with_built_in_ones_and_predict_as_their_equals() {
    let lab = Lab::honest();
    let own =
        stack(op("StandardScaler", json!({"with_std": false})), op("KNeighborsRegressor", json!({"n_neighbors": 1})));
    let (built_in, hosted) = (
        study().search(&own, json!({})).unwrap(),
        study().search_with(lab.runtime(), &hosted_stack(), json!({})).unwrap(),
    );

    assert!(close(&numbers(&hosted.oof, "y_pred"), &numbers(&built_in.oof, "y_pred")));
    assert!(close(&[hosted.summary.nested_score.unwrap()], &[built_in.summary.nested_score.unwrap()]));
    let new = Study::new(1, false, false).sources();
    let [left, right] =
        [&hosted, &built_in].map(|run| numbers(&run.model.predict(&new, None).unwrap().table, "y_pred"));
    assert!(close(&left, &right));

    assert_eq!(lab.live_handles(), 2);
    drop(hosted);
    assert_eq!(lab.live_handles(), 0);
}

#[test]
fn a_host_prefix_is_fitted_once_for_all_candidates_and_sees_no_held_out_target() {
    let lab = Lab::honest();
    let pipeline = json!(["Centre", {"_or_": [{"model": "Nearest"}, {"model": op("Ridge", json!({"alpha": {"_range_": [1, 9]}}))}]}]);
    study().search_with(lab.runtime(), &pipeline, json!({"nested": false})).unwrap();

    let seen = lab.seen.lock().unwrap().clone();
    let fits = |name: &str| {
        let on_folds = seen
            .iter()
            .filter(|task| task.header.train.as_ref().is_some_and(|view| view.partition == Partition::FoldTrain));
        on_folds.filter(|task| &*task.header.operator == name).count()
    };
    assert_eq!((fits("Centre"), fits("Nearest")), (5, 5));
    for task in &seen {
        assert!(task.input.targets.is_none());
        if let (Some(train), Some(input)) = (&task.train.features, &task.input.features) {
            assert_eq!((train.rows(), input.rows()), (48, 12));
        }
    }
}

#[test]
fn a_hosts_splitter_metric_and_aggregator_do_what_their_equals_do() {
    let models = json!({"model": op("PLSRegression", json!({"n_components": {"_range_": [1, 4]}}))});
    let roles = json!({"data": {"target": "y", "sample": "id", "group": "group"}});
    let own = json!({"metric": "mae", "pipeline": [{"split": op("KFold", json!({"n_splits": 2}))}, models]});
    let hosted = json!({
        "metric": {"host": "mae2", "objective": "minimize"},
        "reducer": {"reducer": "custom", "custom_reducer_id": "mean2"},
        "pipeline": [{"split": {"host": "Halves"}}, models],
    });
    let own = study().search(&own, roles.clone()).unwrap();
    let hosted = study().search_with(Lab::honest().runtime(), &hosted, roles).unwrap();

    assert_eq!(hosted.summary.metric, "mae2");
    assert!(close(&numbers(&hosted.leaderboard, "mae2"), &numbers(&own.leaderboard, "mae")));
    assert!(close(&hosted.summary.nested_interval.unwrap(), &own.summary.nested_interval.unwrap()));
}

#[test]
fn a_host_processes_targets_augments_and_filters() {
    let search = |pipeline: Value| study().search_with(Lab::honest().runtime(), &pipeline, json!({})).unwrap();
    let ridge = |alpha: f64| json!({"model": op("Ridge", json!({"alpha": alpha}))});
    let plain = numbers(&search(json!([ridge(1.0)])).oof, "y_pred");
    assert!(close(&numbers(&search(json!([{"y_processing": "Centre"}, ridge(1.0)])).oof, "y_pred"), &plain));
    // Every row twice weighs against twice the penalty.
    let doubled = search(json!([{"sample_augmentation": {"transformers": ["Copy"]}}, ridge(2.0)]));
    assert!(close(&numbers(&doubled.oof, "y_pred"), &plain));

    let mut odd: Vec<String> = study().scans.iter().filter(|scan| scan.x[0] > 1.9).map(|scan| scan.id()).collect();
    odd.dedup();
    assert!(!odd.is_empty());
    assert_eq!(search(json!([{"exclude": "Odd"}, ridge(1.0)])).summary.excluded, odd);
}

#[test]
fn a_stateless_transform_is_never_fitted_and_is_applied_once_for_all_folds() {
    let lab = lab_of(vec![manifest("transform", json!({"fit_scope": "stateless"}))]);
    study().search_with(lab.runtime(), &json!(["Copy", {"model": "Ridge"}]), json!({})).unwrap();
    let seen = lab.seen.lock().unwrap().clone();
    let asked: Vec<_> =
        seen.iter().map(|task| (task.header.action, task.header.input.as_ref().unwrap().partition)).collect();
    assert_eq!(asked, [(Action::Apply, Partition::All), (Action::Apply, Partition::FullTrain)]);
}

/// The code of the error that ends a run in which each result of one action is changed.
fn refusal(action: Action, change: impl Fn(&Task, &mut TaskResult) + Send + Sync + 'static) -> String {
    let lab = Lab::new(move |tasks, results| {
        for (task, result) in tasks.iter().zip(results).filter(|(task, _)| task.header.action == action) {
            change(task, result.as_mut().unwrap());
        }
    });
    let pipeline = json!({"reducer": {"reducer": "custom", "custom_reducer_id": "mean2"}, "pipeline": hosted_stack()});
    let error = study().search_with(lab.runtime(), &pipeline, json!({})).err().unwrap();
    assert_eq!(lab.live_handles(), 0);
    error.code.clone()
}

#[test]
fn a_result_that_does_not_answer_its_task_is_refused() {
    use Action::{Aggregate, Apply, Fit, FitPredict};
    let narrowed_when_held_out = |task: &Task, result: &mut TaskResult| {
        if task.header.input.as_ref().unwrap().partition == Partition::FoldValidation {
            result.values = result.values.as_ref().map(|values| values.take_columns(&[0]));
        }
    };
    assert_eq!(refusal(Apply, narrowed_when_held_out), "result_shape");
    assert_eq!(
        refusal(FitPredict, |_, result| result.values.as_mut().unwrap().values_mut()[0] = f64::NAN),
        "non_finite_result"
    );
    assert_eq!(refusal(Fit, |_, result| result.header.lineage.node_id += 1), "result_for_other_variant");
    assert_eq!(refusal(FitPredict, |_, result| result.header.lineage.fold_id += 1), "result_for_other_fold");
    assert_eq!(refusal(Fit, |_, result| result.header.lineage.seed ^= 1), "result_for_other_seed");
    assert_eq!(refusal(Fit, |_, result| result.header.lineage.task_id = 0), "result_for_other_task");
    assert_eq!(refusal(FitPredict, |_, result| result.values = Some(Matrix::zeros(1, 1))), "result_shape");
    assert_eq!(refusal(FitPredict, |_, result| result.values = None), "missing_values");
    assert_eq!(refusal(FitPredict, |_, result| result.header.rows = Some(vec![0, 1])), "training_rows_as_validation");
    assert_eq!(refusal(FitPredict, |_, result| result.header.rows = Some(vec![1000])), "result_rows");
    assert_eq!(refusal(Aggregate, |_, result| result.header.rows.as_mut().unwrap().reverse()), "aggregation_order");
}

#[test]
fn swapped_or_missing_batch_members_are_refused() {
    let code = |lab: Arc<Lab>| {
        study().search_with(lab.runtime(), &json!([{"model": "Nearest"}]), json!({})).err().unwrap().code.clone()
    };
    assert_eq!(code(Lab::new(|_, results| results.reverse())), "batch_order");
    assert_eq!(code(Lab::new(|_, results| results.truncate(1))), "batch_size");
}

#[test]
fn rows_that_come_back_in_another_order_join_by_their_numbers() {
    let reversed = Lab::new(|tasks, results| {
        for (view, result) in
            tasks.iter().zip(results).filter_map(|(task, result)| Some((task.header.input.as_ref()?, result)))
        {
            let (result, order): (_, Vec<u32>) = (result.as_mut().unwrap(), (0..view.rows as u32).rev().collect());
            result.values = result.values.as_ref().map(|values| values.take_rows(&order));
            result.header.rows = Some(order.iter().map(|&row| view.first_row + u64::from(row)).collect());
        }
    });
    let [left, right] =
        [reversed, Lab::honest()].map(|lab| study().search_with(lab.runtime(), &hosted_stack(), json!({})).unwrap());
    assert_eq!(left.oof, right.oof);
}

#[test]
fn a_hosts_refusal_fails_its_candidate_and_its_failure_ends_the_run() {
    let pipeline = json!([{"_or_": [{"model": "Nearest"}, {"model": "Ridge"}]}]);
    let search = |category| {
        let lab = Lab::new(move |_, results| results.fill(Err(Error::new(category, "own", "singular", "Try again."))));
        study().search_with(lab.runtime(), &pipeline, json!({}))
    };
    assert_eq!(texts(&search(Category::Validation).unwrap().leaderboard, "status"), ["ok", "failed"]);
    assert_eq!(search(Category::Controller).err().unwrap().message, "singular");
}

fn start(lab: &Arc<Lab>) -> Run {
    let spec = json!({"pipeline": {"value": hosted_stack()}, "data": {"target": "y", "sample": "id"}, "threads": 3});
    let inputs = Inputs { sources: study().sources(), ..Inputs::default() };
    Run::start(serde_json::from_value(spec).unwrap(), inputs, lab.runtime()).unwrap()
}

#[test]
fn requests_may_be_answered_late_and_out_of_order() {
    let lab = Lab::honest();
    let (run, mut open, mut most_open) = (start(&lab), Vec::new(), 0);
    loop {
        match run.next(Duration::from_millis(2)) {
            Event::Request(request) if request.tasks().is_empty() => request.serve(),
            Event::Request(request) => open.push(request),
            Event::Done => break,
            Event::Pending | Event::Progress(_) => {
                most_open = most_open.max(open.len());
                for request in open.drain(..).rev() {
                    let results = lab.invoke(request.tasks());
                    request.complete(results);
                }
            }
        }
    }
    assert!(most_open > 1);
    assert_eq!(run.outcome().unwrap().oof, start(&lab).finish().unwrap().oof);
}

#[test]
fn a_run_that_is_cancelled_or_dropped_at_any_request_releases_every_handle() {
    for served in 0..30 {
        let lab = Lab::honest();
        let run = start(&lab);
        let requests = std::iter::repeat_with(|| run.next(Duration::MAX)).filter_map(|event| match event {
            Event::Request(request) => Some(request),
            _ => None,
        });
        requests.take(served).for_each(|request| request.serve());
        if served % 2 == 0 {
            run.cancel();
            assert_eq!(run.finish().err().unwrap().code, "cancelled");
        }
        drop(run);
        assert_eq!(lab.live_handles(), 0);
    }
}

fn lab_of(manifests: Vec<ControllerManifest>) -> Arc<Lab> {
    Arc::new(Lab { manifests, ..Arc::into_inner(Lab::honest()).unwrap() })
}

#[test]
fn contradictory_manifests_are_refused() {
    let code = |manifests| Router::new(Arc::new(Builtin), &[lab_of(manifests)], None).err().unwrap().code.clone();
    let changed = |changes| code(vec![manifest("regressor", changes)]);
    assert_eq!(code(vec![manifest("regressor", json!({})); 2]), "duplicate_controller");
    assert_eq!(changed(json!({"supported_phases": []})), "no_phases");
    assert_eq!(changed(json!({"rng_policy": "nondeterministic"})), "contradictory_determinism");
    assert_eq!(changed(json!({"fit_scope": "inference_only"})), "inference_only_trains");
    assert_eq!(changed(json!({"fit_scope": "full_train"})), "full_train_in_cv");
    assert_eq!(changed(json!({"capabilities": ["emits_artifacts"]})), "model_without_predictions");
    assert_eq!(changed(json!({"capabilities": ["emits_predictions"]})), "refit_without_artifacts");
}

#[test]
fn a_graph_that_asks_more_than_a_manifest_offers_is_refused() {
    let code = |changes: Value, pipeline: Value, weight: Value| {
        let options = json!({"data": {"target": "y", "sample": "id", "weight": weight}});
        let runtime = lab_of(vec![manifest("regressor", changes)]).runtime();
        study().search_with(runtime, &pipeline, options).err().unwrap().code.clone()
    };
    let alone = || json!([{"model": op("Nearest", json!({"k": 1}))}]);
    let on_top = json!([{"branch": [[{"model": "Ridge"}], [{"model": "Lasso"}]]}, {"merge": "predictions"}, {"model": "Nearest"}]);
    let images = json!({"ports": [{"name": "x", "accepted_representations": ["image"], "accepted_types": ["image"]}]});
    assert_eq!(code(json!({"supported_phases": ["FIT_CV"]}), alone(), Value::Null), "unsupported_phase");
    assert_eq!(
        code(json!({"capabilities": ["emits_predictions", "emits_artifacts"]}), on_top, Value::Null),
        "oof_not_consumed"
    );
    assert_eq!(code(json!({}), alone(), json!("weight")), "weights_unsupported");
    assert_eq!(code(json!({"parameters": ["n"]}), alone(), Value::Null), "unknown_parameter");
    assert_eq!(code(json!({"data_requirements": images}), alone(), Value::Null), "unmet_data_requirement");
}

#[test]
fn names_go_to_the_lowest_priority_and_a_tie_is_refused() {
    use outfold_engine::controller::{Controller, Params};
    let taking = |id: &str, priority: i32, prefix: &[&str]| {
        manifest(
            "regressor",
            json!({"controller_id": id, "priority": priority, "operator_selectors": {"prefixes": prefix}}),
        )
    };
    let lab = lab_of(vec![
        taking("late", 9, &["sklearn.", "a."]),
        taking("early", -1, &["Lasso", "a.b"]),
        taking("twin", 9, &["a.c"]),
        taking("any", 5, &[]),
    ]);
    let router = Router::new(Arc::new(Builtin), &[lab], None).unwrap();
    let resolved = |name: &str| {
        router.resolve(name, &Params::new()).map_or_else(|error| error.code.clone(), |operator| operator.name)
    };

    assert_eq!(resolved("sklearn.linear_model.Ridge"), "Ridge");
    let negative = json!({"alpha": -1});
    assert_eq!(
        router.resolve("sklearn.linear_model.Ridge", negative.as_object().unwrap()).unwrap_err().code,
        "invalid_parameter"
    );
    assert_eq!(resolved("sklearn.svm.SVR"), "late::sklearn.svm.SVR");
    assert_eq!(resolved("Lasso"), "early::Lasso");
    assert_eq!(resolved("a.b"), "early::a.b");
    assert_eq!(resolved("a.c"), "ambiguous_controller");
    assert_eq!(resolved("twin::a.c"), "twin::a.c");
    assert_eq!(resolved("Other"), "any::Other");
    assert_eq!(resolved("gone::Other"), "unknown_controller");
}

#[test]
fn a_host_that_lists_an_operator_stands_in_only_for_what_the_built_in_one_lacks() {
    use outfold_engine::controller::Controller;
    let lists = json!({
        "operator_selectors": {"names": ["Ridge", "KernelRidge", "Lasso"]},
        "operator_parameters": {"Ridge": ["alpha", "positive", "inner"], "KernelRidge": ["kernel"]},
    });
    let router = Router::new(Arc::new(Builtin), &[lab_of(vec![manifest("regressor", lists)])], None).unwrap();
    for (name, params, expected) in [
        ("Ridge", json!({"alpha": 2}), "Ridge"),
        ("Ridge", json!({"positive": true}), "regressor::Ridge"),
        ("Ridge", json!({"inner__depth": 1}), "regressor::Ridge"),
        ("KernelRidge", json!({"kernel": "chi2"}), "regressor::KernelRidge"),
        ("Ridge", json!({"alpha": -1}), "invalid_parameter"),
        ("Ridge", json!({"alhpa": 1}), "unknown_parameter"),
        ("Lasso", json!({"inner": 1}), "unknown_parameter"),
        ("outfold.builtin::Ridge", json!({"inner": 1}), "unknown_parameter"),
    ] {
        let resolved = router.resolve(name, params.as_object().unwrap());
        assert_eq!(resolved.map_or_else(|error| error.code.clone(), |operator| operator.name), expected, "{params}");
    }
}
