//! Which training samples are unlike the others.

use maud::{Markup, html};
use outfold_data::Dataset;
use outfold_engine::model::Distance;

use crate::Report;
use crate::page::table;
use crate::plot::{Axis, Plot, Point};
use crate::text::{count, name, number, significant, whole};

const MAX_NAMED: usize = 1000;
const MAX_LISTED: usize = 8;
/// Further out than so many limits, an axis is logarithmic.
const FAR: f64 = 10.0;

pub fn section(report: &Report) -> Markup {
    let absent = |why: &str| html! { p { "T² and Q are not shown, because " (why) "." } };
    let Some(data) = &report.evidence.excerpt else { return absent("the features stayed with their provider") };
    if report.has_outside_steps() {
        return absent("outside operators preprocess the features");
    }
    let samples: Vec<u32> = (0..data.cohort.n_samples() as u32).collect();
    report.or_why_not(report.outcome.model.distances(data, &samples).map(|distances| match distances {
        Some(distances) => figure(report, data, &distances),
        None => absent("the training data are too few or too uniform to set limits"),
    }))
}

fn figure(report: &Report, data: &Dataset, distances: &[Distance]) -> Markup {
    let furthest = |sample: usize| distances[sample].t2.max(distances[sample].q);
    let mut samples: Vec<usize> = (0..distances.len()).collect();
    samples.sort_by(|&a, &b| furthest(b).total_cmp(&furthest(a)));
    let points: Vec<Point> = samples.iter().map(|&sample| [distances[sample].t2, distances[sample].q]).collect();
    let axis = |title: &str, at: usize| {
        let most = points.iter().map(|point| point[at]).fold(1.1, f64::max);
        if most > FAR { Axis::fitting(title, [1.0 / FAR.powi(2), most], FAR) } else { Axis::linear(title, [0.0, most]) }
    };
    let mut plot = Plot::new(axis("T² ÷ its limit", 0), axis("Q ÷ its limit", 1));
    plot.line(&[[f64::NEG_INFINITY, 1.0], [1.0, 1.0], [1.0, f64::NEG_INFINITY]], "guide", None);
    let (id, named) = (|sample: usize| name(&data.cohort.sample_ids[sample]), report.room(MAX_NAMED));
    plot.scatter(&points, named, |index| {
        let distance @ Distance { t2, q } = distances[samples[index]];
        let tip = format!("{}\nT² {} × its limit\nQ {} × its limit", id(samples[index]), number(t2), number(q));
        (if distance.is_outside() { "s1" } else { "s0" }, tip)
    });

    let outside = distances.iter().filter(|distance| distance.is_outside()).count();
    let caption = html! {
        @if samples.len() < report.evidence.n_trained {
            "An even spread of " (whole(samples.len())) " of the " (count(report.evidence.n_trained, "training sample"))
            " is drawn; "
            code { "outfold predict" } " on the training data judges them all. "
        }
        "The lines are the limits, which leave room for new samples. Outside them: " (whole(outside)) " of "
        (whole(samples.len())) ". "
        @if samples.len() > named { "Only the " (whole(named)) " furthest out show their id on hover." }
    };
    let head = html! { th { "Sample" } th.n { "T² ÷ limit" } th.n { "Q ÷ limit" } th { "Outside" } };
    let body = html! {
        @for &sample in samples.iter().take(MAX_LISTED) {
            @let distance = distances[sample];
            tr {
                td { (id(sample)) }
                td.n { (significant(distance.t2, 3)) }
                td.n { (significant(distance.q, 3)) } td { @if distance.is_outside() { "yes" } @else { "no" } }
            }
        }
    };
    html! {
        p {
            "T² is high for an extreme case of the usual variation, and Q for a pattern that the other samples lack. \
             A new sample beyond either limit is flagged when it is predicted, and its prediction should be doubted."
        }
        div.pair {
            (plot.figure("T² against Q", caption))
            div { h4 { "The " (samples.len().min(MAX_LISTED)) " furthest out" } (table(head, body)) }
        }
    }
}
