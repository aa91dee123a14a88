import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const near = (path) => fileURLToPath(new URL(path, import.meta.url));
export const TECATOR = near("../../../examples/tecator/tecator.csv");

/** An exact linear rule, so that least squares has known predictions. */
export const truth = ([a, , c]) => 1 + 2 * a - c;
export const ROWS = Array.from({ length: 30 }, (_, row) => [0, 1, 2].map((at) => Math.sin((row * 3 + at) ** 2)));
export const Y = ROWS.map(truth);
export const LINEAR = [{ model: "LinearRegression" }];
export const NEW = [0.5, -3, 2];
export const ENDLESS = [
  { split: { class: "RepeatedKFold", params: { n_repeats: 100 } } },
  { model: { class: "Ridge", params: { alpha: { _range_: [1, 2000] } } } },
];

export const flat = (rows, Type = Float64Array) => ({
  rows: rows.length,
  columns: rows[0].length,
  values: Type.from(rows.flat()),
});
export const sum = (values) => values.reduce((total, value) => total + value, 0);

export function assertClose(actual, expected, tolerance = 1e-9) {
  assert.equal(actual.length, expected.length);
  expected.forEach((value, at) =>
    assert.ok(Math.abs(actual[at] - value) <= tolerance, `${actual[at]} is not ${value}`),
  );
}

export function scratch(test) {
  const folder = mkdtempSync(join(tmpdir(), "outfold-"));
  test.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** The output of another Node process, which must end with the status 0. The limit only turns a hang into a failure. */
export async function node(parameters, options) {
  const defaults = { cwd: near(".."), timeout: 300_000 };
  return (await promisify(execFile)(process.execPath, parameters, { ...defaults, ...options })).stdout;
}

export async function eventually(holds) {
  for (let turn = 0; turn < 6000 && !holds(); turn++) await setTimeout(10);
  assert.ok(holds(), `never true: ${holds}`);
}

/** The model `Mean`: the mean target, plus `k` times a row's first feature. */
export const MEAN = {
  name: "Mean",
  kind: "regressor",
  fit: ({ y, params }) => ({ mean: sum(y.values) / y.rows, k: params.k ?? 0 }),
  apply: ({ mean, k }, x) => Array.from({ length: x.rows }, (_, row) => mean + k * x.values[row * x.columns]),
};
export const MEANS = [{ model: { class: "Mean", params: { k: { _or_: [0, 1, 2] } } } }];
