//! The tasks that a service can run.

use super::builder::Settings;
use super::call::{self, Preparer};
use crate::queue::check_name;
use crate::task::{Options, Registration};

/// Both lists are in the order of the names.
pub(super) struct Catalog {
    pub names: Vec<String>,
    pub tasks: Vec<Known>,
}

pub(super) struct Known {
    pub prepare: Preparer,
    /// For whatever a job does not set itself. Every option is set.
    pub options: Options,
    /// In place of those retries, for a schedule's run.
    pub run_retries: u32,
}

impl Catalog {
    pub fn new(settings: &Settings, declared: Vec<(String, Preparer)>) -> Result<Self, String> {
        let known = |name: &str, prepare, attribute: &Options| {
            let from_file = settings.task_options.get(name).unwrap_or(&Options::UNSET);
            let own = from_file.or(attribute);
            let run_retries = own.retries.unwrap_or(0);
            Known { prepare, options: own.or(&settings.job_defaults), run_retries }
        };
        let mut all = Vec::new();
        let linked = if settings.is_only_declared { &[] } else { Registration::all()? };
        for (index, (name, task)) in linked.iter().enumerate() {
            let task = known(task.name(), call::linked(index), &task.stored.defaults);
            all.push((name.to_string(), task));
        }
        for (name, prepare) in declared {
            check_name("task", &name)?;
            let task = known(&name, prepare, &Options::UNSET);
            all.push((name, task));
        }
        all.sort_by(|(one, _), (other, _)| one.cmp(other));
        if let Some([(name, _), _]) = all.array_windows().find(|[one, other]| one.0 == other.0) {
            return Err(format!("two tasks are named `{name}`; declare one under another name"));
        }
        let (names, tasks) = all.into_iter().unzip();
        Ok(Self { names, tasks })
    }

    pub fn knows(&self, task: &str) -> bool {
        self.names.binary_search_by(|name| name.as_str().cmp(task)).is_ok()
    }
}
