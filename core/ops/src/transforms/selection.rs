//! Transforms that keep the columns that say most about the target.

use outfold_data::{Arrays, Block, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::centred::Centred;
use crate::folded::RowStep;
use crate::fused::SinglePls;
use crate::linalg::{centred, column_means, column_variances, map_rows, to_matrix, view};
use crate::linear::Banded;
use crate::models::classes::indicators;
use crate::models::pls::check_components;
use crate::operator::{Parameters, Training, Transform, infeasible, require};
use crate::stats::require_moderate;

fn mask(kept: impl Iterator<Item = bool>) -> Arrays {
    Arrays::default().with("mask", Matrix::row_vector(kept.map(f64::from).collect()))
}

fn kept(state: &Arrays, x: &Block) -> Result<Vec<usize>> {
    let mask = state.vector("mask", x.values.cols())?;
    let kept: Vec<usize> = (0..mask.len()).filter(|&col| mask[col] == 1.0).collect();
    if kept.is_empty() { Err(Arrays::inconsistent("mask")) } else { Ok(kept) }
}

fn selecting(state: &Arrays, x: &Block) -> Option<RowStep> {
    Some(RowStep::linear(Box::new(Banded::new(kept(state, x).ok()?.into_iter().map(|col| (col, [1.0]))))))
}

fn select(state: &Arrays, x: &Block) -> Result<Block> {
    let kept = kept(state, x)?;
    let axis = x.axis.as_ref().map(|axis| kept.iter().map(|&col| axis[col]).collect());
    let values =
        map_rows(&x.values, kept.len(), |row, out| out.iter_mut().zip(&kept).for_each(|(out, &col)| *out = row[col]));
    Ok(Block { axis, ..x.with_values(values) })
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Score {
    #[serde(alias = "sklearn.feature_selection.f_regression")]
    #[serde(alias = "sklearn.feature_selection._univariate_selection.f_regression")]
    FRegression,
    #[serde(alias = "sklearn.feature_selection.f_classif")]
    #[serde(alias = "sklearn.feature_selection._univariate_selection.f_classif")]
    FClassif,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", expecting = "neither, expected a whole number or `all`")]
enum Count {
    All,
    #[serde(untagged)]
    Best(usize),
}

/// Keeps the columns with the highest F statistic against the target. Of equal ones, the later is kept.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SelectKBest {
    /// `f_regression` or `f_classif`. Null takes the one that suits the target, where scikit-learn takes `f_classif`.
    score_func: Option<Score>,
    /// How many columns to keep, or `all`.
    k: Count,
}

impl Default for SelectKBest {
    fn default() -> Self {
        Self { score_func: None, k: Count::Best(10) }
    }
}

impl Parameters for SelectKBest {
    fn check(&self) -> Result<()> {
        require(!matches!(self.k, Count::Best(0)), "k", "must be at least 1")
    }
}

impl Transform for SelectKBest {
    fn stateless(&self) -> bool {
        false
    }

    fn fit(&self, x: &Block, training: Training) -> Result<Arrays> {
        let refuse = |what: &str, hint| Err(infeasible(format!("SelectKBest cannot score {what}"), hint));
        let y = match (self.score_func, training.classes) {
            (Some(Score::FClassif), None) => return refuse("a numeric target by `f_classif`", "Use `f_regression`."),
            (Some(Score::FRegression), Some(3..)) => return refuse("classes by `f_regression`", "Use `f_classif`."),
            _ if training.y.cols() > 1 => return refuse("several targets", "Use VIPSelector, or one target."),
            (_, Some(_)) => indicators(training),
            (_, None) => centred(training.y, None, &column_means(training.y, None)),
        };
        require_moderate(x.values.values()).and(require_moderate(y.values()))?;
        // Both statistics rise with the share of a column's variance that these orthogonal columns explain.
        let (cols, means) = (x.values.cols(), column_means(&x.values, None));
        let variances = column_variances(&x.values, None, &means);
        let sizes = column_variances(&y, None, &vec![0.0; y.cols()]);
        let products =
            Centred { x: &x.values, weights: None, means: &means }.correlations(&to_matrix(view(&y).transpose()));
        let explained = |(col, variance): (usize, &f64)| {
            let shares =
                products.column(col).zip(&sizes).map(|(ab, size)| (ab / size.sqrt() / variance.sqrt()).powi(2));
            shares.sum::<f64>().max(-1.0)
        };
        let scores: Vec<f64> = variances.iter().enumerate().map(explained).collect();
        let count = if let Count::Best(count) = self.k { count } else { cols };
        if count > cols {
            training.monitor.note(format!("SelectKBest was asked for {count} of {cols} columns, and keeps all"));
        }
        let mut ranked: Vec<usize> = (0..cols).collect();
        ranked.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        let mut kept = vec![false; cols];
        ranked.iter().rev().take(count).for_each(|&col| kept[col] = true);
        Ok(mask(kept.into_iter()))
    }

    fn apply(&self, state: &Arrays, x: &Block) -> Result<Block> {
        select(state, x)
    }

    fn row_step(&self, state: &Arrays, x: &Block) -> Option<RowStep> {
        selecting(state, x)
    }
}

/// Keeps the columns of high importance in a PLS projection (VIP). For classes, the PLS is PLSDA's.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct VipSelector {
    /// The number of PLS components.
    n_components: usize,
    /// The importance to exceed. The mean square of all importances is 1.
    threshold: f64,
    /// Whether the PLS scales the features and the targets to unit variance first.
    scale: bool,
}

impl Default for VipSelector {
    fn default() -> Self {
        Self { n_components: 2, threshold: 1.0, scale: true }
    }
}

impl Parameters for VipSelector {
    fn check(&self) -> Result<()> {
        require(self.n_components > 0, "n_components", "must be at least 1")?;
        require(self.threshold >= 0.0, "threshold", "must not be negative")
    }
}

impl Transform for VipSelector {
    fn stateless(&self) -> bool {
        false
    }

    fn fit(&self, x: &Block, training: Training) -> Result<Arrays> {
        check_components(self.n_components, x.values.rows(), x.values.cols())?;
        let importances = SinglePls::new(&x.values, training, self.scale, &[self.n_components])?.vip();
        let kept = importances.iter().map(|&importance| importance > self.threshold);
        if !kept.clone().any(|kept| kept) {
            return Err(infeasible(format!("no column has a VIP above {}", self.threshold), "Lower `threshold`."));
        }
        Ok(mask(kept))
    }

    fn apply(&self, state: &Arrays, x: &Block) -> Result<Block> {
        select(state, x)
    }

    fn row_step(&self, state: &Arrays, x: &Block) -> Option<RowStep> {
        selecting(state, x)
    }
}
