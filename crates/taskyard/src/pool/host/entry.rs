//! How a program that a pool has started finds its way into taskyard.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::os::if_processes;

static IS_INITIALISED: AtomicBool = AtomicBool::new(false);

/// Call this first in `main`. In a worker process it never returns.
///
/// A pool gets its workers by starting this program again. Code before this call therefore runs in
/// those processes too, and code after it does not. It also works as the first line of a
/// `#[tokio::main]`. In a test binary, use [`test_worker!`](crate::test_worker) instead.
pub fn init() {
    if !IS_INITIALISED.swap(true, Relaxed) {
        take_role(false);
    }
}

/// Makes pools work in a test binary, under `cargo test` and nextest. Write it once, among the tests.
///
/// It adds a test named `taskyard_worker`, which is where workers enter.
#[macro_export]
macro_rules! test_worker {
    () => {
        #[test]
        fn taskyard_worker() {
            $crate::__private::TestWorker::enter();
        }

        $crate::__private::inventory::submit! {
            $crate::__private::TestWorker(::core::concat!(::core::module_path!(), "::taskyard_worker"))
        }
    };
}

/// The path of the test that `test_worker!` adds.
pub struct TestWorker(pub &'static str);

inventory::collect!(TestWorker);

impl TestWorker {
    /// The body of that test.
    pub fn enter() {
        take_role(true);
    }

    /// The arguments that make this binary run that test alone, on the main thread.
    pub(super) fn arguments() -> Option<[&'static str; 4]> {
        let (_crate, name) = inventory::iter::<Self>().next()?.0.split_once("::")?;
        Some([name, "--exact", "--nocapture", "--test-threads=1"])
    }
}

/// Whether starting this program again leads to `init`.
pub(super) fn is_initialised() -> bool {
    IS_INITIALISED.load(Relaxed)
}

if_processes!({
    use super::child::take_role;
} else {
    fn take_role(_is_test: bool) {}
});
