//! Filters that flag outlying rows.

use outfold_data::{Arrays, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::linalg::{centred, column_means, column_variances, product, view};
use crate::operator::{Filter, Parameters, Training, infeasible, require};
use crate::principal::{Principal, Wanted};
use crate::stats::{MAD_TO_DEVIATION, median_deviation, quantile, require_moderate, squared_distance};

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Fence {
    Iqr,
    Zscore,
    Mad,
    Percentile,
}

/// Flags rows with a target outside the bounds that the training targets give.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct YOutlierFilter {
    /// `iqr`, `zscore`, `mad` or `percentile`.
    method: Fence,
    /// How far the bounds lie: in interquartile ranges past the quartiles, standard deviations from the mean (3 is
    /// usual), or scaled median absolute deviations from the median (3.5 is usual).
    threshold: f64,
    /// The lower bound of `percentile`.
    lower_percentile: f64,
    /// The upper bound of `percentile`.
    upper_percentile: f64,
}

impl Default for YOutlierFilter {
    fn default() -> Self {
        Self { method: Fence::Iqr, threshold: 1.5, lower_percentile: 1.0, upper_percentile: 99.0 }
    }
}

impl Parameters for YOutlierFilter {
    fn inert() -> &'static [&'static str] {
        &["reason"]
    }

    fn check(&self) -> Result<()> {
        require(self.threshold > 0.0, "threshold", "must be above 0")?;
        require(self.upper_percentile <= 100.0, "upper_percentile", "must be at most 100")?;
        let below = (0.0..self.upper_percentile).contains(&self.lower_percentile);
        require(below, "lower_percentile", "must be at least 0, and below `upper_percentile`")
    }
}

impl Filter for YOutlierFilter {
    fn reads_own_target(&self) -> bool {
        true
    }

    fn fit(&self, _: &Matrix, Training { y, classes, .. }: Training) -> Result<Arrays> {
        if classes.is_some() {
            return Err(infeasible("YOutlierFilter needs a numeric target, not classes", "Use XOutlierFilter."));
        }
        require_moderate(y.values())?;
        let means = column_means(y, None);
        let variances = column_variances(y, None, &means);
        let bounds = |target: usize| {
            let values = &mut y.column(target).collect::<Vec<_>>();
            let mut between = |shares: [f64; 2]| shares.map(|share| quantile(values, share));
            let ([low, high], unit) = match self.method {
                Fence::Percentile => (between([self.lower_percentile / 100.0, self.upper_percentile / 100.0]), 0.0),
                Fence::Zscore => ([means[target]; 2], variances[target].sqrt()),
                Fence::Iqr => {
                    let quartiles = between([0.25, 0.75]);
                    (quartiles, quartiles[1] - quartiles[0])
                }
                Fence::Mad => {
                    let median = quantile(values, 0.5);
                    ([median; 2], MAD_TO_DEVIATION * median_deviation(values, median))
                }
            };
            [low - self.threshold * unit, high + self.threshold * unit]
        };
        Ok(Arrays::default().with("bounds", Matrix::from_rows(2, (0..y.cols()).map(bounds))))
    }

    fn flag(&self, state: &Arrays, rows: &Matrix) -> Result<Vec<bool>> {
        let bounds = state.matrix("bounds", Some(rows.cols()), Some(2))?;
        let outside = |row: &[f64]| row.iter().zip(bounds.iter_rows()).any(|(&y, ends)| y < ends[0] || y > ends[1]);
        Ok(rows.iter_rows().map(outside).collect())
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Statistic {
    Mahalanobis,
    PcaLeverage,
    PcaResidual,
}

pub type XOutlierFilter = SpectralOutliers<{ Statistic::Mahalanobis as usize }>;
pub type T2Filter = SpectralOutliers<{ Statistic::PcaLeverage as usize }>;
pub type QFilter = SpectralOutliers<{ Statistic::PcaResidual as usize }>;

/// Flags rows that lie far from the training rows, judged by their principal components.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default = "SpectralOutliers::<DEFAULT_METHOD>::default")]
pub struct SpectralOutliers<const DEFAULT_METHOD: usize> {
    /// `mahalanobis`, `pca_leverage` for Hotelling's T², or `pca_residual` for the squared residual Q.
    method: Statistic,
    /// The highest statistic that passes. Null means the root of the 97.5% chi-square quantile for `mahalanobis`, and
    /// the 95th percentile of the training rows otherwise.
    threshold: Option<f64>,
    /// The most components to use. Null means 20 for `mahalanobis`, and 10 otherwise.
    n_components: Option<usize>,
}

impl<const DEFAULT_METHOD: usize> Default for SpectralOutliers<DEFAULT_METHOD> {
    fn default() -> Self {
        let method = [Statistic::Mahalanobis, Statistic::PcaLeverage, Statistic::PcaResidual][DEFAULT_METHOD];
        Self { method, threshold: None, n_components: None }
    }
}

impl<const DEFAULT_METHOD: usize> Parameters for SpectralOutliers<DEFAULT_METHOD> {
    fn inert() -> &'static [&'static str] {
        &["reason", "random_state", "contamination", "support_fraction"]
    }

    fn check(&self) -> Result<()> {
        require(self.threshold.is_none_or(|threshold| threshold > 0.0), "threshold", "must be above 0")?;
        require(self.n_components != Some(0), "n_components", "must be at least 1")
    }
}

impl Statistic {
    fn of(self, state: &Arrays, rows: &Matrix) -> Result<Vec<f64>> {
        let axes = state.matrix("axes", None, Some(rows.cols()))?;
        let variances = state.vector("variances", axes.rows())?;
        let rows = centred(rows, None, state.vector("means", rows.cols())?);
        let scores = product(view(&rows), view(axes).transpose());
        let leverages = scores.iter_rows().map(|row| row.iter().zip(variances).map(|(t, v)| t * t / v).sum());
        Ok(match self {
            Self::Mahalanobis => leverages.map(f64::sqrt).collect(),
            Self::PcaLeverage => leverages.collect(),
            Self::PcaResidual => {
                let rebuilt = product(view(&scores), view(axes));
                rows.iter_rows().zip(rebuilt.iter_rows()).map(|(row, rebuilt)| squared_distance(row, rebuilt)).collect()
            }
        })
    }
}

impl<const DEFAULT_METHOD: usize> Filter for SpectralOutliers<DEFAULT_METHOD> {
    fn reads_own_target(&self) -> bool {
        false
    }

    fn fit(&self, x: &Matrix, _: Training) -> Result<Arrays> {
        let mahalanobis = self.method == Statistic::Mahalanobis;
        let count = self.n_components.unwrap_or(if mahalanobis { 20 } else { 10 });
        // One more than is used shows whether a residual is left.
        let Principal { means, axes, mut squares } = Principal::new(x, Wanted::Count(count.saturating_add(1)))?;
        let Ok(distribution) = ChiSquared::new(squares.len().min(count) as f64) else {
            return Err(infeasible("the training rows are all alike, so none is an outlier", "Remove the filter."));
        };
        if self.method == Statistic::PcaResidual && squares.len() <= count {
            let message = format!("{count} components explain the training rows fully, and leave no residual");
            return Err(infeasible(message, "Lower `n_components`."));
        }
        squares.truncate(count);
        let divisor = (x.rows() - usize::from(!mahalanobis)) as f64;
        let state = Arrays::default()
            .with("means", Matrix::row_vector(means))
            .with("axes", Matrix::from_rows(x.cols(), axes.iter_rows().take(count)))
            .with("variances", Matrix::row_vector(squares.iter().map(|square| square / divisor).collect()));
        let limit = match self.threshold {
            Some(threshold) => threshold,
            None if mahalanobis => distribution.inverse_cdf(0.975).sqrt(),
            // A row that is the percentile itself must pass, however its statistic rounds.
            None => quantile(&mut self.method.of(&state, x)?, 0.95) * (1.0 + 1e-9),
        };
        Ok(state.with("limit", Matrix::row_vector(vec![limit])))
    }

    fn flag(&self, state: &Arrays, rows: &Matrix) -> Result<Vec<bool>> {
        let limit = state.vector("limit", 1)?[0];
        Ok(self.method.of(state, rows)?.into_iter().map(|statistic| statistic > limit || statistic.is_nan()).collect())
    }
}
