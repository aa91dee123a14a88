//! Some spectra as they were measured, and as the model takes them.

use maud::{Markup, html};
use outfold_data::{Block, Dataset, Result};

use crate::Report;
use crate::plot::{Axis, Plot, Point, extent, legend};
use crate::text::{clip, count, name, number, setting, whole};

const MAX_LINES: usize = 24;
/// Over all figures.
const MAX_DRAWN: usize = 120;
const MAX_FIGURES: usize = 8;
/// The colours of the style sheet, for classes or for equal stretches of the target.
const COLOURS: usize = 5;

/// One block, with the sample of each of its rows.
struct Panel {
    title: String,
    steps: Option<String>,
    block: Block,
    samples: Vec<u32>,
}

pub fn section(report: &Report) -> Option<Markup> {
    let data = report.evidence.excerpt.as_ref()?;
    let sources = data.features.blocks.iter().filter(|block| block.axis.is_some()).count();
    if sources == 0 {
        return None;
    }
    let samples = spread(data, report.room(MAX_LINES.min(MAX_DRAWN / (2 * sources).min(MAX_FIGURES))));
    Some(report.or_why_not(panels(report, data, &samples).map(|panels| {
        let (colours, key) = colours(report, data, &samples);
        html! {
            p {
                "One spectrum from each of " (whole(samples.len())) " of the "
                (count(report.summary.n_samples, "sample")) ", chosen across the "
                @if report.classes().is_some() { "classes. " } @else { "range of " (name(&report.targets()[0])) ". " }
                @if report.has_outside_steps() { "Outside operators preprocess them, so the result is not drawn. " }
                @else if panels.len() == sources { "No step changes them on their way into a model or a projection. " }
                @if panels.len() > MAX_FIGURES { "The first " (MAX_FIGURES) " of " (panels.len()) " plots are shown." }
            }
            div.row { (key) }
            div.pair { @for panel in panels.iter().take(MAX_FIGURES) { (figure(report, data, panel, &colours)) } }
        }
    })))
}

fn target(data: &Dataset, sample: u32) -> f64 {
    data.targets.as_ref().map_or(0.0, |targets| targets.values.row(sample as usize)[0])
}

/// Ascending samples, at equal steps through the order of the first target.
fn spread(data: &Dataset, most: usize) -> Vec<u32> {
    let mut all: Vec<u32> = (0..data.cohort.n_samples() as u32).collect();
    all.sort_by(|&a, &b| target(data, a).total_cmp(&target(data, b)));
    let shown = most.min(all.len());
    let mut samples: Vec<u32> = (0..shown).map(|at| all[at * (all.len() - 1) / (shown - 1).max(1)]).collect();
    samples.sort_unstable();
    samples
}

/// Each spectral source, followed by what the pipeline makes of it.
fn panels(report: &Report, data: &Dataset, samples: &[u32]) -> Result<Vec<Panel>> {
    let rows: Vec<u32> = samples.iter().map(|&sample| data.cohort.rows_of(sample).start).collect();
    let measured = data.features.take_rows(&rows).blocks;
    let processed =
        if report.has_outside_steps() { Vec::new() } else { report.outcome.model.preprocessed(data, &rows)? };
    let sample_of_row = data.cohort.sample_of_each_row();
    let title = |when: &str, block: &Block| match measured.len() {
        1 => format!("{when} preprocessing"),
        _ => format!("{when} preprocessing: {}", name(&block.source)),
    };
    let mut panels = Vec::new();
    for block in measured.iter().filter(|block| block.axis.is_some()) {
        panels.push(Panel {
            title: title("Before", block),
            steps: None,
            block: block.clone(),
            samples: samples.to_vec(),
        });
    }
    for one in &processed {
        for block in &one.features.blocks {
            let source = measured.iter().find(|source| source.source == block.source);
            if source.is_none_or(|source| source.axis.is_some() && source.values != block.values) {
                let samples = one.rows.iter().map(|&row| sample_of_row[row as usize]).collect();
                panels.push(Panel {
                    title: title("After", block),
                    steps: Some(one.steps.clone()),
                    block: block.clone(),
                    samples,
                });
            }
        }
    }
    panels.sort_by_key(|panel| {
        measured.iter().position(|source| source.source == panel.block.source).unwrap_or(usize::MAX)
    });
    Ok(panels)
}

/// The style of each sample's line, and the key to them.
fn colours(report: &Report, data: &Dataset, samples: &[u32]) -> (Vec<String>, Markup) {
    let [low, high] = extent(samples.iter().map(|&sample| target(data, sample)));
    let step = (high - low) / COLOURS as f64;
    let style = |value: f64| match report.classes() {
        Some(_) if (value as usize) < COLOURS => format!("thin s{value}"),
        Some(_) => "thin guide".to_owned(),
        None => format!("thin v{}", (((value - low) / step) as usize).min(COLOURS - 1)),
    };
    let key: Vec<(String, String)> = match report.classes() {
        Some(classes) => {
            let label = |at: usize| if at < COLOURS { name(&classes[at]) } else { "other classes".to_owned() };
            (0..classes.len().min(COLOURS + 1)).map(|at| (style(at as f64), label(at))).collect()
        }
        None => {
            let edge = |at: usize| setting(low + step * at as f64);
            (0..COLOURS).map(|at| (format!("v{at}"), format!("{} to {}", edge(at), edge(at + 1)))).collect()
        }
    };
    let styles = (0..data.cohort.n_samples() as u32).map(|sample| style(target(data, sample))).collect();
    (styles, legend(key.into_iter().map(|(style, label)| (style.replace("thin", ""), html! { (label) }))))
}

/// Where a block's columns lie, and the title of that axis.
pub fn positions(block: &Block) -> (Vec<f64>, &'static str) {
    match &block.axis {
        Some(axis) => (axis.to_vec(), "Position on the spectral axis"),
        None => ((1..=block.values.cols()).map(|column| column as f64).collect(), "Column"),
    }
}

fn figure(report: &Report, data: &Dataset, panel: &Panel, colours: &[String]) -> Markup {
    let ((positions, across), values) = (positions(&panel.block), &panel.block.values);
    let up = if panel.steps.is_some() { "Preprocessed value" } else { "Measured value" };
    let mut plot =
        Plot::new(Axis::linear(across, positions.iter().copied()), Axis::linear(up, values.values().iter().copied()));
    for (row, &sample) in values.iter_rows().zip(&panel.samples) {
        let points: Vec<Point> = positions.iter().zip(row).map(|(&x, &y)| [x, y]).collect();
        let value = target(data, sample);
        let value = report.classes().map_or_else(|| number(value), |classes| name(&classes[value as usize]));
        let tip = format!("{}\n{} {value}", name(&data.cohort.sample_ids[sample as usize]), name(&report.targets()[0]));
        plot.line(&points, &colours[sample as usize], Some(&tip));
    }
    plot.figure(&panel.title, html! { @if let Some(steps) = &panel.steps { (clip(steps, 300)) } })
}
