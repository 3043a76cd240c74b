"""The process pool."""

from pathlib import Path

from harness import (
    AtLeast,
    AtMost,
    Ceiling,
    Workload,
    ours,
    own_program,
    peer,
    peer_program,
    python_program,
    reference,
)

PEERS = Path(__file__).parent / "peers"
TASKYARD = own_program("bench-pool")
PROCSPAWN = peer_program(PEERS, "procspawn")
THREADS = peer_program(PEERS, "threads")
PYTHON = python_program(PEERS / "pools.py")

procspawn = peer("procspawn", PROCSPAWN)
procspawn_shmem = peer("procspawn-shmem", PROCSPAWN)
tarnish = peer("tarnish", peer_program(PEERS, "tarnish"))
multiprocessing = peer("multiprocessing", PYTHON)
pebble = peer("pebble", PYTHON)
futures = peer("concurrent-futures", PYTHON)
rayons = [peer(f"threads:{name}", THREADS) for name in ("rayon", "rayon-iter")]
threads = [reference(f"threads:{n}", THREADS) for n in ("crossbeam", "rayon", "tokio-blocking")]


def taskyard(target, *ways):
    return [ours(f"taskyard:{way}", TASKYARD, target=target) for way in ways]


WORKLOADS = [
    Workload(
        "pool-throughput",
        "tasks/s",
        taskyard(AtLeast(20), "spawn", "map", "scope")
        + taskyard(AtLeast(20), "spawn+timeout", "map+timeout", "scope+timeout")
        + taskyard(AtLeast(5), "spawn+tags", "run+tags", "scope+tags")
        + [procspawn, tarnish, multiprocessing, pebble, *threads],
    ),
    Workload(
        "pool-roundtrip",
        "us",
        taskyard(AtMost(0.25), "join", "await")
        + [procspawn, tarnish, multiprocessing, pebble, *threads],
        lower_is_better=True,
    ),
    Workload(
        "pool-payload",
        "MB/s",
        taskyard(AtLeast(2), "bytes", "vec")
        + [procspawn, procspawn_shmem, multiprocessing, pebble],
    ),
    Workload("pool-fresh", "tasks/s", taskyard(AtLeast(2), "spawn") + [procspawn, multiprocessing]),
    Workload(
        "pool-crash",
        "tasks/s",
        taskyard(AtLeast(1.5), "spawn") + [procspawn, tarnish, multiprocessing, futures, pebble],
    ),
    Workload(
        "pool-uneven",
        "ms",
        taskyard(AtMost(1.05), "spawn", "map", "scope") + rayons,
        lower_is_better=True,
    ),
    Workload("pool-idle", "us/s", taskyard(Ceiling(0), "spawn", "spawn+timeout", "spawn+limits")),
    Workload("pool-memory", "MiB", taskyard(Ceiling(32), "map"), time_limit=300),
]
