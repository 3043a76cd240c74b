//! Sentinel and Cluster, under load.

use redis_servers::{Cluster, Sentinels, Server, wait_until};
use taskyard::{ErrorKind, Queue};

use super::load::Load;
use super::{assert_refused, assert_works};

fn is_primary(server: &Server) -> bool {
    // A sentinel ends every connection of the server that it promotes.
    let info = server.send::<String>(redis::cmd("INFO").arg("replication"));
    info.is_ok_and(|info| info.contains("role:master"))
}

#[test]
fn sentinels_replace_a_dead_primary() {
    let mut group = Sentinels::start("");
    assert_refused(
        &group.url().replace("/main", "/other"),
        ErrorKind::Config,
        "no primary `other`",
    );
    assert_refused(&group.sentinels[0].url(), ErrorKind::Config, "`redis+sentinel:");
    let load = Load::start(group.url());
    group.servers[0].kill();
    wait_until("the replica is promoted", || is_primary(&group.servers[1]));
    let promoted = group.servers[1].port().to_string();
    let has_heard = |sentinel: &Server| {
        sentinel.ask::<Vec<String>>("SENTINEL GET-MASTER-ADDR-BY-NAME main").contains(&promoted)
    };
    wait_until("the sentinels agree", || group.sentinels.iter().all(has_heard));
    group.sentinels[0].kill();
    load.await_progress();
    load.finish();
}

/// For some seconds the old primary goes on taking writes, which it then throws away.
#[test]
fn sentinels_depose_a_live_primary() {
    let group = Sentinels::start("appendonly yes");
    let load = Load::start(format!("{}?timeout=2s", group.url()));
    let fail_over =
        || group.sentinels[2].send::<()>(redis::cmd("SENTINEL").arg("FAILOVER").arg("main"));
    wait_until("a failover begins", || fail_over().is_ok());
    wait_until("the replica is promoted", || is_primary(&group.servers[1]));
    load.await_progress();
    load.await_progress();
    load.finish();
    let direct = Queue::open_existing(group.servers[1].url()).unwrap();
    assert_eq!(direct.counts().unwrap().ready, 0);
}

#[test]
fn a_cluster_replaces_a_dead_primary_and_moves_the_slot() {
    let mut cluster = Cluster::start();
    // Any node leads to the store, even if it is named as a single server.
    assert_works(&format!("{}?prefix=other", cluster.primaries[2].url()));
    let load = Load::start(cluster.url());
    cluster.primaries[0].kill();
    wait_until("the replica is promoted", || is_primary(&cluster.replica));
    load.await_progress();

    let [_, target, bystander] = &cluster.primaries;
    let source = &cluster.replica;
    let slot: u16 = source.ask("CLUSTER KEYSLOT taskyard");
    let [from, to] = [source, target].map(|node| node.ask::<String>("CLUSTER MYID"));
    let has_heard = |node: &Server| node.ask::<String>("CLUSTER INFO").contains("cluster_state:ok");
    wait_until("all have heard of it", || [target, bystander].into_iter().all(has_heard));
    target.ask::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {from}"));
    source.ask::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {to}"));
    load.await_progress();
    // One at a time, so that calls meet every way of being split.
    for key in source.ask::<Vec<String>>(&format!("CLUSTER GETKEYSINSLOT {slot} 100")) {
        source.ask::<()>(&format!("MIGRATE 127.0.0.1 {} {key} 0 60000", target.port()));
    }
    load.await_progress();
    for node in [target, source, bystander] {
        node.ask::<()>(&format!("CLUSTER SETSLOT {slot} NODE {to}"));
    }
    load.await_progress();
    load.finish();
}
