//! Who is let in, and who is not.

use taskyard_dashboard::{Access, Token};

use crate::site::{Site, TOKEN};

#[test]
fn only_the_token_admits() {
    let site = Site::new();
    for page in ["queues", "jobs", "job?id=1", "download?id=1&part=args", "schedules"] {
        assert_eq!(site.send("GET", &site.url(page), &[]).status, 401, "{page}");
    }
    assert_eq!(site.send("GET", &site.url(&format!("jobs?token={TOKEN}x")), &[]).status, 401);
    let change = site.url("change-queue?do=pause&queue=a");
    assert_eq!(site.send("POST", &change, &[("origin", &site.origin)]).status, 401);

    let reply = site.send("GET", &site.url(&format!("jobs?token={TOKEN}&state=dead")), &[]);
    assert_eq!(reply.headers["location"], "jobs?state=dead");
    let (cookie, flags) = reply.headers["set-cookie"].to_str().unwrap().split_once("; ").unwrap();
    assert_eq!(flags, "HttpOnly; SameSite=Lax");
    let with = |cookies: &str| site.send("GET", &site.url("jobs"), &[("cookie", cookies)]);
    assert_eq!(with(&format!("a=b; {cookie}")).status, 200);
    assert_eq!(with(&cookie[..cookie.len() - 1]).status, 401);
    let policy = &with(cookie).headers["content-security-policy"];
    assert!(policy.to_str().unwrap().starts_with("default-src 'none'"));
    assert!("short".parse::<Token>().is_err());
    assert_ne!(Token::random().query(), Token::random().query());
}

#[test]
fn foreign_names_and_origins_are_refused_behind_the_applications_check_too() {
    let site = Site::with(Access::CheckedByApplication);
    let as_host = |host| site.send("GET", &site.url("jobs"), &[("host", host)]).status;
    assert_eq!(["localhost:1", "[::1]:1", "ADMIN.example"].map(as_host), [200; 3]);
    assert_eq!(
        ["evil.example", "localhost.evil.example", "127.0.0.1.example"].map(as_host),
        [403; 3]
    );

    let pause = |headers: &[_]| {
        site.send("POST", &site.url("change-queue?do=pause&queue=a"), headers).status
    };
    assert_eq!(pause(&[]), 403);
    for forged in
        [("origin", "null"), ("origin", "http://127.0.0.1:1"), ("sec-fetch-site", "same-site")]
    {
        assert_eq!(pause(&[forged]), 403, "{forged:?}");
    }
    assert_eq!(site.ask("GET", "change-queue?do=pause&queue=a").status, 405);
    assert_eq!(site.queue.queues().unwrap(), []);
    assert_eq!(pause(&[("origin", &site.origin)]), 303);
    assert!(site.queue.queues().unwrap()[0].is_paused);
}
