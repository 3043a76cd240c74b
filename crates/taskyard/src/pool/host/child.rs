//! What `init` does in a process that a pool has started: become the keeper or a worker.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::{process, thread};

use super::keeper::{Keeper, Method};
use super::protocol::{self, Hello, ROLE, Setup, VERSION};
use crate::os::{self, BuildId, Pid, Socket, Standard};
use crate::pool::transport::Channel;
use crate::pool::worker::{self, Bell, Outbox, OwnProcess, Terms};

/// Returns unless this process was started by a pool.
pub fn take_role(is_test: bool) {
    let build = BuildId::own();
    let Some(mark) = os::take_variable(ROLE) else { return };
    let Some((role, Ok(parent))) = mark.split_once(' ').map(|(role, parent)| (role, parent.parse::<Pid>())) else { return };
    // A program that was started by code before `init` has inherited the mark.
    if parent != 0 && parent != os::parent_pid() && os::process_exists(parent) {
        return;
    }
    os::outlast_termination();
    worker::watch_panics();
    let Err(cause) = os::take_stdin().map(Socket::from).and_then(|socket| match role {
        "keeper" => become_keeper(socket, build, is_test),
        _ => become_worker(socket, build, parent),
    });
    fail(&cause)
}

fn become_keeper(parent: Socket, build: Option<BuildId>, is_test: bool) -> io::Result<Infallible> {
    os::set_process_name(c"taskyard-keeper");
    protocol::send(&parent, &Hello { version: VERSION.into(), build }, &[])?;
    let [setup_file, stdout] = protocol::exactly(protocol::receive::<()>(&parent)?.1)?;
    let setup_file = File::from(setup_file);
    let setup = Setup::read(&setup_file)?;
    adopt_stdout(stdout)?;

    let can_fork = os::can_fork(&[parent.as_fd(), setup_file.as_fd()], &setup.inherited);
    let method = Some(setup_file).filter(|_| !can_fork).map_or(Method::Fork, |setup| Method::Exec { setup, is_test });
    let keeper_pid = process::id();
    // Workers are forks of this thread, so each starts with untouched thread-locals and a main-sized
    // stack without having to create a thread.
    on_new_thread(move || {
        let [memory, bell, stderr] = Keeper::new(parent, method, setup.terms.is_fenced)?.run();
        os::redirect(Standard::Error, stderr)?;
        detach(keeper_pid)?;
        work(memory, bell, setup.terms, Some(1))
    })
}

fn become_worker(keeper: Socket, build: Option<BuildId>, keeper_pid: Pid) -> io::Result<Infallible> {
    os::set_process_name(c"taskyard-worker");
    detach(keeper_pid)?;
    let [setup, stdout, memory, bell] = protocol::exactly(protocol::receive::<()>(&keeper)?.1)?;
    drop(keeper);
    let setup = Setup::read(&setup.into())?;
    if setup.build != build {
        return Err(io::Error::other("the executable has been replaced since the pool started"));
    }
    adopt_stdout(stdout)?;
    on_new_thread(move || work(memory, bell, setup.terms, os::thread_count()))
}

fn adopt_stdout(stdout: OwnedFd) -> io::Result<()> {
    let _closed = io::stdout().flush();
    os::redirect(Standard::Output, stdout)
}

/// Makes this worker the root of a tree that can be found and killed, and ties it to the keeper.
fn detach(keeper: Pid) -> io::Result<()> {
    // This fails only if code before `init` has done it already.
    let _leader = os::lead_session();
    os::adopt_orphans()?;
    os::outlast_termination();
    os::die_with_parent()?;
    if os::parent_pid() == keeper { Ok(()) } else { Err(io::Error::other("the pool's keeper has ended")) }
}

fn work(memory: OwnedFd, bell: OwnedFd, terms: Terms, threads: Option<u64>) -> io::Result<Infallible> {
    let outbox = Outbox::new(Arc::new(Channel::open(memory.into())?), Socket::from(bell));
    let terms = Arc::new(terms);
    worker::serve(&outbox, &terms, OwnProcess::new(&outbox, &terms, threads));
    process::exit(0)
}

/// The process ends from within `body`: after a fork there is no other thread to do it.
fn on_new_thread(body: impl FnOnce() -> io::Result<Infallible> + Send + 'static) -> io::Result<Infallible> {
    struct ExitOnPanic;
    impl Drop for ExitOnPanic {
        fn drop(&mut self) {
            process::exit(101);
        }
    }
    let thread = thread::Builder::new().name("taskyard-worker".into()).stack_size(os::main_stack_size()).spawn(|| {
        let _exit = ExitOnPanic;
        let Err(cause) = body();
        fail(&cause)
    })?;
    thread.join().map_err(|_| io::Error::other("the worker's thread panicked"))
}

fn fail(cause: &io::Error) -> ! {
    let _closed = writeln!(io::stderr(), "taskyard: cannot become a worker: {cause}");
    process::exit(1)
}

impl Bell for Socket {
    fn ring(&self) {
        self.ring();
    }

    fn wait(&self) -> bool {
        self.take_rings()
    }
}
