"""Schedules: how late a run starts, and what waiting costs."""

from pathlib import Path

from harness import Ceiling, Workload, ours, own_program, peer, peer_program

TASKYARD = own_program("bench-schedule")
PEERS = peer_program(Path(__file__).parent / "peers", "schedule-peers")

WORKLOADS = [
    Workload(
        "schedule-lateness",
        "ms",
        [
            ours("taskyard", TASKYARD, 0, target=Ceiling(5)),
            ours("taskyard+10000", TASKYARD, 10_000, target=Ceiling(5)),
            peer("tokio-cron-scheduler", PEERS),
        ],
        lower_is_better=True,
        time_limit=30,
    ),
    Workload(
        "schedule-idle",
        "us/s",
        [
            ours("taskyard", TASKYARD, 10_000, target=Ceiling(10_000)),
            peer("tokio-cron-scheduler", PEERS, 10_000),
        ],
        lower_is_better=True,
        time_limit=60,
    ),
]
