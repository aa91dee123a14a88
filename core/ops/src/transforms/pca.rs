//! Principal component analysis.

use outfold_data::{Arrays, Block, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::centred::Centred;
use crate::folded::RowStep;
use crate::linalg::scale;
use crate::operator::{Parameters, Training, Transform, infeasible, require};
use crate::principal::{Principal, Wanted};

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "neither, expected a whole number or a fraction")]
enum Components {
    Count(usize),
    Variance(f64),
}

/// The scores on the principal axes, found exactly. Each axis has its largest entry positive. Components beyond the
/// rank of the training rows score 0.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pca {
    /// A count, a fraction of the variance to exceed, or null for all.
    n_components: Option<Components>,
    /// Whether to scale the scores to variance 1.
    whiten: bool,
}

impl Parameters for Pca {
    fn inert() -> &'static [&'static str] {
        &["copy", "svd_solver", "tol", "iterated_power", "n_oversamples", "power_iteration_normalizer", "random_state"]
    }

    fn check(&self) -> Result<()> {
        let valid = match self.n_components {
            // 5.0 can only mean 5, but 1.0 might mean all of the variance.
            Some(Components::Variance(share)) if self.leading_columns().is_none() => share > 0.0 && share < 1.0,
            _ => self.leading_columns() != Some(0),
        };
        require(valid, "n_components", "must be a whole number from 1, or a fraction between 0 and 1")
    }

    fn path(&self) -> Option<&'static str> {
        Some("n_components")
    }
}

impl Pca {
    /// The means and the axes.
    fn parts<'a>(&self, state: &'a Arrays, x: &Block) -> Result<(&'a [f64], &'a Matrix)> {
        let cols = x.values.cols();
        Ok((state.vector("means", cols)?, state.matrix("axes", self.leading_columns(), Some(cols))?))
    }
}

impl Transform for Pca {
    fn stateless(&self) -> bool {
        false
    }

    fn fit(&self, x: &Block, training: Training) -> Result<Arrays> {
        let (rows, cols) = (x.values.rows(), x.values.cols());
        let count = self.leading_columns().or(self.n_components.is_none().then_some(rows.min(cols)));
        if let Some(count) = count.filter(|&count| count > rows.min(cols)) {
            let message = format!("PCA cannot find {count} components in {rows} rows of {cols} columns");
            return Err(infeasible(message, "Lower `n_components`."));
        }
        let wanted = match (count, self.n_components) {
            (None, Some(Components::Variance(share))) => Wanted::Share(share),
            _ => Wanted::Count(count.unwrap_or(0)),
        };
        let Principal { means, axes, squares } = Principal::new(&x.values, wanted)?;
        let count = count.unwrap_or(axes.rows().max(1));
        if axes.rows() < count.min(rows - 1) {
            training
                .monitor
                .note("PCA was asked for more components than the data's rank; the rest score 0".to_owned());
        }
        let mut weights = axes.into_values();
        for (axis, square) in weights.chunks_mut(cols.max(1)).zip(squares).filter(|_| self.whiten) {
            scale(axis, ((rows - 1) as f64 / square).sqrt());
        }
        weights.resize(count * cols, 0.0);
        Ok(Arrays::default().with("means", Matrix::row_vector(means)).with("axes", Matrix::new(count, cols, weights)))
    }

    fn apply(&self, state: &Arrays, x: &Block) -> Result<Block> {
        let (means, axes) = self.parts(state, x)?;
        Ok(Block::new(&x.source, Centred { x: &x.values, weights: None, means }.scores(axes)))
    }

    fn row_step(&self, state: &Arrays, x: &Block) -> Option<RowStep> {
        let (means, axes) = self.parts(state, x).ok()?;
        Some(RowStep::about(means, Box::new(axes.clone()), 0.0))
    }

    fn leading_columns(&self) -> Option<usize> {
        match self.n_components? {
            Components::Count(count) => Some(count),
            Components::Variance(count) => (count > 1.0 && count.fract() == 0.0).then_some(count as usize),
        }
    }
}
