"""Stored jobs. Each driver gets its number of jobs, and then the store from the workload's `around`."""

from contextlib import nullcontext
from dataclasses import replace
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
)

HERE = Path(__file__).parent
TASKYARD = own_program("bench-queue")
APALIS_SIDEKIQ = peer_program(HERE / "apalis-sidekiq", "apalis-sidekiq")
BULLMQ_CHASQUIMQ_RIVER = peer_program(HERE / "bullmq-chasquimq-river", "bullmq-chasquimq-river")
PYTHON = python_program(HERE / "python" / "driver.py")

PROGRAMS = {
    "apalis": APALIS_SIDEKIQ,
    "apalis-sync-off": APALIS_SIDEKIQ,
    "apalis-polling": APALIS_SIDEKIQ,
    "effectum": peer_program(HERE / "effectum", "effectum-driver"),
    "river": BULLMQ_CHASQUIMQ_RIVER,
    "huey": PYTHON,
}


def peers(jobs, *names):
    return [peer(name, PROGRAMS[name], jobs) for name in names]


def taskyard(jobs, target, *ways):
    return [ours(f"taskyard:{way}", TASKYARD, jobs, target=target) for way in ways]


def like(workload, drivers):
    """The drivers, running the steps of another workload."""
    return [replace(driver, workload=workload) for driver in drivers]


def sqlite(name, unit, drivers):
    return Workload(
        f"sqlite-{name}",
        unit,
        drivers,
        lower_is_better=unit != "jobs/s",
        time_limit=60,
        around=lambda _: nullcontext(["queue.db"]),
    )


WORKLOADS = [
    sqlite(
        "enqueue",
        "jobs/s",
        taskyard(10_000, AtLeast(1.5), "blocking", "async")
        + taskyard(10_000, None, "blocking+tags")
        + taskyard(2_000, None, "blocking+full")
        + peers(10_000, "apalis", "apalis-sync-off", "effectum", "river", "huey"),
    ),
    sqlite(
        "enqueue-full",
        "jobs/s",
        taskyard(10_000, AtLeast(2), "blocking+full", "async+full")
        + peers(10_000, "apalis", "river"),
    ),
    sqlite(
        "enqueue-bulk",
        "jobs/s",
        taskyard(50_000, AtLeast(2), "blocking", "async")
        + taskyard(50_000, None, "blocking+tags", "blocking+full")
        + peers(50_000, "apalis", "apalis-sync-off", "effectum")
        + peers(20_000, "river"),
    ),
    sqlite(
        "drain",
        "jobs/s",
        taskyard(200_000, AtLeast(2.5), "plain")
        + taskyard(200_000, AtLeast(1.5), "tags")
        + taskyard(200_000, None, "singly", "full", "tags+full")
        + peers(50_000, "apalis", "apalis-sync-off", "effectum")
        + peers(20_000, "river", "huey"),
    ),
    sqlite(
        "latency",
        "ms",
        taskyard(100, AtMost(1), "blocking", "async")
        + taskyard(100, None, "blocking+full")
        + peers(100, "apalis", "effectum", "river"),
    ),
    sqlite(
        "wake",
        "ms",
        like(
            "sqlite-latency",
            taskyard(100, AtMost(0.25), "apart")
            + taskyard(100, None, "apart+full")
            + peers(100, "apalis-polling", "huey"),
        ),
    ),
    sqlite(
        "backlog",
        "jobs/s",
        like(
            "sqlite-drain",
            taskyard(1_000_000, AtLeast(0.7), "waiting")
            + taskyard(200_000, AtLeast(0.7), "delayed", "blocked")
            + [peer("taskyard:plain", TASKYARD, 200_000)],
        ),
    ),
    sqlite("idle", "us/s", taskyard(0, Ceiling(5000), "full")),
]
