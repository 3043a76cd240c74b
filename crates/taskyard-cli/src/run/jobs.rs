//! From items to jobs.

use std::os::unix::ffi::OsStrExt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use anyhow::Context as _;
use futures_core::Stream;
use serde_bytes::ByteBuf;
use serde_json::value::RawValue;
use taskyard::Job;

use super::Options;
use super::input::Input;
use super::records::Record;
use super::task::{Action, Item, Plan, run_item};
use crate::command::{Placeholder, Syntax, Template, Values, json};
use crate::exit::Usage;

/// Makes the job for an item.
pub struct Recipe {
    is_json: bool,
    is_text: bool,
    tag: Option<Template>,
    /// The start of each key, if there is a checkpoint. It is part of what checkpoints store.
    key_prefix: Option<String>,
    /// The command has `{#}`, so the same item in another place is another command.
    is_numbered: bool,
}

impl Recipe {
    pub fn new(options: &Options, plan: &Plan) -> Result<Self, Usage> {
        let syntax = Syntax { has_fields: options.jsonl, is_script: false };
        let tag = options.tag.as_ref().map(|tag| Template::parse(tag.as_bytes(), syntax));
        if tag.iter().flat_map(Template::placeholders).any(|used| *used == Placeholder::Slot) {
            return Err(Usage("`--tag` cannot use `{%}`: the slot is chosen after the tag".into()));
        }
        let modes =
            [("worker ", options.worker), ("shell ", options.shell), ("jsonl ", options.jsonl)];
        let modes = modes.into_iter().filter(|mode| mode.1).map(|mode| mode.0.into());
        let words =
            options.command.iter().map(|word| format!("\"{}\" ", word.as_bytes().escape_ascii()));
        let is_numbered = matches!(&plan.action, Action::Command(line)
            if line.placeholders().any(|used| *used == Placeholder::Number));
        Ok(Self {
            is_json: options.jsonl,
            is_text: !options.null,
            tag,
            key_prefix: options.resume.is_some().then(|| modes.chain(words).collect()),
            is_numbered,
        })
    }

    /// An item that is wrong still becomes a job, so that it fails in its turn like any other.
    fn job(&self, number: u64, record: Record) -> Job<run_item> {
        let (problem, (tag, key)) = match self.examine(number, &record) {
            Ok(labels) => (None, labels),
            Err(problem) => (Some(problem), (None, None)),
        };
        let item = Item { number, line: record.line, bytes: ByteBuf::from(record.bytes), problem };
        let job = tag.into_iter().fold(run_item::job(item), Job::tag);
        key.into_iter().fold(job, Job::unique)
    }

    /// The item's tag and key.
    fn examine(
        &self,
        number: u64,
        record: &Record,
    ) -> Result<(Option<String>, Option<String>), String> {
        let bytes = &record.bytes[..];
        record.check_length()?;
        if self.is_text && bytes.contains(&0) {
            return Err("the line has a NUL byte; use `-0` if those end the items, or save the file as UTF-8".into());
        } else if self.is_text && !self.is_json && bytes.contains(&b'\r') {
            return Err(
                "the line has a carriage return in it; end lines with LF or CRLF, or use `-0`"
                    .into(),
            );
        }
        let json = self.is_json.then(|| parse_json(bytes)).transpose()?;
        let tag = self.tag.as_ref().map(|tag| {
            let text = json.map(json::text_of);
            let item = text.as_deref().map_or(bytes, str::as_bytes);
            tag.fill(&Values { item, json, number, slot: 0 })
                .map(|tag| tag.escape_ascii().to_string())
        });
        let key = self.key_prefix.as_ref().map(|prefix| {
            let number = if self.is_numbered { number } else { 0 };
            let item = json.map_or_else(|| bytes.escape_ascii().to_string(), json::canonical);
            format!("{prefix}{number} {item}")
        });
        Ok((tag.transpose()?, key))
    }
}

pub fn parse_json(bytes: &[u8]) -> Result<&RawValue, String> {
    serde_json::from_slice(bytes)
        .map_err(|cause| format!("the line is not JSON: {}", json::problem(&cause)))
}

pub struct Jobs {
    pub input: Input,
    /// The input, for messages.
    pub name: String,
    pub recipe: Recipe,
    pub yielded: u64,
}

impl Stream for Jobs {
    type Item = anyhow::Result<Job<run_item>>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let record = ready!(self.input.poll_next(context.waker()));
        let record = record.with_context(|| format!("cannot read {}", self.name)).transpose();
        self.yielded += u64::from(matches!(record, Some(Ok(_))));
        Poll::Ready(record.map(|record| Ok(self.recipe.job(self.yielded, record?))))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.input.total().map(|total| total.saturating_sub(self.yielded) as usize);
        (left.unwrap_or(0), left)
    }
}
