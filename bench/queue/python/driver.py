"""huey and Celery driver. Arguments: WORKLOAD DRIVER JOBS STORE."""

import multiprocessing
import os
import sqlite3
import statistics
import sys
import time
import warnings

workload, peer_name, count, store = sys.argv[1:]
jobs = int(count)

# Shared with the worker processes, which are forked from this one.
fork = multiprocessing.get_context("fork")
started = fork.RawArray("d", jobs)
runs = fork.RawArray("B", jobs)


def email(n):
    return {"n": n, "to": "someone@example.com"}


def record(job):
    started[job["n"]] = time.monotonic()
    runs[job["n"]] += 1


class NormalSync(sqlite3.Connection):
    """huey's own switch offers only synchronous=FULL and OFF."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.execute("pragma synchronous=NORMAL")


class Huey:
    def __init__(self):
        from huey import SqliteHuey

        self.app = SqliteHuey(filename=store, results=False, cache_mb=64, factory=NormalSync)
        self.push = self.app.task()(record)

    def work(self):
        self.app.create_consumer(
            workers=2,
            worker_type="process",
            periodic=False,
            initial_delay=0.01,
            max_delay=0.01,
            backoff=1,
        ).run()

    def before_fork(self):
        self.app.storage.close()

    def acknowledged(self):
        return self.app.pending_count() == 0


class Celery:
    def __init__(self):
        import celery
        import redis

        # These variables would take precedence over the broker named here.
        for name in [name for name in os.environ if name.startswith("CELERY_")]:
            del os.environ[name]
        self.app = celery.Celery("bench", broker=store)
        self.app.conf.update(
            task_ignore_result=True,
            task_acks_late=True,
            task_reject_on_worker_lost=True,
            worker_prefetch_multiplier=128,
            worker_disable_rate_limits=True,
            worker_enable_remote_control=False,
        )
        self.push = self.app.task(record).delay
        self.redis = redis.Redis.from_url(store)

    def work(self):
        # Celery announces its shutdown on stdout, which is reserved for the figure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        warnings.filterwarnings("ignore", "You're running the worker with superuser")
        self.app.worker_main(
            ["--quiet", "worker", "--pool=prefork", "--loglevel=ERROR"]
            + ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        )

    def before_fork(self):
        self.app.close()

    def acknowledged(self):
        return self.redis.exists("celery", "unacked") == 0


def wait_for(n):
    while not runs[n]:
        time.sleep(0.002)


def main():
    peer = {"huey": Huey, "celery-prefork": Celery}[peer_name]()
    kind = workload.split("-", 1)[1]
    sent = []

    begin = time.monotonic()
    if kind != "latency":
        for n in range(jobs):
            peer.push(email(n))
    filling = time.monotonic() - begin

    peer.before_fork()
    worker = fork.Process(target=peer.work)
    worker.start()
    try:
        if kind == "latency":
            time.sleep(0.5)
            for n in range(jobs):
                # Uneven pauses keep the producer out of step with a polling worker.
                time.sleep((10 + n * 7 % 11) / 1e3)
                sent.append(time.monotonic())
                peer.push(email(n))
                wait_for(n)
        for n in range(jobs):
            wait_for(n)
        while not peer.acknowledged():
            time.sleep(0.002)
        end = time.monotonic()
    finally:
        worker.terminate()
        worker.join()

    if sum(runs) != jobs:
        sys.exit(f"{jobs} jobs ran in {sum(runs)} runs")
    if kind == "latency":
        print(f"{statistics.median(at - t for at, t in zip(started, sent)) * 1e3:.3f}\tms")
    else:
        print(f"{jobs / {'enqueue': filling, 'drain': end - min(started)}[kind]:.0f}\tjobs/s")


main()
