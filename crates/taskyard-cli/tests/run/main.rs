//! `taskyard run`, as a program. The tests read Linux's `/proc`.

mod commands;
mod input;
mod output;
mod resuming;
mod support;
mod terminal;
mod workers;
