//! Whatever a worker writes to shared memory, the parent survives and every job ends.
#![no_main]

libfuzzer_sys::fuzz_target!(|script: &[u8]| taskyard::__private::play(script));
