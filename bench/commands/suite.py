"""The store's commands beside the library, and the cost of telemetry."""

from harness import AtLeast, Ceiling, Workload, ours, own_program, peer

BENCH, PROGRAM = own_program("bench-commands"), own_program("taskyard-cli", "taskyard")


def driver():
    return BENCH() + PROGRAM()


WORKLOADS = [
    Workload(
        "commands-enqueue",
        "jobs/s",
        [ours("taskyard", driver, target=AtLeast(0.5))]
        + [peer(f"library:{way}", driver) for way in ("task", "raw")],
        time_limit=60,
    ),
    Workload(
        "commands-memory",
        "MiB",
        [ours(f"taskyard:{lines}", driver, target=Ceiling(64)) for lines in ("1M", "5M")],
        time_limit=60,
    ),
    Workload(
        "commands-listing",
        "ms",
        [ours(f"taskyard:{way}", driver, target=Ceiling(200)) for way in ("ready", "mixed", "ended")],
        lower_is_better=True,
        time_limit=120,
    ),
    Workload(
        "commands-telemetry",
        "jobs/s",
        [ours(f"taskyard:{way}", driver) for way in ("recorder", "subscriber")]
        + [peer("taskyard:neither", driver)],
        time_limit=60,
    ),
]
