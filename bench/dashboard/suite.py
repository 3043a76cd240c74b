"""The dashboard, on a store with a million jobs."""

from harness import AtLeast, Ceiling, Workload, ours, own_program, peer

TASKYARD = own_program("bench-dashboard")

WORKLOADS = [
    Workload(
        "dashboard-pages",
        "ms",
        [ours("taskyard", TASKYARD, target=Ceiling(200))],
        lower_is_better=True,
        time_limit=120,
    ),
    Workload(
        "dashboard-drain",
        "jobs/s",
        [ours("open", TASKYARD, target=AtLeast(0.95)), peer("closed", TASKYARD)],
        time_limit=120,
    ),
]
