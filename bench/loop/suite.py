"""The single-thread loop and its queues."""

from pathlib import Path

from harness import AtLeast, Workload, ours, own_program, peer, peer_program

TASKYARD = own_program("bench-loop")
PEERS = peer_program(Path(__file__).parent / "peers", "loop-peers")

executors = [
    peer(name, PEERS)
    for name in (
        "tokio-localset",
        "tokio-localruntime",
        "async-executor",
        "async-executor-static",
        "futures-localpool",
    )
]

WORKLOADS = [
    Workload(
        "loop-switch",
        "switches/s",
        [ours(f"taskyard:{way}", TASKYARD, target=AtLeast(2)) for way in ("wake", "next")]
        + executors,
    ),
    Workload("loop-spawn", "tasks/s", [ours("taskyard", TASKYARD, target=AtLeast(1.5)), *executors]),
    Workload("loop-wake", "wakes/s", [ours("taskyard", TASKYARD), *executors]),
    Workload(
        "loop-sleepers",
        "ns",
        [
            ours(f"taskyard:{awake}+{asleep}", TASKYARD, awake, asleep)
            for awake in (2, 1000)
            for asleep in (0, 100_000)
        ],
        lower_is_better=True,
    ),
    Workload(
        "loop-tags",
        "ns",
        [
            ours(f"taskyard:{way}-{tags}", TASKYARD, tags)
            for way in ("blocking", "tokio")
            for tags in (1, 1000, 1_000_000)
        ],
        lower_is_better=True,
    ),
]
