//! Which store a command works on.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, ValueHint};
use taskyard::{Config, Queue};

use crate::exit::Usage;

const DEFAULT_FILES: [&str; 3] = ["taskyard.yml", "taskyard.yaml", "taskyard.toml"];

#[derive(Args)]
pub struct StoreOptions {
    /// The store's path or URL [default: TASKYARD_STORE, or the one that the configuration names]
    #[arg(long, global = true, value_name = "URL", value_hint = ValueHint::FilePath, display_order = 100)]
    store: Option<OsString>,
    /// The configuration file [default: TASKYARD_CONFIG, or taskyard.yml, .yaml or .toml]
    #[arg(short, long, global = true, value_name = "FILE", display_order = 100)]
    config: Option<PathBuf>,
}

impl StoreOptions {
    /// For a command that has no use for an empty store: a mistyped path is an error.
    pub fn open_existing(&self) -> anyhow::Result<Queue> {
        Ok(match self.lone_url() {
            Some(url) => Queue::open_existing(url),
            None => self.config()?.ok_or_else(no_store)?.open_existing_queue(),
        }?)
    }

    /// Creates the store if there is none.
    pub fn open(&self) -> anyhow::Result<Queue> {
        Ok(match self.lone_url() {
            Some(url) => Queue::open(url),
            None => self.config()?.ok_or_else(no_store)?.open_queue(),
        }?)
    }

    /// The configuration, with the store that the options or the environment name in place of its own.
    pub fn config(&self) -> anyhow::Result<Option<Config>> {
        let named = self.config.clone().or_else(|| variable("TASKYARD_CONFIG").map(Into::into));
        let found: Vec<_> =
            DEFAULT_FILES.into_iter().map(PathBuf::from).filter(|it| it.exists()).collect();
        let path = match (named, &found[..]) {
            (Some(path), _) => path,
            (None, []) => return Ok(None),
            (None, [only]) => only.clone(),
            (None, [one, other, ..]) => {
                let (one, other) = (one.display(), other.display());
                Err(Usage(format!("there are both {one} and {other}; choose one with `--config`")))?
            }
        };
        Ok(Some(self.url().into_iter().fold(Config::load(path)?, Config::with_store)))
    }

    fn url(&self) -> Option<OsString> {
        self.store.clone().or_else(|| variable("TASKYARD_STORE"))
    }

    /// A file that happens to be around is not for a store that was named on its own.
    fn lone_url(&self) -> Option<OsString> {
        self.url().filter(|_| self.config.is_none())
    }
}

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn no_store() -> Usage {
    Usage("name a store with `--store`, with TASKYARD_STORE, or in a taskyard.yml".into())
}
