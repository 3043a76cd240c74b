//! Tasks, their states, their errors and their values.

mod declarations;
