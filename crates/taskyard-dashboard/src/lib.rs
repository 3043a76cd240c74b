//! A web dashboard for taskyard's stored jobs: what is stuck and why, and the means to fix it.
//!
//! It is an axum [`Router`] that works under any path.
//!
//! ```
//! use axum::Router;
//! use taskyard::Queue;
//! use taskyard_dashboard::{Access, Dashboard, Token};
//!
//! let queue = Queue::open("memory:")?;
//! let token = Token::random();
//! println!("http://localhost:3000/jobs?{}", token.query());
//! let dashboard = Dashboard::new(&queue, Access::Token(token));
//! let app: Router = Router::new().nest("/jobs", dashboard.into_router());
//! # Ok::<(), taskyard::Error>(())
//! ```

#![forbid(unsafe_code)]

mod access;
mod assets;
mod changes;
mod chart;
mod diagnosis;
mod frame;
mod guard;
mod link;
mod notice;
mod pages;
mod selection;
mod text;
mod visit;
mod words;

use std::sync::Arc;

use axum::{Router, middleware};
use taskyard::Queue;

pub use access::{Access, ShortToken, Token};

/// The dashboard of one store, to be mounted with [`into_router`](Self::into_router).
#[derive(Debug)]
#[must_use = "mount it with `into_router`"]
pub struct Dashboard {
    queue: Queue,
    access: Access,
    hosts: Vec<String>,
}

impl Dashboard {
    /// Whoever has `access` can read, retry, cancel and delete every job in the store.
    pub fn new(queue: &Queue, access: Access) -> Self {
        Self { queue: queue.clone(), access, hosts: Vec::new() }
    }

    /// Also answers to this host name, such as `admin.example.com`, on any port.
    ///
    /// IP addresses and `localhost` always work. Other names are refused until they are listed,
    /// because a hostile site can point its own name at your server (DNS rebinding).
    pub fn host(mut self, name: impl Into<String>) -> Self {
        self.hosts.push(name.into());
        self
    }

    /// The routes, to nest or merge into an application that runs on tokio.
    pub fn into_router<S>(self) -> Router<S> {
        let hosts: Arc<[String]> = self.hosts.into();
        pages::routes()
            .merge(changes::routes())
            .route_layer(middleware::from_fn_with_state(Arc::new(self.access), access::admit))
            // The page that asks for the token needs these too.
            .merge(assets::routes())
            .route_layer(middleware::from_fn_with_state(hosts, guard::protect))
            .with_state(self.queue)
    }
}
