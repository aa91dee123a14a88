//! Numbers and names as a reader wants them.

use maud::{Markup, html};

/// Four significant digits, as the command line prints them.
pub fn number(value: f64) -> String {
    significant(value, 4)
}

pub fn significant(value: f64, digits: u8) -> String {
    let after_first = digits - 1;
    let text = match value {
        0.0 => "0".to_owned(),
        _ if value.is_nan() => "undefined".to_owned(),
        _ if value.is_infinite() => value.to_string().replace("inf", "∞"),
        _ if (1e-4..1e7).contains(&value.abs()) => {
            format!("{value:.*}", (f64::from(after_first) - value.abs().log10().floor()).max(0.0) as usize)
        }
        _ => format!("{value:.*e}", usize::from(after_first)),
    };
    text.replace('-', "−")
}

/// For a value that a user wrote: six significant digits at most, and no trailing zeros.
pub fn setting(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    let is_plain = rounded == 0.0 || (1e-4..1e6).contains(&rounded.abs());
    if is_plain { (rounded + 0.0).to_string() } else { format!("{rounded:e}") }.replace('-', "−")
}

/// Such as `20,000`.
pub fn whole(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", whole(count / 1000), count % 1000) }
}

/// Such as `1 row` and `2 rows`.
pub fn count(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", whole(count), if count == 1 { "" } else { "s" })
}

/// At most so many characters. Both ends stay, since names often differ at the end.
pub fn clip(text: &str, most: usize) -> String {
    let shown = || text.chars().map(|character| if character.is_control() { ' ' } else { character });
    let length = text.chars().count();
    if length <= most {
        return shown().collect();
    }
    shown().take(most / 2).chain(['…']).chain(shown().skip(length - (most - 1) / 2)).collect()
}

/// An id, or the name of a column or a class.
pub fn name(text: &str) -> String {
    clip(text, 80)
}

/// A pipeline or a message.
pub fn line(text: &str) -> String {
    clip(text, 600)
}

/// A pipeline, which may break after an opening bracket.
pub fn pipeline(text: &str) -> Markup {
    html! { @for part in line(text).split_inclusive('(') { (part) @if part.ends_with('(') { wbr; } } }
}

/// Such as `a, b and c`, or `a, b and 3 more`.
pub fn list(items: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let rest = items.len().saturating_sub(most);
    let mut items: Vec<String> = items.take(most).collect();
    items.extend((rest > 0).then(|| format!("{} more", whole(rest))));
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// The first `most` names, each set off from the next, and the number of the others.
pub fn names(all: &[String], most: usize) -> Markup {
    html! {
        @for (position, one) in all.iter().take(most).enumerate() {
            @if position > 0 { ", " }
            code { (name(one)) }
        }
        @if all.len() > most { " and " (whole(all.len() - most)) " more" }
    }
}

/// A message of the engine's, which quotes names in backticks.
pub fn message(text: &str) -> Markup {
    let text = line(text);
    if text.matches('`').count() % 2 == 1 {
        return html! { (text) };
    }
    html! {
        @for (position, part) in text.split('`').enumerate() {
            @if position % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub fn capitalised(text: &str) -> String {
    let mut rest = text.chars();
    rest.next().into_iter().flat_map(char::to_uppercase).chain(rest).collect()
}

pub fn metric(key: &str) -> String {
    match key {
        "rmse" | "mae" | "rpd" | "auc" | "f1" => key.to_uppercase(),
        "r2" => "R²".to_owned(),
        "bias" | "accuracy" | "balanced_accuracy" | "log_loss" => capitalised(&key.replace('_', " ")),
        of_host => name(of_host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_four_digits_at_any_size() {
        let values = [2.0, -0.012346, 12345.6, 3e-7, f64::NEG_INFINITY, -0.0];
        assert_eq!(values.map(number), ["2.000", "−0.01235", "12346", "3.000e−7", "−∞", "0"]);
        assert_eq!([0.1 + 0.2, 1e-5, 1100.0].map(setting), ["0.3", "1e−5", "1100"]);
        assert_eq!([999, 1_002_003].map(whole), ["999", "1,002,003"]);
    }

    #[test]
    fn long_names_keep_both_ends() {
        assert_eq!(clip("äbcdefghij", 7), "äbc…hij");
        assert_eq!(clip("a\nb", 3), "a b");
    }

    #[test]
    fn a_message_with_a_stray_backtick_is_left_as_it_is() {
        assert_eq!(message("no `<b>` here").0, "no <code>&lt;b&gt;</code> here");
        assert_eq!(message("no `a`b` here").0, "no `a`b` here");
    }
}
