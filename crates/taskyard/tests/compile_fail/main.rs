//! Misuse that must not compile, and what the compiler then says.
//!
//! `TRYBUILD=overwrite` rewrites the expected messages.

#[test]
fn misuse_says_what_to_write_instead() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/compile_fail/cases/*.rs");
    if cfg!(feature = "queue") {
        cases.compile_fail("tests/compile_fail/scheduled.rs");
        cases.compile_fail("tests/compile_fail/stored.rs");
    }
    if cfg!(not(feature = "tokio")) {
        cases.compile_fail("tests/compile_fail/async_without_tokio.rs");
    }
}
