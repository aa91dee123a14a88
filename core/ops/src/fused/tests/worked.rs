//! Small examples whose results are known exactly.

use outfold_data::{Features, Matrix, Result};
use outfold_engine::controller::{Controller, Monitor, Operator, Supervision};
use serde_json::{Value, json};

use super::{Search, fit, gap, op, resolve, split};
use crate::Builtin;
use crate::linalg::dot;
use crate::registry::{Built, build};

fn rows<const N: usize>(rows: &[[f64; N]]) -> Features {
    Features::single("x", Matrix::from_rows(N, rows))
}

fn targets(values: &[f64]) -> Supervision {
    Supervision { targets: Matrix::column_vector(values.to_vec()), ..Supervision::default() }
}

fn transformed(name: &str, params: Value, x: &Features) -> Result<Vec<f64>> {
    let fitted = fit(&resolve(name, params)?, x, &targets(&vec![0.0; x.rows()]))?;
    Ok(fitted.apply(x, None)?.joined().values().to_vec())
}

#[test]
fn components_past_the_rank_repeat_the_last_fit() {
    let x: Vec<[f64; 3]> = (1..8).map(f64::from).map(|t| [t, 2.0 * t, 5.0]).collect();
    let y = [1.0, 3.0, 2.0, 5.0, 4.0, 7.0, 0.0];
    for (scale, columns) in [(false, 1), (true, 1), (false, 2), (true, 2)] {
        let all = Supervision { targets: Matrix::from_fn(7, columns, |row, col| [y[row], 0.0][col]), ..targets(&y) };
        let models = (1..5).map(|count| op("PLSRegression", json!({"n_components": count, "scale": scale}))).collect();
        let search =
            Search { features: rows(&x), chains: vec![(vec![], models)], splits: vec![split(&all, |row| row == 6)] };
        let monitor = Monitor::default();
        let batched = search.run(&monitor, |batch, deliver| Builtin.invoke_batch(batch, deliver)).unwrap();
        assert!(matches!(&monitor.notes()[..], [note] if note.contains("rank 1")), "{:?}", monitor.notes());
        for outcome in [batched, search.separately()] {
            let [feasible @ .., too_many] = &outcome[&(0, 0)][..] else { unreachable!() };
            assert!(
                feasible.iter().all(|y| gap(y.as_ref().unwrap().values(), &[109.0 / 15.0, 0.0][..columns]) < 1e-12)
            );
            assert_eq!(too_many.as_ref().unwrap_err().message, "PLS cannot take 4 components from 3 columns");
        }
    }
}

#[test]
fn saved_coefficients_apply_to_the_raw_features() {
    let x = rows(&[[1.0, 10.0], [2.0, 30.0], [3.0, 20.0], [4.0, 50.0], [5.0, 40.0]]);
    for model in
        [op("PLSRegression", json!({})), op("PLSRegression", json!({"scale": false})), op("Ridge", json!({"alpha": 0}))]
    {
        let saved =
            fit(&model, &x, &targets(&[1.0, 2.0, 3.0, 5.0, 4.0])).unwrap().save().unwrap().into_arrays().unwrap();
        let numbers = [saved.0["0.coefficients"].values(), saved.0["0.intercept"].values()].concat();
        assert!(gap(&numbers, &[0.5, 0.05, 0.0]) < 1e-12, "{saved:?}");
        let predicted = Builtin
            .load(&model, outfold_engine::artifact::Saved::Arrays(saved))
            .unwrap()
            .apply(&x, None)
            .unwrap()
            .joined();
        assert!(gap(predicted.values(), &[1.0, 2.5, 2.5, 4.5, 4.5]) < 1e-12);
    }
}

#[test]
fn unpenalised_ridge_shares_a_coefficient_between_equal_columns() {
    let x = rows(&[[1e6 + 0.1, 0.1], [1e6 + 0.2, 0.2], [1e6 + 0.7, 0.7]]);
    let fitted = fit(&op("Ridge", json!({"alpha": 0})), &x, &targets(&[0.2, 0.4, 1.4])).unwrap();
    assert!(gap(fitted.save().unwrap().into_arrays().unwrap().0["0.coefficients"].values(), &[1.0, 1.0]) < 1e-8);
}

#[test]
fn a_whole_weight_counts_as_that_many_copies() {
    let x =
        rows(&[[1.0, 9.0, 2.0], [2.0, 3.0, 7.0], [3.0, 2.0, 1.0], [4.0, 5.0, 5.0], [5.0, 4.0, 8.0], [9.0, 9.0, 9.0]]);
    let weighted =
        Supervision { weights: Some(vec![0.0, 3.0, 1.0, 2.0, 1.0, 1.0]), ..targets(&[8.0, 2.0, 3.0, 5.0, 4.0, 1.0]) };
    let copies = [1, 1, 1, 2, 3, 3, 4, 5];
    let copied = targets(weighted.targets.take_rows(&copies).values());
    for operator in ["PLSRegression", "Ridge", "StandardScaler"].map(|name| op(name, json!({}))) {
        let output =
            |train: &Features, labels| fit(&operator, train, labels).unwrap().apply(&x, None).unwrap().joined();
        assert!(gap(output(&x, &weighted).values(), output(&x.take_rows(&copies), &copied).values()) < 1e-12);
    }
}

#[test]
fn savitzky_golay_keeps_polynomials_up_to_the_edges() {
    let filtered = |window: usize, order: usize, deriv: usize, values: Vec<f64>| {
        let params = json!({"window_length": window, "polyorder": order, "deriv": deriv, "delta": 0.5});
        transformed("SavitzkyGolay", params, &Features::single("x", Matrix::row_vector(values)))
    };
    let curve = |count: u8, value: fn(f64) -> f64| (0..count).map(f64::from).map(value).collect::<Vec<_>>();
    let squares = || curve(20, |i| i * i);
    assert!(gap(&filtered(5, 2, 0, squares()).unwrap(), &squares()) < 1e-12);
    assert!(gap(&filtered(5, 2, 1, squares()).unwrap(), &curve(20, |i| 4.0 * i)) < 1e-12);
    assert!(gap(&filtered(7, 3, 2, curve(200, |i| i * i * i)).unwrap(), &curve(200, |i| 24.0 * i)) < 1e-10);
    assert_eq!(filtered(4, 2, 0, squares()).unwrap_err().context["parameter"], "window_length");
    assert_eq!(filtered(21, 2, 0, squares()).unwrap_err().code, "infeasible_fit");
    for (window, order) in [(51, 10), (101, 20), (101, 100)] {
        assert!(gap(&filtered(window, order, 0, vec![3.0; 200]).unwrap(), &[3.0; 200]) < 1e-13);
    }
}

#[test]
fn adjoints_are_transposes() {
    let steps: [Operator; 2] = [op("SavitzkyGolay", json!({"deriv": 1})), op("Detrend", json!({"bp": [1, 7]}))];
    for (step, width) in steps.iter().flat_map(|step| [11, 12, 150].map(|width| (step, width))) {
        let Ok(Built::Transform(step)) = build(step) else { unreachable!() };
        let map = step.linear().unwrap().map(width, None).unwrap();
        let [row, weights] = [1.0, 2.0].map(|k| (0..width).map(|at| (k * (at * at) as f64).sin()).collect::<Vec<_>>());
        let (mut image, mut back) = (vec![f64::NAN; width], vec![f64::NAN; width]);
        map.apply(&row, &mut image);
        map.adjoint(&weights, &mut back);
        assert!((dot(&image, &weights) - dot(&row, &back)).abs() < 1e-12);
    }
}

#[test]
fn flat_rows_become_zeros_or_the_reference_level() {
    let x = rows(&[[1.0, 1.0, 1.0], [0.1, 0.1, 0.3 - 0.2], [1.0, 2.0, 3.0]]);
    let unit = 1.5f64.sqrt();
    assert!(
        gap(&transformed("SNV", json!({}), &x).unwrap(), &[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -unit, 0.0, unit]) < 1e-15
    );
    let expected = [3.1, 3.1, 3.1, 3.1, 3.1, 3.1, 2.1, 3.1, 4.1].map(|sum| sum / 3.0);
    assert!(gap(&transformed("MSC", json!({}), &x).unwrap(), &expected) < 1e-14);
    assert_eq!(transformed("MSC", json!({}), &x.take_rows(&[0, 1])).unwrap_err().code, "infeasible_fit");
}

#[test]
fn an_absent_class_keeps_its_column_with_probability_zero() {
    let x = rows(&[[0.0, 1.0], [0.2, 1.1], [5.0, 0.0], [5.1, 0.3], [9.0, 7.0], [9.3, 7.4]]);
    let all = Supervision { classes: Some(3), ..targets(&[0.0, 0.0, 1.0, 1.0, 2.0, 2.0]) };
    let splits = vec![split(&all, |row| [1, 2, 3, 5].contains(&row)), split(&all, |row| row < 4)];
    let search = Search { features: x, chains: vec![(vec![], vec![op("PLSDA", json!({"n_components": 1}))])], splits };
    for outcome in [search.fused(None), search.separately()] {
        let without_second = outcome[&(0, 0)][0].as_ref().unwrap();
        assert!(without_second.column(1).all(|probability| probability == 0.0));
        assert!(without_second.row(0)[0] > 0.9 && without_second.row(3)[2] > 0.9);
        assert!(outcome[&(0, 1)][0].as_ref().unwrap().iter_rows().all(|row| row == [0.0, 0.0, 1.0]));
    }
}

#[test]
fn names_resolve_only_within_known_packages() {
    for name in ["SNV", "StandardNormalVariate", "nirs4all.operators.transforms.StandardNormalVariate", "outfold.SNV"] {
        assert_eq!(op(name, json!({})).name, "SNV");
    }
    for name in ["mylab.SNV", "chemotools.scale.MinMaxScaler", "sklearn.svm.SVR"] {
        assert_eq!(resolve(name, json!({})).unwrap_err().code, "unknown_operator");
    }
    assert_eq!(resolve("PLSRegresion", json!({})).unwrap_err().remediation_hint, "Did you mean `PLSRegression`?");
}

#[test]
fn parameters_are_completed_or_refused_by_name() {
    let pls = op("PLSRegression", json!({"n_components": 5.0, "copy": false}));
    assert_eq!(Value::Object(pls.params), json!({"n_components": 5, "scale": true}));
    assert_eq!(op("Ridge", json!({"positive": false, "alpha": 1})), op("Ridge", json!({})));
    for (name, parameter, value, words) in [
        ("PLSRegression", "n_component", json!(2), "has no parameter"),
        ("PLSRegression", "n_components", json!(2.5), "must be a whole number"),
        ("PLSRegression", "n_components", json!(-1.0), "must be a whole number"),
        ("PLSRegression", "n_components", json!(0), "at least 1"),
        ("PLSRegression", "scale", json!("no"), "true or false"),
        ("Ridge", "positive", json!(true), "supported only as false"),
        ("Detrend", "bp", json!("x"), "another form"),
        ("MinMaxScaler", "feature_range", json!([0]), "length 2"),
    ] {
        let error = resolve(name, json!({parameter: value})).unwrap_err();
        assert!(error.context["parameter"] == parameter && error.message.contains(words), "{error:?}");
    }
}
