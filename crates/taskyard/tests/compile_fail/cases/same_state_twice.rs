use taskyard::{State, TaskError, task};

struct Model;
type Alias = Model;

impl State for Model {
    fn configure() -> Result<Self, TaskError> {
        Ok(Model)
    }
}

#[task]
fn twice(_one: &Model, _other: &mut Alias) {}

fn main() {}
