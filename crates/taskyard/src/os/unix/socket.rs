//! A connection to another process, for ringing it awake or for messages that carry descriptors.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, recv,
    recvmsg, send, sendmsg,
};

use super::system::{self, NO_SIGPIPE, RECEIVE_PRIVATELY};

const MOST_DESCRIPTORS: usize = 4;
const LONGEST_MESSAGE: usize = 1 << 20;

pub(crate) struct Socket(UnixStream);

impl Socket {
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = UnixStream::pair()?;
        system::silence_sigpipe(&one)?;
        system::silence_sigpipe(&other)?;
        Ok((Self(one), Self(other)))
    }

    /// Wakes the other end. Never blocks: a full buffer already holds a ring.
    pub fn ring(&self) {
        Self::ring_on(self.as_fd());
    }

    pub(super) fn ring_on(socket: BorrowedFd<'_>) {
        let _full_or_closed = send(socket, &[0], NO_SIGPIPE | SendFlags::DONTWAIT);
    }

    /// Waits for a ring, and takes those that have piled up. False once the other end is closed.
    pub fn take_rings(&self) -> bool {
        retry_on_intr(|| recv(self, &mut [0; 1024], RecvFlags::empty())).is_ok_and(|(count, _)| count > 0)
    }

    pub fn send(&self, message: &[u8], descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let frame = [&(message.len() as u32).to_le_bytes(), message].concat();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut extra = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() {
            extra.push(SendAncillaryMessage::ScmRights(descriptors));
        }
        let mut sent = 0;
        while sent < frame.len() {
            sent += retry_on_intr(|| sendmsg(self, &[IoSlice::new(&frame[sent..])], &mut extra, NO_SIGPIPE))?;
            extra.clear();
        }
        Ok(())
    }

    /// Waits for a message. Descriptors that this process has no room for are left out.
    pub fn receive(&self) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
        let mut header = [0; 4];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut extra = RecvAncillaryBuffer::new(&mut space);
        let got = retry_on_intr(|| recvmsg(self, &mut [IoSliceMut::new(&mut header)], &mut extra, RECEIVE_PRIVATELY))?;
        let mut descriptors = Vec::new();
        for item in extra.drain() {
            if let RecvAncillaryMessage::ScmRights(received) = item {
                descriptors.extend(received.inspect(system::keep_private));
            }
        }
        (&self.0).read_exact(&mut header[got.bytes..])?;
        let length = u32::from_le_bytes(header) as usize;
        if length > LONGEST_MESSAGE {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "not a message of taskyard's"));
        }
        let mut message = vec![0; length];
        (&self.0).read_exact(&mut message)?;
        Ok((message, descriptors))
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<OwnedFd> for Socket {
    fn from(descriptor: OwnedFd) -> Self {
        Self(descriptor.into())
    }
}

impl From<Socket> for OwnedFd {
    fn from(socket: Socket) -> Self {
        socket.0.into()
    }
}
