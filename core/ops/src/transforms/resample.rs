//! Transforms that move a block to another axis.

use std::ops::Range;
use std::sync::Arc;

use outfold_data::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::linear::{Banded, Linear, RowMap};
use crate::operator::{Parameters, infeasible, require, require_range, require_width};

const MOST_POINTS: usize = 1_000_000;

/// The columns whose axis values lie in a range.
fn columns_within([low, high]: [f64; 2], axis: Option<&[f64]>) -> Result<Range<usize>> {
    let axis = axis.ok_or_else(|| no_axis("crop_range"))?;
    let columns = axis.partition_point(|&value| value < low)..axis.partition_point(|&value| value <= high);
    if columns.is_empty() {
        return Err(infeasible(format!("no column lies between {low} and {high}"), "Change `crop_range`."));
    }
    Ok(columns)
}

fn no_axis(parameter: &str) -> outfold_data::Error {
    let hint = "Name the columns by their wavelengths, and put this step before any that drops the axis, such as PCA.";
    infeasible(format!("`{parameter}` needs a spectral axis, and these columns have none"), hint)
}

/// Keeps a run of columns, by position or by axis value.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Crop {
    /// The position of the first column to keep, from 0. A negative one counts from the end.
    start: i64,
    /// The position after the last column to keep. Null keeps the rest.
    end: Option<i64>,
    /// The lowest and highest axis values to keep, in place of positions.
    crop_range: Option<[f64; 2]>,
}

impl Parameters for Crop {
    fn check(&self) -> Result<()> {
        let Some(range) = self.crop_range else { return Ok(()) };
        require(self.start == 0 && self.end.is_none(), "crop_range", "cannot be combined with `start` or `end`")?;
        require_range(range, "crop_range")
    }
}

impl Crop {
    fn columns(&self, width: usize, axis: Option<&[f64]>) -> Result<Range<usize>> {
        if let Some(range) = self.crop_range {
            return columns_within(range, axis);
        }
        let (len, start, end) = (width as i64, self.start, self.end.unwrap_or(width as i64));
        let position = |at: i64| (if at < 0 { at + len } else { at }).clamp(0, len) as usize;
        let columns = position(start)..position(end);
        let like_wavelengths = axis.and_then(<[f64]>::first).is_some_and(|&low| start > 0 && start as f64 >= low);
        if columns.is_empty() || (end > len && like_wavelengths) {
            let message = format!("positions {start} to {end} are no run among {width} columns");
            return Err(infeasible(message, "To crop by axis value, write `crop_range: [low, high]`."));
        }
        Ok(columns)
    }
}

impl Linear for Crop {
    fn map(&self, width: usize, axis: Option<&[f64]>) -> Result<Box<dyn RowMap>> {
        Ok(Box::new(Banded::new(self.columns(width, axis)?.map(|col| (col, [1.0])))))
    }

    fn axis(&self, width: usize, axis: Option<&Arc<[f64]>>) -> Option<Arc<[f64]>> {
        axis.and_then(|axis| Some(axis[self.columns(width, Some(axis)).ok()?].into()))
    }
}

/// The column at or before a point, and how far the point is toward the next. Past an end, it is at that end.
pub fn locate(axis: &[f64], point: f64) -> (usize, f64) {
    let left = axis.partition_point(|&value| value <= point).clamp(1, axis.len() - 1) - 1;
    (left, ((point - axis[left]) / (axis[left + 1] - axis[left])).clamp(0.0, 1.0))
}

/// The axis, or else the positions of the columns.
pub fn axis_or_positions(width: usize, axis: Option<&[f64]>) -> Vec<f64> {
    axis.map_or_else(|| (0..width).map(|col| col as f64).collect(), <[f64]>::to_vec)
}

fn interpolation(axis: &[f64], points: &[f64]) -> Result<Box<dyn RowMap>> {
    require_width(axis.len(), 2, "resampling")?;
    Ok(Box::new(Interpolation(points.iter().map(|&point| locate(axis, point)).collect())))
}

/// What [`locate`] says of each output.
struct Interpolation(Vec<(usize, f64)>);

impl RowMap for Interpolation {
    fn width(&self) -> usize {
        self.0.len()
    }

    fn apply(&self, row: &[f64], out: &mut [f64]) {
        for (out, &(left, share)) in out.iter_mut().zip(&self.0) {
            *out = (1.0 - share) * row[left] + share * row[left + 1];
        }
    }

    fn adjoint(&self, weights: &[f64], out: &mut [f64]) {
        out.fill(0.0);
        for (weight, &(left, share)) in weights.iter().zip(&self.0) {
            out[left] += (1.0 - share) * weight;
            out[left + 1] += share * weight;
        }
    }
}

fn evenly(low: f64, high: f64, count: usize) -> Vec<f64> {
    (0..count).map(|at| (low + (high - low) * at as f64 / (count.max(2) - 1) as f64).min(high)).collect()
}

fn require_points(count: Option<usize>, parameter: &str) -> Result<()> {
    require(count.is_none_or(|count| (1..=MOST_POINTS).contains(&count)), parameter, "must give 1 to 1,000,000 points")
}

/// Interpolates linearly onto other axis values. Values outside the axis are refused.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Resampler {
    /// The new axis values.
    target_wavelengths: Option<Vec<f64>>,
    /// The number of evenly spaced values from the first column to the last, in place of `target_wavelengths`.
    n_points: Option<usize>,
    /// The lowest and highest axis values of the columns to use.
    crop_range: Option<[f64; 2]>,
}

impl Parameters for Resampler {
    fn inert() -> &'static [&'static str] {
        &["copy", "fill_value", "bounds_error"]
    }

    fn fixed() -> Value {
        json!({"method": "linear"})
    }

    fn check(&self) -> Result<()> {
        let listed = self.target_wavelengths.as_deref();
        require_points(self.n_points, "n_points")?;
        require_points(listed.map(<[f64]>::len), "target_wavelengths")?;
        require(
            listed.is_none() || self.n_points.is_none(),
            "n_points",
            "cannot be combined with `target_wavelengths`",
        )?;
        let ordered = |points: &[f64]| points.is_sorted_by(|a, b| a < b) || points.is_sorted_by(|a, b| a > b);
        require(listed.is_none_or(ordered), "target_wavelengths", "must ascend or descend, without repeats")?;
        let Some(range) = self.crop_range else { return Ok(()) };
        let needs = "needs `n_points` or `target_wavelengths`; Crop takes it alone";
        require(listed.is_some() || self.n_points.is_some(), "crop_range", needs)
            .and(require_range(range, "crop_range"))
    }
}

impl Resampler {
    fn points(&self, width: usize, axis: Option<&[f64]>) -> Result<Vec<f64>> {
        require_width(width, 2, "resampling")?;
        let used = self.crop_range.map_or(Ok(0..width), |range| columns_within(range, axis))?;
        require_width(used.len(), 2, "resampling")?;
        let known = axis_or_positions(width, axis);
        let (low, high) = (known[used.start], known[used.end - 1]);
        let Some(mut points) = self.target_wavelengths.clone() else {
            return Ok(self.n_points.map_or(known, |count| evenly(low, high, count)));
        };
        axis.ok_or_else(|| no_axis("target_wavelengths"))?;
        if let Some(point) = points.iter().find(|point| !(low..=high).contains(point)) {
            let message = format!("{point} lies outside the columns, which run from {low} to {high}");
            return Err(infeasible(message, "Keep `target_wavelengths` within that range."));
        }
        points.sort_by(f64::total_cmp);
        Ok(points)
    }
}

impl Linear for Resampler {
    fn map(&self, width: usize, axis: Option<&[f64]>) -> Result<Box<dyn RowMap>> {
        interpolation(&axis_or_positions(width, axis), &self.points(width, axis)?)
    }

    fn axis(&self, width: usize, axis: Option<&Arc<[f64]>>) -> Option<Arc<[f64]>> {
        axis.and_then(|axis| Some(self.points(width, Some(axis)).ok()?.into()))
    }
}

/// Interpolates linearly onto another number of columns, taking the columns for evenly spaced.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ResampleTransformer {
    /// The new number of columns. Null keeps the number.
    num_samples: Option<usize>,
}

impl Parameters for ResampleTransformer {
    fn check(&self) -> Result<()> {
        require_points(self.num_samples, "num_samples")
    }
}

impl ResampleTransformer {
    fn positions(&self, width: usize) -> Vec<f64> {
        evenly(0.0, width as f64 - 1.0, self.num_samples.unwrap_or(width))
    }
}

impl Linear for ResampleTransformer {
    fn map(&self, width: usize, _: Option<&[f64]>) -> Result<Box<dyn RowMap>> {
        interpolation(&axis_or_positions(width, None), &self.positions(width))
    }

    fn axis(&self, width: usize, axis: Option<&Arc<[f64]>>) -> Option<Arc<[f64]>> {
        let (axis, map) = (axis?, self.map(width, None).ok()?);
        let mut moved = vec![0.0; map.width()];
        map.apply(axis, &mut moved);
        Some(moved.into())
    }
}
