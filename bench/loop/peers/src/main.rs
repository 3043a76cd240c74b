//! Single-thread executors.

use bench_loop_workloads::{Executor, Tally, args, spawn, switch, wake, wake_self};
use futures::task::LocalSpawnExt;

struct Peer(String);

impl Executor for Peer {
    fn run<F>(&self, tally: &Tally, count: u64, task: impl Fn(u64) -> F)
    where
        F: Future<Output = ()> + 'static,
    {
        let mut tokio = tokio::runtime::Builder::new_current_thread();
        let on_tokio = async {
            (0..count).for_each(|x| drop(tokio::task::spawn_local(task(x))));
            tally.finished().await;
        };
        match self.0.as_str() {
            "tokio-localset" => {
                tokio::task::LocalSet::new().block_on(&tokio.build().unwrap(), on_tokio);
            }
            "tokio-localruntime" => {
                tokio.build_local(Default::default()).unwrap().block_on(on_tokio)
            }
            // Draining with `try_tick` is faster than `run`.
            "async-executor" => {
                let executor = async_executor::LocalExecutor::new();
                (0..count).for_each(|x| executor.spawn(task(x)).detach());
                while executor.try_tick() {}
            }
            "async-executor-static" => {
                let executor = async_executor::LocalExecutor::new().leak();
                (0..count).for_each(|x| executor.spawn(task(x)).detach());
                while executor.try_tick() {}
            }
            "futures-localpool" => {
                let mut pool = futures::executor::LocalPool::new();
                let spawner = pool.spawner();
                (0..count).for_each(|x| spawner.spawn_local(task(x)).unwrap());
                pool.run();
            }
            other => panic!("unsupported: {other}"),
        }
    }
}

fn main() {
    let (workload, peer) = args();
    match workload.as_str() {
        "loop-switch" => switch(&Peer(peer), wake_self),
        "loop-spawn" => spawn(&Peer(peer)),
        "loop-wake" => wake(&Peer(peer)),
        other => panic!("unsupported: {other}"),
    }
}
