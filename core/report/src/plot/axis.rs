//! The range and the ticks of one axis.

use crate::text::setting;

/// The share of the data's range that is left free at each end.
const PADDING: f64 = 0.04;
/// The most steps between ticks.
const STEPS: f64 = 8.0;
/// Differences of larger values overflow.
const LARGEST: f64 = 1e300;

#[derive(Clone)]
pub struct Axis {
    pub title: String,
    pub ticks: Vec<(f64, String)>,
    /// Logarithms, on a logarithmic axis.
    range: [f64; 2],
    is_logarithmic: bool,
}

impl Axis {
    /// Spans the finite values.
    pub fn linear(title: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        Self::stepping(title.into(), padded(extent(values)), 0.0)
    }

    /// Logarithmic, if all values are positive and the largest is over `ratio` times the least.
    pub fn fitting(title: &str, values: impl IntoIterator<Item = f64> + Clone, ratio: f64) -> Self {
        let [least, most] = extent(values.clone());
        if least <= 0.0 || most <= least * ratio {
            let are_whole = values.into_iter().all(|value| value.fract() == 0.0);
            return Self::stepping(title.to_owned(), padded([least, most]), f64::from(are_whole));
        }
        let range @ [low, high] = padded([least.log10(), most.log10()]);
        let (multiples, stride): (&[f64], _) =
            if high - low < 2.6 { (&[1.0, 2.0, 5.0], 1) } else { (&[1.0], ((high - low) / STEPS).ceil() as i32) };
        let powers = (low.floor() as i32..=high as i32).filter(|power| power % stride == 0);
        let ticks = powers.flat_map(|power| multiples.iter().map(move |multiple| multiple * 10f64.powi(power)));
        let ticks = ticks.filter(|tick| (low..=high).contains(&tick.log10())).map(|tick| (tick, setting(tick)));
        Self { title: format!("{title} (log scale)"), ticks: ticks.collect(), range, is_logarithmic: true }
    }

    fn stepping(title: String, range @ [low, high]: [f64; 2], least_step: f64) -> Self {
        let (largest, rough) = (low.abs().max(high.abs()), ((high - low) / STEPS).max(least_step));
        let power = rough.log10().floor() as i32;
        let steps = [(1.0, power), (2.0, power), (5.0, power), (1.0, power + 1)];
        let steps = steps.map(|(multiple, power)| (multiple * 10f64.powi(power), power));
        let (step, power) = steps.into_iter().find(|&(step, _)| step >= rough).unwrap_or(steps[3]);
        let label = |tick: f64| match tick {
            _ if (1e-3..1e6).contains(&largest) => format!("{tick:.*}", (-power).max(0) as usize),
            0.0 => "0".to_owned(),
            _ => format!("{tick:.*e}", (tick.abs().log10().floor() as i32 - power).max(0) as usize),
        };
        let ticks = ((low / step).ceil() as i64..=(high / step).floor() as i64).map(|index| index as f64 * step);
        let ticks = ticks.map(|tick| (tick, label(tick).replace('-', "−"))).collect();
        Self { title, ticks, range, is_logarithmic: false }
    }

    /// Where a value lies, from 0 to 1. One beyond an end lies at that end.
    pub fn share(&self, value: f64) -> f64 {
        let [low, high] = self.range;
        let value = if self.is_logarithmic { value.log10() } else { value };
        if value > low { ((value - low) / (high - low)).min(1.0) } else { 0.0 }
    }

    /// The characters in the longest tick label.
    pub fn label_length(&self) -> usize {
        self.ticks.iter().map(|(_, label)| label.chars().count()).max().unwrap_or(0)
    }

    /// Every tick whose label has room along so many characters.
    pub fn spaced_ticks(&self, characters: usize) -> impl Iterator<Item = &(f64, String)> {
        self.ticks.iter().step_by((self.ticks.len() * (self.label_length() + 1)).div_ceil(characters).max(1))
    }
}

/// The least and the greatest finite value, or zeros if there is none.
pub fn extent(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let finite = values.into_iter().filter(|value| value.is_finite()).map(|value| [value.clamp(-LARGEST, LARGEST); 2]);
    finite.reduce(|[low, high], [value, _]| [low.min(value), high.max(value)]).unwrap_or_default()
}

fn padded([low, high]: [f64; 2]) -> [f64; 2] {
    let size = low.abs().max(high.abs());
    let padding = match size {
        _ if size < 1.0 / LARGEST => 1.0,
        _ if high - low <= size * 1e-11 => size / 10.0,
        _ => (high - low) * PADDING,
    };
    [low - padding, high + padding]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> String {
        axis.ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(labels(Axis::linear("", [0.9, 49.1])), "0 10 20 30 40 50");
        assert_eq!(labels(Axis::linear("", [-0.11, 0.1])), "−0.10 −0.05 0.00 0.05 0.10");
        assert_eq!(labels(Axis::linear("", [0.0, 3e-7])), "0 5e−8 1.0e−7 1.5e−7 2.0e−7 2.5e−7 3.0e−7");
        assert_eq!(labels(Axis::fitting("", [1.0, 2.0, 3.0], 50.0)), "1 2 3");
        assert_eq!(labels(Axis::fitting("", [0.01, 100.0], 50.0)), "0.01 0.1 1 10 100");
    }

    #[test]
    fn any_range_has_a_few_distinct_ticks_around_its_values() {
        let ends = [0.0, 5e-324, 1e-200, -1.0, 1.0, 1.0 + 1e-15, 1.0 + 1e-9, 7e15, -f64::MAX, f64::MAX, f64::NAN];
        for values in ends.iter().flat_map(|&low| ends.map(|high| [low, high])) {
            let axis = Axis::linear("", values);
            assert!((2..=10).contains(&axis.ticks.len()), "{values:?}");
            assert!(axis.ticks.windows(2).all(|pair| pair[0].1 != pair[1].1), "{values:?}");
            let mut usual = values.into_iter().filter(|value| value.abs() < LARGEST);
            assert!(usual.all(|value| (0.01..0.99).contains(&axis.share(value))), "{values:?}");
        }
    }
}
