//! The `web` example, as its own text says to use it.
#![cfg(feature = "tokio")]

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::child::Child;
use crate::example::example;
use crate::support::*;

fn request(address: &str, line: &str) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "{line} HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply.split_once("\r\n\r\n").unwrap().1.to_owned()
}

#[test]
fn every_accepted_job_finishes_after_a_kill_and_a_restart() {
    let (program, home) = (example("web"), tempfile::tempdir().unwrap());
    let start = || {
        let mut command = Command::new(&program);
        let mut server =
            command.arg("127.0.0.1:0").current_dir(&home).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(server.stdout.take().unwrap()).lines().next();
        (Child(server), line.unwrap().unwrap().replace("listening on ", ""))
    };
    let (killed, address) = start();
    let ids: Vec<_> =
        (0..20).map(|n| request(&address, &format!("POST /signups/user{n}"))).collect();
    drop(killed);

    let (mut server, address) = start();
    for (n, id) in ids.iter().enumerate() {
        await_that("the job has succeeded", || {
            request(&address, &format!("GET /jobs/{id}")).contains("succeeded")
        });
        let letter = fs::read_to_string(home.path().join(format!("outbox/{id}.txt"))).unwrap();
        assert_eq!(letter, format!("Welcome, user{n}!\n"));
    }
    server.signal(Signal::TERM);
    assert!(server.wait().success());
}
