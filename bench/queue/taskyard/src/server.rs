//! What jobs cost a Redis server.

use anyhow::{Context, Result};
use redis::{Client, Connection, InfoDict};

pub struct Meter {
    connection: Connection,
    jobs: f64,
    /// The CPU seconds at the last report, and the bytes before the first job.
    seconds: f64,
    bytes: f64,
}

impl Meter {
    pub fn new(url: &str, jobs: usize) -> Result<Self> {
        let mut connection = Client::open(url)?.get_connection()?;
        let (seconds, bytes) = read(&mut connection)?;
        Ok(Self { connection, jobs: jobs as f64, seconds, bytes })
    }

    /// Prints what it took to get each job to this stage, and the memory that each has there.
    pub fn report(&mut self, stage: &str) -> Result<()> {
        let (seconds, bytes) = read(&mut self.connection)?;
        println!("{:.2}\tus {stage}", (seconds - self.seconds) * 1e6 / self.jobs);
        println!("{:.0}\tB {stage}", (bytes - self.bytes) / self.jobs);
        self.seconds = seconds;
        Ok(())
    }
}

fn read(connection: &mut Connection) -> Result<(f64, f64)> {
    let info: InfoDict = redis::cmd("INFO").query(connection)?;
    let number = |name| info.get::<f64>(name).context(name);
    let bytes = number("used_memory")? - number("mem_not_counted_for_evict")?;
    Ok((number("used_cpu_sys")? + number("used_cpu_user")?, bytes))
}
