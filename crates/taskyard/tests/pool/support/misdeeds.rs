//! The ways in which a job goes wrong.
#![allow(unsafe_code)]

use std::hint::black_box;
use std::mem::MaybeUninit;
use std::{ptr, thread};

use super::MIB;

pub fn hang(_: ()) {
    loop {
        thread::park();
    }
}

pub fn abort(_: ()) {
    std::process::abort()
}

pub fn segfault(_: ()) {
    // SAFETY: a volatile write may go to an address outside every allocation; this one traps.
    unsafe { ptr::without_provenance_mut::<u8>(8).write_volatile(1) }
}

pub fn block_all_signals() {
    let mut all = MaybeUninit::uninit();
    // SAFETY: `sigfillset` initialises the set before `pthread_sigmask` reads it.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), ptr::null_mut());
    }
}

/// Uses `depth` KiB of stack, at least.
pub fn recurse(depth: u64) -> u64 {
    let mut frame = [0u8; 1024];
    black_box(&mut frame);
    if depth == 0 { 0 } else { black_box(recurse(depth - 1)) + 1 }
}

/// Makes this process's resident memory grow for good.
pub fn leak(mebibytes: u64) {
    black_box(vec![1u8; (mebibytes * MIB) as usize].leak());
}

/// Overwrites the memory that this process shares with others, as a wild pointer might.
pub fn scribble(mut next_byte: impl FnMut() -> u8) {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    for (range, _) in maps.lines().filter_map(|line| line.split_once(" rw-s ")) {
        let (start, end) = range.split_once('-').unwrap();
        let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).unwrap());
        for address in start..end {
            // SAFETY: the address is mapped and writable. Only this worker, which is doomed, is hurt.
            unsafe { ptr::with_exposed_provenance_mut::<u8>(address).write_volatile(next_byte()) }
        }
    }
}
