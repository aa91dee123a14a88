// Contracts, providers, views, tensors, fitted adapters and single steps. All of these answer at once.

import { type Document, parse, stringify } from "./documents.js";
import { invalid } from "./errors.js";
import { Handle } from "./handle.js";
import { type Pointer, type Tensor as NativeTensor, native } from "./native.js";
import { matrixOf, sourceOf } from "./sources.js";
import { Table } from "./table.js";
import type { MatrixLike, ProvidedData, ProvidedView, Source, TableLike, Tensor } from "./types.js";

export type Dtype = "f64" | "f32";
export type TensorOf<D extends Dtype> = Tensor<D extends "f32" ? Float32Array : Float64Array>;

function tensorOf<D extends Dtype = "f64">(tensor: NativeTensor): TensorOf<D> {
  return { ...tensor, labels: parse(tensor.labels) } as TensorOf<D>;
}

function isSecond(value: string, place: string, first: string, second: string): boolean {
  if (value !== first && value !== second) throw invalid(`${place} must be "${first}" or "${second}"`);
  return value === second;
}

const isSingle = (dtype = "f64") => isSecond(dtype, "the dtype", "f64", "f32");
const optional = (document: Document | undefined, place: string) => document && stringify(document, place);

/** Every contract's JSON Schema and validation, by name. */
export const contracts = {
  list: (): { name: string; context: string | null }[] => parse(native.contractList()),
  schema: (name: string): Document => parse(native.contractSchema(name)),
  /** Gives the document's fingerprint, if its contract has one. */
  validate: (name: string, document: unknown, context?: Document): string | null =>
    native.contractValidate(name, stringify(document, "the document"), optional(context, "the context")),
};

/** Planning, fusion, collation and reduction without a provider. */
export const data = {
  /** Solves a `plan_request`. */
  plan: (request: Document): { envelope: Document; request: Document; adapters: Document | null } =>
    parse(native.dataPlan(stringify(request, "the request"))),
  /** Fuses the blocks of a `fusion` document. */
  fuse: (fusion: Document): Table => new Table(native.fuse(stringify(fusion, "the fusion"))),
  /** Collates `{feature_block}` or `{fusion}` under a `collation_policy`. */
  collate: <D extends Dtype = "f64">(features: Document, policy: Document = {}, dtype?: D): TensorOf<D> =>
    tensorOf(native.collate(stringify(features, "the features"), stringify(policy, "the policy"), isSingle(dtype))),
  /** Applies a `reduction` to a row of values for each of its observations. */
  reduce(relations: Document, reduction: Document, values: MatrixLike): Tensor {
    const documents = [stringify(relations, "the relations"), stringify(reduction, "the reduction")] as const;
    return tensorOf(native.reduce(...documents, matrixOf(values, "the values")));
  },
};

/** Single steps of a search, for hosts that run their own loop. */
export const steps = {
  /** Ranks `scored_candidates` under a `selection_policy`. Gives a `selection_decision` for each group. */
  select: (policy: Document, candidates: readonly Document[]): Document[] =>
    parse(native.select(stringify(policy, "the policy"), stringify(candidates, "the candidates"))),
  /** Joins rows of `producer`, `fold`, `sample` and values into a row for each sample. `folds` has `sample` and `fold`. */
  joinOof(predictions: TableLike, folds?: TableLike, request: Document = {}): Tensor {
    const dealt = folds === undefined ? undefined : sourceOf(folds, "the folds");
    return tensorOf(native.joinOof(stringify(request, "the request"), dealt, sourceOf(predictions, "the predictions")));
  },
  /** The blocks of a `predictions` document, checked alone or as a cache of a `bundle`. */
  predictionTensor(predictions: Document, bundle?: Document, order: "row" | "column" = "row"): Tensor {
    const byColumn = isSecond(order, "the order", "row", "column");
    return tensorOf(
      native.predictionTensor(stringify(predictions, "the predictions"), optional(bundle, "the bundle"), byColumn),
    );
  },
  /** The same, with the fold and the unit of each row as columns. */
  predictionTable: (predictions: Document, bundle?: Document): Table =>
    new Table(native.predictionTable(stringify(predictions, "the predictions"), optional(bundle, "the bundle"))),
};

/** One feature set: a `buffer_header` with a matrix, or a `table_buffer` with a table. */
export interface FeatureBuffer {
  header: Document;
  data: Source;
}

/** Features and targets in outfold's memory. It lives until its last data and view are closed. */
export class Provider extends Handle {
  /** Takes an `envelope`, and a `target_table` for each target. */
  constructor(envelope: Document, targets: readonly Document[], buffers: readonly FeatureBuffer[]) {
    const given = buffers.map(({ header, data }, at) => {
      return { header: stringify(header, `buffers[${at}].header`), source: sourceOf(data, `buffers[${at}].data`) };
    });
    super(
      native.newProvider(
        stringify(envelope, "the envelope"),
        targets.map((one) => stringify(one, "a target")),
        given,
      ),
    );
  }

  /** Each buffer's ids, shape and fingerprint. */
  manifests(): Document[] {
    return parse(native.providerManifests(this.pointer()));
  }

  /** Checks a `materialization_request` against the envelope. */
  materialize(request: Document): Materialized {
    return new Materialized(native.providerMaterialize(this.pointer(), stringify(request, "the request")));
  }
}

/** The rows of the requested sources. Once it is closed, its views give errors. */
export class Materialized extends Handle implements ProvidedData {
  /** The buffers that cover these rows. */
  bindings(): Document[] {
    return parse(native.dataBindings(this.pointer()));
  }

  /** Applies a `data_view` document. No features are copied. */
  view(selector: Document = {}): View {
    return new View(native.dataView(this.pointer(), stringify(selector, "the selector")), this);
  }
}

/** Some rows and columns of a provider's data. */
export class View extends Handle implements ProvidedView {
  /** Held, or the garbage collector could close it under this view. */
  readonly data: Materialized;

  /** @internal */
  constructor(pointer: Pointer, data: Materialized) {
    super(pointer);
    this.data = data;
  }

  /** A row for each observation. */
  identity(): Table {
    return new Table(native.viewIdentity(this.pointer()));
  }

  /** A row for each sample, which must have this target. */
  target(id: string): Table {
    return new Table(native.viewTarget(this.pointer(), id));
  }

  /** A row for each sample, with a gap where it lacks a target. */
  targets(ids: readonly string[]): Table {
    return new Table(native.viewTargets(this.pointer(), ids));
  }

  /** A row for each observation, of the feature set or the fusion that a `feature_selector` names. */
  features(selector: Document): Table {
    return new Table(native.viewFeatures(this.pointer(), stringify(selector, "the selector")));
  }

  /** The same features as a tensor, under a `collation_policy`. */
  collate<D extends Dtype = "f64">(selector: Document, policy: Document = {}, dtype?: D): TensorOf<D> {
    const documents = [stringify(selector, "the selector"), stringify(policy, "the policy")] as const;
    return tensorOf(native.viewCollate(this.pointer(), ...documents, isSingle(dtype)));
  }
}

function matricesOf(sources: Readonly<Record<string, MatrixLike>>) {
  return Object.entries(sources).map(([id, matrix]) => ({ id, matrix: matrixOf(matrix, `the source \`${id}\``) }));
}

/** Imputation, one-hot encoding and series collation, as learned from some training rows. */
export class Adapters extends Handle {
  /** Fits an `adapter_plan` on each source's training rows. */
  static fit(plan: Document, training: Readonly<Record<string, MatrixLike>>): Adapters {
    return new Adapters(native.adaptersFit(stringify(plan, "the plan"), matricesOf(training)));
  }

  static load(saved: Document): Adapters {
    return new Adapters(native.adaptersLoad(stringify(saved, "the saved adapters")));
  }

  /** The adapted sources side by side. The labels give their `widths`. */
  apply(sources: Readonly<Record<string, MatrixLike>>): Tensor {
    return tensorOf(native.adaptersApply(this.pointer(), matricesOf(sources)));
  }

  /** The `plan`, its portable `manifest`, and the `payloads` by URI. */
  save(): Document {
    return parse(native.adaptersSave(this.pointer()));
  }
}

/** References to fitted adapters, by adapter id. The host keeps the adapters themselves. */
export class AdapterStore extends Handle {
  constructor() {
    super(native.newAdapterStore());
  }

  /** Adds a `fitted_adapter_ref`, and gives its number in this store. */
  register(reference: Document): number {
    return native.adapterStoreRegister(this.pointer(), stringify(reference, "the reference"));
  }

  /** The number of a registered adapter, if it was fitted with the given parameters. */
  materialize(adapterId: string, paramsFingerprint: string): number {
    return native.adapterStoreMaterialize(this.pointer(), adapterId, paramsFingerprint);
  }

  release(adapterId: string): void {
    native.adapterStoreRelease(this.pointer(), adapterId);
  }
}
