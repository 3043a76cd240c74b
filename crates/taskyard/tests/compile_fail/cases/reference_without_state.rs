#[taskyard::task]
fn greet(_name: &String) {}

fn main() {}
