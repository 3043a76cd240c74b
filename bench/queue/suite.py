"""Stored jobs. Each driver gets its number of jobs, and then the store from the workload's `around`."""

import socket
import subprocess
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from harness import (
    AtLeast,
    AtMost,
    Ceiling,
    Workload,
    conda_program,
    node_program,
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
NODE = node_program(HERE / "node" / "bullmq.mjs")
# ChasquiMQ needs 8.6 or later.
REDIS_SERVER = conda_program("redis-server", "8.8.0")

PROGRAMS = {
    "apalis": APALIS_SIDEKIQ,
    "apalis-sync-off": APALIS_SIDEKIQ,
    "apalis-polling": APALIS_SIDEKIQ,
    "effectum": peer_program(HERE / "effectum", "effectum-driver"),
    "river": BULLMQ_CHASQUIMQ_RIVER,
    "huey": PYTHON,
    "rusty-sidekiq": APALIS_SIDEKIQ,
    "chasquimq": BULLMQ_CHASQUIMQ_RIVER,
    "bullmq-official": BULLMQ_CHASQUIMQ_RIVER,
    "bullmq": NODE,
    "bullmq-sandboxed": NODE,
    "celery-prefork": PYTHON,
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


@contextmanager
def redis_server(directory, appendonly):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--appendonly", appendonly]
    command = [*REDIS_SERVER(), *settings]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not any("Ready to accept connections" in line for line in server.stdout):
                raise RuntimeError("redis-server did not start")
            yield [f"redis://127.0.0.1:{port}/"]
        finally:
            server.kill()


def redis(name, unit, drivers, appendonly="no"):
    return Workload(
        f"redis-{name}",
        unit,
        drivers,
        lower_is_better=unit != "jobs/s",
        time_limit=60,
        around=lambda directory: redis_server(directory, appendonly),
        needs=[REDIS_SERVER],
    )


def with_aof(name, unit, jobs, *ways):
    drivers = taskyard(jobs, None, *ways) + peers(jobs, "chasquimq")
    return redis(f"aof-{name}", unit, like(f"redis-{name}", drivers), appendonly="yes")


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
    redis(
        "enqueue",
        "jobs/s",
        taskyard(10_000, AtLeast(1.2), "blocking", "async")
        + peers(10_000, "apalis", "chasquimq", "rusty-sidekiq", "bullmq-official", "bullmq"),
    ),
    redis(
        "enqueue-bulk",
        "jobs/s",
        taskyard(200_000, AtLeast(2), "blocking", "async")
        + taskyard(50_000, None, "blocking+tags")
        + peers(200_000, "chasquimq")
        + peers(50_000, "apalis")
        + peers(30_000, "bullmq-official", "bullmq"),
    ),
    redis(
        "drain",
        "jobs/s",
        taskyard(200_000, AtLeast(1.2), "plain")
        + taskyard(200_000, AtLeast(2), "keep-none")
        + peers(200_000, "chasquimq")
        + peers(100_000, "apalis")
        + peers(20_000, "rusty-sidekiq")
        + peers(30_000, "bullmq-official", "bullmq"),
    ),
    redis(
        "isolated",
        "jobs/s",
        like(
            "redis-drain",
            taskyard(200_000, AtLeast(50), "plain")
            + peers(10_000, "bullmq-sandboxed")
            + peers(3_000, "celery-prefork"),
        ),
    ),
    redis(
        "latency",
        "ms",
        taskyard(100, AtMost(1), "blocking", "async")
        + taskyard(100, None, "apart")
        + peers(100, "apalis", "chasquimq", "rusty-sidekiq", "bullmq-official", "bullmq"),
    ),
    with_aof("enqueue", "jobs/s", 10_000, "blocking+full"),
    with_aof("enqueue-bulk", "jobs/s", 200_000, "blocking+full"),
    with_aof("drain", "jobs/s", 200_000, "full", "keep-none+full"),
    with_aof("latency", "ms", 100, "blocking+full"),
    redis(
        "cost",
        "jobs/s",
        like(
            "redis-drain",
            taskyard(100_000, None, "cost+full")
            + taskyard(20_000, None, "singly+cost+full", "tags+cost+full"),
        ),
        appendonly="yes",
    ),
]
