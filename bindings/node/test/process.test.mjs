import assert from "node:assert/strict";
import { test } from "node:test";

import { node } from "./helpers.mjs";

const BUSY = ["search", "waiting", "spinning", "saving", "predictingSync", "predicting"];

test("the add-on works in one worker after another, in a process whose main thread never loads it", async () => {
  const results = [];
  for (let repeat = 0; repeat < 20; repeat++)
    results.push(...JSON.parse(await node(["test/process.mjs", "workersAlone"])));
  assert.ok(Number.isFinite(results[0]));
  assert.deepEqual(results, new Array(40).fill(results[0]));
});

test("a worker that is terminated in the middle of its work leaves no handle", async () => {
  assert.deepEqual((await node(["test/process.mjs", "terminate"])).trim().split("\n"), BUSY);
});

test("a process may exit in the middle of its work", async () => {
  for (const name of BUSY) assert.equal(await node(["test/process.mjs", name]), "");
});

test("the garbage collector closes forgotten handles, and open ones keep no process alive", async () => {
  assert.equal(await node(["--expose-gc", "test/process.mjs", "forgetful"]), "");
});

test("many cycles and eight threads leave memory flat and no handle", async () => {
  assert.match(await node(["--expose-gc", "test/soak.mjs", "300"]), /300 cycles/);
});
