//! EXPLAIN: what a model's predictions rest on, as tables and in words.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use outfold_data::error::suggest;
use outfold_data::{Error, Inputs, Loaded, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::importance::{Importances, Permuting};
use super::{Model, Profile, training_data};
use crate::columns::Columns;
use crate::controller::Monitor;
use crate::progress::{Meter, Phase};
use crate::run::Run;

const DEFAULT_REPEATS: usize = 5;
const MAX_REPEATS: usize = 1000;
/// The lines list so many features of each table, and so many outputs.
const SHOWN_FEATURES: usize = 10;
const SHOWN_OUTPUTS: usize = 4;

/// What to find from the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// How much worse held-out units are predicted when each feature is permuted. It needs the training data.
    Importance,
    /// What each feature adds to each sample's prediction.
    Contributions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExplainOptions {
    /// The default is importance for the model's own training data, and contributions for any other.
    pub method: Option<Method>,
    /// For importance: the permutations of each feature. The default is 5.
    pub repeats: Option<usize>,
    /// For importance: the runs of channels that each spectrum is cut into. The default is 20.
    pub bands: Option<usize>,
    /// For importance: seeds the permutations. The default is the seed of the model's run.
    pub seed: Option<u64>,
    /// For contributions: the column of sample ids, if it is not the training data's.
    pub sample: Option<String>,
    /// The default is one for each core. It never changes a result.
    pub threads: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Explanation {
    pub pipeline: String,
    /// Of `importance` or `contributions`, `coefficients` and `vip`, those that there are, in this order.
    pub tables: Vec<String>,
    /// By target or class, if there are coefficients. That table's first row repeats them.
    pub intercepts: Option<BTreeMap<String, f64>>,
    /// The steps that make the features which the coefficients apply to. Null if those are the raw inputs.
    pub coefficients_after: Option<String>,
    /// The same for VIP.
    pub vip_after: Option<String>,
    /// The metric of the model's run, which importance is measured in.
    pub metric: String,
    /// For importance: the score on the held-out folds with nothing permuted.
    pub score: Option<f64>,
    pub notes: Vec<String>,
}

#[derive(Default)]
pub struct Explained {
    pub summary: Explanation,
    /// As the summary lists them.
    tables: Vec<RecordBatch>,
    pub lines: Vec<String>,
}

impl Explained {
    pub fn table(&self, name: &str) -> Result<RecordBatch> {
        let found = self.summary.tables.iter().position(|known| known == name);
        found.map(|at| self.tables[at].clone()).ok_or_else(|| {
            let hint = match name {
                "coefficients" | "vip" => {
                    "Only linear models have coefficients, and only PLS has VIP. Any has importance."
                }
                "importance" => "Explain the model on its training data, with the targets.",
                "contributions" => "Explain the model on new data, or set `method` to `contributions`.",
                _ => &suggest(name, &self.summary.tables),
            };
            Error::validation("unknown_table", format!("the explanation has no table `{name}`"), hint)
        })
    }
}

impl ExplainOptions {
    pub fn check(&self) -> Result<()> {
        let refuse = |message: String| Err(Error::validation("invalid_option", message, "Change it, or leave it out."));
        match (self.repeats, self.bands) {
            (Some(repeats), _) if !(1..=MAX_REPEATS).contains(&repeats) => {
                refuse(format!("`repeats` must be between 1 and {MAX_REPEATS}"))
            }
            (_, Some(0)) => refuse("`bands` must be at least 1".to_owned()),
            _ => Ok(()),
        }
    }

    /// The method that the options and the inputs call for, if they call for one.
    fn implied_method(&self, model: &Model, inputs: &Inputs) -> Result<Option<Method>> {
        let other_sample = self.sample.is_some() && self.sample != model.describe().input.sample;
        let signs = [
            ("`method`", self.method),
            ("`repeats`", self.repeats.map(|_| Method::Importance)),
            ("`bands`", self.bands.map(|_| Method::Importance)),
            ("`seed`", self.seed.map(|_| Method::Importance)),
            ("a table of labels", inputs.labels.as_ref().map(|_| Method::Importance)),
            ("`sample`", other_sample.then_some(Method::Contributions)),
        ];
        let mut signs = signs.into_iter().filter_map(|(sign, method)| Some((sign, method?)));
        let Some((first, method)) = signs.next() else { return Ok(None) };
        let (message, hint) = match signs.find(|&(_, other)| other != method) {
            Some((second, _)) => (
                format!("of {first} and {second}, one asks for importance and the other for contributions"),
                "Leave one out. Importance reads the training data with the roles of the model's run.",
            ),
            None if has_data(inputs) => return Ok(Some(method)),
            None => (format!("{first} is given, but no data"), "Give a table for each source of the model."),
        };
        Err(Error::validation("invalid_option", message, hint))
    }
}

fn has_data(inputs: &Inputs) -> bool {
    !inputs.sources.is_empty() || inputs.provided.is_some()
}

/// Starts to explain a model: alone, on new data, or on its training data.
pub fn explain(model: Arc<Model>, options: ExplainOptions, inputs: Inputs) -> Result<Run<Explained>> {
    options.check()?;
    if !inputs.test.is_empty() || (inputs.provided.is_some() && options.sample.is_some()) {
        let message = "an explanation takes no test data, and a provider's data takes no `sample`";
        return Err(Error::validation("invalid_option", message, "Leave it out."));
    }
    let method = options.implied_method(&model, &inputs)?;
    Run::spawn(model.is_hosted() || inputs.provided.is_some(), options.threads, move |monitor, meter| {
        meter.enter(Phase::Explain);
        let origin = &model.describe().origin;
        let (pipeline, metric) = (origin.pipeline.clone(), origin.metric.clone());
        let mut explainer = Explainer {
            model: &model,
            options: &options,
            monitor,
            meter,
            found: Explained {
                lines: vec![format!("Model: {pipeline}")],
                summary: Explanation { pipeline, metric, notes: model.notes(), ..Explanation::default() },
                tables: Vec::new(),
            },
        };
        if has_data(&inputs) {
            match explainer.training_data(method, &inputs)? {
                Some(data) => explainer.add_importance(&data)?,
                None => explainer.add_contributions(&inputs)?,
            }
        }
        explainer.add_coefficients()?;
        explainer.add_vip()?;
        let mut found = explainer.found;
        if !has_data(&inputs) {
            let more =
                "Give the training data for permutation importance, or new data for each feature's contribution.";
            found.lines.extend([String::new(), more.to_owned()]);
        }
        monitor.check().map(|()| found)
    })
}

struct Explainer<'a> {
    model: &'a Model,
    options: &'a ExplainOptions,
    monitor: &'a Monitor,
    meter: &'a Meter,
    found: Explained,
}

impl Explainer<'_> {
    /// The inputs as the model's training data, if importance is what to find.
    fn training_data(&mut self, method: Option<Method>, inputs: &Inputs) -> Result<Option<Loaded>> {
        let bundle = &self.model.draft;
        let was_held = bundle.data_requirement.features_fingerprint.is_none();
        if method == Some(Method::Contributions) || (method.is_none() && was_held) {
            return Ok(None);
        }
        let hint = "Importance refits the model on the folds of its run, so give that run's data and labels unchanged.";
        match training_data(bundle, inputs) {
            Ok(data) => Ok(Some(data)),
            Err(error) if method.is_none() && error.category.is_refusal() => {
                let differs = error.code.starts_with("training_");
                self.found.summary.notes.extend(differs.then(|| format!("No importance, since {}.", error.message)));
                Ok(None)
            }
            Err(error) if error.category.is_refusal() => Err(error.with_hint(hint)),
            Err(error) => Err(error),
        }
    }

    fn add_importance(&mut self, data: &Loaded) -> Result<()> {
        let permuting = Permuting {
            repeats: self.options.repeats.unwrap_or(DEFAULT_REPEATS),
            bands: self.options.bands,
            seed: self.options.seed.unwrap_or(self.model.describe().origin.seed),
        };
        let Importances { score, n_folds, losses } =
            self.model.importances(data, permuting, self.monitor, self.meter)?;
        let mean = |losses: &[f64]| losses.iter().sum::<f64>() / losses.len() as f64;
        let deviation = |losses: &[f64]| {
            let centre = mean(losses);
            (losses.iter().map(|loss| (loss - centre).powi(2)).sum::<f64>() / (losses.len() - 1) as f64).sqrt()
        };
        let finite = |value: f64| value.is_finite().then_some(value);
        let mut columns = Columns::default();
        columns.text("feature", losses.iter().map(|(band, _)| Some(&band.name)));
        columns.numbers("first", losses.iter().map(|(band, _)| Some(band.span?[0])));
        columns.numbers("last", losses.iter().map(|(band, _)| Some(band.span?[1])));
        columns.numbers("importance", losses.iter().map(|(_, losses)| finite(mean(losses))));
        columns.numbers("deviation", losses.iter().map(|(_, losses)| finite(deviation(losses))));

        let (metric, unpermuted) = (&self.found.summary.metric, rounded(score));
        let title = format!(
            "Permutation importance: how much worse {metric} gets than {unpermuted}, on {n_folds} held-out folds"
        );
        let rows = losses.iter().map(|(band, losses)| (mean(losses), &*band.name, vec![mean(losses)])).collect();
        self.found.summary.score = finite(score);
        self.add("importance", columns.finish(), title, leading(rows));
        Ok(())
    }

    fn add_contributions(&mut self, inputs: &Inputs) -> Result<()> {
        let data = self.model.read_inputs(inputs, self.options.sample.as_deref())?;
        let table = self.model.contributions(&data.dataset, &data.listing, self.monitor, self.meter)?;
        let schema = table.schema();
        let features = schema.fields().iter().zip(table.columns()).skip(super::contributions::LEADING_COLUMNS);
        let rows = features.map(|(field, column)| {
            let values = column.as_primitive::<Float64Type>().values();
            let size = values.iter().map(|value| value.abs()).sum::<f64>() / values.len() as f64;
            (size, field.name().as_str(), vec![size])
        });
        let lines = leading(rows.collect());
        let title = format!("Contributions: their mean size in the predictions of {} samples", data.listing.len());
        self.found.summary.notes.extend(data.notes);
        self.add("contributions", table, title, lines);
        Ok(())
    }

    fn add_coefficients(&mut self) -> Result<()> {
        let Some((profile, intercepts)) = self.model.coefficients()? else {
            let none = "No coefficients: the model does not end in one of outfold's own linear models.";
            self.found.lines.extend([String::new(), none.to_owned()]);
            return Ok(());
        };
        let outputs = self.model.outputs();
        let names = outputs.classes.unwrap_or(outputs.targets);
        let title = match (&profile.after, outputs.classes.is_some()) {
            (None, false) => "Coefficients on the raw inputs, which give the predictions".to_owned(),
            (None, true) => "Coefficients on the raw inputs, which give each class a score".to_owned(),
            (Some(steps), _) => format!("Coefficients on the output of {steps}. They do NOT apply to the raw inputs"),
        };
        let shown = names.len().min(SHOWN_OUTPUTS);
        let header = (shown > 1).then(|| ("", names[..shown].to_vec()));
        let intercept = (INTERCEPT, intercepts[..shown].iter().copied().map(rounded).collect());
        let lines = header.into_iter().chain([intercept]).chain(leading_of(&profile)).collect();
        self.add("coefficients", table_of(&profile, names, Some(&intercepts)), title, lines);
        self.found.summary.intercepts = Some(names.iter().cloned().zip(intercepts).collect());
        self.found.summary.coefficients_after = profile.after;
        Ok(())
    }

    fn add_vip(&mut self) -> Result<()> {
        let Some(profile) = self.model.vip()? else { return Ok(()) };
        let place =
            profile.after.as_ref().map_or("the raw inputs".to_owned(), |steps| format!("the output of {steps}"));
        let title = format!("VIP on {place}, where 1 is average");
        self.add("vip", table_of(&profile, &["vip".to_owned()], None), title, leading_of(&profile));
        self.found.summary.vip_after = profile.after;
        Ok(())
    }

    fn add(&mut self, name: &str, table: RecordBatch, title: String, rows: Vec<Line>) {
        let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let line = |(name, cells): Line| {
            cells.iter().fold(format!("  {name:width$}"), |line, cell| format!("{line}  {cell:>10}"))
        };
        self.found.lines.extend([String::new(), title].into_iter().chain(rows.into_iter().map(line)));
        self.found.summary.tables.push(name.to_owned());
        self.found.tables.push(table);
    }
}

const INTERCEPT: &str = "(intercept)";

/// `feature`, its `position` on a spectral axis, and a column for each row of the profile.
fn table_of(profile: &Profile, names: &[String], intercepts: Option<&[f64]>) -> RecordBatch {
    let positions = profile.values.blocks.iter().flat_map(|block| {
        (0..block.values.cols()).map(|at| block.axis.as_ref().and_then(|axis| axis.get(at).copied()))
    });
    let mut columns = Columns::default();
    let features = profile.names.iter().map(String::as_str);
    columns.text("feature", intercepts.map(|_| INTERCEPT).into_iter().chain(features).map(Some));
    columns.numbers("position", intercepts.map(|_| None).into_iter().chain(positions));
    for (at, (name, values)) in names.iter().zip(profile.values.joined().iter_rows()).enumerate() {
        columns.numbers(name, intercepts.map(|all| all[at]).into_iter().chain(values.iter().copied()).map(Some));
    }
    columns.finish()
}

/// A feature, and its cells.
type Line<'a> = (&'a str, Vec<String>);

/// The features of the largest size, with their values.
fn leading(mut rows: Vec<(f64, &str, Vec<f64>)>) -> Vec<Line<'_>> {
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    let more = (rows.len() > SHOWN_FEATURES).then(|| ("...", vec![format!("{} more", rows.len() - SHOWN_FEATURES)]));
    let shown = rows.into_iter().take(SHOWN_FEATURES);
    shown.map(|(_, name, values)| (name, values.into_iter().map(rounded).collect())).chain(more).collect()
}

fn leading_of(profile: &Profile) -> Vec<Line<'_>> {
    let values = profile.values.joined();
    let rows = profile.names.iter().enumerate().map(|(at, name)| {
        let size = values.column(at).map(f64::abs).fold(0.0, f64::max);
        (size, name.as_str(), values.column(at).take(SHOWN_OUTPUTS).collect())
    });
    leading(rows.collect())
}

/// Four significant digits.
fn rounded(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size @ 1e-3..1e6 => format!("{value:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.3e}"),
    }
}
