import { type Document, type Path, checkOptions, parse, snakeCase, stringify } from "./documents.js";
import { OutfoldError } from "./errors.js";
import { Registry, isProvider, splitHosts } from "./hosts.js";
import { arrange, jobOf, settingsOf } from "./inputs.js";
import { background, drive } from "./mailbox.js";
import { Model, Outcome, type Prediction, type Ties, tiesOf } from "./model.js";
import { type Call, type Pointer, native } from "./native.js";
import { sourceOf } from "./sources.js";
import { Table } from "./table.js";
import type { Data, PlanOptions, ReplayOptions, Report, Roles, RunOptions, Source, Summary } from "./types.js";

/** A finished replay. PREDICT and EXPLAIN give the table `result`, and REFIT gives a model. */
export class Replay<T extends Prediction = number> extends Outcome {
  readonly #ties: Ties;
  #model?: Model<T>;

  /** @internal */
  constructor(pointer: Pointer, ties: Ties) {
    super(pointer);
    this.#ties = ties;
  }

  /** The refitted winner. It outlives the run, and is closed on its own. */
  get model(): Model<T> {
    const pointer = this.pointer();
    if (this.#model?.closed !== false) this.#model = new Model(native.runModel(pointer), this.#ties);
    return this.#model;
  }
}

/** A finished search. That of a `shard` has only a summary, which is its `shard_result`. */
export class Run<T extends Prediction = number> extends Replay<T> {
  declare readonly summary: Summary;

  /** A row for each candidate, best first. */
  get leaderboard(): Table {
    return this.table("leaderboard");
  }

  /** The winner's out-of-fold prediction for each sample. */
  get oof(): Table {
    return this.table("oof");
  }

  /** The winner's predictions for the test data, if there was any. */
  get test(): Table | undefined {
    try {
      return this.table("test");
    } catch (error) {
      if (error instanceof OutfoldError && error.code === "unknown_table") return undefined;
      throw error;
    }
  }

  /** One HTML page that needs no other file. */
  report(): Promise<string> {
    return background((call) => native.runReport(call, this.pointer()));
  }
}

/** Searches, scores and refits, off the event loop. Arrays are copied before this returns its promise. */
export async function run<T extends Prediction = number>(data: Data, options: RunOptions = {}): Promise<Run<T>> {
  checkOptions(options);
  const [hosts, { signal, onProgress, ...rest }] = splitHosts(options);
  const start = (call: Call) =>
    Registry.during((registry) => {
      const arranged = arrange(data, rest, registry);
      native.run(call, registry.hosting(hosts), stringify(jobOf(arranged), "options"), arranged.inputs);
    });
  const ties = tiesOf(hosts);
  return new Run<T>(await drive(start, { signal, onProgress }), ties);
}

/** Runs one phase of a saved model again. `bundle` is its file, or the folder of its run. */
export async function replay<T extends Prediction = number>(
  bundle: Path,
  data: Data,
  options: ReplayOptions,
): Promise<Replay<T>> {
  checkOptions(options);
  const [hosts, { signal, onProgress, ...rest }] = splitHosts(options);
  const start = (call: Call) =>
    Registry.during((registry) => {
      const arranged = arrange(data, rest, registry);
      const request = stringify({ ...settingsOf(arranged, rest), bundle }, "options");
      native.replay(call, registry.hosting(hosts), request, arranged.inputs);
    });
  const ties = tiesOf(hosts);
  return new Replay<T>(await drive(start, { signal, onProgress }), ties);
}

/** What `run` would do with the same arguments. */
export async function plan(data: Data, options: PlanOptions = {}): Promise<Report> {
  checkOptions(options);
  const [hosts, { view, ...rest }] = splitHosts(options);
  const start = (call: Call) =>
    Registry.during((registry) => {
      const arranged = arrange(data, rest, registry);
      native.plan(call, registry.hosting(hosts), stringify(jobOf(arranged), "options"), arranged.inputs, view);
    });
  return parse<Report>(await background(start, true));
}

/** The roles, axis, repeats, copies and gaps of data. */
export async function inspect(data: Data, options: Roles = {}): Promise<Report> {
  checkOptions(options);
  const start = (call: Call) =>
    Registry.during((registry) => {
      const { inputs, roles, rest } = arrange(data, options, registry);
      native.inspect(call, stringify({ ...roles, ...rest }, "options"), inputs);
    });
  return parse<Report>(await background(start, isProvider(data)));
}

/** Reads a file, or copies any other source, into a table that many calls can share. */
export async function read(source: Source): Promise<Table> {
  return new Table(await background((call) => native.readTable(call, sourceOf(source, "the data"))), "table");
}

export interface ExportOptions {
  /** The folder of a run. */
  run: Path;
  format: "ro-crate" | "prov" | "openlineage";
  out: Path;
  namespace?: string;
  eventTime?: string;
}

/** Checks a run's folder, and writes it as RO-Crate, W3C PROV or OpenLineage. Gives the `path`, `run_id` and `bundle_id`. */
export async function exportProvenance(options: ExportOptions): Promise<Document> {
  checkOptions(options);
  return parse(await background((call) => native.exportProvenance(call, stringify(snakeCase(options), "options"))));
}
