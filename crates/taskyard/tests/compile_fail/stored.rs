use taskyard::{Queue, background, job};

#[background(priority = "high")]
fn wrong_priority() {}

#[background]
struct NoFunction;

fn main() {
    let _ = Queue::open("memory:").unwrap().enqueue(job(1, |n| n + 1));
}
