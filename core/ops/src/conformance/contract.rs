//! What every operator promises, checked with its defaults and with each reference case's parameters.

use std::panic::{AssertUnwindSafe, catch_unwind};

use outfold_data::{Arrays, Block, Category, Features, Matrix, Result, Task};
use outfold_engine::artifact::Saved;
use outfold_engine::controller::{Chain, Controller, Kind, Operator, Params, Supervision};
use serde_json::{Value, json};

use super::references::cases;
use super::{Data, Problem, gap, resolve};
use crate::Builtin;
use crate::linalg::{dot, scale};
use crate::registry::{self, Built, entries};

/// Runs a check on every operator, and names each one that fails it.
fn each_operator(check: impl Fn(&Operator, &Problem)) {
    let defaults = entries().iter().map(|entry| {
        let target = if entry.kind == Kind::Model(Task::Classification) { "three classes" } else { "first" };
        (resolve(entry.name, json!({})), Data::named("spectra").problem(target, false))
    });
    let exact = cases().into_iter().filter(|case| case.tolerance.is_none() && case.data != "tecator");
    let others = exact.map(|case| {
        (resolve(&case.operator, case.params), Data::named(&case.data).problem(&case.target, case.weighted))
    });
    let fails = |(operator, problem): &_| catch_unwind(AssertUnwindSafe(|| check(operator, problem))).is_err();
    let failed: Vec<String> = defaults.chain(others).filter(fails).map(|(operator, _)| operator.family()).collect();
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

fn with_parameter(operator: &Operator, name: &str, value: &Value) -> Result<Operator> {
    let mut params = operator.params.clone();
    params.insert(name.to_owned(), value.clone());
    Builtin.resolve(&operator.name, &params)
}

#[test]
fn names_are_unique_and_filled_in_parameters_resolve_to_themselves() {
    for entry in entries() {
        for name in entry.aliases.iter().chain([&entry.name]) {
            assert_eq!(registry::find(name).unwrap().name, entry.name);
        }
    }
    each_operator(|operator, _| assert_eq!(&Builtin.resolve(&operator.name, &operator.params).unwrap(), operator));
}

#[test]
fn fits_repeat_exactly_on_any_number_of_threads() {
    let pools = [1, 3].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    each_operator(|operator, problem| {
        let run = || {
            problem
                .fit(operator)
                .and_then(|fitted| Ok((fitted.save()?.into_arrays()?, problem.apply(&*fitted)?)))
                .unwrap()
        };
        assert_eq!(pools[0].install(run), pools[1].install(run));
    });
}

#[test]
fn loaded_state_gives_the_same_output() {
    each_operator(|operator, problem| {
        let fitted = problem.fit(operator).unwrap();
        let loaded = Builtin.load(operator, fitted.save().unwrap()).unwrap();
        assert_eq!(problem.apply(&*loaded).unwrap(), problem.apply(&*fitted).unwrap());
    });
}

#[test]
fn a_row_gives_the_same_output_alone_or_in_a_batch() {
    each_operator(|operator, problem| {
        let fitted = problem.fit(operator).unwrap();
        let rows = |rows: &[u32]| {
            let targets = problem.supervision.targets.take_rows(rows);
            fitted.apply(&problem.features.take_rows(rows), Some(&targets)).unwrap().joined()
        };
        assert_eq!(rows(&[]).rows(), 0);
        if operator.traits.kind == Kind::Augmenter {
            let copies = rows(&[0, 0]);
            assert_eq!(copies.cols(), problem.features.cols());
            return assert_ne!(copies.row(0), copies.row(1));
        }
        for (row, together) in (0..).zip(problem.apply(&*fitted).unwrap().iter_rows()) {
            assert!(gap(rows(&[row]).values(), together) < 1e-10);
        }
    });
}

#[test]
fn outputs_keep_their_declared_form() {
    each_operator(|operator, problem| {
        let fitted = problem.fit(operator).unwrap();
        let output = fitted.apply(&problem.training_rows(), Some(&problem.supervision.targets)).unwrap();
        let Block { values, axis, .. } = &output.blocks[0];
        assert!(axis.as_ref().is_none_or(|axis| axis.len() == values.cols() && axis.is_sorted_by(|a, b| a < b)));
        if operator.traits.invertible {
            assert!(gap(fitted.invert(values).unwrap().values(), problem.training_rows().joined().values()) < 1e-12);
        }
        if operator.traits.kind == Kind::Model(Task::Classification) {
            assert!(values.iter_rows().all(|row| (row.iter().sum::<f64>() - 1.0).abs() < 1e-12));
            assert!(values.values().iter().all(|probability| (0.0..=1.0).contains(probability)));
        }
    });
}

#[test]
fn a_model_honours_sample_weights_or_refuses_them() {
    each_operator(|operator, problem| {
        if let Kind::Model(_) = operator.traits.kind {
            let mut problem = problem.clone();
            let rows = problem.supervision.targets.rows();
            problem.supervision.weights = None;
            let plain = problem.predict(operator).unwrap();
            problem.supervision.weights = Some((0..rows).map(|row| 1.0 + (row * row % 7) as f64).collect());
            match problem.predict(operator) {
                Ok(weighted) => assert_ne!(weighted, plain),
                Err(error) => assert!(error.message.contains("sample weights"), "{error}"),
            }
        }
    });
}

#[test]
fn a_path_equals_single_fits() {
    let ridge = resolve("Ridge", json!({}));
    each_operator(|operator, problem| {
        let Some(path) = &operator.traits.path else { return };
        let values: Vec<Value> = match &operator.params[path] {
            value if value.is_f64() => (0..30).map(|step| json!(0.001 * 1.5f64.powi(step * 7 % 30))).collect(),
            _ => [3, 1, 1000, 5, 2].map(Value::from).into(),
        };
        let family: Vec<Operator> =
            values.iter().filter_map(|value| with_parameter(operator, path, value).ok()).collect();
        let chain = |steps, models| Chain { steps, models, seed: 0 };
        let (together, alone): (_, Vec<_>) = if operator.traits.kind == Kind::Transform {
            let chains: Vec<Chain> = family.iter().map(|step| chain(vec![step], vec![&ridge])).collect();
            (problem.batch(&chains), chains.chunks(1).flat_map(|one| problem.batch(one)).collect())
        } else {
            let alone = family.iter().map(|model| problem.predict(model)).collect();
            (problem.batch(&[chain(Vec::new(), family.iter().collect())]), alone)
        };
        assert!(alone.iter().filter(|one| one.is_ok()).count() >= 4 && together.len() == alone.len());
        for pair in together.into_iter().zip(alone) {
            match pair {
                (Ok(together), Ok(alone)) => assert!(gap(together.values(), alone.values()) < 1e-8),
                (together, alone) => assert_eq!(together.unwrap_err().code, alone.unwrap_err().code),
            }
        }
    });
}

#[test]
fn a_linear_operator_has_its_adjoint() {
    each_operator(|operator, problem| {
        let Built::Transform(transform) = registry::build(operator).unwrap() else { return };
        let Some(linear) = transform.linear() else { return };
        let wave = |len: usize, step: f64| (1..=len).map(|at| (step * (at * at) as f64).sin()).collect::<Vec<_>>();
        let own = (problem.features.cols(), problem.features.blocks[0].axis.as_deref());
        for (width, axis) in (1..=12).chain([64, 201]).map(|width| (width, None)).chain([own]) {
            let Ok(map) = linear.map(width, axis) else { continue };
            let (row, weights) = (wave(width, 0.7), wave(map.width(), 1.9));
            let (mut forward, mut back) = (vec![f64::NAN; map.width()], vec![f64::NAN; width]);
            map.apply(&row, &mut forward);
            map.adjoint(&weights, &mut back);
            assert!(gap(&[dot(&forward, &weights)], &[dot(&row, &back)]) < 1e-12, "width {width}");
        }
    });
}

fn degenerate(problem: &Problem) -> Vec<(&'static str, Problem)> {
    let (x, y) = (problem.training_rows().joined(), &problem.supervision.targets);
    let build = |rows, cols, cell: &dyn Fn(usize, usize, f64) -> f64, target: &dyn Fn(f64) -> f64| Problem {
        features: Features::single("x", Matrix::from_fn(rows, cols, |row, col| cell(row, col, x.row(row)[col]))),
        supervision: Supervision {
            targets: Matrix::from_fn(rows, y.cols(), |row, col| target(y.row(row)[col])),
            classes: problem.supervision.classes,
            ..Supervision::default()
        },
    };
    let (rows, cols, same, keep) = (x.rows(), x.cols(), &|_, _, value| value, &|target| target);
    let scaled = |factor| move |y| if problem.supervision.classes.is_some() { y } else { y * factor };
    let mut lopsided = build(rows, cols, same, keep);
    lopsided.supervision.weights = Some(y.column(0).map(|target| f64::from(target != y.row(0)[0])).collect());
    vec![
        ("no weight on one class or target", lopsided),
        ("one row", build(1, cols, same, keep)),
        ("two rows", build(2, cols, same, keep)),
        ("one column", build(rows, 1, same, keep)),
        ("a constant column", build(rows, cols, &|_, col, value| if col == 1 { 0.1 } else { value }, keep)),
        ("equal columns", build(rows, cols, &|row, _, _| x.row(row)[0], keep)),
        ("equal rows", build(rows, cols, &|_, col, _| x.row(0)[col], keep)),
        ("zeros", build(rows, cols, &|_, _, _| 0.0, keep)),
        ("one class or target", build(rows, cols, same, &|_| 1.0)),
        ("huge features", build(rows, cols, &|_, _, value| value * 1e300, keep)),
        ("one huge feature", build(rows, cols, &|row, col, value| if row + col == 0 { 1e300 } else { value }, keep)),
        ("tiny features", build(rows, cols, &|_, _, value| value * 1e-300, keep)),
        ("huge targets", build(rows, cols, same, &scaled(1e300))),
        ("tiny targets", build(rows, cols, same, &scaled(1e-300))),
    ]
}

#[test]
fn degenerate_input_gives_numbers_or_a_refusal() {
    each_operator(|operator, problem| {
        for (name, problem) in degenerate(problem) {
            match problem.fit(operator).and_then(|fitted| problem.apply(&*fitted)) {
                Ok(output) => assert!(output.values().iter().all(|value| value.is_finite()), "{name}"),
                Err(error) => {
                    assert!(matches!(error.category, Category::Validation | Category::Data), "{name}: {error}")
                }
            }
        }
    });
}

#[test]
fn an_operator_that_ignores_scale_does_so_at_extremes_or_refuses() {
    each_operator(|operator, problem| {
        let at_scale = |power| {
            let mut x = Matrix::clone(&problem.features.joined());
            scale(x.values_mut(), 2f64.powi(power));
            let features = Features { blocks: vec![problem.features.blocks[0].with_values(x)] };
            let scaled = Problem { features, ..problem.clone() };
            scaled.apply(&*scaled.fit(operator)?)
        };
        let plain = at_scale(0).unwrap();
        let same = |output: Matrix| gap(output.values(), plain.values()) < 1e-9;
        if at_scale(5).is_ok_and(same) && at_scale(-5).is_ok_and(same) {
            assert!(at_scale(990).map_or(true, same), "huge");
            assert!(at_scale(-990).map_or(true, same), "tiny");
        }
    });
}

#[test]
fn odd_parameters_run_or_are_refused() {
    let values = json!([null, true, "x", [], [2, 1], -1, 0, 1, 0.5, 1e-300, 1e300, 1_000_000_000_000u64, u64::MAX]);
    each_operator(|operator, problem| {
        for (name, value) in
            operator.params.keys().flat_map(|name| values.as_array().unwrap().iter().map(move |v| (name, v)))
        {
            let outcome = with_parameter(operator, name, value).and_then(|odd| problem.apply(&*problem.fit(&odd)?));
            assert!(outcome.is_ok() || outcome.is_err_and(|error| error.category.is_refusal()), "{name} = {value}");
        }
        let misspelt = Params::from_iter([("misspelt".to_owned(), json!(1))]);
        assert_eq!(Builtin.resolve(&operator.name, &misspelt).unwrap_err().context["parameter"], "misspelt");
    });
}

#[test]
fn damaged_state_never_panics_or_hangs() {
    each_operator(|operator, problem| {
        let saved = problem.fit(operator).unwrap().save().unwrap().into_arrays().unwrap();
        let run =
            |arrays: Arrays| Builtin.load(operator, Saved::Arrays(arrays)).and_then(|fitted| problem.apply(&*fitted));
        for (name, matrix) in &saved.0 {
            let (rows, cols) = (matrix.rows(), matrix.cols());
            let shapes = [(0, 0), (0, cols), (rows, 0), (1, 1), (rows + 1, cols), (rows, cols + 1)];
            let mut damaged: Vec<Matrix> = shapes.map(|(rows, cols)| Matrix::zeros(rows, cols)).into();
            for value in [f64::NAN, f64::INFINITY, -1.0, 0.0, 0.5, 1.0, 1e18] {
                damaged.push(Matrix::from_fn(rows, cols, |_, _| value));
                damaged.push(Matrix::from_fn(
                    rows,
                    cols,
                    |row, col| if col + 1 == cols { value } else { matrix.row(row)[col] },
                ));
            }
            for matrix in damaged {
                match run(saved.clone().with(name, matrix)) {
                    Ok(output) => assert_eq!(output.rows(), problem.supervision.targets.rows()),
                    Err(error) => assert!(error.category.is_refusal(), "{name}: {error}"),
                }
            }
        }
        assert!(saved.0.is_empty() || run(Arrays::default()).is_err());
    });
}
