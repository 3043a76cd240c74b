#[derive(serde::Deserialize)]
struct Connection;

#[taskyard::task]
fn query(_connection: Connection) {}

fn main() {}
