fn main() {
    let pool = taskyard::Pool::new().unwrap();
    pool.spawn(|| 42);
}
