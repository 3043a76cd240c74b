//! Finding the primary that has the store.
//!
//! A store's keys share one slot, so there is always just one. `redis`'s own Sentinel and Cluster
//! clients are of no use here: `WAIT` has to follow a write on its connection, and a write whose
//! reply was lost must not be sent again.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::Value;

use super::fault::Fault;
use super::server::{Server, Standing};
use super::url::{Address, RedisUrl, Topology};
use crate::ErrorKind;

pub(super) struct Discovery {
    /// The sentinels, or the cluster's nodes as last seen. Those that failed to answer come last.
    guides: Mutex<Vec<Address>>,
}

/// One sentinel's view.
struct Sighting {
    address: Address,
    epoch: u64,
    is_failing_over: bool,
}

impl Discovery {
    pub fn new(url: &RedisUrl) -> Self {
        Self { guides: Mutex::new(url.addresses.clone()) }
    }

    /// Connects to the primary for `key`; or to `node`, where a redirection has named one.
    pub fn connect(
        &self,
        url: &RedisUrl,
        key: &str,
        node: Option<&Address>,
        deadline: Instant,
    ) -> Result<(Server, Standing), Fault> {
        let address = match (node, &url.topology) {
            (Some(node), _) => node.clone(),
            (None, Topology::Single) => url.addresses[0].clone(),
            (None, Topology::Cluster) => self.ask_cluster(url, key, deadline)?,
            (None, Topology::Sentinel(name)) => {
                self.ask_sentinels(url.addresses.len() / 2 + 1, url, name, deadline)?.address
            }
        };
        let left = || time_left(deadline);
        let mut server =
            Server::connect(&address, &url.login, url.database, url.tls.as_ref(), left())?;
        server.check_fitness(left())?;
        let Some(standing) = server.standing(left())? else {
            return Err(Fault::Unsettled(format!("{address} is a replica, not a primary")));
        };
        // Its replica may have been promoted, and then whatever it takes will be thrown away. For a
        // while only the sentinel that did so knows, so all are asked.
        if let (Topology::Sentinel(name), false) = (&url.topology, standing.has_replica) {
            let latest = self.ask_sentinels(url.addresses.len(), url, name, deadline)?;
            if latest.is_failing_over || latest.address != address {
                return Err(Fault::Unsettled("a failover is under way".into()));
            }
        }
        Ok((server, standing))
    }

    /// Puts the question to the guides in turn, until `enough` have answered.
    fn consult<T>(
        &self,
        enough: usize,
        url: &RedisUrl,
        deadline: Instant,
        ask: impl Fn(&Address, Duration) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        let guides = self.guides.lock().clone();
        let (mut answers, mut fault) = (Vec::new(), None);
        for guide in &guides {
            // One that hangs must leave time for the others.
            match ask(guide, time_left(deadline).min(url.timeout / 5)) {
                Ok(answer) => answers.push(answer),
                Err(cause) => {
                    self.guides.lock().sort_by_key(|known| known == guide);
                    fault =
                        fault.filter(|first| matches!(first, Fault::Refused(..))).or(Some(cause));
                }
            }
            if answers.len() == enough || Instant::now() >= deadline {
                break;
            }
        }
        fault.filter(|_| answers.is_empty()).map_or(Ok(answers), Err)
    }

    /// A sentinel can be behind, so this takes the latest view among `enough` of them.
    fn ask_sentinels(
        &self,
        enough: usize,
        url: &RedisUrl,
        name: &str,
        deadline: Instant,
    ) -> Result<Sighting, Fault> {
        let sightings = self.consult(enough, url, deadline, |guide, patience| {
            let mut sentinel =
                Server::connect(guide, &url.sentinel_login, 0, url.tls.as_ref(), patience)?;
            let watched: Vec<HashMap<String, String>> =
                sentinel.inquire(&["SENTINEL", "MASTERS"], patience)?;
            let sighting = |facts: &HashMap<String, String>| {
                facts.get("name").filter(|known| *known == name)?;
                Some(Sighting {
                    address: Address {
                        host: facts.get("ip")?.clone(),
                        port: facts.get("port")?.parse().ok()?,
                    },
                    epoch: facts.get("config-epoch")?.parse().ok()?,
                    is_failing_over: facts.get("flags")?.contains("failover_in_progress"),
                })
            };
            watched.iter().find_map(sighting).ok_or_else(|| {
                Fault::Refused(
                    ErrorKind::Config,
                    format!("the sentinel {guide} knows no primary `{name}`"),
                )
            })
        })?;
        let latest = sightings.into_iter().max_by_key(|it| (it.epoch, it.is_failing_over));
        Ok(latest.expect("`consult` gives an answer or a fault"))
    }

    /// Also learns of the other nodes, since those in the URL may be replaced one day.
    fn ask_cluster(&self, url: &RedisUrl, key: &str, deadline: Instant) -> Result<Address, Fault> {
        let mut owners = self.consult(1, url, deadline, |guide, patience| {
            let mut node = Server::connect(guide, &url.login, 0, url.tls.as_ref(), patience)?;
            let slot: i64 = node.inquire(&["CLUSTER", "KEYSLOT", key], patience)?;
            let ranges: Vec<Vec<Value>> = node.inquire(&["CLUSTER", "SLOTS"], patience)?;
            let (mut known, mut owner) = (url.addresses.clone(), None);
            for range in &ranges {
                let [Value::Int(first), Value::Int(last), nodes @ ..] = &range[..] else {
                    continue;
                };
                let nodes: Vec<_> =
                    nodes.iter().filter_map(|node| address_of(node, guide)).collect();
                if (first..=last).contains(&&slot) {
                    owner = nodes.first().cloned();
                }
                for node in nodes {
                    if !known.contains(&node) {
                        known.push(node);
                    }
                }
            }
            let owner =
                owner.ok_or_else(|| Fault::Unsettled(format!("no node serves slot {slot}")))?;
            // The owner is asked last, since the next search will be because it has failed.
            known.sort_by_key(|node| (*node == owner, node != guide));
            *self.guides.lock() = known;
            Ok(owner)
        })?;
        Ok(owners.remove(0))
    }
}

/// A node that gives no host is on the host that was asked.
fn address_of(node: &Value, asked: &Address) -> Option<Address> {
    let [host, Value::Int(port), ..] = node.as_sequence()? else { return None };
    let host = redis::from_redis_value_ref::<String>(host).ok().filter(|host| !host.is_empty());
    Some(Address {
        host: host.unwrap_or_else(|| asked.host.clone()),
        port: (*port).try_into().ok()?,
    })
}

/// Never zero, which to a socket means no limit.
pub(super) fn time_left(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(10))
}
