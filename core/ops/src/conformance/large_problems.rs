//! Problems large enough for the bands, blocks and iterations that small ones never reach, against plain algebra.

use faer::linalg::solvers::{Solve, SolveLstsq};
use faer::{Mat, Side};
use outfold_data::{Features, Matrix};
use outfold_engine::controller::{Chain, Monitor, Supervision};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::{Problem, gap, resolve};
use crate::cholesky::Cholesky;
use crate::krylov::{leading_eigen, solve_shifted};
use crate::linalg::{centred, column_means, gram, kernel, large_product, product, symmetric_eigen, to_matrix, view};
use crate::stats::squared_distance;

fn noise(rows: usize, cols: usize) -> Matrix {
    let mut random = Xoshiro256PlusPlus::seed_from_u64((rows * 1000 + cols) as u64);
    Matrix::from_fn(rows, cols, |_, _| random.random_range(-1.0..1.0))
}

/// Twelve sources and a little noise. The last 20 rows are new.
fn mixtures(rows: usize, cols: usize, classes: Option<usize>) -> Problem {
    let (amounts, errors) = (noise(rows + 20, 12), noise(rows + 20, cols));
    let pure = product(view(&amounts), view(&noise(12, cols)));
    let x = Matrix::from_fn(rows + 20, cols, |row, col| 3.0 + pure.row(row)[col] + 0.05 * errors.row(row)[col]);
    let target = |row: usize| (amounts.row(row)[0] + 0.3 * (row as f64).sin()).clamp(-0.99, 0.99);
    let label = |row, _| classes.map_or(target(row), |classes| ((target(row) + 1.0) / 2.0 * classes as f64).floor());
    let supervision = Supervision { targets: Matrix::from_fn(rows, 1, label), classes, ..Supervision::default() };
    Problem { features: Features::single("x", x), supervision }
}

fn shifted(system: &Matrix, alpha: f64) -> Mat<f64> {
    Mat::from_fn(system.rows(), system.rows(), |a, b| system.row(a)[b] + alpha * f64::from(a == b))
}

#[test]
fn large_fits_repeat_exactly_on_any_number_of_threads() {
    let pools = [1, 3].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    let cases = [
        ("PCA", json!({"n_components": 5}), None),
        ("SelectKBest", json!({}), None),
        ("LinearRegression", json!({}), None),
        ("ElasticNet", json!({"alpha": 0.01}), None),
        ("KernelRidge", json!({"kernel": "rbf"}), None),
        ("KNeighborsRegressor", json!({}), None),
        ("LDA", json!({}), Some(3)),
        ("LogisticRegression", json!({}), Some(3)),
    ];
    for (name, params, classes) in cases {
        for (rows, cols) in [(1400, 200), (600, 900)] {
            let (problem, operator) = (mixtures(rows, cols, classes), resolve(name, params.clone()));
            let run = || problem.apply(&*problem.fit(&operator).unwrap()).unwrap();
            assert!(pools[0].install(run) == pools[1].install(run), "{name} on {rows} rows");
        }
    }
}

#[test]
fn a_product_is_the_same_along_whichever_side_it_is_cut() {
    for (rows, depth, cols) in [(2001, 300, 3), (3, 2001, 300), (3, 300, 2001)] {
        let (a, b) = (noise(rows, depth), noise(depth, cols));
        assert!(gap(large_product(view(&a), view(&b)).values(), product(view(&a), view(&b)).values()) < 1e-12);
    }
}

#[test]
fn a_factor_in_blocks_solves_its_system_and_tells_its_least_eigenvalue() {
    let (system, right) = (kernel(&noise(850, 30)), noise(2, 850));
    let expected = shifted(&system, 0.5).partial_piv_lu().solve(view(&right).transpose());
    let found = Cholesky::new(system.clone(), 0.5).unwrap().solve(right);
    assert!(gap(found.values(), to_matrix(expected.transpose()).values()) < 1e-10);
    let above = |floor| Cholesky::above(to_matrix(shifted(&system, 0.5).as_ref()), floor).is_some();
    assert!(above(0.499) && !above(0.501));
}

#[test]
fn iterations_reach_rounding_error_or_give_up() {
    let (system, right) = (kernel(&noise(300, 20)), noise(1, 300));
    let solve =
        |patience| solve_shifted(&system, right.values(), &[0.1, 100.0], patience, &Monitor::default()).unwrap();
    for (found, alpha) in solve(40).into_iter().zip([0.1, 100.0]) {
        let expected = shifted(&system, alpha).partial_piv_lu().solve(view(&right).transpose());
        assert!(gap(&found.unwrap(), expected.col_as_slice(0)) < 1e-10);
    }
    assert_eq!(solve(3), [None, None]);

    let steep = gram(&mixtures(300, 200, None).features.joined());
    let ((values, vectors), (all, axes)) = (leading_eigen(&steep, 6).unwrap(), symmetric_eigen(&steep).unwrap());
    assert!(gap(&values, &all[..6]) < 1e-12);
    let overlaps = product(view(&vectors), view(&axes).subrows(0, 6).transpose());
    assert!((0..36).all(|at| (overlaps.values()[at].abs() - f64::from(at % 7 == 0)).abs() < 1e-10));
    assert!(leading_eigen(&gram(&noise(300, 200)), 6).is_none());
}

#[test]
fn a_kernel_ridge_path_solves_each_of_its_systems() {
    let (problem, alphas) = (mixtures(800, 30, None), [1e-4, 1.0, 30.0, 1e4]);
    let x = problem.features.joined();
    let all = Matrix::from_fn(820, 800, |a, b| (-1e-3 * squared_distance(x.row(a), x.row(b))).exp());
    let system = to_matrix(view(&all).subrows(0, 800));
    let models = alphas.map(|alpha| resolve("KernelRidge", json!({"kernel": "rbf", "gamma": 1e-3, "alpha": alpha})));
    let path = problem.batch(&[Chain { steps: Vec::new(), models: models.iter().collect(), seed: 0 }]);
    for (found, alpha) in path.into_iter().zip(alphas) {
        let duals = shifted(&system, alpha).llt(Side::Lower).unwrap().solve(view(&problem.supervision.targets));
        let expected = product(view(&all).subrows(800, 20), duals.as_ref());
        assert!(gap(found.unwrap().values(), expected.values()) < 1e-8, "alpha = {alpha}");
    }
}

#[test]
fn least_squares_by_products_equals_that_by_orthogonal_factors() {
    let problem = mixtures(1400, 200, None);
    let design = Matrix::beside(&[&problem.features.joined(), &Matrix::column_vector(vec![1.0; 1420])]);
    let coefficients = view(&design).subrows(0, 1400).qr().solve_lstsq(view(&problem.supervision.targets));
    let expected = product(view(&design).subrows(1400, 20), coefficients.as_ref());
    assert!(gap(problem.predict(&resolve("LinearRegression", json!({}))).unwrap().values(), expected.values()) < 1e-11);
}

#[test]
fn logistic_regression_has_no_gradient_left() {
    let operator = resolve("LogisticRegression", json!({"C": 2}));
    for (rows, cols, classes) in [(1400, 200, 3), (1400, 40, 7), (100, 300, 7)] {
        let problem = mixtures(rows, cols, Some(classes));
        let (fitted, x) = (problem.fit(&operator).unwrap(), problem.training_rows().joined());
        let (shares, y) = (problem.apply(&*fitted).unwrap(), problem.supervision.targets.values());
        let misses = Matrix::from_fn(classes, rows, |class, row| {
            2.0 * (f64::from(y[row] == class as f64) - shares.row(row)[class])
        });
        let expected = product(view(&misses), view(&centred(&x, None, &column_means(&x, None))));
        let state = fitted.save().unwrap().into_arrays().unwrap();
        assert!(gap(state.0["0.coefficients"].values(), expected.values()) < 1e-7, "{rows} rows, {classes} classes");
    }
}
