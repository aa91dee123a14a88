//! The controller of the built-in operators.

use outfold_data::{Features, Matrix, Result};
use outfold_engine::artifact::Saved;
use outfold_engine::controller::{
    Batch, Controller, Deliver, Diagnostics, Fit, Fitted, Folded, Kind, Monitor, Operator, Params, TrainedChain,
};
use outfold_engine::language::{Catalogue, Listing};

use crate::{fitted, folded, fused, registry, spread, stepwise};

#[derive(Clone, Copy, Debug, Default)]
pub struct Builtin;

impl Catalogue for Builtin {
    const PACKAGES: &[&str] = &registry::NAMESAKES;

    fn operators() -> Vec<Listing> {
        registry::entries().iter().map(registry::Entry::listing).collect()
    }
}

impl Controller for Builtin {
    fn resolve(&self, name: &str, params: &Params) -> Result<Operator> {
        registry::find(name)?.resolve(params)
    }

    fn kind_of(&self, name: &str) -> Result<Kind> {
        Ok(registry::find(name)?.kind)
    }

    fn fit(&self, fit: Fit) -> Result<Box<dyn Fitted>> {
        fitted::fit(fit)
    }

    fn load(&self, operator: &Operator, saved: Saved) -> Result<Box<dyn Fitted>> {
        Ok(Box::new(fitted::load(operator, saved.into_arrays()?)?))
    }

    fn absorbs(&self, steps: &[&Operator], model: &Operator, blocks: usize) -> usize {
        match steps.last().and_then(|step| stepwise::leading_columns(step)) {
            Some(_) => 1,
            None => fused::absorbs(steps, model, blocks),
        }
    }

    fn couples(&self, model: &Operator) -> bool {
        fused::linear_model(model).is_some()
    }

    fn invoke_batch(&self, batch: Batch, deliver: Deliver) -> Result<()> {
        fused::run(batch, deliver)
    }

    fn fold(&self, chain: TrainedChain) -> Option<Folded> {
        folded::fold(chain)
    }

    fn diagnostics(&self) -> &dyn Diagnostics {
        self
    }

    fn spread_order(
        &self,
        features: &Features,
        targets: Option<&Matrix>,
        unit_of_row: &[u32],
        count: usize,
        monitor: &Monitor,
    ) -> Result<Vec<u32>> {
        spread::order(&features.joined(), targets, unit_of_row, count, monitor)
    }
}
