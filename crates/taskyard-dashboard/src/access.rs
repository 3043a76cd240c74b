//! Who may use the dashboard.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use crate::frame::Trouble;
use crate::guard;
use crate::link::{Link, Params};

const SHORTEST_TOKEN: usize = 16;

/// How visitors are authorised. Either way, foreign host names and changes that come from another
/// origin are refused.
#[derive(Debug)]
#[non_exhaustive]
pub enum Access {
    /// A browser gives the token once, [in the address](Token::query), and gets a cookie for it.
    /// A program sends `Authorization: Bearer TOKEN`.
    Token(Token),
    /// Every request that reaches the router is let in. Put your own check in a layer around it.
    CheckedByApplication,
}

/// A secret that admits whoever knows it. It parses from any text of at least 16 characters.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// A new token of 128 random bits.
    ///
    /// # Panics
    ///
    /// If the operating system gives no random numbers.
    pub fn random() -> Self {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).expect("the operating system gives no random numbers");
        Self(format!("{:032x}", u128::from_ne_bytes(bytes)))
    }

    /// `token=…`, to follow a `?` in the address of any page.
    pub fn query(&self) -> String {
        format!("token={}", self.encoded())
    }

    fn encoded(&self) -> String {
        form_urlencoded::byte_serialize(self.0.as_bytes()).collect()
    }
}

impl FromStr for Token {
    type Err = ShortToken;

    fn from_str(text: &str) -> Result<Self, ShortToken> {
        (text.chars().count() >= SHORTEST_TOKEN).then(|| Self(text.into())).ok_or(ShortToken)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Token").finish_non_exhaustive()
    }
}

/// The text is too short for a [`Token`].
#[derive(Debug)]
#[non_exhaustive]
pub struct ShortToken;

impl fmt::Display for ShortToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a token needs at least {SHORTEST_TOKEN} characters, or it could be guessed")
    }
}

impl std::error::Error for ShortToken {}

pub(crate) async fn admit(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Response {
    if let Some(redirect) = crate::link::into_directory(&request) {
        return redirect.into_response();
    }
    let Access::Token(token) = &*access else { return next.run(request).await };
    let mut params = Params::of(request.uri());
    match params.take("token").filter(|_| request.method() == Method::GET) {
        Some(given) if is_same(given.as_bytes(), &token.0) => {
            let page = Link::of(request.uri(), &params);
            ([(SET_COOKIE, cookie(&request, token))], page).into_response()
        }
        None if has_token(&request, token) => next.run(request).await,
        _ => {
            let advice = "Open the whole address that was printed when the dashboard started, \
                          with its ?token=… part.";
            let trouble = Trouble::new(StatusCode::UNAUTHORIZED, "The token is needed", advice);
            ([(WWW_AUTHENTICATE, "Bearer")], trouble).into_response()
        }
    }
}

fn is_same(given: &[u8], secret: &str) -> bool {
    given.ct_eq(secret.as_bytes()).into()
}

fn has_token(request: &Request, token: &Token) -> bool {
    let values = |name| request.headers().get_all(name).iter().map(|value| value.as_bytes());
    let (prefix, encoded) = (format!("{}=", cookie_name(request)), token.encoded());
    let mut bearers = values(AUTHORIZATION).filter_map(|value| value.strip_prefix(b"Bearer "));
    let mut cookies = values(COOKIE)
        .flat_map(|line| line.split(|&byte| byte == b';'))
        .filter_map(|cookie| cookie.trim_ascii().strip_prefix(prefix.as_bytes()));
    bearers.any(|given| is_same(given, &token.0)) || cookies.any(|given| is_same(given, &encoded))
}

/// A host's ports share their cookies, so two dashboards would otherwise replace each other's.
fn cookie_name(request: &Request) -> String {
    let port = guard::authority(request).and_then(|authority| authority.port_u16());
    format!("taskyard-{}", port.unwrap_or_default())
}

/// With no `Path`, it is for the directory that the browser sees the pages in. `SameSite=Strict`
/// would withhold it from a visitor who follows a link in an alert.
fn cookie(request: &Request, token: &Token) -> String {
    let is_https = request.uri().scheme_str() == Some("https")
        || request.headers().get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let secure = if is_https { "; Secure" } else { "" };
    format!("{}={}; HttpOnly; SameSite=Lax{secure}", cookie_name(request), token.encoded())
}
