//! The secret that callers over HTTP must show.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use subtle::ConstantTimeEq;

use crate::exit::Usage;
use crate::store::variable;

pub const VARIABLE: &str = "TASKYARD_TOKEN";
const SHORTEST: usize = 16;

/// There is no option for the token itself, because `ps` shows arguments to every user.
#[derive(Args)]
pub struct TokenOptions {
    /// Read the token from this file [default: the token is in TASKYARD_TOKEN]
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
}

/// It has no `Debug` or `Display`, so that it cannot slip into a log.
#[derive(Clone)]
pub struct Token(String);

impl TokenOptions {
    /// The token, if one is given.
    pub fn read(&self) -> anyhow::Result<Option<Token>> {
        let (text, source) = match (&self.token_file, variable(VARIABLE)) {
            (Some(path), _) => {
                let source = format!("`{}`", path.display());
                let text = fs::read(path).with_context(|| format!("cannot read {source}"))?;
                (String::from_utf8_lossy(&text).into_owned(), source)
            }
            (None, Some(text)) => (text.to_string_lossy().into_owned(), VARIABLE.into()),
            (None, None) => return Ok(None),
        };
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.len() < SHORTEST || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Usage(format!(
                "the token in {source} must be {SHORTEST} or more ASCII characters without spaces; \
                 `openssl rand -hex 32` makes one"
            ))
            .into());
        }
        Ok(Some(Token(text.into())))
    }
}

impl Token {
    /// For whatever else checks it.
    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// How long this takes tells nothing about where the two differ.
    pub fn matches(&self, shown: &str) -> bool {
        self.0.as_bytes().ct_eq(shown.as_bytes()).into()
    }
}
