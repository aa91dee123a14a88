// Runs the conformance script: `node conformance.mjs FOLDER EXCHANGE`.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";

import { tableFromIPC } from "apache-arrow";
import * as outfold from "outfold";

import { Host } from "./conformance-host.mjs";

const [folder, exchange] = process.argv.slice(2);
const readJson = (path) => JSON.parse(readFileSync(join(folder, path), "utf8"));
const OBJECT_KEYS = ["table", "provider", "data", "view", "runtime", "run", "model", "object"];

/** A result that is an object to name and to close. Runtimes and providers are plain options, with nothing to close. */
class Made {
  constructor(object) {
    this.object = object;
  }
}
const made = async (object) => new Made(await object);

function matrixOf({ values, dtype, ...shape }) {
  return { ...shape, values: (dtype === "f32" ? Float32Array : Float64Array).from(values, (cell) => cell ?? NaN) };
}

const listOf = (cells) => (cells ? Array.from(cells, (cell) => (Number.isNaN(cell) ? null : cell)) : null);
const cellsOf = (table) => Object.fromEntries(table.names.map((name) => [name, listOf(table.columns[name])]));

async function predictMatrix(model, matrix) {
  return model.classes ? (await model.predictProba(matrixOf(matrix))).values : model.predict(matrixOf(matrix));
}

async function trade({ model, name, matrix }) {
  const own = join(exchange, "node");
  const bytesFrom = async (one) => Buffer.from((await predictMatrix(one, matrix)).buffer);
  mkdirSync(own, { recursive: true });
  await model.save(join(own, `${name}.outfold`));
  writeFileSync(join(own, `${name}.f64`), await bytesFrom(model));
  for (const other of readdirSync(exchange).filter((one) => existsSync(join(exchange, one, `${name}.f64`)))) {
    const theirs = await outfold.load(join(exchange, other, `${name}.outfold`));
    const bytes = await bytesFrom(theirs).finally(() => theirs.close());
    assert.deepEqual(bytes, readFileSync(join(exchange, other, `${name}.f64`)), `the predictions of ${other} differ`);
    writeFileSync(join(own, `${name}.${other}.f64`), bytes);
  }
}

/** The data, and the options `labels` and `test`. */
function arrange(inputs) {
  const of = (wanted) => {
    const own = inputs.filter(({ role = "source" }) => role === wanted);
    return own.some(({ name }) => name) ? new Map(own.map(({ name, table }) => [name, table])) : own[0]?.table;
  };
  return [of("source"), { labels: of("labels"), test: of("test") }];
}

function search({ job: { data, pipeline, ...job }, inputs, runtime, cancel }) {
  const [sources, tables] = arrange(inputs);
  const stop = new AbortController();
  const options = { ...job, ...data, ...tables, ...runtime, pipeline: pipeline?.value ?? pipeline?.text };
  const running = outfold.run(sources, { ...options, signal: stop.signal });
  if (cancel) stop.abort();
  return made(running);
}

/** For each op, its keys and what it does. */
function operations(host, scratch) {
  const [given, kept] = [(file) => join(folder, "data", file), (file) => join(scratch, file)];
  const column = ({ name, numbers, text }) => [name, text ?? Float64Array.from(numbers, (cell) => cell ?? NaN)];
  const buffer = ({ header, matrix, table }) => ({ header, data: table ?? matrixOf(matrix) });
  const collate = ({ view, selector, policy, dtype }) => {
    const { rows, columns, values, presenceMask, validityMask, labels } = view.collate(selector, policy, dtype);
    assert.ok(values instanceof (dtype === "f32" ? Float32Array : Float64Array));
    const masks = { presence_mask: listOf(presenceMask), validity_mask: listOf(validityMask) };
    return { shape: [rows, columns], values: listOf(values), labels, ...masks };
  };
  const replay = ({ file, phase, inputs, runtime }) => {
    const [sources, tables] = arrange(inputs);
    return made(outfold.replay(kept(file), sources, { phase, ...tables, ...runtime }));
  };
  return new Map(
    Object.entries({
      read: ["file", (step) => made(outfold.read(given(step.file)))],
      from_columns: ["columns", (step) => made(outfold.read(Object.fromEntries(step.columns.map(column))))],
      from_matrix: ["matrix", (step) => made(outfold.read(matrixOf(step.matrix)))],
      from_arrow: ["file", (step) => made(outfold.read(tableFromIPC(readFileSync(given(step.file)))))],
      through_arrow: ["table", (step) => made(outfold.read(step.table.toArrow()))],
      from_provider: ["provider description", (step) => made(host.provider(step.provider, step.description))],
      cells: ["table", (step) => cellsOf(step.table)],
      data_plan: ["request", (step) => outfold.data.plan(step.request)],
      provider: [
        "envelope targets buffers",
        (step) => made(new outfold.Provider(step.envelope, step.targets, step.buffers.map(buffer))),
      ],
      materialize: ["provider request", (step) => made(step.provider.materialize(step.request))],
      view: ["data selector", (step) => made(step.data.view(step.selector))],
      identity: ["view", (step) => cellsOf(step.view.identity())],
      targets: ["view ids", (step) => cellsOf(step.view.targets(step.ids))],
      features: ["view selector", (step) => cellsOf(step.view.features(step.selector))],
      collate: ["view selector policy dtype", collate],
      fuse: ["fusion", (step) => cellsOf(outfold.data.fuse(step.fusion))],
      schema: ["name", (step) => outfold.contracts.schema(step.name)],
      validate: ["name document context", (step) => outfold.contracts.validate(step.name, step.document, step.context)],
      runtime: ["manifests location stores", (step) => made(host.runtime(step))],
      run: ["job inputs runtime cancel", search],
      replay: ["file phase inputs runtime", replay],
      summary: ["run", (step) => step.run.summary],
      result: ["run name", (step) => cellsOf(step.run.table(step.name))],
      model: ["run", (step) => made(step.run.model)],
      predict: ["model inputs", async (step) => cellsOf(await step.model.predict(arrange(step.inputs)[0]))],
      predict_matrix: ["model matrix", async (step) => listOf(await predictMatrix(step.model, step.matrix))],
      save: ["model file", (step) => step.model.save(kept(step.file))],
      load: ["file runtime", (step) => made(outfold.load(kept(step.file), step.runtime))],
      through_bytes: ["model runtime", async (step) => made(outfold.load(await step.model.toBytes(), step.runtime))],
      exchange: ["model name matrix", trade],
      close: ["object", (step) => step.object.close?.()],
    }),
  );
}

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

function member(object, key, place) {
  assert.ok(isObject(object) && Object.hasOwn(object, key), `${place} has no \`${key}\``);
  return object[key];
}

function substitute(value, names) {
  if (Array.isArray(value)) return value.map((item) => substitute(item, names));
  if (isObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, one]) => [key, substitute(one, names)]));
  if (typeof value !== "string" || !value.startsWith("$")) return value;
  return value
    .slice(1)
    .split("/")
    .reduce((found, key) => member(found, key, value), names);
}

function withObjects(step, objects) {
  const resolve = ([key, value]) => {
    if (key === "inputs" || key === "buffers") return [key, value.map((item) => withObjects(item, objects))];
    return [key, OBJECT_KEYS.includes(key) ? member(objects, value, "the case") : value];
  };
  return Object.fromEntries(Object.entries(step).map(resolve));
}

function match(actual, expected, tolerance, place) {
  if (Array.isArray(expected)) {
    assert.ok(Array.isArray(actual) && actual.length === expected.length, `${place} is no list of ${expected.length}`);
    expected.forEach((item, at) => match(actual[at], item, tolerance, `${place}[${at}]`));
  } else if (isObject(expected)) {
    assert.ok(isObject(actual), `${place} is no object`);
    for (const [key, one] of Object.entries(expected))
      match(member(actual, key, place), one, tolerance, `${place}.${key}`);
  } else {
    const close =
      [actual, expected].every((one) => typeof one === "number") && Math.abs(actual - expected) <= tolerance;
    assert.ok(close || actual === expected, `${place} is ${actual}, and should be ${expected}`);
  }
}

function matchError(error, expected) {
  if (!(error instanceof outfold.OutfoldError)) throw error;
  assert.ok(error.message && error.remediationHint, "the error lacks a message or a hint");
  if (expected === "closed") assert.equal(error.code, "closed");
  else if (expected === "host") assert.equal(error.cause?.message, "the host broke");
  else match(error.toJSON(), expected, 0, "the error");
}

async function runStep(written, ops, names, objects, open) {
  const { op, as, expect, tolerance = 0, error, ...given } = substitute(written, names);
  assert.ok(ops.has(op), `unknown op \`${op}\``);
  const [keys, perform] = ops.get(op);
  for (const key of Object.keys(given)) assert.ok(keys.split(" ").includes(key), `unknown key \`${key}\``);
  const step = withObjects(given, objects);
  let result;
  try {
    result = await perform(step);
  } catch (failure) {
    if (error === undefined) throw failure;
    return matchError(failure, error);
  }
  if (result instanceof Made) open.push((objects[as] = result.object));
  else if (as !== undefined) names[as] = result;
  assert.ok(error === undefined, "it should have failed");
  if (expect !== undefined) match(result, expect, tolerance, "the result");
}

async function runCase({ steps, fails = false, ...others }) {
  assert.deepEqual(Object.keys(others), ["name"]);
  const [host, scratch] = [new Host(), mkdtempSync(join(tmpdir(), "outfold-"))];
  const [ops, names, objects, open] = [operations(host, scratch), readJson("data/values.json"), {}, []];
  let failure;
  for (const [at, step] of steps.entries()) {
    await runStep(step, ops, names, objects, open).catch(
      (cause) => (failure = `step ${at + 1}, ${step.op}: ${cause.message}`),
    );
    if (failure) break;
  }
  open.forEach((object) => object.close?.());
  rmSync(scratch, { recursive: true });
  // Releases reach a host one in each turn of the event loop.
  const held = () => host.states.size + host.lent.size;
  for (let turn = 0; turn < 1000 && held() > 0; turn++) await setImmediate();
  assert.ok(Boolean(failure) === fails, failure ?? "it should have failed");
  assert.equal(held(), 0, "the host still holds something");
  assert.equal(outfold.liveHandles(), 0, "a handle leaked");
}

for (const one of readJson("script.json")) {
  try {
    await runCase(one);
    console.log(`ok      ${one.name}`);
  } catch (error) {
    console.log(`FAILED  ${one.name}: ${error.message}`);
    process.exitCode = 1;
  }
}
