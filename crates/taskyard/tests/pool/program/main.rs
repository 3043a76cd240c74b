//! The pool in a program with a plain `main`.
//!
//! Its workers are forked, so it repeats the tests about supervision. Its own tests need a whole
//! program, to kill it or read its output: they start this one again with a scenario's name.

// Its `#[test]` takes the place of the built-in one.
#[macro_use]
extern crate libtest_mimic_collect;

#[macro_use]
mod scenario;

mod ending;
mod output;
mod resources;
mod starting;

#[path = "../descendants.rs"]
mod descendants;
#[path = "../faults.rs"]
mod faults;
#[path = "../limits.rs"]
mod limits;
#[path = "../options.rs"]
mod options;
#[path = "../payloads.rs"]
mod payloads;
#[path = "../random.rs"]
mod random;
#[path = "../states.rs"]
mod states;
#[path = "../support/mod.rs"]
mod support;

fn main() {
    scenario::play_if_asked();
    taskyard::init();
    libtest_mimic_collect::TestCollection::run();
}
