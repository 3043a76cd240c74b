//! What a long-lived program answers.

use std::time::Duration;

use serde_json::value::RawValue;
use taskyard::TaskError;

use super::json::{self, Object};

/// A job's output, or the error that the program reported for it.
pub type Answer = Result<Box<RawValue>, TaskError>;

/// Reads `line` as the reply to request `id`. The error says why it is none.
pub fn parse(line: &[u8], id: u64) -> Result<Answer, String> {
    let reply: Object<'_> = serde_json::from_slice(line)
        .map_err(|cause| format!("it is not a JSON object ({})", json::problem(&cause)))?;
    let member = |name| reply.get(name).copied().filter(|value| value.get() != "null");
    match member("id").map(json::text_of) {
        Some(answered) if answered == id.to_string() => {}
        Some(other) => return Err(format!("it has the id {other:.40}, and the request had {id}")),
        None => return Err("it has no `id`".into()),
    }
    let Some(message) = member("error") else {
        let output = reply.get("output").ok_or("it has neither `output` nor `error`")?;
        return Ok(Ok((*output).to_owned()));
    };
    let error = TaskError::new(json::text_of(message));
    Ok(Err(match (member("retry").map(RawValue::get), member("retry_in")) {
        (Some("false"), _) => error.permanent(),
        (Some("true") | None, Some(pause)) => error.retry_in(parse_pause(pause)?),
        (Some("true") | None, None) => error,
        (Some(_), _) => return Err("its `retry` is neither true nor false".into()),
    }))
}

fn parse_pause(value: &RawValue) -> Result<Duration, &'static str> {
    json::duration(value)
        .ok_or("its `retry_in` is neither a number of seconds nor a time such as \"5m\"")
}
