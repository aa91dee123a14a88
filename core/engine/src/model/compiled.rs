//! A model that is one chain with a linear end, compiled to a function of one row.

use std::sync::Arc;

use outfold_data::{Block, Features, Input, Matrix, ReducerKind, Result, Table};
use rayon::prelude::*;

use super::Model;
use crate::controller::{Controller, Folded, Trained, TrainedChain};
use crate::execute::{Prediction, Rows, invalid_result};
use crate::graph::{NodeId, Step};
use crate::host::{BUILT_IN, controller_of};
use crate::threads;

/// The cells that one task takes. The caller's own thread does fewer than four tasks sooner than workers would wake.
const TASK_CELLS: usize = 1 << 16;

pub(super) struct Compiled {
    folded: Folded,
    /// The input node, then the node of each transform.
    nodes: Vec<NodeId>,
    /// If the function takes a bare array's rows: their width, and the columns to take unless that is all in order.
    array: Option<(usize, Option<Vec<usize>>)>,
}

/// The end of a chain from where it is linear.
pub struct LinearTail<'a> {
    /// Whose output the coefficients apply to. Node 0 gives the raw inputs, with categories encoded.
    pub node: NodeId,
    /// A row for each target or class, with the node's blocks side by side. For classes they give scores.
    pub coefficients: &'a Matrix,
    pub intercepts: &'a [f64],
}

impl Compiled {
    pub fn of(model: &Model) -> Option<Self> {
        let Model { graph, states, .. } = model;
        let last = graph.nodes.len() - 1;
        let Step::Model { operator, target_steps } = &graph.nodes[last].step else { return None };
        graph.operators.iter().all(|operator| controller_of(&operator.name) == BUILT_IN).then_some(())?;
        let (mut nodes, mut steps, mut node) = (Vec::new(), Vec::<Trained>::new(), last);
        while let Some(&input) = graph.nodes[node].inputs.first() {
            node = input;
            match graph.nodes[node].step {
                Step::Input => {}
                Step::Transform { operator } => steps.push((&graph.operators[operator], &*states[node].fitted[0])),
                Step::Augment { .. } | Step::Exclude { .. } | Step::Tag { .. } => continue,
                _ => return None,
            }
            nodes.push(node);
        }
        nodes.reverse();
        steps.reverse();
        let operators = [operator].into_iter().chain(target_steps).map(|&operator| &graph.operators[operator]);
        let trained: Vec<Trained> = operators.zip(states[last].fitted.iter().map(|fitted| &**fitted)).collect();
        let example = adapted(model, mean_row(model)?)?;
        let chain = TrainedChain { steps: &steps, model: trained[0], target_steps: &trained[1..], example: &example };
        let folded = model.router.fold(chain).filter(|folded| folded.widths.1 == model.width())?;
        let array = (folded.skipped == 0).then(|| array_layout(model, &folded.widths.0)).flatten();
        Some(Self { folded, nodes, array })
    }

    /// The node whose output [`predict`](Self::predict) takes.
    pub fn input(&self) -> NodeId {
        self.nodes[self.folded.skipped]
    }

    pub fn predict(&self, rows: &Rows) -> Result<Prediction> {
        if rows.is_empty() {
            return Ok(Prediction::default());
        }
        if !widths(&rows.features).eq(self.folded.widths.0.iter().copied()) {
            return Err(invalid_result("a step gave rows of another width than it did before".to_owned()));
        }
        let input = rows.features.joined();
        let predict = |row: usize, out: &mut [f64]| (self.folded.predict)(input.row(row), out);
        let values = Matrix::fill_rows(input.rows(), self.folded.widths.1, predict);
        Ok(Prediction { rows: rows.cohort_rows().collect(), values })
    }
}

/// The cells of a bare array, row after row.
#[derive(Clone, Copy)]
pub enum Cells<'a> {
    F64(&'a [f64]),
    F32(&'a [f32]),
}

impl Model {
    pub fn linear_tail(&self) -> Option<LinearTail<'_>> {
        let Compiled { folded, nodes, .. } = self.compiled.as_ref()?;
        let Folded { linear_from, coefficients, intercepts, .. } = folded;
        Some(LinearTail { node: nodes[*linear_from], coefficients, intercepts })
    }

    /// Fills `out` as [`predict_matrix`](Self::predict_matrix) would, without a copy of the array.
    ///
    /// Gives false where that must be asked instead: for other models, for gaps, and to name what is wrong.
    pub fn predict_quickly(&self, cells: Cells, cols: usize, threads: Option<usize>, out: &mut [f64]) -> Result<bool> {
        let Some(Compiled { folded, array: Some((width, columns)), .. }) = &self.compiled else { return Ok(false) };
        let outputs = folded.widths.1;
        let task = |first: usize, out: &mut [f64]| {
            let mut copy = Vec::new();
            for (row, out) in (first..).zip(out.chunks_exact_mut(outputs)) {
                let span = row * cols..(row + 1) * cols;
                let row = match (cells, columns) {
                    (Cells::F64(cells), None) => &cells[span],
                    (Cells::F64(cells), _) => gathered(&cells[span], columns.as_deref(), &mut copy),
                    (Cells::F32(cells), _) => gathered(&cells[span], columns.as_deref(), &mut copy),
                };
                (folded.predict)(row, out);
            }
            out.iter().all(|value| value.is_finite())
        };
        let rows = TASK_CELLS.div_ceil(*width);
        match out.len() / outputs {
            _ if cols != *width => Ok(false),
            all if all < 4 * rows || threads == Some(1) => Ok(task(0, out)),
            _ => threads::install(threads, || {
                Ok(out.par_chunks_mut(rows * outputs).enumerate().all(|(index, out)| task(index * rows, out)))
            }),
        }
    }
}

fn gathered<'a, T: Copy + Into<f64>>(row: &[T], columns: Option<&[usize]>, copy: &'a mut Vec<f64>) -> &'a [f64] {
    copy.clear();
    match columns {
        None => copy.extend(row.iter().map(|&cell| cell.into())),
        Some(columns) => copy.extend(columns.iter().map(|&column| row[column].into())),
    }
    copy
}

fn widths(features: &Features) -> impl Iterator<Item = usize> {
    features.blocks.iter().map(|block| block.values.cols())
}

/// The mean of the training rows, as it would be read.
pub(super) fn mean_row(model: &Model) -> Option<Features> {
    let sources = model.describe().input.sources.iter();
    let schemas = sources.flat_map(|source| source.blocks.iter().map(move |block| (source, block)));
    let blocks = schemas.zip(&model.draft.baseline).map(|((source, block), means)| {
        let axis = source.axis_of(block);
        let fits = !means.is_empty() && axis.as_ref().is_none_or(|axis| axis.len() == means.len());
        fits.then(|| Block { axis, ..Block::new(&block.id, Matrix::row_vector(means.clone())) })
    });
    Some(Features { blocks: blocks.collect::<Option<_>>()? })
}

fn adapted(model: &Model, features: Features) -> Option<Features> {
    match &model.states[0].adapters {
        Some(adapters) => adapters.apply(&features).ok(),
        None => Some(features),
    }
}

/// Reads a row of its own column numbers, to see where each column of an array goes.
fn array_layout(model: &Model, block_widths: &[usize]) -> Option<(usize, Option<Vec<usize>>)> {
    let description = model.describe();
    let ([source], ReducerKind::Mean) = (&description.input.sources[..], description.reducer.reducer) else {
        return None;
    };
    let width = source.array_width.unwrap_or_else(|| description.input.n_features());
    // An array that is mostly unused gains nothing, and its width comes from an untrusted file.
    (width <= 2 * description.input.n_features()).then_some(())?;
    let numbers = Table::from_matrix("the array", Matrix::from_fn(1, width, |_, col| col as f64), None).ok()?;
    let read = model.read(&[Input { name: None, table: Arc::new(numbers) }], None).ok()?.dataset.features;
    (widths(&read).eq(block_widths.iter().copied()) && adapted(model, read.clone())? == read).then_some(())?;
    let columns: Vec<usize> = read.joined().values().iter().map(|&column| column as usize).collect();
    Some((width, (!columns.iter().copied().eq(0..width)).then_some(columns)))
}
