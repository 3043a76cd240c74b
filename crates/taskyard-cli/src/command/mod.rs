//! Other programs as jobs: a command that is run for each item, or a long-lived program that is
//! sent one request after another. Tasks call this inside a pool's worker, which is what times,
//! measures and kills the programs.

pub mod json;
mod line;
mod long_lived;
mod pipes;
mod printed;
mod process;
mod reply;
mod shell;
mod template;

pub use line::CommandLine;
pub use long_lived::{LongLived, Request};
pub use pipes::{unread_bytes, wait_readable};
pub use process::{Exit, Stream, execute};
pub use template::{Placeholder, Syntax, Template, Values};
