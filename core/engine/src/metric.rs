//! The scores that rank candidates.

use outfold_data::{Error, Matrix, Result, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::controller::Params;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Rmse,
    Mae,
    R2,
    Bias,
    Rpd,
    BalancedAccuracy,
    Accuracy,
    F1,
    LogLoss,
    Auc,
}

impl Metric {
    /// The metrics of a task, its default first.
    pub fn of_task(task: Task) -> [Self; 5] {
        match task {
            Task::Regression => [Self::Rmse, Self::Mae, Self::R2, Self::Bias, Self::Rpd],
            Task::Classification => [Self::BalancedAccuracy, Self::Accuracy, Self::F1, Self::LogLoss, Self::Auc],
        }
    }

    /// Refuses a metric of the other task.
    pub fn check(self, task: Task) -> Result<()> {
        let valid = Self::of_task(task);
        if valid.contains(&self) {
            return Ok(());
        }
        let hint = format!("Choose from {}.", valid.map(Self::name).join(", "));
        Err(Error::validation("invalid_metric", format!("`{}` does not score this kind of target", self.name()), hint))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Rmse => "rmse",
            Self::Mae => "mae",
            Self::R2 => "r2",
            Self::Bias => "bias",
            Self::Rpd => "rpd",
            Self::BalancedAccuracy => "balanced_accuracy",
            Self::Accuracy => "accuracy",
            Self::F1 => "f1",
            Self::LogLoss => "log_loss",
            Self::Auc => "auc",
        }
    }

    /// A score turned so that lower is better.
    pub fn loss(self, score: f64) -> f64 {
        match self {
            Self::Rmse | Self::Mae | Self::LogLoss => score,
            Self::Bias => score.abs(),
            Self::R2 | Self::Rpd | Self::BalancedAccuracy | Self::Accuracy | Self::F1 | Self::Auc => -score,
        }
    }

    /// Scores predictions against the truth, each row counting `count(row)` times.
    ///
    /// Several targets score their mean. For classes, `truth` holds class indices and `predicted` probabilities.
    pub fn score(self, truth: &Matrix, predicted: &Matrix, count: impl Fn(usize) -> f64 + Copy) -> f64 {
        let over_targets = |score: &dyn Fn(Column<_>) -> f64| {
            mean((0..truth.cols()).map(|target| score(Column { truth, predicted, target, count })))
        };
        let classes = Classes { truth: truth.values(), predicted, count };
        match self {
            Self::Rmse => over_targets(&|column| column.mean_squared_error().sqrt()),
            Self::Mae => over_targets(&|column| column.mean(|truth, predicted| (predicted - truth).abs())),
            Self::Bias => over_targets(&|column| column.mean(|truth, predicted| predicted - truth)),
            Self::R2 => over_targets(&|column| match (column.mean_squared_error(), column.variance()) {
                (0.0, _) => 1.0,
                (_, 0.0) => 0.0,
                (error, variance) => 1.0 - error / variance,
            }),
            Self::Rpd => over_targets(&|column| {
                let rows = column.sum(|_, _| 1.0).0;
                (column.variance() * rows / (rows - 1.0) / column.mean_squared_error()).sqrt()
            }),
            Self::Accuracy => classes.mean(|class, row| f64::from(most_likely(row) == class)),
            Self::LogLoss => classes.mean(|class, row| -row[class].clamp(f64::EPSILON, 1.0 - f64::EPSILON).ln()),
            Self::BalancedAccuracy => mean(classes.tallies().filter(|t| t.actual > 0.0).map(|t| t.right / t.actual)),
            Self::F1 => {
                let seen = classes.tallies().filter(|t| t.actual + t.called > 0.0);
                mean(seen.map(|t| 2.0 * t.right / (t.actual + t.called)))
            }
            Self::Auc => mean((0..predicted.cols()).filter_map(|class| classes.area_under_curve(class))),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    Minimize,
    Maximize,
}

impl Objective {
    /// A score turned so that lower is better.
    pub fn loss(self, score: f64) -> f64 {
        if self == Self::Minimize { score } else { -score }
    }
}

/// The metric that selects.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Criterion {
    BuiltIn(Metric),
    Host(HostMetric),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HostMetric {
    /// Its name at the host.
    pub host: String,
    #[serde(default)]
    pub params: Params,
    pub objective: Objective,
}

impl Criterion {
    pub fn name(&self) -> &str {
        match self {
            Self::BuiltIn(metric) => metric.name(),
            Self::Host(metric) => &metric.host,
        }
    }

    pub fn loss(&self, score: f64) -> f64 {
        match self {
            Self::BuiltIn(metric) => metric.loss(score),
            Self::Host(metric) => metric.objective.loss(score),
        }
    }
}

/// By hand, because an untagged enum would not say what is wrong with either form.
impl<'de> Deserialize<'de> for Criterion {
    fn deserialize<D: Deserializer<'de>>(document: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(document)?;
        let read = if value.is_object() {
            HostMetric::deserialize(value).map(Self::Host)
        } else {
            Metric::deserialize(value).map(Self::BuiltIn)
        };
        read.map_err(serde::de::Error::custom)
    }
}

/// The first class with the highest probability.
pub fn most_likely(probabilities: &[f64]) -> usize {
    let keep_higher = |best: (usize, f64), (class, &own): (usize, &f64)| {
        std::hint::select_unpredictable(own > best.1, (class, own), best)
    };
    probabilities.iter().enumerate().fold((0, f64::NEG_INFINITY), keep_higher).0
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// One regression target.
#[derive(Clone, Copy)]
struct Column<'a, C> {
    truth: &'a Matrix,
    predicted: &'a Matrix,
    target: usize,
    count: C,
}

impl<C: Fn(usize) -> f64> Column<'_, C> {
    /// The sum of a term over the rows, and the number of rows.
    fn sum(&self, term: impl Fn(f64, f64) -> f64) -> (f64, f64) {
        let width = self.truth.cols();
        let (truth, predicted) = (self.truth.values(), self.predicted.values());
        let add = |(sum, total): &mut (f64, f64), row: usize| {
            let (count, cell) = ((self.count)(row), row * width + self.target);
            *sum += count * term(truth[cell], predicted[cell]);
            *total += count;
        };
        // Separate sums do not wait for each other.
        let (mut lanes, whole) = ([(0.0, 0.0); 4], self.truth.rows() / 4 * 4);
        for first in (0..whole).step_by(4) {
            (0..4).for_each(|lane| add(&mut lanes[lane], first + lane));
        }
        (whole..self.truth.rows()).for_each(|row| add(&mut lanes[0], row));
        lanes.into_iter().fold((0.0, 0.0), |all, lane| (all.0 + lane.0, all.1 + lane.1))
    }

    fn mean(&self, term: impl Fn(f64, f64) -> f64) -> f64 {
        let (sum, total) = self.sum(term);
        sum / total
    }

    fn mean_squared_error(&self) -> f64 {
        self.mean(|truth, predicted| (predicted - truth).powi(2))
    }

    fn variance(&self) -> f64 {
        let centre = self.mean(|truth, _| truth);
        self.mean(|truth, _| (truth - centre).powi(2))
    }
}

struct Classes<'a, C> {
    truth: &'a [f64],
    predicted: &'a Matrix,
    count: C,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    actual: f64,
    called: f64,
    right: f64,
}

impl<C: Fn(usize) -> f64> Classes<'_, C> {
    /// Each row's count, true class and probabilities.
    fn rows(&self) -> impl Iterator<Item = (f64, usize, &[f64])> {
        self.truth.iter().enumerate().map(|(row, &class)| ((self.count)(row), class as usize, self.predicted.row(row)))
    }

    fn mean(&self, term: impl Fn(usize, &[f64]) -> f64) -> f64 {
        let sum: f64 = self.rows().map(|(count, class, row)| count * term(class, row)).sum();
        sum / self.rows().map(|(count, ..)| count).sum::<f64>()
    }

    fn tallies(&self) -> impl Iterator<Item = Tally> {
        let mut tallies = vec![Tally::default(); self.predicted.cols()];
        for (count, class, row) in self.rows() {
            let called = most_likely(row);
            tallies[class].actual += count;
            tallies[called].called += count;
            tallies[class].right += if called == class { count } else { 0.0 };
        }
        tallies.into_iter()
    }

    /// One class against the rest, ties counting half. It has no value unless both are present.
    fn area_under_curve(&self, class: usize) -> Option<f64> {
        // Integers in the order of the floats sort much faster. Adding 0 makes the two zeros one.
        let rank = |value: f64| {
            let bits = (value + 0.0).to_bits().cast_signed();
            if bits < 0 { bits ^ i64::MAX } else { bits }
        };
        let mut sides: [Vec<(i64, f64)>; 2] = Default::default();
        self.rows().for_each(|(count, truth, row)| sides[usize::from(truth == class)].push((rank(row[class]), count)));
        sides.iter_mut().for_each(|side| side.sort_unstable_by_key(|row| row.0));
        let total = |rows: &[(i64, f64)]| rows.iter().map(|row| row.1).sum::<f64>();
        let (others, members) = (total(&sides[0]), total(&sides[1]));
        let (mut area, mut below, mut rest) = (0.0, 0.0, &sides[0][..]);
        for tie in sides[1].chunk_by(|a, b| a.0 == b.0) {
            let lower;
            (lower, rest) = rest.split_at(rest.iter().take_while(|row| row.0 < tie[0].0).count());
            below += total(lower);
            area +=
                total(tie) * (below + total(&rest[..rest.iter().take_while(|row| row.0 == tie[0].0).count()]) / 2.0);
        }
        (members * others > 0.0).then(|| area / (members * others))
    }
}
