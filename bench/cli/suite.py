"""`taskyard run` beside other command runners."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from harness import AtLeast, Workload, ours, own_program, peer
from harness.programs import SetupError

DRIVER = [sys.executable, str(Path(__file__).with_name("drive.py"))]
PROGRAM = own_program("taskyard-cli", "taskyard")


def taskyard(way, target=None):
    return ours(f"taskyard:{way}", lambda: DRIVER + PROGRAM(), target=target)


def installed(name):
    def find():
        if not (path := shutil.which(name)):
            raise SetupError(f"{name} is not installed")
        return [*DRIVER, path]

    return peer(name, find)


xargs, parallel = installed("xargs"), installed("parallel")

WORKLOADS = [
    Workload(
        "cli-spawn",
        "jobs/s",
        [taskyard(way, AtLeast(0.9)) for way in ("plain", "keep-order", "resume")] + [xargs, parallel],
    ),
    Workload(
        "cli-echo",
        "jobs/s",
        [taskyard(way, AtLeast(0.9)) for way in ("plain", "line-buffer")] + [xargs, parallel],
    ),
    Workload(
        "cli-worker",
        "jobs/s",
        [taskyard(way, AtLeast(10)) for way in ("plain", "resume")]
        + [replace(xargs, workload="cli-spawn")],
        time_limit=30,
    ),
    Workload("cli-output", "MB/s", [taskyard("plain"), parallel], time_limit=30),
]
