import assert from "node:assert/strict";
import { test } from "node:test";

import { AdapterStore, Adapters, contracts, data, run, steps } from "outfold";

import { ROWS, Y } from "./helpers.mjs";

test("predictions join by sample, and candidates rank", () => {
  const folds = { sample: ["a", "b"], fold: [1, 2] };
  const join = (fold) => steps.joinOof({ producer: ["p", "p"], sample: ["b", "a"], fold, y: [20.5, 10.5] }, folds);
  assert.deepEqual(join([2, 1]).values, Float64Array.of(10.5, 20.5));
  assert.throws(() => join([1, 2]), { code: "oof_leakage" });

  const candidates = Object.entries({ a: 2.1, b: 1.7 }).map(([id, rmse]) => ({ candidate_id: id, metrics: { rmse } }));
  const [decision] = steps.select({ id: "best", metric: { name: "rmse", objective: "minimize" } }, candidates);
  assert.equal(decision.selected_candidate_id, "b");
});

test("a stack's cache exports against its bundle", async () => {
  const caches = [];
  const predictionCache = { store: (_, payload) => caches.push(JSON.parse(Buffer.from(payload))), load: () => null };
  const pipeline =
    "[{branch: [[{model: PLSRegression}], [{model: {class: Ridge, params: {alpha: 2.0}}}]]}, {merge: predictions}, {model: Ridge}]";
  const bundle = await (await run(ROWS, { target: Y, pipeline, predictionCache })).model.bundle();
  const { rows, columns, values } = steps.predictionTensor(caches[0], bundle, "column");
  assert.deepEqual([rows, columns, values[0]], [1, 30, caches[0].blocks[0].values[0]]);
  assert.equal(steps.predictionTable(caches[0], bundle).numRows, 30);
  contracts.validate("bundle", bundle);
  caches[0].blocks[0].values[0] = 0;
  assert.throws(() => contracts.validate("predictions", caches[0], bundle), { code: "cache_values_mismatch" });
});

test("values reduce to samples, and a block collates", () => {
  const records = ["s1", "s1", "s2"].map((sample, at) => ({ observation_id: `o${at}`, sample_id: sample }));
  const ids = { observation_ids: ["o0", "o1", "o2"] };
  assert.deepEqual(
    data.reduce({ records }, { ...ids, level: "sample" }, [[1], [3], [7]]).values,
    Float64Array.of(2, 7),
  );
  const names = {
    feature_set_id: "a",
    representation_id: "spectrum",
    feature_names: ["x"],
    sample_ids: ["s1", "s1", "s2"],
  };
  const block = { feature_block: { ...ids, ...names, values: [[1], [3], [7]] } };
  assert.deepEqual(data.collate(block, {}, "f32").values, Float32Array.of(1, 3, 7));
  assert.throws(() => data.collate(block, {}, "f16"), /dtype/);
});

test("adapters learn from training rows, and survive saving", () => {
  const axes = [
    { name: "sample", kind: "sample" },
    { name: "x", kind: "feature" },
  ];
  const form = { id: "table_with_gaps", type_id: "table", rank: 2, axes };
  const schema = {
    dataset_id: "d",
    sample_ids: ["s1"],
    sources: [{ id: "t", native_representation: form, granularity: "per_sample" }],
  };
  const { adapters } = data.plan({ schema, options: { policy: { allow_stateful: true } } });
  const saved = structuredClone(Adapters.fit(adapters, { t: [[1], [null], [3]] }).save());
  assert.deepEqual(Adapters.load(saved).apply({ t: [[NaN], [9]] }).values, Float64Array.of(2, 9));
});

test("the store gives an adapter only for its own parameters", () => {
  const [store, params] = [new AdapterStore(), "a".repeat(64)];
  const number = store.register({ adapter_id: "scale", adapter_version: "1", params_fingerprint: params });
  assert.equal(store.materialize("scale", params), number);
  assert.throws(() => store.materialize("scale", "b".repeat(64)), { code: "adapter_params_mismatch" });
  store.release("scale");
  assert.throws(() => store.materialize("scale", params), { code: "unknown_fitted_adapter" });
});
