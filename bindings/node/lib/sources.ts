// Turns one table or matrix, in any form that users have, into the add-on's.

import { types } from "node:util";

import { isArrow, toIpc } from "./arrow.js";
import { isList, isRecord, pathOf } from "./documents.js";
import { invalid, kindOf } from "./errors.js";
import type * as addon from "./native.js";
import { Table } from "./table.js";
import type { Matrix } from "./types.js";

const MOST_ROWS = 2 ** 32 - 1;

/** @internal Refuses a typed array without cells, as one is whose buffer has gone. */
export function checkAttached(values: ArrayLike<unknown>, place: string): void {
  if (values.length > 0 || !ArrayBuffer.isView(values)) return;
  const message = `${place} is empty: its buffer may be detached, or resized to end before it`;
  throw invalid(message, "Pass an array whose buffer has not been transferred or shrunk.");
}

function writeNumbers(cells: ArrayLike<unknown>, into: Float64Array, start: number, place: string): void {
  if (ArrayBuffer.isView(cells) && typeof cells[0] === "number") return into.set(cells as ArrayLike<number>, start);
  for (let at = 0; at < cells.length; at++) {
    const cell = cells[at];
    if (typeof cell !== "number" && cell !== null)
      throw invalid(`${place}[${at}] is ${kindOf(cell)}, and must be a number`);
    into[start + at] = cell ?? NaN;
  }
}

/** @internal The same array if it is a `Float64Array`. */
export function doublesOf(cells: unknown, place: string): Float64Array {
  if (types.isFloat64Array(cells)) return cells;
  if (!isList(cells)) throw invalid(`${place} must be an array of numbers, and is ${kindOf(cells)}`);
  const doubles = new Float64Array(cells.length);
  writeNumbers(cells, doubles, 0, place);
  return doubles;
}

function stack(rows: ArrayLike<unknown>, place: string): addon.Matrix & { doubles: Float64Array } {
  if (rows.length === 0) throw invalid(`${place} has no rows`);
  const columns = isList(rows[0]) ? rows[0].length : 0;
  const checked = Array.from(rows, (row, at) => {
    if (!isList(row)) throw invalid(`${place}[${at}] must be an array of numbers, and is ${kindOf(row)}`);
    checkAttached(row, `${place}[${at}]`);
    if (row.length !== columns)
      throw invalid(`${place}[${at}] has ${row.length} values, and the first row has ${columns}`);
    return row;
  });
  const doubles = new Float64Array(rows.length * columns);
  checked.forEach((row, at) => writeNumbers(row, doubles, at * columns, `${place}[${at}]`));
  return { rows: rows.length, columns, doubles };
}

function isFlat(data: unknown): data is Matrix & Pick<addon.Matrix, "names" | "validity"> {
  return isRecord(data) && "values" in data && (typeof data.rows === "number" || typeof data.columns === "number");
}

function isMlMatrix(data: unknown): data is { to2DArray(): number[][] } {
  return isRecord(data) && typeof data.to2DArray === "function";
}

/** @internal Whether it holds numbers alone, and no names. */
export function isBareMatrix(data: unknown): boolean {
  return isMlMatrix(data) || (Array.isArray(data) ? isList(data[0]) : isFlat(data) && data.names === undefined);
}

/** @internal It may share the caller's array. The add-on copies that before its call returns. */
export function matrixOf(data: unknown, place: string): addon.Matrix {
  if (isMlMatrix(data)) return stack(data.to2DArray(), place);
  if (Array.isArray(data)) return stack(data, place);
  if (!isFlat(data))
    throw invalid(`${place} must be {rows, columns, values} or an array of rows, and is ${kindOf(data)}`);
  const { rows, columns, values, names, validity } = data;
  if (![rows, columns].every((size) => Number.isInteger(size) && size >= 0 && size <= MOST_ROWS) || columns === 0) {
    throw invalid(
      `${place} has ${rows} rows and ${columns} columns`,
      "Give both as whole numbers, with at least one column.",
    );
  }
  const cells = types.isFloat32Array(values) ? values : doublesOf(values, `${place}.values`);
  if (rows > 0) checkAttached(cells, `${place}.values`);
  if (cells.length !== rows * columns)
    throw invalid(`${place} has ${cells.length} values, for ${rows} rows of ${columns}`);
  const typed = types.isFloat32Array(cells) ? { singles: cells } : { doubles: cells };
  return { rows, columns, names: names?.map(String), validity, ...typed };
}

function textOf(cell: unknown, place: string, row: number): string | null {
  if (cell == null || Number.isNaN(cell)) return null;
  if (types.isDate(cell) && !Number.isNaN(cell.getTime())) return cell.toISOString();
  if (typeof cell === "string" || typeof cell === "number" || typeof cell === "bigint" || typeof cell === "boolean") {
    return String(cell);
  }
  throw invalid(`${place}[${row}] is ${kindOf(cell)}, which a table cannot hold`);
}

/** @internal */
export function columnOf(name: string, given: unknown, place: string): addon.Column {
  if (!isList(given)) throw invalid(`${place} must be an array, and is ${kindOf(given)}`);
  checkAttached(given, place);
  if (types.isFloat64Array(given) || types.isFloat32Array(given)) {
    return { name, kind: "numbers", numbers: doublesOf(given, place) };
  }
  if (isList(given[0])) {
    const { columns, doubles } = stack(given, place);
    return { name, kind: "vectors", width: columns, numbers: doubles };
  }
  const cells = Array.from(given);
  const all = (test: (cell: unknown) => boolean) => cells.every((cell) => cell == null || test(cell));
  const numeric = (kind: addon.Column["kind"]) => {
    return { name, kind, numbers: Float64Array.from(cells, (cell) => (cell == null ? NaN : Number(cell))) };
  };
  if (all((cell) => Number.isSafeInteger(typeof cell === "bigint" ? Number(cell) : cell))) return numeric("integers");
  if (all((cell) => typeof cell === "number")) return numeric("numbers");
  if (all((cell) => typeof cell === "boolean")) return numeric("flags");
  return { name, kind: "text", text: cells.map((cell, row) => textOf(cell, place, row)) };
}

function columnsOfRows(rows: unknown[], place: string): addon.Column[] {
  const columns = new Map<string, unknown[]>();
  for (const [at, row] of rows.entries()) {
    if (!isRecord(row))
      throw invalid(`${place}[${at}] must be an object or an array of numbers, and is ${kindOf(row)}`);
    for (const name of Object.keys(row)) {
      let cells = columns.get(name);
      if (cells === undefined) columns.set(name, (cells = new Array<unknown>(rows.length).fill(null)));
      cells[at] = row[name];
    }
  }
  return Array.from(columns, ([name, cells]) => columnOf(name, cells, `${place}: column \`${name}\``));
}

/** @internal Whether it is an object of sources. One with a plain column among its members is a table. */
export function isSeveral(data: unknown): data is Record<string, unknown> {
  if (!isRecord(data) || data instanceof Table || isArrow(data) || isFlat(data) || isMlMatrix(data)) return false;
  const isColumn = (member: unknown) => isList(member) && !isList(member[0]) && !isRecord(member[0]);
  return Object.keys(data).length > 0 && !Object.values(data).some(isColumn);
}

/** @internal */
export function sourceOf(data: unknown, place: string): addon.Source {
  if (typeof data === "string" || data instanceof URL) return { path: pathOf(data, place) };
  if (data instanceof Table) return data.source();
  if (types.isUint8Array(data)) {
    checkAttached(data, place);
    return { ipc: data };
  }
  if (isArrow(data)) return { ipc: toIpc(data) };
  if (isFlat(data) || isBareMatrix(data)) return { matrix: matrixOf(data, place) };
  if (Array.isArray(data)) {
    if (data.length === 0) throw invalid(`${place} has no rows`);
    return { columns: columnsOfRows(data, place) };
  }
  if (isRecord(data)) {
    return {
      columns: Object.entries(data).map(([name, cells]) => columnOf(name, cells, `${place}: column \`${name}\``)),
    };
  }
  const hint = "Pass a path, {rows, columns, values}, an array of rows, an object of columns or an Arrow table.";
  throw invalid(`${place} is ${kindOf(data)}, which is no table`, hint);
}

/** A matrix as an array of rows, as ml.js takes it. */
export function toRows({ rows, columns, values }: Matrix<Float64Array | Float32Array>): number[][] {
  return Array.from({ length: rows }, (_, row) => Array.from(values.subarray(row * columns, (row + 1) * columns)));
}
