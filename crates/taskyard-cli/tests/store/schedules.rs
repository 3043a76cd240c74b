//! Schedules in `taskyard serve`, and `taskyard schedules`.

use rustix::process::Signal;

use crate::support::wait_until;
use crate::yard::{Yard, on_each_store};

#[test]
fn a_declared_schedule_fires_and_can_be_managed() {
    on_each_store(|yard| {
        let config = r#"tasks: { note: { command: [sh, -c, "echo {word} >> notes"] } }
schedules:
  often: { task: note, args: { word: tick }, fixed_delay: 20ms }
  yearly: { task: note, args: { word: newyear }, cron: "0 0 1 1 *", zone: Europe/Berlin }"#;
        let service = yard.serve(config, "");
        wait_until("it has fired twice", || yard.place.read("notes").matches("tick").count() > 1);
        yard.run("schedules pause often").ok();
        let run: u64 = yard.run("schedules run yearly").ok().trim().parse().unwrap();
        yard.queue.wait::<String>(run.into()).unwrap().unwrap();
        assert!(yard.place.read("notes").contains("newyear"));

        let listed = yard.json("schedules");
        assert_eq!((&listed[0]["name"], &listed[0]["paused"]), (&"often".into(), &true.into()));
        assert_eq!(listed[1]["last"]["job"], run);
        assert!(listed[1]["next"][4].as_str().unwrap().ends_with("-12-31T23:00:00.000Z"));
        yard.run("schedules resume often").ok();
        yard.run("schedules pause typo").with(1, &["`typo`"]);
        yard.run("schedules remove yearly").with(1, &["`yearly`"]);

        service.signal(Signal::INT);
        service.wait().with(130, &[]);
        yard.run("schedules remove yearly").ok();
        let table = yard.run("schedules").ok();
        assert!(table.contains("no service fires it") && !table.contains("yearly"), "{table}");
    });
}

#[test]
fn the_example_is_a_configuration_that_serves() {
    let yard = Yard::sqlite();
    let id = yard.enqueue("greet", r#"{"name": "Ada"}"#);
    yard.drain(include_str!("../../../../examples/serve/taskyard.yml")).ok();
    assert_eq!(yard.job(id).result.unwrap(), r#""Hello, Ada\n""#);
}
