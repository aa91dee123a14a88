//! The folder that a run leaves its results in.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use outfold_data::table::write_csv;
use outfold_data::{Error, Result, files};
use serde::Serialize;

use crate::artifact::KeptBy;
use crate::cache::CacheFolder;
use crate::folds::samples_of;
use crate::job::Job;
use crate::model::Model;
use crate::provenance::RunLineage;
use crate::search::Outcome;

pub const MODEL: &str = "model.outfold";
/// A folder, which only a stack has.
pub const CACHES: &str = "oof_cache";
/// It is put in place last, so it marks a finished run.
pub const SUMMARY: &str = "summary.json";
pub const LINEAGE: &str = "lineage.json";
/// The files that every run of a job writes alike.
pub const REPEATABLE: [&str; 5] = [MODEL, "leaderboard.csv", "oof.csv", "test_predictions.csv", SUMMARY];
const FILES: [&str; 8] =
    [MODEL, REPEATABLE[1], REPEATABLE[2], REPEATABLE[3], "report.html", "timing.json", LINEAGE, SUMMARY];
/// Locked while a run owns the folder. If a run is killed, it stays to show that the files are that run's leavings.
const CLAIM: &str = ".outfold-unfinished";
/// The finished shards of a run that has not ended.
const JOURNAL: &str = ".outfold-journal";
/// The start of the name of whatever is written aside.
const ASIDE: &str = ".outfold-";
/// The saved model is checked on about this many samples.
const CHECKED_SAMPLES: usize = 256;
/// How closely it must agree if a host does not promise equal results, as one that sums on several threads cannot.
const HOST_TOLERANCE: f64 = 1e-5;

/// Seconds. They are kept out of the summary, which is the same for every run of a job.
#[derive(Serialize)]
pub struct Timing {
    /// Inferring roles, joining sources and compiling the pipeline.
    pub load: f64,
    /// Scoring, selecting and refitting.
    pub search: f64,
    /// How many candidates were scored before, by a run that was interrupted.
    pub resumed: usize,
}

/// A folder that this run alone may write to.
pub struct RunFolder {
    path: PathBuf,
    _lock: File,
    claimed: SystemTime,
    created: bool,
    /// Whether it holds only a part of some run's files.
    partial: bool,
}

impl RunFolder {
    pub fn claim(path: &Path, force: bool) -> Result<Self> {
        let unwritable = |cause| Error::writing(path, cause);
        if path.exists() && !path.is_dir() {
            let message = format!("{} is a file, not a folder", path.display());
            return Err(Error::validation("invalid_option", message, "Choose another folder for the results."));
        }
        let (created, partial) = (!path.exists(), path.join(CLAIM).exists());
        fs::create_dir_all(path).map_err(unwritable)?;
        let lock = File::options().create(true).append(true).open(path.join(CLAIM)).map_err(unwritable)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                let message = format!("another run is writing to {}", path.display());
                return Err(Error::validation("folder_in_use", message, "Wait for it, or choose another folder."));
            }
            // Some network file systems cannot lock, and a lone run there is still safe.
            Ok(()) | Err(TryLockError::Error(_)) => {}
        }
        let folder = Self { path: path.to_owned(), _lock: lock, claimed: SystemTime::now(), created, partial };
        let mut results = FILES.iter().rev().chain([&CACHES]).take(if partial { 1 } else { usize::MAX });
        let at_risk = results.find(|name| path.join(name).exists());
        if let Some(name) = at_risk.filter(|_| !force) {
            let message = format!("{} already holds {name}", path.display());
            let hint = "Choose another folder with --out, or replace its results with --force.";
            return Err(Error::validation("folder_not_empty", message, hint).with("path", path.to_string_lossy()));
        }
        if partial {
            folder.remove_leavings();
        }
        Ok(folder)
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join(JOURNAL)
    }

    /// Removes what a killed run was writing aside.
    fn remove_leavings(&self) {
        for entry in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            let is_aside = |name: &str| name.starts_with(ASIDE) && ![CLAIM, JOURNAL].contains(&name);
            if entry.file_name().to_str().is_some_and(is_aside) {
                fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())).ok();
            }
        }
    }

    /// Writes every file aside first, so that a failed write leaves earlier results as they were.
    pub fn write(mut self, job: &Job, outcome: &mut Outcome, timing: &Timing) -> Result<()> {
        let archive = outcome.model.archive()?;
        let unchecked = archive.bundle.artifacts.iter().find(|artifact| artifact.kept_by == KeptBy::Host);
        let unchecked = unchecked.filter(|_| job.runtime.artifact_store.is_none());
        outcome.summary.notes.extend(unchecked.map(|artifact| {
            format!(
                "The saved model was not read back: `{}` keeps its own state, and no artifact store was supplied.",
                artifact.controller_id
            )
        }));
        let staging = tempfile::Builder::new().prefix(ASIDE).tempdir_in(&self.path);
        let staging = staging.map_err(|cause| Error::writing(&self.path, cause))?;
        let repeatable = [
            Some(archive.to_bytes()?),
            Some(write_csv(&outcome.leaderboard)?),
            Some(write_csv(&outcome.oof)?),
            outcome.test.as_ref().map(write_csv).transpose()?,
            Some(pretty(&outcome.summary)),
        ];
        let named = REPEATABLE.into_iter().zip(&repeatable).filter_map(|(name, bytes)| Some((name, bytes.as_deref()?)));
        let lineage = RunLineage::new(job, outcome, &archive.bundle, self.claimed, named)?;
        let [model, leaderboard, oof, test, summary] = repeatable;
        let report = job.runtime.report.map(|render| render(outcome).into_bytes());
        let contents = [model, leaderboard, oof, test, report, Some(pretty(timing)), Some(pretty(&lineage)), summary];
        for (name, content) in FILES.iter().zip(&contents) {
            content.iter().try_for_each(|content| files::write_atomically(&staging.path().join(name), content))?;
        }
        if unchecked.is_none() {
            check_saved_model(job, outcome, &staging.path().join(MODEL))?;
        }
        let (staged_caches, caches) = (staging.path().join(CACHES), self.path.join(CACHES));
        if !outcome.caches.is_empty() {
            CacheFolder::write(&staged_caches, &archive.bundle, &outcome.caches)?;
        }

        self.partial = true;
        self.remove(SUMMARY)?;
        if caches.exists() {
            fs::remove_dir_all(&caches).map_err(|cause| Error::writing(&caches, cause))?;
        }
        if !outcome.caches.is_empty() {
            fs::rename(staged_caches, &caches).map_err(|cause| Error::writing(&caches, cause))?;
        }
        for (name, content) in FILES.iter().zip(&contents) {
            let target = self.path.join(name);
            match content {
                Some(_) => {
                    fs::rename(staging.path().join(name), &target).map_err(|cause| Error::writing(&target, cause))?
                }
                None => self.remove(name)?,
            }
        }
        self.partial = false;
        self.remove(JOURNAL)
    }

    fn remove(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::writing(&path, cause)),
            _ => Ok(()),
        }
    }
}

impl Drop for RunFolder {
    /// Tidies what it can. A folder that is not empty stays.
    fn drop(&mut self) {
        if !self.partial && self.remove(CLAIM).is_ok() && self.created {
            fs::remove_dir(&self.path).ok();
        }
    }
}

pub fn pretty(document: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(document).expect("results have text keys");
    bytes.push(b'\n');
    bytes
}

fn check_saved_model(job: &Job, outcome: &Outcome, path: &Path) -> Result<()> {
    let saved = Model::load(path, &job.runtime)?;
    let roster = job.roster(&job.data.dataset)?;
    let step = outcome.trained_on.count_ones(..).div_ceil(CHECKED_SAMPLES);
    let samples = samples_of(roster.cohort, outcome.trained_on.ones().step_by(step).map(|sample| sample as u32));
    let predict = |model: &Model| model.predict_rows(&job.data.dataset, &roster, &samples);
    let (before, after) = (predict(&outcome.model)?, predict(&saved)?);
    let tolerance = if job.router.is_deterministic(&job.space.graph) { 0.0 } else { HOST_TOLERANCE };
    let agree = |(before, after): (&f64, &f64)| (before - after).abs() <= tolerance * (1.0 + before.abs());
    if saved.describe() != outcome.model.describe()
        || !before.values.values().iter().zip(after.values.values()).all(agree)
    {
        return Err(Error::internal("the saved model does not predict as the fitted model does"));
    }
    Ok(())
}
