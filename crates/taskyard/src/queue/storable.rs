//! From a caller's job to one that a store takes.

use std::borrow::Cow;
use std::time::Duration;

use serde::de::IgnoredAny;

use super::store::NewJob;
use crate::task::{Registration, Start, Storage, json};
use crate::{Error, ErrorKind, Job, NamedTask};

const LONGEST_NAME: usize = 255;
const LONGEST_KEY: usize = 64 << 10;

/// A call that can be stored: a [`NamedTask`] or a [`RawCall`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored, because only a named task outlives this build of the program",
    label = "not a named task",
    note = "write a function with `#[taskyard::task]` or `#[taskyard::background]`, and enqueue `name::job(arguments)`"
)]
pub trait Storable: Sized {
    // This names a private type, which seals the trait.
    #[doc(hidden)]
    fn store(self) -> Result<Encoded, Error>;
}

pub struct Encoded {
    task: Cow<'static, str>,
    args: String,
    storage: &'static Storage,
}

#[diagnostic::do_not_recommend]
impl<T: NamedTask> Storable for T {
    #[inline]
    fn store(self) -> Result<Encoded, Error> {
        Registration::all().map_err(|clash| Error::new(ErrorKind::Config, clash))?;
        let args = json::encode(&self).map_err(|cause| unstorable(T::NAME, cause))?;
        Ok(Encoded { task: T::NAME.into(), args, storage: &T::STORAGE })
    }
}

/// A call of a task that this program need not know. [`Job::raw`] makes one.
#[derive(Clone, Debug)]
pub struct RawCall {
    /// The task's name.
    pub task: String,
    /// The arguments, as JSON text.
    pub args: String,
}

impl Job<RawCall> {
    /// A job for a queue, of the task with this name. `args` is JSON text, which is stored as it is:
    /// for a function, an object with a member for each argument.
    pub fn raw(task: impl Into<String>, args: impl Into<String>) -> Self {
        Self::plain(RawCall { task: task.into(), args: args.into() })
    }
}

#[diagnostic::do_not_recommend]
impl Storable for RawCall {
    fn store(self) -> Result<Encoded, Error> {
        let Self { task, args } = self;
        check_name("task", &task).map_err(|problem| Error::new(ErrorKind::InvalidJob, problem))?;
        serde_json::from_str::<IgnoredAny>(&args)
            .map_err(|cause| unstorable(&task, format!("its arguments are not JSON: {cause}")))?;
        let storage = Storage::of_task(&task);
        Ok(Encoded { task: task.into(), args, storage })
    }
}

#[cold]
fn unstorable(task: &str, problem: String) -> Error {
    Error::new(ErrorKind::InvalidJob, format_args!("cannot store a job of `{task}`: {problem}"))
}

/// For the name of a queue or a task.
pub(crate) fn check_name(of: &str, name: &str) -> Result<(), String> {
    match name.len() {
        0 => Err(format!("the name of a {of} cannot be empty")),
        1..=LONGEST_NAME => Ok(()),
        _ => Err(format!("the name of a {of} has at most {LONGEST_NAME} bytes")),
    }
}

impl NewJob {
    #[inline]
    pub fn of<C: Storable>(job: Job<C>) -> Result<Self, Error> {
        let Job { call, options, tag, unique, placement } = job;
        let Encoded { task, args, storage } = call.store()?;
        let placement = placement.map(|placement| *placement).unwrap_or_default();
        let start = placement.start.unwrap_or(Start::After(storage.delay.unwrap_or_default()));
        let (queue, priority) = (placement.queue, placement.priority);
        let job = Self { task, args, queue, priority, storage, start, tag, unique, options };
        job.check().map_err(|problem| unstorable(&job.task, problem))?;
        Ok(job)
    }

    fn check(&self) -> Result<(), String> {
        self.queue.as_ref().map_or(Ok(()), |queue| check_name("queue", queue))?;
        if [&self.tag, &self.unique].into_iter().flatten().any(|key| key.len() > LONGEST_KEY) {
            return Err(format!("a tag or a unique key has at most {LONGEST_KEY} bytes"));
        }
        match self.options.timeout {
            Some(Duration::ZERO) => Err("its `timeout` must be more than zero".into()),
            _ => Ok(()),
        }
    }
}
