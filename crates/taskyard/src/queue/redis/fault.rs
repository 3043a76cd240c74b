//! The ways in which a call to Redis fails.

use redis::RedisError;

use super::url::Address;
use crate::{Error, ErrorKind};

/// Unless it is [`Unknown`](Self::Unknown), nothing was changed.
pub(super) enum Fault {
    /// No connection could be made.
    Unreachable(String),
    /// The server is starting, changing roles, or moving the store's slot.
    Unsettled(String),
    /// Another node of the cluster has the slot.
    Moved(Address),
    /// Another node has the keys, while the slot is on its way there.
    Ask(Address),
    NoScript,
    NoStore,
    OutOfMemory,
    /// Trying again would not help.
    Refused(ErrorKind, String),
    /// The call may have taken effect.
    Unknown(String),
}

impl Fault {
    /// For an error before any call was sent.
    pub fn in_connecting(address: &Address, error: RedisError) -> Self {
        let cause = format!("{address}: {}", describe(&error));
        if error.kind() == redis::ErrorKind::AuthenticationFailed {
            let message = format!("{address} refused the URL's user name or password");
            return Self::Refused(ErrorKind::Config, message);
        }
        match Self::in_calling(error) {
            Self::Unknown(_) if cause.contains("certificate") => {
                Self::Refused(ErrorKind::Config, cause)
            }
            Self::Unknown(_) => Self::Unreachable(cause),
            fault => fault,
        }
    }

    pub fn in_calling(error: RedisError) -> Self {
        let target = error.redirect_node().and_then(|(node, _slot)| {
            let (host, port) = node.rsplit_once(':')?;
            Some(Address { host: host.trim_matches(['[', ']']).into(), port: port.parse().ok()? })
        });
        let cause = describe(&error);
        match (error.code().unwrap_or_default(), target) {
            ("MOVED", Some(target)) => Self::Moved(target),
            ("ASK", Some(target)) => Self::Ask(target),
            ("NOSCRIPT", _) => Self::NoScript,
            ("NOSTORE", _) => Self::NoStore,
            ("OOM", _) => Self::OutOfMemory,
            ("TRYAGAIN" | "CLUSTERDOWN" | "LOADING" | "BUSY" | "READONLY" | "MASTERDOWN", _) => {
                Self::Unsettled(cause)
            }
            ("NOAUTH", _) => {
                Self::Refused(ErrorKind::Config, "the server asks for a password".into())
            }
            ("NOPERM", _) => Self::Refused(ErrorKind::Config, cause),
            ("MISCONF" | "NOREPLICAS", _) => Self::Refused(ErrorKind::Store, cause),
            _ => Self::Unknown(cause),
        }
    }

    /// For a call that is harmless whether or not it took effect.
    pub fn harmless(self) -> Self {
        match self {
            Self::Unknown(cause) => Self::Refused(ErrorKind::Store, cause),
            fault => fault,
        }
    }

    pub fn into_error(self, store: &str) -> Error {
        let (kind, problem) = match self {
            Self::Unreachable(cause) => (ErrorKind::Store, format!("cannot reach {cause}")),
            Self::Unsettled(cause) => (ErrorKind::Store, cause),
            Self::Moved(node) | Self::Ask(node) => {
                (ErrorKind::Store, format!("the cluster keeps redirecting, last to {node}"))
            }
            Self::NoScript => (ErrorKind::Store, "the server does not keep its scripts".into()),
            Self::NoStore => (ErrorKind::Store, "its keys keep being deleted".into()),
            Self::OutOfMemory => {
                let problem = "the server is out of memory, and takes no jobs until some have \
                               finished or its `maxmemory` is raised";
                (ErrorKind::Store, problem.into())
            }
            Self::Refused(kind, cause) => (kind, cause),
            Self::Unknown(cause) => {
                (ErrorKind::UnknownOutcome, format!("the outcome is unknown: {cause}"))
            }
        };
        Error::new(kind, format_args!("the store {store}: {problem}"))
    }
}

fn describe(error: &RedisError) -> String {
    match (error.code(), error.detail()) {
        _ if error.is_timeout() => "the server did not answer within the URL's `timeout`".into(),
        (Some(code), Some(detail)) => format!("the server says {code} {detail}"),
        _ => error.to_string(),
    }
}
