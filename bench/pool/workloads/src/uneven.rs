//! Jobs that keep a core busy for very different times.

use std::hint::black_box;
use std::time::Instant;

const JOBS: u32 = 128;
/// About 0.1 ms at 4 GHz. The longest job has a thousand times as many.
const FEWEST_ROUNDS: f64 = 100_000.0;
const MULTIPLIER: u64 = 6_364_136_223_846_793_005;

/// Steps a generator `rounds` times. Each step needs the last, so every build takes as long.
#[inline(never)]
pub fn churn(rounds: u64) -> u64 {
    let multiplier = black_box(MULTIPLIER);
    (0..rounds).fold(0, |x: u64, _| x.wrapping_mul(multiplier).wrapping_add(1))
}

/// What `churn` returns, by doubling the step.
fn expected(rounds: u64) -> u64 {
    let (mut x, mut multiplier, mut increment) = (0u64, MULTIPLIER, 1u64);
    for bit in 0..u64::BITS {
        if rounds >> bit & 1 == 1 {
            x = x.wrapping_mul(multiplier).wrapping_add(increment);
        }
        increment = increment.wrapping_mul(multiplier.wrapping_add(1));
        multiplier = multiplier.wrapping_mul(multiplier);
    }
    x
}

/// `batch(lengths)` runs `churn` on each and returns the results in input order.
pub fn uneven(mut batch: impl FnMut(&[u64]) -> Vec<u64>) {
    let mut run = |lengths: &[u64]| {
        let start = Instant::now();
        assert!(batch(lengths).into_iter().eq(lengths.iter().copied().map(expected)));
        start.elapsed()
    };
    // Short jobs first, which also teach a pool that adapts to expect short ones.
    run(&[FEWEST_ROUNDS as u64; 1000]);

    // A geometric series, in an order that mixes long and short.
    let rank = |job| f64::from(job * 37 % JOBS) / f64::from(JOBS - 1);
    let lengths: Vec<_> =
        (0..JOBS).map(|job| (FEWEST_ROUNDS * 1000f64.powf(rank(job))) as u64).collect();
    println!("{:.1}\tms", run(&lengths).as_secs_f64() * 1e3);
}
