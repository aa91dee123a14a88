// The add-on, as src/*.rs defines it.

import { createRequire } from "node:module";

import { fromNative } from "./errors.js";

export type Pointer = { readonly native: unique symbol };
/** A document as text. */
type Json = string;

export interface Call {
  mailbox: Pointer;
  number: number;
  brake?: Pointer;
  alone: boolean;
}

export interface Message {
  kind: string;
  to: number;
  question?: number;
  body: unknown;
}

export interface Matrix {
  rows: number;
  columns: number;
  doubles?: Float64Array;
  singles?: Float32Array;
  validity?: Uint8Array;
  names?: readonly string[];
}

export interface Column {
  name: string;
  kind: "numbers" | "integers" | "flags" | "text" | "vectors" | "series";
  numbers?: Float64Array;
  text?: (string | null)[];
  series?: (Float64Array | null)[];
  width?: number;
}

export interface Source {
  path?: string;
  matrix?: Matrix;
  columns?: Column[];
  ipc?: Uint8Array;
  table?: Pointer;
  batch?: Pointer;
  provider?: Pointer;
  description?: Json;
}

export interface Given {
  role: "source" | "labels" | "test";
  name?: string;
  source: Source;
}

export interface Hosting {
  controllers: Pointer[];
  artifactStore?: Pointer;
  predictionCache?: Pointer;
  options: Json;
}

export interface Reply {
  thrown?: { number: number; message: string; refused: boolean; code?: string; hint?: string };
  handle?: number;
  values?: { rows: number; columns: number; values: Float64Array };
  rows?: number[];
  backend?: string;
  payload?: Uint8Array;
  location?: { uri: string; sha256: string; sizeBytes?: number };
  table?: Source;
}

export interface PredictedRows {
  values: Float64Array;
  classes: Uint32Array;
}

export interface Tensor {
  rows: number;
  columns: number;
  values: Float64Array | Float32Array;
  presenceMask?: Uint8Array;
  validityMask?: Uint8Array;
  labels: Json;
}

type SourceMatrices = { id: string; matrix: Matrix }[];

interface Addon {
  version(): string;
  abiVersion(): number;
  liveHandles(): number;
  close(handle: Pointer): void;

  openMailbox(ring: () => void): Pointer;
  expectMessages(mailbox: Pointer, expected: boolean): void;
  receive(mailbox: Pointer): Message | null;
  answer(mailbox: Pointer, question: number, replies: Reply[]): boolean;
  newHost(mailbox: Pointer, number: number, manifests: Json[]): Pointer;
  newBrake(): Pointer;
  pullBrake(brake: Pointer): void;

  readTable(call: Call, source: Source): void;
  tableBatch(table: Pointer): Pointer;
  tableShape(batch: Pointer): Json;
  tableColumns(batch: Pointer): Column[];
  tableToIpc(batch: Pointer): Uint8Array;
  tableToCsv(batch: Pointer): string;
  tableSaveCsv(call: Call, batch: Pointer, path: string): void;

  run(call: Call, hosting: Hosting | undefined, job: Json, inputs: Given[]): void;
  replay(call: Call, hosting: Hosting | undefined, request: Json, inputs: Given[]): void;
  plan(call: Call, hosting: Hosting | undefined, job: Json, inputs: Given[], view?: string): void;
  inspect(call: Call, roles: Json, inputs: Given[]): void;
  exportProvenance(call: Call, request: Json): void;
  runSummary(run: Pointer): Json;
  runTable(run: Pointer, name: string): Pointer;
  runModel(run: Pointer): Pointer;
  runReport(call: Call, run: Pointer): void;

  load(call: Call, hosting: Hosting | undefined, path: string): void;
  loadBytes(call: Call, hosting: Hosting | undefined, bytes: Uint8Array): void;
  modelSave(call: Call, model: Pointer, path: string): void;
  modelBytes(call: Call, model: Pointer): void;
  modelBundle(call: Call, model: Pointer): void;
  modelDescribe(model: Pointer): Json;
  explain(call: Call, model: Pointer, inputs: Given[], options: Json): void;
  predictTable(call: Call, model: Pointer, inputs: Given[], options: Json): void;
  predictMatrix(call: Call, model: Pointer, features: Matrix, threads?: number): void;
  predictCopy(model: Pointer, features: Matrix, deliver: (message: Message) => void): PredictedRows;
  predictInPlace(model: Pointer, rows: number, columns: number, cells: Float64Array): PredictedRows;
  predictRow(model: Pointer, row: Float64Array, values: Float64Array): number;

  contractList(): Json;
  contractSchema(name: string): Json;
  contractValidate(name: string, document: Json, context?: Json): string | null;
  dataPlan(request: Json): Json;
  fuse(fusion: Json): Pointer;
  collate(features: Json, policy: Json, singles: boolean): Tensor;
  reduce(relations: Json, reduction: Json, values: Matrix): Tensor;
  newProvider(envelope: Json, targets: Json[], buffers: { header: Json; source: Source }[]): Pointer;
  providerManifests(provider: Pointer): Json;
  providerMaterialize(provider: Pointer, request: Json): Pointer;
  dataBindings(data: Pointer): Json;
  dataView(data: Pointer, selector: Json): Pointer;
  viewIdentity(view: Pointer): Pointer;
  viewTarget(view: Pointer, id: string): Pointer;
  viewTargets(view: Pointer, ids: readonly string[]): Pointer;
  viewFeatures(view: Pointer, selector: Json): Pointer;
  viewCollate(view: Pointer, selector: Json, policy: Json, singles: boolean): Tensor;
  adaptersFit(plan: Json, training: SourceMatrices): Pointer;
  adaptersApply(adapters: Pointer, sources: SourceMatrices): Tensor;
  adaptersSave(adapters: Pointer): Json;
  adaptersLoad(saved: Json): Pointer;
  newAdapterStore(): Pointer;
  adapterStoreRegister(store: Pointer, reference: Json): number;
  adapterStoreMaterialize(store: Pointer, id: string, paramsFingerprint: string): number;
  adapterStoreRelease(store: Pointer, id: string): void;
  select(policy: Json, candidates: Json): Json;
  joinOof(request: Json, folds: Source | undefined, predictions: Source): Tensor;
  predictionTensor(predictions: Json, bundle: Json | undefined, byColumn: boolean): Tensor;
  predictionTable(predictions: Json, bundle?: Json): Pointer;
}

type Exports = Record<string, (...values: unknown[]) => unknown>;

/** Loads a module when it is needed, and out of a bundler's sight. */
export const load = createRequire(__filename);

function translating(call: Exports[string]): Exports[string] {
  return (...values) => {
    try {
      return call(...values);
    } catch (error) {
      throw fromNative((error as Error).message);
    }
  };
}

/** OUTFOLD_ADDON is the path of another build, as Cargo leaves it. */
function loadAddon(path = process.env.OUTFOLD_ADDON): Exports {
  if (!path) return load("./outfold.node") as Exports;
  const module = { exports: {} };
  process.dlopen(module, path);
  return module.exports;
}

const addon = Object.entries(loadAddon());

/** Each function throws `OutfoldError`. */
export const native = Object.fromEntries(addon.map(([name, call]) => [name, translating(call)])) as unknown as Addon;
