//! What a built-in operator implements. Its struct holds its parameters, and its fitted state is plain arrays.

use std::fmt::Display;

use outfold_data::{Arrays, Block, Error, Matrix, Result};
use outfold_engine::controller::Monitor;
use serde_json::Value;

use crate::folded::{Link, RowStep};
use crate::fused::{LinearModel, Role};
use crate::linear::Linear;

/// The labels of the training rows, and what else a fit may use.
#[derive(Clone, Copy)]
pub struct Training<'a> {
    /// The targets, or one column of class indices in `0..classes`.
    pub y: &'a Matrix,
    /// Counts only the classes present in `y`. The controller puts absent ones back, with probability 0.
    pub classes: Option<usize>,
    pub weights: Option<&'a [f64]>,
    pub seed: u64,
    pub monitor: &'a Monitor,
}

/// What every operator's parameters can do.
pub trait Parameters: Send + Sync {
    /// Parameters of the operator's namesake that do not change the result, such as `copy`. Any value is accepted.
    fn inert() -> &'static [&'static str]
    where
        Self: Sized,
    {
        &[]
    }

    /// Parameters of the namesake that are implemented at one value only, as an object of those values.
    fn fixed() -> Value
    where
        Self: Sized,
    {
        Value::Null
    }

    /// Refuses values that no data could make right.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The parameter whose values all share one fit.
    fn path(&self) -> Option<&'static str> {
        None
    }
}

/// Maps one block to another with the same rows. Augmenters implement it too, and keep their seed as state.
pub trait Transform: Parameters {
    /// Whether `fit` ignores the values of the rows and their labels.
    fn stateless(&self) -> bool;

    fn fit(&self, _x: &Block, _training: Training) -> Result<Arrays> {
        Ok(Arrays::default())
    }

    fn apply(&self, state: &Arrays, x: &Block) -> Result<Block>;

    fn inverse(&self) -> Option<&dyn Inverse> {
        None
    }

    /// Set by implementing [`Linear`] instead of this trait.
    fn linear(&self) -> Option<&dyn Linear> {
        None
    }

    /// [`apply`](Self::apply) for one row of a block like `x`, where that cannot fail.
    fn row_step(&self, _state: &Arrays, _x: &Block) -> Option<RowStep> {
        None
    }

    /// What it amounts to before a linear model, if that lets the two fuse.
    fn role(&self) -> Option<Role> {
        None
    }

    /// The width of the output, if that is the leading columns of the output further along the path.
    fn leading_columns(&self) -> Option<usize> {
        None
    }
}

pub trait Inverse {
    fn invert(&self, state: &Arrays, values: &Matrix) -> Result<Matrix>;
}

/// Predicts a column per target, or a probability per class.
pub trait Model: Parameters {
    fn fit(&self, x: &Matrix, training: Training) -> Result<Arrays>;

    fn predict(&self, state: &Arrays, x: &Matrix) -> Result<Matrix>;

    /// For a model with a path: what it would predict for `new` at each of the path parameter's `values`.
    fn predict_path(&self, x: &Matrix, training: Training, new: &Matrix, values: &[&Value]) -> Vec<Result<Matrix>> {
        values.iter().map(|_| self.predict(&self.fit(x, training)?, new)).collect()
    }

    /// Set by the models whose state is coefficients and intercepts: what turns their scores into predictions.
    fn link(&self) -> Option<Link> {
        None
    }

    /// Set by the models that linear steps fuse with.
    fn linear(&self) -> Option<LinearModel> {
        None
    }
}

/// Flags unusual rows.
pub trait Filter: Parameters {
    /// Whether `flag` judges rows by their targets, which it then gets instead of their features.
    fn reads_own_target(&self) -> bool;

    fn fit(&self, x: &Matrix, training: Training) -> Result<Arrays>;

    fn flag(&self, state: &Arrays, rows: &Matrix) -> Result<Vec<bool>>;
}

/// Refuses a parameter unless it meets a rule, such as "must be odd".
pub fn require(holds: bool, parameter: &str, rule: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(invalid(parameter, rule)) }
}

/// The refusal of a parameter that breaks a rule.
pub fn invalid(parameter: &str, rule: impl Display) -> Error {
    Error::validation("invalid_parameter", format!("`{parameter}` {rule}"), format!("Change `{parameter}`."))
        .with("parameter", parameter)
}

/// Refuses bounds that are in the wrong order.
pub fn require_range([low, high]: [f64; 2], parameter: &str) -> Result<()> {
    require(low <= high, parameter, "must give its lower bound first")
}

/// Fails if a block has too few columns for `what` is to be done with it.
pub fn require_width(width: usize, least: usize, what: &str) -> Result<()> {
    if width >= least {
        return Ok(());
    }
    Err(infeasible(format!("{what} needs at least {least} columns, not {width}"), "Use this step on spectra only."))
}

/// Fails if the rows differ in weight, for a `model` that cannot honour that.
pub fn refuse_weights(training: Training, model: &str) -> Result<()> {
    if training.weights.is_none_or(|weights| weights.iter().all(|&weight| weight == weights[0])) {
        return Ok(());
    }
    Err(infeasible(format!("{model} cannot use sample weights"), "Drop the weights, or use another model."))
}

/// A fit that these rows cannot support. It fails its candidate, and the search goes on.
pub fn infeasible(message: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::validation("infeasible_fit", message, hint)
}
