import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import * as arrow from "apache-arrow";
import { load, read, run } from "outfold";

import { LINEAR, NEW, ROWS, Y, assertClose, flat, scratch, truth } from "./helpers.mjs";

const OBJECTS = ROWS.map(([a, b, c], row) => ({ id: `s${row}`, a, b, c, y: Y[row] }));
const COLUMNS = Object.fromEntries(Object.keys(OBJECTS[0]).map((name) => [name, OBJECTS.map((row) => row[name])]));
const { model } = await run(ROWS, { target: Y, pipeline: LINEAR });
const INVALID = { name: "OutfoldError", status: "invalid_argument" };

function detached(values) {
  structuredClone(values.buffer, { transfer: [values.buffer] });
  return values;
}

test("every form of a table gives the same run", async (t) => {
  const [file, table] = [join(scratch(t), "é.csv"), await read(OBJECTS)];
  await table.saveCsv(file);
  const otherArrow = createRequire(import.meta.url)("apache-arrow");
  assert.notEqual(otherArrow.Table, arrow.Table);
  const arrows = [arrow, otherArrow].map((copy) => copy.tableFromArrays(COLUMNS));
  const chunked = arrows[0].slice(0, 11).concat(arrows[0].slice(11));
  const forms = [
    OBJECTS,
    COLUMNS,
    file,
    pathToFileURL(file),
    table,
    table.toIpc(),
    ...arrows,
    arrows[0].batches[0],
    chunked,
  ];
  const options = { target: "y", sample: "id", pipeline: [{ model: "Ridge" }] };
  const expected = (await run(table, options)).oof.toArray();
  assert.equal(expected.length, 30);
  for (const data of forms) assert.deepEqual((await run(data, options)).oof.toArray(), expected);
  assert.deepEqual(
    table
      .toArrow()
      .toArray()
      .map((row) => ({ ...row.toJSON() })),
    OBJECTS,
  );
});

test("slices of an Arrow table with lists, dictionaries and nulls are read as those rows", async () => {
  const spectrum = new arrow.FixedSizeList(3, new arrow.Field("item", new arrow.Float64()));
  const y = Y.map((value, row) => (row === 4 ? null : value));
  const table = new arrow.Table({
    id: arrow.vectorFromArray(COLUMNS.id),
    y: arrow.vectorFromArray(y, new arrow.Float64()),
    spectrum: arrow.vectorFromArray(ROWS, spectrum),
  });
  for (const [from, to] of [
    [3, 20],
    [5, 30],
  ]) {
    const { oof } = await run(table.slice(from, to), { target: "y", sample: "id", pipeline: LINEAR });
    const expected = OBJECTS.slice(from, to).filter(({ id }) => id !== "s4");
    const predicted = new Map(oof.toArray().map(({ sample, y_pred }) => [sample, y_pred]));
    assert.equal(predicted.size, expected.length);
    assertClose(
      expected.map(({ id }) => predicted.get(id)),
      expected.map(({ y }) => y),
    );
  }
  assert.equal((await read(table.select(["id", "y"]).slice(1, 1))).numRows, 0);
});

test("every form of a matrix gives the same predictions", async () => {
  const offset = new Float64Array([9, ...ROWS.flat()]).subarray(1);
  const typedRows = ROWS.map((row) => Float64Array.from(row));
  for (const data of [
    ROWS,
    typedRows,
    flat(ROWS),
    flat(ROWS, Array),
    { ...flat(ROWS), values: offset },
    { to2DArray: () => ROWS },
  ]) {
    assertClose(await model.predict(data), Y);
    assertClose(model.predictSync(data), Y);
  }
  assertClose(await model.predict(flat(ROWS, Float32Array)), Y, 1e-6);
  assertClose(model.predictSync(flat(ROWS, Float32Array)), Y, 1e-6);
  assertClose(await model.predict(flat([[1, 0, 1]], Int16Array)), [2]);
});

test("names are matched, whatever the order of the columns", async () => {
  const named = (await run(OBJECTS, { target: "y", pipeline: LINEAR })).model;
  const backwards = { ...flat([NEW.toReversed()]), names: ["c", "b", "a"] };
  assertClose((await named.predict(backwards)).columns.y_pred, [truth(NEW)]);
});

test("named sources and labels join by id, and test data is scored", async () => {
  const part = (rows, ...names) =>
    rows.map((row) => Object.fromEntries(["id", ...names].map((name) => [name, row[name]])));
  const sources = (rows) => ({ left: part(rows, "a"), right: part(rows, "b", "c").reverse() });
  const options = { labels: part(OBJECTS, "y"), target: "y", sample: "id", pipeline: LINEAR };
  const done = await run(sources(OBJECTS.slice(5)), {
    ...options,
    test: new Map(Object.entries(sources(OBJECTS.slice(0, 5)))),
  });
  assertClose(done.test.columns.y_pred, Y.slice(0, 5));
});

test("roles given as arrays keep a sample's rows together, and its id as written", async () => {
  const ids = ["007", "7", 9007199254740993n, 9007199254740992n, "é", 5];
  const perRow = (value) => ROWS.map((_, row) => value(row % 6));
  const roles = {
    target: perRow((at) => at / 2),
    sample: perRow((at) => ids[at]),
    folds: Int32Array.from(perRow((at) => at % 3)),
  };
  const { oof } = await run(ROWS, { ...roles, pipeline: LINEAR });
  assert.deepEqual(
    oof
      .toArray()
      .map(({ sample, fold }) => [sample, `${fold}`])
      .sort(),
    ids.map((id, at) => [`${id}`, `${at % 3}`]).sort(),
  );
});

test("an array never joins on a column of the data that has its role's name", async () => {
  const scans = { a: COLUMNS.a, c: COLUMNS.c, sample: ROWS.map((_, row) => row) };
  const roles = { target: Y.map((_, row) => row >> 1), sample: scans.sample.map((row) => row >> 1), pipeline: LINEAR };
  for (const data of [scans, await read(scans), arrow.tableFromArrays(scans)]) {
    await assert.rejects(run(data, roles), { ...INVALID, message: /data's column `sample`/ });
  }
  await assert.rejects(run("scans.csv", roles), { code: "array_beside_file" });
  const same = await run({ ...scans, y: Y }, { target: Y, sample: scans.sample, pipeline: LINEAR });
  assert.equal(same.summary.n_features, 2);
});

test("test data holds the roles that were arrays as columns", async () => {
  const options = { target: Y.slice(5), test: { x: ROWS.slice(0, 5), y: Y.slice(0, 5) }, pipeline: LINEAR };
  assertClose((await run(ROWS.slice(5), options)).test.columns.y_pred, Y.slice(0, 5));
});

test("a cell that is a list of numbers is a spectrum", async () => {
  const spectra = OBJECTS.map(({ id, y }, row) => ({ id, y, spectrum: Float64Array.from(ROWS[row]) }));
  assertClose((await run(spectra, { target: "y", pipeline: LINEAR })).oof.columns.y_pred, Y);
});

test("series of differing lengths go in as Arrow alone, and come out as plain arrays", async () => {
  const [id, trace] = [
    ["a", "b"],
    [
      [1, null],
      [2, 3, 4],
    ],
  ];
  const lists = arrow.vectorFromArray(trace, new arrow.List(new arrow.Field("item", new arrow.Float64(), true)));
  const table = await read(new arrow.Table({ id: arrow.vectorFromArray(id), trace: lists }));
  assert.deepEqual(table.columns.trace, [Float64Array.of(1, NaN), Float64Array.of(2, 3, 4)]);
  assert.equal(JSON.stringify(table), '[{"id":"a","trace":[1,null]},{"id":"b","trace":[2,3,4]}]');
  assert.deepEqual((await read(table.toArrow())).columns, table.columns);
  await assert.rejects(read({ id, trace }), { ...INVALID, message: /`trace`\[1\] has 3 values/ });
});

test("a file that is read in parts predicts as its table does", async (t) => {
  const [file, table] = [join(scratch(t), "new.csv"), await read(flat(ROWS))];
  await table.saveCsv(file);
  const expected = (await model.predict(table)).toArray();
  for (const path of [file, pathToFileURL(file)]) {
    assert.deepEqual((await model.predict(path, { memoryMb: 1 })).toArray(), expected);
  }
});

test("wrong lengths and types are refused with their place", async () => {
  const cyclic = [];
  cyclic.push(cyclic);
  for (const [call, message] of [
    [() => model.predict({ rows: 2, columns: 3, values: new Float64Array(5) }), /5 values, for 2 rows of 3/],
    [() => model.predict({ rows: -1, columns: -3, values: new Float64Array(3) }), /-1 rows/],
    [() => model.predict({ rows: 2 ** 31, columns: 0, values: [] }), /0 columns/],
    [() => model.predict({ ...flat([NEW]), validity: [1, 1, 1] }), /Uint8Array/],
    [() => model.predict([NEW, [1, 2]]), /\[1\] has 2 values/],
    [() => model.predict([[1, "2", 3]]), /\[0\]\[1\] is string/],
    [() => model.predict([]), /no rows/],
    [() => model.predict(ROWS, { threads: -1 }), /threads/],
    [() => model.predict(ROWS, null), /options/],
    [() => model.predictSync("123"), /array of numbers/],
    [() => model.predictSync(undefined), /array of numbers/],
    [() => model.predictSync(new BigInt64Array(3)), /bigint/],
    [() => model.predictSync(new DataView(new ArrayBuffer(24))), /DataView/],
    [() => model.predictProbaSync(NEW), /classifier/],
    [() => model.save(7), /path/],
    [() => load(null), /path/],
    [() => run(42), /number, which is no table/],
    [() => run({ a: [1, 2], y: [1] }), /`y` has 1 rows/],
    [() => run([{ a: () => 1 }]), /column `a`\[0\] is function/],
    [() => run(Uint8Array.of(1, 2, 3, 4, 5)), /Arrow IPC/],
    [() => run(ROWS, { target: Y, pipeline: cyclic }), /contains itself/],
    [() => run(ROWS, { target: Y, signal: true }), /AbortSignal/],
    [() => run(ROWS, { target: Y, controllers: [{}] }), /invoke/],
  ]) {
    await assert.rejects(async () => call(), { ...INVALID, message }, `${call}`);
  }
  await assert.rejects(model.predict([null, 1, 2, 3]), { code: "wrong_width" });
  assert.throws(() => model.predictSync(new Float64Array(4)), { code: "wrong_width" });
  await assert.rejects(run(ROWS, { target: Y.slice(1), pipeline: LINEAR }), /29/);
});

test("a damaged model is refused", async (t) => {
  const file = join(scratch(t), "cut.outfold");
  writeFileSync(file, (await model.toBytes()).subarray(0, -1));
  await assert.rejects(load(file), { code: "damaged_model" });
});

test("a detached buffer is refused", async () => {
  for (const call of [
    () => model.predictSync(detached(Float64Array.from(NEW))),
    () => model.predictSync({ ...flat(ROWS), values: detached(flat(ROWS).values) }),
    () => model.predict(detached(Float64Array.from(NEW))),
    () => model.predict({ ...flat(ROWS), values: detached(flat(ROWS).values) }),
    () => run(ROWS, { target: detached(Float64Array.from(Y)) }),
    async () => load(detached(await model.toBytes())),
  ]) {
    await assert.rejects(async () => call(), { ...INVALID, message: /detached/ });
  }
});

test("a buffer that a getter detaches while the arguments are read is refused", async () => {
  const data = flat(ROWS);
  const target = Object.defineProperty([...Y], 3, { get: () => detached(data.values).length });
  await assert.rejects(run(data, { target, pipeline: LINEAR }), INVALID);
});

test("a buffer may be changed or detached as soon as the call has returned its promise", async () => {
  const [first, second] = [flat(ROWS), flat(ROWS)];
  const calls = [model.predict(first), run(second, { target: Y, pipeline: LINEAR })];
  first.values.fill(0);
  detached(second.values);
  assertClose(await calls[0], Y);
  assertClose((await calls[1]).oof.columns.y_pred, Y);
});

test("a resized buffer is read at its present length", async () => {
  const buffer = new ArrayBuffer(24, { maxByteLength: 64 });
  const [tracking, fixed] = [new Float64Array(buffer), new Float64Array(buffer, 0, 3)];
  tracking.set(NEW);
  assertClose([model.predictSync(tracking), model.predictSync(fixed)], [truth(NEW), truth(NEW)]);
  buffer.resize(32);
  assert.throws(() => model.predictSync(tracking), { code: "wrong_width", message: /4/ });
  buffer.resize(16);
  assert.throws(() => model.predictSync(tracking), { code: "wrong_width", message: /2/ });
  assert.throws(() => model.predictSync(fixed), /resized/);
  await assert.rejects(model.predict({ rows: 1, columns: 3, values: fixed }), /resized/);

  buffer.resize(24);
  const late = Object.defineProperty([...Y.slice(0, 1)], 0, { get: () => buffer.resize(0) ?? 1 });
  await assert.rejects(run({ rows: 1, columns: 3, values: fixed }, { target: late }), INVALID);
});

test("a shared buffer is copied", async () => {
  const values = new Float64Array(new SharedArrayBuffer(24));
  values.set(NEW);
  const [now, later] = [model.predictSync(values), model.predict({ rows: 1, columns: 3, values })];
  values.fill(0);
  assertClose([now, ...(await later)], [truth(NEW), truth(NEW)]);
});

test("thousands of predictions at once all get their own answer", async () => {
  const rows = Array.from({ length: 2000 }, (_, at) => [at, 0, 0]);
  const answers = await Promise.all(rows.map((row) => model.predict(row)));
  assertClose(
    answers.map(([value]) => value),
    rows.map(truth),
    1e-6,
  );
});
