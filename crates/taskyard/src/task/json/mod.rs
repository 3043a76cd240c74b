//! Arguments and results as the JSON text in which they are stored.

mod fingerprint;
#[cfg(test)]
mod tests;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::call::configure_and_run;
use super::{NamedTask, Options, Storage, TaskError};
use crate::codec::{self, Sink};
use fingerprint::Fingerprint;

/// What a service needs to run a task's stored jobs.
pub(crate) struct Stored {
    /// Takes the arguments and gives the result.
    pub run: fn(&str) -> Result<String, TaskError>,
    /// Whether it could read these arguments.
    pub check: fn(&str) -> serde_json::Result<()>,
    pub defaults: Options,
    pub storage: &'static Storage,
}

impl Stored {
    pub const fn of<T: NamedTask>() -> Self {
        let check = |args: &str| serde_json::from_str::<T>(args).map(drop);
        Self { run: run::<T>, check, defaults: T::DEFAULTS, storage: &T::STORAGE }
    }
}

fn run<T: NamedTask>(args: &str) -> Result<String, TaskError> {
    let task: T = serde_json::from_str(args).map_err(|cause| {
        TaskError::from(cause).context("cannot read the job's arguments").permanent()
    })?;
    encode(&configure_and_run(task)?)
        .map_err(|cause| TaskError::new(cause).context("cannot store the job's result").permanent())
}

/// The JSON text of `value`, or why reading that text would not give the value back.
pub(crate) fn encode<T: Serialize + DeserializeOwned>(value: &T) -> Result<String, String> {
    let text = serde_json::to_string(value)
        .map_err(|cause| format!("JSON cannot hold the value: {cause}"))?;
    let original = Fingerprint::of(value)?;
    match serde_json::from_str::<T>(&text) {
        Ok(read) if is_as_good(&read, value, &original) => Ok(text),
        Ok(_) => Err(match original.hazard {
            Some(hazard) => hazard.to_owned(),
            None => "the value changes when it is written as JSON and read again".to_owned(),
        }),
        Err(cause) => Err(match original.hazard {
            Some(hazard) => format!("{hazard} ({cause})"),
            None => format!("the value cannot be read back from its JSON: {cause}"),
        }),
    }
}

fn is_as_good<T: Serialize + DeserializeOwned>(
    read: &T,
    value: &T,
    original: &Fingerprint,
) -> bool {
    let hash_of = |value: &T| Fingerprint::of(value).ok().map(|print| print.hash);
    // A type may tidy itself as it is read. That happens in a pool too, and is not JSON's doing.
    let through_pool = || {
        let mut encoded = Vec::new();
        codec::encode(value, Sink::new(&mut encoded)).ok()?;
        hash_of(&codec::decode(&encoded).ok()?)
    };
    hash_of(read).is_some_and(|hash| hash == original.hash || Some(hash) == through_pool())
}
