//! Size, depth and spilling.

use std::io::{self, Write};
use std::thread;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{encoded, refusal, try_encode};
use crate::codec::{MAX_DEPTH, MAX_SIZE, SPILL_AT, Sink, decode, encode, tag};

const TOO_DEEP: &str = "the value is nested deeper than the limit of 512 levels";
const TOO_LARGE: &str = "the value is larger than the limit of 2.0 GiB";

/// Checks both sides of the limit on a thread's usual stack. `wrap` adds that many `levels`.
fn nests_to_the_limit<T>(leaf: T, levels: usize, wrap: fn(T) -> T)
where
    T: Serialize + DeserializeOwned + Send + 'static,
{
    let check = move || {
        let deepest = (0..MAX_DEPTH / levels).fold(leaf, |inner, _| wrap(inner));
        let bytes = encoded(&deepest);
        assert_eq!(encoded(&decode::<T>(&bytes).unwrap()), bytes);
        assert_eq!(try_encode(&[&deepest]).unwrap_err().to_string(), TOO_DEEP);
        let deeper = [&[tag::SEQ], &bytes[..], &[tag::END]].concat();
        assert_eq!(decode::<[T; 1]>(&deeper).err().unwrap().to_string(), TOO_DEEP);
    };
    thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn the_deepest_values_fit_a_thread_stack() {
    #[derive(Serialize, Deserialize)]
    struct Chain(Option<Box<Chain>>);
    #[derive(Serialize, Deserialize)]
    enum Tree {
        Leaf,
        Newtype(Box<Tree>),
        Tuple(u8, Box<Tree>),
        Struct { name: String, size: u64, child: Box<Tree> },
    }
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Leaf(u8),
        Node { child: Box<Untagged> },
    }

    nests_to_the_limit(Value::Null, 1, |inner| Value::Array(vec![inner]));
    nests_to_the_limit(json!(0), 1, |inner| Value::from_iter([("key", inner)]));
    nests_to_the_limit(Chain(None), 1, |inner| Chain(Some(inner.into())));
    nests_to_the_limit(Tree::Leaf, 1, |inner| Tree::Newtype(inner.into()));
    nests_to_the_limit(Tree::Leaf, 2, |inner| Tree::Tuple(0, inner.into()));
    nests_to_the_limit(Tree::Leaf, 2, |inner| Tree::Struct {
        name: String::new(),
        size: 0,
        child: inner.into(),
    });
    nests_to_the_limit(Untagged::Leaf(0), 1, |inner| Untagged::Node { child: inner.into() });
}

#[test]
fn endless_nesting_is_refused() {
    #[derive(Debug, Deserialize)]
    struct Chain(#[expect(dead_code)] Option<Box<Chain>>);

    for opening in [tag::SOME, tag::SEQ, tag::MAP, tag::VARIANT] {
        assert_eq!(refusal::<IgnoredAny>(&[opening; 10_000]), TOO_DEEP);
    }
    assert_eq!(refusal::<Chain>(&[tag::TRUE]), TOO_DEEP);
}

#[test]
fn the_size_limit_is_exact_and_comes_before_the_copy() {
    // Never touched, so it takes no memory.
    let zeros = vec![0u8; MAX_SIZE + 1];
    let spill = |length: usize| {
        encode(&(&zeros[..length], 1u8), Sink::spilling(&mut vec![0; 9], &mut io::sink()))
    };
    let framing = encoded(&(&zeros[..0], 1u8)).len();
    spill(MAX_SIZE - framing).unwrap();
    assert_eq!(spill(MAX_SIZE - framing + 1).unwrap_err().to_string(), TOO_LARGE);

    let mut buffer = Vec::new();
    assert_eq!(encode(&zeros, Sink::new(&mut buffer)).unwrap_err().to_string(), TOO_LARGE);
    assert!(buffer.capacity() < SPILL_AT);
    assert_eq!(refusal::<Vec<u8>>(&zeros), TOO_LARGE);
}

#[test]
fn false_counts_reserve_no_more_than_the_input_could_hold() {
    let empty = [tag::COUNTED_SEQ, 0xff, 0xff, 0xff, 0xff, tag::END];
    let bytes = [&[tag::SEQ], &empty.repeat(100)[..], &[tag::END]].concat();
    let lists: Vec<Vec<u64>> = decode(&bytes).unwrap();
    assert!(lists.iter().map(Vec::capacity).sum::<usize>() <= bytes.len());
}

#[test]
fn spilling_starts_just_past_the_mark() {
    let prefix = vec![9; 100];
    let fitting = SPILL_AT - prefix.len() - encoded(&Vec::<u8>::new()).len();
    for (length, spills) in [(fitting, false), (fitting + 1, true)] {
        let value = vec![1u8; length];
        let (mut buffer, mut spill) = (prefix.clone(), Vec::new());
        encode(&value, Sink::spilling(&mut buffer, &mut spill)).unwrap();
        let (used, unused) = if spills { (spill, buffer) } else { (buffer, spill) };
        assert_eq!(used, [prefix.clone(), encoded(&value)].concat());
        assert!(unused.is_empty());
    }
}

#[test]
fn a_large_slice_bypasses_the_buffer() {
    struct Addresses(Vec<*const u8>);
    impl Write for Addresses {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.push(bytes.as_ptr());
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let value = (vec![1u8; 1 << 20], vec![2u64; 1 << 16], "x".repeat(1 << 20));
    let (mut buffer, mut spill) = (Vec::new(), Addresses(Vec::new()));
    encode(&value, Sink::spilling(&mut buffer, &mut spill)).unwrap();
    assert!(spill.0.contains(&value.0.as_ptr()) && spill.0.contains(&value.2.as_ptr()));
    assert!(buffer.capacity() <= 2 * SPILL_AT);
}

#[test]
fn a_failed_spill_is_reported() {
    let mut full = &mut [0u8; 10][..];
    let failed = encode(&vec![0u8; SPILL_AT], Sink::spilling(&mut Vec::new(), &mut full));
    assert!(failed.unwrap_err().to_string().starts_with("cannot store the value: "));
}
