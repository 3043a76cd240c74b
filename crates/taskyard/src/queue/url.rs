//! How a store is named: a path, `memory:` or a URL.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

#[cfg(feature = "redis")]
use super::redis::{Redis, RedisUrl};
use super::store::Store;
use crate::{Error, ErrorKind};

/// Whether a store that is not there is made.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Missing {
    Create,
    Refuse,
}

/// Opens the store. A relative path counts from `directory`.
pub(super) fn open(
    url: &OsStr,
    directory: &Path,
    missing: Missing,
) -> Result<Arc<dyn Store>, Error> {
    let wrong = |problem: String| Error::new(ErrorKind::Config, problem);
    let (scheme, rest) = split_scheme(url.as_encoded_bytes());
    match scheme.as_deref() {
        #[cfg(feature = "sqlite")]
        None | Some("sqlite" | "memory") => {
            use super::sqlite::Sqlite;
            let url = SqliteUrl::parse(scheme.as_deref(), rest, directory).map_err(wrong)?;
            Ok(Arc::new(match url {
                Some(url) => Sqlite::open(url, missing == Missing::Create)?,
                None => Sqlite::temporary()?,
            }))
        }
        #[cfg(feature = "redis")]
        Some(scheme) if RedisUrl::is_scheme(scheme) => Ok(Arc::new(Redis::open(
            RedisUrl::parse(scheme, rest, directory).map_err(wrong)?,
            missing,
        )?)),
        #[cfg(not(feature = "redis"))]
        Some(scheme) if scheme.starts_with("redis") => {
            Err(wrong(format!("a `{scheme}:` store needs taskyard's `redis` feature")))
        }
        // The rest is left out because it may hold a password.
        other => Err(wrong(format!(
            "this build has no `{}:` store; name one by a path, a `sqlite:` URL or `memory:`",
            other.unwrap_or("sqlite")
        ))),
    }
}

/// A single letter is a drive, not a scheme.
fn split_scheme(url: &[u8]) -> (Option<String>, &[u8]) {
    let len =
        url.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-".contains(byte)).count();
    match url.split_at(len) {
        (scheme @ [first, _, ..], [b':', rest @ ..]) if first.is_ascii_alphabetic() => {
            (Some(String::from_utf8_lossy(scheme).to_ascii_lowercase()), rest)
        }
        _ => (None, url),
    }
}

#[cfg(feature = "sqlite")]
pub(super) use sqlite::SqliteUrl;

#[cfg(feature = "sqlite")]
mod sqlite {
    use std::fmt;
    use std::path::{Path, PathBuf};

    use percent_encoding::{AsciiSet, CONTROLS, percent_decode, percent_encode};

    use crate::os;

    #[derive(Debug, PartialEq)]
    pub struct SqliteUrl {
        pub path: PathBuf,
        pub is_relaxed: bool,
        pub is_for_group: bool,
    }

    impl SqliteUrl {
        /// `None` for a temporary store.
        pub fn parse(
            scheme: Option<&str>,
            rest: &[u8],
            directory: &Path,
        ) -> Result<Option<Self>, String> {
            let mut parts = rest.splitn(2, |&byte| byte == b'?');
            let (path, options) =
                (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
            let (mut is_relaxed, mut is_for_group) = (false, false);
            for option in String::from_utf8_lossy(options).split_terminator('&') {
                match option {
                    "durability=full" => is_relaxed = false,
                    "durability=relaxed" => is_relaxed = true,
                    "access=owner" => is_for_group = false,
                    "access=group" => is_for_group = true,
                    _ => {
                        return Err(format!(
                            "`{option}` is no option of a store; they are `durability=full`, \
                             `durability=relaxed`, `access=owner` and `access=group`"
                        ));
                    }
                }
            }
            let path: Vec<_> = match scheme {
                Some(_) => percent_decode(path.strip_prefix(b"//").unwrap_or(path)).collect(),
                None => path.into(),
            };
            match (scheme, &path[..]) {
                (Some("memory"), b"") | (_, b":memory:") => Ok(None),
                (Some("memory"), _) => Err("`memory:` takes no name; each is a new store".into()),
                (_, b"") => Err("the store's path is empty".into()),
                _ => {
                    let path = directory.join(os::path_from_bytes(path));
                    Ok(Some(Self { path, is_relaxed, is_for_group }))
                }
            }
        }
    }

    impl fmt::Display for SqliteUrl {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b'?');
            let path = percent_encode(self.path.as_os_str().as_encoded_bytes(), ESCAPED);
            write!(f, "sqlite://{path}{}", if self.is_relaxed { "?durability=relaxed" } else { "" })
        }
    }

    #[cfg(test)]
    mod tests {
        use super::super::split_scheme;
        use super::*;

        fn parse(url: &str) -> Result<Option<SqliteUrl>, String> {
            let (scheme, rest) = split_scheme(url.as_bytes());
            SqliteUrl::parse(scheme.as_deref(), rest, Path::new("/base"))
        }

        #[test]
        fn a_path_has_many_spellings() {
            for (url, path) in [
                ("jobs.db", "/base/jobs.db"),
                ("100%25.db", "/base/100%25.db"),
                ("./a:b.db", "/base/a:b.db"),
                ("sqlite:jobs.db", "/base/jobs.db"),
                ("SQLite://data/my%20jobs.db", "/base/data/my jobs.db"),
                ("sqlite:///var/jobs.db", "/var/jobs.db"),
                ("sqlite:/var/jobs.db?durability=full", "/var/jobs.db"),
            ] {
                let expected =
                    SqliteUrl { path: path.into(), is_relaxed: false, is_for_group: false };
                assert_eq!(parse(url), Ok(Some(expected)), "{url}");
            }
            for url in [
                "memory:",
                "memory://",
                ":memory:",
                "sqlite::memory:",
                "memory:?durability=relaxed",
            ] {
                assert_eq!(parse(url), Ok(None), "{url}");
            }
        }

        #[test]
        fn options_are_read_or_refused() {
            let url = parse("jobs.db?durability=relaxed&access=group").unwrap().unwrap();
            assert!(url.is_relaxed && url.is_for_group);
            assert!(parse("jobs.db?durability=off").unwrap_err().contains("`durability=off`"));
            assert!(parse("sqlite:").unwrap_err().contains("empty"));
        }

        #[test]
        fn any_path_comes_back_from_its_url() {
            let url =
                SqliteUrl { path: "/a b/é?%41.db".into(), is_relaxed: true, is_for_group: false };
            assert_eq!(parse(&url.to_string()), Ok(Some(url)));
        }
    }
}
