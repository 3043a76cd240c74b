//! Text with placeholders.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::json;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Placeholder {
    Item,
    WithoutExtension,
    Name,
    Directory,
    Stem,
    Number,
    Slot,
    Field(String),
}

/// What, beyond the standard placeholders, braces mean in a template.
#[derive(Clone, Copy)]
pub struct Syntax {
    /// Items are JSON, and `{name}` is a field.
    pub has_fields: bool,
    /// The text is a script, in which `${` belongs to the shell.
    pub is_script: bool,
}

/// What placeholders are filled with.
pub struct Values<'a> {
    pub item: &'a [u8],
    /// The item as JSON, for its fields.
    pub json: Option<&'a RawValue>,
    pub number: u64,
    pub slot: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Template(pub(super) Vec<Part>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Part {
    Text(Vec<u8>),
    Value(Placeholder),
    /// A value that a shell will calculate with. It would evaluate anything but a number.
    Integer(Placeholder),
}

impl Template {
    /// Braces that make no placeholder are text, and doubled ones make text of a placeholder.
    pub fn parse(mut source: &[u8], syntax: Syntax) -> Self {
        let (mut parts, mut text) = (Vec::new(), Vec::new());
        while let Some((&first, rest)) = source.split_first() {
            let is_the_shells = |placeholder: &Placeholder| {
                text.ends_with(b"$")
                    && (syntax.is_script || matches!(placeholder, Placeholder::Field(_)))
            };
            let doubled = Placeholder::at_start(rest, syntax)
                .filter(|(_, length)| first == b'{' && rest.get(*length) == Some(&b'}'));
            let found = Placeholder::at_start(source, syntax).filter(|(p, _)| !is_the_shells(p));
            source = if let Some((_, length)) = doubled {
                text.extend(&rest[..length]);
                &rest[length + 1..]
            } else if let Some((placeholder, length)) = found {
                parts.extend([Part::Text(std::mem::take(&mut text)), Part::Value(placeholder)]);
                &source[length..]
            } else {
                text.push(first);
                rest
            };
        }
        parts.push(Part::Text(text));
        Self(parts)
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.0.iter().filter_map(|part| match part {
            Part::Text(_) => None,
            Part::Value(placeholder) | Part::Integer(placeholder) => Some(placeholder),
        })
    }

    /// Values are inserted as they are, and are not searched for placeholders.
    pub fn fill(&self, values: &Values<'_>) -> Result<Vec<u8>, String> {
        let mut filled = Vec::new();
        for part in &self.0 {
            match part {
                Part::Text(text) => filled.extend(text),
                Part::Value(placeholder) => filled.extend(&*placeholder.value(values)?),
                Part::Integer(placeholder) => {
                    let value = placeholder.value(values)?;
                    let number = str::from_utf8(&value).ok().and_then(|n| n.parse::<i64>().ok());
                    let number = number.ok_or("shell arithmetic needs a whole number")?;
                    filled.extend(number.to_string().bytes());
                }
            }
        }
        Ok(filled)
    }
}

impl Placeholder {
    /// The placeholder that `text` begins with, and its length.
    fn at_start(text: &[u8], syntax: Syntax) -> Option<(Self, usize)> {
        let rest = text.strip_prefix(b"{")?;
        let length =
            rest.iter().position(|byte| b"{}".contains(byte)).filter(|&at| rest[at] == b'}')?;
        let placeholder = match str::from_utf8(&rest[..length]).ok()? {
            "" => Self::Item,
            "." => Self::WithoutExtension,
            "/" => Self::Name,
            "//" => Self::Directory,
            "/." => Self::Stem,
            "#" => Self::Number,
            "%" => Self::Slot,
            name if syntax.has_fields && is_field_name(name) => Self::Field(name.into()),
            _ => return None,
        };
        Some((placeholder, length + 2))
    }

    fn value<'a>(&self, values: &Values<'a>) -> Result<Cow<'a, [u8]>, String> {
        let item = values.item;
        let path = Path::new(OsStr::from_bytes(item));
        Ok(match self {
            Self::Item => item.into(),
            Self::WithoutExtension => {
                let without = |end: &OsStr| item.strip_suffix(end.as_bytes())?.strip_suffix(b".");
                path.extension().and_then(without).unwrap_or(item).into()
            }
            Self::Name => path.file_name().map_or(item, OsStr::as_bytes).into(),
            Self::Stem => path.file_stem().map_or(item, OsStr::as_bytes).into(),
            Self::Directory => match path.parent().map(|parent| parent.as_os_str().as_bytes()) {
                Some(b"") => b".".into(),
                parent => parent.unwrap_or(item).into(),
            },
            Self::Number => values.number.to_string().into_bytes().into(),
            Self::Slot => values.slot.to_string().into_bytes().into(),
            Self::Field(name) => match values.json.and_then(|item| json::member(item, name)) {
                None => return Err(format!("the item has no field `{name}`")),
                Some(value) if value.get() == "null" => {
                    return Err(format!("the item's field `{name}` is null"));
                }
                Some(value) => json::text_of(value).into_owned().into_bytes().into(),
            },
        })
    }
}

fn is_field_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
        && !name.contains("..")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(template: &str, item: &str) -> Result<String, String> {
        let json = serde_json::from_str(item).ok();
        let syntax = Syntax { has_fields: json.is_some(), is_script: false };
        let values = Values { item: item.as_bytes(), json, number: 7, slot: 2 };
        let filled = Template::parse(template.as_bytes(), syntax).fill(&values)?;
        Ok(String::from_utf8(filled).unwrap())
    }

    #[test]
    fn paths_are_taken_apart() {
        for (item, parts) in [
            ("dir/a.tar.gz", "dir/a.tar a.tar.gz dir a.tar"),
            ("plain", "plain plain . plain"),
            ("./v1.2/name", "./v1.2/name name ./v1.2 name"),
            ("/.bashrc", "/.bashrc .bashrc / .bashrc"),
            ("a/b/", "a/b/ b a b"),
            ("/", "/ / / /"),
            ("http://host/x.html", "http://host/x x.html http://host x"),
        ] {
            assert_eq!(fill("{.} {/} {//} {/.}", item).unwrap(), parts);
        }
    }

    #[test]
    fn other_braces_are_text() {
        assert_eq!(fill("{#}-{%}:{}{}", "{#}").unwrap(), "7-2:{#}{#}");
        assert_eq!(fill("{{}} {{.}} {name} {{} {", "x").unwrap(), "{} {.} {name} {x {");
        assert_eq!(fill(r#"{"a":{"b":{}}} ${}"#, "x").unwrap(), r#"{"a":{"b":x}} $x"#);
        let text = "${HOME} {print $1} a{3} {a..z} {a,b}";
        assert_eq!(fill(&format!("{text} {{{{id}}}}"), "{}").unwrap(), format!("{text} {{id}}"));
    }

    #[test]
    fn fields_keep_their_text() {
        let item = r#"{"größe": 1.50, "id": 123456789012345678901234, "a.b": "\n", "c": {"d": [1]}, "e": null}"#;
        let expected = "1.50 123456789012345678901234 \n [1]";
        assert_eq!(fill("{größe} {id} {a.b} {c.d}", item).unwrap(), expected);
        assert_eq!(fill("{c.x}", item).unwrap_err(), "the item has no field `c.x`");
        assert_eq!(fill("{e}", item).unwrap_err(), "the item's field `e` is null");
        assert_eq!(fill("{a}", "[1]").unwrap_err(), "the item has no field `a`");
    }
}
