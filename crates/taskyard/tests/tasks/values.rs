//! Arguments and results arrive as they were sent, or their job fails.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::IpAddr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use taskyard::{Failure, FailureKind, Pool, job, task};

use crate::one_worker;

/// The worker prints what it got, so that a change on the way back cannot undo one on the way there.
#[track_caller]
fn crosses<T: Serialize + DeserializeOwned + Debug + Send + 'static>(pool: &Pool, value: T) {
    let sent = format!("{value:?}");
    let (seen, back) = pool.spawn(job(value, |it| (format!("{it:?}"), it))).join().unwrap();
    assert_eq!(seen, sent);
    assert_eq!(format!("{back:?}"), sent);
}

#[track_caller]
fn refused<T: Debug>(result: Result<T, Failure>, cause: &str) {
    let failure = result.unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Error);
    assert!(failure.to_string().contains(cause), "{failure}");
}

#[test]
fn values_that_other_formats_change_arrive_equal() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Host {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        alias: Option<String>,
        #[serde(flatten)]
        route: Route,
    }
    #[derive(Debug, Serialize, Deserialize)]
    struct Route {
        address: IpAddr,
        port: Option<Option<u16>>,
    }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Number(u8),
        Host(Host),
    }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Internal {
        Empty,
        Host(Host),
    }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(tag = "type", content = "data")]
    enum Adjacent {
        Empty,
        Pair(u8, Option<()>),
    }

    let host =
        || Host { alias: None, route: Route { address: [10, 0, 0, 1].into(), port: Some(None) } };
    let pool = one_worker();
    crosses(&pool, json!({"list": [1, -2, 0.5, null, u64::MAX], "empty": {}}));
    crosses(&pool, host());
    crosses(&pool, [Untagged::Number(1), Untagged::Host(host())]);
    crosses(&pool, [Internal::Empty, Internal::Host(host())]);
    crosses(&pool, [Adjacent::Empty, Adjacent::Pair(1, Some(()))]);
    crosses(&pool, (Some(None::<u8>), Some(()), u128::MAX, i128::MIN, f64::NAN, -0.0f32));
    crosses(&pool, BTreeMap::from([((1, 'a'), vec![0u8, 255]), ((2, 'b'), vec![])]));
}

#[cfg(unix)]
#[test]
fn a_value_that_serde_cannot_write_fails_only_its_job() {
    use std::ffi::OsString;
    use std::os::unix::ffi::OsStringExt;
    use std::path::PathBuf;

    #[task]
    fn rename(path: PathBuf, name: Vec<u8>) -> (Vec<u8>, PathBuf) {
        // Enough to have left the worker before the path is refused.
        (vec![1; 1 << 20], path.with_file_name(OsString::from_vec(name)))
    }

    let pool = one_worker();
    let argument = pool.spawn(rename::job(OsString::from_vec(vec![0xff]).into(), b"b".into()));
    let result = pool.spawn(rename::job("a".into(), vec![0xff]));
    let sound = pool.spawn(rename::job("a".into(), b"b".into()));
    refused(argument.join(), "invalid UTF-8");
    refused(result.join(), "invalid UTF-8");
    assert!(sound.join().unwrap() == (vec![1; 1 << 20], "b".into()));
}

#[test]
fn a_value_that_cannot_be_read_fails_only_its_job() {
    #[derive(Debug, Serialize, Deserialize)]
    struct WriteOnly(#[serde(skip_serializing)] u8, u8);

    let pool = one_worker();
    refused(pool.spawn(job(WriteOnly(1, 2), |it| it.0)).join(), "invalid length 1");
    refused(pool.spawn(job(1, |n| WriteOnly(n, n))).join(), "invalid length 1");
    crosses(&pool, 1);
}

fn nested(levels: usize) -> Value {
    (0..levels).fold(Value::Null, |inner, _| Value::Array(vec![inner]))
}

#[test]
fn nesting_past_the_limit_fails_only_its_job() {
    let pool = one_worker();
    refused(pool.spawn(job(nested(513), drop)).join(), "limit of 512 levels");
    refused(pool.spawn(job(513, nested)).join(), "limit of 512 levels");
    crosses(&pool, nested(500));
}

#[test]
fn a_size_past_the_limit_fails_only_its_job() {
    // Never touched, so it takes no memory.
    fn zeros((): ()) -> Vec<u8> {
        vec![0; 2 << 30]
    }

    let pool = one_worker();
    refused(pool.spawn(job(zeros(()), drop)).join(), "limit of 2.0 GiB");
    refused(pool.spawn(job((), zeros)).join().map(drop), "limit of 2.0 GiB");
    crosses(&pool, 1);
}

#[test]
fn a_gibibyte_crosses_both_ways() {
    // Its length is prime, so a block that lands in the wrong place shows.
    let block: Vec<u8> = (0..65_521u32).map(|n| (n ^ n >> 8) as u8).collect();
    let blocks = (1 << 30) / block.len() + 1;
    let back = one_worker().spawn(job(block.repeat(blocks), |bytes| bytes)).join().unwrap();
    assert_eq!(back.len(), block.len() * blocks);
    assert!(back.chunks(block.len()).all(|chunk| chunk == block));
}
