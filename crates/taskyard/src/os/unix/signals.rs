//! Signal handlers.
//!
//! These use `sigaction` directly. A forked worker inherits the keeper's memory, so a registry of
//! handlers, such as the one tokio uses, would look to its jobs as if it were already installed.
#![allow(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::{io, mem, ptr, thread};

use libc::{c_int, c_void, siginfo_t};

use super::Socket;
use crate::os::interrupts;

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// Installs `handler`, which must be async-signal-safe, and returns the action it replaces.
fn install(signal: c_int, handler: Handler) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and the pointers are to live locals.
    unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = mem::zeroed();
        action.sa_sigaction = handler as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_NOCLDSTOP;
        libc::sigaction(signal, &action, &mut previous);
        previous
    }
}

/// Ignores a SIGTERM from another process. systemd sends one to every process of a unit, and it is
/// for the parent to decide how jobs end. Programs that a job starts get the default action.
pub(crate) fn outlast_termination() {
    extern "C" fn unless_raised_here(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
        // SAFETY: the kernel passes a valid `info`, and these calls are async-signal-safe.
        unsafe {
            if (*info).si_pid() == libc::getpid() || libc::getpid() != OUTLASTING.load(Relaxed) {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }
    /// A child that a job forks inherits the handler, but is not meant.
    static OUTLASTING: AtomicI32 = AtomicI32::new(0);

    OUTLASTING.store(std::process::id() as i32, Relaxed);
    install(libc::SIGTERM, unless_raised_here);
}

/// Becomes readable when a child ends. Dropping it restores the earlier action for SIGCHLD.
pub(crate) struct ChildExits {
    receiver: Socket,
    _sender: Socket,
    previous: libc::sigaction,
}

static SENDER: AtomicI32 = AtomicI32::new(-1);

impl ChildExits {
    pub fn watch() -> io::Result<Self> {
        extern "C" fn announce(_: c_int, _: *mut siginfo_t, _: *mut c_void) {
            // SAFETY: the descriptor is open for as long as this handler is installed.
            Socket::ring_on(unsafe { BorrowedFd::borrow_raw(SENDER.load(Relaxed)) });
        }

        let (receiver, sender) = Socket::pair()?;
        SENDER.store(sender.as_fd().as_raw_fd(), Relaxed);
        // SAFETY: the set is initialised before it is used. The parent's thread may have had the
        // signal blocked.
        unsafe {
            let mut signals = mem::zeroed();
            libc::sigemptyset(&mut signals);
            libc::sigaddset(&mut signals, libc::SIGCHLD);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, ptr::null_mut());
        }
        Ok(Self { receiver, _sender: sender, previous: install(libc::SIGCHLD, announce) })
    }

    pub fn socket(&self) -> &Socket {
        &self.receiver
    }
}

impl Drop for ChildExits {
    fn drop(&mut self) {
        // SAFETY: `previous` came from `sigaction`.
        unsafe { libc::sigaction(libc::SIGCHLD, &self.previous, ptr::null_mut()) };
    }
}

/// Sends SIGINT and SIGTERM to [`interrupts`] until it is dropped. There is one at a time.
pub(in crate::os) struct Diversion {
    replaced: Vec<(c_int, libc::sigaction)>,
}

/// Wakes the thread that wakes the watchers. A handler may still be running when its diversion
/// ends, so this is never closed.
static DOORBELL: OnceLock<Socket> = OnceLock::new();

/// Unlike a function, a static is sure to give the same address each time.
static DIVERT: Handler = divert;

extern "C" fn divert(signal: c_int, _: *mut siginfo_t, _: *mut c_void) {
    interrupts::record(signal);
    DOORBELL.get().into_iter().for_each(Socket::ring);
}

impl Diversion {
    pub fn begin() -> io::Result<Self> {
        if DOORBELL.get().is_none() {
            let (receiver, sender) = Socket::pair()?;
            thread::Builder::new().name("taskyard-signal".into()).spawn(move || {
                while receiver.take_rings() {
                    interrupts::wake_watchers();
                }
            })?;
            DOORBELL.get_or_init(|| sender);
        }
        let heeded = [libc::SIGINT, libc::SIGTERM].into_iter().filter(|&signal| handler_of(signal) != libc::SIG_IGN);
        Ok(Self { replaced: heeded.map(|signal| (signal, install(signal, DIVERT))).collect() })
    }
}

impl Drop for Diversion {
    fn drop(&mut self) {
        for (signal, previous) in &self.replaced {
            // A handler that the program has installed meanwhile is meant to stay.
            if handler_of(*signal) == DIVERT as usize {
                // SAFETY: `previous` came from `sigaction`.
                unsafe { libc::sigaction(*signal, previous, ptr::null_mut()) };
            }
        }
    }
}

fn handler_of(signal: c_int) -> libc::sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current);
        current.sa_sigaction
    }
}
