// Whole programs, for process.test.mjs: `node process.mjs NAME`. Only the functions that need it load the add-on.

import assert from "node:assert/strict";
import { once } from "node:events";
import { Worker, isMainThread, parentPort, workerData } from "node:worker_threads";

import { ENDLESS, LINEAR, MEAN, MEANS, NEW, ROWS, Y, eventually } from "./helpers.mjs";

const start = (name) => new Worker(new URL(import.meta.url), { workerData: name });
const tell = (message) => (isMainThread ? process.exit(0) : parentPort.postMessage(message));
const never = () => new Promise(() => tell("working"));
const spin = () => {
  tell("working");
  for (;;);
};

async function hosted(overrides) {
  const { operator, run } = await import("outfold");
  return run(ROWS, { target: Y, pipeline: MEANS, nested: false, controllers: [operator({ ...MEAN, ...overrides })] });
}

/** Each is in the middle of some work when it tells of it. On the main thread, that exits the process. */
const busy = {
  search: async () => (await import("outfold")).run(ROWS, { target: Y, pipeline: ENDLESS, onProgress: tell }),
  waiting: () => hosted({ fit: never, capabilities: ["thread_safe"] }),
  spinning: () => hosted({ fit: spin }),
  saving: async () => (await hosted({ save: never })).model.toBytes(),
  predictingSync: async () =>
    (await hosted({ apply: (state, x) => (x.rows > 1 ? MEAN.apply(state, x) : spin()) })).model.predictSync(NEW),
  async predicting() {
    const { model } = await (await import("outfold")).run(ROWS, { target: Y, pipeline: LINEAR });
    for (;;) await Promise.all([...ROWS.map(() => model.predict(ROWS)), tell("working")]);
  },
};

const programs = {
  ...busy,
  async fit() {
    const { model } = await (
      await import("outfold")
    ).run(ROWS.slice(0, 6), { target: Y.slice(0, 6), pipeline: [{ model: "Ridge" }] });
    tell(model.predictSync(NEW));
  },
  async workersAlone() {
    const results = [];
    for (let worker = 0; worker < 2; worker++) {
      const own = start("fit").on("message", (result) => results.push(result));
      assert.deepEqual(await once(own, "exit"), [0]);
    }
    console.log(JSON.stringify(results));
  },
  async terminate() {
    const { liveHandles } = await import("outfold");
    for (const name of Object.keys(busy)) {
      const worker = start(name);
      await once(worker, "message");
      await worker.terminate();
      await eventually(() => liveHandles() === 0);
      console.log(name);
    }
  },
  async forgetful() {
    const { liveHandles } = await import("outfold");
    await hosted().then(({ model }) => model.predictSync(NEW));
    assert.ok(liveHandles() > 0);
    await eventually(() => (globalThis.gc(), liveHandles() === 0));
    // Open handles, and hosts that they hold, keep no process alive.
    globalThis.kept = (await hosted()).model;
  },
};

await programs[isMainThread ? process.argv[2] : workerData]();
