-- Version 1. docs/stored-format.md explains it. Times are milliseconds since 1970.

CREATE TABLE meta (
    filed INTEGER NOT NULL,         -- jobs with higher ids are so far only in `jobs`
    clock_offset INTEGER NOT NULL,
    rules TEXT NOT NULL,
    revision INTEGER NOT NULL       -- the highest that a schedule has had
);
INSERT INTO meta VALUES (0, 0, '{}', 0);

-- What was enqueued. A row never changes, and the table has no index, so an enqueue writes one page.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY,
    queue TEXT NOT NULL,
    task TEXT NOT NULL,
    priority INTEGER NOT NULL,
    enqueued_at INTEGER NOT NULL,
    delay INTEGER NOT NULL,
    tag TEXT,
    unique_key TEXT,
    timeout INTEGER,
    retries INTEGER,
    backoff INTEGER,
    args TEXT NOT NULL
);

-- For other programs to insert into. Only `task` and `args` are needed.
CREATE VIEW new_jobs (task, args, queue, tag, priority, delay) AS
SELECT task, args, queue, tag, priority, delay FROM jobs WHERE id > (SELECT filed FROM meta);

CREATE TRIGGER enqueue INSTEAD OF INSERT ON new_jobs BEGIN
    SELECT RAISE(ABORT, '`args` must be JSON') WHERE json_valid(CAST(NEW.args AS TEXT)) IS NOT 1;
    SELECT RAISE(ABORT, '`priority` must be a 32-bit integer, and `delay` a number of milliseconds')
    WHERE typeof(coalesce(NEW.priority, 0)) != 'integer' OR typeof(coalesce(NEW.delay, 0)) != 'integer'
       OR NEW.priority NOT BETWEEN -2147483648 AND 2147483647 OR NEW.delay NOT BETWEEN 0 AND 1e14;
    SELECT RAISE(ABORT, '`task`, `queue` and `tag` must be text, and the first two not empty')
    WHERE 'blob' IN (typeof(NEW.task), typeof(NEW.queue), typeof(NEW.tag)) OR '' IN (NEW.task, NEW.queue);
    INSERT INTO queues (name) SELECT coalesce(NEW.queue, 'default')
    WHERE NOT EXISTS (SELECT 1 FROM queues WHERE name = coalesce(NEW.queue, 'default'));
    INSERT INTO jobs (id, queue, task, priority, enqueued_at, delay, tag, args)
    SELECT max(filed, coalesce((SELECT max(id) FROM jobs), 0)) + 1, coalesce(NEW.queue, 'default'),
           NEW.task, coalesce(NEW.priority, 0),
           CAST((julianday('now') - 2440587.5) * 86400000 + 0.5 AS INTEGER) + clock_offset,
           coalesce(NEW.delay, 0), NEW.tag, CAST(NEW.args AS TEXT)
    FROM meta;
END;

-- What has become of a job. One that has no tag and has only ever been ready has no row.
CREATE TABLE states (
    id INTEGER PRIMARY KEY,
    state INTEGER NOT NULL,         -- 0 blocked, 1 delayed, 2 retrying, 3 ready, 4 running,
                                    -- 5 succeeded, 6 dead, 7 cancelled
    due_at INTEGER,                 -- NULL: enqueued_at + delay
    started_at INTEGER,
    changed_at INTEGER NOT NULL,
    claim INTEGER,
    failures INTEGER NOT NULL DEFAULT 0,
    losses INTEGER NOT NULL DEFAULT 0,
    is_alone INTEGER NOT NULL DEFAULT 0,
    turn INTEGER,                   -- NULL: id
    previous INTEGER,               -- its neighbours in its tag's line
    next INTEGER,
    result TEXT                     -- NULL: null
);

CREATE TABLE attempts (
    job INTEGER NOT NULL,
    kind TEXT NOT NULL,
    ended_at INTEGER NOT NULL,
    took INTEGER NOT NULL,
    cause TEXT NOT NULL,
    stderr TEXT NOT NULL
);
CREATE INDEX attempts_by_job ON attempts (job);

-- Each row stands for the ready jobs with the ids `first` to `last`.
CREATE TABLE ready (
    queue TEXT NOT NULL,
    task TEXT NOT NULL,
    rank INTEGER NOT NULL,          -- minus the priority
    due_at INTEGER NOT NULL,
    last INTEGER NOT NULL,
    first INTEGER NOT NULL,
    PRIMARY KEY (queue, task, rank, due_at, last)
) WITHOUT ROWID;

CREATE TABLE timers (
    queue TEXT NOT NULL,
    due_at INTEGER NOT NULL,
    job INTEGER NOT NULL,
    PRIMARY KEY (queue, due_at, job)
) WITHOUT ROWID;

CREATE TABLE tags (
    queue TEXT NOT NULL,
    tag TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    length INTEGER NOT NULL,
    PRIMARY KEY (queue, tag)
) WITHOUT ROWID;

CREATE TABLE uniques (
    queue TEXT NOT NULL,
    task TEXT NOT NULL,
    unique_key TEXT NOT NULL,
    job INTEGER NOT NULL,
    PRIMARY KEY (queue, task, unique_key)
) WITHOUT ROWID;

-- Jobs that were claimed together, for as long as any of them is running.
CREATE TABLE claims (
    token INTEGER PRIMARY KEY,
    service INTEGER NOT NULL,
    queue TEXT NOT NULL,
    running INTEGER NOT NULL,
    ids TEXT NOT NULL               -- [[first, last], ...]
);

-- Running jobs that are to be cancelled.
CREATE TABLE cancellations (job INTEGER PRIMARY KEY);

-- Jobs that succeeded or were cancelled together, in the order for pruning.
CREATE TABLE endings (
    serial INTEGER PRIMARY KEY,
    queue TEXT NOT NULL,
    task TEXT NOT NULL,
    state INTEGER NOT NULL,
    ended_at INTEGER NOT NULL,
    ids TEXT NOT NULL
);

CREATE TABLE queues (name TEXT PRIMARY KEY, is_paused INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;

CREATE TABLE counts (
    queue TEXT NOT NULL,
    state INTEGER NOT NULL,
    task TEXT NOT NULL,
    jobs INTEGER NOT NULL,
    PRIMARY KEY (queue, state, task)
) WITHOUT ROWID;

CREATE TABLE history (
    start INTEGER NOT NULL,
    queue TEXT NOT NULL,
    succeeded INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    dead INTEGER NOT NULL,
    PRIMARY KEY (start, queue)
) WITHOUT ROWID;

CREATE TABLE services (
    id INTEGER PRIMARY KEY,
    started_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    profile TEXT NOT NULL
);

CREATE TABLE schedules (
    name TEXT PRIMARY KEY,
    revision INTEGER NOT NULL UNIQUE,
    current_job INTEGER,            -- the run that was enqueued last, until it ends
    last_job INTEGER,               -- the run that ended last
    last_state INTEGER,
    last_claimed_at INTEGER,
    last_ended_at INTEGER,
    document TEXT NOT NULL
);
