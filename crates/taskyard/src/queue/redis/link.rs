//! Getting a call to the primary within a deadline, and at most once.

use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::{Cmd, Value};

use super::discovery::{Discovery, time_left};
use super::fault::Fault;
use super::scripts::{Effect, KEYS, Script};
use super::server::{Server, Standing};
use super::url::{Address, RedisUrl, Topology};

const MOST_IDLE: usize = 8;
/// A connection asks its server how it stands this often. That also finds one that was closed while
/// it lay idle, before a write is lost on it.
const STANDING_KEPT: Duration = Duration::from_millis(100);
/// A primary without a replica cannot tell that it has been deposed, so the sentinels are asked.
const LONE_PRIMARY_TRUSTED: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Link {
    pub url: RedisUrl,
    /// The full names of [`KEYS`].
    pub keys: [String; KEYS.len()],
    discovery: Discovery,
    idle: Mutex<Vec<Primary>>,
    /// Where a server in a plain `redis:` URL, being a cluster's node, has sent us.
    moved_to: Mutex<Option<Address>>,
}

struct Primary {
    server: Server,
    standing: Standing,
    found_at: Instant,
}

pub(super) struct Call {
    pub command: Cmd,
    script: Option<&'static Script>,
    /// Added to the URL's timeout, for a call that is large or that blocks.
    pub extra_time: Duration,
    /// Whether the call that gave this reply has to reach a replica.
    pub must_last: fn(&Value) -> bool,
}

impl Call {
    /// A command that only reads.
    pub fn plain(command: Cmd) -> Self {
        Self { command, script: None, extra_time: Duration::ZERO, must_last: |_| false }
    }

    pub fn arg(mut self, arg: impl redis::ToRedisArgs) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn lasting(self) -> Self {
        Self { must_last: |_| true, ..self }
    }

    pub fn effect(&self) -> Effect {
        self.script.map_or(Effect::Reads, |script| script.effect)
    }

    /// Gives a call with this much to send and to do the time for it.
    pub fn allow_for(&mut self, bytes: usize, jobs: usize) {
        self.extra_time += Duration::from_millis((bytes / 10_000 + jobs / 10) as u64 / 100 * 100);
    }
}

impl Link {
    pub fn new(url: RedisUrl) -> Self {
        let keys = KEYS.map(|name| format!("{{{}}}:{name}", url.prefix));
        let discovery = Discovery::new(&url);
        Self { url, keys, discovery, idle: Mutex::default(), moved_to: Mutex::default() }
    }

    /// A call of the script, which still needs its arguments.
    pub fn call(&self, script: &'static Script) -> Call {
        let mut command = Cmd::with_capacity(32, 1024);
        command.arg("EVALSHA").arg(&script.hash).arg(script.keys).arg(&self.keys[..script.keys]);
        Call { script: Some(script), ..Call::plain(command) }
    }

    /// How the primary stands now.
    pub fn standing(&self) -> Result<Standing, Fault> {
        self.persist(self.url.timeout, false, |primary, _, _| Ok(primary.standing))
    }

    pub fn send(&self, call: &Call) -> Result<Value, Fault> {
        let (time, reads) = (self.url.timeout + call.extra_time, call.effect() == Effect::Reads);
        self.persist(time, reads, |primary, is_asking, deadline| {
            let reply = primary.run(call, is_asking, deadline)?;
            if primary.standing.has_replica && !self.url.is_relaxed && (call.must_last)(&reply) {
                primary.await_replica(self.url.timeout / 2 + call.extra_time)?;
            }
            Ok(reply)
        })
    }

    /// Tries `act` on the primary until it is done or there is no time left. It is tried again only
    /// if it is known to have done nothing, or is `repeatable`.
    fn persist<T>(
        &self,
        time: Duration,
        mut repeatable: bool,
        act: impl Fn(&mut Primary, bool, Instant) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let deadline = Instant::now() + time;
        let (mut pause, mut redirection) = (Duration::ZERO, None);
        loop {
            let (node, is_asking) = match redirection.take() {
                Some((node, is_asking)) => (Some(node), is_asking),
                None => (None, false),
            };
            let result = self.primary(node, deadline).and_then(|mut primary| {
                let result = act(&mut primary, is_asking, deadline);
                match result {
                    Ok(_) | Err(Fault::OutOfMemory | Fault::NoStore) if !is_asking => {
                        self.keep(primary)
                    }
                    // The other connections lead to the same place.
                    _ => self.idle.lock().clear(),
                }
                result
            });
            let Err(fault) = result else { return result };
            match &fault {
                Fault::Moved(node) => {
                    *self.moved_to.lock() = Some(node.clone());
                    redirection = Some((node.clone(), false));
                }
                Fault::Ask(node) => redirection = Some((node.clone(), true)),
                Fault::Unsettled(_) => *self.moved_to.lock() = None,
                // Another server may be about to take over.
                Fault::Unreachable(_)
                    if self.moved_to.lock().take().is_some()
                        || self.url.topology != Topology::Single => {}
                Fault::Unknown(_) if repeatable => repeatable = false,
                _ => return Err(fault),
            }
            if Instant::now() + pause >= deadline {
                return Err(fault);
            }
            thread::sleep(pause);
            pause = (pause * 2).clamp(Duration::from_millis(2), LONGEST_PAUSE);
        }
    }

    fn primary(&self, node: Option<Address>, deadline: Instant) -> Result<Primary, Fault> {
        let idle = if node.is_none() { self.idle.lock().pop() } else { None };
        if let Some(mut primary) = idle {
            if self.is_still_primary(&mut primary, deadline) {
                return Ok(primary);
            }
            self.idle.lock().clear();
        }
        let is_single = self.url.topology == Topology::Single;
        let node = node.or_else(|| self.moved_to.lock().clone().filter(|_| is_single));
        let (server, standing) =
            self.discovery.connect(&self.url, &self.keys[0], node.as_ref(), deadline)?;
        Ok(Primary { server, standing, found_at: Instant::now() })
    }

    fn is_still_primary(&self, primary: &mut Primary, deadline: Instant) -> bool {
        if primary.standing.asked_at.elapsed() < STANDING_KEPT {
            return true;
        }
        // Half, to leave time for a new connection if this one has been dropped without a word.
        let Ok(Some(standing)) = primary.server.standing(time_left(deadline) / 2) else {
            return false;
        };
        let had_replica = std::mem::replace(&mut primary.standing, standing).has_replica;
        standing.has_replica
            || !matches!(self.url.topology, Topology::Sentinel(_))
            || (!had_replica && primary.found_at.elapsed() < LONE_PRIMARY_TRUSTED)
    }

    fn keep(&self, primary: Primary) {
        let mut idle = self.idle.lock();
        if idle.len() < MOST_IDLE {
            idle.push(primary);
        }
    }
}

impl Primary {
    fn run(&mut self, call: &Call, is_asking: bool, deadline: Instant) -> Result<Value, Fault> {
        let send = |server: &mut Server| {
            if is_asking {
                server.inquire::<()>(&["ASKING"], time_left(deadline))?;
            }
            server.ask(&call.command, time_left(deadline)).map_err(Fault::in_calling)
        };
        let mut reply = send(&mut self.server);
        if let (Err(Fault::NoScript), Some(script)) = (&reply, call.script) {
            self.server.inquire::<()>(&["SCRIPT", "LOAD", &script.source], time_left(deadline))?;
            reply = send(&mut self.server);
        }
        if let Err(Fault::Moved(node) | Fault::Ask(node)) = &mut reply
            && node.host.is_empty()
        {
            node.host.clone_from(&self.server.address.host);
        }
        reply
    }

    fn await_replica(&mut self, limit: Duration) -> Result<(), Fault> {
        let mut wait = redis::cmd("WAIT");
        wait.arg(1).arg(limit.as_millis() as u64);
        // The server looks at its timers ten times a second.
        let cause = match self.server.ask(&wait, limit + Duration::from_millis(500)) {
            Ok(1u32..) => return Ok(()),
            Ok(0) => format!("within {}", humantime::format_duration(limit)),
            Err(cause) => format!("({cause})"),
        };
        Err(Fault::Unknown(format!(
            "the primary took the write, but no replica confirmed it {cause}"
        )))
    }
}
