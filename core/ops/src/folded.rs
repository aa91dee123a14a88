//! Folds the linear steps of a fitted chain into its model's coefficients, so that a prediction is a few passes.

use std::cell::RefCell;

use outfold_data::{Block, Features, Matrix};
use outfold_engine::controller::{Fitted, Folded, RowFunction, Trained, TrainedChain};

use crate::fitted::{self, State};
use crate::linalg::{add_scaled, dot, scale, vectorized};
use crate::linear::RowMap;
use crate::models::affine;
use crate::registry::{self, Built};

/// Turns a linear model's scores for one row into its prediction.
pub type Link = fn(&mut [f64]);

/// What a fitted transform does to one row.
pub enum RowStep {
    /// The map, then an offset for each output. An empty one is zero.
    Affine(Box<dyn RowMap>, Vec<f64>),
    /// It keeps this width.
    Other(usize, RowFunction),
}

impl RowStep {
    pub fn linear(map: Box<dyn RowMap>) -> Self {
        Self::Affine(map, Vec::new())
    }

    /// Maps a row's distance from `origin`, and adds `shift`.
    pub fn about(origin: &[f64], map: Box<dyn RowMap>, shift: f64) -> Self {
        let mut offsets = vec![0.0; map.width()];
        map.apply(origin, &mut offsets);
        offsets.iter_mut().for_each(|offset| *offset = shift - *offset);
        Self::Affine(map, offsets)
    }

    /// Mark the closure `#[inline(always)]` so that it is [`vectorized`].
    pub fn other(x: &Block, fill: impl Fn(&[f64], &mut [f64]) + Send + Sync + 'static) -> Self {
        let fill = move |row: &[f64], out: &mut [f64]| {
            vectorized(
                #[inline(always)]
                || fill(row, out),
            );
        };
        Self::Other(x.values.cols(), Box::new(fill))
    }

    fn apply(&self, row: &[f64], out: &mut Vec<f64>) {
        match self {
            Self::Affine(map, offsets) => {
                out.resize(map.width(), 0.0);
                map.apply(row, out);
                add_scaled(out, 1.0, offsets);
            }
            Self::Other(width, fill) => {
                out.resize(*width, 0.0);
                fill(row, out);
            }
        }
    }
}

/// One step, on each block of its input.
struct Stage {
    widths: Vec<usize>,
    steps: Option<Vec<RowStep>>,
}

/// One block's way to the scores.
struct Lane {
    width: usize,
    steps: Vec<RowStep>,
    coefficients: Matrix,
}

pub(crate) fn fold(chain: TrainedChain) -> Option<Folded> {
    let Built::Model(model) = registry::build(chain.model.0).ok()? else { return None };
    let link = model.link()?;
    let state = own_state(chain.model).filter(|state| state.present.as_ref().is_none_or(|seen| seen.is_complete()))?;

    let (mut stages, mut example) = (Vec::new(), chain.example.clone());
    for &step in chain.steps {
        let step = own_state(step)?;
        stages.push(Stage { widths: widths(&example), steps: row_steps(&step, &example) });
        example = step.apply(&example, None).ok()?;
    }
    let (coefficients, intercepts) = affine::parts(state.of(0), example.cols()).ok()?;
    let (mut coefficients, mut intercepts) = (coefficients.clone(), intercepts.to_vec());
    for &step in chain.target_steps.iter().rev() {
        undo(step, &mut coefficients, &mut intercepts)?;
    }

    let mut input_widths = widths(&example);
    let mut by_block = split(&coefficients, &input_widths);
    let is_affine = |steps: &Vec<RowStep>| steps.iter().all(|step| matches!(step, RowStep::Affine(..)));
    while let Some(Stage { widths, steps }) = stages.pop_if(|stage| stage.steps.as_ref().is_some_and(is_affine)) {
        for ((step, coefficients), &width) in steps?.iter().zip(&mut by_block).zip(&widths) {
            *coefficients = absorb(step, width, coefficients, &mut intercepts);
        }
        input_widths = widths;
    }
    let (linear_from, coefficients) = (stages.len(), Matrix::beside(&by_block.iter().collect::<Vec<_>>()));
    if !coefficients.values().iter().chain(&intercepts).all(|value| value.is_finite()) {
        return None;
    }

    let mut lanes: Vec<Lane> = by_block
        .into_iter()
        .map(|coefficients| Lane { width: coefficients.cols(), steps: Vec::new(), coefficients })
        .collect();
    while let Some(Stage { widths, steps }) = stages.pop_if(|stage| stage.steps.is_some()) {
        for ((step, lane), &width) in steps?.into_iter().zip(&mut lanes).zip(&widths) {
            lane.steps.insert(0, step);
            lane.width = width;
        }
        input_widths = widths;
    }
    let (widths, start) = ((input_widths, intercepts.len()), intercepts.clone());
    let predict = Box::new(move |row: &[f64], out: &mut [f64]| {
        out.copy_from_slice(&start);
        add_scores(&lanes, row, out);
        link(out);
    });
    Some(Folded { skipped: stages.len(), linear_from, coefficients, intercepts, widths, predict })
}

fn add_scores(lanes: &[Lane], mut row: &[f64], scores: &mut [f64]) {
    thread_local!(static SCRATCH: RefCell<(Vec<f64>, Vec<f64>)> = const { RefCell::new((Vec::new(), Vec::new())) });
    SCRATCH.with_borrow_mut(|(done, spare)| {
        for Lane { width, steps, coefficients } in lanes {
            let input;
            (input, row) = row.split_at(*width);
            for (index, step) in steps.iter().enumerate() {
                step.apply(if index == 0 { input } else { done }, spare);
                std::mem::swap(done, spare);
            }
            let input = if steps.is_empty() { input } else { &done[..] };
            vectorized(
                #[inline(always)]
                || {
                    for (output, score) in scores.iter_mut().enumerate() {
                        *score += dot(input, coefficients.row(output));
                    }
                },
            );
        }
    });
}

fn own_state((operator, fitted): Trained) -> Option<State> {
    fitted::load(operator, fitted.save().ok()?.into_arrays().ok()?).ok()
}

fn widths(features: &Features) -> Vec<usize> {
    features.blocks.iter().map(|block| block.values.cols()).collect()
}

fn row_steps(state: &State, input: &Features) -> Option<Vec<RowStep>> {
    let Built::Transform(transform) = &state.built else { return None };
    input.blocks.iter().enumerate().map(|(index, block)| transform.row_step(state.of(index), block)).collect()
}

fn split(coefficients: &Matrix, widths: &[usize]) -> Vec<Matrix> {
    let mut end = 0;
    let part = |width: &usize| {
        end += width;
        coefficients.take_columns(&(end - width..end).collect::<Vec<_>>())
    };
    widths.iter().map(part).collect()
}

/// The coefficients on the input of an affine step, which is so wide. Its offsets go to the intercepts.
fn absorb(step: &RowStep, width: usize, coefficients: &Matrix, intercepts: &mut [f64]) -> Matrix {
    let RowStep::Affine(map, offsets) = step else { unreachable!("only affine steps are absorbed") };
    let mut earlier = Matrix::zeros(coefficients.rows(), width);
    for (output, weights) in coefficients.iter_rows().enumerate() {
        map.adjoint(weights, earlier.row_mut(output));
        intercepts[output] += dot(offsets, weights);
    }
    earlier
}

/// Undoes a scaler of the targets on the coefficients. No other step that processes targets is affine.
fn undo(step: Trained, coefficients: &mut Matrix, intercepts: &mut [f64]) -> Option<()> {
    let ones = Matrix::row_vector(vec![1.0; intercepts.len()]);
    let steps = row_steps(&own_state(step)?, &Features::single("targets", ones.clone()))?;
    let [RowStep::Affine(map, offsets)] = &steps[..] else { return None };
    let mut factors = vec![0.0; offsets.len()];
    (step.0.traits.invertible && factors.len() == intercepts.len()).then(|| map.apply(ones.values(), &mut factors))?;
    for (target, intercept) in intercepts.iter_mut().enumerate() {
        scale(coefficients.row_mut(target), 1.0 / factors[target]);
        *intercept = (*intercept - offsets[target]) / factors[target];
    }
    Some(())
}
