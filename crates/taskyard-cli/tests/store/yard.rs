//! A store, with the program pointed at it.

use std::process::Command;

use redis_servers::Server;
use serde_json::Value;
use taskyard::{JobId, JobInfo, Queue};

use crate::support::{Ended, PROGRAM, Place, Running, wait_until};

pub const TOKEN: &str = "0123456789abcdef-secret";

pub struct Yard {
    pub place: Place,
    pub url: String,
    pub queue: Queue,
    /// Where `serve` is started, which is not where its configuration is.
    pub elsewhere: Place,
}

pub fn on_each_store(test: impl Fn(&Yard)) {
    test(&Yard::sqlite());
    let server = Server::durable();
    test(&Yard::at(server.url()));
}

impl Yard {
    pub fn sqlite() -> Self {
        let place = Place::new();
        let url = format!("{}?durability=relaxed", place.path("jobs.db").display());
        Self { queue: Queue::open(&url).unwrap(), place, url, elsewhere: Place::new() }
    }

    pub fn at(url: String) -> Self {
        Self {
            queue: Queue::open(&url).unwrap(),
            place: Place::new(),
            url,
            elsewhere: Place::new(),
        }
    }

    /// `words` are split at spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = self.place.program(PROGRAM);
        command.args(words.split_whitespace()).env("TASKYARD_STORE", &self.url);
        command
    }

    #[track_caller]
    pub fn run(&self, words: &str) -> Ended {
        self.feed(words, "")
    }

    #[track_caller]
    pub fn feed(&self, words: &str, input: impl AsRef<[u8]>) -> Ended {
        self.place.spawn(&mut self.command(words), input).end()
    }

    /// Runs a script in which `$0` is the program.
    #[track_caller]
    pub fn script(&self, script: &str) -> Ended {
        self.place.script(&format!("export TASKYARD_STORE='{}'; {script}", self.url))
    }

    #[track_caller]
    pub fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{words} --json")).ok()).unwrap()
    }

    /// The ids that `jobs list` gives with these options.
    #[track_caller]
    pub fn listed(&self, options: &str) -> Vec<u64> {
        let jobs = self.json(&format!("jobs list {options}"));
        jobs.as_array().unwrap().iter().map(|job| job["id"].as_u64().unwrap()).collect()
    }

    #[track_caller]
    pub fn enqueue(&self, task_and_options: &str, args: &str) -> u64 {
        let mut command = self.command(&format!("enqueue {task_and_options}"));
        self.place.spawn(command.arg(args), "").end().ok().trim().parse().unwrap()
    }

    #[track_caller]
    pub fn job(&self, id: u64) -> JobInfo {
        self.queue.job(JobId::from(id)).unwrap().unwrap()
    }

    /// The arguments of every job, the oldest first.
    pub fn stored(&self) -> Vec<String> {
        self.queue
            .jobs(&taskyard::Filter::new().oldest_first())
            .map(|job| job.unwrap().args)
            .collect()
    }

    pub fn serve_command(&self, config: &str, options: &str) -> Command {
        self.place.write("serve.yml", config);
        let mut command = self.elsewhere.program(PROGRAM);
        command.args(["serve", "--store", &self.url, "--config"]).arg(self.place.path("serve.yml"));
        command.args(options.split_whitespace());
        command
    }

    pub fn serve(&self, config: &str, options: &str) -> Running<'_> {
        self.elsewhere.spawn(&mut self.serve_command(config, options), "")
    }

    #[track_caller]
    pub fn drain(&self, config: &str) -> Ended {
        self.serve(config, "--drain").end()
    }

    /// Starts `serve` on a free port, which it also returns.
    pub fn listen(&self, config: &str, token: &str) -> (Running<'_>, u16) {
        let mut command = self.serve_command(config, "--listen 0");
        let running = self.elsewhere.spawn(command.env("TASKYARD_TOKEN", token), "");
        let port = || {
            let log = self.elsewhere.read("stderr");
            log.split_once("http://127.0.0.1:")?.1.split_once(' ')?.0.parse().ok()
        };
        wait_until("it listens", || port().is_some());
        (running, port().unwrap())
    }
}
