//! Scripts for `/bin/sh` in which values are only ever data.
//!
//! A value never enters the script's text: it is passed as an argument, and the script refers to it.
//! Quotes are followed only to choose the spelling that makes the reference one word, so misreading
//! them cannot make the shell parse a value.

use super::template::{Part, Template};

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Parentheses,
    Backquotes,
    Arithmetic,
    SingleQuotes,
    DoubleQuotes,
    Comment,
}

/// A script that is being written, and what is open at its end.
#[derive(Default)]
struct Script {
    text: Vec<u8>,
    open: Vec<Within>,
    is_escaped: bool,
}

impl Script {
    fn push(&mut self, text: &[u8]) {
        use Within::*;
        for &byte in text {
            let (inner, previous) = (self.open.last().copied(), self.text.last().copied());
            let is_word_start = previous.is_none_or(|previous| b" \t\n;&|(".contains(&previous));
            self.text.push(byte);
            match (inner, byte) {
                _ if std::mem::take(&mut self.is_escaped) => {}
                (Some(SingleQuotes), b'\'')
                | (Some(DoubleQuotes), b'"')
                | (Some(Backquotes), b'`')
                | (Some(Parentheses | Arithmetic), b')')
                | (Some(Comment), b'\n') => drop(self.open.pop()),
                (Some(SingleQuotes | Comment), _) => {}
                (_, b'\\') => self.is_escaped = true,
                (_, b'`') => self.open.push(Backquotes),
                (_, b'(') if previous == Some(b'$') => self.open.push(Parentheses),
                (Some(DoubleQuotes), _) => {}
                (Some(Arithmetic), b'(') => self.open.push(Arithmetic),
                (_, b'(') if previous == Some(b'(') => self.open.push(Arithmetic),
                (_, b'(') => self.open.push(Parentheses),
                (_, b'\'') => self.open.push(SingleQuotes),
                (_, b'"') => self.open.push(DoubleQuotes),
                (_, b'#') if is_word_start => self.open.push(Comment),
                _ => {}
            }
        }
    }

    /// Adds a reference to `variable`, and returns whether the shell will calculate with it.
    fn refer_to(&mut self, variable: &str) -> bool {
        if std::mem::take(&mut self.is_escaped) {
            self.text.push(b'\\');
        }
        let is_number = self.open.contains(&Within::Arithmetic);
        // This is one word without quotes, in double quotes and in a here-document.
        let word = format!("${{{variable}+\"${variable}\"}}");
        let reference = match self.open.last() {
            Some(Within::Arithmetic) => format!("(${variable})"),
            Some(Within::SingleQuotes) => format!("'{word}'"),
            _ => word,
        };
        self.text.extend(reference.bytes());
        is_number
    }
}

/// The words of the command that runs `source` as a script.
pub fn command(source: &Template) -> Vec<Template> {
    let shell = ["/bin/sh", "-c"].map(|word| Template(vec![Part::Text(word.into())]));
    shell.into_iter().chain(script_with_arguments(source)).collect()
}

/// The place of the script, if `words` start a shell with `-c`, perhaps through `env` or `nice`.
pub fn script_among(words: &[String]) -> Option<usize> {
    const SHELLS: [&str; 7] = ["sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"];
    let is_shell =
        |word: &String| word.rsplit('/').next().is_some_and(|name| SHELLS.contains(&name));
    let mut rest = words.iter().enumerate().skip(words.iter().position(is_shell)? + 1);
    let mut has_script = false;
    loop {
        let (at, word) = rest.next()?;
        if !word.starts_with(['-', '+']) {
            return has_script.then_some(at);
        } else if !word.starts_with("--") {
            has_script |= word.contains('c');
            // As in `-euo pipefail`, each of these takes a word.
            word.matches(['o', 'O']).for_each(|_| _ = rest.next());
        }
    }
}

/// The words that follow a shell's `-c`.
pub fn script_with_arguments(source: &Template) -> Vec<Template> {
    let (mut script, mut assignments, mut arguments) = (Script::default(), String::new(), vec![]);
    for part in &source.0 {
        match part {
            Part::Text(text) => script.push(text),
            Part::Value(placeholder) | Part::Integer(placeholder) => {
                // Variables, because `$1` means something else within a function.
                let number = arguments.len() + 1;
                assignments += &format!("_v{number}=${{{number}}}; ");
                let is_number = script.refer_to(&format!("_v{number}"));
                let part = if is_number { Part::Integer } else { Part::Value };
                arguments.push(part(placeholder.clone()));
            }
        }
    }
    let script = [assignments.as_bytes(), &script.text].concat();
    let start = [script, "sh".into()].map(Part::Text);
    start.into_iter().chain(arguments).map(|part| Template(vec![part])).collect()
}

/// Whether a word after `script` would be an argument, and not a command or part of a comment.
pub fn takes_argument(script: &[u8]) -> bool {
    let mut read = Script::default();
    read.push(script);
    let is_operator =
        |last: &u8| b";&|".contains(last) && !script[..script.len() - 1].ends_with(b"\\");
    read.open.is_empty() && script.last().is_some_and(|last| !is_operator(last))
}

/// `word` as a shell would read it back.
pub fn quote(word: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+./:,@%".contains(byte);
    if !word.is_empty() && word.iter().all(is_plain) {
        return word.into();
    }
    let inner = Vec::from_iter(word.split(|&byte| byte == b'\'')).join(&br"'\''"[..]);
    [b"'", &inner[..], b"'"].concat()
}
