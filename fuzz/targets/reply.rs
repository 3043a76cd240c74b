//! No line from a long-lived program makes its reader panic, and an output is always JSON.
#![no_main]

#[path = "../../crates/taskyard-cli/src/command/json.rs"]
mod json;
#[path = "../../crates/taskyard-cli/src/command/reply.rs"]
mod reply;

use serde_json::value::RawValue;

libfuzzer_sys::fuzz_target!(|line: &[u8]| {
    for line in [
        line,
        &[br#"{"id":1,"output":"#, line, b"}"].concat(),
        &[br#"{"id":1,"error":1,"retry_in":"#, line, b"}"].concat(),
    ] {
        if let Ok(Ok(output)) = reply::parse(line, 1) {
            let canonical = RawValue::from_string(json::canonical(&output)).unwrap();
            assert_eq!(json::canonical(&canonical), canonical.get());
        }
    }
});
