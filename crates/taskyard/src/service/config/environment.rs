//! Overrides from the environment: `TASKYARD_QUEUES__MAIL__CONCURRENCY` is `queues.mail.concurrency`.

use std::ffi::OsString;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::file::File;

const PREFIX: &str = "TASKYARD_";

pub(super) fn apply(
    file: &File,
    variables: impl IntoIterator<Item = (OsString, OsString)>,
) -> Result<File, String> {
    let mut variables: Vec<_> = variables.into_iter().collect();
    variables.sort();
    let mut file = file.clone();
    for (name, value) in variables {
        let Some(name) = name.to_str() else { continue };
        let Some(path) = name.strip_prefix(PREFIX).filter(|_| !value.is_empty()) else { continue };
        let tree = serde_json::to_value(&file).map_err(|cause| cause.to_string())?;
        // Other variables with the prefix have other uses.
        if path.contains("__") || tree.get(path.to_lowercase()).is_some() {
            let value = value.to_str().ok_or_else(|| format!("{name} is not UTF-8"))?;
            file = with_override(&tree, path, value).map_err(|cause| format!("{name}: {cause}"))?;
        }
    }
    Ok(file)
}

/// The value is a text, unless its key takes none: then it is read as YAML.
fn with_override(tree: &Value, path: &str, text: &str) -> Result<File, serde_json::Error> {
    let with = |value: Value| {
        let mut tree = tree.clone();
        *path.split("__").fold(&mut tree, child) = value;
        File::deserialize(tree)
    };
    with(text.into()).or_else(|as_text| serde_saphyr::from_str(text).map_or(Err(as_text), with))
}

/// The member whose name is spelled `segment` in a variable, or else a new one in lower case.
fn child<'t>(parent: &'t mut Value, segment: &str) -> &'t mut Value {
    if !parent.is_object() {
        *parent = Map::new().into();
    }
    let spelling = |key: &str| key.to_uppercase().replace(|it: char| !it.is_alphanumeric(), "_");
    let mut keys = parent.as_object().into_iter().flat_map(Map::keys);
    let known = keys.find(|key| spelling(key) == spelling(segment)).cloned();
    &mut parent[known.unwrap_or_else(|| segment.to_lowercase())]
}
