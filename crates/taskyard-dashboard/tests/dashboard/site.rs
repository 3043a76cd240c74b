//! A dashboard on a port of its own, and stores to show in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::Request;
use axum::middleware::{self, Next};
use taskyard::{Job, JobId, Queue, Service, Timing, task, testing};
use taskyard_dashboard::{Access, Dashboard};
use tokio::runtime::Runtime;

pub const TOKEN: &str = "a-token-for-the-tests";
pub const HOSTILE: &str = "\"'><img src=x onerror=alert(1)>\u{202e}\u{1b}";
const HOUR: Duration = Duration::from_secs(3600);

#[task]
fn send_email(to: String) -> String {
    to
}

#[task]
fn charge(card: String) -> anyhow::Result<()> {
    eprintln!("asking the bank about {card}");
    anyhow::bail!("the card {card} was declined")
}

pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_so() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Serves until the runtime is dropped. Gives the origin too.
pub fn serve(app: Router) -> (Runtime, String) {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(async { axum::serve(listener, app).await });
    (runtime, origin)
}

pub struct Site {
    pub queue: Queue,
    pub origin: String,
    /// While it is set, the dashboard is shown a store that cannot be read.
    pub is_broken: Arc<AtomicBool>,
    _runtime: Runtime,
}

/// The jobs that [`Site::fill`] makes.
pub struct Filled {
    pub succeeded: JobId,
    pub dead: JobId,
    pub holder: JobId,
    pub blocked: JobId,
    _service: Service,
}

pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: String,
}

impl Site {
    pub fn new() -> Self {
        Self::with(Access::Token(TOKEN.parse().unwrap()))
    }

    pub fn with(access: Access) -> Self {
        let (queue, is_broken) = (Queue::open("memory:").unwrap(), Arc::<AtomicBool>::default());
        let dashboard = Dashboard::new(&queue, access).host("admin.example").into_router();
        let unreadable = Dashboard::new(&unreadable(), Access::CheckedByApplication);
        let both =
            Router::new().nest("/ops/{team}", dashboard).nest("/broken", unreadable.into_router());
        let switch = Arc::clone(&is_broken);
        let divert = middleware::from_fn(move |mut request: Request, next: Next| {
            if switch.load(Relaxed) {
                *request.uri_mut() = "/broken/jobs".parse().unwrap();
            }
            next.run(request)
        });
        let (_runtime, origin) = serve(Router::new().fallback_service(both).layer(divert));
        Self { queue, origin, is_broken, _runtime }
    }

    pub fn url(&self, page: &str) -> String {
        format!("{}/ops/a/{page}", self.origin)
    }

    pub fn send(&self, method: &str, url: &str, headers: &[(&str, &str)]) -> Reply {
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        let agent = config.http_status_as_error(false).build().new_agent();
        let request = ureq::http::Request::builder().method(method).uri(url);
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let (parts, mut body) = agent.run(request.body(()).unwrap()).unwrap().into_parts();
        Reply {
            status: parts.status.as_u16(),
            headers: parts.headers,
            body: body.read_to_string().unwrap(),
        }
    }

    /// As one of the dashboard's own pages would ask.
    pub fn ask(&self, method: &str, page: &str) -> Reply {
        let bearer = format!("Bearer {TOKEN}");
        self.send(method, &self.url(page), &[("authorization", &bearer), ("origin", &self.origin)])
    }

    /// Checks that the page's words include each of `phrases`.
    #[track_caller]
    pub fn shows(&self, page: &str, phrases: &[&str]) {
        let html = self.ask("GET", page).body;
        let text: String =
            html.split('<').filter_map(|part| Some(part.split_once('>')?.1)).collect();
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        for phrase in phrases {
            assert!(text.contains(phrase), "{page} lacks `{phrase}`: {text}");
        }
    }

    /// Some history, and one of each kind of trouble.
    pub fn fill(&self) -> Filled {
        let queue = &self.queue;
        let email = |n| send_email::job(format!("user{n}@example.com"));
        let service = Service::builder(queue).concurrency(2).only_queues(["default", "mail"]);
        let service = service.start().unwrap();
        for minute in 0..24 {
            queue.enqueue_all((0..8 + minute * 7 % 11).map(email)).unwrap();
            service.drain().unwrap();
            testing::advance_clock(queue, Duration::from_secs(60)).unwrap();
        }
        let succeeded = queue.enqueue(email(0)).unwrap();
        let dead = queue.enqueue(charge::job("4000-0002".into()).retries(0)).unwrap();
        service.drain().unwrap();
        let holder = charge::job("4000-9995".into()).tag("account-7").backoff(HOUR);
        let holder = queue.enqueue(holder).unwrap();
        let blocked = queue.enqueue(email(7).tag("account-7")).unwrap();
        eventually("a failure", || queue.job(holder).unwrap().unwrap().failures == 1);
        queue.pause("mail").unwrap();
        queue.enqueue_all((0..60).map(|n| email(n).queue("mail"))).unwrap();
        queue.enqueue(Job::raw("export_csv", r#"{"month":"2026-12"}"#)).unwrap();
        queue.enqueue(email(1).queue("reports")).unwrap();
        let nightly = Timing::cron("30 2 * * *").zone("Europe/Berlin");
        queue.add_schedule("digest", nightly, email(2)).unwrap();
        Filled { succeeded, dead, holder, blocked, _service: service }
    }

    /// A dead job with markup and control characters wherever there can be text.
    pub fn add_hostile_job(&self) -> JobId {
        let job = charge::job(HOSTILE.into()).queue(HOSTILE).tag(HOSTILE).unique(HOSTILE);
        let id = self.queue.enqueue(job.retries(0)).unwrap();
        Service::builder(&self.queue).only_queues([HOSTILE]).start().unwrap().drain().unwrap();
        for _ in 0..2 {
            let job = Job::raw(HOSTILE, "{}").queue(HOSTILE).tag(HOSTILE).delay(HOUR);
            self.queue.enqueue(job).unwrap();
        }
        self.queue
            .add_schedule(HOSTILE, Timing::fixed_rate(HOUR), Job::raw(HOSTILE, "{}"))
            .unwrap();
        id
    }
}

/// Its file has gone before its first reader connects.
fn unreadable() -> Queue {
    let directory = tempfile::tempdir().unwrap();
    Queue::open(directory.path().join("jobs.db")).unwrap()
}
