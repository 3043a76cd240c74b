//! `taskyard dashboard`.

use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::process::ExitCode;

use axum::Router;
use axum::http::StatusCode;
use clap::Args;
use taskyard_dashboard::{Access, Dashboard, Token};

use crate::exit::Usage;
use crate::http;
use crate::store::StoreOptions;
use crate::token::TokenOptions;

/// Serve web pages that show what is stuck and why, and fix it
#[derive(Args)]
pub struct Options {
    /// HOST:PORT, or a port on loopback; 0 takes a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: String,
    /// Allow an address that other machines can reach. The traffic is not encrypted
    #[arg(long)]
    public: bool,
    /// Answer to this host name too, besides IP addresses and localhost
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    #[command(flatten)]
    token: TokenOptions,
    #[command(flatten)]
    store: StoreOptions,
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    let listen = &options.listen;
    let addresses = std::net::ToSocketAddrs::to_socket_addrs(listen);
    if !options.public && addresses.into_iter().flatten().any(|it| !it.ip().is_loopback()) {
        Err(Usage(format!(
            "other machines can reach `{listen}`, and the token would cross the network in the \
             clear; use an SSH tunnel or a proxy with TLS, or add `--public`"
        )))?;
    }
    // A browser sends a host's cookies to all its ports, where other users may listen. Under a path
    // that they cannot guess, they never get ours. A token that is given comes with a fixed address.
    let (token, path) = match options.token.read()? {
        Some(given) => (given.reveal().parse()?, "/".into()),
        None => (Token::random(), format!("/{:016x}/", getrandom::u64()?)),
    };
    let queue = options.store.open_existing()?;
    let listener = http::bind(listen)?;
    let mut address = listener.local_addr()?;
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    // One that was given stays out of the log.
    let query = if path == "/" { "token=YOUR_TOKEN".into() } else { token.query() };
    writeln!(io::stdout(), "http://{address}{path}?{query}")?;

    let dashboard = Dashboard::new(&queue, Access::Token(token));
    let pages = options.host.iter().fold(dashboard, Dashboard::host).into_router();
    let app = if path == "/" { pages } else { Router::new().nest(&path, pages) };
    let elsewhere =
        (StatusCode::UNAUTHORIZED, "Open the address that `taskyard dashboard` printed.\n");
    http::runtime()?.block_on(http::serve(listener, app.fallback(elsewhere)))?;
    Ok(ExitCode::SUCCESS)
}
