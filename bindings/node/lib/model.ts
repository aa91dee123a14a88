import { types } from "node:util";

import {
  type Document,
  type Path,
  checkOptions,
  isList,
  parse,
  pathOf,
  refuseOthers,
  snakeCase,
  stringify,
} from "./documents.js";
import { invalid } from "./errors.js";
import { Handle } from "./handle.js";
import { Registry, isProvider, splitHosts } from "./hosts.js";
import { arrange, settingsOf, sourcesOf } from "./inputs.js";
import { background, deliverAtOnce, drive } from "./mailbox.js";
import { type Call, type Matrix as NativeMatrix, type Pointer, type PredictedRows, native } from "./native.js";
import { checkAttached, doublesOf, isBareMatrix, matrixOf } from "./sources.js";
import { Table } from "./table.js";
import type { Data, Hosts, Matrix, MatrixLike, Numbers, PredictOptions, Roles, Watching } from "./types.js";

/** What a model gives for one row: a number, a class's label, or a number for each of several targets. */
export type Prediction = number | string | Float64Array;

/** What it gives for a matrix. Several targets come row after row. */
export type Predictions<T extends Prediction> = T extends string ? string[] : Float64Array;

export interface ExplainOptions extends Roles, Watching {
  /** The default is importance for the model's own training data, and contributions for any other. */
  method?: "importance" | "contributions";
  /** For importance: the permutations of each feature, the runs of channels in each spectrum, and their seed. */
  repeats?: number;
  bands?: number;
  seed?: number | bigint;
  threads?: number;
}

/** @internal What all handles on one fitted pipeline share. */
export interface Ties {
  /** Whether it may call JavaScript. */
  hosted: boolean;
  /** The calls on it that are under way. */
  busy: number;
}

/** @internal */
export function tiesOf({ controllers = [], artifactStore, predictionCache }: Hosts): Ties {
  return { hosted: controllers.length > 0 || Boolean(artifactStore ?? predictionCache), busy: 0 };
}

/** Work that has ended: a search, a replay or an explanation. */
export class Outcome extends Handle {
  /** The same findings as the summary's, for people. */
  readonly lines: readonly string[];
  readonly summary: Document;
  readonly #tables = new Map<string, Table>();

  /** @internal */
  constructor(pointer: Pointer) {
    super(pointer);
    const { document, lines } = parse<{ document: Document; lines: string[] }>(native.runSummary(pointer));
    this.summary = document;
    this.lines = lines;
  }

  /** One of its tables, which outlives it. An explanation's summary lists their names under `tables`. */
  table(name: string): Table {
    const [pointer, known] = [this.pointer(), this.#tables.get(name)];
    const table = known && !known.closed ? known : new Table(native.runTable(pointer, name));
    this.#tables.set(name, table);
    return table;
  }
}

function isRow(data: unknown): boolean {
  if (!isList(data) || types.isUint8Array(data)) return false;
  return ArrayBuffer.isView(data) || typeof data[0] === "number" || data[0] === null;
}

/** An immutable fitted pipeline. `T` says, for TypeScript alone, what it predicts for one row. */
export class Model<T extends Prediction = number> extends Handle {
  readonly targets: readonly string[];
  /** A classifier's labels, in the order of its probabilities. */
  readonly classes?: readonly string[];
  readonly #ties: Ties;
  /** Takes the values of one row, so that `predictSync` allocates nothing. */
  readonly #values: Float64Array;

  /** @internal */
  constructor(pointer: Pointer, ties: Ties) {
    super(pointer);
    const { targets, classes } = this.describe().input as { targets: string[]; classes?: string[] | null };
    this.targets = Object.freeze(targets);
    this.classes = Object.freeze(classes ?? undefined);
    this.#ties = ties;
    this.#values = new Float64Array((classes ?? targets).length);
  }

  /** Predicts one row, or each row of a matrix, before it returns. A `Float64Array` is read where it lies. */
  predictSync(row: Numbers): T;
  predictSync(rows: MatrixLike): Predictions<T>;
  predictSync(row: Numbers | MatrixLike): Prediction | string[] {
    if (!(row instanceof Float64Array) && isBareMatrix(row))
      return this.#answer(this.#predictNow(matrixOf(row, "the data")));
    const [values, best] = [this.#values, this.#predictRow(row)];
    return this.classes ? this.classes[best] : values.length === 1 ? values[0] : values.slice();
  }

  /** A classifier's probability of each of its `classes`, for one row. */
  predictProbaSync(row: Numbers): Float64Array {
    this.#requireClasses();
    this.#predictRow(row);
    return this.#values.slice();
  }

  /**
   * Predicts off the event loop. A bare matrix gives a prediction for each row. Any other data, or `interval`, gives
   * a table with a row for each sample, and columns are then matched by name.
   */
  predict(data: Matrix<Numbers> & { names: readonly string[] }, options?: PredictOptions): Promise<Table>;
  predict(
    data: MatrixLike | Float64Array | Float32Array | readonly number[],
    options?: { threads?: number; interval?: undefined },
  ): Promise<Predictions<T>>;
  predict(data: Data | Numbers, options?: PredictOptions): Promise<Table>;
  async predict(data: unknown, options: PredictOptions = {}): Promise<unknown> {
    checkOptions(options);
    const { threads, ...others } = options;
    if (isRow(data)) data = [data];
    if (isBareMatrix(data) && Object.values(others).every((value) => value === undefined)) {
      return this.#answer(await this.#predictMatrix(data, threads));
    }
    const start = (call: Call, model: Pointer) =>
      Registry.during((registry) => {
        // A lone file is then read a part at a time.
        const file = typeof data === "string" || data instanceof URL ? { file: pathOf(data, "the data") } : undefined;
        const settings = stringify({ ...snakeCase(options), ...file }, "options");
        native.predictTable(call, model, file ? [] : sourcesOf(data, registry), settings);
      });
    const { table, notes } = await this.#call<{ table: Pointer; notes: string[] }>(start, isProvider(data));
    return new Table(table, "batch", notes);
  }

  /** A classifier's probability of each of its `classes`, for each row of a matrix. */
  async predictProba(rows: MatrixLike, options: { threads?: number } = {}): Promise<Matrix> {
    checkOptions(options);
    const { threads, ...others } = options;
    refuseOthers(others, "`threads` alone");
    const columns = this.#requireClasses().length;
    const { values } = await this.#predictMatrix(rows, threads);
    return { rows: values.length / columns, columns, values };
  }

  /** Explains the model: alone, on new data, or on its training data with the labels. */
  async explain(data?: Data, options: ExplainOptions = {}): Promise<Outcome> {
    checkOptions(options);
    const { signal, onProgress, ...rest } = options;
    const start = (call: Call) =>
      Registry.during((registry) => {
        const arranged = arrange(data, rest, registry, true);
        native.explain(call, this.pointer(), arranged.inputs, stringify(settingsOf(arranged, rest), "options"));
      });
    return new Outcome(await this.#whileBusy(() => drive(start, { signal, onProgress })));
  }

  /** Writes its file, which is replaced whole or not at all. */
  async save(path: Path): Promise<void> {
    await this.#call((call, model) => native.modelSave(call, model, pathOf(path, "the path")));
  }

  /** The bytes of its file. */
  toBytes(): Promise<Uint8Array> {
    return this.#call((call, model) => native.modelBytes(call, model));
  }

  /** The `bundle` document: the manifest of its file. */
  async bundle(): Promise<Document> {
    return parse(await this.#call((call, model) => native.modelBundle(call, model)));
  }

  /** Its `origin`, the `input` that it takes and its `reducer`. */
  describe(): Document {
    return parse(native.modelDescribe(this.pointer()));
  }

  #requireClasses(): readonly string[] {
    if (this.classes) return this.classes;
    throw invalid("only a classifier gives probabilities", "Use `predict` or `predictSync`.");
  }

  #answer({ values, classes }: PredictedRows): Float64Array | string[] {
    const labels = this.classes;
    return labels ? Array.from(classes, (best) => labels[best]) : values;
  }

  /** A controller could detach the array while it is read, and another thread could write to a shared one. */
  #mayLend(cells: Float64Array): boolean {
    return !this.#ties.hosted && cells.buffer instanceof ArrayBuffer;
  }

  /** Fills `#values`, and gives the index of the predicted class. */
  #predictRow(given: unknown): number {
    const row = given instanceof Float64Array ? given : doublesOf(given, "the row");
    checkAttached(row, "the row");
    if (this.#mayLend(row)) return native.predictRow(this.pointer(), row, this.#values);
    const { values, classes } = this.#predictNow({ rows: 1, columns: row.length, doubles: row });
    this.#values.set(values);
    return classes[0];
  }

  #predictNow(features: NativeMatrix): PredictedRows {
    const { rows, columns, doubles, validity } = features;
    if (doubles && !validity && this.#mayLend(doubles))
      return native.predictInPlace(this.pointer(), rows, columns, doubles);
    // Such a call may hold the controller while it waits for this thread, which would then wait for it.
    if (this.#ties.hosted && this.#ties.busy > 0) {
      const message = "`predictSync` cannot run while another call on a model with controllers is under way";
      throw invalid(message, "Await that call first, or use `predict`.", "model_busy");
    }
    this.#ties.busy++;
    try {
      return native.predictCopy(this.pointer(), features, deliverAtOnce);
    } finally {
      this.#ties.busy--;
    }
  }

  #predictMatrix(data: unknown, threads?: number): Promise<PredictedRows> {
    if (threads !== undefined && !(Number.isInteger(threads) && threads > 0 && threads < 2 ** 32)) {
      throw invalid("`threads` must be a whole number from 1");
    }
    const features = matrixOf(data, "the data");
    if (features.names) throw invalid("this call reads columns by position", "Leave out `names`, or use `predict`.");
    return this.#call((call, model) => native.predictMatrix(call, model, features, threads));
  }

  #call<R>(start: (call: Call, model: Pointer) => void, asksProvider = false): Promise<R> {
    return this.#whileBusy(() => background((call) => start(call, this.pointer()), this.#ties.hosted || asksProvider));
  }

  async #whileBusy<R>(work: () => Promise<R>): Promise<R> {
    this.#ties.busy++;
    try {
      return await work();
    } finally {
      this.#ties.busy--;
    }
  }
}

/** Reads and checks a model file, or its bytes. No code from it runs. */
export async function load<T extends Prediction = number>(
  file: Path | Uint8Array,
  options: Hosts = {},
): Promise<Model<T>> {
  checkOptions(options);
  const [hosts, others] = splitHosts(options);
  refuseOthers(others, "`controllers`, `artifactStore`, `predictionCache`, `adapters` and `allowCode`");
  const start = (call: Call) =>
    Registry.during((registry) => {
      const hosting = registry.hosting(hosts);
      if (!types.isUint8Array(file)) return native.load(call, hosting, pathOf(file, "the model's file"));
      checkAttached(file, "the model's bytes");
      native.loadBytes(call, hosting, file);
    });
  const ties = tiesOf(hosts);
  return new Model<T>(await background(start, ties.hosted), ties);
}
