// BullMQ driver. Arguments: WORKLOAD DRIVER JOBS REDIS_URL.
import assert from "node:assert";
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";

const BATCH = 1000;
const WARM_UP = 2000;

const [workload, peer, count, url] = process.argv.slice(2);
assert(url, "arguments: WORKLOAD DRIVER JOBS REDIS_URL");
const jobs = Number(count);
const sandboxed = peer === "bullmq-sandboxed";

// Each sandbox child adds listeners to stdout and stderr.
setMaxListeners(100);

let started, completed, runs;

const email = (n) => ({ n, to: "someone@example.com" });

async function handler(job) {
  started[job.data.n] = performance.now();
  return job.data.n;
}

const queue = new Queue("bench", {
  connection: new Redis(url),
  defaultJobOptions: { removeOnComplete: true },
});
const worker = new Worker(
  "bench",
  sandboxed ? fileURLToPath(new URL("processor.cjs", import.meta.url)) : handler,
  {
    connection: new Redis(url, { maxRetriesPerRequest: null }),
    concurrency: sandboxed ? 16 : 100,
  },
);
worker.on("completed", (_job, n) => {
  completed.add(n);
  runs++;
});

async function fill(total, bulk) {
  for (let n = 0; n < total; n += bulk ? BATCH : 1) {
    if (bulk) {
      const length = Math.min(BATCH, total - n);
      await queue.addBulk(Array.from({ length }, (_, i) => ({ name: "email", data: email(n + i) })));
    } else {
      await queue.add("email", email(n));
    }
  }
}

async function finished(total) {
  while (runs < total) await sleep(2);
}

// Returns the seconds spent filling a paused queue and then draining it.
async function throughput(total, bulk) {
  [started, completed, runs] = [[], new Set(), 0];
  await queue.pause();
  const begin = performance.now();
  await fill(total, bulk);
  const filled = performance.now();
  await queue.resume();
  await finished(total);
  return { fill: (filled - begin) / 1e3, drain: (performance.now() - filled) / 1e3 };
}

async function latency(total) {
  [started, completed, runs] = [[], new Set(), 0];
  const waits = [];
  await sleep(500);
  for (let n = 0; n < total; n++) {
    await sleep(10 + ((n * 7) % 11));
    const sent = performance.now();
    await queue.add("email", email(n));
    await finished(n + 1);
    waits.push(started[n] - sent);
  }
  return waits.sort((a, b) => a - b)[total >> 1];
}

const workloads = {
  "redis-enqueue": async () => (jobs / (await throughput(jobs, false)).fill).toFixed(0),
  "redis-enqueue-bulk": async () => (jobs / (await throughput(jobs, true)).fill).toFixed(0),
  "redis-drain": async () => (jobs / (await throughput(jobs, true)).drain).toFixed(0),
  "redis-latency": async () => (await latency(jobs)).toFixed(3),
};

// Warms the JIT and starts the sandbox's child processes.
await throughput(WARM_UP, workload !== "redis-enqueue");
const value = await workloads[workload]();

assert(completed.size === jobs && runs === jobs, `${completed.size} of ${jobs} jobs ran, in ${runs} runs`);
assert.equal(await queue.getJobCountByTypes("waiting", "active", "delayed", "failed"), 0);
console.log(`${value}\t${workload === "redis-latency" ? "ms" : "jobs/s"}`);
await worker.close();
process.exit(0);
