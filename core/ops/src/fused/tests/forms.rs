use outfold_data::{Block, Features, Matrix};
use outfold_engine::controller::{Controller, Monitor, Operator, Supervision};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::{Outcome, Search, Shape, assert_agree, gap, op, split};
use crate::Builtin;
use crate::linalg::{add_scaled, centred, column_means, dot, product, scale, view};

const FORMS: [Option<Shape>; 4] = [Some(Shape::Data), Some(Shape::Gram), Some(Shape::Kernel), None];

/// Noisy mixtures of waves on a common profile, and targets that depend on them.
fn spectra(rng: &mut ChaCha8Rng, rows: usize, cols: usize, targets: usize) -> (Matrix, Supervision) {
    let amounts = Matrix::from_fn(rows, 6, |_, k| rng.random::<f64>() + if k == 1 { 3.0 } else { 0.0 });
    let mut x = product(view(&amounts), view(&Matrix::from_fn(6, cols, |k, col| ((k * col) as f64 * 0.2).cos())));
    x.values_mut().iter_mut().for_each(|value| *value += 0.1 * rng.random::<f64>());
    let targets = Matrix::from_fn(rows, targets, |row, k| {
        (amounts.row(row)[k + 2] + 0.1 * rng.random::<f64>()) * (1 + 2 * k) as f64
    });
    (x, Supervision { targets, ..Supervision::default() })
}

fn pls(name: &str, scale: bool, counts: impl IntoIterator<Item = usize>) -> Vec<Operator> {
    counts.into_iter().map(|count| op(name, json!({"n_components": count, "scale": scale}))).collect()
}

fn ridge(alphas: impl IntoIterator<Item = f64>) -> Vec<Operator> {
    alphas.into_iter().map(|alpha| op("Ridge", json!({"alpha": alpha}))).collect()
}

fn derivative(window: usize) -> Operator {
    op("SavitzkyGolay", json!({"window_length": window, "polyorder": 2, "deriv": 1}))
}

fn random_search(seed: u64) -> Search {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let (rows, cols, targets) = (rng.random_range(20..170), rng.random_range(12..90), rng.random_range(1..4));
    let (x, mut all) = spectra(rng, rows, cols, targets);
    if rng.random_bool(0.4) {
        all.weights = Some((0..rows).map(|_| f64::from(rng.random_range(0..8u8)) / 2.0).collect());
    }
    if rng.random_bool(0.25) {
        // The first row is alone in its class, so some training sets lack that.
        let class = |row, _| if row == 0 { 1.0 } else { [0.0, 2.0, 3.0][(all.targets.row(row)[0] * 2.7) as usize] };
        (all.targets, all.classes) = (Matrix::from_fn(rows, 1, class), Some(4));
    }
    let optional = [
        op("MSC", json!({})),
        derivative(7),
        op("Detrend", json!({"bp": 5})),
        op("SavitzkyGolay", json!({"window_length": 15, "polyorder": 8})),
        op("MinMaxScaler", json!({"feature_range": [-1, 2]})),
        op("StandardScaler", json!({"with_mean": false})),
        op("StandardScaler", json!({"with_std": false})),
    ];
    let chain = |_| {
        let steps = optional.iter().filter(|_| rng.random_bool(0.3)).cloned().collect();
        let models = match (all.classes, rng.random_range(0..4)) {
            (Some(_), _) => pls("PLSDA", rng.random(), [2, 5]),
            (None, 0) => ridge([0.5, 30.0]),
            (None, 1) => ridge((-1..6).map(|power| 4f64.powi(power))),
            (None, _) => pls("PLSRegression", rng.random_bool(0.3), [6, 1, 3, 500]),
        };
        (steps, models)
    };
    let chains = (0..6).map(chain).collect();
    let folds = rng.random_range(3..5);
    let mut splits: Vec<_> = (0..folds).map(|fold| split(&all, |row| row % folds == fold)).collect();
    splits.push(split(&all, |row| row % folds == 0 || row % 7 == 1));
    splits[1].predict.truncate(2);
    Search { features: Features::single("x", x), chains, splits }
}

/// The members whose predictions are the same to the last bit, as they are when one way falls back on the other.
fn identical(a: &Outcome, b: &Outcome) -> usize {
    a.iter().filter(|(member, models)| b[member] == **models && models[0].is_ok()).count()
}

#[test]
fn every_form_predicts_what_separate_fits_do() {
    let (mut members, mut fell_back) = (0, [0; 4]);
    for seed in 0..40 {
        let search = random_search(seed);
        let (expected, stepwise) = (search.separately(), search.stepwise());
        assert_agree(&stepwise, &expected, 1e-9, &format!("seed {seed}, stepwise"));
        for (form, fell_back) in FORMS.into_iter().zip(&mut fell_back) {
            let found = search.fused(form);
            assert_agree(&found, &expected, 1e-9, &format!("seed {seed}, {form:?}"));
            *fell_back += identical(&found, &stepwise);
        }
        members += expected.len();
    }
    assert!(fell_back.iter().all(|&count| count < members / 4), "{fell_back:?} of {members}");
}

fn sweep(x: Matrix, all: &Supervision, folds: u32, families: &[Vec<Operator>]) -> Search {
    let prefixes = [vec![], vec![derivative(5)], vec![op("MSC", json!({}))]];
    let chains = prefixes.iter().flat_map(|steps| families.iter().map(|models| (steps.clone(), models.clone())));
    let splits = (0..folds).map(|fold| split(all, |row| row % folds == fold)).collect();
    Search { features: Features::single("x", x), chains: chains.collect(), splits }
}

fn families() -> [Vec<Operator>; 3] {
    [pls("PLSRegression", false, 1..6), pls("PLSRegression", true, [4]), ridge([0.1, 10.0])]
}

#[test]
fn well_conditioned_members_stay_in_the_form_they_are_given() {
    let (x, all) = spectra(&mut ChaCha8Rng::seed_from_u64(1), 120, 30, 1);
    let search = sweep(x, &all, 3, &families()[..1]);
    let outcomes = [search.stepwise(), search.fused(FORMS[0]), search.fused(FORMS[1]), search.fused(FORMS[2])];
    for (at, outcome) in outcomes.iter().enumerate() {
        outcomes[..at].iter().for_each(|other| assert_eq!(identical(outcome, other), 0));
    }
}

#[test]
fn a_held_out_row_of_any_size_leaves_the_fit_alone() {
    let (x, all) = spectra(&mut ChaCha8Rng::seed_from_u64(2), 120, 30, 2);
    let others_of_first_split = |x: Matrix, form| {
        let mut search = sweep(x, &all, 3, &families());
        search.splits[0].predict.remove(0);
        search.fused(form).into_iter().filter(|((_, split), _)| *split == 0).collect()
    };
    for form in FORMS {
        let expected = others_of_first_split(x.clone(), form);
        for factor in [0.0, 1e3, 1e100, -1e200] {
            let mut spoilt = x.clone();
            scale(spoilt.row_mut(0), factor);
            assert_agree(&others_of_first_split(spoilt, form), &expected, 1e-10, &format!("{form:?} at {factor:e}"));
        }
    }
}

#[test]
fn offsets_and_constant_columns_cost_no_accuracy() {
    let (x, all) = spectra(&mut ChaCha8Rng::seed_from_u64(3), 100, 20, 1);
    let cell = |offset: f64| {
        let x = &x;
        // The second column varies only in a row that the first split holds out.
        move |row: usize, col: usize| match col {
            0 => 0.1,
            1 => f64::from(row > 0) * 0.3,
            _ => (x.row(row)[col] * 1024.0).round() / 1024.0 + offset,
        }
    };
    let [plain, shifted] = [0.0, 2f64.powi(30)].map(|offset| {
        let mut search = sweep(Matrix::from_fn(100, 20, cell(offset)), &all, 4, &families());
        search.chains.truncate(3);
        search
    });
    let expected = plain.separately();
    for form in FORMS {
        assert_agree(&plain.fused(form), &expected, 1e-10, &format!("{form:?}"));
        assert_agree(&shifted.fused(form), &expected, 1e-10, &format!("{form:?} shifted"));
    }
}

#[test]
fn degenerate_searches_end_as_separate_fits_do() {
    let families =
        [pls("PLSRegression", false, [1, 2, 3]), pls("PLSRegression", true, [900]), ridge([0.0, 1.0]), ridge([1.0; 7])];
    for (rows, cols, size) in [(2, 1, 1.0), (3, 6, 1.0), (20, 1, 1.0), (20, 6, 0.0), (20, 6, 1e200), (20, 6, 1e-200)] {
        let (mut x, mut all) = spectra(&mut ChaCha8Rng::seed_from_u64(6), rows, cols, 1);
        scale(x.values_mut(), size);
        let mut search = sweep(x, &all, rows as u32, &families);
        search.splits.extend([split(&all, |_| false), split(&all, |_| true)]);
        all.targets.values_mut().fill(0.1);
        search.splits.push(split(&all, |row| row == 0));
        all.weights = Some(vec![0.0; rows]);
        search.splits.push(split(&all, |row| row == 0));
        let expected = search.separately();
        for form in FORMS {
            assert_agree(&search.fused(form), &expected, 1e-9, &format!("{rows} x {cols} of size {size:e}, {form:?}"));
        }
    }
}

#[test]
fn blocks_are_scaled_apart_and_joined() {
    let (x, all) = spectra(&mut ChaCha8Rng::seed_from_u64(4), 40, 24, 1);
    let blocks =
        [("a", 0..4), ("b", 4..24)].map(|(name, cols)| Block::new(name, x.take_columns(&cols.collect::<Vec<_>>())));
    let mut search = Search { features: Features { blocks: blocks.into() }, ..sweep(x, &all, 3, &families()) };
    search.chains[2].0.push(op("MinMaxScaler", json!({})));
    let found = search.fused(None);
    assert_agree(&found, &search.separately(), 1e-10, "blocks");
    let too_narrow = found[&(3, 0)][0].as_ref().unwrap_err();
    assert_eq!(too_narrow.message, "source `a`: a Savitzky-Golay window of 5 does not fit in 4 columns");
}

#[test]
fn the_longest_fusable_suffix_is_absorbed() {
    let [snv, msc, scaler, pls] = ["SNV", "MSC", "StandardScaler", "PLSRegression"].map(|name| op(name, json!({})));
    let (linear, uncentred) = (derivative(5), op("Ridge", json!({"fit_intercept": false})));
    assert_eq!(Builtin.absorbs(&[&snv, &msc, &linear, &linear, &scaler], &pls, 1), 4);
    assert_eq!(Builtin.absorbs(&[&linear, &msc, &msc], &pls, 1), 1);
    assert_eq!(Builtin.absorbs(&[&scaler, &linear], &pls, 1), 1);
    assert_eq!(Builtin.absorbs(&[&linear, &scaler], &pls, 2), 1);
    assert_eq!(Builtin.absorbs(&[&linear], &uncentred, 1), 0);
}

#[test]
fn leave_one_out_ridge_equals_refits_even_with_outliers() {
    for (seed, cols, unit) in [(0, 10, 1), (1, 60, 1), (2, 10, 2), (3, 60, 2), (4, 39, 1)] {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (mut x, mut all) = spectra(rng, 40, cols, 2);
        all.weights = (unit == 2).then(|| (0..40).map(|_| 0.5 + rng.random::<f64>()).collect());
        // Only this row has the last column, which gives it a leverage near 1.
        (0..40).for_each(|row| x.row_mut(row)[cols - 1] = f64::from(row == 9));
        let search = |x: &Matrix, all: &Supervision| Search {
            features: Features::single("x", x.clone()),
            chains: vec![(vec![], ridge([1e-7, 1e-2, 5.0])), (vec![derivative(5)], ridge([1.0]))],
            splits: (0..40 / unit)
                .map(|at| split(all, |row| row / unit == at))
                .chain([split(all, |row| row < 20)])
                .collect(),
        };
        let clean = search(&x, &all);
        let (found, expected) = (clean.fused(None), clean.separately());
        assert_agree(&found, &expected, 1e-8, &format!("seed {seed}"));
        assert!(identical(&found, &clean.stepwise()) < 8);
        scale(all.targets.row_mut(0), 1e12);
        scale(x.row_mut(20), 30.0);
        let spoilt = search(&x, &all);
        let first = |outcome: Outcome| outcome.into_iter().filter(|((_, split), _)| *split == 0).collect();
        assert_agree(&first(spoilt.fused(None)), &first(spoilt.separately()), 1e-8, &format!("seed {seed}, spoilt"));
    }
}

#[test]
fn results_are_the_same_for_any_number_of_threads() {
    let (x, all) = spectra(&mut ChaCha8Rng::seed_from_u64(5), 700, 530, 1);
    let search = sweep(x, &all, 3, &[pls("PLSRegression", false, [3])]);
    for form in &FORMS[..3] {
        let on = |threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| search.fused(*form))
        };
        let alone = on(1);
        assert_eq!(alone, on(3));
        assert_agree(&alone, &search.stepwise(), 1e-10, &format!("{form:?}"));
    }
}

#[test]
fn a_cancelled_batch_stops() {
    let monitor = Monitor::default();
    monitor.cancel();
    let stopped = random_search(0).run(&monitor, |batch, deliver| Builtin.invoke_batch(batch, deliver));
    assert_eq!(stopped.unwrap_err().code, "cancelled");
}

fn tecator() -> (Matrix, Supervision) {
    let mut lines = include_str!("../../../../../examples/tecator/tecator.csv").lines().map(|line| line.split(','));
    let fat = lines.next().unwrap().position(|header| header == "fat").unwrap();
    let table: Vec<Vec<f64>> = lines.map(|cells| cells.map(|cell| cell.parse().unwrap()).collect()).collect();
    let targets = Matrix::column_vector(table.iter().map(|row| row[fat]).collect());
    (Matrix::from_rows(100, table.iter().map(|row| &row[..100])), Supervision { targets, ..Supervision::default() })
}

/// Textbook NIPALS, which deflates the data itself: the predictions after each component.
fn nipals(train: &Matrix, y: &Matrix, new: &Matrix, components: usize) -> Vec<Vec<f64>> {
    let (means, y_mean) = (column_means(train, None), column_means(y, None));
    let (mut train, mut new) = (centred(train, None, &means), centred(new, None, &means));
    let (mut y, mut predicted) = (centred(y, None, &y_mean), vec![y_mean[0]; new.rows()]);
    let component = |_| {
        let weights = product(view(&train).transpose(), view(&y));
        let (scores, new_scores) = (product(view(&train), view(&weights)), product(view(&new), view(&weights)));
        let energy = dot(scores.values(), scores.values());
        let loadings = product(view(&scores).transpose(), view(&train));
        let slope = dot(scores.values(), y.values()) / energy;
        add_scaled(train.values_mut(), -1.0 / energy, product(view(&scores), view(&loadings)).values());
        add_scaled(new.values_mut(), -1.0 / energy, product(view(&new_scores), view(&loadings)).values());
        add_scaled(y.values_mut(), -slope, scores.values());
        add_scaled(&mut predicted, slope, new_scores.values());
        predicted.clone()
    };
    (0..components).map(component).collect()
}

#[test]
fn ill_conditioned_spectra_keep_their_accuracy() {
    let (x, all) = tecator();
    for components in [4, 8, 12, 16, 20, 30] {
        let search = sweep(
            x.clone(),
            &all,
            5,
            &[pls("PLSRegression", false, [components]), pls("PLSRegression", true, [components])],
        );
        let expected = search.separately();
        for (at, split) in search.splits.iter().enumerate() {
            let path = nipals(
                &x.take_rows(&split.train),
                &split.supervision.targets,
                &x.take_rows(&split.predict),
                components,
            );
            let gap = gap(expected[&(0, at)][0].as_ref().unwrap().values(), &path[components - 1]);
            assert!(gap < 1e-8, "{components} components are off by {gap:e}");
        }
        for form in FORMS {
            assert_agree(&search.fused(form), &expected, 1e-8, &format!("{form:?} at {components}"));
        }
    }
}

#[test]
fn ridge_keeps_its_accuracy_as_the_penalty_vanishes() {
    let (x, all) = tecator();
    for rows in [215, 80] {
        let kept: Vec<u32> = (0..rows).collect();
        let (x, all) = (x.take_rows(&kept), Supervision { targets: all.targets.take_rows(&kept), ..all.clone() });
        for alpha in [1.0, 1e-2, 1e-4, 1e-5, 1e-6, 1e-8, 1e-10] {
            // Ridge is least squares on the centred rows stacked under √α times the identity.
            let held_out = split(&all, |row| row % 5 == 0);
            let (train, y) = (x.take_rows(&held_out.train), &held_out.supervision.targets);
            let (means, y_mean) = (column_means(&train, None), column_means(y, None));
            let (z, y) = (centred(&train, None, &means), centred(y, None, &y_mean));
            let tall = faer::Mat::from_fn(z.rows() + 100, 100, |row, col| match row.checked_sub(100) {
                Some(row) => z.row(row)[col],
                None => f64::from(row == col) * f64::sqrt(alpha),
            });
            let right =
                faer::Mat::from_fn(tall.nrows(), 1, |row, _| row.checked_sub(100).map_or(0.0, |row| y.row(row)[0]));
            let coefficients = faer::linalg::solvers::SolveLstsq::solve_lstsq(&tall.qr(), right);
            let new = centred(&x.take_rows(&held_out.predict), None, &means);
            let expected: Vec<f64> =
                product(view(&new), coefficients.as_ref()).values().iter().map(|v| v + y_mean[0]).collect();
            let search = sweep(x.clone(), &all, 5, &[ridge([alpha]), ridge([alpha; 7])]);
            let separately = search.separately();
            for form in FORMS {
                let found = search.fused(form);
                assert_agree(&found, &separately, 1e-8, &format!("{form:?} at {alpha:e} on {rows} rows"));
                for chain in 0..2 {
                    let gap = gap(found[&(chain, 0)][0].as_ref().unwrap().values(), &expected);
                    assert!(gap < 1e-8, "{form:?} at {alpha:e} on {rows} rows is off by {gap:e}");
                }
            }
        }
    }
}
