//! One connection to one server, and what that server says about itself.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use redis::io::tcp::TcpSettings;
use redis::{Client, ClientTlsConfig, Cmd, ConnectionAddr, FromRedisValue, InfoDict};
use redis::{IntoConnectionInfo, RedisConnectionInfo, RedisResult, TlsCertificates};

use super::fault::Fault;
use super::url::{Address, Login, TlsFiles};
use crate::ErrorKind;

pub(super) struct Server {
    connection: redis::Connection,
    pub address: Address,
    /// What the socket's timeouts are set to.
    patience: Duration,
}

/// How a primary stood when it was last asked.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    pub asked_at: Instant,
    /// Whether any replica is following it, as opposed to still copying its data.
    pub has_replica: bool,
    /// Whether it has an append-only file or any replica.
    pub is_durable: bool,
}

impl Server {
    pub fn connect(
        address: &Address,
        login: &Login,
        database: u16,
        tls: Option<&TlsFiles>,
        patience: Duration,
    ) -> Result<Self, Fault> {
        let certificates = tls.map(TlsFiles::read).transpose()?;
        let Address { host, port } = address.clone();
        let mut settings =
            RedisConnectionInfo::default().set_db(database.into()).set_skip_set_lib_name();
        if let Some(username) = &login.username {
            // A user without a password takes any.
            settings = settings.set_username(username).set_password("-");
        }
        if let Some(password) = &login.password {
            settings = settings.set_password(password);
        }
        let target = match tls {
            Some(_) => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            None => ConnectionAddr::Tcp(host, port),
        };
        let client = target.into_connection_info().and_then(|info| {
            let info = info.set_redis_settings(settings);
            let info = info.set_tcp_settings(TcpSettings::default().set_nodelay(true));
            match certificates {
                Some(certificates) => Client::build_with_tls(info, certificates),
                None => Client::open(info),
            }
        });
        let client =
            client.map_err(|cause| Fault::Refused(ErrorKind::Config, cause.to_string()))?;
        let connection = client.get_connection_with_timeout(patience);
        let connection = connection.map_err(|error| Fault::in_connecting(address, error))?;
        Ok(Self { connection, address: address.clone(), patience: Duration::ZERO })
    }

    /// Waits at most `patience` for each read and write.
    pub fn ask<T: FromRedisValue>(&mut self, command: &Cmd, patience: Duration) -> RedisResult<T> {
        // Whole tenths, so that most calls find the timeouts as they want them.
        let patience =
            Duration::from_millis((patience.as_millis() as u64).max(1).next_multiple_of(100));
        if patience != self.patience {
            self.connection.set_read_timeout(Some(patience))?;
            self.connection.set_write_timeout(Some(patience))?;
            self.patience = patience;
        }
        command.query(&mut self.connection)
    }

    /// Like `ask`, for a question that comes before a call.
    pub fn inquire<T: FromRedisValue>(
        &mut self,
        words: &[&str],
        patience: Duration,
    ) -> Result<T, Fault> {
        let answer = self.ask(Cmd::new().arg(words), patience);
        answer.map_err(|error| Fault::in_connecting(&self.address, error))
    }

    /// Refuses a server that could not keep a store. `INFO` works where `CONFIG` is withheld.
    pub fn check_fitness(&mut self, patience: Duration) -> Result<(), Fault> {
        let info: InfoDict = self.inquire(&["INFO"], patience)?;
        let text = |name| info.get::<String>(name).unwrap_or_default();
        let (version, policy) = (text("redis_version"), text("maxmemory_policy"));
        let problem = if version.split('.').next().and_then(|major| major.parse().ok()) < Some(7) {
            format!("is Redis {version}, and taskyard needs 7.0 or later")
        } else if text("redis_mode") == "sentinel" || text("server_mode") == "sentinel" {
            "is a sentinel; name it as `redis+sentinel://HOST/NAME`".into()
        } else if policy.starts_with("allkeys") {
            format!(
                "could evict jobs; change its `maxmemory-policy` from `{policy}` to `noeviction`"
            )
        } else {
            return Ok(());
        };
        Err(Fault::Refused(ErrorKind::Config, format!("{} {problem}", self.address)))
    }

    /// `None` if it is a replica.
    pub fn standing(&mut self, patience: Duration) -> Result<Option<Standing>, Fault> {
        let info: String = self.inquire(&["INFO", "replication", "persistence"], patience)?;
        let has = |line| info.lines().any(|it| it == line);
        Ok(has("role:master").then(|| Standing {
            asked_at: Instant::now(),
            has_replica: info.contains("state=online"),
            is_durable: has("aof_enabled:1") || !has("connected_slaves:0"),
        }))
    }
}

impl TlsFiles {
    /// They are read for each connection, so that renewed certificates take effect.
    fn read(&self) -> Result<TlsCertificates, Fault> {
        // Without a default, rustls panics in a program that has compiled in a second provider.
        #[allow(deprecated, reason = "a program that needs a post-quantum provider installs one")]
        let _program_has_chosen = rustls::crypto::ring::default_provider().install_default();
        let read = |path: &Option<PathBuf>| {
            let unreadable = |path: &PathBuf, cause| {
                Fault::Refused(
                    ErrorKind::Config,
                    format!("cannot read {}: {cause}", path.display()),
                )
            };
            path.as_ref()
                .map(|path| fs::read(path).map_err(|cause| unreadable(path, cause)))
                .transpose()
        };
        let identity = read(&self.cert)?.zip(read(&self.key)?);
        Ok(TlsCertificates {
            root_cert: read(&self.ca)?,
            client_tls: identity
                .map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key }),
        })
    }
}
