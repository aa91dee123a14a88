//! Orders a part's batches so that candidates finish one after another, in bounded memory.
//!
//! A candidate is scored once every training set has predicted with it. So the chains go in *windows* whose predictions
//! fit in memory, and if the run saves its work, each window goes in short *rounds*. Neither changes any result.

use std::ops::Range;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use outfold_data::Result;
use rayon::prelude::*;

use super::schedule::{BatchPlan, ChainPlan, Part, data_inputs};
use super::{Executor, Frame, Frontier, ScopeId, Sink, Walk, batch};
use crate::graph::NodeId;

/// Batches over many training sets are cut at this many rows in all, which bounds leave-one-out's memory.
const BATCH_ROWS: usize = 1 << 23;
/// The predictions of one window.
const WINDOW_BYTES: usize = 256 << 20;
/// The preprocessed rows that all training sets together may keep from one round to the next.
const PREFIX_BYTES: usize = 256 << 20;
/// A round has at least so many fits for each thread, so that few threads idle at its end.
const FITS_PER_THREAD: usize = 8;
/// Rounds that take less than this grow, up to [`MOST_GROWTH`] times their least size.
const SHORT_ROUND: Duration = Duration::from_millis(500);
const MOST_GROWTH: usize = 16;

/// Called between rounds, when no fit is under way.
pub type Pause<'a> = &'a (dyn Fn() -> Result<()> + Sync);

/// Some chains of a batch.
#[derive(Clone, Copy)]
pub(super) struct Work<'a> {
    pub batch: &'a BatchPlan,
    pub chains: &'a [ChainPlan],
}

/// The least that can run alone: a coupled batch, or one chain of another.
struct Unit<'a> {
    batch: &'a BatchPlan,
    chains: Range<usize>,
}

/// Neighbouring units of a batch run together.
fn joined<'a>(units: &'a [Unit]) -> impl Iterator<Item = Work<'a>> + Clone {
    units.chunk_by(|a, b| std::ptr::eq(a.batch, b.batch)).map(|run| {
        let batch = run[0].batch;
        Work { batch, chains: &batch.chains[run[0].chains.start..run[run.len() - 1].chains.end] }
    })
}

/// How many of the first units, at least one, weigh no more than `most`.
fn count_within(units: &[Unit], most: usize, weight: impl Fn(&ChainPlan) -> usize) -> usize {
    let mut total = 0;
    let fits = |unit: &&Unit| {
        total += unit.batch.chains[unit.chains.clone()].iter().map(&weight).sum::<usize>();
        total <= most
    };
    units.iter().take_while(fits).count().max(1)
}

/// How far one training set has come through a window, and the preprocessed rows that it keeps.
struct Cursor<'g> {
    scope: ScopeId,
    next: usize,
    walk: Option<Walk<'g, Frame>>,
    /// Of the batch that the last round stopped in.
    frame: Option<Result<Frame>>,
}

impl Cursor<'_> {
    fn bytes(&self) -> usize {
        let frames = self.walk.iter().flat_map(Walk::held).chain(self.frame.iter().flatten());
        let sides = frames.flat_map(|frame| [&frame.train.features, &frame.test.features]);
        sides.map(|features| size_of::<f64>() * features.rows() * features.cols()).sum()
    }
}

/// A window of batches that start from rows which differ by training set.
struct Window<'a> {
    executor: &'a Executor<'a>,
    units: &'a [Unit<'a>],
    scopes_of: &'a HashMap<u32, Vec<ScopeId>>,
    inputs_of: &'a (dyn Fn(NodeId) -> &'a [NodeId] + Sync),
    frontier: &'a Frontier,
    sink: Sink<'a>,
}

impl<'a> Window<'a> {
    /// Runs a round. Rows that are too large to keep are made again if that is quick, and otherwise used up now.
    fn advance(&self, cursor: &mut Cursor<'a>, until: usize, room: usize) -> Result<()> {
        let started = Instant::now();
        let preparing = self.run(cursor, until)?;
        if cursor.bytes() > room {
            if 10 * preparing > started.elapsed() {
                self.run(cursor, self.units.len())?;
            }
            (cursor.walk, cursor.frame) = (None, None);
        }
        Ok(())
    }

    /// Gives the time that preprocessing took.
    fn run(&self, cursor: &mut Cursor<'a>, until: usize) -> Result<Duration> {
        let Self { executor, units, frontier, sink, .. } = *self;
        let (scope, from, mut preparing) = (cursor.scope, cursor.next, Duration::ZERO);
        let is_due = |work: &Work| self.scopes_of[&work.batch.tiers].binary_search(&scope).is_ok();
        let anchors = || joined(&units[from..]).filter(is_due).map(|work| work.batch.anchor);
        let walk = cursor.walk.get_or_insert_with(|| Walk::new(anchors(), self.inputs_of));
        cursor.next = until.max(from);
        for work in joined(&units[from..cursor.next]).filter(is_due) {
            let started = Instant::now();
            let mut compute = |node, inputs| executor.frame(node, scope, inputs, frontier);
            let frame = cursor.frame.take().unwrap_or_else(|| walk.get(work.batch.anchor, &mut compute));
            preparing += started.elapsed();
            let goes_on = units.get(cursor.next).is_some_and(|next| std::ptr::eq(next.batch, work.batch));
            cursor.frame = goes_on.then(|| frame.clone());
            match frame {
                Ok(frame) => executor.run_on_frame(work, scope, frame, sink)?,
                Err(error) => batch::fail(work, scope, &error, sink)?,
            }
        }
        Ok(preparing)
    }
}

impl Executor<'_> {
    pub(super) fn run_part(&self, part: &Part, frontier: &Frontier, sink: Sink, pause: Option<Pause>) -> Result<()> {
        let (mut scopes_of, mut units) = (HashMap::<u32, Vec<ScopeId>>::default(), Vec::new());
        for batch in &part.batches {
            scopes_of.entry(batch.tiers).or_insert_with(|| self.scopes.of_tiers(batch.tiers));
            let size = if batch.coupled { batch.chains.len() } else { 1 };
            let starts = (0..batch.chains.len()).step_by(size);
            units.extend(starts.map(|start| Unit { batch, chains: start..start + size }));
        }
        let (whole, by_scope): (Vec<_>, Vec<_>) =
            units.into_iter().partition(|unit| self.schedule.shared[unit.batch.anchor]);
        let scopes = self.scopes.of_tiers(scopes_of.keys().fold(0, |all, tiers| all | tiers));
        let predicted: usize = scopes.iter().map(|&scope| self.scopes.all[scope].predict.count_ones(..)).sum();
        let most_models = WINDOW_BYTES / (size_of::<f64>() * predicted * self.trainer.roster.width()).max(1);
        let least_chains = (FITS_PER_THREAD * rayon::current_num_threads()).div_ceil(scopes.len().max(1));

        for units in windows(&whole, most_models) {
            self.in_rounds(units, least_chains, pause, |round| {
                joined(&units[round])
                    .try_for_each(|work| self.run_whole(work, &scopes_of[&work.batch.tiers], frontier, sink))
            })?;
        }
        let inputs_of =
            |node: NodeId| if self.schedule.shared[node] { &[][..] } else { data_inputs(self.trainer.graph, node) };
        for units in windows(&by_scope, most_models) {
            let window = Window { executor: self, units, scopes_of: &scopes_of, inputs_of: &inputs_of, frontier, sink };
            let mut cursors: Vec<Cursor> =
                scopes.iter().map(|&scope| Cursor { scope, next: 0, walk: None, frame: None }).collect();
            self.in_rounds(units, least_chains, pause, |round| {
                let cursors = cursors.par_iter_mut().with_max_len(1);
                cursors.try_for_each(|cursor| window.advance(cursor, round.end, PREFIX_BYTES / scopes.len()))
            })?;
        }
        Ok(())
    }

    /// Without a `pause`, all the units are one round.
    fn in_rounds(
        &self,
        units: &[Unit],
        least_chains: usize,
        pause: Option<Pause>,
        mut run: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let (mut done, mut growth) = (0, 1);
        while done < units.len() {
            let chains = if pause.is_some() { growth * least_chains } else { usize::MAX };
            let (until, started) = (done + count_within(&units[done..], chains, |_| 1), Instant::now());
            run(done..until)?;
            growth = if started.elapsed() < SHORT_ROUND { MOST_GROWTH.min(2 * growth) } else { growth.div_ceil(2) };
            done = until;
            self.trainer.monitor.check()?;
            pause.map_or(Ok(()), |pause| pause())?;
        }
        Ok(())
    }

    /// Runs work that starts from the same rows for every training set.
    fn run_whole(&self, work: Work, scopes: &[ScopeId], frontier: &Frontier, sink: Sink) -> Result<()> {
        scopes.chunks((BATCH_ROWS / self.input.rows().max(1)).max(64)).try_for_each(|scopes| {
            match &frontier[&work.batch.anchor] {
                Ok(features) => self.run_on_scopes(work, features, scopes, sink),
                Err(error) => scopes.iter().try_for_each(|&scope| batch::fail(work, scope, error, sink)),
            }
        })
    }
}

fn windows<'u, 'a>(mut units: &'u [Unit<'a>], most_models: usize) -> impl Iterator<Item = &'u [Unit<'a>]> {
    std::iter::from_fn(move || units.split_off(..count_within(units, most_models, |chain| chain.models.len())))
}
