// JSON documents, in both directions.

import { fileURLToPath } from "node:url";

import { invalid, kindOf } from "./errors.js";

/** A JSON object of outfold's. `contracts.schema(name)` gives its fields. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- as JSON.parse gives it; the schemas are the types
export type Document = Record<string, any>;

export type Path = string | URL;

/** The steps, an object with `pipeline` among its keys, YAML or JSON text, or the path of a `.yaml` or `.json` file. */
export type Pipeline = readonly unknown[] | Document | Path;

const MOST_DEPTH = 120;
/** Written `1.0`, which JavaScript has no number for. */
const ALL = Symbol("1.0");

/** The text of each document that outfold wrote. Fingerprints tell `1.0` from `1`, so an unchanged one goes back as it came. */
const originals = new WeakMap<object, string>();

/** @internal */
export function parse<T = Document>(text: string): T {
  const document = JSON.parse(text) as T;
  if (typeof document === "object" && document !== null) originals.set(document, text);
  return document;
}

/** @internal As `JSON.stringify`, but what that would drop or turn into null is refused with its `place`. */
export function stringify(value: unknown, place: string, depth = 0): string {
  if (depth > MOST_DEPTH) throw invalid(`${place.slice(0, 60)}... contains itself, or is nested too deeply`);
  if (value === ALL) return "1.0";
  if (typeof value === "bigint") return String(value);
  if (value === Infinity || value === -Infinity) return `"${value}"`;
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) {
    return JSON.stringify(value);
  }
  if (value instanceof URL) return JSON.stringify(pathOf(value, place));
  if (isList(value)) {
    // In a typed array, NaN is a gap.
    const item = (one: unknown) => (Number.isNaN(one) && ArrayBuffer.isView(value) ? null : one);
    return `[${Array.from(value, (one, at) => stringify(item(one), `${place}[${at}]`, depth + 1)).join()}]`;
  }
  if (!isRecord(value))
    throw invalid(`${place} is ${Number.isNaN(value) ? "NaN" : kindOf(value)}, which JSON cannot hold`);
  const original = originals.get(value);
  if (original !== undefined && JSON.stringify(JSON.parse(original)) === JSON.stringify(value)) return original;
  const members = Object.entries(value).filter(([, one]) => one !== undefined);
  return `{${members.map(([key, one]) => `${JSON.stringify(key)}:${stringify(one, `${place}.${key}`, depth + 1)}`).join()}}`;
}

/** @internal An array or a typed array. */
export function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value);
}

/** @internal */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return kindOf(value) === "Object";
}

/** @internal */
export function pathOf(path: unknown, place: string): string {
  if (typeof path === "string") return path;
  if (path instanceof URL && path.protocol === "file:") return fileURLToPath(path);
  throw invalid(`${place} must be a path or a file: URL, and is ${path instanceof URL ? path.href : kindOf(path)}`);
}

/** @internal Options under the names that documents give them: `oneStandardError` is `one_standard_error`. */
export function snakeCase(options: object): Record<string, unknown> {
  const snake = (key: string) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(options).map(([key, value]) => [snake(key), value]));
}

/** @internal */
export function checkOptions(options: unknown): void {
  if (!isRecord(options)) throw invalid(`the options must be an object, and are ${kindOf(options)}`);
}

/** @internal For options that no document takes in. */
export function refuseOthers(others: object, known: string): void {
  const [key] = Object.keys(others);
  if (key !== undefined) throw invalid(`unknown option \`${key}\``, `The options are ${known}.`);
}

/** @internal The `pipeline` of a `job`. */
export function pipelineSource(pipeline: Pipeline): object {
  if (pipeline instanceof URL || (typeof pipeline === "string" && /^.*\.(ya?ml|json)$/i.test(pipeline))) {
    return { path: pipeline };
  }
  return typeof pipeline === "string" ? { text: pipeline } : { value: settleAmounts(pipeline, 0) };
}

/** These take a count or a fraction, so 1 is one and 1.0 is all. Elsewhere the two mean the same. */
function isAmount(parameter: unknown): parameter is string {
  return parameter === "max_features" || parameter === "max_samples";
}

function settleAmounts(value: unknown, depth: number): unknown {
  if (depth > MOST_DEPTH) throw invalid("the pipeline contains itself, or is nested too deeply");
  if (Array.isArray(value)) return value.map((item) => settleAmounts(item, depth + 1));
  if (!isRecord(value)) return value;
  const { param, ...rest } = value;
  if (isAmount(param)) return { ...(settleAmounts(settle(param, rest), depth + 1) as object), param };
  const member = (key: string, one: unknown) => (isAmount(key) ? settle(key, one) : settleAmounts(one, depth + 1));
  return Object.fromEntries(Object.entries(value).map(([key, one]) => [key, member(key, one)]));
}

/** Reads a 1 by its neighbours: among fractions it is all, and among counts it is one. */
function settle(parameter: string, amount: unknown): unknown {
  if (isRecord(amount)) {
    const lists = Object.entries(amount).filter(([key]) => ["_or_", "_sample_", "values"].includes(key));
    return { ...amount, ...Object.fromEntries(lists.map(([key, list]) => [key, settle(parameter, list)])) };
  }
  const options: unknown[] = Array.isArray(amount) ? amount : [amount];
  if (!options.includes(1)) return amount;
  const [fractions, counts] = [-1, 1].map((side) =>
    options.some((option) => typeof option === "number" && Math.sign(option - 1) === side),
  );
  if (counts && !fractions) return amount;
  // Nobody grows a tree on one row, but some try one feature at each split.
  if (parameter === "max_features" && fractions === counts) {
    const message =
      "`max_features: 1` may mean one feature or, as 1.0, all of them: JavaScript cannot tell the two apart";
    throw invalid(message, "Write `null` for all the features, or `1n` for one.", "ambiguous_number");
  }
  return Array.isArray(amount) ? options.map((option) => (option === 1 ? ALL : option)) : ALL;
}
