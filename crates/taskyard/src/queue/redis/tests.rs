use std::time::Duration;

use redis_servers::{Proxy, Server};

use crate::queue::store::contract::{Site, contract_tests};
use crate::queue::store::{Exchange, Profile, Retention, Token};
use crate::{Job, Queue, ServiceId};

fn new_site() -> Site {
    let server = Server::start("");
    Site { url: format!("{}?durability=relaxed", server.url()), guard: Box::new(server) }
}

contract_tests!(new_site);

#[test]
fn an_exchange_that_arrives_after_its_repeat_does_nothing() {
    let server = Server::start("");
    let proxy = Proxy::to(&server);
    let queue = Queue::open(format!("{}?durability=relaxed&timeout=2s", proxy.url())).unwrap();
    let (store, service, tasks) = (queue.store(), ServiceId(1), ["task".to_owned()]);
    store.service_renew(service, &Profile::default(), Duration::from_hours(1)).unwrap();
    let exchange = |limit, is_repeat| {
        store.job_exchange(&Exchange {
            service,
            queue: "default",
            outcomes: &[],
            tasks: &tasks,
            limit,
            byte_limit: usize::MAX,
            token: Token(7),
            is_repeat,
            retention: Retention { jobs: 0, age: Duration::ZERO },
        })
    };
    exchange(0, false).unwrap();
    queue.enqueue_all([(); 3].map(|()| Job::raw("task", "{}"))).unwrap();
    proxy.hold_back("EVALSHA");
    exchange(2, true).unwrap_err();
    assert_eq!(exchange(1, true).unwrap().claimed.len(), 1);
    proxy.deliver_held();
    assert_eq!(queue.counts().unwrap().running, 1);
}
