import { inspect, type InspectOptions } from "node:util";

import { fromIpc } from "./arrow.js";
import { type Path, parse, pathOf } from "./documents.js";
import { Handle } from "./handle.js";
import { background } from "./mailbox.js";
import { type Column as NativeColumn, type Pointer, type Source, native } from "./native.js";

/** A `Float64Array` is one of several series that differ in length. */
type Value = string | number | boolean | Float64Array | null;

/** Decimals come as a `Float64Array`, with NaN for a gap. Any other column has null for one. */
export type Column = Float64Array | Value[];
export type Row = Record<string, Value>;

function cellsOf({ kind, text, series, numbers = new Float64Array() }: NativeColumn): Column {
  if (kind === "numbers") return numbers;
  if (series) return series;
  return text ?? Array.from(numbers, (cell) => (Number.isNaN(cell) ? null : kind === "flags" ? cell !== 0 : cell));
}

/** An immutable table. Iterating over it gives its rows. */
export class Table extends Handle implements Iterable<Row> {
  /** What the user should be told about predictions, such as the samples that a source lacks. */
  readonly notes: readonly string[];
  #batch?: Pointer;
  #columns?: Record<string, Column>;
  readonly #isBatch: boolean;

  /** @internal A result is a `batch`. A `table` also knows where it was read from. */
  constructor(pointer: Pointer, kind: "batch" | "table" = "batch", notes: string[] = []) {
    super(pointer);
    this.#isBatch = kind === "batch";
    this.notes = notes;
  }

  get names(): string[] {
    return parse<{ names: string[] }>(native.tableShape(this.#arrow())).names;
  }

  get numRows(): number {
    return parse<{ numRows: number }>(native.tableShape(this.#arrow())).numRows;
  }

  /** Its columns by name, as plain arrays that outlive it. */
  get columns(): Readonly<Record<string, Column>> {
    const batch = this.#arrow();
    return (this.#columns ??= Object.fromEntries(native.tableColumns(batch).map((one) => [one.name, cellsOf(one)])));
  }

  *[Symbol.iterator](): Iterator<Row> {
    const columns = Object.entries(this.columns);
    for (let row = 0, count = this.numRows; row < count; row++) {
      yield Object.fromEntries(columns.map(([name, cells]) => [name, Number.isNaN(cells[row]) ? null : cells[row]]));
    }
  }

  /** An object for each row, with null for a gap. */
  toArray(): Row[] {
    return [...this];
  }

  toJSON(): object[] {
    const plain = ([name, cell]: [string, Value]) => [name, cell instanceof Float64Array ? [...cell] : cell] as const;
    return this.toArray().map((row) => Object.fromEntries(Object.entries(row).map(plain)));
  }

  /** The bytes of an Arrow IPC stream. */
  toIpc(): Uint8Array {
    return native.tableToIpc(this.#arrow());
  }

  /** An apache-arrow table, which needs that package. In TypeScript, write `toArrow<arrow.Table>()`. */
  toArrow<T = unknown>(): T {
    return fromIpc(this.toIpc()) as T;
  }

  /** CSV with every digit of its numbers, and no cell that a spreadsheet would run. */
  toCsv(): string {
    return native.tableToCsv(this.#arrow());
  }

  /** Writes that CSV to a file, which is replaced whole or not at all. */
  async saveCsv(path: Path): Promise<void> {
    await background((call) => native.tableSaveCsv(call, this.#arrow(), pathOf(path, "the path")));
  }

  override close(): void {
    if (this.#batch) native.close(this.#batch);
    this.#batch = this.#columns = undefined;
    super.close();
  }

  /** @internal */
  source(): Source {
    return this.#isBatch ? { batch: this.pointer() } : { table: this.pointer() };
  }

  /** @internal */
  [inspect.custom](_depth: number, options: InspectOptions): string {
    return `Table ${this.closed ? "(closed)" : inspect(this.columns, { ...options, maxArrayLength: 10 })}`;
  }

  #arrow(): Pointer {
    return this.#isBatch ? this.pointer() : (this.#batch ??= native.tableBatch(this.pointer()));
  }
}
