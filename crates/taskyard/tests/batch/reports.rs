//! Reports of progress.

use std::time::Duration;

use taskyard::{Batch, Report};

use crate::support::{Board, pool};
use crate::{Rig, counts, words};

#[test]
fn reports_come_while_every_job_is_slow_and_at_the_end() {
    let (board, mut reports) = (Board::new(), Vec::new());
    let pool = pool(1);
    let batch = Batch::new(&pool).report_every(Duration::from_millis(5), |report| {
        reports.push(*report);
        if reports.len() == 3 {
            board.release("slow");
        }
    });
    let last = batch.run([board.hold("slow")], |_, _| Ok(())).unwrap();
    assert_eq!((reports[2].percent(), reports[2].time_left()), (Some(0.0), None));
    assert!(reports[2].elapsed >= Duration::from_millis(15));
    assert_eq!((reports.last(), counts(last)), (Some(&last), [1, 0, 0]));
}

#[test]
fn the_total_is_known_from_an_exact_size_or_the_end_of_the_source() {
    let rig = Rig::new();
    let total = |jobs: &mut dyn Iterator<Item = _>| {
        let mut total = None;
        let batch = rig.batch().report_every(Duration::MAX, |report| total = report.total);
        batch.fail_fast(true).run(jobs, |_, _| Ok(())).unwrap();
        total
    };
    let failing = "! ".repeat(5000);
    assert_eq!(total(&mut Vec::from_iter(words(&failing)).into_iter()), Some(5000));
    assert_eq!(total(&mut words(&failing)), None);
    assert_eq!(total(&mut words("a b")), Some(2));
}

#[test]
fn a_report_is_one_line() {
    let mut report = Report::default();
    assert_eq!(report.to_string(), "0 succeeded, 0 failed, 0 skipped in 0s (0.00/s)");
    (report.succeeded, report.failed, report.skipped) = (1190, 10, 800);
    (report.elapsed, report.total) = (Duration::from_secs(60), Some(100_000));
    let start = "1190 succeeded, 10 failed, 800 skipped in 1m (20.0/s), 2% of 100000";
    assert_eq!(report.to_string(), format!("{start}, 1h 22m left"));
    report.interrupted = true;
    assert_eq!(report.to_string(), format!("{start}, interrupted"));
}
