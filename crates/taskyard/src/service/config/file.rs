//! The keys of the configuration file. Every section may be left empty, which YAML reads as null.

use std::collections::BTreeMap;
use std::num::NonZero;

use serde::{Deserialize, Serialize};

use super::values::{Bytes, Name, Span, Words};
use super::{Program, ScheduleSection};
use crate::queue::MOST_BYTES;

type Sections<T> = Option<BTreeMap<Name, Option<T>>>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub store: Option<String>,
    pub lease: Option<Span<100>>,
    pub shutdown_timeout: Option<Span<0>>,
    pub only_queues: Option<Vec<Name>>,
    pub scheduling: Option<bool>,
    pub keep: Option<Keep>,
    pub workers: Option<Workers>,
    queues: Sections<QueueSection>,
    tasks: Sections<CheckedTask>,
    schedules: Sections<ScheduleSection>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Keep {
    pub jobs: Option<u64>,
    #[serde(rename = "for")]
    pub age: Option<Span<0>>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Workers {
    pub concurrency: Option<NonZero<usize>>,
    pub timeout: Option<Span<1>>,
    pub retries: Option<u32>,
    pub backoff: Option<Span<0>>,
    pub recycle_above: Option<Bytes<{ u64::MAX }>>,
    pub kill_above: Option<Bytes<{ u64::MAX }>>,
    pub recycle_after: Option<NonZero<u64>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct QueueSection {
    pub concurrency: Option<NonZero<usize>>,
    pub capacity: Option<NonZero<u64>>,
    pub max_args: Option<Bytes<MOST_BYTES>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TaskSection {
    command: Option<Words>,
    worker: Option<Words>,
    allow_options: Option<bool>,
    pub timeout: Option<Span<1>>,
    pub retries: Option<u32>,
    pub backoff: Option<Span<0>>,
    pub queue: Option<Name>,
    pub priority: Option<i32>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "TaskSection")]
struct CheckedTask(TaskSection);

impl TryFrom<TaskSection> for CheckedTask {
    type Error = &'static str;

    fn try_from(task: TaskSection) -> Result<Self, Self::Error> {
        match (&task.command, &task.worker) {
            (Some(_), Some(_)) => Err("a task has either `command` or `worker`"),
            (None, _) if task.allow_options.is_some() => Err("`allow_options` is for a `command`"),
            _ => Ok(Self(task)),
        }
    }
}

impl TaskSection {
    pub fn program(&self) -> Option<Program<'_>> {
        let allows_options = self.allow_options.unwrap_or(false);
        let command =
            self.command.as_ref().map(|words| Program::Command { words: &words.0, allows_options });
        command.or_else(|| self.worker.as_ref().map(|words| Program::Worker(&words.0)))
    }
}

impl File {
    /// An error names the line and the key. It quotes no line, since one may hold a password.
    pub fn parse(text: &str, is_toml: bool) -> Result<Self, String> {
        let mut track = serde_path_to_error::Track::new();
        let parsed = if is_toml {
            toml::Deserializer::parse(text)
                .and_then(|from| {
                    Self::deserialize(serde_path_to_error::Deserializer::new(from, &mut track))
                })
                .map_err(|error| {
                    let before = text.get(..error.span().map_or(0, |span| span.start));
                    let line = before.unwrap_or_default().split('\n').count();
                    format!("{} at line {line}", error.message())
                })
        } else {
            let options = serde_saphyr::options! { with_snippet: false };
            serde_saphyr::with_deserializer_from_str_with_options(text, options, |from| {
                Option::deserialize(serde_path_to_error::Deserializer::new(from, &mut track))
            })
            .map(Option::unwrap_or_default)
            .map_err(|error| error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
        };
        parsed.map_err(|problem| match track.path() {
            path if path.iter().len() == 0 => problem,
            path => format!("`{path}`: {problem}"),
        })
    }

    pub fn queues(&self) -> impl Iterator<Item = (&str, &QueueSection)> {
        filled(&self.queues)
    }

    pub fn schedules(&self) -> impl Iterator<Item = (&str, &ScheduleSection)> {
        filled(&self.schedules)
    }

    pub fn tasks(&self) -> impl Iterator<Item = (&str, &TaskSection)> {
        filled(&self.tasks).map(|(name, task)| (name, &task.0))
    }
}

fn filled<T>(sections: &Sections<T>) -> impl Iterator<Item = (&str, &T)> {
    sections.iter().flatten().filter_map(|(name, section)| Some((name.as_str(), section.as_ref()?)))
}
