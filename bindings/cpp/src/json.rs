//! Documents as text, and what `outfold::Json` needs to build and read them.

use outfold::Error;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::failure::Result;
use crate::ffi::Member;

pub fn parse_as<T: DeserializeOwned>(text: &str) -> Result<T> {
    let value = serde_json::from_str(text).map_err(|cause| {
        let start: String = text.chars().take(60).collect();
        let hint = "Pass JSON of the expected type. Json::quote makes a JSON string of plain text.";
        let message = format!("cannot read the JSON that starts `{start}`: {cause}");
        Error::new(outfold::Status::InvalidArgument, "invalid_json", message, hint)
    });
    Ok(value?)
}

pub fn parse(text: &str) -> Result<Value> {
    parse_as(text)
}

/// Null stands for none.
pub fn parse_optional(text: &str) -> Result<Option<Value>> {
    parse_as(text)
}

pub fn written(document: outfold::Result<impl Serialize>) -> Result<String> {
    Ok(serde_json::to_string(&document?).map_err(Error::argument)?)
}

pub fn json_quote(text: &str) -> String {
    Value::from(text).to_string()
}

pub fn json_with(object: &str, key: &str, value: &str) -> Result<String> {
    let mut object = parse_as::<Option<Map<_, _>>>(object)?.unwrap_or_default();
    object.insert(key.to_owned(), parse(value)?);
    Ok(Value::from(object).to_string())
}

pub fn json_members(object: &str) -> Result<Vec<Member>> {
    let object = parse_as::<Option<Map<_, _>>>(object)?.unwrap_or_default();
    Ok(object.into_iter().map(|(key, value)| Member { key, value: value.to_string() }).collect())
}

pub fn json_items(array: &str) -> Result<Vec<String>> {
    Ok(parse_as::<Option<Vec<Value>>>(array)?.iter().flatten().map(Value::to_string).collect())
}

pub fn json_string(text: &str) -> Result<String> {
    parse_as(text)
}

pub fn json_number(text: &str) -> Result<f64> {
    parse_as(text)
}

pub fn json_integer(text: &str) -> Result<i64> {
    parse_as(text)
}

pub fn json_flag(text: &str) -> Result<bool> {
    parse_as(text)
}
