//! Runtimes, runs and models.

use std::num::NonZero;
use std::time::Duration;

use outfold::{Event, Input, Role};

use crate::failure::Result;
use crate::ffi::{self, EventKind, Matrix, Report};
use crate::json::{parse, written};
use crate::tables::{Frame, frame, path_of};
use crate::tasks::Request;

fn inputs_of<'a>(inputs: &[ffi::Input<'a>]) -> Vec<Input<'a>> {
    let input = |input: &ffi::Input<'a>| Input {
        role: match input.role {
            ffi::Role::Labels => Role::Labels,
            ffi::Role::Test => Role::Test,
            _ => Role::Source,
        },
        name: Some(input.name).filter(|name| !name.is_empty()),
        table: &input.table.0,
    };
    inputs.iter().map(input).collect()
}

fn report(report: outfold::Result<outfold::Report>) -> Result<Report> {
    let outfold::Report { document, lines } = report?;
    Ok(Report { document: document.to_string(), lines })
}

pub fn inspect(roles: &str, inputs: &[ffi::Input]) -> Result<Report> {
    report(outfold::inspect(parse(roles)?, &inputs_of(inputs)))
}

#[derive(Default)]
pub struct Runtime(pub outfold::Runtime);

pub fn built_in_runtime() -> Box<Runtime> {
    Box::default()
}

impl Runtime {
    pub fn plan(&self, job: &str, inputs: &[ffi::Input], view: &str) -> Result<Report> {
        report(self.0.plan(parse(job)?, &inputs_of(inputs), Some(view).filter(|view| !view.is_empty())))
    }

    pub fn start(&self, job: &str, inputs: &[ffi::Input]) -> Result<Box<Run>> {
        Ok(Box::new(Run(self.0.start(parse(job)?, &inputs_of(inputs))?)))
    }

    pub fn finish(&self, job: &str, inputs: &[ffi::Input]) -> Result<Box<Run>> {
        Ok(Box::new(Run(self.0.finish(parse(job)?, &inputs_of(inputs))?)))
    }

    pub fn replay(&self, request: &str, inputs: &[ffi::Input]) -> Result<Box<Run>> {
        Ok(Box::new(Run(self.0.replay(parse(request)?, &inputs_of(inputs))?)))
    }

    pub fn load(&self, path: &[u8]) -> Result<Box<Model>> {
        Ok(Box::new(Model(self.0.load(path_of(path))?)))
    }

    pub fn load_bytes(&self, bytes: &[u8]) -> Result<Box<Model>> {
        Ok(Box::new(Model(self.0.load_bytes(bytes)?)))
    }
}

pub struct Run(outfold::Run);

impl Run {
    pub fn next(&self, milliseconds: u64) -> Result<ffi::Event> {
        let bare = |kind, request| ffi::Event {
            kind,
            phase: String::new(),
            done: 0,
            total: 0,
            seconds_left: -1,
            request: Box::new(Request(request)),
        };
        Ok(match self.0.next(Duration::from_millis(milliseconds))? {
            Event::Pending => bare(EventKind::Pending, None),
            Event::Progress { phase, done, total, seconds_left } => {
                let seconds_left = seconds_left.and_then(|seconds| seconds.try_into().ok()).unwrap_or(-1);
                ffi::Event { phase: phase.to_owned(), done, total, seconds_left, ..bare(EventKind::Progress, None) }
            }
            Event::Request(request) => bare(EventKind::Request, Some(request)),
            Event::Done => bare(EventKind::Done, None),
        })
    }

    pub fn cancel(&self) -> Result<()> {
        Ok(self.0.cancel()?)
    }

    pub fn summary(&self) -> Result<Report> {
        report(self.0.summary())
    }

    pub fn table(&self, name: &str) -> Result<Box<Frame>> {
        frame(self.0.table(name))
    }

    pub fn report(&self) -> Result<String> {
        Ok(self.0.report()?)
    }

    pub fn model(&self) -> Result<Box<Model>> {
        Ok(Box::new(Model(self.0.model()?)))
    }
}

pub struct Model(outfold::Model);

impl Model {
    pub fn save(&self, path: &[u8]) -> Result<()> {
        Ok(self.0.save(path_of(path))?)
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        Ok(self.0.to_bytes()?)
    }

    pub fn bundle(&self) -> Result<String> {
        written(self.0.bundle())
    }

    pub fn describe(&self) -> Result<String> {
        written(self.0.describe())
    }

    pub fn outputs(&self) -> ffi::Outputs {
        let outputs = self.0.outputs();
        ffi::Outputs { targets: outputs.targets.clone(), classes: outputs.classes.clone().unwrap_or_default() }
    }

    pub fn width(&self) -> usize {
        self.0.outputs().width()
    }

    pub fn predict(&self, inputs: &[ffi::Input], options: &str) -> Result<ffi::Predicted> {
        let outfold::Predicted { table, notes } = self.0.predict(&inputs_of(inputs), parse(options)?)?;
        Ok(ffi::Predicted { table: Box::new(Frame(table)), notes })
    }

    pub fn predict_matrix(&self, features: &Matrix, threads: usize) -> Result<Vec<f64>> {
        Ok(self.0.predict_matrix(features.view(&features.column_views()), NonZero::new(threads))?)
    }

    pub fn predict_into(
        &self,
        features: &Matrix,
        threads: usize,
        values: &mut [f64],
        classes: &mut [u32],
    ) -> Result<()> {
        Ok(self.0.predict_into(features.view(&features.column_views()), NonZero::new(threads), values, classes)?)
    }

    pub fn explain(&self, inputs: &[ffi::Input], options: &str) -> Result<Box<Run>> {
        Ok(Box::new(Run(self.0.explain(&inputs_of(inputs), parse(options)?)?)))
    }
}
