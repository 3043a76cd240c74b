//! A stored job on its way to a worker, and in it.

use std::cell::Cell;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::observe;
use crate::pool::{Group, Prepared};
use crate::queue::MOST_BYTES;
use crate::task::{ATTEMPT, Options, Registration, store_of_worker};
use crate::{Job, JobId, Task, TaskError};

/// Runs the stored jobs of a task that is [declared](crate::ServiceBuilder::declare) at run time.
///
/// The value travels to the worker with each job. A stored job supplies only the arguments.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use taskyard::{Handler, Job, Queue, Service, TaskError};
///
/// #[derive(Clone, Serialize, Deserialize)]
/// struct Multiply(u32);
///
/// impl Handler for Multiply {
///     fn run(self, args: &str) -> Result<String, TaskError> {
///         Ok((args.parse::<u32>()? * self.0).to_string())
///     }
/// }
///
/// taskyard::init();
/// let queue = Queue::open("memory:")?;
/// let _service = Service::builder(&queue).declare("triple", Multiply(3)).start()?;
/// let id = queue.enqueue(Job::raw("triple", "14"))?;
/// assert_eq!(queue.wait::<u32>(id)??, 42);
/// # anyhow::Ok(())
/// ```
pub trait Handler: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {
    /// Does the work, in a worker. The arguments and the result are JSON text.
    fn run(self, args: &str) -> Result<String, TaskError>;
}

thread_local! {
    static JOB_ID: Cell<Option<JobId>> = const { Cell::new(None) };
}

/// The id of the stored job that the calling task is running, or `None` if it is running no such job.
///
/// It is the same in every attempt, so it can serve as a key that makes an effect happen only once.
pub fn job_id() -> Option<JobId> {
    JOB_ID.get()
}

/// One attempt at a stored job: its id, the attempt's number and the arguments.
#[derive(Serialize, Deserialize)]
pub(super) struct Errand(pub JobId, pub u32, pub String);

/// Makes a pool's job of an errand.
pub(super) type Preparer = Box<dyn Fn(&Group, Errand, Options) -> Prepared + Send + Sync>;

/// For the task at this index of [`Registration::all`].
pub(super) fn linked(index: usize) -> Preparer {
    preparer(Linked(index))
}

pub(super) fn declared(task: String, handler: impl Handler) -> Preparer {
    preparer(Declared(task, handler))
}

fn preparer(handler: impl Handler) -> Preparer {
    Box::new(move |group, errand, options| {
        let mut job = Job { options, ..Job::new(StoredCall(handler.clone(), errand)) };
        group.shared().prepare(&mut job)
    })
}

#[derive(Clone, Serialize, Deserialize)]
struct Linked(usize);

impl Handler for Linked {
    fn run(self, args: &str) -> Result<String, TaskError> {
        let (_, task) = Registration::all()?[self.0];
        observe::in_worker(task.name(), || (task.stored.run)(args))
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Declared<H>(String, H);

impl<H: Handler> Handler for Declared<H> {
    fn run(self, args: &str) -> Result<String, TaskError> {
        let Self(task, handler) = self;
        let result = observe::in_worker(&task, || handler.run(args))?;
        serde_json::from_str::<IgnoredAny>(&result).map_err(|cause| {
            TaskError::from(cause).context("the job's result is not JSON").permanent()
        })?;
        Ok(result)
    }
}

/// It has no name, so no stored job can choose a handler.
#[derive(Serialize, Deserialize)]
struct StoredCall<H>(H, Errand);

impl<H: Handler> Task for StoredCall<H> {
    type Output = String;

    fn configure() -> Result<(), TaskError> {
        store_of_worker().ok_or("the worker was told of no store")?.adopt();
        Ok(())
    }

    fn run(self) -> Result<String, TaskError> {
        let Self(handler, Errand(id, attempt, args)) = self;
        JOB_ID.set(Some(id));
        ATTEMPT.set(attempt);
        let result = handler.run(&args)?;
        if result.len() as u64 > MOST_BYTES {
            let limit = bytesize::ByteSize(MOST_BYTES);
            return Err(
                TaskError::new(format_args!("the job's result is over {limit}")).permanent()
            );
        }
        Ok(result)
    }
}
