//! `taskyard dashboard`. Its pages are tested with the crate that makes them.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use crate::support::{PROGRAM, Place};

#[test]
fn the_printed_address_and_no_other_leads_in() {
    let place = Place::new();
    drop(taskyard::Queue::open(place.path("jobs.db")).unwrap());
    let mut command = place.program(PROGRAM);
    command.args(["dashboard", "--store", "jobs.db"]).stdin(Stdio::null());
    let mut child = command.stdout(File::create(place.path("address")).unwrap()).spawn().unwrap();
    place.wait_for("address", "\n");
    let printed = place.read("address");
    let (address, page) = printed.trim().strip_prefix("http://").unwrap().split_once('/').unwrap();
    let get = |page: &str| {
        let (mut stream, mut reply) = (TcpStream::connect(address)?, String::new());
        write!(stream, "GET /{page} HTTP/1.0\r\nHost: {address}\r\n\r\n")?;
        stream.read_to_string(&mut reply).map(|_| reply)
    };
    let replies = [page, page.split_once('?').unwrap().0, ""].map(get);
    child.kill().unwrap();
    child.wait().unwrap();
    let [with_token, without, root] = replies.map(Result::unwrap);
    assert!(address.starts_with("127.0.0.1:"));
    assert!(with_token.contains("set-cookie: taskyard-") && with_token.contains("location: ./\r"));
    assert!(without.contains(" 401 ") && root.contains(" 401 "));
}

#[test]
fn a_public_address_and_a_missing_store_are_refused() {
    let place = Place::new();
    for (listen, code, cause) in [("0.0.0.0:0", 2, "--public"), ("0", 1, "typo.db")] {
        let mut command = place.program(PROGRAM);
        command.args(["dashboard", "--store", "typo.db", "--listen", listen]);
        place.spawn(&mut command, "").end().with(code, &[cause]);
    }
    assert!(!place.path("typo.db").exists());
}
