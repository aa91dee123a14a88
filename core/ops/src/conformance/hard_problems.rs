//! Solvers on input that is hard for them.

use outfold_data::{Features, Matrix};
use outfold_engine::controller::{Chain, Operator, Supervision};
use serde_json::json;

use super::{Data, Problem, gap, resolve};
use crate::linalg::{centred, column_means, product, view};

fn test_rmse(data: &Data, predictions: &Matrix) -> f64 {
    let squares = predictions.values().iter().zip(&data.targets[data.train..]).map(|(found, y)| (found - y[0]).powi(2));
    (squares.sum::<f64>() / predictions.rows() as f64).sqrt()
}

#[test]
fn least_squares_on_tecator_has_faraways_error() {
    let data = Data::named("tecator");
    let predictions = data.problem("first", false).predict(&resolve("LinearRegression", json!({}))).unwrap();
    assert!((test_rmse(&data, &predictions) - 3.814).abs() < 5e-4);
}

#[test]
fn an_elastic_net_path_on_tecator_scores_as_single_fits_do() {
    for (l1_ratio, train) in [(1.0, 172), (1.0, 30), (0.9, 172), (0.0, 30)] {
        let data = Data { train, ..Data::named("tecator") };
        let problem = data.problem("first", false);
        let net = |power: i32| resolve("ElasticNet", json!({"alpha": 10f64.powi(-power), "l1_ratio": l1_ratio}));
        let nets: Vec<Operator> = (0..8).map(net).collect();
        let path = problem.batch(&[Chain { steps: Vec::new(), models: nets.iter().collect(), seed: 0 }]);
        for (net, along) in nets.iter().zip(path) {
            let [along, alone] = [along, problem.predict(net)].map(|found| test_rmse(&data, &found.unwrap()));
            assert!((along - alone).abs() < 1e-8, "{:?} on {train} rows: {along} and {alone}", net.params);
        }
    }
}

#[test]
fn a_lasso_on_very_many_repeated_columns_is_optimal() {
    let x = Matrix::from_fn(12, 1200, |row, col| ((1 + row * row) as f64 * (col % 600) as f64).sin());
    let y = Matrix::from_fn(12, 1, |row, _| row as f64);
    let supervision = Supervision { targets: y.clone(), ..Supervision::default() };
    let problem = Problem { features: Features::single("x", x.clone()), supervision };
    let fitted = problem.apply(&*problem.fit(&resolve("Lasso", json!({"alpha": 1e-4}))).unwrap()).unwrap();
    let residuals = Matrix::from_fn(1, 12, |_, row| y.row(row)[0] - fitted.row(row)[0]);
    let correlations = product(view(&residuals), view(&centred(&x, None, &column_means(&x, None))));
    let strongest = correlations.values().iter().fold(0.0, |most: f64, value| most.max(value.abs()));
    assert!((strongest / 12.0 / 1e-4 - 1.0).abs() < 1e-8);
}

#[test]
fn logistic_regression_converges_on_separable_spectra() {
    let mut problem = Data::named("tecator").problem("first", false);
    problem.supervision.targets.values_mut().iter_mut().for_each(|fat| *fat = (*fat / 15.0).floor().min(2.0));
    problem.supervision.classes = Some(3);
    for strength in [1e-6, 1e4, 1e12] {
        let fitted = problem.fit(&resolve("LogisticRegression", json!({"C": strength}))).unwrap();
        // At the optimum, the intercepts make the mean probability of each class its share of the rows.
        let share = |class| problem.supervision.targets.column(0).filter(|&y| y == class).count() as f64 / 172.0;
        let means = column_means(&problem.apply(&*fitted).unwrap(), None);
        assert!(gap(&means, &[0.0, 1.0, 2.0].map(share)) < 1e-9, "C = {strength}");
    }
}

#[test]
fn neighbours_are_exact_far_from_the_mean_and_ties_go_to_the_earlier_row() {
    // Pairs of equal rows in two clusters, so far apart that products cannot tell rows within one apart.
    let place = |row: usize| 1e9 * (row % 20 / 10) as f64 + 1e-3 * (row % 10) as f64;
    let features = Features::single("x", Matrix::from_fn(60, 3, |row, _| place(row)));
    let targets = Matrix::from_fn(40, 1, |row, _| row as f64);
    let problem = Problem { features, supervision: Supervision { targets, ..Supervision::default() } };
    let found = problem.predict(&resolve("KNeighborsRegressor", json!({"n_neighbors": 1}))).unwrap();
    assert_eq!(found, Matrix::from_fn(20, 1, |row, _| row as f64));
}
