//! Starting a keeper, and the handshake with it.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;
use std::{env, io, path};

use humantime::format_duration;

use super::entry::{self, TestWorker};
use super::protocol::{self, Hello, ROLE, Setup, VERSION};
use crate::os::{self, BuildId, Ending, ProcessTable, Socket};
use crate::pool::Output;
use crate::pool::relay::Relay;
use crate::pool::settings::{Program, Settings};
use crate::pool::stderr::StderrPipe;

/// The parent's hold on a keeper. Dropping it ends the keeper and all its workers.
pub struct KeeperProcess {
    /// Declared first: closing it is what tells the keeper to end.
    pub socket: Socket,
    process: Reaped,
    pub stderr: StderrPipe,
    pub build: Option<BuildId>,
}

struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        let _reaped_by_the_program = self.0.wait();
    }
}

impl KeeperProcess {
    pub fn launch(settings: &Settings, relay: &Arc<Relay>) -> Result<Self, String> {
        let program = &settings.program;
        let name = program.path.as_ref().map_or("this program".into(), |path| format!("`{}`", path.display()));
        let mut keeper = Self::spawn(program, relay).map_err(|cause| match &program.directory {
            Some(directory) if !directory.is_dir() => format!("there is no directory `{}`", directory.display()),
            _ if cause.kind() == io::ErrorKind::Other => cause.to_string(),
            _ => format!("cannot run {name}: {cause}"),
        })?;
        keeper.shake_hands(settings).map_err(|problem| {
            keeper.kill();
            keeper.drain_stderr();
            match keeper.stderr.tail(0).trim() {
                "" => format!("{name} {problem}"),
                said => format!("{name} {problem}; its stderr ends: {said}"),
            }
        })?;
        Ok(keeper)
    }

    fn spawn(program: &Program, relay: &Arc<Relay>) -> io::Result<Self> {
        let (socket, their_socket) = Socket::pair()?;
        let (stderr, their_stderr) = os::draining_pipe()?;
        // In a group of its own, it is spared the Ctrl+C that the parent gets.
        let process = command(program)?.stdin(OwnedFd::from(their_socket)).stderr(their_stderr).process_group(0).spawn()?;
        Ok(Self { socket, process: Reaped(process), stderr: StderrPipe::new(stderr, Arc::clone(relay)), build: None })
    }

    /// The error completes a sentence about the program.
    fn shake_hands(&mut self, settings: &Settings) -> Result<(), String> {
        const ADVICE: &str = "`taskyard::init()`, which should come first in `main`";
        let deadline = os::now() + os::nanos(settings.start_timeout);
        let mut sources = vec![self.socket.as_fd(), self.stderr.reader.as_fd()];
        while !os::wait_readable(&sources, Some(Duration::from_nanos(deadline.saturating_sub(os::now()))))[0] {
            if os::now() >= deadline {
                return Err(format!("did not reach {ADVICE}, within {}", format_duration(settings.start_timeout)));
            }
            if !self.drain_stderr() {
                sources.truncate(1);
            }
        }
        let Ok((hello, _)) = protocol::receive::<Hello>(&self.socket) else {
            return Err(format!("{} before it reached {ADVICE}", self.kill()));
        };
        if hello.version != VERSION {
            return Err(format!("uses taskyard {}, but this program uses {VERSION}", hello.version));
        }
        self.build = hello.build;
        self.send_setup(settings).map_err(|cause| format!("could not be set up: {cause}"))
    }

    fn send_setup(&self, settings: &Settings) -> io::Result<()> {
        let setup = Setup { terms: settings.terms.clone(), build: self.build, inherited: os::inheritable_descriptors() };
        protocol::send(&self.socket, &(), &[setup.write()?.as_fd(), stdout(&settings.program)?.as_fd()])
    }

    /// False once nothing more can come.
    pub fn drain_stderr(&self) -> bool {
        self.stderr.drain(&AtomicU64::new(0))
    }

    /// Returns how it ended, which it may have done before.
    pub fn kill(&mut self) -> String {
        let process = &mut self.process.0;
        if let Ok(None) = process.try_wait() {
            os::kill_tree(process.id(), &ProcessTable::read());
        }
        process.wait().map_or("ended".into(), |status| Ending::from(status).to_string())
    }
}

fn command(program: &Program) -> io::Result<Command> {
    let test_arguments = TestWorker::arguments().filter(|_| program.path.is_none());
    let mut command = match &program.path {
        // A bare name is looked up in PATH. Any other is relative to this process's directory.
        Some(path) if path.components().count() > 1 => Command::new(path::absolute(path)?),
        Some(name) => Command::new(name),
        None if entry::is_initialised() || test_arguments.is_some() => os::own_command()?,
        None => {
            return Err(io::Error::other(
                "call `taskyard::init()` first in `main`, or write `taskyard::test_worker!();` once in a test binary",
            ));
        }
    };
    match (test_arguments, &program.args) {
        (Some(arguments), _) => command.args(arguments),
        (None, Some(arguments)) => command.args(arguments),
        (None, None) => command.args(env::args_os().skip(1).filter(|_| program.path.is_none())),
    };
    // The test harness prints before it reaches taskyard. The real stdout follows with the setup.
    command.stdout(if test_arguments.is_some() { Stdio::null() } else { stdout(program)?.into() });
    if let Some(directory) = &program.directory {
        command.current_dir(directory);
    }
    // Another program may be a wrapper that runs the real one as its child.
    let parent = if program.path.is_some() { 0 } else { process::id() };
    command.envs(program.env.iter().cloned()).env(ROLE, format!("keeper {parent}"));
    Ok(command)
}

fn stdout(program: &Program) -> io::Result<OwnedFd> {
    match &program.stdout {
        Output::Inherit => io::stdout().as_fd().try_clone_to_owned(),
        Output::Discard => File::options().write(true).open("/dev/null").map(Into::into),
        Output::File(file) => file.as_fd().try_clone_to_owned(),
    }
}
