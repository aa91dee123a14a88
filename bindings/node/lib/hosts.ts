// Controllers, providers and stores, as the mailbox asks them.

import { types } from "node:util";

import { type Document, isList, isRecord, refuseOthers, stringify } from "./documents.js";
import { invalid, kindOf } from "./errors.js";
import { type Host, andThen, attempt, isPromise, register, thrown } from "./mailbox.js";
import { type Hosting, type Pointer, type Reply, type Source, native } from "./native.js";
import { doublesOf, isBareMatrix, matrixOf, sourceOf } from "./sources.js";
import type * as api from "./types.js";

type Numbers = Pick<api.TaskRows, "features" | "targets" | "weights">;

interface TaskCopy {
  header: string;
  train?: Numbers;
  input?: Numbers;
  payload?: Uint8Array;
}

interface RowsHeader {
  partition: api.TaskRows["partition"];
  rows: number;
  first_row: number;
  units?: number[];
  pieces?: (api.Piece & { provenance?: object })[];
}

type Header = Omit<api.Task, "train" | "input"> & {
  controller_id: string;
  class_names?: string[];
  lineage: { seed: number };
  train?: RowsHeader;
  input?: RowsHeader;
};

/** The data and the views of every provider, by the ids that the engine knows. */
const provided = new Map<number, api.ProvidedData | api.ProvidedView>();
let lastId = 0;

function rowsOf(header?: RowsHeader, numbers?: Numbers): api.TaskRows | undefined {
  if (header === undefined) return undefined;
  const pieces = (header.pieces ?? []).map(({ provenance, ...piece }) => {
    return provenance ? piece : { ...piece, view: provided.get(piece.handle) as api.ProvidedView };
  });
  const { partition, rows: count, first_row: firstRow, units } = header;
  return { partition, count, firstRow, units, pieces, ...numbers };
}

function taskOf(copy: TaskCopy): api.Task {
  const header = JSON.parse(copy.header) as Header;
  const { action, phase, operator, params, classes, columns, state, backend, units } = header;
  return {
    ...{ action, phase, operator, params, classes, columns, state, backend, units },
    controllerId: header.controller_id,
    classNames: header.class_names,
    seed: header.lineage.seed,
    payload: copy.payload,
    train: rowsOf(header.train, copy.train),
    input: rowsOf(header.input, copy.input),
  };
}

function handleOf(handle: unknown): number {
  if (typeof handle === "number" && Number.isSafeInteger(handle) && handle > 0) return handle;
  throw invalid(
    `a handle must be a whole number from 1, and is ${typeof handle === "number" ? handle : kindOf(handle)}`,
  );
}

function bytesOf(bytes: unknown, place: string): Uint8Array {
  if (types.isUint8Array(bytes)) return new Uint8Array(bytes);
  throw invalid(`${place} must be a Uint8Array, and is ${kindOf(bytes)}`);
}

/** A copy, since the controller may use its array again for the next task of a batch. */
function cellsOf(values: NonNullable<api.Answer["values"]>): Reply["values"] {
  const place = "the answer's values";
  if (typeof values === "number") return { rows: 1, columns: 1, values: Float64Array.of(values) };
  if (isList(values) && !isBareMatrix(values)) {
    return { rows: values.length, columns: 1, values: doublesOf(values, place).slice() };
  }
  const { rows, columns, doubles, singles } = matrixOf(values, place);
  return { rows, columns, values: new Float64Array(doubles ?? singles ?? []) };
}

function replyOf(answer: api.Answer | Error): Reply {
  if (types.isNativeError(answer)) throw answer;
  if (!isRecord(answer)) throw invalid(`an answer must be an object such as {values}, and is ${kindOf(answer)}`);
  const { handle, values, rows, backend, payload, location, ...others }: api.Answer = answer;
  refuseOthers(others, "`handle`, `values`, `rows`, `backend`, `payload` and `location`");
  return {
    handle: handle === undefined ? undefined : handleOf(handle),
    values: values === undefined ? undefined : cellsOf(values),
    rows: rows && Array.from(rows),
    backend,
    payload: payload === undefined ? undefined : bytesOf(payload, "the answer's payload"),
    location,
  };
}

function checkMethods(host: unknown, place: string, ...names: string[]): void {
  const missing = names.find((name) => typeof (Object(host) as Record<string, unknown>)[name] !== "function");
  if (missing !== undefined) throw invalid(`${place} has no method \`${missing}\``);
}

function controllerHost(controller: api.Controller): Host {
  const release = (handle: number) => controller.release?.(handle);
  const settle = (answer: api.Answer | Error): Reply => {
    try {
      return replyOf(answer);
    } catch (error) {
      // The engine never sees this answer's handle.
      const { handle } = Object(answer) as api.Answer;
      if (handle) void attempt(() => release(handle), String);
      return thrown(error);
    }
  };
  const each = (tasks: api.Task[]) => {
    const replies = tasks.map((task) => attempt(() => andThen(controller.invoke(task), settle), thrown));
    return replies.some(isPromise) ? Promise.all(replies.map((reply) => Promise.resolve(reply))) : (replies as Reply[]);
  };
  const together = (tasks: api.Task[]) =>
    andThen(controller.invokeBatch?.(tasks), (answers) => {
      if (answers?.length === tasks.length) return answers.map(settle);
      for (const { handle } of answers?.map(settle) ?? []) if (handle) release(handle);
      throw invalid(`\`invokeBatch\` gave ${answers?.length ?? "no"} answers to ${tasks.length} tasks`);
    });
  const ask = (_kind: string, body: unknown) => {
    const tasks = (body as TaskCopy[]).map(taskOf);
    const failAll = (error: unknown) => new Array<Reply>(tasks.length).fill(thrown(error));
    return controller.invokeBatch ? attempt(() => together(tasks), failAll) : each(tasks);
  };
  return { ask, release };
}

type Methods = Record<string, (body: never) => api.Awaitable<Reply>>;

/** A host that gives one reply to each question. */
function simpleHost(methods: Methods, release: Host["release"]): Host {
  const reply = (kind: string, body: unknown) =>
    methods[kind]((typeof body === "string" ? JSON.parse(body) : body) as never);
  const ask = (kind: string, body: unknown) =>
    andThen(
      attempt(() => reply(kind, body), thrown),
      (one) => [one],
    );
  return { ask, release };
}

function providerHost(provider: api.DataProvider): Host {
  const keep = (object: api.ProvidedData | api.ProvidedView, place: string, ...methods: string[]): Reply => {
    checkMethods(object, place, ...methods);
    provided.set(++lastId, object);
    return { handle: lastId };
  };
  const view = (id: number) => provided.get(id) as api.ProvidedView;
  const table = async (given: api.Awaitable<api.TableLike>) => ({
    table: sourceOf(await given, "the provider's table"),
  });
  const methods: Methods = {
    materialize: async (request: Document) => keep(await provider.materialize(request), "the provider's data", "view"),
    view: async ([data, selector]: [number, Document]) => {
      const made = await (provided.get(data) as api.ProvidedData).view(selector);
      return keep(made, "the provider's view", "identity", "targets", "features");
    },
    identity: ([id]: [number]) => table(view(id).identity()),
    targets: ([id, names]: [number, string[]]) => table(view(id).targets(names)),
    features: ([id, selector]: [number, Document]) => table(view(id).features(selector)),
  };
  return simpleHost(methods, (id) => {
    const object = provided.get(id);
    provided.delete(id);
    return object?.close?.();
  });
}

function storeHost(store: api.ArtifactStore): Host {
  checkMethods(store, "`artifactStore`", "materialize");
  const materialize = async (artifact: Document) => {
    const state = await store.materialize(artifact);
    return typeof state === "number"
      ? { handle: handleOf(state) }
      : { payload: bytesOf(state, "the store's artifact") };
  };
  return simpleHost({ materialize }, (handle) => store.release?.(handle));
}

function cacheHost(cache: api.PredictionCache): Host {
  checkMethods(cache, "`predictionCache`", "store", "load");
  const store = async ({ record, payload }: { record: string; payload: Uint8Array }) => {
    await cache.store(JSON.parse(record) as Document, payload);
    return {};
  };
  const load = async (record: Document) => {
    const payload = await cache.load(record);
    return payload == null ? {} : { payload: bytesOf(payload, "the cache's payload") };
  };
  return simpleHost({ store, load }, () => {});
}

/** Registers the hosts of one call. The add-on takes its own shares as the call starts, and `close` gives up these. */
export class Registry {
  readonly #pointers: Pointer[] = [];

  provider(provider: api.DataProvider): Source {
    const description = stringify(provider.description, "the provider's description");
    return { provider: this.#add(providerHost(provider)), description };
  }

  hosting({ controllers = [], artifactStore, predictionCache, adapters, allowCode }: api.Hosts): Hosting {
    if (!isList(controllers)) throw invalid("`controllers` must be an array");
    const add = (controller: api.Controller, at: number) => {
      checkMethods(controller, `controllers[${at}]`, "invoke");
      if (!isList(controller.manifests)) throw invalid(`controllers[${at}] has no array of \`manifests\``);
      return this.#add(
        controllerHost(controller),
        controller.manifests.map((one) => stringify(one, "the manifest")),
      );
    };
    return {
      controllers: controllers.map(add),
      artifactStore: artifactStore && this.#add(storeHost(artifactStore)),
      predictionCache: predictionCache && this.#add(cacheHost(predictionCache)),
      options: stringify({ adapters, allow_code: allowCode }, "options"),
    };
  }

  #add(host: Host, manifests?: string[]): Pointer {
    const pointer = register(host, manifests);
    this.#pointers.push(pointer);
    return pointer;
  }

  /** Runs the start of a call. */
  static during<T>(start: (registry: Registry) => T): T {
    const registry = new Registry();
    try {
      return start(registry);
    } finally {
      registry.#pointers.forEach((pointer) => native.close(pointer));
    }
  }
}

export function splitHosts<T extends api.Hosts>(options: T): [api.Hosts, Omit<T, keyof api.Hosts>] {
  const { controllers, artifactStore, predictionCache, adapters, allowCode, ...rest } = options;
  return [{ controllers, artifactStore, predictionCache, adapters, allowCode }, rest];
}

export function isProvider(data: unknown): data is api.DataProvider {
  return typeof (Object(data) as Partial<api.DataProvider>).materialize === "function";
}
