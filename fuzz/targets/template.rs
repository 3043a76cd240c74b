//! No command makes its parser panic, and no item changes a script or the number of words.
#![no_main]

#[path = "../../crates/taskyard-cli/src/command/json.rs"]
mod json;
#[path = "../../crates/taskyard-cli/src/command/line.rs"]
mod line;
#[path = "../../crates/taskyard-cli/src/command/shell.rs"]
mod shell;
#[path = "../../crates/taskyard-cli/src/command/template.rs"]
mod template;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use line::CommandLine;
use template::{Syntax, Values};

libfuzzer_sys::fuzz_target!(|input: (bool, bool, Vec<Vec<u8>>, &[u8])| {
    let (has_fields, is_script, words, item) = input;
    let words: Vec<_> = words.into_iter().map(OsString::from_vec).collect();
    let Ok(command) = CommandLine::for_items(&words, Syntax { has_fields, is_script }) else {
        return;
    };
    let fill = |item| {
        command.fill(&Values { item, json: serde_json::from_slice(item).ok(), number: 1, slot: 1 })
    };
    if let (Ok(hostile), Ok(plain)) = (fill(item), fill(b"1")) {
        assert_eq!(hostile.len(), plain.len());
        assert!(!is_script || hostile[2] == plain[2]);
    }
});
