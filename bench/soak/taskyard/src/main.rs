//! `bench-soak STORE SECONDS`: a steady load on an empty store, while its producer, services, keepers
//! and workers are killed and frozen at random. It prints what a leak would show in, and fails if a
//! job is lost or a tag is out of order.

mod ledger;
mod readings;
mod roles;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use taskyard::Queue;

const FAULT_EVERY: Duration = Duration::from_millis(500);
const READINGS: u32 = 10;

fn main() -> Result<()> {
    taskyard::init();
    match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [role, store, ledger] if role == "serve" => roles::serve(store, ledger),
        [role, store, producer] if role == "produce" => roles::produce(store, producer.parse()?),
        [store, seconds] => soak(store, Duration::from_secs(seconds.parse()?)),
        _ => bail!("usage: bench-soak STORE SECONDS"),
    }
}

/// A child that ends with this program's hold on it.
struct Process(Child);

impl Process {
    fn start(role: &str, store: &str, argument: impl AsRef<Path>) -> Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.args([role, store]).arg(argument.as_ref()).stdout(Stdio::piped());
        Ok(Self(command.spawn()?))
    }

    /// Kills a producer, and returns how many of its jobs were acknowledged.
    fn acknowledged(mut self) -> Result<u64> {
        self.0.kill()?;
        let last = self.0.stdout.take().and_then(|out| BufReader::new(out).lines().last());
        last.map_or(Ok(0), |line| Ok(line?.parse()?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ended_already = (self.0.kill(), self.0.wait());
    }
}

fn signal(pid: u32, signal: Signal) {
    let _ended_already = Pid::from_raw(pid as i32).map(|pid| kill_process(pid, signal));
}

fn soak(store: &str, length: Duration) -> Result<()> {
    let (queue, ledger) = (Queue::open(store)?, tempfile::NamedTempFile::new()?);
    let serve = || Process::start("serve", store, &ledger);
    let produce = |number: usize| Process::start("produce", store, number.to_string());
    // The veteran is never killed, so that a leak has the whole run to show.
    let (veteran, mut victims, mut producer) = (serve()?, [serve()?, serve()?], produce(0)?);
    let (mut acknowledged, mut faults, mut random) = (Vec::new(), 0, fastrand::Rng::with_seed(1));

    println!("{}", readings::HEADING);
    let began = Instant::now();
    for reading in 1..=READINGS {
        while began.elapsed() < length * reading / READINGS {
            thread::sleep(FAULT_EVERY);
            faults += 1;
            let victim = &mut victims[random.usize(..2)];
            match random.u8(..12) {
                0 | 1 => *victim = serve()?,
                2 => {
                    signal(victim.0.id(), Signal::TERM);
                    victim.0.wait()?;
                    *victim = serve()?;
                }
                3 => {
                    signal(victim.0.id(), Signal::STOP);
                    thread::sleep(roles::LEASE * 3 / 2);
                    signal(victim.0.id(), Signal::CONT);
                }
                4 | 5 => {
                    acknowledged.push(producer.acknowledged()?);
                    producer = produce(acknowledged.len())?;
                }
                _ => {
                    let keeper_or_worker = random.choice(readings::descendants(veteran.0.id()));
                    keeper_or_worker.into_iter().for_each(|pid| signal(pid, Signal::KILL));
                }
            }
        }
        println!("{:>7} {}", began.elapsed().as_secs(), readings::take(veteran.0.id(), store)?);
    }

    acknowledged.push(producer.acknowledged()?);
    let deadline = Instant::now() + Duration::from_secs(60);
    while let counts = queue.counts()?
        && counts.scheduled + counts.ready + counts.running + counts.dead > 0
    {
        ensure!(Instant::now() < deadline, "jobs are left: {counts:?}");
        thread::sleep(FAULT_EVERY);
    }
    let repeats = ledger::check(ledger.path(), &acknowledged)?;
    let jobs: u64 = acknowledged.iter().sum();
    println!("{jobs} jobs and {faults} faults: none lost, tags in order, {repeats} ran again");
    Ok(())
}
