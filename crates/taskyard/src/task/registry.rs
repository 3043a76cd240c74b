//! The named tasks that are linked into this program.

use super::{Call, NamedTask, Runner, TaskError};

/// One named task. The attributes submit these.
pub struct Registration {
    name: &'static str,
    /// The module that defines it, for messages.
    module: &'static str,
    pub(crate) runner: Runner,
    #[cfg(feature = "queue")]
    pub(crate) stored: super::json::Stored,
}

inventory::collect!(Registration);

/// A task under its name or one of its aliases.
#[cfg(feature = "queue")]
pub(crate) type Named = (&'static str, &'static Registration);

impl Registration {
    /// Describes `T`, which `module` defines.
    pub const fn of<T: NamedTask>(module: &'static str) -> Self {
        Self {
            name: T::NAME,
            module,
            runner: <T as Call>::ROUTE.runner,
            #[cfg(feature = "queue")]
            stored: super::json::Stored::of::<T>(),
        }
    }

    /// Every name and alias with its task, sorted, and so the same in every process of this build.
    /// A name that two tasks share is an error.
    #[cfg(feature = "queue")]
    pub(crate) fn all() -> Result<&'static [Named], &'static str> {
        static ALL: std::sync::LazyLock<Result<Vec<Named>, String>> =
            std::sync::LazyLock::new(|| {
                let mut all = Vec::new();
                for task in inventory::iter::<Registration>() {
                    all.push((task.name, task));
                    all.extend(task.stored.storage.aliases.iter().map(|&alias| (alias, task)));
                }
                all.sort_unstable_by_key(|&(name, _)| name);
                match all.array_windows().find(|[one, other]| one.0 == other.0) {
                    Some([(name, one), (_, other)]) => Err(one.clash(name, other)),
                    None => Ok(all),
                }
            });
        ALL.as_deref().map_err(String::as_str)
    }

    /// The task with this name or alias.
    #[cfg(feature = "queue")]
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        let tasks = Self::all().ok()?;
        tasks.binary_search_by_key(&name, |&(name, _)| name).ok().map(|index| tasks[index].1)
    }

    #[cfg(feature = "queue")]
    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    fn clash(&self, name: &str, other: &Self) -> String {
        format!(
            "two tasks are named `{name}`, in `{}` and `{}`; rename one with `#[task(name = \"...\")]`",
            self.module, other.module
        )
    }

    /// The only task called `name`.
    pub(crate) fn find(name: &str) -> Result<&'static Self, TaskError> {
        let mut matches = inventory::iter::<Self>().filter(|task| task.name == name);
        let problem = match (matches.next(), matches.next()) {
            (Some(task), None) => return Ok(task),
            (None, _) => format!(
                "the worker program has no task named `{name}`; \
                 if another crate defines it, link that crate with `use that_crate as _;`"
            ),
            (Some(one), Some(other)) => one.clash(name, other),
        };
        Err(TaskError::new(problem).permanent())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task;

    #[task(name = "registry.once")]
    fn once() {}

    #[task(name = "registry.twice")]
    fn twice() {}

    mod other {
        #[crate::task(name = "registry.twice")]
        fn twice() {}
    }

    fn problem(name: &str) -> String {
        Registration::find(name).err().unwrap().to_string()
    }

    #[test]
    fn a_task_is_found_by_the_name_in_its_attribute() {
        assert_eq!(Registration::find("registry.once").unwrap().module, module_path!());
        assert_eq!(once::ROUTE.name, Some("registry.once"));
        assert!(problem("once").starts_with("the worker program has no task named `once`"));
    }

    #[test]
    fn a_name_that_two_tasks_share_is_refused_with_both_modules() {
        let problem = problem("registry.twice");
        assert!(problem.contains("::tests`") && problem.contains("::tests::other`"), "{problem}");
    }

    #[cfg(feature = "sqlite")]
    #[test]
    fn while_a_name_is_shared_no_job_is_stored_and_no_service_starts() {
        let queue = crate::Queue::open("memory:").unwrap();
        let service = crate::Service::builder(&queue).start().unwrap_err();
        for error in [queue.enqueue(once::job()).unwrap_err(), service] {
            assert!(
                error.to_string().starts_with("two tasks are named `registry.twice`"),
                "{error}"
            );
        }
    }
}
