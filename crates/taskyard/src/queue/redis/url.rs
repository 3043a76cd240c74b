//! What a Redis URL says.
//!
//! No message here repeats any part of a URL. One with a badly escaped password can have bits of it
//! anywhere.

use std::fmt;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};

const DEFAULT_PREFIX: &str = "taskyard";
const OPTIONS: &str = "`prefix`, `durability`, `timeout`, `ca`, `cert`, `key`, \
                       `sentinel_username` and `sentinel_password`";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Address {
    pub host: String,
    pub port: u16,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Topology {
    Single,
    /// The addresses are those of sentinels, which know the primary by this name.
    Sentinel(String),
    Cluster,
}

#[derive(Default)]
pub(super) struct Login {
    pub username: Option<String>,
    pub password: Option<String>,
}

/// PEM files.
#[derive(Default)]
pub(super) struct TlsFiles {
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

pub(crate) struct RedisUrl {
    pub(super) topology: Topology,
    pub(super) addresses: Vec<Address>,
    pub(super) database: u16,
    pub(super) login: Login,
    pub(super) sentinel_login: Login,
    pub(super) tls: Option<TlsFiles>,
    pub(super) prefix: String,
    pub(super) is_relaxed: bool,
    pub(super) timeout: Duration,
    /// The whole URL, with its files' paths made absolute.
    pub(super) text: String,
    /// The URL without its login and most options.
    pub(super) name: String,
}

impl RedisUrl {
    pub fn is_scheme(scheme: &str) -> bool {
        matches!(scheme.split('+').next(), Some("redis" | "rediss"))
    }

    /// `rest` is what follows the scheme's colon. Relative paths count from `directory`.
    pub fn parse(scheme: &str, rest: &[u8], directory: &Path) -> Result<Self, String> {
        let rest = str::from_utf8(rest).map_err(|_| "a Redis URL must be UTF-8")?;
        let rest = rest.trim_end().strip_prefix("//");
        let rest = rest.ok_or_else(|| format!("a Redis URL begins with `{scheme}://`"))?;
        let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        if tail.contains('@') {
            return Err("the Redis URL has an `@` after its host; in a password or an option, \
                        write `/` as `%2F`, `?` as `%3F` and `@` as `%40`"
                .into());
        }
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (path, options) = tail.split_once('?').unwrap_or((tail, ""));
        let mut segments = path.split('/').filter(|segment| !segment.is_empty());

        let (topology, port) = match scheme.split_once('+') {
            None => (Topology::Single, 6379),
            Some((_, "cluster")) => (Topology::Cluster, 6379),
            Some((_, "sentinel")) => {
                let missing = "a Sentinel URL names the primary: `redis+sentinel://HOST/NAME`";
                (Topology::Sentinel(decode(segments.next().ok_or(missing)?)?), 26379)
            }
            Some(_) => return Err("`redis+` can be followed by `sentinel` or `cluster`".into()),
        };
        let addresses: Vec<_> =
            hosts.split(',').map(|host| address(host.trim(), port)).collect::<Result<_, _>>()?;
        if topology == Topology::Single && addresses.len() > 1 {
            return Err("only `redis+sentinel:` and `redis+cluster:` take several hosts".into());
        }
        let database =
            segments.next().map_or(Ok(0), str::parse).ok().filter(|_| segments.next().is_none());
        let database = database.ok_or("the Redis URL's path must be a database's number")?;
        if topology == Topology::Cluster && database != 0 {
            return Err("a cluster has only database 0; tell stores apart by `prefix`".into());
        }

        let mut url = Self {
            topology,
            addresses,
            database,
            login: Login::parse(login)?,
            sentinel_login: Login::default(),
            tls: scheme.starts_with("rediss").then(TlsFiles::default),
            prefix: DEFAULT_PREFIX.into(),
            is_relaxed: false,
            timeout: Duration::from_secs(5),
            text: format!("{scheme}://{authority}{path}?"),
            name: format!("{scheme}://{hosts}{}", path.trim_end_matches('/')),
        };
        for (index, option) in options.split('&').filter(|option| !option.is_empty()).enumerate() {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let value = url
                .set(name, decode(value)?, directory)
                .map_err(|problem| format!("option {} of the Redis URL: {problem}", index + 1))?;
            url.text += &format!("{name}={}&", percent_encode(value.as_bytes(), NON_ALPHANUMERIC));
        }
        if url.tls.as_ref().is_some_and(|files| files.cert.is_some() != files.key.is_some()) {
            return Err("the Redis URL's `cert` and `key` go together".into());
        }
        if url.prefix != DEFAULT_PREFIX {
            url.name += &format!("?prefix={}", url.prefix);
        }
        Ok(url)
    }

    /// Returns the value that means the same in any directory.
    fn set(&mut self, name: &str, value: String, directory: &Path) -> Result<String, String> {
        match (name, &*value) {
            ("prefix", _) if value.is_empty() || value.contains(['{', '}']) => {
                return Err("`prefix` cannot be empty or have braces".into());
            }
            ("prefix", _) => self.prefix.clone_from(&value),
            ("durability", "full" | "relaxed") => self.is_relaxed = value == "relaxed",
            ("durability", _) => return Err("`durability` is `full` or `relaxed`".into()),
            ("timeout", _) => {
                let allowed = Duration::from_millis(10)..=Duration::from_secs(3600);
                let timeout =
                    humantime::parse_duration(&value).ok().filter(|it| allowed.contains(it));
                self.timeout = timeout.ok_or("`timeout` is from `10ms` to `1h`, with its unit")?;
            }
            ("sentinel_username", _) => self.sentinel_login.username = Some(value.clone()),
            ("sentinel_password", _) => self.sentinel_login.password = Some(value.clone()),
            ("ca" | "cert" | "key", _) => {
                let needs_tls =
                    || format!("`{name}` is for TLS, whose schemes begin with `rediss`");
                let files = self.tls.as_mut().ok_or_else(needs_tls)?;
                let path = path::absolute(directory.join(value));
                let path = path.map_err(|cause| format!("`{name}`: {cause}"))?;
                let file = match name {
                    "ca" => &mut files.ca,
                    "cert" => &mut files.cert,
                    _ => &mut files.key,
                };
                return Ok(file.insert(path).to_string_lossy().into());
            }
            _ => return Err(format!("there is no such option; they are {OPTIONS}")),
        }
        Ok(value)
    }
}

impl Login {
    fn parse(text: &str) -> Result<Self, String> {
        if !text.is_empty() && !text.contains(':') {
            return Err("a Redis URL's login is `USER:PASSWORD@` or `:PASSWORD@`".into());
        }
        let (username, password) = text.split_once(':').unwrap_or_default();
        let part = |text: &str| (!text.is_empty()).then(|| decode(text)).transpose();
        Ok(Self { username: part(username)?, password: part(password)? })
    }
}

fn decode(text: &str) -> Result<String, String> {
    let text = percent_decode_str(text).decode_utf8();
    text.map(Into::into)
        .map_err(|_| "the Redis URL's escapes must be UTF-8; write `%` as `%25`".into())
}

fn address(text: &str, default_port: u16) -> Result<Address, String> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => {
            (host, port.parse().map_err(|_| "the Redis URL's port is no number up to 65535")?)
        }
        None => (text, default_port),
    };
    match host.trim_start_matches('[').trim_end_matches(']') {
        "" => Err("the Redis URL has no host".into()),
        host => Ok(Address { host: host.into(), port }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<RedisUrl, String> {
        let (scheme, rest) = url.split_once(':').unwrap();
        RedisUrl::parse(scheme, rest.as_bytes(), Path::new("/base"))
    }

    fn addresses(url: &RedisUrl) -> Vec<String> {
        url.addresses.iter().map(Address::to_string).collect()
    }

    #[test]
    fn every_part_is_read_and_comes_back_from_the_text() {
        let text = "rediss+sentinel://app:p%2Fw@d@a,[::1]:7/main/3\
                    ?prefix=my%20jobs&ca=tls/ca.pem&timeout=2s&sentinel_password=s%26t\n";
        let first = parse(text).unwrap();
        for url in [parse(&first.text).unwrap(), first] {
            assert_eq!(url.topology, Topology::Sentinel("main".into()));
            assert_eq!(addresses(&url), ["a:26379", "[::1]:7"]);
            assert_eq!((url.database, &*url.prefix, url.timeout.as_secs()), (3, "my jobs", 2));
            assert_eq!(url.login.username.as_deref(), Some("app"));
            assert_eq!(url.login.password.as_deref(), Some("p/w@d"));
            assert_eq!(url.sentinel_login.password.as_deref(), Some("s&t"));
            assert_eq!(url.tls.unwrap().ca, Some("/base/tls/ca.pem".into()));
            assert_eq!(url.name, "rediss+sentinel://a,[::1]:7/main/3?prefix=my jobs");
        }
    }

    #[test]
    fn a_host_is_enough() {
        for text in ["redis://cache", "redis://cache/", "redis://cache:6379/0?"] {
            let url = parse(text).unwrap();
            assert_eq!(addresses(&url), ["cache:6379"]);
            assert!(url.tls.is_none() && !url.is_relaxed && url.login.password.is_none());
        }
    }

    #[test]
    fn a_mistake_is_named_and_no_password_is_shown() {
        for (url, cause) in [
            ("redis:secret", "`redis://`"),
            ("redis://", "no host"),
            ("redis://user:secret", "port"),
            ("redis://secret@host", "`:PASSWORD@`"),
            ("redis://:my/secret@host", "%2F"),
            ("redis://:my?secret@host", "%3F"),
            ("redis://:secret%ff@host", "%25"),
            ("redis://:secret@a,b", "several hosts"),
            ("redis://:secret@host/jobs", "number"),
            ("redis://host?password=secret", "option 1"),
            ("redis://host?sentinel_password=my&secret", "option 2"),
            ("redis://host?durability=off", "`relaxed`"),
            ("redis://host?timeout=5", "unit"),
            ("redis://host?prefix={a}", "braces"),
            ("redis://host?ca=ca.pem", "`rediss`"),
            ("rediss://host?cert=a.pem", "`key`"),
            ("redis+sentinel://:secret@host", "NAME"),
            ("redis+cluster://host/1", "`prefix`"),
            ("redis+unix://host", "`cluster`"),
        ] {
            let message = parse(url).err().expect(url);
            assert!(message.contains(cause) && !message.contains("secret"), "{url}: {message}");
        }
    }
}
