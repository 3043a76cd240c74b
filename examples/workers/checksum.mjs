// A long-lived worker: find . -type f | taskyard run --worker -- node checksum.mjs

import { createHash } from "node:crypto";
import { createReadStream, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

async function handle(path) {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return `${hash.digest("hex")}  ${path}`;
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, input } = JSON.parse(line);
  let reply;
  try {
    reply = { output: await handle(input) };
  } catch (error) {
    reply = error.code === "ENOENT" ? { error: "no such file", retry: false } : { error: error.message };
  }
  writeFileSync(3, JSON.stringify({ id, ...reply }) + "\n");
}
