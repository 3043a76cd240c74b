//! What the parent, the keeper and a newly started worker say to each other.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::codec::{self, Sink};
use crate::os::{self, BuildId, Ending, Pid, Socket};
use crate::pool::link::WorkerId;
use crate::pool::worker::Terms;

/// Marks a process as `keeper` or `worker`, followed by a space and the id of the process that it
/// must be a child of, or 0 for any. Its standard input is a socket to that process.
pub const ROLE: &str = "TASKYARD_ROLE";

/// Both sides must have the same, because everything they share may change with it.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The keeper's first message.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub version: String,
    pub build: Option<BuildId>,
}

/// The answer to `Hello`. It travels in a file, so that a long context blocks nobody.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub terms: Terms,
    /// The build that the keeper said it was. A worker of another is refused.
    pub build: Option<BuildId>,
    /// Descriptors that the keeper has from the parent, rather than from code before `init`.
    pub inherited: Vec<RawFd>,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Comes with the worker's shared memory, bell and stderr.
    Start(WorkerId),
    Kill(Vec<WorkerId>),
    Suspend(bool),
}

/// The keeper sends lists of these.
#[derive(Serialize, Deserialize)]
pub enum Notice {
    Started(WorkerId, Pid),
    NotStarted(WorkerId, String),
    Ended(WorkerId, Ending),
    /// Answers `Order::Suspend`.
    Signalled,
    /// Answers `Order::Kill`.
    Killed,
}

pub fn send(socket: &Socket, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    socket.send(&encode(message)?, descriptors)
}

pub fn receive<T: DeserializeOwned>(socket: &Socket) -> io::Result<(T, Vec<OwnedFd>)> {
    let (message, descriptors) = socket.receive()?;
    Ok((codec::decode(&message).map_err(io::Error::other)?, descriptors))
}

/// The descriptors of a message, if all of them arrived.
pub fn exactly<const N: usize>(descriptors: Vec<OwnedFd>) -> io::Result<[OwnedFd; N]> {
    descriptors.try_into().map_err(|_| io::Error::other("too many open files"))
}

impl Setup {
    pub fn write(&self) -> io::Result<File> {
        let mut file = os::anonymous_file()?;
        file.write_all(&encode(self)?)?;
        Ok(file)
    }

    pub fn read(file: &File) -> io::Result<Self> {
        let mut encoded = vec![0; file.metadata()?.len() as usize];
        file.read_exact_at(&mut encoded, 0)?;
        codec::decode(&encoded).map_err(io::Error::other)
    }
}

fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut encoded = Vec::new();
    codec::encode(value, Sink::new(&mut encoded)).map_err(io::Error::other)?;
    Ok(encoded)
}
