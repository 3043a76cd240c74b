"""Times one command runner, start-up included: drive.py RUNNER WORKLOAD DRIVER."""

import os
import subprocess
import sys
import time
from pathlib import Path

runner, workload, driver = sys.argv[1:]
TASKYARD_WAYS = {
    "plain": [],
    "keep-order": ["-k"],
    "line-buffer": ["--line-buffer"],
    "resume": ["--resume", "state"],
}
OUTPUT_BYTES = 50_000_000


def command(words, *options):
    if driver == "xargs":
        return [runner, "-P2", "-n1", *words]
    if driver == "parallel":
        grouping = [] if workload == "cli-output" else ["--ungroup"]
        return [runner, "--plain", "-j2", *grouping, *words]
    return [runner, "run", "-j2", *TASKYARD_WAYS[driver.split(":")[1]], *options, "--", *words]


def run(words, items, *options):
    """Returns the seconds that it took. The output is left in the file `output`."""
    lines = "".join(f"{item}\n" for item in items).encode()
    environment = {**os.environ, "PARALLEL_SHELL": "/bin/sh"}
    with open("output", "wb") as output:
        start = time.perf_counter()
        subprocess.run(
            command(words, *options), input=lines, stdout=output, env=environment, check=True
        )
        return time.perf_counter() - start


def echo(words, count, *options):
    seconds = run(words, range(count), *options)
    assert sorted(map(int, Path("output").read_text().splitlines())) == list(range(count))
    return seconds


jobs = 500 if driver == "parallel" else 2000
if workload == "cli-spawn":
    echo(["/bin/echo"], 20)
    print(f"{jobs / run(['/bin/true'], range(jobs)):.0f}\tjobs/s")
elif workload == "cli-echo":
    print(f"{jobs / echo(['/bin/echo'], jobs):.0f}\tjobs/s")
elif workload == "cli-worker":
    worker = [sys.executable, str(Path(__file__).with_name("echo.py"))]
    print(f"{100_000 / echo(worker, 100_000, '--worker'):.0f}\tjobs/s")
else:
    seconds = run(["head", "-c", "{}", "/dev/zero"], [OUTPUT_BYTES] * 8)
    assert Path("output").stat().st_size == 8 * OUTPUT_BYTES
    print(f"{8 * OUTPUT_BYTES / 1e6 / seconds:.0f}\tMB/s")
