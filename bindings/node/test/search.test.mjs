import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";

import * as outfold from "outfold";

import { ENDLESS, LINEAR, NEW, ROWS, TECATOR, Y, assertClose, near, scratch, truth } from "./helpers.mjs";

const PLS = [
  { _or_: [null, "RobustScaler"] },
  { model: { class: "PLSRegression", params: { n_components: { _range_: [1, 3] } } } },
];
const fit = (options) => outfold.run(ROWS, { target: Y, pipeline: LINEAR, ...options });

test("ES modules and CommonJS share one library, of the workspace's version", () => {
  const require = createRequire(import.meta.url);
  for (const [name, value] of Object.entries(require("outfold"))) assert.equal(outfold[name], value, name);
  assert.equal(outfold.version, require("../package.json").version);
  assert.ok(readFileSync(near("../../../Cargo.toml"), "utf8").includes(`\nversion = "${outfold.version}"`));
});

test("a search recovers an exact rule, and its model predicts in every form", async (t) => {
  const run = await fit({ pipeline: PLS });
  assert.ok(run.summary.nested_score < 1e-9);
  assert.equal(run.leaderboard.columns.rmse[0], run.summary.cv_score);
  assert.equal(run.test, undefined);
  assertClose(run.oof.columns.y_pred, Y);
  assert.match(await run.report(), /^<!DOCTYPE html>.*PLSRegression/is);

  const file = join(scratch(t), "m.outfold");
  await run.model.save(file);
  for (const model of [run.model, await outfold.load(file), await outfold.load(await run.model.toBytes())]) {
    for (const row of [NEW, Float64Array.from(NEW), Float32Array.from(NEW)]) {
      assertClose([model.predictSync(row), ...(await model.predict(row))], [truth(NEW), truth(NEW)]);
    }
    assert.deepEqual(
      [...(await model.predict(ROWS, { threads: 1 }))],
      ROWS.map((row) => model.predictSync(row)),
    );
  }
});

test("a classifier gives labels and probabilities", async () => {
  const target = ROWS.map(([a]) => (a > 0 ? "high" : "low"));
  const { model } = await fit({ target, pipeline: [{ model: "LinearDiscriminantAnalysis" }] });
  const rows = [
    [-3, 0, 0],
    [3, 0, 0],
  ];
  assert.deepEqual(await model.predict(rows), ["low", "high"]);
  assert.equal(model.predictSync(rows[0]), "low");
  assertClose((await model.predictProba(rows)).values, model.classes[0] === "high" ? [0, 1, 1, 0] : [1, 0, 0, 1], 1e-3);
  assert.deepEqual(model.predictProbaSync(rows[1]), (await model.predictProba([rows[1]])).values);
});

test("several targets come row after row", async () => {
  const { model } = await fit({ target: { first: Y, second: Y.map((y) => -y) } });
  assert.deepEqual(model.targets, ["first", "second"]);
  const unnamed = (await fit({ target: Y.map((y) => [y, -y]) })).model;
  assert.deepEqual(unnamed.targets, ["y1", "y2"]);
  assertClose(unnamed.predictSync([1, 0, 0]), [3, -3]);
  assertClose(model.predictSync([1, 0, 0]), [3, -3]);
  assertClose(
    await model.predict([
      [1, 0, 0],
      [0, 0, 0],
    ]),
    [3, -3, 1, -1],
  );
});

test("a table of predictions has intervals, and flags a sample that is unlike the training data", async () => {
  const { model } = await fit({ target: Y.map((y, row) => y + Math.cos(row) / 10) });
  const [usual, strange] = await model.predict([ROWS[0], [50, 50, 50]], { interval: 0.9 });
  assert.ok(usual.y_lower < Y[0] && Y[0] < usual.y_upper && usual.y_upper - usual.y_lower < 1);
  assert.deepEqual([usual.outside_domain, strange.outside_domain], [false, true]);
  assert.ok(!(await model.predict(ROWS, { domain: false })).names.includes("outside_domain"));
});

test("a model is explained alone, on its training data and on new data", async () => {
  const { model } = await fit();
  const alone = await model.explain();
  assert.deepEqual(alone.summary.tables, ["coefficients"]);
  assertClose(alone.table("coefficients").columns.y, [1, 2, 0, -1]);
  const { importance } = (await model.explain(ROWS, { target: Y, repeats: 2 })).table("importance").columns;
  assertClose([Math.min(...importance)], [0]);
  assert.ok(Math.max(...importance) > 1);
  const [added] = (await model.explain([NEW])).table("contributions");
  assertClose([added.baseline + added.x_0 + added.x_2], [truth(NEW)]);
});

test("a run reports progress, leaves the event loop and libuv's pool free, and stops on its signal", async () => {
  const [stop, reason] = [new AbortController(), new Error("enough")];
  const before = outfold.liveHandles();
  const onProgress = async ({ phase, done, total }) => {
    assert.ok(typeof phase === "string" && done <= total);
    await (await import("node:fs/promises")).stat(TECATOR);
    stop.abort(reason);
  };
  // More runs than libuv has threads. Only a file operation can end them.
  const runs = Array.from({ length: 6 }, () => fit({ pipeline: ENDLESS, threads: 1, signal: stop.signal, onProgress }));
  await Promise.all(runs.map((run) => assert.rejects(run, { name: "AbortError", code: "cancelled", cause: reason })));
  await assert.rejects(fit({ signal: stop.signal }), { code: "cancelled" });
  assert.ok(outfold.liveHandles() <= before);
});

test("an exception from onProgress stops the run", async () => {
  const onProgress = () => assert.fail("the bar broke");
  await assert.rejects(fit({ pipeline: ENDLESS, onProgress }), { message: "the bar broke" });
});

test("errors carry the descriptor, and unknown options are refused", async () => {
  const error = await fit({ pipeline: [{ model: "Rigde" }] }).catch((error) => error);
  assert.ok(error instanceof outfold.OutfoldError && error.remediationHint.includes("Ridge"));
  assert.deepEqual([error.status, error.category, error.code], ["refused", "validation", "unknown_operator"]);
  assert.equal(outfold.contracts.validate("error", error.toJSON()), null);
  await assert.rejects(fit({ nestde: false }), /nestde/);
  await assert.rejects(fit({ seed: NaN }), /options.seed is NaN/);
  await assert.rejects(outfold.load("m.outfold", { controller: [] }), /unknown option `controller`/);
  await assert.rejects((await fit()).model.predict(ROWS, { intreval: 0.9 }), /intreval/);
});

test("a pipeline may be steps, text or a file", async (t) => {
  const file = join(scratch(t), "search.json");
  writeFileSync(file, JSON.stringify(PLS));
  for (const pipeline of [PLS, { pipeline: PLS }, JSON.stringify(PLS), file]) {
    const { document } = await outfold.plan(ROWS, { target: Y, pipeline, view: "overview" });
    assert.equal(document.n_variants, 6);
  }
  assert.equal((await outfold.inspect(ROWS, { target: Y })).document.counts.n_samples, 30);
});

test("1 is all among fractions, one among counts, and refused where it could be either", async () => {
  const scores = async (params) => {
    const pipeline =
      typeof params === "string"
        ? `[{model: {class: RandomForestRegressor, params: {n_estimators: 2, ${params}}}}]`
        : [{ model: { class: "RandomForestRegressor", params: { n_estimators: 2, ...params } } }];
    return (await fit({ pipeline, nested: false })).leaderboard.toArray();
  };
  for (const [params, text] of [
    [{ max_features: { _or_: [0.7, 1] } }, "max_features: {_or_: [0.7, 1.0]}"],
    [{ max_features: { _or_: [1, 2] } }, "max_features: {_or_: [1, 2]}"],
    [{ max_features: 1n }, "max_features: 1"],
    [{ max_samples: 1, min_samples_leaf: 1 }, "max_samples: 1.0, min_samples_leaf: 1"],
  ]) {
    assert.deepEqual(await scores(params), await scores(text));
  }
  await assert.rejects(scores({ max_features: 1 }), { code: "ambiguous_number" });
  await assert.rejects(fit({ pipeline: [{ _or_: ["sqrt", 1], param: "max_features" }] }), { code: "ambiguous_number" });
});

test("shards merge into the run of one process", async () => {
  const { document } = await outfold.plan(ROWS, { target: Y, pipeline: PLS, shards: 2, view: "overview" });
  const results = await Promise.all(document.shards.map((shard) => fit({ pipeline: PLS, shard })));
  const merge = results.map(({ summary }) => structuredClone(summary));
  assert.equal(merge.length, 2);
  assert.deepEqual((await fit({ pipeline: PLS, merge })).summary.best, (await fit({ pipeline: PLS })).summary.best);
});

test("a run's folder is replayed and exported", async (t) => {
  const out = join(scratch(t), "run");
  const run = await fit({ out, pipeline: [{ model: { class: "Ridge", params: { alpha: 1 } } }] });
  const refit = await outfold.replay(out, ROWS, { phase: "REFIT", target: Y });
  assert.deepEqual(await refit.model.toBytes(), await run.model.toBytes());
  const replayed = await outfold.replay(out, ROWS, { phase: "PREDICT" });
  assertClose(replayed.table("result").columns.y_pred, await run.model.predict(ROWS));

  const bundle = await run.model.bundle();
  outfold.contracts.validate("bundle", bundle);
  const exported = await outfold.exportProvenance({ run: out, format: "prov", out: `${out}.json` });
  assert.ok(existsSync(exported.path));
  assert.equal(exported.bundle_id, bundle.bundle_id);
});

test("every handle refuses use after close, and a call under way is not disturbed", async () => {
  const [run, table] = [await fit(), await outfold.read(ROWS)];
  const { model, oof } = run;
  const underWay = model.predict(table);
  for (const handle of [run, model, table, oof, model]) handle[Symbol.dispose]();
  assertClose((await underWay).columns.y_pred, Y);
  for (const use of [
    () => model.predictSync(NEW),
    () => model.predict(ROWS),
    () => model.toBytes(),
    () => model.explain(),
    () => run.leaderboard,
    () => run.model,
    () => run.report(),
    () => oof.columns,
    () => outfold.run(table),
  ]) {
    await assert.rejects(async () => use(), { code: "closed" });
  }
});
