use taskyard::scheduled;

#[scheduled]
fn no_timing() {}

#[scheduled(fixed_rate = "1s", cron = "* * * * *")]
fn two_timings() {}

#[scheduled(fixed_rate = "soon")]
fn no_duration() {}

#[scheduled(fixed_delay = "0s")]
fn no_time() {}

#[scheduled(cron = "61 * * * *")]
fn no_expression() {}

#[scheduled(cron = "0 0 30 2 *")]
fn no_date() {}

#[scheduled(cron = "@daily", zone = "Europe/Berln")]
fn no_zone() {}

#[scheduled(fixed_rate = "1s", zone = "UTC")]
fn idle_zone() {}

#[scheduled(fixed_delay = "1s", overlap = true)]
fn overlapping_delay() {}

#[scheduled(every = "1s")]
fn unknown_option() {}

#[scheduled(fixed_rate = "1s")]
fn with_argument(_user: u64) {}

fn main() {}
