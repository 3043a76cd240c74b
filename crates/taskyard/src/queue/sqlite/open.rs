//! Creating a store's file, recognising one, and bringing it to this version.

use std::path::{Path, PathBuf};
use std::{fs, io};

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::sql::Begun;
use super::{Bell, Sqlite, Writer, failure, lock};
use crate::queue::url::SqliteUrl;
use crate::{Error, ErrorKind, os};

/// "TYRD", in the file's header.
const APPLICATION_ID: i32 = 0x5459_5244;
/// Step `n` takes a file from version `n` to the next. An empty file has version 0. A step that has
/// been released never changes.
pub(super) const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];

/// Closing any descriptor of a file drops the locks that SQLite has on it in this process. So no
/// thread may connect between another's creating the file and closing it.
static CREATING: Mutex<()> = Mutex::new(());

impl Sqlite {
    pub fn temporary() -> Result<Self, Error> {
        let directory = os::TemporaryDirectory::new().map_err(|cause| {
            Error::new(ErrorKind::Store, format_args!("cannot make a temporary store: {cause}"))
        })?;
        let path = directory.path().join("memory.db");
        let store = Self::open(SqliteUrl { path, is_relaxed: true, is_for_group: false }, true)?;
        Ok(Self { directory: Some(directory), ..store })
    }

    pub fn open(mut url: SqliteUrl, may_create: bool) -> Result<Self, Error> {
        let unusable = |path: &Path, cause: io::Error| {
            let is_missing = !may_create && cause.kind() == io::ErrorKind::NotFound;
            let kind = if is_missing { ErrorKind::NotFound } else { ErrorKind::Store };
            Error::new(kind, format_args!("cannot open the store {}: {cause}", path.display()))
        };
        url.path = locate(&url, may_create).map_err(|cause| unusable(&url.path, cause))?;
        let connection = connect_as_writer(&url, may_create, MIGRATIONS)?;
        let bell = beside(&url.path, "-wake");
        let bell = Bell::open(&bell, &url.path).map_err(|cause| unusable(&bell, cause))?;
        let writer = Mutex::new(Writer::new(connection));
        Ok(Self { url, writer, readers: Mutex::default(), bell, directory: None })
    }
}

/// The file's real path.
fn locate(url: &SqliteUrl, may_create: bool) -> io::Result<PathBuf> {
    let _no_other_thread = CREATING.lock();
    if may_create
        && let Err(cause) = os::create_private(&url.path, url.is_for_group)
        && cause.kind() != io::ErrorKind::AlreadyExists
    {
        return Err(cause);
    }
    let path = fs::canonicalize(&url.path)?;
    if path.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { Ok(path) }
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub(super) fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    #[allow(unused_mut, reason = "some versions of rusqlite need it")]
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(lock::wait_long))?;
    connection.set_prepared_statement_cache_capacity(128);
    Ok(connection)
}

/// Moves what the write-ahead log holds into the file and empties it, unless others are long in the way.
pub(super) fn fold_log(writer: &Connection) -> rusqlite::Result<()> {
    writer.pragma_update(None, "wal_checkpoint", "TRUNCATE")
}

pub(super) fn connect_as_writer(
    url: &SqliteUrl,
    may_create: bool,
    migrations: &[&str],
) -> Result<Connection, Error> {
    let attempt = || {
        // Closing would fold another program's log into its file, which is to stay untouched.
        let has_log = beside(&url.path, "-wal").exists();
        #[allow(unused_mut, reason = "some versions of rusqlite need it")]
        let mut connection = connect(&url.path)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
        let version = version_of(&connection, migrations.len())?;
        if version == 0 && !may_create {
            return Err(Refusal::Foreign);
        }
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        configure(&connection, url.is_relaxed)?;
        if version < migrations.len() {
            migrate(&connection, migrations)?;
        }
        connection.busy_handler(Some(lock::wait_briefly))?;
        Ok(connection)
    };
    let path = url.path.display();
    attempt().map_err(|refusal| match refusal {
        Refusal::Sqlite(cause) => failure(&url.path, &cause),
        Refusal::Foreign => {
            Error::new(ErrorKind::Incompatible, format_args!("{path} is not a taskyard store"))
        }
        Refusal::Newer(version) => Error::new(
            ErrorKind::Incompatible,
            format_args!(
                "the store {path} has version {version}, and this build reads up to version {}; \
                 use a newer taskyard",
                migrations.len()
            ),
        ),
    })
}

enum Refusal {
    Sqlite(rusqlite::Error),
    Foreign,
    Newer(u32),
}

impl From<rusqlite::Error> for Refusal {
    fn from(cause: rusqlite::Error) -> Self {
        match cause.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Self::Foreign,
            _ => Self::Sqlite(cause),
        }
    }
}

fn version_of(connection: &Connection, newest: usize) -> Result<usize, Refusal> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    let header: (i32, i32, i64) = connection.query_row(sql, [], |row| row.try_into())?;
    // SQLite takes a file of one byte for an empty one.
    let is_stub = || {
        connection
            .path()
            .and_then(|path| fs::metadata(path).ok())
            .is_some_and(|file| file.len() == 1)
    };
    match header {
        (0, 0, 0) if !is_stub() => Ok(0),
        (APPLICATION_ID, version @ 1.., _) if version as usize <= newest => Ok(version as usize),
        (APPLICATION_ID, version @ 1.., _) => Err(Refusal::Newer(version as u32)),
        _ => Err(Refusal::Foreign),
    }
}

fn configure(connection: &Connection, is_relaxed: bool) -> rusqlite::Result<()> {
    connection.pragma_update(None, "synchronous", if is_relaxed { "NORMAL" } else { "FULL" })?;
    // For a new file. A commit writes whole pages, so small ones suit enqueues and large ones batches.
    connection.pragma_update(None, "page_size", 2048)?;
    connection.pragma_update(None, "wal_autocheckpoint", 2000)?;
    // On macOS a plain fsync stops at the drive's cache.
    connection.execute_batch("PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 16777216")?;
    // Two connections that both switch a new file to WAL get SQLITE_BUSY without the handler.
    let mut tries = 0;
    loop {
        let switched = connection.pragma_update(None, "journal_mode", "WAL");
        if !lock::is_busy(&switched) || !lock::wait_long(tries) {
            return switched;
        }
        tries += 1;
    }
}

fn migrate(connection: &Connection, migrations: &[&str]) -> Result<(), Refusal> {
    let transaction = Begun::new(connection, "BEGIN IMMEDIATE")?;
    // Another process may have been quicker.
    for step in &migrations[version_of(connection, migrations.len())?..] {
        connection.execute_batch(step)?;
    }
    connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    connection.pragma_update(None, "user_version", migrations.len() as u32)?;
    Ok(transaction.commit()?)
}
