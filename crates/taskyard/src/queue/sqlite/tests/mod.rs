mod files;
mod fixture;

use crate::queue::store::contract::{Site, contract_tests};

fn new_site() -> Site {
    let directory = tempfile::tempdir().unwrap();
    let url = format!("{}/jobs.db?durability=relaxed", directory.path().display());
    Site { url, guard: Box::new(directory) }
}

contract_tests!(new_site);
