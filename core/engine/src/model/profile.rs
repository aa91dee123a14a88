//! What a model shows of itself without data: coefficients and VIP, along the features that they apply to.

use outfold_data::load::{BlockSchema, Columns as Layout};
use outfold_data::{Block, Cohort, Dataset, Features, Matrix, Reducer, Result};

use super::Model;
use super::compiled::mean_row;
use crate::controller::{Controller, Operator, Params, Trained, TrainedChain};
use crate::execute::{Roster, stored_operators};
use crate::graph::{Graph, NodeId, Step};
use crate::host::{BUILT_IN, controller_of};

/// Some values for each feature at one point of the pipeline.
pub struct Profile {
    /// Its blocks have their source and axis.
    pub values: Features,
    /// For the columns of all blocks in turn.
    pub names: Vec<String>,
    /// The steps that make these features, unless they are the inputs themselves.
    pub after: Option<String>,
}

impl Model {
    /// A row for each target or class, and its intercept. For classes they give scores, not probabilities.
    ///
    /// They apply to the earliest point from which the chain is linear. A model that is not linear has none.
    pub fn coefficients(&self) -> Result<Option<(Profile, Vec<f64>)>> {
        if let Some(tail) = self.linear_tail() {
            let profile = self.profile(tail.node, tail.coefficients)?;
            return Ok(profile.map(|profile| (profile, tail.intercepts.to_vec())));
        }
        // Behind branches or a host's steps, the last model may still be linear on its own input.
        let Some((input, trained)) = self.last_model() else { return Ok(None) };
        let Some(example) = self.example_at(input)? else { return Ok(None) };
        let chain = TrainedChain { steps: &[], model: trained[0], target_steps: &trained[1..], example: &example };
        let Some(folded) = self.router.fold(chain).filter(|folded| folded.widths.1 == self.width()) else {
            return Ok(None);
        };
        Ok(self.profile(input, &folded.coefficients)?.map(|profile| (profile, folded.intercepts)))
    }

    /// One row: the importance in the projection of each feature that the last model takes, if that is PLS.
    pub fn vip(&self) -> Result<Option<Profile>> {
        let vip = self.last_model().and_then(|(input, trained)| Some((input, trained[0].1.vip()?)));
        vip.map_or(Ok(None), |(input, vip)| self.profile(input, &vip))
    }

    /// Its input node, then its operator and its steps on the targets, if they are all built in.
    fn last_model(&self) -> Option<(NodeId, Vec<Trained<'_>>)> {
        let (node, state) = self.graph.nodes.last().zip(self.states.last())?;
        let operators = stored_operators(&node.step).into_iter().map(|operator| &self.graph.operators[operator]);
        let trained: Vec<Trained> = operators.zip(state.fitted.iter().map(|fitted| &**fitted)).collect();
        let built_in = trained.iter().all(|(operator, _)| controller_of(&operator.name) == BUILT_IN);
        (built_in && matches!(node.step, Step::Model { .. })).then(|| (node.inputs[0], trained))
    }

    /// What a node makes of the mean training row. Rows that are routed by their metadata have no such example.
    fn example_at(&self, node: NodeId) -> Result<Option<Features>> {
        let is_routed = |&node: &NodeId| matches!(self.graph.nodes[node].step, Step::Partition { .. });
        let Some(features) = mean_row(self).filter(|_| !self.graph.ancestors(node).iter().any(is_routed)) else {
            return Ok(None);
        };
        let (dataset, reducer) =
            (Dataset { cohort: Cohort::of_independent_rows(1), features, targets: None }, Reducer::default());
        let roster = Roster::new(&dataset, &reducer, &self.router)?;
        Ok(self.rows_at(node, &dataset.features, &roster, &[0])?.map(|rows| rows.features))
    }

    fn profile(&self, node: NodeId, values: &Matrix) -> Result<Option<Profile>> {
        let Some(example) = self.example_at(node)?.filter(|example| example.cols() == values.cols()) else {
            return Ok(None);
        };
        let steps: Vec<&Step> = self.graph.ancestors(node).iter().map(|&node| &self.graph.nodes[node].step).collect();
        let mixes = |step: &&Step| match step {
            Step::Transform { operator } => self.router.diagnostics().projects(&self.graph.operators[*operator]),
            step => matches!(step, Step::Stack { .. }),
        };
        let keeps_columns = !steps.iter().any(mixes);
        let (mut blocks, mut names) = (Vec::new(), Vec::new());
        for block in &example.blocks {
            let columns: Vec<usize> = (names.len()..names.len() + block.values.cols()).collect();
            let known = self.names_of(block).filter(|_| keeps_columns || block.axis.is_some());
            names.extend(known.unwrap_or_else(|| columns.iter().map(|at| format!("input_{}", at + 1)).collect()));
            blocks.push(block.with_values(values.take_columns(&columns)));
        }
        let is_processed = steps.iter().any(|step| matches!(step, Step::Transform { .. } | Step::Stack { .. }));
        Ok(Some(Profile { values: Features { blocks }, names, after: is_processed.then(|| self.steps_to(node)) }))
    }

    /// In words. A model file does not say which parameters were written, so it shows those that are no defaults.
    fn steps_to(&self, node: NodeId) -> String {
        let changed = |operator: &Operator| {
            let plain = self.router.resolve(&format!("{BUILT_IN}::{}", operator.name), &Params::new()).ok();
            let is_default = |name, value| plain.as_ref().is_some_and(|plain| plain.params.get(name) == Some(value));
            operator
                .params
                .iter()
                .filter(|&(name, value)| !is_default(name, value))
                .map(|(name, _)| name.clone())
                .collect()
        };
        Graph { written: self.graph.operators.iter().map(changed).collect(), ..self.graph.clone() }.describe(node)
    }

    /// By its axis, or else as the input columns of its source if it is as wide as they are.
    fn names_of(&self, block: &Block) -> Option<Vec<String>> {
        let schema = self.describe().input.blocks().find(|schema| *schema.id == *block.source)?;
        let names: Vec<String> = match (&schema.columns, &block.axis) {
            (Layout::Spectrum { prefix, .. }, Some(axis)) => axis.iter().map(|at| format!("{prefix}{at}")).collect(),
            (Layout::Spectrum { .. }, None) => column_names(schema),
            (Layout::Series { column }, _) => (0..block.values.cols()).map(|at| format!("{column}[{at}]")).collect(),
            (Layout::Table { columns }, _) => {
                let mut names = Vec::new();
                for (at, column) in columns.iter().enumerate() {
                    let codes = self.states[0].adapters.as_ref().and_then(|known| known.categories(&schema.id, at));
                    let Some((codes, categories)) = codes.zip(column.categories.as_ref()) else {
                        names.push(column.name.clone());
                        continue;
                    };
                    for &code in codes {
                        names.push(format!("{}={}", column.name, categories.get(code as usize)?));
                    }
                }
                names
            }
        };
        (names.len() == block.values.cols())
            .then(|| names.into_iter().map(|name| self.qualified(schema, name)).collect())
    }

    /// The input columns of a block, in their order there.
    pub(super) fn input_names(&self, block: &BlockSchema) -> Vec<String> {
        column_names(block).into_iter().map(|name| self.qualified(block, name)).collect()
    }

    pub(super) fn qualified(&self, block: &BlockSchema, name: String) -> String {
        if self.describe().input.blocks().count() > 1 { format!("{}:{name}", block.id) } else { name }
    }
}

pub(super) fn column_names(block: &BlockSchema) -> Vec<String> {
    match &block.columns {
        Layout::Spectrum { prefix, axis } => {
            let mut axis = axis.clone();
            axis.sort_by(f64::total_cmp);
            axis.iter().map(|value| format!("{prefix}{value}")).collect()
        }
        Layout::Table { columns } => columns.iter().map(|column| column.name.clone()).collect(),
        Layout::Series { column } => vec![column.clone()],
    }
}
