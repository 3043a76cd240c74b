//! Tasks and states that are async.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;
use std::{fs, future};

use taskyard::{AsyncState, FailureKind, Pool, State, TaskError, context, task, tasks};
use tokio::runtime::Handle;
use tokio::task::{JoinHandle, yield_now};
use tokio::time::sleep;

use crate::one_worker;

#[task]
async fn parse_slowly(text: String) -> anyhow::Result<u32> {
    let not_send = Rc::new(text);
    sleep(Duration::from_millis(1)).await;
    Ok(not_send.parse()?)
}

#[tokio::test]
async fn an_async_task_runs_in_a_worker_and_stays_callable() {
    let pool = one_worker();
    assert_eq!(pool.spawn(parse_slowly::job("4".into())).await.unwrap(), 4);
    let failure = pool.spawn(parse_slowly::job("x".into())).await.unwrap_err();
    assert_eq!(failure.to_string(), parse_slowly("x".into()).await.unwrap_err().to_string());
}

#[test]
fn an_async_task_that_never_wakes_times_out() {
    #[task(timeout = "50ms")]
    async fn stuck() -> ! {
        loop {
            future::pending::<()>().await;
        }
    }

    assert_eq!(one_worker().spawn(stuck::job()).join().unwrap_err().kind(), FailureKind::Timeout);
}

/// Like a database client, it relies on something that it spawned while it was built.
struct Client {
    driver: JoinHandle<()>,
    requests: u32,
}

impl AsyncState for Client {
    async fn configure() -> Result<Self, TaskError> {
        sleep(Duration::from_millis(1)).await;
        Ok(Self { driver: tokio::spawn(future::pending()), requests: 0 })
    }
}

#[tasks]
impl Client {
    #[task]
    async fn request(&mut self) -> u32 {
        yield_now().await;
        assert!(!self.driver.is_finished());
        self.requests += 1;
        self.requests
    }

    #[task]
    fn requests(&self) -> u32 {
        self.requests
    }
}

#[test]
fn an_async_state_serves_async_and_plain_tasks_whichever_comes_first() {
    for plain_first in [false, true] {
        let pool = one_worker();
        if plain_first {
            assert_eq!(pool.spawn(requests::job()).join().unwrap(), 0);
        }
        assert_eq!(pool.spawn(request::job()).join().unwrap(), 1);
        assert_eq!(pool.spawn(request::job()).join().unwrap(), 2);
        assert_eq!(pool.spawn(requests::job()).join().unwrap(), 2);
    }
}

#[test]
fn a_plain_state_of_an_async_task_is_built_and_dropped_inside_the_runtime() {
    struct Lazy(PathBuf);
    impl State for Lazy {
        fn configure() -> Result<Self, TaskError> {
            Handle::try_current()?;
            Ok(Self(context::<PathBuf>()?.join("dropped")))
        }
    }
    impl Drop for Lazy {
        fn drop(&mut self) {
            fs::write(&self.0, Handle::try_current().is_ok().to_string()).unwrap();
        }
    }
    #[task]
    async fn touch(lazy: &Lazy) -> PathBuf {
        lazy.0.clone()
    }

    let directory = tempfile::tempdir().unwrap();
    let pool = Pool::builder().context(directory.path().to_owned()).build().unwrap();
    let path = pool.spawn(touch::job()).join().unwrap();
    drop(pool);
    assert_eq!(fs::read_to_string(path).unwrap(), "true");
}

#[test]
fn what_a_job_spawns_as_it_ends_does_not_wait_for_the_next_job() {
    /// Like a pooled connection's, it leaves its rollback to a spawned task.
    struct Transaction(PathBuf);
    impl Drop for Transaction {
        fn drop(&mut self) {
            let path = self.0.clone();
            tokio::spawn(async move { fs::write(path, "rolled back") });
        }
    }
    #[task]
    async fn give_up(path: PathBuf) -> anyhow::Result<()> {
        let _transaction = Transaction(path);
        anyhow::bail!("no such row")
    }

    let (pool, directory) = (one_worker(), tempfile::tempdir().unwrap());
    let path = directory.path().join("log");
    assert_eq!(
        pool.spawn(give_up::job(path.clone())).join().unwrap_err().kind(),
        FailureKind::Error
    );
    assert_eq!(fs::read_to_string(path).unwrap(), "rolled back");
}
