use taskyard::task;

#[task(timeot = "1s")]
fn unknown() {}

#[task(retries = 1, retries = 2)]
fn repeated() {}

#[task(timeout = 15)]
fn number() {}

#[task(backoff = "15")]
fn no_unit() {}

#[task(timeout = "0s")]
fn zero() {}

#[task(retries = -1)]
fn negative() {}

#[task(name = "")]
fn nameless() {}

#[task(name = "𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞")]
fn wordy() {}

fn main() {}
