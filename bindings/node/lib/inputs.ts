// Sorts the data and the options of a call into its tables and its documents.

import { isDeepStrictEqual, types } from "node:util";

import { isArrow } from "./arrow.js";
import { isList, isRecord, pipelineSource, snakeCase } from "./documents.js";
import { invalid } from "./errors.js";
import { type Registry, isProvider } from "./hosts.js";
import type { Column, Given, Source } from "./native.js";
import { columnOf, isBareMatrix, isSeveral, matrixOf, sourceOf } from "./sources.js";
import { Table } from "./table.js";

type Fields = Record<string, unknown>;

/** The roles that may be given as a value for each row. */
const ROLES = ["target", "sample", "group", "target_id", "origin", "folds", "time", "weight", "tags"];
const DATA_KEYS = [...ROLES, "task", "features", "ignore", "alignment", "source_reducer", "allow"];

export function sourcesOf(data: unknown, registry: Registry, role: Given["role"] = "source"): Given[] {
  const place = role === "test" ? "the test data" : "the data";
  if (isProvider(data)) return [{ role, source: registry.provider(data) }];
  if (Array.isArray(data) && (typeof data[0] === "string" || data[0] instanceof URL)) {
    return data.map((path, at) => ({ role, source: sourceOf(path, `${place}[${at}]`) }));
  }
  const named = types.isMap(data) ? [...(data as Map<string, unknown>)] : isSeveral(data) && Object.entries(data);
  if (!named) return [{ role, source: sourceOf(data, place) }];
  return named.map(([name, source]) => ({ role, name, source: sourceOf(source, `the source \`${name}\``) }));
}

/** Text that never repeats names columns, since a class needs several rows. */
function isNames(target: ArrayLike<unknown>): boolean {
  return Array.isArray(target) && typeof target[0] === "string" && new Set(target).size === target.length;
}

/** The columns that a role's values become, or none if it names columns. */
function columnsOf(role: string, value: unknown): Column[] {
  const place = `\`${role}\``;
  if (role !== "target") return isList(value) ? [columnOf(role, value, place)] : [];
  if (isBareMatrix(value)) {
    const { rows, columns, doubles, singles } = matrixOf(value, place);
    const cells = doubles ?? singles ?? [];
    return Array.from({ length: columns }, (_, at) => {
      const numbers = Float64Array.from({ length: rows }, (_, row) => cells[row * columns + at]);
      return { name: columns === 1 ? "y" : `y${at + 1}`, kind: "numbers", numbers };
    });
  }
  if (isRecord(value)) return Object.entries(value).map(([name, cells]) => columnOf(name, cells, `${place}.${name}`));
  return isList(value) && !isNames(value) ? [columnOf("y", value, place)] : [];
}

function namesOf(data: unknown, { columns, matrix }: Source): readonly string[] {
  if (data instanceof Table) return data.names;
  if (isArrow(data)) return data.schema.fields.map(({ name }) => name);
  return columns?.map(({ name }) => name) ?? matrix?.names ?? [];
}

/** Leaves out those that the data has already. Another column of the same name would be hidden, or joined on. */
function beside(data: unknown, source: Source, columns: Column[]): Column[] {
  if (source.path !== undefined) {
    const hint = "Name a column of the file, or give a `labels` table with ids.";
    throw invalid("a role is an array, and rows never join a file by position", hint, "array_beside_file");
  }
  const names = namesOf(data, source);
  return columns.filter((column) => {
    const taken = names.find((name) => name.trim().toLowerCase() === column.name.toLowerCase());
    if (taken === undefined) return true;
    if (source.columns?.some((own) => isDeepStrictEqual(own, column))) return false;
    const message = `the array for \`${column.name}\` has the name of the data's column \`${taken}\``;
    throw invalid(message, "If they are the same, give the column's name. Otherwise rename the column.");
  });
}

export interface Arranged {
  inputs: Given[];
  /** A `data_spec`. */
  roles: Fields;
  /** The other options, as documents name them. */
  rest: Fields;
}

/** Roles that are given as arrays become a table of labels, row for row. `data` may be left out. */
export function arrange(data: unknown, options: object, registry: Registry, optional = false): Arranged {
  const { labels, test, ...fields } = snakeCase(options);
  const inputs = optional && data === undefined ? [] : sourcesOf(data, registry);
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined);
  const roles = Object.fromEntries(entries.filter(([key]) => DATA_KEYS.includes(key)));
  const rest = Object.fromEntries(entries.filter(([key]) => !DATA_KEYS.includes(key)));
  let columns = ROLES.flatMap((role) => {
    const own = columnsOf(role, roles[role]);
    if (own.length > 0) roles[role] = role === "target" ? own.map(({ name }) => name) : role;
    return own;
  });
  if (columns.length > 0 && labels !== undefined) {
    throw invalid(
      "a role is an array, and there is a table of `labels` too",
      "Put the array in that table, and name its column.",
    );
  }
  if (columns.length > 0 && inputs.length === 1) columns = beside(data, inputs[0].source, columns);
  if (columns.length > 0) inputs.push({ role: "labels", source: { columns } });
  if (labels !== undefined) inputs.push({ role: "labels", source: sourceOf(labels, "the labels") });
  if (test !== undefined) inputs.push(...sourcesOf(test, registry, "test"));
  return { inputs, roles, rest };
}

/** The `job` document. */
export function jobOf({ roles, rest: { pipeline, ...rest } }: Arranged): Fields {
  if ("data" in rest) throw invalid("unknown option `data`", "Give roles as options of their own, such as `target`.");
  return { ...rest, data: roles, pipeline: pipeline == null ? undefined : pipelineSource(pipeline) };
}

/** For a call on a saved model, which knows its roles: only those that came as arrays may be given, and `sample`. */
export function settingsOf({ roles, rest }: Arranged, options: object): Fields {
  const given = snakeCase(options);
  const named = Object.entries(roles).filter(([role, value]) => value === given[role]);
  return { ...rest, ...Object.fromEntries(named) };
}
