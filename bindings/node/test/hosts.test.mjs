import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { Refusal, load, operator, run, toRows } from "outfold";

import { LINEAR, MEAN, MEANS, NEW, ROWS, Y, assertClose, eventually, sum } from "./helpers.mjs";

const search = (controller, options) =>
  run(ROWS, { target: Y, pipeline: MEANS, controllers: [controller], ...options });
const slowly =
  (work) =>
  async (...values) =>
    setTimeout(1, work(...values));
const ASYNC_MEAN = {
  ...MEAN,
  fit: slowly(MEAN.fit),
  apply: slowly(MEAN.apply),
  save: slowly((it) => it),
  load: slowly((it) => it),
};
const EXPECTED = sum(Y) / Y.length + 2 * NEW[0];

/** A controller whose `held` are the handles that it has given and not had back. */
function counted(inner, invoke = (task) => inner.invoke(task)) {
  const held = new Set();
  const note = (answer) => (answer.handle && held.add(answer.handle), answer);
  return { ...inner, held, invoke: async (task) => note(await invoke(task)), release: (handle) => held.delete(handle) };
}

test("sync, async and batched controllers give the same run, and their models save and load", async () => {
  const plain = operator(MEAN);
  const sizes = [];
  const batched = {
    ...plain,
    manifests: [{ ...plain.manifests[0], max_tasks: 4 }],
    invokeBatch: async (tasks) => (sizes.push(tasks.length), tasks.map(plain.invoke)),
  };
  const expected = (await search(plain)).leaderboard.toArray();
  for (const controller of [plain, operator(ASYNC_MEAN), batched]) {
    const done = await search(controller);
    assert.deepEqual(done.leaderboard.toArray(), expected);
    const model = await load(await done.model.toBytes(), { controllers: [controller] });
    assertClose(await model.predict(NEW), [EXPECTED]);
  }
  assert.equal(Math.max(...sizes), 4);
});

test("a transform and a classifier are operators too", async () => {
  const first = operator({
    name: "First",
    kind: "transform",
    fit: () => null,
    apply: (_, x) => toRows(x).map(([a, , c]) => [a, c]),
  });
  assertClose((await search(first, { pipeline: ["First", ...LINEAR] })).oof.columns.y_pred, Y);

  const apply = (_, x) => toRows(x).map(([a]) => (a > 0 ? [1, 0] : [0, 1]));
  const sign = operator({ name: "Sign", kind: "classifier", fit: ({ classes }) => assert.equal(classes, 2), apply });
  const done = await search(sign, {
    target: ROWS.map(([a]) => (a > 0 ? "above" : "below")),
    pipeline: [{ model: "Sign" }],
  });
  assert.deepEqual([done.summary.cv_score, done.model.predictSync([-1, 0, 0])], [1, "below"]);
});

test("only a thread_safe controller has several tasks open at once", async () => {
  const mostOpen = async (capabilities, enough) => {
    let [open, most] = [0, 0];
    const fit = async (training) => {
      most = Math.max(most, ++open);
      await setTimeout(2);
      await eventually(() => most >= enough);
      open--;
      return MEAN.fit(training);
    };
    await search(operator({ ...MEAN, fit, capabilities }), { nested: false });
    return most;
  };
  assert.equal(await mostOpen([], 1), 1);
  assert.ok((await mostOpen(["thread_safe"], 3)) >= 3);
});

test("a controller may call outfold itself", async () => {
  const fit = async ({ x, y }) => (await run(x, { target: y.values, pipeline: LINEAR })).model;
  const inner = operator({ name: "Inner", kind: "regressor", fit, apply: (model, x) => model.predict(x) });
  assertClose((await search(inner, { pipeline: [{ model: "Inner" }] })).oof.columns.y_pred, Y);
});

test("predictSync calls a sync controller, and refuses to wait for an async one", async () => {
  const { model } = await search(operator(MEAN));
  assertClose([model.predictSync(NEW)], [EXPECTED]);
  const underWay = model.predict(ROWS);
  assert.throws(() => model.predictSync(NEW), { code: "model_busy" });
  await underWay;

  const waiting = (await search(operator(ASYNC_MEAN), { nested: false })).model;
  assert.throws(() => waiting.predictSync(NEW), /cannot wait for an async controller/);
  assertClose(await waiting.predict(NEW), [EXPECTED]);
});

test("a controller that detaches the caller's row does no harm", async () => {
  const row = Float64Array.from(NEW);
  const apply = (state, x) => (
    x.rows === 1 && structuredClone(row.buffer, { transfer: [row.buffer] }),
    MEAN.apply(state, x)
  );
  assertClose([(await search(operator({ ...MEAN, apply }))).model.predictSync(row)], [EXPECTED]);
  assert.equal(row.length, 0);
});

test("a refusal fails its candidate, and any other exception ends the run as its cause", async () => {
  const throwing = (error) =>
    operator({ ...MEAN, fit: async (it) => (it.params.k === 1 ? Promise.reject(error) : MEAN.fit(it)) });
  const done = await search(throwing(new Refusal("k is singular")));
  assert.equal(done.summary.n_failed, 1);
  assert.match(done.leaderboard.toCsv(), /k is singular/);
  for (const cause of [new TypeError("row 7"), "text", undefined, Object.create(null)]) {
    await assert.rejects(search(throwing(cause)), (error) => error.code === "host_failed" && error.cause === cause);
  }
});

test("a misshapen answer ends the run, and its handle goes back", async () => {
  for (const [answer, message] of [
    [undefined, /must be an object/],
    [{ values: [1] }, /1 x 1 values/],
    [{ values: "12" }, /values/],
    [{ value: [1] }, /`value`/],
    [{ handle: 3, values: [["1"]] }, /string/],
    [{ handle: 3, backend: 7 }, /backend/],
    [{ handle: 0.5 }, /handle/],
  ]) {
    const controller = counted(operator(MEAN));
    const invoke = () => (answer?.handle && controller.held.add(answer.handle), answer);
    await assert.rejects(search({ ...controller, invoke }), { category: "controller", message });
    await eventually(() => controller.held.size === 0);
  }
});

test("a run stops although its controller has not answered, and a late handle goes back", async () => {
  const [inner, stop] = [operator(MEAN), new AbortController()];
  let answer;
  const stall = (task) => new Promise((resolve) => ((answer = () => resolve(inner.invoke(task))), stop.abort()));
  const controller = counted(inner, (task) => (task.action === "fit" ? stall(task) : inner.invoke(task)));
  const released = [];
  const release = (handle) => released.push(handle);
  await assert.rejects(search({ ...controller, release }, { signal: stop.signal }), { name: "AbortError" });
  answer();
  await eventually(() => released.length === 1);
  assert.deepEqual(released, [...controller.held]);
});

test("state goes back when the run and its model are closed", async () => {
  const controller = counted(operator(MEAN));
  const done = await search(controller);
  const { model } = done;
  done.close();
  assertClose(await model.predict(NEW), [EXPECTED]);
  assert.equal(controller.held.size, 1);
  model.close();
  await eventually(() => controller.held.size === 0);
});

/** A provider over plain arrays. */
function lab(overrides) {
  const ids = ROWS.map((_, row) => `s${String(row).padStart(2, "0")}`);
  const axes = [
    { name: "sample", kind: "sample" },
    { name: "x", kind: "feature", size: 3 },
  ];
  const source = {
    id: "x",
    native_representation: { id: "spectrum", type_id: "signal", rank: 2, axes },
    granularity: "per_sample",
  };
  const open = new Set();
  const lend = (object) => (open.add(object), Object.assign(object, { close: () => open.delete(object) }));
  const view = async ({ sample_ids: chosen }) => {
    const rows = (chosen ?? ids).map((id) => ids.indexOf(id));
    const identity = () => ({ observation_id: rows.map((row) => ids[row]), sample_id: rows.map((row) => ids[row]) });
    const column = (at) => rows.map((row) => ROWS[row][at]);
    const features = async () => ({ ...identity(), a: column(0), b: column(1), c: column(2) });
    const targets = () => rows.map((row) => ({ sample_id: ids[row], y: Y[row] }));
    return lend({ rows, identity, targets, features, ...overrides });
  };
  const schema = { dataset_id: "lab", sample_ids: ids, sources: [source], targets: ["y"] };
  return { open, description: { schema }, materialize: async () => lend({ view }) };
}

test("an async provider serves a run and a prediction, and gets everything back", async () => {
  const provider = lab();
  const done = await run(provider, { pipeline: LINEAR });
  assertClose(done.oof.columns.y_pred, Y);
  assertClose((await done.model.predict(provider)).columns.y_pred, Y);
  for (const handle of [done.model, done]) handle.close();
  await eventually(() => provider.open.size === 0);
});

test("held features reach a controller as the provider's own views", async () => {
  const { manifests } = operator({ ...MEAN, capabilities: ["holds_features"] });
  const invoke = ({ action, input }) => {
    if (action === "fit") return { backend: "raw", payload: Uint8Array.of(0) };
    const values = new Float64Array(input.count);
    for (const { view, rows, positions } of input.pieces)
      rows.forEach((row, at) => (values[positions[at]] = Y[view.rows[row]]));
    return { values };
  };
  const provider = lab({ features: () => assert.fail("the features were exported") });
  const done = await run(provider, { pipeline: [{ model: "Mean" }], controllers: [{ manifests, invoke }] });
  assertClose(done.oof.columns.y_pred, Y);
});

test("a provider's failure comes back, and one that never answers can be stopped", async () => {
  const cause = new Error("the database is down");
  await assert.rejects(run(lab({ features: () => Promise.reject(cause) }), { pipeline: LINEAR }), { cause });
  const stop = new AbortController();
  const provider = lab({ features: () => new Promise(() => stop.abort()) });
  await assert.rejects(run(provider, { pipeline: LINEAR, signal: stop.signal }), { name: "AbortError" });
  await eventually(() => provider.open.size === 0);
});
