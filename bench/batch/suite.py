"""Batches with a checkpoint."""

import runpy
from dataclasses import replace
from pathlib import Path

from harness import AtLeast, Ceiling, Workload, ours, own_program
from harness.model import Role

TASKYARD = own_program("bench-batch")
SIZES = {"1M": 1_000_000, "10M": 10_000_000}
POOL = runpy.run_path(str(Path(__file__).parents[1] / "pool" / "suite.py"))["WORKLOADS"]
POOLS = [
    replace(driver, workload=workload.name)
    for workload in POOL
    for driver in workload.drivers
    if workload.name == "pool-throughput" and driver.role is Role.PEER
]


def taskyard(way, size, target):
    return ours(f"taskyard:{way}/{size}", TASKYARD, SIZES[size], target=target)


WORKLOADS = [
    Workload(
        "batch-throughput",
        "tasks/s",
        [taskyard("task", size, AtLeast(5)) for size in SIZES]
        + [taskyard(way, "1M", AtLeast(5)) for way in ("closure", "unique", "tags")]
        + [taskyard("record", "1M", None), *POOLS],
        time_limit=60,
    ),
    Workload(
        "batch-memory", "MiB", [taskyard("task", size, Ceiling(16)) for size in SIZES], time_limit=60
    ),
    Workload(
        "batch-resume",
        "bytes/item",
        [taskyard("task", size, Ceiling(32)) for size in SIZES],
        time_limit=60,
    ),
]
