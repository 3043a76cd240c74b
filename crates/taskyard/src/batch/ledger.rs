//! Which items to skip, and when to save those that are done.

use slab::Slab;

use super::ResumePoint;
use super::checkpoint::{Checkpoint, Records};
use super::done::Done;
use super::identity::{self, Build, Identifier, ItemId};
use crate::os::{self, Nanos};
use crate::task::{Call, TaskError};
use crate::{Error, ErrorKind, codec};

/// Work that is worth a write of its own.
const WORTH_SAVING: Nanos = 200_000;
/// The longest that less work than that waits.
const PAUSE: Nanos = 10_000_000;
/// A slow hook stretches both, so that it takes a small part of the time; but no further than this.
const LONGEST_PAUSE: Nanos = 1_000_000_000;
const HOOK_SHARE: Nanos = 20;
const MOST_UNSAVED: usize = 1 << 16;

pub(super) type Hook<'a> = Box<dyn FnMut() -> Result<(), TaskError> + 'a>;

/// Stands for an item that has been pulled and is not done.
pub(super) struct Ticket(usize);

pub(super) enum Admission {
    Skip,
    Run(Ticket),
    /// The arguments cannot be written.
    Fail(Ticket, codec::Error),
}

pub(super) struct Ledger<'a> {
    checkpoint: Checkpoint,
    identifier: Identifier,
    done_before: Done,
    /// This program, once it has pulled a closure without a key.
    build: Option<Build>,
    /// The items that may yet be done, each with the point before it.
    open: Slab<(ItemId, ResumePoint)>,
    /// The point before the first item that will not be done in this run.
    given_up: Option<ResumePoint>,
    /// The point before the next item to be pulled.
    next: ResumePoint,
    unsaved: Records,
    unsaved_work: Nanos,
    before_save: Option<Hook<'a>>,
    /// What the hook's latest call makes it reasonable to wait.
    hook_pause: Nanos,
    /// Until then, a little work is not saved at once.
    pub pause_ends: Option<Nanos>,
    /// A save has begun and not ended. What it held may never have been flushed.
    is_broken: bool,
}

impl<'a> Ledger<'a> {
    pub fn new<C: Call>(
        checkpoint: Checkpoint,
        start: ResumePoint,
        before_save: Option<Hook<'a>>,
    ) -> Result<Self, Error> {
        Ok(Self {
            identifier: Identifier::new::<C>(&checkpoint.salt),
            // An item before the start will not come, so its record must not serve a later twin.
            done_before: checkpoint.load(start.finished)?,
            checkpoint,
            build: None,
            open: Slab::new(),
            given_up: None,
            next: start,
            unsaved: Records::default(),
            unsaved_work: 0,
            before_save,
            hook_pause: 0,
            pause_ends: None,
            is_broken: false,
        })
    }

    /// Takes the source's next item.
    #[inline]
    pub fn admit<C: Call>(&mut self, call: &C, key: Option<String>) -> Result<Admission, Error> {
        if C::ROUTE.is_closure && key.is_none() && self.build.is_none() {
            self.check_build()?;
        }
        let id = self.identifier.identify(call, key.as_deref());
        let after = ResumePoint { finished: self.next.finished + 1, after: key };
        let before = std::mem::replace(&mut self.next, after);
        Ok(match id {
            Ok(id) if self.done_before.take(id) => Admission::Skip,
            Ok(id) => Admission::Run(Ticket(self.open.insert((id, before)))),
            Err(cause) => Admission::Fail(Ticket(self.open.insert((0, before))), cause),
        })
    }

    /// A closure is known by its place in the executable, which means nothing in another.
    #[cold]
    fn check_build(&mut self) -> Result<(), Error> {
        const ADVICE: &str = "write the task with `#[task]`, or give each job a `unique` key";
        let own = identity::own_build().map_err(|cause| {
            self.checkpoint.refusal(format_args!(
                "cannot identify closures, because this program's file cannot be read ({cause}); {ADVICE}"
            ))
        })?;
        if self.checkpoint.build.is_some_and(|recorded| recorded != own) {
            return Err(self.checkpoint.refusal(format_args!(
                "records closures of another build of this program; finish with that build, or delete it to start again. \
                 For a checkpoint that outlasts a rebuild, {ADVICE}"
            )));
        }
        self.build = Some(own);
        Ok(())
    }

    /// Marks an item as done. Returns whether it is time to save.
    #[inline]
    pub fn finish(&mut self, Ticket(key): Ticket, took: Nanos) -> bool {
        let (id, before) = self.open.remove(key);
        self.unsaved.push(id, before.finished);
        self.unsaved_work = self.unsaved_work.saturating_add(took);
        self.pause_ends.is_none()
            || self.unsaved_work >= WORTH_SAVING.max(self.hook_pause)
            || self.unsaved.len() >= MOST_UNSAVED
    }

    pub fn give_up(&mut self, Ticket(key): Ticket) {
        let (_, before) = self.open.remove(key);
        if self.given_up.as_ref().is_none_or(|first| before.finished < first.finished) {
            self.given_up = Some(before);
        }
    }

    /// Saves what has waited for the pause to end, if it has.
    pub fn tick(&mut self, now: Nanos) -> Result<(), Error> {
        let has_ended = self.pause_ends.take_if(|end| *end <= now).is_some();
        if has_ended && self.unsaved.len() > 0 { self.save() } else { Ok(()) }
    }

    pub fn save(&mut self) -> Result<(), Error> {
        self.is_broken = true;
        if self.unsaved.len() > 0 {
            if let Some(hook) = &mut self.before_save {
                let began = os::now();
                hook().map_err(|cause| Error::new(ErrorKind::Callback, cause))?;
                self.hook_pause = ((os::now() - began) * HOOK_SHARE).min(LONGEST_PAUSE);
            }
            if let (Some(own), None) = (self.build, self.checkpoint.build) {
                self.checkpoint.set_build(own)?;
            }
            self.checkpoint.append(&mut self.unsaved)?;
            self.unsaved_work = 0;
            self.pause_ends.get_or_insert_with(|| os::now() + PAUSE.max(self.hook_pause));
        }
        let unfinished = self.open.iter().map(|(_, (_, before))| before).chain(&self.given_up);
        let first = unfinished.min_by_key(|point| point.finished);
        self.checkpoint.set_point(first.unwrap_or(&self.next))?;
        self.is_broken = false;
        Ok(())
    }

    /// The last save. A run that ends before its first item leaves the file as it was.
    pub fn close(mut self, has_pulled: bool) -> Result<(), Error> {
        if self.is_broken || !has_pulled {
            return Ok(());
        }
        self.save()?;
        self.checkpoint.sync()
    }

    pub fn has_hook(&self) -> bool {
        self.before_save.is_some()
    }
}
