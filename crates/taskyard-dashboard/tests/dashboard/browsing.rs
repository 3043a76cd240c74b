//! The dashboard as an operator meets it, in Chromium.

use std::sync::atomic::Ordering::Relaxed;

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use serde_json::{Value, json};
use taskyard::{Job, JobState};

use crate::browser::Browser;
use crate::site::{Site, TOKEN, serve};

const SECTIONS: [&str; 5] = ["queues", "jobs", "tags", "schedules", "services"];

fn signed_in(site: &Site) -> Browser {
    let mut browser = Browser::start();
    browser.go(&format!("{}/ops/a?token={TOKEN}", site.origin));
    assert_eq!(browser.eval("location.href + document.cookie"), site.url("queues"));
    browser
}

#[test]
fn every_page_fits_its_screen_and_shows_text_as_text() {
    let site = Site::new();
    let mut browser = signed_in(&site);
    let mut tour = |stage: &str, more: &[String]| {
        for (index, page) in SECTIONS.into_iter().chain(more.iter().map(|page| &**page)).enumerate()
        {
            browser.go(&site.url(page));
            let is_sound = "!!document.querySelector('#source') && !document.querySelector('main img') \
                            && !/[\\u202e\\u001b]/.test(document.title + document.body.textContent)";
            assert_eq!(browser.eval(is_sound), true, "{stage} {page}");
            for (width, scheme) in [(1200, "light"), (360, "dark")] {
                browser.pose_as(width, scheme);
                assert_eq!(
                    browser.eval("document.documentElement.scrollWidth"),
                    width,
                    "{stage} {page}"
                );
                browser.offer_screenshot(&format!("{stage}-{index}-{scheme}"));
            }
        }
    };
    tour("empty", &[]);
    let jobs = site.fill();
    let more = ["queues?queue=default", "confirm?do=delete&state=dead"].map(String::from);
    tour("full", &[&more[..], &[format!("job?id={}", jobs.dead)]].concat());
    let hostile = site.add_hostile_job();
    tour("hostile", &[format!("job?id={hostile}"), format!("delete?id={hostile}")]);
    assert_eq!(browser.complaints, [] as [Value; 0]);
}

#[test]
fn trouble_is_fixed_by_keyboard_without_scripts_and_never_from_another_port() {
    let site = Site::new();
    let jobs = site.fill();
    let mut browser = signed_in(&site);
    browser.call("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    browser.press("Resume");
    browser.until_text("Resumed.");
    browser.press("Cancel job");
    assert_eq!(site.queue.job(jobs.holder).unwrap().unwrap().state, JobState::Cancelled);

    browser.press("See why");
    browser.press("Delete all…");
    assert_eq!(site.queue.counts().unwrap().dead, 1);
    browser.press("Delete 1 job");
    browser.until_text("Deleted 1 job.");
    assert_eq!(site.queue.job(jobs.dead).unwrap(), None);

    let digest = || site.queue.schedule("digest").unwrap().unwrap();
    browser.press("Schedules");
    browser.press("Run now");
    assert!(digest().current.is_some() || digest().last.is_some());
    browser.press("Pause");
    assert!(digest().is_paused);

    let action = site.url("change-schedule?do=resume&name=digest");
    let form = Html(format!("<form method=post action='{action}'><button>Win</button></form>"));
    let (_server, other_port) = serve(Router::new().route("/", get(form)));
    browser.go(&other_port);
    browser.press("Win");
    browser.until_text("Nothing was changed");
    assert!(digest().is_paused);
}

#[test]
fn the_refresh_disturbs_nothing_and_reports_an_outage() {
    let site = Site::new();
    let add = |task| site.queue.enqueue(Job::raw(task, "{}")).unwrap();
    add("first");
    let mut browser = signed_in(&site);
    browser.go(&site.url("jobs"));
    browser.eval("document.querySelector('[name=text]').focus()");
    browser.call("Input.insertText", json!({"text": "half typed"}));
    browser.eval("window.link = document.querySelector('tbody a'); link.focus()");
    add("second");
    browser.until_text("second");
    let is_kept = "document.activeElement == link && link.innerText == '1 first' \
                   && document.querySelector('[name=text]').value == 'half typed'";
    assert_eq!(browser.eval(is_kept), true);

    // A headless tab is never hidden by itself.
    let hide = |is_hidden| {
        format!(
        "Object.defineProperty(document, 'hidden', {{ value: {is_hidden}, configurable: true }});
         document.dispatchEvent(new Event('visibilitychange'))"
    )
    };
    for (hold, state, release, task) in [
        (
            "getSelection().selectAllChildren(link)",
            "Held for selection",
            "getSelection().empty()",
            "third",
        ),
        (&*hide(true), "Held", &*hide(false), "fourth"),
    ] {
        browser.eval(hold);
        browser.until(&format!("document.querySelector('#live').innerText == '{state}'"));
        add(task);
        browser.eval(release);
        browser.until_text(task);
    }

    site.is_broken.store(true, Relaxed);
    browser.until_text("The store is unreachable");
    browser.until_text("fourth");
    site.is_broken.store(false, Relaxed);
    browser.until("document.querySelector('#outage').innerText == ''");
    assert_eq!(browser.complaints, [] as [Value; 0]);
}
