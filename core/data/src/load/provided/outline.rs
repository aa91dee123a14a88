//! Who a provider's rows are, before any feature is read.

use std::sync::Arc;

use super::{Described, columns};
use crate::assemble::{Parts, Rows, SampleOrder, Source, SourceKind};
use crate::ids::index;
use crate::load::{InputSchema, NewData, assemble, locate, read_sources};
use crate::relations::{cell, take};
use crate::{Dataset, Error, FeatureBlock, Input, Labels, Matrix, RelationColumns, Relations, Result};

/// A provider's identity, checked against its description.
///
/// Without features it gives *held* datasets. Each block of those is one column of keys, which
/// [`held_rows`](Self::held_rows) turns into rows of the relations.
pub struct Outline {
    pub relations: Relations,
    pub(super) sources: Vec<SourceRows>,
    /// The rows of the relations by observation id. A key is a place in this list, so no row order changes it.
    by_id: Vec<u32>,
}

pub(super) struct SourceRows {
    pub declared: crate::load::SourceSchema,
    pub categorical: Vec<usize>,
    rows: Vec<u32>,
}

fn mismatch(fault: String) -> Error {
    let hint = "Serve the data that the envelope was made for, or make the envelope again.";
    Error::data("identity_mismatch", format!("the provider's identity differs from its envelope: {fault}"), hint)
}

/// The envelope's relations in the provider's order, once the two agree on all that both state.
fn reconcile(given: &Relations, sealed: &Relations, source_ids: &[String]) -> Result<Relations> {
    let in_scope = (0..sealed.n_rows()).filter(|&row| sealed.is_from(row, source_ids));
    let listed = index(given.observation_ids.iter());
    if let Some(id) = in_scope.map(|row| sealed.observation_ids.get(row)).find(|id| !listed.contains_key(id)) {
        return Err(mismatch(format!("it lacks observation `{id}`")));
    }
    let places = index(sealed.observation_ids.iter());
    let place = |(row, id)| {
        let at = *places.get(id).ok_or_else(|| mismatch(format!("it adds observation `{id}`")))? as usize;
        let differ =
            |column: fn(&RelationColumns) -> &Option<Labels>| cell(column(given), row) != cell(column(sealed), at);
        let columns = [
            ("sample_id", given.samples.name_of(row) != sealed.samples.name_of(at)),
            ("target_id", differ(|relations| &relations.target_ids)),
            ("group_id", differ(|relations| &relations.groups)),
            ("origin_sample_id", differ(|relations| &relations.origins)),
            ("source_id", differ(|relations| &relations.sources)),
            ("excluded", given.is_excluded(row) != sealed.is_excluded(at)),
        ];
        match columns.into_iter().find(|column| column.1) {
            Some((name, _)) => Err(mismatch(format!("observation `{id}` has another `{name}`"))),
            None => Ok(at as u32),
        }
    };
    let mut relations = sealed.take(&given.observation_ids.iter().enumerate().map(place).collect::<Result<Vec<_>>>()?);
    for (name, cells) in &given.metadata {
        if !relations.metadata.entry(name.clone()).or_insert_with(|| cells.clone()).iter().eq(cells.iter()) {
            return Err(mismatch(format!("it has other cells in `{name}`")));
        }
    }
    Relations::new(relations)
}

pub(super) fn needs_features(what: std::fmt::Arguments, hint: &str) -> Error {
    let hint = format!("{hint} Or leave `holds_features` out of a manifest, so that the features are fetched.");
    Error::validation("needs_features", format!("{what}, and the features stay with the host"), hint)
}

impl Outline {
    /// `identity` is that of a view of all rows.
    pub fn new(description: &Described, identity: RelationColumns) -> Result<Self> {
        let mut relations = Relations::new(identity)?;
        let source_ids: Vec<String> = description.sources().iter().map(|source| source.id.clone()).collect();
        if let Some(sealed) = &description.envelope.coordinator_relations {
            relations = reconcile(&relations, sealed, &source_ids)?;
        }
        description.schema.check_relations(&relations)?;
        let source = |source: &crate::schema::SourceSchema| {
            let is_own = |&row: &u32| relations.is_from(row as usize, std::slice::from_ref(&source.id));
            let rows: Vec<u32> = (0..relations.n_rows() as u32).filter(is_own).collect();
            if rows.is_empty() {
                let message = format!("the provider has no observation of the source `{}`", source.id);
                return Err(Error::data("empty_source", message, "Serve its rows, or leave it out of the schema."));
            }
            Ok(SourceRows { declared: columns::declared(source), categorical: source.categorical.clone(), rows })
        };
        let sources = description.sources().into_iter().map(source).collect::<Result<_>>()?;
        Ok(Self { sources, by_id: relations.observation_ids.sorted_order(), relations })
    }

    /// The data to predict, with a block of `features` for each source, or else held.
    pub fn new_data(&self, schema: &InputSchema, features: Option<Vec<FeatureBlock>>) -> Result<NewData> {
        let chosen = self.matching(schema)?;
        let rows = chosen.iter().map(|&at| self.rows(at, &schema.routed_by)).collect::<Result<Vec<_>>>()?;
        let mut notes = Vec::new();
        let sources = match features {
            Some(features) => {
                let tables = self.tables(features)?;
                read_sources(schema, &locate::sources(schema, &tables)?, rows, &[], &mut notes)?
            }
            None => {
                for (trained, &at) in schema.sources.iter().zip(&chosen) {
                    if !columns::same_order(trained, &self.sources[at].declared) {
                        let what = format_args!("the source `{}` has other columns than in training", trained.name);
                        return Err(needs_features(what, "Serve the same columns in the same order."));
                    }
                }
                self.check_holdable(&chosen)?;
                self.keys(schema, &chosen, rows)
            }
        };
        let assembled = assemble(&Parts { sources, order: SampleOrder::AsGiven, ..Parts::default() }, schema)?;
        notes.extend(assembled.notes);
        let listing = (0..assembled.dataset.cohort.n_samples() as u32).collect();
        Ok(NewData { dataset: assembled.dataset, listing, sample: None, notes })
    }

    /// For each block of a held dataset: the provider's source, and the row of the relations for each row.
    pub fn held_rows(&self, schema: &InputSchema, dataset: &Dataset) -> Result<Vec<(String, Vec<u32>)>> {
        let block = |(at, block): (usize, &crate::Block)| {
            let source = &self.sources[at].declared.name;
            if block.values.values().iter().any(|key| key.is_nan()) {
                let what = format_args!("some samples lack the source `{source}`, which must then be filled in");
                return Err(needs_features(what, "Use inner alignment."));
            }
            Ok((source.clone(), block.values.column(0).map(|key| self.by_id[key as usize]).collect()))
        };
        self.matching(schema)?.into_iter().zip(&dataset.features.blocks).map(block).collect()
    }

    /// For each of a model's sources, the provider's.
    fn matching(&self, schema: &InputSchema) -> Result<Vec<usize>> {
        if let ([_], [_]) = (&schema.sources[..], &self.sources[..]) {
            return Ok(vec![0]);
        }
        let wanted = schema.sources.iter().map(|source| &*source.name);
        let given = self.sources.iter().map(|source| &*source.declared.name);
        crate::ids::locate("unknown_source", "trained source", given.clone(), wanted.clone())?;
        let found = crate::ids::locate("missing_source", "provided source", wanted, given)?;
        Ok(found.into_iter().map(|at| at as usize).collect())
    }

    pub(super) fn check_holdable(&self, order: &[usize]) -> Result<()> {
        for (place, SourceRows { declared, categorical, rows }) in order.iter().map(|&at| &self.sources[at]).enumerate()
        {
            let samples = crate::ids::number_as_met(take(&self.relations.samples.codes, rows)).0;
            let (fault, hint) = match &declared.blocks[0].columns {
                _ if !categorical.is_empty() => ("has categories to encode", "Encode them in a host's operator."),
                _ if place > 0 && samples.len() < rows.len() => {
                    ("has repeated rows to combine", "Combine them in the provider, or put that source first.")
                }
                crate::load::Columns::Spectrum { axis, .. } if !axis.is_sorted() => {
                    ("has an axis to sort", "Serve its columns in ascending order.")
                }
                _ => continue,
            };
            return Err(needs_features(format_args!("the source `{}` {fault}", declared.name), hint));
        }
        Ok(())
    }

    pub(super) fn keys(&self, schema: &InputSchema, order: &[usize], all_rows: Vec<Rows>) -> Vec<Source> {
        let mut keys = vec![0.0; self.by_id.len()];
        self.by_id.iter().enumerate().for_each(|(key, &row)| keys[row as usize] = key as f64);
        let source = |((trained, &at), rows): ((&crate::load::SourceSchema, &usize), Rows)| Source {
            id: trained.blocks[0].id.clone(),
            kind: SourceKind::Spectrum { axis: None },
            feature_names: vec!["key".to_owned()],
            values: Arc::new(Matrix::column_vector(take(&keys, &self.sources[at].rows))),
            rows,
        };
        let mut sources: Vec<_> = schema.sources.iter().zip(order).zip(all_rows).map(source).collect();
        sources.iter_mut().skip(1).for_each(|source| source.rows.origins = None);
        sources
    }

    pub(super) fn tables(&self, features: Vec<FeatureBlock>) -> Result<Vec<Input>> {
        let table = |(source, block): (&SourceRows, FeatureBlock)| {
            let table = columns::table(&source.declared, block, &self.relations.observation_ids.take(&source.rows))?;
            Ok(Input { name: Some(source.declared.name.clone()), table: Arc::new(table) })
        };
        self.sources.iter().zip(features).map(table).collect()
    }

    pub(super) fn metadata(&self, source: usize, name: &str) -> Result<Labels> {
        Ok(self.relations.metadata_column(name)?.take(&self.sources[source].rows))
    }

    /// All that the relations say of one source's rows, with the metadata that the pipeline routes by.
    pub(super) fn rows(&self, source: usize, routed_by: &[String]) -> Result<Rows> {
        let routed = routed_by.iter().map(|name| Ok((name.clone(), self.metadata(source, name)?)));
        let RelationColumns { samples, target_ids, groups, origins, excluded, tags, .. } =
            self.relations.take(&self.sources[source].rows);
        let metadata = routed.collect::<Result<_>>()?;
        Ok(Rows { samples, target_ids, groups, origins, excluded, tags, metadata, ..Rows::default() })
    }
}
