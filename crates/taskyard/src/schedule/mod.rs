//! When a schedule's next run is due: pure functions of time.

mod declaration;
#[cfg(test)]
mod tests;
mod timetable;
mod timing;

pub use declaration::Declaration;
pub(crate) use timetable::{Cursor, Ending, Step, Timetable};
pub use timing::Timing;
pub(crate) use timing::as_text;
