//! On a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::support::{HOLD, PROGRAM, Place, Running, wait_until};

/// The user's side of a terminal, and all that has been sent to it.
struct Terminal {
    master: File,
    received: String,
}

impl Terminal {
    fn start<'a>(place: &'a Place, script: &str, items: &str) -> (Self, Running<'a>) {
        place.write("list", items);
        Self::spawn(place, place.command("-j1 -a list --shell", &[script]))
    }

    #[allow(unsafe_code)]
    fn spawn(place: &Place, mut command: Command) -> (Self, Running<'_>) {
        let master =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        rustix::io::ioctl_fionbio(&master, true).unwrap();
        let name = ptsname(&master, []).unwrap().into_string().unwrap();
        let open = || File::options().read(true).write(true).open(&name).unwrap();
        command.env("TERM", "xterm").stdout(open()).stderr(open());
        // SAFETY: both are plain system calls.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stderr())?)
            })
        };
        (Self { master: master.into(), received: String::new() }, place.spawn(&mut command, ""))
    }

    /// What the screen shows, given that only carriage returns and erasing are used.
    fn screen(&mut self) -> String {
        let _all_for_now = self.master.read_to_string(&mut self.received);
        let shown = |line: &str| {
            line.split('\r').fold(String::new(), |under, over| match over.split_once("\x1b[K") {
                Some((before, after)) => format!("{before}{after}"),
                None => format!("{over}{}", under.get(over.len()..).unwrap_or("")),
            })
        };
        Vec::from_iter(self.received.split('\n').map(shown)).join("\n")
    }

    #[track_caller]
    fn wait_for(&mut self, text: &str) -> String {
        wait_until(&format!("the screen shows {text:?}"), || self.screen().contains(text));
        self.screen()
    }
}

#[test]
fn the_bar_stays_below_the_output_and_ctrl_c_reaches_only_taskyard() {
    let place = Place::new();
    place.release(&["a"]);
    let (mut terminal, running) =
        Terminal::start(&place, &format!("{HOLD}; echo {{}}"), "a\nb\nc\nd\n");
    let screen = terminal.wait_for("25%  1/4");
    assert!(screen.starts_with("a\n[======  ") && screen.contains(" left"), "{screen}");
    place.started("b");
    terminal.master.write_all(b"\x03").unwrap();
    terminal.wait_for("stopping once");
    place.release(&["b"]);
    running.wait().with(130, &[]);
    let screen = terminal.wait_for("interrupted, 2 not run");
    assert!(
        screen.contains("kill them\nb\ntaskyard: 2 succeeded") && !screen.contains('['),
        "{screen}"
    );
}

#[test]
fn the_bar_does_not_cover_an_unfinished_line() {
    let place = Place::new();
    let (mut terminal, running) =
        Terminal::start(&place, &format!("{HOLD}; printf {{}}"), "a\nb\n");
    terminal.wait_for("0/2");
    place.release(&["a"]);
    place.started("b");
    std::thread::sleep(std::time::Duration::from_millis(250));
    place.release(&["b"]);
    running.wait().ok();
    assert!(terminal.wait_for("succeeded").starts_with("ab\ntaskyard: 2 succeeded"));
}

#[test]
fn a_command_that_reads_the_terminal_fails_at_once() {
    let place = Place::new();
    let (mut terminal, running) = Terminal::start(&place, "head -1 /dev/tty # {}", "a\n");
    running.wait().with(1, &[]);
    terminal.wait_for("No such device");
}

#[test]
fn the_bar_makes_way_for_the_next_program_in_a_pipeline() {
    let place = Place::new();
    let mut pipeline = place.program("sh");
    let script = format!("seq 2 | $0 run -j1 --shell -- '{HOLD}; echo {{}}' | sed -u s/^/item/");
    pipeline.args(["-c", &script, PROGRAM]);
    let (mut terminal, running) = Terminal::spawn(&place, pipeline);
    terminal.wait_for("0/2");
    place.release(&["1"]);
    assert!(terminal.wait_for("1/2").starts_with("item1\n[====="));
    place.release(&["2"]);
    running.end().ok();
}
