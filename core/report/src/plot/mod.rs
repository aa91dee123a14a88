//! Plots as inline SVG. Colours and line styles are classes of the style sheet.

mod axis;

use std::collections::BTreeMap;
use std::fmt::Write;

use maud::{Markup, html};

pub use self::axis::{Axis, extent};
use crate::text::clip;

pub type Point = [f64; 2];

const WIDTH: f64 = 440.0;
const HEIGHT: f64 = 310.0;
const TOP: f64 = 8.0;
const RIGHT: f64 = WIDTH - 16.0;
const BOTTOM: f64 = HEIGHT - 44.0;
/// The width of a digit in a label.
const DIGIT: f64 = 7.5;
/// A line with more points keeps only the highest and the lowest of each run of them.
const MAX_LINE_POINTS: usize = 800;

pub struct Plot {
    x: Axis,
    y: Axis,
    left: f64,
    marks: Vec<Markup>,
}

impl Plot {
    pub fn new(x: Axis, y: Axis) -> Self {
        Self { left: 30.0 + DIGIT * y.label_length().max(3) as f64, x, y, marks: Vec::new() }
    }

    /// To a tenth of a pixel.
    fn place(&self, [x, y]: Point) -> Point {
        let exact = [self.left + self.x.share(x) * (RIGHT - self.left), BOTTOM - self.y.share(y) * (BOTTOM - TOP)];
        exact.map(|position| (position * 10.0).round() / 10.0)
    }

    /// Infinite coordinates stand for the edges. A `tip` shows on hover.
    pub fn line(&mut self, points: &[Point], class: &str, tip: Option<&str>) {
        let mut path = String::new();
        for [x, y] in outline(points).into_iter().map(|point| self.place(point)) {
            let _ = write!(path, "{}{x} {y}", if path.is_empty() { "M" } else { " " });
        }
        self.marks
            .push(html! { path class={ "line " (class) } d=(path) { @if let Some(tip) = tip { title { (tip) } } } });
    }

    pub fn horizontal(&mut self, y: f64, class: &str) {
        self.line(&[[f64::NEG_INFINITY, y], [f64::INFINITY, y]], class, None);
    }

    pub fn dot(&mut self, point: Point, radius: f64, class: &str, tip: &str) {
        let [x, y] = self.place(point);
        self.marks.push(html! { circle class=(class) cx=(x) cy=(y) r=(radius) { title { (tip) } } });
    }

    /// Draws every point. The first `named` of them have tips, and the others share compact paths.
    pub fn scatter(&mut self, points: &[Point], named: usize, describe: impl Fn(usize) -> (&'static str, String)) {
        let radius = if points.len() > named {
            1.5
        } else if points.len() > 400 {
            2.2
        } else {
            3.0
        };
        let cell = |&point: &Point| self.place(point).map(|position| (position / 2.0).round() as i32 * 2);
        let mut crowds: BTreeMap<[i32; 2], usize> = BTreeMap::new();
        points.iter().skip(named).for_each(|point| *crowds.entry(cell(point)).or_default() += 1);
        // A path does not darken where it overlaps itself, so crowded cells are drawn again.
        for least in [1, 2, 3, 5] {
            let cells = crowds.iter().filter(|(_, crowd)| **crowd >= least);
            let path = cells.map(|([x, y], _)| format!("M{x} {y}h0")).collect::<String>();
            self.marks.extend((!path.is_empty()).then(|| html! { path.cloud d=(path) {} }));
        }
        for (index, &point) in points.iter().enumerate().take(named).rev() {
            let (class, tip) = describe(index);
            self.dot(point, radius, class, &tip);
        }
    }

    pub fn figure(self, title: &str, caption: Markup) -> Markup {
        let Self { x, y, left, marks } = &self;
        let characters = ((RIGHT - left) / DIGIT) as usize;
        html! {
            figure {
                h4 { (title) }
                svg.plot viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(title) {
                    @for (tick, label) in x.spaced_ticks(characters) {
                        @let [at, _] = self.place([*tick, 0.0]);
                        path.grid d={ "M" (at) " " (TOP) "V" (BOTTOM) } {}
                        text.x x=(at) y=(BOTTOM + 17.0) { (label) }
                    }
                    @for (tick, label) in &y.ticks {
                        @let [_, at] = self.place([0.0, *tick]);
                        path.grid d={ "M" (left) " " (at) "H" (RIGHT) } {}
                        text.y x=(left - 6.0) y=(at) dy="4" { (label) }
                    }
                    path.frame d={ "M" (left) " " (TOP) "V" (BOTTOM) "H" (RIGHT) } {}
                    text.name x=((left + RIGHT) / 2.0) y=(HEIGHT - 6.0) { (clip(&x.title, 50)) }
                    text.name transform="rotate(-90)" x=(-(TOP + BOTTOM) / 2.0) y="13" { (clip(&y.title, 38)) }
                    @for mark in marks { (mark) }
                }
                figcaption { (caption) }
            }
        }
    }
}

/// A key to lines, by their classes.
pub fn legend(entries: impl IntoIterator<Item = (String, Markup)>) -> Markup {
    html! {
        ul.legend {
            @for (class, label) in entries {
                li {
                    svg width="28" height="10" aria-hidden="true" { path class={ "line " (class) } d="M0 5H28" {} }
                    span { (label) }
                }
            }
        }
    }
}

/// No more points than a plot can tell apart, with every peak kept.
fn outline(points: &[Point]) -> Vec<Point> {
    if points.len() <= MAX_LINE_POINTS {
        return points.to_vec();
    }
    let ends = |run: &[Point]| {
        let by_height = |a: &usize, b: &usize| run[*a][1].total_cmp(&run[*b][1]);
        let mut ends = [(0..run.len()).min_by(by_height), (0..run.len()).max_by(by_height)];
        ends.sort_unstable();
        ends.map(|end| run[end.unwrap_or(0)])
    };
    points.chunks(points.len().div_ceil(MAX_LINE_POINTS / 2)).flat_map(ends).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_thinned_in_order_and_keeps_its_peaks() {
        let mut points: Vec<Point> = (0..10_001).map(|x| [f64::from(x), 0.0]).collect();
        (points[4321][1], points[4323][1]) = (5.0, -5.0);
        let kept = outline(&points);
        assert!(kept.len() <= MAX_LINE_POINTS && kept.is_sorted_by_key(|point| point[0]));
        assert!(kept.contains(&points[4321]) && kept.contains(&points[4323]));
    }
}
