//! A SQLite store that fails at one step of firing after another.

use std::fs::{self, File};

use crate::support::*;

#[test]
fn later_runs_happen_once_each_after_an_error_at_any_step() {
    let directory = tempfile::tempdir().unwrap();
    let (store, log) = (directory.path().join("jobs.db"), directory.path().join("log"));
    let subscriber = tracing_subscriber::fmt().with_writer(File::create(&log).unwrap()).finish();
    let _scope = tracing::subscriber::set_default(subscriber);
    let yard = Yard::open(store.display().to_string());
    let _service = yard.serve("tick: { task: say, args: { word: a }, fixed_rate: 1h }");
    let saboteur = rusqlite::Connection::open(&store).unwrap();

    let refuse = |step| {
        let trigger =
            format!("CREATE TRIGGER fault BEFORE {step} BEGIN SELECT RAISE(FAIL, 'no'); END");
        (trigger, "DROP TRIGGER fault")
    };
    let faults = [
        ("ALTER TABLE schedules RENAME TO away".into(), "ALTER TABLE away RENAME TO schedules"),
        refuse("INSERT ON jobs"),
        refuse("INSERT ON uniques"),
        refuse("UPDATE OF revision ON meta"),
        refuse("INSERT ON schedules"),
    ];
    assert_eq!(yard.settle("tick"), 1);
    for (index, (fault, repair)) in faults.iter().enumerate() {
        saboteur.execute_batch(fault).unwrap();
        yard.advance(HOUR);
        let errors = || fs::read_to_string(&log).unwrap().matches("firing schedules").count();
        wait_until("the error is reported", || errors() > index);
        assert_eq!(yard.runs("tick").len(), index + 1, "{fault}");
        saboteur.execute_batch(repair).unwrap();
        assert_eq!(yard.settle("tick"), index + 2, "{fault}");
    }
}
