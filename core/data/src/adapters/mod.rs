//! The built-in adapters, which turn a source into finite numbers with what they learned from training rows.

mod store;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::store::{
    AdapterBackend, AdapterStore, FittedAdapterManifest, FittedAdapterRef, ManifestEntry, check_portable_uri,
    verify_payload,
};
use crate::ids::check_length;
use crate::{Arrays, Block, Category, Error, Features, Matrix, Padding, Result, fingerprint, reduce};

pub(crate) const VERSION: &str = "1";
/// The most categories that one column may have in a training set.
pub const MAX_CATEGORIES: usize = 4096;
/// The longest series that becomes a table.
pub const MAX_SERIES_LENGTH: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Adaptation {
    /// A gap takes its column's training mean, or 0 if training has no value there.
    Impute,
    /// Each of these ascending columns gives way to one column per training category. Any other value gives zeros.
    OneHot { columns: Vec<usize> },
    /// Each series is cut, or padded with zeros, to the longest length in training.
    Collate,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AdapterStep {
    pub source: String,
    pub adaptation: Adaptation,
}

/// What the data plan does to each source after fusion, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AdapterPlan {
    pub steps: Vec<AdapterStep>,
}

impl AdapterPlan {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether the plan leaves these rows as they are, whichever of them it is fitted on, as it does a table of numbers
    /// without gaps. Cross-validation can then skip it. The final model still needs it, for the gaps of later data.
    pub fn is_identity_on(&self, features: &Features) -> bool {
        self.steps.iter().all(|step| {
            step.adaptation == Adaptation::Impute
                && block_of(features, &step.source).is_ok_and(|at| !has_gaps(features.blocks[at].values.values()))
        })
    }

    /// Learns from `training`, which must hold training rows only.
    pub fn fit(&self, training: &Features) -> Result<FittedAdapters> {
        let mut features = training.clone();
        let mut fitted = Vec::new();
        for (place, step) in self.steps.iter().enumerate() {
            let at = block_of(&features, &step.source)?;
            let state = State::fit(&step.adaptation, &features.blocks[at].values).map_err(|error| step.blame(error))?;
            if self.steps[place + 1..].iter().any(|later| later.source == step.source) {
                features.blocks[at] = state.apply(&features.blocks[at])?;
            }
            fitted.push((step.clone(), state));
        }
        Ok(FittedAdapters { fitted })
    }
}

impl AdapterStep {
    fn id(&self, place: usize) -> String {
        let name = match self.adaptation {
            Adaptation::Impute => "impute",
            Adaptation::OneHot { .. } => "one_hot",
            Adaptation::Collate => "collate",
        };
        format!("{place}.{name}")
    }

    fn blame(&self, error: Error) -> Error {
        error.at(format_args!("source `{}`", self.source))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FittedAdapters {
    fitted: Vec<(AdapterStep, State)>,
}

impl FittedAdapters {
    /// Each row's result depends on that row alone. Blocks that need no change are shared, not copied.
    pub fn apply(&self, features: &Features) -> Result<Features> {
        let mut features = features.clone();
        for (step, state) in &self.fitted {
            let at = block_of(&features, &step.source)?;
            features.blocks[at] = state.apply(&features.blocks[at]).map_err(|error| step.blame(error))?;
        }
        Ok(features)
    }

    /// The codes that a column of a source gives way to, if it is encoded.
    pub fn categories(&self, source: &str, column: usize) -> Option<&[f64]> {
        self.fitted.iter().find_map(|(step, state)| match state {
            State::Categories(all) if step.source == source => all.get(column)?.as_deref(),
            _ => None,
        })
    }

    /// A manifest, and the JSON payloads that it refers to by URI.
    pub fn save(&self) -> (FittedAdapterManifest, Vec<(String, Vec<u8>)>) {
        let mut manifest = FittedAdapterManifest::default();
        let mut payloads = Vec::new();
        for (place, (step, state)) in self.fitted.iter().enumerate() {
            let adapter_id = step.id(place);
            let uri = format!("adapters/{adapter_id}.json");
            let payload = serde_json::to_vec(state).expect("a state holds only numbers");
            let fitted_adapter = FittedAdapterRef {
                adapter_id: adapter_id.clone(),
                adapter_version: VERSION.to_owned(),
                params_fingerprint: fingerprint::of_document(step),
                backend: Some(AdapterBackend::Json),
                uri: Some(uri.clone()),
                content_fingerprint: Some(fingerprint::of_bytes(&payload)),
                size_bytes: Some(payload.len() as u64),
                ..FittedAdapterRef::default()
            };
            manifest.entries.push(ManifestEntry { adapter_id, fitted_adapter });
            payloads.push((uri, payload));
        }
        (manifest, payloads)
    }

    /// The reverse of [`Self::save`]. Nothing is trusted, and `read` is only ever asked for portable URIs.
    pub fn load(
        plan: &AdapterPlan,
        manifest: &FittedAdapterManifest,
        read: &dyn Fn(&str) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        manifest.check_portable()?;
        check_length("the manifest of fitted adapters", manifest.entries.len(), plan.steps.len())?;
        let mut store = AdapterStore::default();
        for entry in &manifest.entries {
            store.register(entry.fitted_adapter.clone())?;
        }
        let mut fitted = Vec::new();
        for (place, step) in plan.steps.iter().enumerate() {
            let id = step.id(place);
            let (_, reference) = store.materialize(&id, &fingerprint::of_document(step))?;
            if reference.backend != Some(AdapterBackend::Json)
                || reference.adapter_version != VERSION
                || reference.plugin.is_some()
            {
                let message = format!("the adapter `{id}` is not built-in JSON of version {VERSION}");
                let hint = "Load it with the release or plugin that wrote it.";
                return Err(Error::new(Category::Compatibility, "unsupported_adapter", message, hint));
            }
            let payload = read(reference.portable_uri()?)?;
            reference.verify(&payload)?;
            let state = serde_json::from_slice::<State>(&payload).ok().filter(|state| state.suits(&step.adaptation));
            fitted.push((step.clone(), state.ok_or_else(|| Arrays::inconsistent(&id))?));
        }
        Ok(Self { fitted })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum State {
    Means(Vec<f64>),
    /// Per input column: its ascending categories, if it has any to encode.
    Categories(Vec<Option<Vec<f64>>>),
    Width(usize),
}

impl State {
    fn fit(adaptation: &Adaptation, values: &Matrix) -> Result<Self> {
        Ok(match adaptation {
            Adaptation::Impute => {
                let mut means = vec![0.0; values.cols()];
                reduce::mean(values.iter_rows(), &mut means);
                Self::Means(means.into_iter().map(|mean| if mean.is_finite() { mean } else { 0.0 }).collect())
            }
            Adaptation::OneHot { columns } => {
                let mut categories = vec![None; values.cols()];
                for &col in columns {
                    check_length("columns to encode", values.cols(), values.cols().max(col + 1))?;
                    categories[col] = Some(categories_of(values, col)?);
                }
                Self::Categories(categories)
            }
            Adaptation::Collate => match values.iter_rows().map(|row| series_of(row).len()).max().unwrap_or(0) {
                width @ ..=MAX_SERIES_LENGTH => Self::Width(width.max(1)),
                width => {
                    let message = format!("a series has {width} values, and the limit is {MAX_SERIES_LENGTH}");
                    return Err(Error::data("series_too_long", message, "Resample or shorten the series."));
                }
            },
        })
    }

    fn suits(&self, adaptation: &Adaptation) -> bool {
        match (self, adaptation) {
            (Self::Means(_), Adaptation::Impute) => true,
            (Self::Width(width), Adaptation::Collate) => (1..=MAX_SERIES_LENGTH).contains(width),
            (Self::Categories(all), Adaptation::OneHot { columns }) => {
                (0..all.len()).filter(|&col| all[col].is_some()).eq(columns.iter().copied())
                    && all
                        .iter()
                        .flatten()
                        .all(|codes| codes.len() <= MAX_CATEGORIES && codes.is_sorted_by(|a, b| a < b))
            }
            _ => false,
        }
    }

    fn apply(&self, block: &Block) -> Result<Block> {
        let values = &*block.values;
        let reshaped = |cols, fill: &(dyn Fn(&[f64], &mut [f64]) + Sync)| {
            Matrix::fill_rows(values.rows(), cols, |row, out| fill(values.row(row), out))
        };
        Ok(match self {
            Self::Means(means) => {
                check_length("columns", values.cols(), means.len())?;
                if !has_gaps(values.values()) {
                    return Ok(block.clone());
                }
                block.with_values(reshaped(means.len(), &|row, out| {
                    for ((cell, &value), &mean) in out.iter_mut().zip(row).zip(means) {
                        *cell = if value.is_nan() { mean } else { value };
                    }
                }))
            }
            Self::Categories(all) => {
                check_length("columns", values.cols(), all.len())?;
                let cols = all.iter().map(|codes| codes.as_ref().map_or(1, Vec::len)).sum();
                Block::new(&block.source, reshaped(cols, &|row, out| encode(all, row, out)))
            }
            Self::Width(width) => {
                let collate = |row: &[f64], out: &mut [f64]| {
                    let series = series_of(row);
                    let (kept, start) = Padding::Right.window(series.len(), *width);
                    for (cell, &value) in out[start..].iter_mut().zip(&series[kept]) {
                        *cell = if value.is_nan() { 0.0 } else { value };
                    }
                };
                Block::new(&block.source, reshaped(*width, &collate))
            }
        })
    }
}

fn categories_of(values: &Matrix, col: usize) -> Result<Vec<f64>> {
    let mut codes: Vec<f64> = values.column(col).filter(|code| code.is_finite()).collect();
    codes.sort_unstable_by(f64::total_cmp);
    codes.dedup();
    if codes.len() > MAX_CATEGORIES {
        let message = format!("feature {} has {} categories, and the limit is {MAX_CATEGORIES}", col + 1, codes.len());
        return Err(Error::data("too_many_categories", message, "Leave the column out: it is probably an id."));
    }
    Ok(codes)
}

fn encode(categories: &[Option<Vec<f64>>], row: &[f64], out: &mut [f64]) {
    let mut start = 0;
    for (codes, &value) in categories.iter().zip(row) {
        match codes {
            None => out[start] = value,
            Some(codes) => {
                let place = codes.partition_point(|&code| code < value);
                if codes.get(place) == Some(&value) {
                    out[start + place] = 1.0;
                }
            }
        }
        start += codes.as_ref().map_or(1, Vec::len);
    }
}

/// A row without the NaN that follow the end of its series.
pub(crate) fn series_of(row: &[f64]) -> &[f64] {
    &row[..row.iter().rposition(|value| !value.is_nan()).map_or(0, |last| last + 1)]
}

fn has_gaps(values: &[f64]) -> bool {
    // Without an early exit inside a chunk, the scan vectorises.
    values.chunks(1024).any(|chunk| chunk.iter().fold(false, |found, value| found | value.is_nan()))
}

fn block_of(features: &Features, source: &str) -> Result<usize> {
    features.blocks.iter().position(|block| &*block.source == source).ok_or_else(|| {
        Error::data("missing_source", format!("the source `{source}` is missing"), "Supply every source of the plan.")
    })
}
