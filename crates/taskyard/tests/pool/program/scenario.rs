//! Runs a function of this program as the `main` of a new process.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::support::{Board, DEADLINE};

const FLAG: &str = "--scenario";

pub struct Scenario {
    pub name: &'static str,
    /// Calls `taskyard::init()` itself. The board is shared with the test.
    pub main: fn(Board),
}

inventory::collect!(Scenario);

/// Gives the [`Scenario`] for a function, and registers it.
macro_rules! scenario {
    ($main:ident) => {{
        use $crate::scenario::Scenario;
        const NAME: &str = concat!(file!(), ":", line!(), ":", stringify!($main));
        const SCENARIO: Scenario = Scenario { name: NAME, main: $main };
        inventory::submit!(SCENARIO);
        SCENARIO
    }};
}

/// Plays the scenario that the arguments name, if they do, and exits.
pub fn play_if_asked() {
    if let [_, flag, name, board] = &Vec::from_iter(env::args())[..]
        && flag == FLAG
    {
        let scenario = inventory::iter::<Scenario>().find(|known| known.name == name).unwrap();
        (scenario.main)(PathBuf::from(board).into());
        process::exit(0);
    }
}

impl Scenario {
    pub fn start(&self) -> Program {
        self.start_from(&env::current_exe().unwrap())
    }

    pub fn start_from(&self, executable: &Path) -> Program {
        let board = Board::new();
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let child = Command::new(executable)
            .args([FLAG, self.name])
            .arg(board.path())
            .stdin(Stdio::null())
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap())
            .spawn()
            .unwrap();
        Program { board, child, stdout, stderr }
    }

    /// Plays the scenario, whose own assertions must hold.
    #[track_caller]
    pub fn run(&self) -> Printed {
        self.start().succeed()
    }
}

/// A scenario that is being played. Dropping it kills the process.
pub struct Program {
    pub board: Board,
    child: Child,
    stdout: File,
    stderr: File,
}

#[derive(Debug)]
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Program {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        // A scenario that gives up waiting gets the time to say what for.
        let start = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(start.elapsed() < 2 * DEADLINE, "the program does not end");
            thread::sleep(Duration::from_millis(1));
        }
        self.child.wait().unwrap()
    }

    #[track_caller]
    pub fn succeed(mut self) -> Printed {
        let status = self.wait();
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|mut file| {
            let mut text = String::new();
            file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
            text
        });
        assert!(status.success(), "{status}\n{stderr}");
        Printed { stdout, stderr }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
