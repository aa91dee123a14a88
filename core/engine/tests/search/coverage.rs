//! How often intervals and sets hold the truth, over many simulated studies. `--nocapture` prints the figures.

use arrow_array::cast::AsArray;
use outfold_engine::model::PredictOptions;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::{CHANNELS, Scan, Study, numbers, op};

const LEVELS: [f64; 2] = [0.8, 0.9];
const STUDIES: u64 = 60;
const NEW_UNITS: usize = 100;

#[derive(Clone, Copy)]
struct Design {
    units: usize,
    /// A unit has up to so many samples.
    samples: usize,
    /// The deviation of the error that they share. Each has 0.4 of its own.
    shared: f64,
    scans: usize,
    signal: f64,
    classes: bool,
}

const PLAIN: Design = Design { units: 80, samples: 1, shared: 1.0, scans: 1, signal: 1.0, classes: false };

impl Design {
    fn draw(self, rng: &mut SmallRng) -> Study {
        let mut normal = || (0..4).map(|_| rng.random::<f64>() - 0.5).sum::<f64>() * 3f64.sqrt();
        let (mut scans, mut sample) = (Vec::new(), 0);
        for group in 0..self.units {
            let shared = self.shared * normal();
            for _ in 0..=group % self.samples {
                let (amount, own): (f64, Vec<f64>) = (normal(), (0..CHANNELS).map(|_| normal()).collect());
                let y = self.signal * amount + shared + 0.4 * normal();
                let y = if self.classes { f64::from(u8::from(y > -0.6) + u8::from(y > 0.6)) } else { y };
                for _ in 0..self.scans {
                    let x = own.iter().map(|own| 2.0 * self.signal * amount + own + 0.2 * normal()).collect();
                    scans.push(Scan { sample, group, y, x });
                }
                sample += 1;
            }
        }
        Study { scans, classes: self.classes, two_sources: false }
    }

    /// The share of new samples that are covered at each level, for the model of one study.
    fn coverages(self, pipeline: &Value, seed: u64) -> [f64; 2] {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let roles = json!({"data": {"target": "y", "sample": "id", "group": "group"}});
        let model = self.draw(rng).search(pipeline, roles).unwrap().model.clone();
        let new = Self { units: NEW_UNITS, ..self }.draw(rng);
        let (sources, truth) = (new.sources(), new.scans.iter().step_by(self.scans).map(|scan| scan.y));
        LEVELS.map(|level| {
            let options = PredictOptions { interval: Some(level), domain: Some(false), ..PredictOptions::default() };
            let table = model.predict(&sources, Some(&options)).unwrap().table;
            let rows = truth.clone().enumerate();
            let covered = if self.classes {
                rows.filter(|&(row, y)| table[&format!("y_set_class {y}")].as_boolean().value(row)).count()
            } else {
                let (lower, upper) = (numbers(&table, "y_lower"), numbers(&table, "y_upper"));
                rows.filter(|&(row, y)| (lower[row]..=upper[row]).contains(&y)).count()
            };
            covered as f64 / table.num_rows() as f64
        })
    }

    fn assert_covers(self, name: &str, pipeline: &Value) {
        let all: Vec<[f64; 2]> = (0..STUDIES).map(|seed| self.coverages(pipeline, seed)).collect();
        let means = [0, 1].map(|at| all.iter().map(|one| one[at]).sum::<f64>() / all.len() as f64);
        println!("{name}: {means:.3?} at {LEVELS:?} over {STUDIES} studies");
        assert!(means.iter().zip(LEVELS).all(|(mean, level)| (mean - level).abs() < 0.02), "{name}: {means:?}");
    }
}

fn pls() -> Value {
    json!([{"model": op("PLSRegression", json!({"n_components": {"_range_": [1, 3]}, "scale": false}))}])
}

#[test]
fn intervals_cover_independent_samples() {
    PLAIN.assert_covers("independent", &pls());
}

#[test]
fn intervals_cover_after_a_small_study() {
    Design { units: 25, ..PLAIN }.assert_covers("small", &pls());
}

#[test]
fn intervals_cover_samples_that_are_scanned_repeatedly() {
    Design { scans: 3, ..PLAIN }.assert_covers("repeats", &pls());
}

#[test]
fn intervals_cover_the_samples_of_new_groups() {
    Design { samples: 4, ..PLAIN }.assert_covers("groups", &pls());
}

#[test]
fn intervals_cover_after_a_few_large_groups_that_share_much_or_little() {
    for shared in [1.0, 0.2] {
        Design { units: 20, samples: 10, shared, ..PLAIN }.assert_covers(&format!("few groups, {shared}"), &pls());
    }
}

#[test]
fn intervals_cover_after_choosing_among_many_candidates_on_noise() {
    let crops: Vec<Value> = (0..8).map(|at| op("Crop", json!({"start": 3 * at, "end": 3 * at + 3}))).collect();
    let neighbours = op("KNeighborsRegressor", json!({"n_neighbors": {"_range_": [2, 5]}}));
    Design { units: 50, signal: 0.0, ..PLAIN }.assert_covers("noise", &json!([{"_or_": crops}, {"model": neighbours}]));
}

#[test]
fn sets_cover_the_true_class() {
    let pipeline = json!([{"model": op("PLSDA", json!({"n_components": {"_range_": [1, 3]}}))}]);
    Design { classes: true, ..PLAIN }.assert_covers("classes", &pipeline);
}
