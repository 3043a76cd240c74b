//! Servers that fail over to one another.

use crate::{Server, wait_until};

/// How long a server may be silent before it is taken for dead, in milliseconds.
const SILENCE: u32 = 1500;

fn hosts<'a>(servers: impl IntoIterator<Item = &'a Server>) -> String {
    servers.into_iter().map(|it| format!("127.0.0.1:{}", it.port())).collect::<Vec<_>>().join(",")
}

/// A primary named `main`, its replica, and three sentinels.
pub struct Sentinels {
    /// The first is the primary at the start.
    pub servers: [Server; 2],
    /// They know of each other and of the replica.
    pub sentinels: [Server; 3],
}

impl Sentinels {
    /// `settings` are for the primary and the replica.
    pub fn start(settings: &str) -> Self {
        let primary = Server::start(settings);
        let replica = primary.replica(settings);
        let watch = format!(
            "sentinel monitor main 127.0.0.1 {} 2\nsentinel down-after-milliseconds main {SILENCE}\n\
             sentinel failover-timeout main 3000",
            primary.port()
        );
        let sentinels = [(); 3].map(|()| Server::start(&watch));
        wait_until("the sentinels have met", || {
            sentinels
                .iter()
                .all(|it| it.ask::<String>("INFO sentinel").contains("slaves=1,sentinels=3"))
        });
        Self { servers: [primary, replica], sentinels }
    }

    /// Its URL, with no options.
    pub fn url(&self) -> String {
        format!("redis+sentinel://{}/main", hosts(&self.sentinels))
    }
}

/// Three primaries. The first has a replica, and every slot but two.
pub struct Cluster {
    /// The second and the third have the last two slots, which gives them votes.
    pub primaries: [Server; 3],
    /// It follows the first primary.
    pub replica: Server,
}

impl Cluster {
    /// All nodes have an append-only file.
    pub fn start() -> Self {
        let settings = format!(
            "appendonly yes\ncluster-enabled yes\ncluster-port SPARE_PORT\n\
             cluster-node-timeout {SILENCE}\ncluster-replica-validity-factor 0\n\
             cluster-allow-replica-migration no"
        );
        let (primaries, replica) =
            ([(); 3].map(|()| Server::start(&settings)), Server::start(&settings));
        let nodes = || primaries.iter().chain([&replica]);
        for (epoch, (node, slots)) in
            (1..).zip(primaries.iter().zip(["0 16381", "16382 16382", "16383 16383"]))
        {
            node.ask::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {epoch}"));
            node.ask::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
        }
        for (place, node) in nodes().enumerate() {
            for other in nodes().take(place) {
                node.ask::<()>(&format!(
                    "CLUSTER MEET 127.0.0.1 {} {}",
                    other.port(),
                    other.setting("cluster-port")
                ));
            }
        }
        let leader: String = primaries[0].ask("CLUSTER MYID");
        wait_until("the replica has met its primary", || {
            replica.send::<()>(redis::cmd("CLUSTER").arg("REPLICATE").arg(&leader)).is_ok()
        });
        primaries[0].await_replica(&replica);
        wait_until("the nodes agree", || {
            nodes().all(|node| {
                node.ask::<String>("CLUSTER INFO").contains("cluster_state:ok")
                    && node.ask::<String>("CLUSTER NODES").contains(&format!("slave {leader}"))
            })
        });
        Self { primaries, replica }
    }

    /// Its URL, with no options. It names only the first two primaries.
    pub fn url(&self) -> String {
        format!("redis+cluster://{}", hosts(&self.primaries[..2]))
    }
}
