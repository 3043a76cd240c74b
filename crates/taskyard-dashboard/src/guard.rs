//! Keeps other sites from reading the dashboard or acting through a visitor's browser.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::uri::{Authority, Uri};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::frame::Trouble;

const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // With `no-referrer`, browsers would send `Origin: null` with the dashboard's own forms.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub(crate) async fn protect(
    State(hosts): State<Arc<[String]>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match check(&request, &hosts) {
        Ok(()) => next.run(request).await,
        Err(trouble) => trouble.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn check(request: &Request, hosts: &[String]) -> Result<(), Trouble> {
    let refuse = |title, advice: &str| Err(Trouble::new(StatusCode::FORBIDDEN, title, advice));
    let authority = authority(request);
    // Every browser names a host, so a request without one was not rebound.
    let is_named = request.headers().contains_key(header::HOST) || authority.is_some();
    if is_named && !authority.as_ref().is_some_and(|given| is_ours(given.host(), hosts)) {
        return refuse(
            "This host name is not allowed",
            "The dashboard answers to IP addresses, to localhost, and to the names that it was \
             given with --host or Dashboard::host.",
        );
    }
    if !request.method().is_safe() && !is_same_origin(request, authority.as_ref()) {
        return refuse(
            "Nothing was changed",
            "The request's Sec-Fetch-Site or Origin header does not show that it came from one of \
             the dashboard's own pages.",
        );
    }
    Ok(())
}

/// The host and port that the browser asked for.
pub(crate) fn authority(request: &Request) -> Option<Authority> {
    match request.headers().get(header::HOST) {
        Some(host) => host.as_bytes().try_into().ok(),
        None => request.uri().authority().cloned(),
    }
}

fn is_ours(host: &str, hosts: &[String]) -> bool {
    // A name may have been given with its port, or as a URL.
    let is_it = |name: &str| {
        name.parse::<Uri>()
            .is_ok_and(|name| name.host().is_some_and(|it| it.eq_ignore_ascii_case(host)))
    };
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || is_it("localhost")
        || hosts.iter().any(|name| is_it(name))
}

/// Pages cannot set either header. Another port of the same host is `same-site`, and is refused.
fn is_same_origin(request: &Request, ours: Option<&Authority>) -> bool {
    if let Some(site) = request.headers().get("sec-fetch-site") {
        return site == "same-origin";
    }
    // Browsers leave that header out on plain HTTP to another machine.
    let origin = request.headers().get(header::ORIGIN);
    let origin = origin.and_then(|origin| Uri::try_from(origin.as_bytes()).ok());
    ours.is_some() && origin.as_ref().and_then(Uri::authority) == ours
}
