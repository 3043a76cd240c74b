//! What a worker builds once and keeps.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::{Deserialize, Serialize};
use taskyard::{FailureKind, Pool, State, Task, TaskError, context, task, tasks, try_job};

use crate::one_worker;

/// Not `Send`: a state never leaves its worker's thread.
struct Tally(u32, #[expect(dead_code)] Rc<()>);

impl State for Tally {
    fn configure() -> Result<Self, TaskError> {
        Ok(Self(0, Rc::default()))
    }
}

#[tasks]
impl Tally {
    #[task]
    fn add(&mut self, amount: u32) -> u32 {
        self.0 += amount;
        self.0
    }

    #[task]
    fn add_and_fail(&mut self) -> Result<(), String> {
        Err(self.add(1).to_string())
    }

    #[task]
    fn add_and_panic(&mut self) {
        panic!("stopped at {}", self.add(1));
    }
}

#[task]
fn scaled(factor: u32, tally: &Tally, offset: u32) -> u32 {
    tally.0 * factor + offset
}

#[test]
fn methods_and_functions_share_a_workers_state() {
    let pool = one_worker();
    assert_eq!(pool.spawn(add::job(2)).join().unwrap(), 2);
    assert_eq!(pool.spawn(add::job(3)).join().unwrap(), 5);
    assert_eq!(pool.spawn(scaled::job(10, 1)).join().unwrap(), 51);
    assert_eq!(one_worker().spawn(add::job(1)).join().unwrap(), 1);
}

#[test]
fn a_state_outlives_an_error_but_not_a_panic() {
    let pool = one_worker();
    assert_eq!(pool.spawn(add_and_fail::job()).join().unwrap_err().to_string(), "1");
    assert_eq!(pool.spawn(add::job(0)).join().unwrap(), 1);
    assert_eq!(pool.spawn(add_and_panic::job()).join().unwrap_err().kind(), FailureKind::Panic);
    assert_eq!(pool.spawn(add::job(0)).join().unwrap(), 0);
}

/// Notes its life in a file of its process, in the directory that the context names.
struct Diary(File);

impl State for Diary {
    fn configure() -> Result<Self, TaskError> {
        let path = context::<PathBuf>()?.join(process::id().to_string());
        let mut file = File::options().create(true).append(true).open(path)?;
        write!(file, "built")?;
        Ok(Self(file))
    }
}

impl Drop for Diary {
    fn drop(&mut self) {
        write!(self.0, " dropped").unwrap();
    }
}

#[task]
fn note(diary: &mut Diary, tally: &mut Tally) -> std::io::Result<()> {
    write!(diary.0, " {}", tally.add(1))
}

#[test]
fn a_state_is_built_once_and_dropped_when_its_worker_ends() {
    let directory = tempfile::tempdir().unwrap();
    let builder = Pool::builder().concurrency(1).recycle_after(3);
    let pool = builder.context(directory.path().to_owned()).build().unwrap();
    for _ in 0..5 {
        pool.spawn(note::job()).join().unwrap();
    }
    drop(pool);

    let diaries = fs::read_dir(directory.path()).unwrap();
    let mut diaries: Vec<_> =
        diaries.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()).collect();
    diaries.sort();
    assert_eq!(diaries, ["built 1 2 3 dropped", "built 1 2 dropped"]);
}

#[test]
fn a_state_that_fails_to_build_fails_one_job() {
    struct Connection(u32);
    impl State for Connection {
        fn configure() -> Result<Self, TaskError> {
            static TRIES: AtomicU32 = AtomicU32::new(0);
            match TRIES.fetch_add(1, Ordering::Relaxed) {
                0 => Err("connection refused".into()),
                earlier => Ok(Self(earlier)),
            }
        }
    }
    #[task]
    fn query(tally: &mut Tally, connection: &Connection) -> (u32, u32) {
        (tally.add(1), connection.0)
    }

    let pool = one_worker();
    pool.spawn(add::job(10)).join().unwrap();
    let failure = pool.spawn(query::job()).join().unwrap_err();
    assert_eq!(failure.to_string(), "`configure` failed: connection refused");
    assert_eq!(pool.spawn(query::job()).join().unwrap(), (11, 1));
    assert_eq!(pool.spawn(query::job()).join().unwrap(), (12, 1));
}

#[test]
fn a_struct_is_configured_until_that_succeeds_and_only_in_the_worker() {
    static CONFIGURED: AtomicU32 = AtomicU32::new(0);

    #[derive(Serialize, Deserialize)]
    struct TimesConfigured;
    impl Task for TimesConfigured {
        type Output = u32;

        fn configure() -> Result<(), TaskError> {
            match CONFIGURED.fetch_add(1, Ordering::Relaxed) {
                0 => Err("not yet".into()),
                _ => Ok(()),
            }
        }

        fn run(self) -> Result<u32, TaskError> {
            Ok(CONFIGURED.load(Ordering::Relaxed))
        }
    }

    let pool = one_worker();
    let failure = pool.spawn(TimesConfigured).join().unwrap_err();
    assert_eq!(failure.to_string(), "`configure` failed: not yet");
    for _ in 0..3 {
        assert_eq!(pool.spawn(TimesConfigured).join().unwrap(), 2);
    }
    assert_eq!(CONFIGURED.load(Ordering::Relaxed), 0);
}

#[derive(Serialize, Deserialize)]
struct Settings {
    greeting: String,
}

#[task]
fn greet(name: String) -> Result<String, TaskError> {
    Ok(format!("{}, {name}", context::<Settings>()?.greeting))
}

#[test]
fn each_pool_has_its_own_context() {
    let pools = ["Hello", "Hallo"].map(|greeting| {
        let settings = Settings { greeting: greeting.into() };
        Pool::builder().concurrency(1).context(settings).build().unwrap()
    });
    let greetings = pools.map(|pool| pool.spawn(greet::job("you".into())).join().unwrap());
    assert_eq!(greetings, ["Hello, you", "Hallo, you"]);
}

#[test]
fn a_missing_or_different_context_is_named() {
    let missing = one_worker().spawn(greet::job(String::new())).join().unwrap_err();
    assert!(missing.to_string().starts_with("the pool has no context"), "{missing}");

    let pool = Pool::builder().concurrency(1).context(7u8).build().unwrap();
    let different = pool.spawn(greet::job(String::new())).join().unwrap_err().to_string();
    assert!(different.starts_with("the context is not a `tasks::states::Settings`"), "{different}");
    assert_eq!(pool.spawn(try_job((), |()| Ok(*context::<u8>()?))).join().unwrap(), 7);

    let outside = context::<u8>().unwrap_err();
    assert_eq!(outside.to_string(), "states and the context exist only on a worker's own thread");
}
