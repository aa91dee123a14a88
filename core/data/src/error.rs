//! The one error shape that every interface reports.

use std::fmt::{self, Display};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Validation,
    Runtime,
    Data,
    Controller,
    Bundle,
    Lineage,
    Replay,
    Security,
    Compatibility,
    Internal,
}

impl Category {
    /// Whether the caller's input was at fault, rather than the machine, a host or outfold.
    pub fn is_refusal(self) -> bool {
        !matches!(self, Self::Runtime | Self::Controller | Self::Internal)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Fatal,
    Error,
}

/// What went wrong, where, and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Descriptor {
    pub category: Category,
    pub code: String,
    pub severity: Severity,
    pub message: String,
    pub remediation_hint: String,
    pub context: Map<String, Value>,
}

/// A boxed [`Descriptor`], so that results stay small.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Error(Box<Descriptor>);

impl Error {
    pub fn new(category: Category, code: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self(Box::new(Descriptor {
            category,
            code: code.to_owned(),
            severity: if category == Category::Internal { Severity::Fatal } else { Severity::Error },
            message: message.into(),
            remediation_hint: hint.into(),
            context: Map::new(),
        }))
    }

    /// A refused specification: a pipeline, an option or a contract.
    pub fn validation(code: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Category::Validation, code, message, hint)
    }

    /// Refused data.
    pub fn data(code: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Category::Data, code, message, hint)
    }

    /// A broken invariant of outfold itself.
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(Category::Internal, "internal", message, "This is a fault in outfold. Please report it.")
    }

    /// A caught panic.
    pub fn panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        let cause = owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Self::internal(format!("outfold panicked: {cause}"))
    }

    pub fn reading(path: &Path, cause: impl Display) -> Self {
        let message = format!("cannot read {}: {cause}", path.display());
        Self::data("unreadable_file", message, "Check the path and its permissions.")
            .with("path", path.to_string_lossy())
    }

    pub fn writing(path: &Path, cause: impl Display) -> Self {
        let message = format!("cannot write {}: {cause}", path.display());
        Self::new(Category::Runtime, "write_failed", message, "Check the folder, its permissions and the free space.")
            .with("path", path.to_string_lossy())
    }

    /// Adds a fact that programs can read from `context`.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.context.insert(key.to_owned(), value.into());
        self
    }

    /// The same fault, with another remedy.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.remediation_hint = hint.into();
        self
    }

    /// The same fault, blamed on another party.
    #[must_use]
    pub fn in_category(mut self, category: Category) -> Self {
        self.0.category = category;
        self
    }

    /// Puts the place of the fault before the message.
    #[must_use]
    pub fn at(mut self, place: impl Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }
}

impl std::ops::Deref for Error {
    type Target = Descriptor;

    fn deref(&self) -> &Descriptor {
        &self.0
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// A hint for a misspelt name: the nearest valid one, or else the choices.
pub fn suggest<S: AsRef<str>>(name: &str, valid: impl IntoIterator<Item = S>) -> String {
    let valid: Vec<S> = valid.into_iter().collect();
    let typed = name.to_lowercase();
    let nearest = valid
        .iter()
        .map(|choice| (strsim::jaro_winkler(&typed, &choice.as_ref().to_lowercase()), choice.as_ref()))
        .reduce(|best, next| if next.0 > best.0 { next } else { best });
    match nearest {
        _ if let Some(choice) = valid.iter().find(|choice| is_swapped(&typed, &choice.as_ref().to_lowercase())) => {
            format!("Did you mean `{}`?", choice.as_ref())
        }
        Some((similarity, choice)) if similarity > 0.75 => format!("Did you mean `{choice}`?"),
        Some(_) => format!("Choose from {}.", quote_some(&valid, 40)),
        None => "Remove it.".to_owned(),
    }
}

/// Whether two neighbouring letters changed places, which in a short name counts for too much above.
fn is_swapped(typed: &str, choice: &str) -> bool {
    typed.len() == choice.len() && strsim::hamming(typed, choice) == Ok(2) && strsim::osa_distance(typed, choice) == 1
}

/// Quotes the first `most` names and counts the rest.
pub fn quote_some<S: AsRef<str>>(names: impl IntoIterator<Item = S>, most: usize) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(most).map(|name| format!("`{}`", name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}
