//! The schedules that a service declares: its attributes, with its configuration laid over them.

use std::collections::BTreeMap;

use crate::Error;
use crate::queue::{Definition, RunOptions, SCHEDULED_QUEUE, wrong_schedule};
use crate::schedule::{Declaration, Timetable, Timing};
use crate::service::builder::Settings;
use crate::service::catalog::Catalog;
use crate::task::Registration;

pub(in crate::service) struct Declared {
    pub(super) definition: Definition,
    pub(super) table: Timetable,
    /// Whether this service has stored it. After that it gives way to a later definition.
    pub(super) is_registered: bool,
}

pub(in crate::service) type Declarations = BTreeMap<String, Declared>;

/// Fails with the name of the first schedule that is wrong.
pub(in crate::service) fn declarations(
    settings: &Settings,
    catalog: &Catalog,
) -> Result<Declarations, Error> {
    let of_attribute = |attribute: &Declaration| {
        let queue = attribute.queue.unwrap_or(SCHEDULED_QUEUE).into();
        (
            attribute.task.to_owned(),
            Definition { queue, ..plain(attribute.task, attribute.timing()) },
        )
    };
    let attributes = inventory::iter().filter(|_| !settings.is_only_declared);
    let mut all: BTreeMap<_, _> = attributes.map(of_attribute).collect();
    for (name, section) in &settings.schedules {
        let attribute = all.remove(name);
        if attribute.is_none() && section.is_override() {
            let problem = "no `#[scheduled]` function has this name; to declare a schedule, give \
                           its `task` and one of `fixed_delay`, `fixed_rate` and `cron`";
            return Err(wrong_schedule(name, problem));
        }
        let definition = section.lay_over(attribute.unwrap_or_else(|| plain(name, Timing::UNSET)));
        // A task that the file declares as a program is for `taskyard serve`, and so is its schedule.
        let task = &definition.task;
        let is_for_others = settings.programs.contains(task) && !catalog.knows(task);
        if section.enabled == Some(false) || is_for_others {
            definition.timetable(name)?;
        } else {
            all.insert(name.clone(), definition);
        }
    }
    let check = |(name, definition): (String, Definition)| {
        let table = definition.timetable(&name)?;
        check_call(&definition, catalog).map_err(|problem| wrong_schedule(&name, problem))?;
        Ok((name, Declared { definition, table, is_registered: false }))
    };
    all.into_iter().map(check).collect()
}

fn plain(task: &str, timing: Timing) -> Definition {
    Definition {
        task: task.into(),
        args: "{}".into(),
        queue: SCHEDULED_QUEUE.into(),
        timing,
        options: RunOptions::default(),
    }
}

fn check_call(Definition { task, args, .. }: &Definition, catalog: &Catalog) -> Result<(), String> {
    match Registration::named(task) {
        Some(linked) => (linked.stored.check)(args)
            .map_err(|cause| format!("its `args` do not fit the task `{task}`: {cause}")),
        None if catalog.knows(task) => Ok(()),
        None => Err(format!("this service has no task named `{task}`")),
    }
}
