//! A folded chain predicts what its steps predict one after another.

use outfold_data::{Block, Features, Matrix};
use outfold_engine::controller::{Controller, Fitted, Operator, Trained, TrainedChain};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Data, Problem, gap, resolve};
use crate::Builtin;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Folds {
    Linear,
    ByRow,
    Not,
}

fn steps() -> Vec<(&'static str, Value, Folds)> {
    vec![
        ("SavitzkyGolay", json!({"window_length": 5, "polyorder": 2, "deriv": 1}), Folds::Linear),
        ("Detrend", json!({}), Folds::Linear),
        ("StandardScaler", json!({}), Folds::Linear),
        ("RobustScaler", json!({}), Folds::Linear),
        ("MinMaxScaler", json!({"feature_range": [-1, 3]}), Folds::Linear),
        ("PCA", json!({"n_components": 8}), Folds::Linear),
        ("SelectKBest", json!({"k": 8}), Folds::Linear),
        ("SNV", json!({}), Folds::ByRow),
        ("MinMaxScaler", json!({"clip": true}), Folds::Not),
    ]
}

fn trained(all: &[(Operator, Box<dyn Fitted>)]) -> Vec<Trained<'_>> {
    all.iter().map(|(operator, fitted)| (operator, &**fitted)).collect()
}

fn halves(features: &Features) -> Features {
    let half = |first: usize| Block::new("x", features.joined().take_columns(&Vec::from_iter(first..first + 50)));
    Features { blocks: vec![half(0), half(50)] }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn a_folded_chain_predicts_what_its_steps_do(
        msc in any::<bool>(),
        mut chain in prop::collection::vec(select(steps()), 0..4),
        model in select(vec!["PLSRegression", "Ridge", "PLSDA", "LogisticRegression"]),
        two_blocks in any::<bool>(),
    ) {
        chain.splice(..0, msc.then(|| ("MSC", json!({}), Folds::ByRow)));
        let mut problem = Data { train: 40, ..Data::named("tecator") }.problem("first", false);
        problem.features = problem.features.take_rows(&Vec::from_iter(0..50));
        if two_blocks {
            problem.features = halves(&problem.features);
        }
        let mut target_steps = Vec::new();
        if matches!(model, "PLSDA" | "LogisticRegression") {
            problem.supervision.targets.values_mut().iter_mut().for_each(|fat| *fat = f64::from(*fat > 12.0));
            problem.supervision.classes = Some(2);
        } else {
            let features = Features::single("y", problem.supervision.targets.clone());
            let (targets, scaler) = (Problem { features, ..problem.clone() }, resolve("MinMaxScaler", json!({})));
            let fitted = targets.fit(&scaler).unwrap();
            problem.supervision.targets = targets.apply(&*fitted).unwrap();
            target_steps.push((scaler, fitted));
        }

        let (mut inputs, mut fitted) = (vec![problem.new_rows()], Vec::new());
        for (name, params, _) in &chain {
            let operator = resolve(name, params.clone());
            let step = problem.fit(&operator).unwrap();
            problem.features = step.apply(&problem.features, None).unwrap();
            inputs.push(problem.new_rows());
            fitted.push((operator, step));
        }
        let model = resolve(model, json!({}));
        let last = problem.fit(&model).unwrap();
        let mut expected = Matrix::clone(&last.apply(&problem.new_rows(), None).unwrap().joined());
        for (_, step) in &target_steps {
            expected = step.invert(&expected).unwrap();
        }

        let (steps, target_steps) = (&trained(&fitted), &trained(&target_steps));
        let folded = Builtin.fold(TrainedChain { steps, model: (&model, &*last), target_steps, example: &inputs[0] }).unwrap();
        let after_last = |is: fn(Folds) -> bool| chain.iter().rposition(|step| is(step.2)).map_or(0, |at| at + 1);
        prop_assert_eq!(folded.skipped, after_last(|folds| folds == Folds::Not));
        prop_assert_eq!(folded.linear_from, after_last(|folds| folds != Folds::Linear));
        let input = inputs[folded.skipped].joined();
        let found = Matrix::fill_rows(input.rows(), expected.cols(), |row, out| (folded.predict)(input.row(row), out));
        prop_assert!(gap(found.values(), expected.values()) < 1e-8);
    }
}
