//! The final fit, for a search and for a replay alike.

use foldhash::HashMap;
use outfold_data::{
    Category, Dataset, Error, Ids, Inputs, Labels, Level, Loaded, Matrix, Result, document, fingerprint,
};

use crate::bundle::{Bundle, DataRequirement, oof_edges};
use crate::cache::{Predictions, UnitBlock};
use crate::controller::Monitor;
use crate::execute::{Executor, Refit, Schedule, Scopes, StackInputs, Trainer};
use crate::folds::{self, Design, Fold, Samples};
use crate::graph::Graph;
use crate::host::{Router, provided};
use crate::oof::{PredictionBlock, Producer};

/// Reads the data of a bundle's run again, and refuses any other.
pub fn training_data(bundle: &Bundle, inputs: &Inputs) -> Result<Loaded> {
    let data = match &inputs.provided {
        Some(data) => {
            let was_held = bundle.data_requirement.features_fingerprint.is_none();
            provided::load(
                data,
                (&bundle.roles, &bundle.model.input.routed_by),
                was_held.then_some(|_: &Dataset| Ok(true)),
            )?
        }
        None => outfold_data::load_again(&bundle.model.input, inputs, &bundle.roles)?,
    };
    bundle.data_requirement.admit(&DataRequirement::of(&data)).map(|()| data)
}

/// Deals the folds of a bundle's run again.
pub fn training_design<'a>(
    bundle: &Bundle,
    dataset: &'a Dataset,
    router: &'a Router,
    monitor: &'a Monitor,
) -> Result<Design<'a>> {
    let design = Design::new(dataset, &bundle.settings, router, monitor)?;
    fingerprint::check_match("folds", &bundle.model.origin.fingerprints.folds, &folds::fingerprint(&design.outer))?;
    Ok(design)
}

/// Fits a candidate's graph on the design's universe, and gives what each base model handed to its stack.
///
/// With those `cached` from an earlier refit, no inner fold is fitted.
pub fn refit(
    trainer: Trainer,
    data: &Loaded,
    design: &Design,
    seed: u64,
    cached: Option<&[Predictions]>,
) -> Result<(Refit, Vec<Predictions>)> {
    let (graph, features) = (trainer.graph, &data.dataset.features);
    let output = graph.nodes.len() - 1;
    let schedule = Schedule::new(graph, &[output], features, !data.adapters.is_empty(), trainer.controller)?;
    let mut scopes = Scopes::new(trainer.roster, seed);
    let everything = scopes.add(&design.universe, &Samples::new());
    scopes.add_stacking(design, schedule.stack_depth())?;
    let executor = Executor::new(trainer, features, &data.adapters, &schedule, &scopes);
    let Some(inner) = &scopes.all[everything].stacking else {
        return Ok((executor.refit(everything, StackInputs::new())?, Vec::new()));
    };

    // Row numbers change with the order of the rows, and places in the canonical order do not.
    let places = data.schema.sample.is_none().then(|| Labels::row_numbers(data.dataset.cohort.n_samples()).names);
    let names = Names { samples: places.as_ref().unwrap_or(&data.dataset.cohort.sample_ids), folds: &inner.folds };
    let cached = match cached {
        Some(caches) => names.resolve(graph, caches)?,
        None => executor.run(&|_, _, _| {}, None).map(|()| StackInputs::new())?,
    };
    let refit = executor.refit(everything, cached)?;
    let columns = data.schema.classes.as_ref().unwrap_or(&data.schema.targets);
    let cache = |(key, producer): (String, &Producer)| Predictions {
        schema_version: document::SCHEMA_VERSION,
        key,
        level: Level::Sample,
        columns: columns.clone(),
        blocks: producer.blocks.iter().map(|block| names.name(block)).collect(),
    };
    let keys = oof_edges(&graph.nodes).map(|edge| edge.key);
    let caches = keys.zip(refit.oof.values().flatten()).map(cache).collect();
    Ok((refit, caches))
}

/// What caches call samples and folds.
struct Names<'a> {
    samples: &'a [String],
    folds: &'a [Fold],
}

impl Names<'_> {
    fn name(&self, block: &PredictionBlock) -> UnitBlock {
        UnitBlock {
            fold_id: self.folds[block.fold].name.clone(),
            unit_ids: block.samples.iter().map(|&sample| &*self.samples[sample as usize]).collect::<Ids>(),
            values: block.values.values().to_vec(),
        }
    }

    fn resolve(&self, graph: &Graph, caches: &[Predictions]) -> Result<StackInputs> {
        let samples: HashMap<&str, u32> = self.samples.iter().map(String::as_str).zip(0..).collect();
        let folds: HashMap<&str, usize> = self.folds.iter().map(|fold| &*fold.name).zip(0..).collect();
        let unknown = |what: &str, id: &str| {
            let message = format!("the cache names {what} `{id}`, which the refit does not have");
            Error::new(Category::Replay, "cache_for_other_folds", message, "Start a new run.")
        };
        let mut inputs = StackInputs::new();
        for (edge, cache) in oof_edges(&graph.nodes).zip(caches) {
            let block = |UnitBlock { fold_id, unit_ids, values }: &UnitBlock| {
                let sample = |id| samples.get(id).copied().ok_or_else(|| unknown("sample", id));
                Ok(PredictionBlock {
                    fold: *folds.get(&**fold_id).ok_or_else(|| unknown("fold", fold_id))?,
                    samples: unit_ids.iter().map(sample).collect::<Result<_>>()?,
                    values: Matrix::new(unit_ids.len(), cache.columns.len(), values.clone()),
                })
            };
            let blocks = cache.blocks.iter().map(block).collect::<Result<_>>()?;
            inputs.entry(edge.consumer).or_default().push(Producer { name: edge.key, blocks });
        }
        Ok(inputs)
    }
}
