//! The keys that every step has: references, names, and what is expected.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::session::{Closed, Output, Session};
use crate::step::Step;
use crate::{Result, host};

pub fn run_step(session: &mut Session, written: &Value) -> Result<()> {
    let mut keys: Map<String, Value> = serde_json::from_value(resolve(written, &session.values)?)?;
    let [name, expect, tolerance, error] = ["as", "expect", "tolerance", "error"].map(|key| keys.remove(key));
    let (name, tolerance) = (name.map(String::deserialize).transpose()?, tolerance.map_or(Ok(0.0), f64::deserialize)?);
    let output = match (session.perform(Step::deserialize(Value::Object(keys))?), error) {
        (Err(found), Some(expected)) => return check_error(found, &expected),
        (Ok(_), Some(expected)) => return Err(format!("it succeeded, and should have failed with {expected}").into()),
        (outcome, None) => outcome?,
    };
    match output {
        Output::Object(_) if expect.is_some() => return Err("it gives no result to match".into()),
        Output::Object(object) => session.objects.extend(name.map(|name| (name, object))),
        Output::Value(value) => {
            expect.map_or(Ok(()), |expected| compare(&value, &expected, tolerance, "result"))?;
            session.values.extend(name.map(|name| (name, value)));
        }
    }
    Ok(())
}

fn resolve(value: &Value, named: &Map<String, Value>) -> Result<Value> {
    Ok(match value {
        Value::String(text) if text.starts_with('$') => {
            let mut parts = text[1..].split('/');
            let root = parts.next().and_then(|name| named.get(name));
            parts.fold(root, |found, key| found?.get(key)).ok_or(format!("there is no value {text}"))?.clone()
        }
        Value::Array(items) => items.iter().map(|item| resolve(item, named)).collect::<Result<_>>()?,
        Value::Object(members) => {
            members.iter().map(|(key, member)| Ok((key.clone(), resolve(member, named)?))).collect::<Result<_>>()?
        }
        other => other.clone(),
    })
}

fn check_error(found: Box<dyn std::error::Error>, expected: &Value) -> Result<()> {
    match (found.downcast_ref::<outfold::Error>(), expected.as_str()) {
        (None, Some("closed")) if found.is::<Closed>() => Ok(()),
        (Some(_), Some("host")) if found.source().is_some_and(|cause| cause.to_string() == host::BROKE) => Ok(()),
        (Some(error), None) if !error.message.is_empty() && !error.remediation_hint.is_empty() => {
            let descriptor = json!(**error);
            compare(&descriptor, expected, 0.0, "error").map_err(|fault| format!("{fault}, in {descriptor}").into())
        }
        _ => Err(format!("it failed with {found:?}, not with {expected}").into()),
    }
}

fn compare(found: &Value, expected: &Value, tolerance: f64, place: &str) -> Result<()> {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => expected.iter().try_for_each(|(key, expected)| {
            let place = format!("{place}/{key}");
            compare(found.get(key).ok_or(format!("{place} is missing"))?, expected, tolerance, &place)
        }),
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            (0..found.len()).try_for_each(|at| compare(&found[at], &expected[at], tolerance, &format!("{place}/{at}")))
        }
        _ if found.as_f64().zip(expected.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= tolerance) => Ok(()),
        _ if found == expected => Ok(()),
        _ => Err(format!("{place} is {found}, not {expected}").into()),
    }
}
