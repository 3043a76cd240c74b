use taskyard::{task, tasks};

#[task]
struct Model;

impl Model {
    #[task]
    fn outside(&self) {}
}

#[task]
impl Model {}

#[tasks]
impl Model {
    #[task]
    fn consume(self) {}
}

#[tasks]
fn function() {}

struct Generic<T>(T);

#[tasks]
impl<T> Generic<T> {}

fn main() {}
