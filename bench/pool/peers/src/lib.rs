//! What the peers' drivers share.

use std::thread;

pub use bench_pool_workloads::*;
use crossbeam_channel::{Receiver, Sender, unbounded};

/// Receives `n` `(input, result)` pairs and puts the results in input order.
pub fn collect<R: Clone + Default>(results: &Receiver<(u64, R)>, n: u64) -> Vec<R> {
    let mut ordered = vec![R::default(); n as usize];
    for (x, result) in results.iter().take(n as usize) {
        ordered[x as usize] = result;
    }
    ordered
}

/// `WORKERS` threads that take inputs from one queue.
pub struct Threads<R> {
    inputs: Sender<u64>,
    results: Receiver<(u64, R)>,
}

impl<R: Clone + Default + Send + 'static> Threads<R> {
    /// `worker()` makes one thread's task function.
    pub fn new<W: FnMut(u64) -> R + Send + 'static>(worker: impl Fn() -> W) -> Self {
        let (inputs, queue) = unbounded();
        let (done, results) = unbounded();
        for _ in 0..WORKERS {
            let (queue, done, mut work) = (queue.clone(), done.clone(), worker());
            thread::spawn(move || queue.iter().try_for_each(|x| done.send((x, work(x)))));
        }
        Self { inputs, results }
    }

    pub fn call(&self, x: u64) -> R {
        self.inputs.send(x).unwrap();
        self.results.recv().unwrap().1
    }

    pub fn batch(&self, n: u64) -> Vec<R> {
        (0..n).for_each(|x| self.inputs.send(x).unwrap());
        collect(&self.results, n)
    }
}
