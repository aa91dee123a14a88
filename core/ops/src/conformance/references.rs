//! Compares operators with the values that references/generate.py wrote.

use outfold_data::Matrix;
use outfold_engine::controller::{Controller, Kind};
use serde::Deserialize;
use serde_json::Value;

use super::{Data, gap, lines, resolve};
use crate::Builtin;

#[derive(Deserialize)]
pub struct Case {
    pub operator: String,
    pub params: Value,
    pub data: String,
    #[serde(default)]
    pub target: String,
    #[serde(default)]
    pub weighted: bool,
    /// An absolute one, in place of 1e-8 relative.
    pub tolerance: Option<f64>,
    expected: Vec<f64>,
}

pub fn cases() -> Vec<Case> {
    lines(include_str!("../../references/cases.jsonl"))
}

#[test]
fn operators_match_their_references() {
    let mut faults = Vec::new();
    for case in cases() {
        let operator = resolve(&case.operator, case.params.clone());
        let problem = Data::named(&case.data).problem(&case.target, case.weighted);
        let mut found: Vec<f64> = if operator.traits.kind == Kind::Filter {
            let flags = problem.apply(&*problem.fit(&operator).unwrap()).unwrap();
            (0..flags.rows()).filter(|&row| flags.row(row) == [1.0]).map(|row| row as f64).collect()
        } else {
            problem.predict(&operator).unwrap_or_else(|error| panic!("{}: {error}", case.operator)).into_values()
        };
        if case.data == "tecator" {
            found.truncate(case.expected.len());
        }
        let absolute = |tolerance| found.iter().zip(&case.expected).all(|(a, b)| (a - b).abs() <= tolerance);
        let gap = gap(&found, &case.expected);
        if !(gap.is_finite() && case.tolerance.map_or(gap <= 1e-8, absolute)) {
            faults.push(format!("{} {} on {} {}: off by {gap:e}", case.operator, case.params, case.data, case.target));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn spread_orders_match_their_definitions() {
    for data in ["spectra", "table"].map(Data::named) {
        let (features, targets) = (data.problem("all", false).features, Matrix::from_rows(2, &data.targets));
        let monitor = &Default::default();
        let units: Vec<u32> = (0..targets.rows() as u32).collect();
        assert_eq!(Builtin.spread_order(&features, None, &units, units.len(), monitor).unwrap(), data.kennard_stone);
        assert_eq!(Builtin.spread_order(&features, Some(&targets), &units, units.len(), monitor).unwrap(), data.spxy);
    }
}
