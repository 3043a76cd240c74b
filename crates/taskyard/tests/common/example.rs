//! The crate's examples, as programs that tests can run.

use std::path::PathBuf;
use std::process::Command;

/// Builds an example, which `cargo test --test NAME` alone would leave missing or stale.
pub fn example(name: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--offline", "--message-format=json", "--example", name]);
    // With the options of the run that built this test, cargo has nothing left to compile.
    if cfg!(feature = "tokio") {
        cargo.current_dir("../..").arg("--all-features");
    }
    let built = cargo.output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let mut messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter();
    let executable = |message: serde_json::Value| message["executable"].as_str().map(PathBuf::from);
    messages.find_map(|message| executable(message.unwrap())).unwrap()
}
