//! The dashboard on a real store, through HTTP and through Chromium.
#![cfg(unix)]

mod access;
mod browser;
mod browsing;
mod pages;
mod site;

taskyard::test_worker!();
