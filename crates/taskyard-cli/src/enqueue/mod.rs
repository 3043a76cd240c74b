//! `taskyard enqueue`.

mod bulk;

use std::process::ExitCode;

use anyhow::Context;
use clap::Args;
use serde_json::json;
use serde_json::value::RawValue;
use taskyard::{Job, JobId, Queue, RawCall};

use crate::command::{Placeholder, Syntax, Template, Values, json};
use crate::exit::Usage;
use crate::job_options::JobOptions;
use crate::output::views::JobView;
use crate::output::{Format, Printer, note};
use crate::store::StoreOptions;

const EXAMPLES: &str = r#"In --tag and --unique, {NAME} is a field of the arguments, and {{NAME}} is that text itself.

Examples:
  taskyard enqueue resize '{"src": "a.png", "dst": "a.webp"}' --wait
  taskyard enqueue invoice --tag 'account-{account}' < invoices.jsonl"#;

/// Store a job, or one for each line of JSON on stdin, and print the ids
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The task's name
    task: String,
    /// The arguments, such as {"to": "ada@example.org"} [default: JSON Lines on stdin]
    #[arg(value_name = "JSON", allow_negative_numbers = true)]
    args: Option<String>,
    #[command(flatten)]
    job: JobOptions,
    /// Wait for each job to end, and print its result instead of its id
    #[arg(long)]
    wait: bool,
    /// Skip the input before this line, to go on where an enqueue stopped
    #[arg(long, value_name = "N", conflicts_with = "args")]
    from_line: Option<u64>,
    #[command(flatten)]
    store: StoreOptions,
    #[command(flatten)]
    format: Format,
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    let recipe = Recipe::new(options)?;
    let Some(args) = &options.args else { return bulk::enqueue(options, &recipe) };
    let args = serde_json::from_str(args)
        .map_err(|cause| Usage(format!("the arguments are not JSON: {}", json::problem(&cause))))?;
    let job = recipe.job(args, 1).map_err(Usage)?;
    let (queue, mut printer) = (options.store.open()?, Printer::new());
    let id = queue.enqueue(job)?;
    let has_succeeded = match (options.wait, options.format.json) {
        (true, _) => print_outcome(&queue, id, options.format, &mut printer)?,
        (false, true) => printer.json_line(&json!({ "id": id })).map(|()| true)?,
        (false, false) => printer.write(format_args!("{id}\n")).map(|()| true)?,
    };
    printer.flush().with_context(|| format!("job {id} is stored"))?;
    Ok(if has_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Makes the job for some arguments.
struct Recipe<'a> {
    options: &'a Options,
    tag: Option<Template>,
    unique: Option<Template>,
}

impl<'a> Recipe<'a> {
    fn new(options: &'a Options) -> Result<Self, Usage> {
        let syntax = Syntax { has_fields: true, is_script: false };
        let [tag, unique] = [&options.job.tag, &options.job.unique]
            .map(|text| text.as_ref().map(|text| Template::parse(text.as_bytes(), syntax)));
        let mut used = tag.iter().chain(&unique).flat_map(Template::placeholders);
        if used.any(|used| *used == Placeholder::Slot) {
            return Err(Usage("`--tag` and `--unique` cannot use `{%}`".into()));
        } else if options.task.starts_with(['{', '[']) {
            return Err(Usage("write the task's name before its arguments".into()));
        }
        drop(used);
        Ok(Self { options, tag, unique })
    }

    fn job(&self, args: &RawValue, number: u64) -> Result<Job<RawCall>, String> {
        let fill = |template: &Option<Template>| {
            let fill = |template: &Template| {
                let item = json::text_of(args);
                let values = Values { item: item.as_bytes(), json: Some(args), number, slot: 0 };
                template.fill(&values).map(|text| String::from_utf8_lossy(&text).into_owned())
            };
            template.as_ref().map(fill).transpose()
        };
        let (tag, unique) = (fill(&self.tag)?, fill(&self.unique)?);
        let options =
            JobOptions { tag, unique, queue: self.options.job.queue.clone(), ..self.options.job };
        Ok(options.job(&self.options.task, args))
    }
}

/// Waits for a job, and returns whether it has succeeded.
fn print_outcome(
    queue: &Queue,
    id: JobId,
    format: Format,
    printer: &mut Printer,
) -> anyhow::Result<bool> {
    let cannot_wait = || format!("job {id} is stored, but its result cannot be read");
    let outcome = queue.wait::<Box<RawValue>>(id).with_context(cannot_wait)?;
    match &outcome {
        _ if format.json => {
            printer.json_line(&JobView::of(&queue.job(id)?.with_context(cannot_wait)?)?)?
        }
        Ok(result) => printer.payload(&json::text_of(result))?,
        Err(_) => {}
    }
    if let Err(failure) = &outcome {
        note(format_args!("job {id} failed: {failure}"));
        failure.stderr().lines().for_each(|line| note(format_args!("| {line}")));
    }
    Ok(outcome.is_ok())
}
