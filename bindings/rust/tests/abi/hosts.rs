use std::error::Error as _;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use outfold::arrow_array::ffi::to_ffi;
use outfold::arrow_array::{Array, Float64Array};
use outfold::{Action, Controller, Error, Event, Input, Model, Request, Result, Run, Runtime, Status, Table};
use serde_json::{Value, json};

use crate::lab::{Lab, SAMPLES, Sum, description, tables};
use crate::{code, numbers, texts, watch};

const SUMS: &str = "[{model: {class: Sum, params: {k: {_range_: [1, 4]}}}}]";
const BUILT_IN: &str = "[SNV, {model: {class: PLSRegression, params: {n_components: {_range_: [1, 4]}}}}]";

fn job(pipeline: &str, data: Value) -> Value {
    json!({"pipeline": {"text": pipeline}, "data": data, "threads": 2})
}

fn roles() -> Value {
    json!({"target": "y", "sample": "sample_id", "group": "group_id"})
}

fn named(tables: &[Table; 2]) -> [Input<'_>; 2] {
    [0, 1].map(|at| Input { name: Some(["nir", "mir"][at]), ..Input::source(&tables[at]) })
}

fn on_tables(runtime: &Runtime, pipeline: &str) -> Result<Run> {
    runtime.finish(job(pipeline, roles()), &named(&tables()))
}

fn on_lab(runtime: &Runtime, lab: &Arc<Lab>, pipeline: &str, data: Value) -> Result<Run> {
    runtime.finish(job(pipeline, data), &[Input::source(&lab.table())])
}

fn holding(lab: &Arc<Lab>) -> Runtime {
    Sum { lab: Some(lab.clone()), ..Sum::default() }.runtime()
}

fn oof(run: &Run) -> Vec<Option<f64>> {
    numbers(&run.table("oof").unwrap(), "y_pred")
}

fn predicted(model: &Model, inputs: &[Input]) -> Vec<Option<f64>> {
    numbers(&model.predict(inputs, ()).unwrap().table, "y_pred")
}

#[track_caller]
fn assert_close(a: &[Option<f64>], b: &[Option<f64>]) {
    assert_eq!((a.len(), b.len()), (SAMPLES, SAMPLES));
    assert!(a.iter().zip(b).all(|(a, b)| (a.unwrap() - b.unwrap()).abs() < 1e-12), "{a:?}\n{b:?}");
}

#[test]
fn a_providers_data_gives_exactly_the_run_of_its_tables() {
    let _watch = watch();
    let (runtime, lab) = (Runtime::default(), Arc::new(Lab::new()));
    let (provided, read) =
        (on_lab(&runtime, &lab, BUILT_IN, json!({})).unwrap(), on_tables(&runtime, BUILT_IN).unwrap());
    assert_eq!(lab.exports.load(Ordering::Relaxed), 2, "one for each source");
    assert_eq!(provided.table("oof"), read.table("oof"));
    assert_eq!(provided.summary().unwrap().document["n_units"], SAMPLES / 2);
    let expected = predicted(&read.model().unwrap(), &named(&tables()));
    assert_eq!(predicted(&provided.model().unwrap(), &named(&tables())), expected);
    assert_eq!(predicted(&read.model().unwrap(), &[Input::source(&lab.table())]), expected);
}

#[test]
fn held_features_are_never_exported_and_give_the_same_predictions() {
    let _watch = watch();
    let lab = Arc::new(Lab::new());
    let (held, read) =
        (on_lab(&holding(&lab), &lab, SUMS, json!({})).unwrap(), on_tables(&holding(&lab), SUMS).unwrap());
    assert_close(&oof(&held), &oof(&read));
    let model = holding(&lab).load_bytes(&held.model().unwrap().to_bytes().unwrap()).unwrap();
    let expected = predicted(&read.model().unwrap(), &named(&tables()));
    assert_close(&predicted(&model, &[Input::source(&lab.table())]), &expected);
    assert_close(&predicted(&model, &named(&tables())), &expected);
    assert_eq!(lab.exports.load(Ordering::Relaxed), 0);
    assert!(held.summary().unwrap().document["notes"].to_string().contains("not checked for copies"));

    on_lab(&holding(&lab), &lab, "[SNV, {model: {class: Sum, params: {k: 1}}}]", json!({})).unwrap();
    assert_eq!(lab.exports.load(Ordering::Relaxed), 2, "a built-in step needs the features");
}

#[test]
fn a_providers_metadata_can_give_the_folds() {
    let _watch = watch();
    let lab = Arc::new(Lab::new());
    let run = on_lab(&holding(&lab), &lab, SUMS, json!({"folds": "batch"})).unwrap();
    let expected: Vec<_> = (0..SAMPLES).map(|sample| (sample / 8).to_string()).collect();
    assert_eq!(texts(&run.table("oof").unwrap(), "fold"), expected.join(" "));
}

#[test]
fn what_a_provider_cannot_serve_is_refused_by_name() {
    let _watch = watch();
    let lab = Arc::new(Lab::new());
    let refusal = |pipeline, data| code(on_lab(&holding(&lab), &lab, pipeline, data));
    let spread = "[{split: KennardStone}, {model: {class: Sum, params: {k: 1}}}]";
    assert_eq!(refusal(spread, json!({})), "needs_features");
    assert_eq!(refusal(SUMS, json!({"group": "batch"})), "role_of_provider");
    assert_eq!(refusal(SUMS, json!({"target": "fat"})), "unknown_target");
    assert_eq!(refusal(SUMS, json!({"folds": "site"})), "unknown_metadata_column");
    let mut gappy = description(|group| group);
    gappy["schema"]["sources"][1]["native_representation"]["id"] = json!("optional_spectrum");
    let mut plan_with = |allow_stateful: bool| {
        let request = json!({"schema": gappy["schema"], "options": {"policy": {"allow_stateful": allow_stateful}}});
        gappy["envelope"] = outfold::data::plan(request)?.envelope;
        let table = Table::from_provider(Arc::new(Lab::trusting()), &gappy)?;
        holding(&lab).plan(job(SUMS, json!({})), &[Input::source(&table)], None)
    };
    assert!(plan_with(false).unwrap().document["notes"].to_string().contains("no port accepts the source `mir`"));
    let error = plan_with(true).unwrap_err();
    assert!(error.code == "needs_features" && error.message.contains("impute_spectrum"), "{error:?}");
    let (provided, tables) = (lab.table(), tables());
    let mixed = [Input::source(&tables[0]), Input::source(&provided)];
    assert_eq!(code(Run::finish(job(BUILT_IN, json!({})), &mixed)), "invalid_argument");
    assert_eq!(lab.exports.load(Ordering::Relaxed), 0);
}

#[test]
fn a_provider_must_match_its_envelope() {
    let _watch = watch();
    let lab = Arc::new(Lab::new());
    let run = |lab: &Arc<Lab>, described| {
        Run::finish(job(BUILT_IN, json!({})), &[Input::source(&Table::from_provider(lab.clone(), described)?)])
    };
    let mut renamed = description(|group| group);
    renamed["schema"]["dataset_id"] = json!("other");
    let error = run(&lab, renamed).unwrap_err();
    assert!(error.status == Status::Refused && error.code.contains("fingerprint"), "{error:?}");
    // The provider itself refuses this request, and its descriptor comes through.
    let error = run(&lab, description(|group| group / 2)).unwrap_err();
    assert_eq!((error.status, &error.context["callback"]), (Status::Refused, &json!("materialize")));

    let error = run(&Arc::new(Lab::trusting()), description(|group| group / 2)).unwrap_err();
    assert!(error.code == "identity_mismatch" && error.message.contains("group_id"), "{error:?}");
    let mut partial = Lab::new();
    partial.distort = |view| view["sample_ids"] = json!(["s1", "s2"]);
    assert_eq!(code(run(&Arc::new(partial), description(|group| group))), "identity_mismatch");
    assert_eq!(Arc::strong_count(&lab), 1, "each table was destroyed, even by a call that failed");
}

#[test]
fn a_view_that_shows_other_samples_ends_the_run() {
    let _watch = watch();
    let mut careless = Lab::new();
    careless.distort = |view| view["sample_ids"] = Value::Null;
    let lab = Arc::new(careless);
    assert_eq!(code(on_lab(&holding(&lab), &lab, SUMS, json!({}))), "view_mismatch");
}

/// Drives a run, and hands over all the requests for tasks that come before a pause. Gives the most at once.
fn drive(run: &Run, mut answer: impl FnMut(Request) -> Result<()>) -> Result<usize> {
    let (mut open, mut most) = (Vec::new(), 0);
    loop {
        match run.next(Duration::from_millis(5))? {
            Event::Request(request) if request.tasks().is_empty() => request.serve()?,
            Event::Request(request) => open.push(request),
            Event::Pending => {
                most = most.max(open.len());
                open.drain(..).rev().try_for_each(&mut answer)?;
            }
            Event::Progress { .. } => {}
            Event::Done => return Ok(most),
        }
    }
}

fn start(controller: Sum) -> Run {
    controller.runtime().start(job(SUMS, roles()), &named(&tables())).unwrap()
}

#[test]
fn requests_answered_later_in_any_order_and_from_any_thread_give_the_same_run() {
    let _watch = watch();
    let expected = on_tables(&Sum::default().runtime(), SUMS).unwrap().table("leaderboard");
    for max_tasks in [1, 3] {
        let run = start(Sum { max_tasks, ..Sum::twisted(|_, _| panic!("no request is served")) });
        let elsewhere = |request: Request| {
            assert!(request.tasks().len() <= max_tasks);
            let answers = Sum::default().invoke_batch(request.tasks());
            request.complete(answers)
        };
        let most = drive(&run, |request| std::thread::scope(|all| all.spawn(|| elsewhere(request)).join().unwrap()));
        assert!(most.unwrap() > 2, "more requests are open than the run has threads");
        assert_eq!(run.table("leaderboard"), expected);
        assert_eq!(
            on_tables(&Sum { max_tasks, ..Sum::default() }.runtime(), SUMS).unwrap().table("leaderboard"),
            expected
        );
    }
}

#[test]
fn a_request_that_is_failed_dropped_or_answered_wrongly_ends_the_run() {
    let _watch = watch();
    let ending = |answer: fn(Request) -> Result<()>| code(drive(&start(Sum::default()), answer));
    assert_eq!(ending(|request| request.fail(&Error::failed("the worker died"))), "host_failed");
    assert_eq!(ending(|_| Ok(())), "unanswered_request");
    assert_eq!(ending(|request| request.complete(Vec::new())), "batch_size");
}

#[test]
fn a_hosts_own_error_comes_back_and_its_panic_is_caught() {
    let _watch = watch();
    for max_tasks in [1, 3] {
        let full = Sum::twisted(|_, _| Err(Error::failed(std::io::Error::from(std::io::ErrorKind::StorageFull))));
        let error = on_tables(&Sum { max_tasks, ..full }.runtime(), SUMS).unwrap_err();
        let cause = error.source().and_then(|cause| cause.downcast_ref::<std::io::Error>());
        assert_eq!(
            (error.status, cause.map(std::io::Error::kind)),
            (Status::Failed, Some(std::io::ErrorKind::StorageFull))
        );

        let error = on_tables(&Sum { max_tasks, ..Sum::twisted(|_, _| panic!("row 7")) }.runtime(), SUMS).unwrap_err();
        assert!(error.code == "host_panicked" && error.message.contains("row 7"), "{error:?}");
    }
}

#[test]
fn a_refusal_fails_only_its_candidate() {
    let _watch = watch();
    for max_tasks in [1, 3] {
        let picky = Sum::twisted(|task, answer| match task.number("k") {
            Some(2.0) => Err(Error::refused("k is singular")),
            _ => Ok(answer),
        });
        let board = on_tables(&Sum { max_tasks, ..picky }.runtime(), SUMS).unwrap().table("leaderboard").unwrap();
        assert_eq!(numbers(&board, "rmse").iter().flatten().count(), 3);
        assert!(format!("{board:?}").contains("k is singular"), "{board:?}");
    }
}

#[test]
fn values_may_come_as_arrow_in_any_order_of_rows() {
    let _watch = watch();
    let backwards = Sum::twisted(|task, answer| {
        let Some(input) = task.input() else { return Ok(answer) };
        let header = task.header()?;
        assert_eq!((&header["operator"], header["params"]["k"].as_f64()), (&json!(task.operator()), task.number("k")));
        let values = Float64Array::from_iter_values(Sum::default().predictions(task).into_iter().rev());
        let (array, schema) = to_ffi(&values.into_data()).unwrap();
        let rows = (0..input.count() as u64).rev().map(|row| input.first_row() + row).collect();
        // SAFETY: they were just exported together.
        Ok(unsafe { task.answer().arrow(array, schema) }.rows(rows))
    });
    let expected = oof(&on_tables(&Sum::default().runtime(), SUMS).unwrap());
    assert_eq!(oof(&on_tables(&backwards.runtime(), SUMS).unwrap()), expected);
}

#[test]
fn a_misshapen_answer_is_the_hosts_fault() {
    let _watch = watch();
    let short = Sum::twisted(|task, answer| {
        Ok(if task.action() == Action::Fit { answer } else { answer.values(9, 1, vec![0.0]) })
    });
    let error = on_tables(&short.runtime(), SUMS).unwrap_err();
    assert!(error.category == "controller" && error.message.contains("values_len"), "{error:?}");
}
