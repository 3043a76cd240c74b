#[taskyard::task]
async fn fetch() {}

fn main() {}
