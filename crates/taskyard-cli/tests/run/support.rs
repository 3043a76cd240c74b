//! Runs the program in a directory of its own.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_taskyard");

/// A script that announces its process as `ITEM.pid`, and runs until there is a file `ITEM.go`.
pub const HOLD: &str =
    "echo $$ > {}.new; mv {}.new {}.pid; until [ -e {}.go ]; do sleep 0.01; done";

pub struct Place(TempDir);

impl Place {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    /// A file that does not exist is empty.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into()
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str, text: &str) {
        wait_until(&format!("`{name}` has {text:?}"), || self.read(name).contains(text));
    }

    /// Waits until [`HOLD`] runs for `item`.
    #[track_caller]
    pub fn started(&self, item: &str) -> u32 {
        self.wait_for(&format!("{item}.pid"), "\n");
        self.read(&format!("{item}.pid")).trim().parse().unwrap()
    }

    pub fn release(&self, items: &[&str]) {
        items.iter().for_each(|item| self.write(&format!("{item}.go"), ""));
    }

    /// `program`, with its output in the files `stdout` and `stderr`.
    #[allow(unsafe_code)]
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| File::create(self.path(name)).unwrap());
        command.current_dir(self.0.path()).stdin(Stdio::piped()).stdout(stdout).stderr(stderr);
        // SAFETY: `signal` is async-signal-safe. A shell ignores SIGINT in what it runs in the background.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        command
    }

    /// `options` are split at spaces.
    pub fn command(&self, options: &str, words: &[&str]) -> Command {
        let mut command = self.program(PROGRAM);
        command.arg("run").args(options.split_whitespace()).arg("--").args(words);
        command
    }

    /// Stdin stays open.
    pub fn start(&self, options: &str, words: &[&str], input: impl AsRef<[u8]>) -> Running<'_> {
        self.spawn(&mut self.command(options, words), input)
    }

    pub fn spawn(&self, command: &mut Command, input: impl AsRef<[u8]>) -> Running<'_> {
        let mut running = Running { place: self, child: command.spawn().unwrap() };
        running.feed(input);
        running
    }

    #[track_caller]
    pub fn run(&self, options: &str, words: &[&str], input: impl AsRef<[u8]>) -> Ended {
        self.start(options, words, input).end()
    }

    /// Runs a script in which `$0` is the program.
    #[track_caller]
    pub fn script(&self, script: &str) -> Ended {
        self.spawn(self.program("sh").args(["-c", script, PROGRAM]), "").end()
    }
}

/// Dropping it kills the program.
pub struct Running<'a> {
    place: &'a Place,
    pub child: Child,
}

impl Running<'_> {
    pub fn feed(&mut self, input: impl AsRef<[u8]>) {
        let _may_have_refused =
            self.child.stdin.as_mut().map(|pipe| pipe.write_all(input.as_ref()));
    }

    pub fn signal(&self, signal: Signal) {
        send(signal, self.child.id());
    }

    /// Closes stdin first.
    #[track_caller]
    pub fn end(mut self) -> Ended {
        self.child.stdin = None;
        self.wait()
    }

    #[track_caller]
    pub fn wait(mut self) -> Ended {
        wait_until("the program has ended", || self.child.try_wait().unwrap().is_some());
        let (code, place) = (self.child.wait().unwrap().code(), self.place);
        Ended { code, stdout: place.read("stdout"), stderr: place.read("stderr") }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    /// The stdout of a run that succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        self.with(0, &[])
    }

    /// The stdout of a run that exited with `code` and said each of `texts` on stderr.
    #[track_caller]
    pub fn with(self, code: i32, texts: &[&str]) -> String {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        for text in texts {
            assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        }
        self.stdout
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

pub fn send(signal: Signal, pid: u32) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// The first word of a line in the process's status file, if the process exists.
pub fn status(pid: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(field))?;
    line.split_whitespace().nth(1).map(String::from)
}

pub fn has_ended(pid: u32) -> bool {
    status(pid, "State").is_none_or(|state| state == "Z" || state == "X")
}

/// One line for each number from 1 to `last`.
pub fn numbers(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

pub fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}
