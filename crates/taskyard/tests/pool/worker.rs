//! A worker program that is a different build from the tests; `other_programs.rs` uses it.

#[taskyard::task]
fn introduce(greeting: String) -> String {
    format!("{greeting} from a worker with {:?}", Vec::from_iter(std::env::args().skip(1)))
}

fn main() {
    taskyard::init();
}
