//! What becomes of each kind of return type.

use std::error::Error;
use std::path::PathBuf;
use std::rc::Rc;
use std::{fmt, fs, io};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use taskyard::{Call, Failure, FailureKind, Job, Pool, TaskError, task};

use crate::one_worker;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Upload {
    Refused { status: u16 },
    Unreadable(BadPixel),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct BadPixel(u32);

impl fmt::Display for Upload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cannot upload")
    }
}

impl Error for Upload {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Refused { .. } => None,
            Self::Unreadable(cause) => Some(cause),
        }
    }
}

impl fmt::Display for BadPixel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bad pixel {}", self.0)
    }
}

impl Error for BadPixel {}

const UNREADABLE: Upload = Upload::Unreadable(BadPixel(7));
const CHAIN: [&str; 2] = ["cannot upload", "bad pixel 7"];

#[track_caller]
fn fails_with<C: Call<Output = ()> + Send>(pool: &Pool, job: Job<C>, chain: &[&str]) -> Failure {
    let failure = pool.spawn(job).join().unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Error);
    assert_eq!(failure.chain().collect::<Vec<_>>(), chain);
    failure
}

/// A job of a task that returns this error.
macro_rules! failing {
    ($ty:ty = $error:expr) => {{
        #[task]
        fn fail() -> Result<(), $ty> {
            Err($error)
        }
        fail::job()
    }};
}

#[test]
fn a_result_is_known_by_its_type_not_its_name() {
    type Outcome = io::Result<String>;
    mod lookalike {
        #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        pub struct Result<T, E>(pub T, pub E);
    }

    #[task]
    fn read(path: PathBuf) -> Outcome {
        fs::read_to_string(path)
    }
    #[task]
    fn pair() -> lookalike::Result<u8, u8> {
        lookalike::Result(1, 2)
    }
    #[task]
    fn nested() -> Result<Result<u8, String>, std::convert::Infallible> {
        Ok(Err("a value".into()))
    }

    let (pool, directory) = (one_worker(), tempfile::tempdir().unwrap());
    let path = directory.path().join("note");
    let missing = pool.spawn(read::job(path.clone())).join().unwrap_err();
    assert_eq!(missing.to_string(), read(path.clone()).unwrap_err().to_string());
    fs::write(&path, "hello").unwrap();
    assert_eq!(pool.spawn(read::job(path)).join().unwrap(), "hello");
    assert_eq!(pool.spawn(pair::job()).join().unwrap(), lookalike::Result(1, 2));
    assert_eq!(pool.spawn(nested::job()).join().unwrap(), Err("a value".into()));
}

#[test]
fn errors_keep_their_message_and_causes() {
    #[derive(Debug)]
    struct Local(Rc<Upload>);
    impl fmt::Display for Local {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            self.0.fmt(f)
        }
    }
    impl Error for Local {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            self.0.source()
        }
    }

    let pool = one_worker();
    fails_with(&pool, failing!(TaskError = UNREADABLE.into()), &CHAIN);
    fails_with(&pool, failing!(anyhow::Error = UNREADABLE.into()), &CHAIN);
    fails_with(&pool, failing!(io::Error = io::Error::other(UNREADABLE)), &CHAIN);
    fails_with(&pool, failing!(Box<dyn Error> = UNREADABLE.into()), &CHAIN);
    fails_with(&pool, failing!(Box<dyn Error + Send> = Box::new(UNREADABLE)), &CHAIN);
    fails_with(&pool, failing!(Box<dyn Error + Send + Sync> = UNREADABLE.into()), &CHAIN);
    fails_with(&pool, failing!(Local = Local(UNREADABLE.into())), &CHAIN);
    fails_with(&pool, failing!(String = "no paper".into()), &["no paper"]);
    fails_with(&pool, failing!(&'static str = "no ink"), &["no ink"]);
}

#[test]
fn a_serde_error_comes_back_as_itself() {
    let pool = one_worker();
    let failure = fails_with(&pool, failing!(Upload = UNREADABLE), &CHAIN);
    assert_eq!(failure.downcast(), Some(UNREADABLE));
    assert_eq!(failure.downcast::<BadPixel>(), None);
    assert_eq!(failure.downcast::<serde_json::Value>(), None);

    let untyped = fails_with(&pool, failing!(anyhow::Error = UNREADABLE.into()), &CHAIN);
    assert_eq!(untyped.downcast::<Upload>(), None);
}

#[test]
fn any_other_error_is_shown_as_well_as_it_can_be() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct OnlyDebug(u8);
    #[derive(Serialize, Deserialize)]
    struct Silent(u8);

    let pool = one_worker();
    let displayed = fails_with(&pool, failing!(char = 'x'), &["x"]);
    assert_eq!(displayed.downcast(), Some('x'));
    let debugged = fails_with(&pool, failing!(OnlyDebug = OnlyDebug(1)), &["OnlyDebug(1)"]);
    assert_eq!(debugged.downcast(), Some(OnlyDebug(1)));
    let named = fails_with(&pool, failing!(Silent = Silent(2)), &[std::any::type_name::<Silent>()]);
    assert_eq!(named.downcast::<Silent>().unwrap().0, 2);
    fails_with(&pool, failing!(io::SeekFrom = io::SeekFrom::End(0)), &["End(0)"]);
}

#[test]
fn an_errors_own_conversion_is_used() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Gone;
    impl From<Gone> for TaskError {
        fn from(_: Gone) -> Self {
            Self::new("it is gone").permanent()
        }
    }

    let failure = fails_with(&one_worker(), failing!(Gone = Gone).retries(3), &["it is gone"]);
    assert_eq!((failure.attempts(), failure.downcast()), (1, Some(Gone)));
}

#[test]
fn a_task_error_passes_through_anyhow_whole() {
    #[task(retries = 3)]
    fn publish() -> anyhow::Result<()> {
        let refused = TaskError::typed(Upload::Refused { status: 403 }).permanent();
        Err(anyhow::Error::from(refused)).context("cannot publish")
    }

    let failure = fails_with(&one_worker(), publish::job(), &["cannot publish", "cannot upload"]);
    assert_eq!(failure.downcast(), Some(Upload::Refused { status: 403 }));
    assert_eq!(failure.attempts(), 1);
}

#[test]
fn an_error_that_cannot_be_written_still_gives_its_message() {
    #[derive(Debug, Serialize)]
    enum Private {
        #[serde(skip)]
        Secret,
    }

    let failure = one_worker().spawn(failing!(Private = Private::Secret)).join().unwrap_err();
    assert!(
        failure.to_string().starts_with("Secret: the error's value cannot be sent"),
        "{failure}"
    );
}
