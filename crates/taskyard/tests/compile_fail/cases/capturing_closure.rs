fn main() {
    let factor = 2;
    let _ = taskyard::job(21, |n: u32| n * factor);
}
