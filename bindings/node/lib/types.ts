// The shapes that users give and get.

import type { Document, Path, Pipeline } from "./documents.js";
import type { Table } from "./table.js";

export type Awaitable<T> = T | PromiseLike<T>;

/** Numbers, in an array or a typed array. NaN and null are gaps. */
export type Numbers = ArrayLike<number | null>;

/** Row after row. */
export interface Matrix<T extends Numbers = Float64Array> {
  rows: number;
  columns: number;
  values: T;
}

/** A matrix in any form: flat, as an array of rows, or as ml.js has it. */
export type MatrixLike =
  (Matrix<Numbers> & { validity?: Uint8Array }) | readonly Numbers[] | { to2DArray(): number[][] };

export type Cell = number | bigint | string | boolean | Date | null | undefined;

/** A table or a record batch of apache-arrow. */
export interface ArrowTable {
  schema: object;
  numRows: number;
  getChildAt(index: number): unknown;
}

/** One table: a file, a matrix with `names`, rows, columns, or Arrow. A cell that is a list of numbers is a spectrum. */
export type TableLike =
  | Path
  | Table
  | ArrowTable
  | Uint8Array
  | (Matrix<Numbers> & { names: readonly string[] })
  | readonly object[]
  | Readonly<Record<string, ArrayLike<Cell | Numbers>>>;

export type Source = TableLike | MatrixLike;

/** One source, several files, several sources by name, or a provider. */
export type Data =
  Source | readonly Path[] | Readonly<Record<string, Source>> | ReadonlyMap<string, Source> | DataProvider;

/** The name of a column, or a value for each row. */
export type Role = string | ArrayLike<Cell>;

export interface Roles {
  /** Several targets are a list of names, an object with the values of each, or a matrix. */
  target?: Role | MatrixLike | Readonly<Record<string, ArrayLike<Cell>>>;
  task?: "regression" | "classification";
  sample?: Role;
  group?: Role;
  targetId?: Role;
  origin?: Role;
  folds?: Role;
  time?: Role;
  weight?: Role;
  tags?: Role;
  features?: string | readonly string[];
  ignore?: string | readonly string[];
  alignment?: "inner" | "left" | "outer";
  sourceReducer?: Document;
  allow?: readonly string[];
  /** A table of targets and other roles, joined to the sources by sample id. */
  labels?: Source;
  /** Held-out data for the final model. */
  test?: Data;
}

export interface Progress {
  phase: "COMPILE" | "PLAN" | "FIT_CV" | "SELECT" | "REFIT";
  /** Both counts are 0 before the fits begin. */
  done: number;
  total: number;
  secondsLeft: number | null;
}

export interface Watching {
  /** Aborting it stops the run, which rejects with the code `cancelled` and the name `AbortError`. */
  signal?: AbortSignal;
  /** An exception from it stops the run, which rejects with that exception. */
  onProgress?: (progress: Progress) => unknown;
}

/** What a call adds to the built-in operators. */
export interface Hosts {
  controllers?: readonly Controller[];
  artifactStore?: ArtifactStore;
  predictionCache?: PredictionCache;
  /** Programs that run further operators, each an `adapter_spec`. */
  adapters?: readonly Document[];
  /** Save and load state in formats that can run code, such as pickle. */
  allowCode?: boolean;
}

/** The fields of a `job` document. */
export interface Job extends Roles, Hosts {
  pipeline?: Pipeline;
  metric?: string | Document;
  level?: "observation" | "sample" | "target" | "group";
  reducer?: Document;
  oneStandardError?: boolean;
  nested?: boolean;
  seed?: number | bigint;
  split?: Document;
  threads?: number;
  /** The folder for the run's files. */
  out?: Path;
  force?: boolean;
}

export interface RunOptions extends Job, Watching {
  shard?: Document;
  merge?: readonly Document[];
}

export interface PlanOptions extends Job {
  /** `overview` is quick for any search, and `text` and `dot` draw its graph. */
  view?: "overview" | "text" | "dot";
  shards?: number;
}

export interface ReplayOptions extends Roles, Hosts, Watching {
  phase: "PREDICT" | "EXPLAIN" | "REFIT";
  bundleId?: string;
  dryRun?: boolean;
  threads?: number;
}

export interface PredictOptions {
  /** The column that names the samples. */
  sample?: string;
  threads?: number;
  /** The coverage of prediction intervals, such as 0.9. */
  interval?: number;
  /** Whether to flag the samples that are unlike the training data. The default is true. */
  domain?: boolean;
  /** A lone file is read a part at a time, in about this much memory. The default is 256. */
  memoryMb?: number;
}

/** The same findings for programs and for people. */
export interface Report {
  document: Document;
  lines: string[];
}

/** As `summary.json`. */
export interface Summary extends Document {
  task: "regression" | "classification";
  metric: string;
  /** The estimate to quote. It is null if there was no nesting. */
  nested_score: number | null;
  nested_interval: [number, number] | null;
  /** The winner's own score, which is optimistic. */
  cv_score: number | null;
  best: string;
  n_variants: number;
  n_observations: number;
  n_samples: number;
  n_units: number;
  n_features: number;
  notes: string[];
}

export interface Tensor<T extends Float64Array | Float32Array = Float64Array> extends Matrix<T> {
  /** 0 on padding. */
  presenceMask?: Uint8Array;
  /** 0 on padding and on gaps. There is none if every cell is a value. */
  validityMask?: Uint8Array;
  labels: Document | null;
}

/** Row `rows[i]` of a handle is row `positions[i]` of the task. */
export interface Piece {
  part: number;
  handle: number;
  /** The provider's view that the handle stands for, unless a controller answered with it. */
  view?: ProvidedView;
  rows: number[];
  positions: number[];
}

export interface TaskRows {
  partition: "fold_train" | "fold_validation" | "full_train" | "predict" | "all";
  count: number;
  firstRow: number;
  features?: Matrix;
  targets?: Matrix;
  weights?: Float64Array;
  /** For a controller that `reads_units`: the unit of each training row, if any two rows share one. */
  units?: number[];
  /** Features that the host holds. */
  pieces: Piece[];
}

/** What a controller is asked. Its arrays are copies, which the controller may keep or change. */
export interface Task {
  action: "fit" | "fit_predict" | "apply" | "invert" | "explain" | "save" | "load" | "split" | "score" | "aggregate";
  phase: string;
  controllerId: string;
  operator: string;
  params: Document;
  /** For whatever is random in this task. */
  seed: number;
  /** For classes: targets hold indices below this, and predictions have a column for each. */
  classes?: number;
  /** What those indices stand for, in a search or a refit. */
  classNames?: string[];
  /** The number of columns that the answer must have, where that is known. */
  columns?: number;
  /** The handle that `fit` or `load` was answered with. */
  state?: number;
  backend?: string;
  payload?: Uint8Array;
  train?: TaskRows;
  input?: TaskRows;
  /** For `aggregate`: the unit of each row of the input. */
  units?: number[];
}

export interface Answer {
  /** The controller's number, from 1, for fitted state or for features that stay with it. */
  handle?: number;
  /** A flat list is one column, and a number is one cell. */
  values?: MatrixLike | Numbers | number;
  /** The number of each row of the values, where they are not in the order of the input. */
  rows?: ArrayLike<number>;
  /** The format of the payload, or of what is at the location, such as `json` or `raw`. */
  backend?: string;
  payload?: Uint8Array;
  location?: { uri: string; sha256: string; sizeBytes?: number };
}

/** Runs a host's operators. `operator` makes one from a pair of functions. */
export interface Controller {
  /** A `controller_manifest` for each controller that it serves. */
  manifests: readonly Document[];
  invoke(task: Task): Awaitable<Answer>;
  /** Answers up to a manifest's `max_tasks` at once, in order. An error in the list fails its own task. */
  invokeBatch?(tasks: Task[]): Awaitable<(Answer | Error)[]>;
  /** Called once for each handle that an answer held. */
  release?(handle: number): unknown;
}

/** A host that keeps its own data. */
export interface DataProvider {
  /** A `provided_data` document. */
  description: Document;
  /** Checks a `materialization_request`, and gives the data in its scope. */
  materialize(request: Document): Awaitable<ProvidedData>;
}

export interface ProvidedData {
  /** Applies a `data_view` document. */
  view(selector: Document): Awaitable<ProvidedView>;
  /** Called once, after that of each of its views. */
  close?(): unknown;
}

export interface ProvidedView {
  /** A row for each observation: `observation_id`, `sample_id` and any further relations. */
  identity(): Awaitable<TableLike>;
  /** A row for each sample: `sample_id`, and a column for each target. */
  targets(ids: string[]): Awaitable<TableLike>;
  /** A row for each observation: `observation_id`, `sample_id` and the features that a `feature_selector` names. */
  features(selector: Document): Awaitable<TableLike>;
  close?(): unknown;
}

/** Finds the fitted state that a `host_only` controller keeps outside model files. */
export interface ArtifactStore {
  /** Gives the bytes of an `artifact_ref`, or a handle on state that it has checked and loaded. The `uri` is untrusted. */
  materialize(artifact: Document): Awaitable<Uint8Array | number>;
  release?(handle: number): unknown;
}

/** Keeps the out-of-fold predictions that a stack is refitted on, under the `cache_id` of a `cache_record`. */
export interface PredictionCache {
  store(record: Document, payload: Uint8Array): unknown;
  load(record: Document): Awaitable<Uint8Array | null | undefined>;
}
