//! Everything that is printed goes through here, so that users' text cannot drive the terminal.

use std::fmt::Write as _;
use std::io::{self, ErrorKind, IsTerminal, Write};

use outfold::{Error, Result, Status};
use serde_json::Value;

/// Escapes control characters and those that reorder text, in a way that JSON reads back.
fn inert<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> String {
    let mut text = String::new();
    for line in lines {
        for character in line.as_ref().chars() {
            if character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
                write!(text, "\\u{:04x}", u32::from(character)).expect("a string takes any text");
            } else {
                text.push(character);
            }
        }
        text.push('\n');
    }
    text
}

/// For text that no user wrote.
pub fn write(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        // A reader that closes the pipe has all that it wants.
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            let message = format!("cannot write to standard output: {cause}");
            Err(Error::new(Status::Failed, "write_failed", message, "Check where it goes, and the free space."))
        }
        _ => Ok(()),
    }
}

pub fn print<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> Result<()> {
    write(inert(lines).as_bytes())
}

pub fn print_json(document: &Value) -> Result<()> {
    print(format!("{document:#}").lines())
}

/// A file or a pipe gets ids exactly as they were written.
pub fn print_csv(csv: &[u8]) -> Result<()> {
    if io::stdout().is_terminal() { print(String::from_utf8_lossy(csv).lines()) } else { write(csv) }
}

/// Prints to standard error. There is nowhere to report that failing.
pub fn warn<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) {
    io::stderr().write_all(inert(lines).as_bytes()).ok();
}

pub fn warn_of_notes(document: &Value) {
    let notes = document["notes"].as_array().into_iter().flatten();
    warn(notes.filter_map(|note| Some(format!("note: {}", note.as_str()?))));
}
