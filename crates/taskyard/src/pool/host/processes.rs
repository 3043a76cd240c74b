//! Workers as processes, seen from the parent.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;
use std::{io, mem};

use super::launch::KeeperProcess;
use super::protocol::{self, Notice, Order};
use super::{Host, StartError};
use crate::os::{self, BuildId, Pid, ProcessTable, Socket, TreeMeter};
use crate::pool::dispatch::Death;
use crate::pool::link::{Link, WorkerId};
use crate::pool::relay::Relay;
use crate::pool::settings::Settings;
use crate::pool::stderr::StderrPipe;
use crate::pool::transport::Channel;

/// Keeps the socket to the keeper from filling in both directions at once.
const MOST_STARTING: usize = 16;
/// How often to look whether the parent's stderr has caught up.
const CONGESTION_CHECK: Duration = Duration::from_millis(1);

pub struct Processes {
    settings: Arc<Settings>,
    relay: Arc<Relay>,
    /// `None` from a keeper's death until a worker is needed.
    keeper: Option<KeeperProcess>,
    is_keeper_stderr_open: bool,
    is_same_build: bool,
    alarm: Waker,
    alarms: Socket,
    workers: Vec<WorkerProcess>,
    meter: TreeMeter,
    /// Whether the keeper has yet to answer an order to suspend or resume.
    is_signalling: bool,
    /// Whether it has yet to answer an order to kill. Each makes it list every process, and a pile
    /// of them could fill the socket in both directions at once, so the next ones wait in `doomed`.
    is_killing: bool,
    doomed: Vec<WorkerId>,
    /// For the next `wait` to report.
    deaths: Vec<(WorkerId, Death)>,
}

struct WorkerProcess {
    link: Arc<Link>,
    /// `None` once the worker has closed it.
    bell: Option<Arc<Ringer>>,
    is_stderr_open: bool,
    pid: Option<Pid>,
}

struct Ringer(Socket);

impl Wake for Ringer {
    fn wake(self: Arc<Self>) {
        self.0.ring();
    }
}

#[derive(Clone, Copy)]
enum Source {
    Alarm,
    Bell(usize),
    Stderr(usize),
    KeeperStderr,
    Keeper,
}

impl Processes {
    pub fn new(settings: &Arc<Settings>, relay: &Arc<Relay>) -> Result<Self, String> {
        let (alarm, alarms) = Socket::pair().map_err(|cause| cause.to_string())?;
        let keeper = KeeperProcess::launch(settings, relay).inspect_err(|_| relay.flush())?;
        let is_same_build = keeper.build.is_some() && keeper.build == BuildId::own();
        if !is_same_build && settings.program.path.is_none() {
            return Err(REPLACED.into());
        }
        Ok(Self {
            settings: Arc::clone(settings),
            relay: Arc::clone(relay),
            keeper: Some(keeper),
            is_keeper_stderr_open: true,
            is_same_build,
            alarm: Arc::new(Ringer(alarm)).into(),
            alarms,
            workers: Vec::new(),
            meter: TreeMeter::default(),
            is_signalling: false,
            is_killing: false,
            doomed: Vec::new(),
            deaths: Vec::new(),
        })
    }

    fn keeper(&mut self) -> Result<&KeeperProcess, String> {
        let keeper = match self.keeper.take() {
            Some(keeper) => keeper,
            None => {
                self.is_keeper_stderr_open = true;
                KeeperProcess::launch(&self.settings, &self.relay)?
            }
        };
        if self.is_same_build && keeper.build != BuildId::own() {
            return Err(REPLACED.into());
        }
        Ok(self.keeper.insert(keeper))
    }

    /// If the keeper has died, `wait` is about to find that out.
    fn order(&self, order: &Order) {
        if let Some(keeper) = &self.keeper {
            let _dead = protocol::send(&keeper.socket, order, &[]);
        }
    }

    fn ready_sources(&self, limit: Option<Duration>) -> Vec<Source> {
        let is_congested = self.relay.is_congested();
        let mut sources = vec![(Source::Alarm, self.alarms.as_fd())];
        for (index, worker) in self.workers.iter().enumerate() {
            sources.extend(worker.bell.as_ref().map(|bell| (Source::Bell(index), bell.0.as_fd())));
            let stderr = worker.link.stderr.as_ref().filter(|_| worker.is_stderr_open && !is_congested);
            sources.extend(stderr.map(|pipe| (Source::Stderr(index), pipe.reader.as_fd())));
        }
        // The keeper is last, because its notices change the workers' indices.
        if let Some(keeper) = &self.keeper {
            let is_wanted = self.is_keeper_stderr_open && !is_congested;
            sources.extend(is_wanted.then(|| (Source::KeeperStderr, keeper.stderr.reader.as_fd())));
            sources.push((Source::Keeper, keeper.socket.as_fd()));
        }
        let limit = if is_congested { Some(limit.unwrap_or(Duration::MAX).min(CONGESTION_CHECK)) } else { limit };
        let (sources, descriptors): (Vec<_>, Vec<_>) = sources.into_iter().unzip();
        let ready = os::wait_readable(&descriptors, limit);
        sources.into_iter().zip(ready).filter_map(|(source, is_ready)| is_ready.then_some(source)).collect()
    }

    fn hear_keeper(&mut self) {
        let Some(keeper) = &self.keeper else { return };
        match protocol::receive::<Vec<Notice>>(&keeper.socket) {
            Ok((notices, _)) => notices.into_iter().for_each(|notice| self.note(notice)),
            Err(_) => self.bury_keeper(),
        }
    }

    fn note(&mut self, notice: Notice) {
        let (id, how) = match notice {
            Notice::Started(id, pid) => {
                let started = self.workers.iter_mut().filter(|worker| worker.link.id == id);
                return started.for_each(|worker| worker.pid = Some(pid));
            }
            Notice::NotStarted(id, cause) => (id, format!("could not be created ({cause})")),
            Notice::Ended(id, ending) => (id, ending.to_string()),
            Notice::Signalled => return self.is_signalling = false,
            Notice::Killed => {
                self.is_killing = false;
                return self.kill(&[]);
            }
        };
        self.workers.retain(|worker| worker.link.id != id);
        self.deaths.push((id, Death::Gone(how)));
    }

    /// On Linux the workers are dying with it, but what they started is not.
    fn bury_keeper(&mut self) {
        let Some(mut keeper) = self.keeper.take() else { return };
        (self.is_killing, self.doomed) = (false, Vec::new());
        let table = ProcessTable::read();
        for pid in self.workers.iter().filter_map(|worker| worker.pid) {
            os::kill_tree(pid, &table);
        }
        let how = format!("was lost with the pool's keeper process, which {}", keeper.kill());
        keeper.drain_stderr();
        self.deaths.extend(self.workers.drain(..).map(|worker| (worker.link.id, Death::Gone(how.clone()))));
    }
}

const REPLACED: &str = "this program's executable has been replaced since it started";

impl Host for Processes {
    fn alarm(&self) -> Waker {
        self.alarm.clone()
    }

    fn is_same_build(&self) -> bool {
        self.is_same_build
    }

    fn start(&mut self, id: WorkerId) -> Result<Arc<Link>, StartError> {
        if self.workers.iter().filter(|worker| worker.pid.is_none()).count() >= MOST_STARTING {
            return Err(StartError::Busy);
        }
        let keeper = self.keeper().map_err(|cause| StartError::Failed { cause, is_final: true })?;
        let channel = Arc::new(Channel::create()?);
        let (bell, their_bell) = Socket::pair()?;
        let (stderr, their_stderr) = os::draining_pipe()?;
        let memory = channel.bulk();
        match protocol::send(&keeper.socket, &Order::Start(id), &[memory.file().as_fd(), their_bell.as_fd(), their_stderr.as_fd()]) {
            // The keeper has died, and the next round replaces it.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Err(StartError::Busy),
            sent => sent?,
        }
        drop(memory);

        let bell = Arc::new(Ringer(bell));
        let stderr = Some(StderrPipe::new(stderr, Arc::clone(&self.relay)));
        let link = Arc::new(Link { id, channel, bell: Arc::clone(&bell).into(), stderr });
        self.workers.push(WorkerProcess { link: Arc::clone(&link), bell: Some(bell), is_stderr_open: true, pid: None });
        Ok(link)
    }

    fn kill(&mut self, workers: &[WorkerId]) {
        self.doomed.extend(workers);
        if !self.is_killing && !self.doomed.is_empty() {
            let doomed = mem::take(&mut self.doomed);
            self.order(&Order::Kill(doomed));
            self.is_killing = self.keeper.is_some();
        }
    }

    fn suspend(&mut self, is_suspended: bool) {
        self.order(&Order::Suspend(is_suspended));
        self.is_signalling = true;
        while self.is_signalling && self.keeper.is_some() {
            self.hear_keeper();
        }
    }

    fn measure(&mut self, workers: &[WorkerId]) -> Vec<(WorkerId, u64)> {
        let wanted = self.workers.iter().filter(|worker| workers.contains(&worker.link.id));
        wanted.filter_map(|worker| Some((worker.link.id, self.meter.of_tree(worker.pid?)))).collect()
    }

    fn wait(&mut self, limit: Option<Duration>, deaths: &mut Vec<(WorkerId, Death)>) {
        for source in self.ready_sources(limit) {
            match source {
                Source::Alarm => drop(self.alarms.take_rings()),
                Source::Bell(index) => drop(self.workers[index].bell.take_if(|bell| !bell.0.take_rings())),
                Source::Stderr(index) => self.workers[index].is_stderr_open = self.workers[index].link.drain_stderr(),
                Source::KeeperStderr => self.is_keeper_stderr_open = self.keeper.as_ref().is_some_and(KeeperProcess::drain_stderr),
                Source::Keeper => self.hear_keeper(),
            }
        }
        deaths.append(&mut self.deaths);
    }
}
