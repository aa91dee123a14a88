//! Logarithms: of intensities, to give absorbance, and of skewed values.

use std::f64::consts::LOG10_E;

use outfold_data::{Arrays, Block, Matrix, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::elementary::ln;
use crate::linalg::map_rows;
use crate::operator::{Inverse, Parameters, Training, Transform, infeasible, require};
use crate::stats::lowest;

fn map_cells(x: &Matrix, map: impl Fn(f64) -> f64 + Sync) -> Matrix {
    map_rows(
        x,
        x.cols(),
        #[inline(always)]
        |row, out| {
            for (out, &value) in out.iter_mut().zip(row) {
                *out = map(value);
            }
        },
    )
}

fn absorbance(x: &Block, percent: bool, floor: f64) -> Block {
    let unit = if percent { 0.01 } else { 1.0 };
    x.with_values(map_cells(
        &x.values,
        #[inline(always)]
        move |value| -LOG10_E * ln((value * unit).max(floor)),
    ))
}

fn require_above(x: &Matrix, least: f64, hint: &str) -> Result<()> {
    let Some(at) = x.values().iter().position(|&value| value <= least) else { return Ok(()) };
    Err(infeasible(format!("{} in column {} has no logarithm", x.values()[at], at % x.cols() + 1), hint))
}

/// Turns reflectance R into absorbance, -log10(R).
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReflectanceToAbsorbance {
    /// Lower reflectances are raised to this.
    min_value: f64,
    /// Whether reflectance runs to 100, not to 1.
    percent: bool,
}

impl Default for ReflectanceToAbsorbance {
    fn default() -> Self {
        Self { min_value: 1e-8, percent: false }
    }
}

impl Parameters for ReflectanceToAbsorbance {
    fn inert() -> &'static [&'static str] {
        &["copy"]
    }

    fn check(&self) -> Result<()> {
        require(self.min_value > 0.0, "min_value", "must be above 0")
    }
}

impl Transform for ReflectanceToAbsorbance {
    fn stateless(&self) -> bool {
        true
    }

    fn apply(&self, _: &Arrays, x: &Block) -> Result<Block> {
        Ok(absorbance(x, self.percent, self.min_value))
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Signal {
    Reflectance,
    Transmittance,
    #[serde(rename = "reflectance%")]
    ReflectancePercent,
    #[serde(rename = "transmittance%")]
    TransmittancePercent,
}

/// Turns reflectance or transmittance X into absorbance, -log10(X).
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToAbsorbance {
    /// `reflectance` or `transmittance`, followed by `%` if it runs to 100.
    source_type: Signal,
    /// Lower values are raised to this.
    epsilon: f64,
    /// If false, no value is raised, and one of 0 or less is refused.
    clip_negative: bool,
}

impl Default for ToAbsorbance {
    fn default() -> Self {
        Self { source_type: Signal::Reflectance, epsilon: 1e-10, clip_negative: true }
    }
}

impl Parameters for ToAbsorbance {
    fn check(&self) -> Result<()> {
        require(self.epsilon > 0.0, "epsilon", "must be above 0")
    }
}

impl Transform for ToAbsorbance {
    fn stateless(&self) -> bool {
        true
    }

    fn fit(&self, x: &Block, training: Training) -> Result<Arrays> {
        if self.clip_negative && x.values.values().iter().any(|&value| value <= 0.0) {
            let note = "ToAbsorbance met values of 0 or less and clipped them. The data may be absorbance already.";
            training.monitor.note(note.to_owned());
        }
        Ok(Arrays::default())
    }

    fn apply(&self, _: &Arrays, x: &Block) -> Result<Block> {
        if !self.clip_negative {
            require_above(&x.values, 0.0, "Check that the data is not absorbance already, or set `clip_negative`.")?;
        }
        let percent = matches!(self.source_type, Signal::ReflectancePercent | Signal::TransmittancePercent);
        Ok(absorbance(x, percent, if self.clip_negative { self.epsilon } else { 0.0 }))
    }
}

/// The logarithm of each value. It can be undone, so it can process a skewed target; set `offset: 1` if that has zeros.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LogTransform {
    /// The logarithm's base.
    base: f64,
    /// Added to each value first.
    offset: f64,
    /// Whether a training value of 0 or less raises the offset, until the lowest is `min_value`. If false, such a value
    /// is refused.
    auto_offset: bool,
    /// With `auto_offset`, it also stands in for a later value that is still 0 or less.
    min_value: f64,
}

impl Default for LogTransform {
    fn default() -> Self {
        Self { base: std::f64::consts::E, offset: 0.0, auto_offset: true, min_value: 1e-8 }
    }
}

impl Parameters for LogTransform {
    fn inert() -> &'static [&'static str] {
        &["copy"]
    }

    fn check(&self) -> Result<()> {
        require(self.base > 0.0 && self.base != 1.0, "base", "must be above 0, and not 1")?;
        require(self.min_value > 0.0, "min_value", "must be above 0")
    }
}

impl LogTransform {
    fn offset(&self, state: &Arrays) -> Result<f64> {
        Ok(if self.auto_offset { state.vector("offset", 1)?[0] } else { self.offset })
    }
}

impl Transform for LogTransform {
    fn stateless(&self) -> bool {
        !self.auto_offset
    }

    fn fit(&self, x: &Block, training: Training) -> Result<Arrays> {
        let lowest = lowest(x.values.values());
        let mut offset = self.offset;
        if lowest + offset <= 0.0 {
            offset = self.min_value - lowest;
            let note = "LogTransform met values of 0 or less, and the lowest now lies far below the rest; set `offset`";
            training.monitor.note(note.to_owned());
        }
        Ok(Arrays::default().with("offset", Matrix::row_vector(vec![offset])))
    }

    fn apply(&self, state: &Arrays, x: &Block) -> Result<Block> {
        let (offset, unit) = (self.offset(state)?, self.base.ln());
        if !self.auto_offset {
            require_above(&x.values, -offset, "Raise `offset`.")?;
        }
        let (stand_in, factor) = (self.min_value, unit.recip());
        Ok(x.with_values(map_cells(
            &x.values,
            #[inline(always)]
            move |value| factor * ln(if value + offset > 0.0 { value + offset } else { stand_in }),
        )))
    }

    fn inverse(&self) -> Option<&dyn Inverse> {
        Some(self)
    }
}

impl Inverse for LogTransform {
    fn invert(&self, state: &Arrays, values: &Matrix) -> Result<Matrix> {
        let (offset, unit) = (self.offset(state)?, self.base.ln());
        Ok(map_cells(values, |value| (value * unit).exp() - offset))
    }
}
