// Loads, predicts and closes many times, then shares one model among eight threads: `node --expose-gc soak.mjs CYCLES`.

import assert from "node:assert/strict";
import { setImmediate } from "node:timers/promises";

import { liveHandles, load, operator, run } from "outfold";

import { LINEAR, MEAN, NEW, ROWS, Y } from "./helpers.mjs";

const cycles = Number(process.argv[2]);
/** The allocators and V8's heap settle within this, however many cycles there are. */
const MOST_GROWTH = 32e6;

async function prepare(pipeline, hosts) {
  const done = await run(ROWS, { target: Y, pipeline, ...hosts });
  const { model } = done;
  const prepared = { hosts, bytes: await model.toBytes(), one: model.predictSync(NEW), all: await model.predict(ROWS) };
  for (const handle of [model, done]) handle.close();
  return prepared;
}

const builtIn = await prepare(LINEAR, {});
const hosted = await prepare([{ model: "Mean" }], { controllers: [operator(MEAN)] });

/** The memory in use after so many cycles. */
async function cycle(count) {
  for (let at = 0; at < count; at++) {
    const { hosts, bytes, one, all } = at % 10 === 0 ? hosted : builtIn;
    const model = await load(bytes, hosts);
    assert.equal(model.predictSync(NEW), one);
    assert.deepEqual(await model.predict(ROWS), all);
    model.close();
  }
  globalThis.gc();
  await setImmediate();
  return process.memoryUsage.rss();
}

const warm = await cycle(Math.ceil(cycles / 5));
const growth = (await cycle(cycles)) - warm;

// Each call that is under way has a thread of the add-on's.
const shared = await load(builtIn.bytes);
const sharer = async () => {
  for (let at = 0; at < cycles / 8; at++) assert.deepEqual(await shared.predict(ROWS), builtIn.all);
};
await Promise.all(Array.from({ length: 8 }, sharer));
shared.close();

console.log(`${cycles} cycles: memory grew by ${(growth / 1e6).toFixed(1)} MB, and ${liveHandles()} handles are live`);
assert.ok(growth < MOST_GROWTH);
assert.equal(liveHandles(), 0);
