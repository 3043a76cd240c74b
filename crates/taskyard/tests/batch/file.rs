//! The checkpoint as a file: its format, and what is refused.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};
use taskyard::{ErrorKind, ResumePoint, job, task};

use crate::support::Board;
use crate::{Rig, counts, words};

const HEADER: usize = 1024;
const RECORD: usize = 24;

impl Rig {
    #[track_caller]
    fn refusal(&self) -> String {
        let before = fs::read(&self.state).ok();
        let error = self.batch().run(words("a"), |_, _| unreachable!()).unwrap_err();
        assert_eq!((error.kind(), fs::read(&self.state).ok()), (ErrorKind::Checkpoint, before));
        assert!(error.to_string().contains(self.state.to_str().unwrap()), "{error}");
        error.to_string()
    }
}

#[test]
fn a_checkpoint_of_version_1_resumes() {
    #[derive(Serialize, Deserialize)]
    enum Crop {
        Square(u8),
    }
    #[task]
    #[allow(unused_variables, reason = "their names are part of the item")]
    fn convert(
        path: PathBuf,
        size: u32,
        offset: i16,
        scale: f32,
        labels: HashSet<char>,
        crop: Option<Crop>,
    ) {
    }
    let item = |size| {
        convert::job("ü.png".into(), size, -2, 0.5, ['c', 'a', 'b'].into(), Some(Crop::Square(9)))
    };
    let rig = Rig::new();
    fs::write(&rig.state, include_bytes!("version-1.checkpoint")).unwrap();
    let point = ResumePoint::read(&rig.state).unwrap();
    assert_eq!((point.finished, point.after.as_deref()), (3, Some("row 7")));
    let jobs = [item(300), item(301), item(300), item(0).unique("row 7")];
    let report = rig.batch().run(jobs, |call, _| {
        assert_eq!(call.size, 301);
        Ok(())
    });
    assert_eq!(counts(report.unwrap()), [1, 0, 3]);
}

#[test]
fn a_file_cut_anywhere_keeps_its_whole_records() {
    let rig = Rig::new();
    rig.run("a b c");
    let whole = fs::read(&rig.state).unwrap();
    assert_eq!(whole.len(), HEADER + 3 * RECORD);
    for length in [0, 1, 22, 30, HEADER - 1].into_iter().chain((HEADER..whole.len()).step_by(11)) {
        fs::write(&rig.state, &whole[..length]).unwrap();
        let kept = length.saturating_sub(HEADER) / RECORD;
        assert_eq!(rig.run("a b c"), ["a", "b", "c"][kept..].join(" "), "at {length}");
        assert_eq!(rig.run("a b c"), "", "at {length}");
    }
}

#[test]
fn damage_costs_only_what_it_hits() {
    let rig = Rig::new();
    rig.run("a b c");
    let mut bytes = fs::read(&rig.state).unwrap();
    bytes[HEADER + RECORD] ^= 1;
    bytes[56] ^= 8;
    bytes.extend([0; 100]);
    fs::write(&rig.state, bytes).unwrap();
    assert_eq!(ResumePoint::read(&rig.state).unwrap(), ResumePoint::default());
    assert_eq!([rig.run("a b c"), rig.run("a b c")], ["b", ""]);
}

#[test]
fn other_files_are_refused_and_left_alone() {
    let mut rig = Rig::new();
    rig.run("a");
    let changed = |at: usize| {
        let mut bytes = fs::read(&rig.state).unwrap();
        bytes[at] ^= 3;
        bytes
    };
    for (bytes, problem) in [
        (b"t".to_vec(), "is not a taskyard checkpoint"),
        (b"one\ntwo\n".repeat(1000), "is not a taskyard checkpoint"),
        (changed(20), "has format version 2"),
        (changed(30), "has a damaged header"),
    ] {
        fs::write(&rig.state, bytes).unwrap();
        assert!(rig.refusal().contains(problem), "{}", rig.refusal());
    }
    rig.state.pop();
    assert!(rig.refusal().contains("is not a regular file"));
    rig.state.push("missing/state");
    assert!(rig.refusal().contains("No such file or directory"));
}

#[test]
fn a_second_run_on_the_file_is_refused() {
    let rig = Rig::new();
    let report = rig.batch().run(words("a"), |_, _| {
        assert!(rig.refusal().contains("is in use by another run"));
        Ok(())
    });
    assert_eq!((counts(report.unwrap()), rig.run("a b")), ([1, 0, 0], "b".into()));
}

#[test]
fn a_full_disk_is_named_and_marks_nothing_more_as_done() {
    fn main(_: Board) {
        taskyard::init();
        let rig = Rig::new();
        let run = || {
            let jobs = (0..100_000).map(|n| job(n, |n| n).unique(n));
            rig.batch().run(jobs, |_, _| Ok(()))
        };
        let limit = |bytes| setrlimit(Resource::Fsize, Rlimit { current: bytes, maximum: None });
        signal_hook::flag::register(libc::SIGXFSZ, std::sync::Arc::default()).unwrap();
        limit(Some((HEADER + 50_000 * RECORD + 5) as u64)).unwrap();
        let error = run().unwrap_err().to_string();
        let path = rig.state.display();
        assert!(error.starts_with(&format!("cannot write the checkpoint `{path}`")), "{error}");
        limit(None).unwrap();
        assert_eq!(counts(run().unwrap()), [50_000, 0, 50_000]);
    }
    scenario!(main).run();
}
