//! Splitters, under the names, parameters and defaults of their namesakes.

use outfold_data::error::suggest;
use outfold_data::{Error, Result};

use super::item::Item;
use super::keys;
use crate::folds::NamedFold;
use crate::settings::{Settings, Share, Splitter};

pub const NAMES: [&str; 16] = [
    "KFold",
    "StratifiedKFold",
    "GroupKFold",
    "StratifiedGroupKFold",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "LeaveOneOut",
    "LeaveOneGroupOut",
    "ShuffleSplit",
    "GroupShuffleSplit",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
    "KennardStone",
    "KennardStoneSplitter",
    "SPXY",
    "SPXYSplitter",
];

/// The parameters that one of those takes.
pub fn parameters(name: &str) -> &'static [&'static str] {
    match name {
        "LeaveOneOut" | "LeaveOneGroupOut" => &[],
        "TimeSeriesSplit" => &["n_splits", "gap", "test_size", "max_train_size"],
        _ if name.starts_with("Repeated") => &["n_splits", "n_repeats", "random_state"],
        _ if name.ends_with("KFold") => &["n_splits", "shuffle", "random_state"],
        _ if name.ends_with("ShuffleSplit") => &["n_splits", "test_size", "train_size", "random_state"],
        _ => &["test_size", "random_state", "pca_components", "metric"],
    }
}

/// The name of an operator or splitter, written alone or under `class`.
fn name_of(item: &Item) -> Option<&str> {
    item.find(keys::OPERATOR).map_or(item, |(_, name)| name).as_str()
}

/// Whether a step is meant as a splitter, even one that is not supported.
pub fn is_splitter(step: &Item) -> bool {
    let by_name = |name: &str| {
        let bare = keys::bare(name);
        NAMES.contains(&bare)
            || ["Fold", "Split", "Splitter"].iter().any(|ending| bare.ends_with(ending))
            || [".model_selection.", ".splitters."].iter().any(|module| name.contains(module))
    };
    step.find(&["split"]).is_some() || name_of(step).is_some_and(by_name)
}

pub fn misplaced(step: &Item) -> Error {
    let message = "a splitter cannot vary or stand in a branch: scores compare only on the same folds";
    step.refuse("misplaced_splitter", message, "Make it a step of its own at the top level, with fixed parameters.")
}

/// Sets the folds from the splitters in order. A single split before another sets test data aside.
pub fn apply_chain(chain: &[Item], settings: &mut Settings) -> Result<()> {
    for item in chain {
        let splitter = read(item)?;
        if let Some(first) = settings.split.replace(splitter) {
            if !is_single(&first) || settings.holdout.is_some() {
                let hint = "Keep one, after at most one single split that sets test data aside.";
                return Err(item.refuse("several_splitters", "an earlier splitter already makes the folds", hint));
            }
            settings.holdout = Some(first);
        }
    }
    Ok(())
}

/// A host's splits are counted once it has made them.
pub fn is_single(splitter: &Splitter) -> bool {
    matches!(splitter, Splitter::ShuffleSplit { splits: 1, .. } | Splitter::KennardStone { .. } | Splitter::Host { .. })
}

pub fn read(item: &Item) -> Result<Splitter> {
    if item.mentions(keys::GENERATORS) {
        return Err(misplaced(item));
    }
    if let Some(name) = item.get("host") {
        item.allow(&[&["host", "params"]])?;
        let params = item.get("params").map(Item::decode).transpose()?.unwrap_or_default();
        return Ok(Splitter::Host { name: name.name()?, params });
    }
    if let Some(folds) = item.get("folds") {
        item.allow(&[&["folds"]])?;
        let fold = |fold: &Item| {
            fold.allow(&[&["train", "validation"]])?;
            let ids = |side| fold.need(side)?.members().iter().map(Item::name).collect::<Result<_>>();
            Ok(NamedFold { train: ids("train")?, validation: ids("validation")? })
        };
        return Ok(Splitter::Given { folds: folds.members().iter().map(fold).collect::<Result<_>>()? });
    }
    if item.is_map() {
        item.allow(&[keys::OPERATOR, keys::LABEL, &["params"]])?;
        item.one_of(keys::OPERATOR)?;
    }
    let written = name_of(item).ok_or_else(|| item.expected("a splitter's name, or `{class, params}`"))?;
    let known_package =
        written.split_once('.').is_none_or(|(package, _)| ["sklearn", "nirs4all", "outfold"].contains(&package));
    let name = if known_package { keys::bare(written) } else { written };
    let params = item.get("params").cloned().unwrap_or_else(|| item.place.map([]));
    if NAMES.contains(&name) {
        params.allow(&[parameters(name)])?;
    }
    let whole =
        |key, least, default| params.get(key).map_or(Ok(default), |value| value.whole(least).map(|n| n as usize));
    let seed = params.get("random_state").map(|seed| seed.whole(0)).transpose()?;
    let stratified = name.contains("Stratified");
    Ok(match name {
        "KFold" | "StratifiedKFold" | "StratifiedGroupKFold" | "GroupKFold" => {
            let (folds, shuffle) = (whole("n_splits", 2, 5)?, params.get("shuffle").map_or(Ok(false), Item::flag)?);
            if let Some(seed) = params.get("random_state").filter(|_| !shuffle) {
                let message = "`random_state` has no effect unless the folds are shuffled";
                return Err(seed.refuse("invalid_parameter", message, "Add `shuffle: true`, or remove it."));
            }
            match name {
                "GroupKFold" => Splitter::GroupKFold { folds, shuffle, seed },
                _ => Splitter::KFold { folds, repeats: 1, shuffle, stratified, seed },
            }
        }
        "RepeatedKFold" | "RepeatedStratifiedKFold" => {
            let (folds, repeats) = (whole("n_splits", 2, 5)?, whole("n_repeats", 1, 10)?);
            Splitter::KFold { folds, repeats, shuffle: true, stratified, seed }
        }
        "LeaveOneOut" => Splitter::LeaveOneOut,
        "LeaveOneGroupOut" => Splitter::LeaveOneGroupOut,
        "ShuffleSplit" | "StratifiedShuffleSplit" | "GroupShuffleSplit" => {
            let (splits, share) = if name == "GroupShuffleSplit" { (5, 0.2) } else { (10, 0.1) };
            Splitter::ShuffleSplit {
                splits: whole("n_splits", 1, splits)?,
                test_size: test_size(&params, share)?,
                stratified,
                seed,
            }
        }
        "TimeSeriesSplit" => {
            params.only_as("max_train_size", ())?;
            let test_size = params.get("test_size").map(|_| whole("test_size", 1, 0)).transpose()?;
            Splitter::TimeSeries { splits: whole("n_splits", 2, 5)?, gap: whole("gap", 0, 0)?, test_size }
        }
        "KennardStone" | "KennardStoneSplitter" | "SPXY" | "SPXYSplitter" => {
            params.only_as("pca_components", ())?;
            params.only_as("metric", "euclidean")?;
            Splitter::KennardStone { test_size: test_size(&params, 0.25)?, targets: name.starts_with("SPXY") }
        }
        _ => {
            let message = format!("the splitter `{written}` is unknown or not supported");
            return Err(item.refuse("unknown_splitter", message, suggest(keys::bare(name), NAMES)));
        }
    })
}

fn test_size(params: &Item, default: f64) -> Result<Share> {
    let share = |item: &Item| match item.float()? {
        fraction if fraction > 0.0 && fraction < 1.0 => Ok(Share::Fraction(fraction)),
        _ if item.as_number().is_some_and(serde_json::Number::is_u64) => Ok(Share::Units(item.whole(1)? as usize)),
        _ => Err(item.expected("a share between 0 and 1, or a number of units")),
    };
    let test = params.get("test_size").map(share).transpose()?;
    let Some(train) = params.get("train_size") else {
        return Ok(test.unwrap_or(Share::Fraction(default)));
    };
    match (share(train)?, test) {
        (Share::Fraction(train), None) => Ok(Share::Fraction(((1.0 - train) * 1e12).round() / 1e12)),
        (Share::Fraction(train), Some(Share::Fraction(test))) if (train + test - 1.0).abs() < 1e-9 => {
            Ok(Share::Fraction(test))
        }
        _ => {
            let message = "`train_size` is supported only as the share that `test_size` leaves";
            Err(train.refuse("unsupported", message, "Give `test_size` alone."))
        }
    }
}
