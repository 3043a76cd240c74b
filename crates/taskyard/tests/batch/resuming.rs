//! Which items a checkpoint skips.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, iter};

use serde::{Deserialize, Serialize};
use taskyard::{Batch, Call, Job, ResumePoint, Task, TaskError, job, task};

use crate::support::{Board, builder, wait_until};
use crate::{Rig, counts, say, words};

impl Rig {
    #[track_caller]
    fn count<C: Call>(&self, jobs: impl IntoIterator<Item: Into<Job<C>>>) -> [u64; 3] {
        counts(self.batch().run(jobs, |_, _| Ok(())).unwrap())
    }
}

#[test]
fn input_may_be_reordered_grown_or_shrunk() {
    let rig = Rig::new();
    assert_eq!(rig.run("a b"), "a b");
    assert_eq!(rig.run("c b a"), "c");
    assert_eq!(rig.run("d b"), "d");
    assert_eq!(rig.run("a b c d e"), "e");
}

#[test]
fn duplicates_are_counted() {
    let rig = Rig::new();
    assert_eq!(rig.run("a a b"), "a a b");
    assert_eq!(rig.run("a b a b a"), "b a");
    assert_eq!(rig.run("a a a b b"), "");
    assert_eq!(rig.count(iter::repeat_n(say::job("a".into()), 5000)), [4997, 0, 3]);
    assert_eq!(rig.count(iter::repeat_n(say::job("a".into()), 5001)), [1, 0, 5000]);
}

#[test]
fn failed_items_run_again_until_they_succeed() {
    let mut rig = Rig::new();
    assert_eq!([rig.run("a !b c"), rig.run("a !b c")], ["a !b c", "!b"]);
    rig.pool = builder(2).context(true).build().unwrap();
    assert_eq!([rig.run("a !b c"), rig.run("a !b c")], ["!b", ""]);
}

#[test]
fn another_task_with_the_same_arguments_is_another_item() {
    #[task]
    fn shout(word: String) -> String {
        word.to_uppercase()
    }
    mod first {
        #[taskyard::task]
        pub fn namesake() {}
    }
    mod second {
        #[taskyard::task]
        pub fn namesake() {}
    }
    #[derive(Serialize, Deserialize)]
    struct Unnamed<const N: u8>;
    impl<const N: u8> Task for Unnamed<N> {
        type Output = ();

        fn run(self) -> Result<(), TaskError> {
            Ok(())
        }
    }
    let rig = Rig::new();
    for expected in [[1, 0, 0], [0, 0, 1]] {
        let each = [
            rig.count([say::job("a".into())]),
            rig.count([shout::job("a".into())]),
            rig.count([say::job("a".into()).unique("a")]),
            rig.count([shout::job("a".into()).unique("a")]),
            rig.count([first::namesake::job()]),
            rig.count([second::namesake::job()]),
            rig.count([Unnamed::<1>]),
            rig.count([Unnamed::<2>]),
            rig.count([job(1, |n| n + 1)]),
            rig.count([job(1, |n| n * 7)]),
        ];
        assert_eq!(each, [expected; 10]);
    }
}

#[test]
fn a_key_takes_the_place_of_the_arguments_and_options_do_not_count() {
    let rig = Rig::new();
    assert_eq!(rig.count(words("a b").map(|job| job.unique(1))), [2, 0, 0]);
    assert_eq!(rig.count(words("x y z").map(|job| job.unique(1).tag("t").retries(1))), [1, 0, 2]);
}

#[test]
fn a_hash_map_is_the_same_item_in_any_order() {
    #[task]
    fn size(table: HashMap<u32, u32>) -> usize {
        table.len()
    }
    let rig = Rig::new();
    let table = || [size::job((0..100).map(|n| (n, n)).collect())];
    assert_eq!([rig.count(table()), rig.count(table())], [[1, 0, 0], [0, 0, 1]]);
}

#[test]
fn arguments_that_cannot_be_written_fail_their_item_alone() {
    #[task]
    fn open(_path: PathBuf) {}
    let rig = Rig::new();
    let jobs = || [&b"\xff"[..], b"a"].map(|name| open::job(OsStr::from_bytes(name).into()));
    let report = rig.batch().run(jobs(), |_, result| {
        assert!(result.err().is_none_or(|failure| failure.to_string().contains("invalid UTF-8")));
        Ok(())
    });
    assert_eq!([counts(report.unwrap()), rig.count(jobs())], [[1, 1, 0], [0, 1, 1]]);
}

#[test]
fn closures_resume_in_the_same_build_and_are_refused_by_another() {
    fn main(board: Board) {
        taskyard::init();
        let (pool, directory) = (builder(1).build().unwrap(), env::current_exe().unwrap());
        for key in [None, Some("key")] {
            let state = directory.with_file_name(key.unwrap_or("plain"));
            let closure = key.into_iter().fold(job(1, |n| n + 1), Job::unique);
            match Batch::new(&pool).checkpoint(state).run([closure], |_, _| Ok(())) {
                Ok(report) => board.post(format!("skipped {}", report.skipped)),
                Err(error) => board.post(error),
            }
        }
    }
    let directory = tempfile::tempdir().unwrap();
    let play = |name: &str, addition: &[u8]| {
        // A file that this process had open could be busy in a child that another test is starting.
        let (copy, extra) = (directory.path().join(name), directory.path().join("extra"));
        File::create(&extra).unwrap().write_all(addition).unwrap();
        let mut join = Command::new("sh");
        join.args(["-c", r#"cat "$0" "$1" > "$2" && chmod +x "$2""#]);
        assert!(
            join.args([&env::current_exe().unwrap(), &extra, &copy]).status().unwrap().success()
        );
        let mut program = scenario!(main).start_from(&copy);
        assert!(program.wait().success());
        program.board.lines()
    };
    assert_eq!(play("first", b""), ["skipped 0", "skipped 0"]);
    assert_eq!(play("copy", b""), ["skipped 1", "skipped 1"]);
    let before = fs::read(directory.path().join("plain")).unwrap();
    let [refusal, keyed] = &play("rebuilt", b"more")[..] else { panic!() };
    assert!(["another build", "`#[task]`", "`unique`"].iter().all(|word| refusal.contains(word)));
    assert_eq!(keyed, "skipped 1");
    assert_eq!(fs::read(directory.path().join("plain")).unwrap(), before);
}

#[test]
fn a_source_can_start_at_the_first_unfinished_item() {
    let mut rig = Rig::new();
    let keyed = |text| words(text).map(|job| job.clone().unique(&job.call().word));
    assert_eq!(ResumePoint::read(&rig.state).unwrap(), ResumePoint::default());
    assert_eq!(rig.count(keyed("a b !c d")), [3, 1, 0]);
    let point = ResumePoint::read(&rig.state).unwrap();
    assert_eq!((point.finished, point.after.as_deref()), (2, Some("b")));

    // The second `a` has not been done, though the first has.
    rig.pool = builder(2).context(true).build().unwrap();
    let report = rig.batch().starting_at(point).run(keyed("!c d a"), |_, _| Ok(())).unwrap();
    assert_eq!((counts(report), report.total), ([2, 0, 3], Some(5)));
    let point = ResumePoint::read(&rig.state).unwrap();
    assert_eq!((point.finished, point.after.as_deref()), (5, Some("a")));
    assert_eq!(rig.count(keyed("a b !c d a")), [0, 0, 5]);
}

#[test]
fn a_key_too_long_for_the_resume_point_moves_it_to_the_start() {
    let rig = Rig::new();
    for (length, finished) in [(900, 1), (901, 0)] {
        let jobs = || [say::job("a".into()).unique("k".repeat(length))];
        assert_eq!([rig.count(jobs()), rig.count(jobs())], [[1, 0, 0], [0, 0, 1]]);
        assert_eq!(ResumePoint::read(&rig.state).unwrap().finished, finished);
    }
}

#[test]
fn a_read_only_run_skips_but_records_nothing() {
    let rig = Rig::new();
    let dry = || counts(rig.batch().read_only(true).run(words("a b"), |_, _| Ok(())).unwrap());
    assert_eq!((dry(), rig.state.exists()), ([2, 0, 0], false));
    rig.run("a");
    let before = fs::read(&rig.state).unwrap();
    assert_eq!((dry(), fs::read(&rig.state).unwrap()), ([1, 0, 1], before));
}

#[test]
fn a_result_does_not_wait_for_the_skipped_items_behind_it() {
    let (rig, is_delivered) = (Rig::new(), Cell::new(false));
    rig.run("old old");
    let mut pulls = 0;
    let source = words("new old old").inspect(|_| {
        pulls += 1;
        match pulls {
            2 => wait_until("the job has ended", || rig.pool.status().succeeded == 3),
            3 => assert!(is_delivered.get()),
            _ => {}
        }
    });
    let report = rig.batch().run(source, |_, _| {
        is_delivered.set(true);
        Ok(())
    });
    assert_eq!(counts(report.unwrap()), [1, 0, 2]);
}
