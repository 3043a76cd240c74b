//! Real Redis servers on free loopback ports, which end when they are dropped.
//!
//! The program is `$REDIS_SERVER`, or else `redis-server`. Anything that goes wrong is a panic.

mod groups;
mod proxy;

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use redis::{Client, Cmd, FromRedisValue, RedisResult};
use tempfile::TempDir;

pub use groups::{Cluster, Sentinels};
pub use proxy::Proxy;

const PATIENCE: Duration = Duration::from_secs(60);

/// One server, with a directory of its own.
pub struct Server {
    process: Child,
    port: u16,
    settings: String,
    directory: TempDir,
}

impl Server {
    /// A server with an append-only file.
    pub fn durable() -> Self {
        Self::start("appendonly yes")
    }

    /// `settings` are lines of a configuration file, in which `SPARE_PORT` is a second free port.
    /// Without any, the server saves nothing.
    pub fn start(settings: &str) -> Self {
        let mut log = String::new();
        // Somebody else can take a port before the server has it.
        for _ in 0..5 {
            let (directory, [port, spare]) = (tempfile::tempdir().unwrap(), free_ports());
            let settings = settings.replace("SPARE_PORT", &spare.to_string());
            let common =
                format!("bind 127.0.0.1\nport {port}\nsave \"\"\nrepl-diskless-sync-delay 0");
            fs::write(directory.path().join("redis.conf"), format!("{common}\n{settings}\n"))
                .unwrap();
            let process = spawn(directory.path(), &settings);
            let mut server = Self { process, port, settings, directory };
            if server.comes_up() {
                return server;
            }
            log = server.log();
        }
        panic!("the server did not start:\n{log}");
    }

    fn comes_up(&mut self) -> bool {
        let mut is_up = false;
        wait_until("the server starts", || {
            let log = self.log();
            is_up = log.contains("Ready to accept connections") || log.contains("+monitor");
            is_up || self.process.try_wait().unwrap().is_some()
        });
        is_up
    }

    fn log(&self) -> String {
        fs::read_to_string(self.directory.path().join("log")).unwrap()
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The value of a setting that it was started with.
    pub fn setting(&self, name: &str) -> &str {
        self.settings.lines().find_map(|line| line.trim().strip_prefix(name)).unwrap().trim()
    }

    /// Its URL, with no options.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Sends a command, on a new connection.
    pub fn send<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        let mut connection = Client::open(self.url())?.get_connection_with_timeout(PATIENCE)?;
        connection.set_read_timeout(Some(PATIENCE))?;
        command.query(&mut connection)
    }

    /// Sends these words, which must succeed.
    pub fn ask<T: FromRedisValue>(&self, words: &str) -> T {
        let reply = self.send(Cmd::new().arg(words.split(' ').collect::<Vec<_>>()));
        reply.unwrap_or_else(|cause| panic!("{words}: {cause}"))
    }

    /// Ends it at once, as `kill -9` does.
    pub fn kill(&mut self) {
        let _may_have_ended = self.process.kill();
        self.process.wait().unwrap();
    }

    /// Starts it again after [`kill`](Self::kill), with its port and its files.
    pub fn revive(&mut self) {
        // A client's socket can have the port for a moment.
        wait_until("the server starts again", || {
            self.process = spawn(self.directory.path(), &self.settings);
            self.comes_up()
        });
    }

    /// Stops its process, which keeps its connections open.
    pub fn freeze(&self) {
        self.signal("-STOP");
    }

    /// Undoes [`freeze`](Self::freeze).
    pub fn thaw(&self) {
        self.signal("-CONT");
    }

    fn signal(&self, signal: &str) {
        let script = format!("kill {signal} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// A new server that has caught up with this one.
    pub fn replica(&self, settings: &str) -> Self {
        let replica = Self::start(&format!("replicaof 127.0.0.1 {}\n{settings}", self.port));
        self.await_replica(&replica);
        replica
    }

    /// Waits until `replica` follows this server.
    pub fn await_replica(&self, replica: &Self) {
        let online = format!("port={},state=online", replica.port);
        wait_until("the replica has caught up", || {
            self.ask::<String>("INFO replication").contains(&online)
                && replica.ask::<String>("INFO replication").contains("master_link_status:up")
        });
        // A new replica is sent no writes until it has first reported, up to a second later.
        let mut probe = redis::pipe();
        probe
            .cmd("PUBLISH")
            .arg("probe")
            .arg("")
            .cmd("WAIT")
            .arg(1)
            .arg(PATIENCE.as_millis() as u64);
        probe.exec(&mut Client::open(self.url()).unwrap().get_connection().unwrap()).unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn spawn(directory: &Path, settings: &str) -> Child {
    let program = env::var_os("REDIS_SERVER").unwrap_or_else(|| "redis-server".into());
    let mut command = Command::new(&program);
    command.arg(directory.join("redis.conf")).current_dir(directory).stdin(Stdio::null());
    command.args(settings.contains("sentinel monitor").then_some("--sentinel"));
    let log = File::create(directory.join("log")).unwrap();
    command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap_or_else(|cause| {
        panic!("cannot run {program:?}: {cause}; scripts/test installs Redis, or set REDIS_SERVER")
    })
}

fn free_ports() -> [u16; 2] {
    [(); 2]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .map(|it| it.local_addr().unwrap().port())
}

/// Polls until `is_done`, and panics after a minute.
#[track_caller]
pub fn wait_until(event: &str, mut is_done: impl FnMut() -> bool) {
    let (began, mut pause) = (Instant::now(), Duration::from_millis(2));
    while !is_done() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {event}");
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}
