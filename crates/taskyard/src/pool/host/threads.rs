//! Workers as threads of the parent. They use the same rings as processes do.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};
use std::thread;
use std::time::Duration;

use tracing::{Dispatch, dispatcher};

use super::{Host, StartError};
use crate::pool::dispatch::Death;
use crate::pool::link::{Link, WorkerId};
use crate::pool::settings::Settings;
use crate::pool::transport::Channel;
use crate::pool::worker::{self, Bell, Outbox, Terms};

const STACK: usize = 8 << 20;

/// A death, or `None` for a ring.
type News = Option<(WorkerId, Death)>;

pub fn threads(settings: &Settings, subscriber: Option<Dispatch>) -> Box<dyn Host> {
    worker::watch_panics();
    let (sender, news) = mpsc::channel();
    Box::new(Threads {
        terms: Arc::new(settings.terms.clone()),
        subscriber,
        links: Vec::new(),
        sender,
        news,
    })
}

struct Threads {
    terms: Arc<Terms>,
    subscriber: Option<Dispatch>,
    links: Vec<Arc<Link>>,
    sender: Sender<News>,
    news: Receiver<News>,
}

impl Host for Threads {
    fn alarm(&self) -> Waker {
        Arc::new(Alarm(self.sender.clone())).into()
    }

    fn is_same_build(&self) -> bool {
        true
    }

    fn start(&mut self, id: WorkerId) -> Result<Arc<Link>, StartError> {
        let channel = Arc::new(Channel::create()?);
        let (bell, rings) = mpsc::sync_channel(1);
        let outbox = Outbox::new(
            Arc::clone(&channel),
            ThreadBell { alarm: self.alarm(), rings: Mutex::new(rings) },
        );
        let (terms, subscriber, sender) =
            (Arc::clone(&self.terms), self.subscriber.clone(), self.sender.clone());
        thread::Builder::new().name("taskyard-worker".into()).stack_size(STACK).spawn(
            move || {
                let _notice = DeathNotice(id, sender);
                let _subscriber = subscriber.as_ref().map(dispatcher::set_default);
                worker::serve(&outbox, &terms, ());
            },
        )?;
        self.links.push(Arc::new(Link {
            id,
            channel,
            bell: Arc::new(Knock(bell)).into(),
            stderr: None,
        }));
        Ok(Arc::clone(&self.links[self.links.len() - 1]))
    }

    fn kill(&mut self, workers: &[WorkerId]) {
        for link in self.links.iter().filter(|link| workers.contains(&link.id)) {
            link.channel.gauges().from_parent.dismissed.store(1, Relaxed);
            link.bell.wake_by_ref();
            let _ = self.sender.send(Some((link.id, Death::Abandoned)));
        }
    }

    fn suspend(&mut self, _: bool) {}

    fn measure(&mut self, _: &[WorkerId]) -> Vec<(WorkerId, u64)> {
        Vec::new()
    }

    fn wait(&mut self, limit: Option<Duration>, deaths: &mut Vec<(WorkerId, Death)>) {
        let first = self.news.recv_timeout(limit.unwrap_or(Duration::MAX));
        deaths.extend(first.into_iter().chain(self.news.try_iter()).flatten());
        self.links.retain(|link| deaths.iter().all(|(id, _)| *id != link.id));
    }
}

struct Alarm(Sender<News>);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        let _pool_has_ended = self.0.send(None);
    }
}

struct Knock(SyncSender<()>);

impl Wake for Knock {
    fn wake(self: Arc<Self>) {
        let _rung_already = self.0.try_send(());
    }
}

struct ThreadBell {
    alarm: Waker,
    rings: Mutex<Receiver<()>>,
}

impl Bell for ThreadBell {
    fn ring(&self) {
        self.alarm.wake_by_ref();
    }

    fn wait(&self) -> bool {
        self.rings.lock().is_ok_and(|rings| rings.recv().is_ok())
    }
}

/// Reports the thread's end, even if a state panics as it is dropped.
struct DeathNotice(WorkerId, Sender<News>);

impl Drop for DeathNotice {
    fn drop(&mut self) {
        let _pool_has_ended = self.1.send(Some((self.0, Death::Gone("thread ended".into()))));
    }
}
