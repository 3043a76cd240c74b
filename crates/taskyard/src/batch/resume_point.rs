//! Where a source with a stable order can start again.

use std::path::Path;

use super::checkpoint::Checkpoint;
use crate::Error;

/// The place just before the first item that the last run did not finish.
///
/// A source that yields its items in the same order each time can start there, instead of having
/// each finished item read and skipped.
///
/// ```
/// # use taskyard::{Batch, Pool, ResumePoint, job};
/// # taskyard::init();
/// # let (pool, directory) = (Pool::new()?, tempfile::tempdir()?);
/// # let state = directory.path().join("state");
/// let point = ResumePoint::read(&state)?;
/// let rows = point.finished..1000;
/// let batch = Batch::new(&pool).checkpoint(&state).starting_at(point);
/// batch.run(rows.map(|row| job(row, |row| row * 2)), |_, _| Ok(()))?;
/// assert_eq!(ResumePoint::read(&state)?.finished, 1000);
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResumePoint {
    /// How many items come before it, all done. This is the index of the first unfinished item.
    pub finished: u64,
    /// The [unique key](crate::Job::unique) of the last of those, for a query such as `WHERE id > ?`.
    pub after: Option<String>,
}

impl ResumePoint {
    /// Reads the point from a checkpoint. If there is no such file, it is the start of the source.
    pub fn read(checkpoint: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Checkpoint::peek(checkpoint.as_ref())?.point.clone())
    }
}
