"""Runs a workload's drivers in turn, each run in a new process and an empty directory."""

import os
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

# procspawn holds three descriptors for every queued task.
OPEN_FILES = 8192


class RunFailed(Exception):
    """A driver gave a wrong result, ran out of time or printed no figure."""


@dataclass
class Figure:
    """What the runs of one driver gave."""

    # By unit. `None` stands for a run that printed NA.
    samples: dict[str, list[float | None]] = field(default_factory=dict)
    failed: bool = False

    def median(self, unit):
        """`None` if a run failed or most gave NA. A peer that works at times keeps its figure."""
        samples = self.samples.get(unit, [])
        values = [sample for sample in samples if sample is not None]
        return None if self.failed or 2 * len(values) <= len(samples) else statistics.median(values)


def measure(workload, runs):
    """Returns each driver's `Figure`. Drivers alternate, so that they share the machine's drift."""
    _set_limits()
    figures = {driver: Figure() for driver in workload.drivers}
    for _ in range(runs):
        for driver, figure in figures.items():
            if figure.failed:
                continue
            try:
                for unit, value in _run_once(workload, driver).items():
                    figure.samples.setdefault(unit, []).append(value)
            except RunFailed as cause:
                print(f"{workload.name}, {driver.name}: {cause}", file=sys.stderr)
                figure.failed = True
    return figures


def _set_limits():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def _run_once(workload, driver):
    with (
        tempfile.TemporaryDirectory(prefix="taskyard-bench-") as directory,
        workload.around(Path(directory)) as more_args,
        # Not a pipe, which a worker that outlives its driver would hold open.
        tempfile.TemporaryFile("w+") as output,
    ):
        process = subprocess.Popen(
            [*driver.command(workload), *more_args],
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=output,
            process_group=0,
        )
        try:
            status = process.wait(workload.time_limit)
        except subprocess.TimeoutExpired:
            raise RunFailed(f"still running after {workload.time_limit:g} s") from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if status != 0:
            raise RunFailed(f"exit status {status}")
        output.seek(0)
        return _parse(output.read(), workload.unit)


def _parse(text, main_unit):
    try:
        rows = (line.split("\t") for line in text.splitlines())
        values = {unit: None if value == "NA" else float(value) for value, unit in rows}
    except ValueError:
        values = {}
    if main_unit not in values:
        raise RunFailed(f"expected `VALUE<tab>{main_unit}`, got {text!r}")
    return values
