//! JSON that is kept as text, so that numbers pass through as they were written.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::value::RawValue;

/// Below this depth, [`canonical`] keeps the text as it is.
const DEEPEST: usize = 32;

pub type Object<'a> = BTreeMap<String, &'a RawValue>;

/// A string as it is, and anything else as JSON.
pub fn text_of(value: &RawValue) -> Cow<'_, str> {
    let string = value.get().starts_with('"').then(|| serde_json::from_str(value.get()).ok());
    string.flatten().map_or(Cow::Borrowed(value.get()), Cow::Owned)
}

/// The member called `name`; failing that, `a.b` is the member `b` of the member `a`.
pub fn member<'a>(value: &'a RawValue, name: &str) -> Option<&'a RawValue> {
    let members: Object<'a> = serde_json::from_str(value.get()).ok()?;
    members.get(name).copied().or_else(|| {
        let (outer, rest) = name.split_once('.')?;
        member(members.get(outer)?, rest)
    })
}

/// A number of seconds, or a string such as "5m".
pub fn duration(value: &RawValue) -> Option<Duration> {
    let text = text_of(value);
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| humantime::parse_duration(&text).ok())
}

/// The same text for values that differ only in spacing, escapes and the order of members.
pub fn canonical(value: &RawValue) -> String {
    rewrite(value.get(), 0).unwrap_or_else(|| value.get().into())
}

fn rewrite(text: &str, depth: usize) -> Option<String> {
    let inner = |value: &RawValue| rewrite(value.get(), depth + 1);
    Some(match text.as_bytes().first()? {
        b'"' => serde_json::to_string(&serde_json::from_str::<String>(text).ok()?).ok()?,
        b'[' if depth < DEEPEST => {
            let elements: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            format!("[{}]", elements.into_iter().map(inner).collect::<Option<Vec<_>>>()?.join(","))
        }
        b'{' if depth < DEEPEST => {
            let members = serde_json::from_str::<Object<'_>>(text).ok()?.into_iter();
            let members = members.map(|(name, value)| {
                Some(format!("{}:{}", serde_json::to_string(&name).ok()?, inner(value)?))
            });
            format!("{{{}}}", members.collect::<Option<Vec<_>>>()?.join(","))
        }
        _ => text.into(),
    })
}

/// What is wrong with one line of JSON. Its parser would call it line 1.
pub fn problem(error: &serde_json::Error) -> String {
    error.to_string().replace(" at line 1 column ", " at column ")
}
