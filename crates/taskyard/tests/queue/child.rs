//! Services and producers in processes of their own, which tests can signal.

use std::process::{self, Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use taskyard::{Queue, Service};

use crate::support::*;

const ORDERS: &str = "QUEUE_TEST_ORDERS";
pub const LEASE: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub enum Role {
    /// Runs a service until a signal. Its context is its process id.
    Serve {
        shutdown_timeout: Duration,
    },
    ProduceChaos {
        seed: u64,
    },
    FillDisk,
    UseDefaults,
}

/// Where the children enter. As a test, it checks that one can be started and stopped.
#[test]
fn a_child_process_plays_its_role() {
    let Ok(orders) = env::var(ORDERS) else {
        let yard = Yard::new();
        let mut service = Child::service(&yard);
        service.signal(Signal::TERM);
        return assert!(service.wait().success());
    };
    let (role, url, journal): (Role, String, Journal) = serde_json::from_str(&orders).unwrap();
    let open = || Queue::open(&url).unwrap();
    match role {
        Role::Serve { shutdown_timeout } => {
            let builder = Service::builder(&open()).concurrency(2).lease(LEASE).backoff(MOMENT);
            let builder = builder.shutdown_timeout(shutdown_timeout).context(process::id());
            // In chaos a frozen process may hold the store past the deadline, which is no surprise.
            if builder.start().unwrap().run_until_signal().is_err() {
                process::exit(1);
            }
        }
        Role::ProduceChaos { seed } => crate::chaos::produce(&open(), &journal, seed),
        Role::FillDisk => crate::files::fill_disk(&open(), &journal),
        Role::UseDefaults => crate::declaring::use_defaults(&journal),
    }
}

/// It is killed when this is dropped.
pub struct Child(pub process::Child);

impl Child {
    pub fn start(yard: &Yard, role: Role) -> Self {
        Self::start_after(":", yard, role)
    }

    /// `setup` is a shell command that changes the child's limits or signals.
    pub fn start_after(setup: &str, yard: &Yard, role: Role) -> Self {
        let mut command = Command::new("sh");
        command
            .args(["-c", &format!("{setup}; exec \"$@\""), "sh"])
            .arg(env::current_exe().unwrap());
        command.args(["child::a_child_process_plays_its_role", "--exact", "--nocapture"]);
        command.env(ORDERS, serde_json::to_string(&(role, &yard.url, &yard.journal)).unwrap());
        command.env("TMPDIR", yard.path("")).current_dir(yard.path(""));
        Self(command.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap())
    }

    /// Returns once it has died or is ready for signals.
    pub fn service(yard: &Yard) -> Self {
        Self::service_with(yard, PATIENCE)
    }

    pub fn service_with(yard: &Yard, shutdown_timeout: Duration) -> Self {
        let mut child = Self::start(yard, Role::Serve { shutdown_timeout });
        await_that("the service catches SIGTERM", || {
            let caught = status_field(child.pid(), "SigCgt:")
                .and_then(|it| u64::from_str_radix(&it, 16).ok());
            child.has_ended()
                || caught.is_some_and(|mask| mask >> (Signal::TERM.as_raw() - 1) & 1 == 1)
        });
        child
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn signal(&self, signal: Signal) {
        send(signal, self.pid());
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        await_that("the child has ended", || self.has_ended());
        self.0.wait().unwrap()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

pub fn send(signal: Signal, pid: u32) {
    let _has_ended = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

fn status_field(pid: u32, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()))
}

pub fn is_alive(pid: u32) -> bool {
    status_field(pid, "State:").is_some_and(|state| !state.starts_with(['Z', 'X']))
}

/// Parents come before their children.
pub fn descendants(pid: u32) -> Vec<u32> {
    let all =
        fs::read_dir("/proc").unwrap().filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
    let children = all.filter(|&other| status_field(other, "PPid:") == Some(pid.to_string()));
    children.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

/// Whether every thread of the process has stopped.
pub fn is_frozen(pid: u32) -> bool {
    let mut threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    threads.all(|it| {
        fs::read_to_string(it.unwrap().path().join("status"))
            .is_ok_and(|it| it.contains("(stopped)"))
    })
}
