#[taskyard::task]
fn answer() -> u32 {
    42
}

fn main() {
    let pool = taskyard::Pool::new().unwrap();
    pool.spawn(|| 42);
    pool.spawn(answer());
}
