//! The keeper: the process that starts a pool's workers, kills them, and cleans up after them.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::process::{self, Stdio};
use std::time::Duration;
use std::{env, io};

use super::protocol::{self, Notice, Order, ROLE};
use crate::os::{self, ChildExits, Ending, Nanos, Pid, ProcessTable, Socket};
use crate::pool::link::WorkerId;
use crate::pool::transport::Channel;

/// Looking for what dead workers have left behind means listing every process. After a kill that is
/// done at once; after other deaths, at most this often.
const SWEEP_INTERVAL: Nanos = 50_000_000;
/// How long a death goes unreported while the worker's descendants refuse to die.
const LONGEST_SWEEP: Nanos = 1_000_000_000;

/// A sleep does not count a suspend of the machine, so the fence is looked at this often regardless.
const FENCE_CHECK: Nanos = 250_000_000;
/// Nothing announces that a deadline which has passed is moved on.
const LAPSED_FENCE_CHECK: Nanos = 20_000_000;

const NOTICE_DELAY: Nanos = 1_000_000;

pub enum Method {
    Fork,
    Exec { setup: File, is_test: bool },
}

/// A worker's shared memory, bell and stderr.
pub type Ends = [OwnedFd; 3];

struct Worker {
    id: WorkerId,
    pid: Pid,
    is_killed: bool,
    /// For its fence, if the pool has one.
    channel: Option<Channel>,
}

pub struct Keeper {
    parent: Socket,
    method: Method,
    is_fenced: bool,
    exits: ChildExits,
    workers: Vec<Worker>,
    /// Children that code before `init` started. They end with the keeper.
    spared: Vec<Pid>,
    /// Deaths that are reported when the sweep is over.
    unreported: Vec<(WorkerId, Ending)>,
    sweep_at: Option<Nanos>,
    sweep_began: Option<Nanos>,
    next_free_sweep: Nanos,
    notices: Vec<Notice>,
    flush_at: Option<Nanos>,
    last_death: Nanos,
}

impl Keeper {
    pub fn new(parent: Socket, method: Method, is_fenced: bool) -> io::Result<Self> {
        os::adopt_orphans()?;
        let spared = if os::has_children() { ProcessTable::read().children(process::id()).collect() } else { Vec::new() };
        Ok(Self {
            parent,
            method,
            is_fenced,
            exits: ChildExits::watch()?,
            workers: Vec::new(),
            spared,
            unreported: Vec::new(),
            sweep_at: None,
            sweep_began: None,
            next_free_sweep: 0, notices: Vec::new(), flush_at: None, last_death: 0,
        })
    }

    /// Returns only in a forked worker.
    pub fn run(mut self) -> Ends {
        loop {
            if self.flush_at.is_some_and(|at| at <= os::now()) {
                self.flush_notices();
            }
            let timers = [self.sweep_at, self.flush_at].into_iter().flatten().map(|at| at.saturating_sub(os::now()));
            let limit = timers.chain(self.enforce_fence()).min().map(Duration::from_nanos);
            let ready = os::wait_readable(&[self.parent.as_fd(), self.exits.socket().as_fd()], limit);
            if ready[1] {
                self.exits.socket().take_rings();
                self.reap();
            }
            if self.sweep_at.is_some_and(|at| at <= os::now()) {
                self.sweep();
            }
            if ready[0] {
                // A fork takes long enough to be worth telling of deaths first.
                if self.flush_at.is_some_and(|at| at <= os::now()) {
 continue;
 }
 match protocol::receive(&self.parent) {
                    Ok((Order::Start(id), descriptors)) => {
                        if let Some(ends) = self.start(id, descriptors) {
                            return ends;
                        }
                    }
                    Ok((Order::Kill(ids), _)) => {
                        self.kill(&ids);
                        self.tell(Notice::Killed);
                    }
                    Ok((Order::Suspend(is_suspended), _)) => self.suspend(is_suspended),
                    Err(_) => self.end(),
                }
            }
        }
    }

    /// If the parent has died, the next `receive` finds that out.
    fn flush_notices(&mut self) {
        let _dead = protocol::send(&self.parent, &self.notices, &[]);
        self.notices.clear();
        self.flush_at = None;
    }

    fn tell(&mut self, notice: Notice) {
        // Each message wakes the parent. While workers die in quick succession, the news of a start
        // can go with that of the next death.
        let now = os::now();
        let may_wait = matches!(notice, Notice::Started(..)) && now < self.last_death + NOTICE_DELAY;
        self.notices.push(notice);
        self.flush_at = Some(if may_wait { self.flush_at.unwrap_or(now + NOTICE_DELAY) } else { now });
    }

    /// Returns `Some` in a forked worker.
    fn start(&mut self, id: WorkerId, descriptors: Vec<OwnedFd>) -> Option<Ends> {
        self.try_start(id, descriptors).unwrap_or_else(|cause| {
            self.tell(Notice::NotStarted(id, cause.to_string()));
            None
        })
    }

    fn try_start(&mut self, id: WorkerId, descriptors: Vec<OwnedFd>) -> io::Result<Option<Ends>> {
        let ends: Ends = protocol::exactly(descriptors)?;
        let channel = self.is_fenced.then(|| Channel::open(ends[0].try_clone()?.into())).transpose()?;
        let pid = match &self.method {
            // SAFETY: the only other thread is waiting for this one to end.
            Method::Fork => match unsafe { os::fork() }? {
                Some(pid) => pid,
                None => return Ok(Some(ends)),
            },
            Method::Exec { setup, is_test } => exec(ends, setup, *is_test)?,
        };
        self.workers.push(Worker { id, pid, is_killed: false, channel });
        self.tell(Notice::Started(id, pid));
        Ok(None)
    }

    /// Kills fenced jobs that are overdue, and returns how soon to look again.
    fn enforce_fence(&mut self) -> Option<Nanos> {
        let fences = || self.workers.iter().filter_map(|worker| Some((worker.id, &worker.channel.as_ref()?.gauges().fence)));
        let time_left = fences().map(|(_, fence)| fence.time_left().unwrap_or(LAPSED_FENCE_CHECK)).min()?;
        let overdue: Vec<_> = fences().filter(|(_, fence)| fence.catch_overdue()).map(|(id, _)| id).collect();
        if !overdue.is_empty() {
            self.kill(&overdue);
        }
        Some(time_left.min(FENCE_CHECK))
    }

    fn kill(&mut self, ids: &[WorkerId]) {
        let table = ProcessTable::read();
        for worker in self.workers.iter_mut().filter(|worker| ids.contains(&worker.id)) {
            worker.is_killed = true;
            os::kill_tree(worker.pid, &table);
        }
    }

    fn suspend(&mut self, is_suspended: bool) {
        self.workers.iter().for_each(|worker| os::set_stopped(worker.pid, is_suspended));
        for pid in ProcessTable::read().descendants(process::id()) {
            os::set_stopped(pid, is_suspended);
        }
        self.tell(Notice::Signalled);
    }

    fn reap(&mut self) {
        let now = os::now();
        while let Some((pid, ending)) = os::reap() {
            self.spared.retain(|&spared| spared != pid);
            let Some(index) = self.workers.iter().position(|worker| worker.pid == pid) else { continue };
            let worker = self.workers.swap_remove(index);
            os::kill_group(pid);
            self.last_death = now;
            if worker.is_killed || now >= self.next_free_sweep {
                self.unreported.push((worker.id, ending));
            } else {
                self.tell(Notice::Ended(worker.id, ending));
                self.sweep_at.get_or_insert(self.next_free_sweep);
            }
        }
        if !self.unreported.is_empty() || self.sweep_began.is_some() {
            self.sweep_at = Some(now);
        }
    }

    /// Kills the children that are not workers. A worker adopts its own orphans, so these can only
    /// be from one that has died. Their deaths bring the next sweep, until none is left.
    fn sweep(&mut self) {
        let (now, table) = (os::now(), ProcessTable::read());
        let is_stray = |pid: &Pid| !self.spared.contains(pid) && self.workers.iter().all(|worker| worker.pid != *pid);
        let strays = table.children(process::id()).filter(is_stray).inspect(|&pid| os::kill_tree(pid, &table)).count();
        let give_up_at = *self.sweep_began.get_or_insert(now) + LONGEST_SWEEP;
        if strays > 0 && now < give_up_at {
            self.sweep_at = Some(give_up_at);
            return;
        }
        self.next_free_sweep = now + SWEEP_INTERVAL.max((os::now() - now) * 50);
        (self.sweep_at, self.sweep_began) = (None, None);
        for (id, ending) in std::mem::take(&mut self.unreported) {
            self.tell(Notice::Ended(id, ending));
        }
    }

    /// The parent has closed its end, on purpose or by dying.
    fn end(&mut self) -> ! {
        let give_up_at = os::now() + LONGEST_SWEEP;
        while os::has_children() && os::now() < give_up_at {
            let table = ProcessTable::read();
            table.children(process::id()).for_each(|pid| os::kill_tree(pid, &table));
            if os::wait_readable(&[self.exits.socket().as_fd()], Some(Duration::from_millis(10)))[0] {
                self.exits.socket().take_rings();
            }
            while os::reap().is_some() {}
        }
        process::exit(0)
    }
}

fn exec([memory, bell, stderr]: Ends, setup: &File, is_test: bool) -> io::Result<Pid> {
    let (socket, their_socket) = Socket::pair()?;
    let mut command = os::own_command()?;
    command.args(env::args_os().skip(1)).env(ROLE, format!("worker {}", process::id()));
    command.stdin(OwnedFd::from(their_socket)).stderr(stderr);
    command.stdout(if is_test { Stdio::null() } else { Stdio::inherit() });
    protocol::send(&socket, &(), &[setup.as_fd(), io::stdout().as_fd(), memory.as_fd(), bell.as_fd()])?;
    Ok(command.spawn()?.id())
}
