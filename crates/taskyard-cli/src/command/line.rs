//! A command whose arguments are templates.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};

use super::shell;
use super::template::{Part, Placeholder, Syntax, Template, Values};

/// A program and its arguments. Each word stays one word, whatever fills it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandLine(Vec<Template>);

impl CommandLine {
    /// With `syntax.is_script`, the words are joined into a script for `/bin/sh`.
    pub fn parse(words: &[OsString], syntax: Syntax) -> Self {
        let parse = |word: &OsString| Template::parse(word.as_bytes(), syntax);
        match syntax.is_script {
            true => Self(shell::command(&parse(&words.join(" ".as_ref())))),
            false => Self(words.iter().map(parse).collect()),
        }
    }

    /// Like `parse`, but a command without placeholders gets the item as its last argument.
    pub fn for_items(words: &[OsString], syntax: Syntax) -> Result<Self, String> {
        let mut line = Self::parse(words, syntax);
        if line.placeholders().next().is_some() {
        } else if syntax.is_script {
            let script = words.join(" ".as_ref());
            let script = script.as_bytes().trim_ascii_end();
            if !shell::takes_argument(script) {
                return Err("the item cannot be added to the end of this script; write `{}` where it belongs".into());
            }
            line = Self::parse(&[OsString::from_vec(script.into()), "{}".into()], syntax);
        } else {
            line.0.push(Template(vec![Part::Value(Placeholder::Item)]));
        }
        Ok(line)
    }

    /// A configuration file's command, whose values come from whoever can enqueue. They cannot choose
    /// the program, and in the script of `sh -c` they are only ever data.
    pub fn declared(words: &[String]) -> Result<Self, &'static str> {
        let script_at = shell::script_among(words);
        let mut line = Vec::new();
        for (at, word) in words.iter().enumerate() {
            let is_script = script_at == Some(at);
            let template = Template::parse(word.as_bytes(), Syntax { has_fields: true, is_script });
            if template.placeholders().next().is_none() || !(is_script || at == 0) {
                line.push(template);
            } else if at == 0 {
                return Err("the program cannot have a placeholder, or a job could run anything");
            } else if at + 1 < words.len() {
                return Err("put placeholders either in the script or after it, as its arguments");
            } else {
                line.extend(shell::script_with_arguments(&template));
            }
        }
        Ok(Self(line))
    }

    /// The first of the filled `words` that begins with `-` where its template does not.
    pub fn smuggled_option<'w>(&self, words: &'w [OsString]) -> Option<&'w OsString> {
        let is_written = |template: &Template| match template.0.first() {
            Some(Part::Text(text)) => text.starts_with(b"-"),
            first => matches!(first, Some(Part::Integer(_))),
        };
        let mut pairs = words.iter().zip(&self.0);
        Some(
            pairs
                .find(|(word, template)| {
                    word.as_bytes().starts_with(b"-") && !is_written(template)
                })?
                .0,
        )
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.0.iter().flat_map(Template::placeholders)
    }

    pub fn fill(&self, values: &Values<'_>) -> Result<Vec<OsString>, String> {
        self.0.iter().map(|word| word.fill(values).map(OsString::from_vec)).collect()
    }

    /// The filled command, as one would type it into a shell.
    pub fn show(&self, values: &Values<'_>) -> Result<Vec<u8>, String> {
        let words = self.fill(values)?;
        Ok(Vec::from_iter(words.iter().map(|word| shell::quote(word.as_bytes()))).join(&b' '))
    }
}
