//! What a model remembers about its training tables, so that it can read new ones.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::check_unique;
use crate::{AlignmentMode, Error, Reducer, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InputSchema {
    pub sources: Vec<SourceSchema>,
    /// The column of sample ids.
    pub sample: Option<String>,
    /// The columns that the pipeline reads as metadata.
    pub routed_by: Vec<String>,
    /// The column of tags.
    pub tags: Option<String>,
    pub alignment: AlignmentMode,
    pub source_reducer: Reducer,
    pub targets: Vec<String>,
    pub classes: Option<Vec<String>>,
    /// Set if the classes read as numbers or flags but were given as text, so that a binding can give them back as text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub classes_are_text: bool,
}

/// One input table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "InputSource")]
pub struct SourceSchema {
    pub name: String,
    /// The number of columns, if it was an array without names. They are then called `x_0`, `x_1` and so on.
    pub array_width: Option<usize>,
    pub blocks: Vec<BlockSchema>,
}

/// Features that a transform treats as one whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BlockSchema {
    pub id: String,
    pub columns: Columns,
}

/// Columns are listed in the training table's order, which is how an array without names is read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Columns {
    Spectrum { prefix: String, axis: Vec<f64> },
    Table { columns: Vec<ColumnSchema> },
    Series { column: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ColumnSchema {
    pub name: String,
    /// In the order of their codes. Absent for a column of numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub categories: Option<Vec<String>>,
}

impl InputSchema {
    /// Refuses a schema that no training data gives.
    pub fn check(&self) -> Result<()> {
        check_unique("duplicate_source", "source", self.sources.iter().map(|source| &*source.name))?;
        check_unique("duplicate_source", "block", self.blocks().map(|block| &*block.id))?;
        self.source_reducer.check(None)?;
        let has_features = !self.sources.is_empty()
            && self.sources.iter().all(|source| !source.blocks.is_empty())
            && self.blocks().all(|block| block.columns.count() > 0);
        let has_outputs = match &self.classes {
            Some(classes) => !classes.is_empty() && self.targets.len() == 1,
            None => !self.targets.is_empty(),
        };
        if has_features && has_outputs {
            return Ok(());
        }
        let message = "the input schema lacks features, targets or classes";
        Err(Error::validation("invalid_input_schema", message, "Use it as its run wrote it."))
    }

    pub fn blocks(&self) -> impl Iterator<Item = &BlockSchema> + Clone {
        self.sources.iter().flat_map(|source| &source.blocks)
    }

    /// The number of feature columns in the tables, before categories are encoded.
    pub fn n_features(&self) -> usize {
        self.blocks().map(|block| block.columns.count()).sum()
    }
}

impl SourceSchema {
    /// The ascending axis that operators see for one of its blocks. An array has none.
    pub fn axis_of(&self, block: &BlockSchema) -> Option<Arc<[f64]>> {
        let (Columns::Spectrum { axis, .. }, None) = (&block.columns, self.array_width) else { return None };
        let mut axis = axis.clone();
        axis.sort_by(f64::total_cmp);
        Some(axis.into())
    }
}

impl Columns {
    pub fn count(&self) -> usize {
        match self {
            Self::Spectrum { axis, .. } => axis.len(),
            Self::Table { columns } => columns.len(),
            Self::Series { .. } => 1,
        }
    }
}
