//! Schedules, with real workers, on a clock that the tests move. The suite runs on every store.
#![cfg(all(unix, feature = "sqlite"))]

mod declaring;
mod deploying;
mod firing;
mod managing;
mod store_errors;
mod support;

taskyard::test_worker!();

/// Makes a test of each case. `$open` gives the URL of an empty store, and whatever keeps it there.
macro_rules! suite {
    ($open:expr) => {
        suite! { $open;
            declaring::a_marked_function_runs_in_a_worker,
            declaring::a_file_overrides_attributes_and_switches_them_off,
            declaring::a_file_schedules_tasks_with_arguments,
            declaring::a_wrong_schedule_is_refused_by_name,
            declaring::a_service_can_opt_out,
            deploying::a_restart_resets_no_interval_and_repeats_no_initial_delay,
            deploying::downtime_is_made_up_for_once_or_skipped,
            deploying::the_latest_definition_fires_until_its_services_are_gone,
            deploying::a_schedule_fires_only_while_a_service_declares_it,
            deploying::a_run_of_a_task_that_is_gone_holds_nothing_up,
            deploying::a_frozen_service_does_not_overlap_with_its_successor,
            firing::each_due_time_gives_one_run_among_many_services,
            firing::no_run_is_early_or_off_the_grid,
            firing::a_delay_counts_from_the_end_of_a_run,
            firing::a_slow_run_builds_no_backlog,
            firing::runs_overlap_if_asked_to,
            firing::failures_are_not_retried_and_stop_nothing,
            firing::a_backlog_of_other_jobs_delays_no_run,
            firing::a_full_queue_only_postpones_a_run,
            managing::a_schedule_is_listed_with_its_last_outcome_and_next_times,
            managing::a_pause_outlasts_restarts_and_is_not_made_up_for,
            managing::a_schedule_that_never_rests_can_be_changed_from_elsewhere,
            managing::a_run_by_hand_takes_its_turn,
            managing::a_schedule_can_be_changed_and_removed,
            managing::what_cannot_be_done_is_refused,
            managing::each_call_has_an_async_form,
        }
    };
    ($open:expr; $($module:ident::$case:ident,)*) => {$(
        #[test]
        fn $case() {
            let (url, _kept) = $open;
            crate::$module::$case(&crate::support::Yard::open(url));
        }
    )*};
}

#[cfg(feature = "redis")]
mod redis {
    fn store() -> (String, redis_servers::Server) {
        let server = redis_servers::Server::start("");
        (format!("{}?durability=relaxed", server.url()), server)
    }

    suite!(store());
}

mod sqlite {
    fn store() -> (String, tempfile::TempDir) {
        let directory = tempfile::tempdir().unwrap();
        (format!("{}/jobs.db", directory.path().display()), directory)
    }

    suite!(store());
}
