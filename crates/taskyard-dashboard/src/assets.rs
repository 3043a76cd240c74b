//! The style sheet, the script and the icon, which are compiled in.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::routing::get;
use taskyard::Queue;

const ASSETS: [(&str, &str, &str); 3] = [
    ("/style.css", "text/css; charset=utf-8", include_str!("../assets/style.css")),
    ("/refresh.js", "text/javascript; charset=utf-8", include_str!("../assets/refresh.js")),
    ("/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// Goes in their addresses, so that browsers can keep them until they change.
pub(crate) fn version() -> u64 {
    static HASH: LazyLock<u64> =
        LazyLock::new(|| BuildHasherDefault::<DefaultHasher>::new().hash_one(ASSETS));
    *HASH
}

pub(crate) fn routes() -> Router<Queue> {
    ASSETS.into_iter().fold(Router::new(), |router, (path, kind, content)| {
        let headers = [(CONTENT_TYPE, kind), (CACHE_CONTROL, "private, max-age=86400")];
        router.route(path, get((headers, content)))
    })
}
