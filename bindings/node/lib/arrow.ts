// apache-arrow, which is an optional peer. Tables cross to the add-on as IPC bytes.

import type * as Arrow from "apache-arrow";

import { invalid } from "./errors.js";
import { load } from "./native.js";

interface Parts {
  children?: Arrow.Field<Arrow.DataType>[] | null;
  dictionary?: Arrow.DataType;
  indices?: Arrow.DataType;
}

function library(): typeof Arrow {
  try {
    load.resolve("apache-arrow");
  } catch {
    throw invalid("apache-arrow is not installed", "Install it, or use Arrow IPC bytes.", "missing_arrow");
  }
  return load("apache-arrow") as typeof Arrow;
}

/** @internal By its shape, since several copies of apache-arrow may be loaded. */
export function isArrow(data: unknown): data is Arrow.Table | Arrow.RecordBatch {
  const { schema, getChildAt } = Object(data) as Record<string, unknown>;
  return typeof schema === "object" && typeof getChildAt === "function";
}

/** @internal */
export function fromIpc(bytes: Uint8Array): unknown {
  return library().tableFromIPC(bytes);
}

/**
 * @internal
 * The writer knows types by their classes, and garbles those of another copy, such as the package's own ES module
 * build. So the table is first described again in this copy's classes, over the same buffers.
 */
export function toIpc(table: Arrow.Table | Arrow.RecordBatch): Uint8Array {
  const arrow = library();
  const classes = arrow as unknown as Record<string, { prototype: object } | undefined>;
  const fieldOf = ({ name, type, nullable, metadata }: Arrow.Field<Arrow.DataType>): Arrow.Field =>
    new arrow.Field(name, typeOf(type), nullable, metadata);
  const typeOf = (type: Arrow.DataType): Arrow.DataType => {
    // Its `Date` and `Map` are called `Date_` and `Map_`.
    const name = arrow.Type[type.typeId];
    const { children, dictionary, indices } = type as Parts;
    const own = classes[name] ?? classes[`${name}_`];
    if (!own) throw invalid(`the installed apache-arrow lacks the type ${type.typeId}`, "Pass Arrow IPC bytes.");
    const parts = dictionary && indices ? { dictionary: typeOf(dictionary), indices: typeOf(indices) } : {};
    const nested = children && !dictionary ? { children: children.map(fieldOf) } : {};
    return Object.assign(Object.create(own.prototype) as Arrow.DataType, type, parts, nested);
  };
  const dataOf = (data: Arrow.Data): Arrow.Data => {
    const dictionary = data.dictionary && new arrow.Vector(data.dictionary.data.map(dataOf));
    const parts = { type: typeOf(data.type), children: data.children.map(dataOf), dictionary };
    return Object.assign(Object.create(arrow.Data.prototype) as Arrow.Data, data, parts);
  };
  const schema = new arrow.Schema(table.schema.fields.map(fieldOf), table.schema.metadata);
  const batches = "batches" in table ? table.batches : [table];
  const own = batches.map(({ data }) => new arrow.RecordBatch(schema, dataOf(data) as Arrow.Data<Arrow.Struct>));
  return arrow.tableToIPC(new arrow.Table(schema, own), "stream");
}
