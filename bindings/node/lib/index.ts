import { native } from "./native.js";

export { AdapterStore, Adapters, Materialized, Provider, View, contracts, data, steps } from "./data.js";
export type { Dtype, FeatureBuffer, TensorOf } from "./data.js";
export type { Document, Path, Pipeline } from "./documents.js";
export { type Descriptor, OutfoldError, Refusal, type Status } from "./errors.js";
export type { Handle } from "./handle.js";
export { type ExplainOptions, Model, Outcome, type Prediction, type Predictions, load } from "./model.js";
export { type Operator, type Training, operator } from "./operator.js";
export { type ExportOptions, Replay, Run, exportProvenance, inspect, plan, read, replay, run } from "./run.js";
export { toRows } from "./sources.js";
export { type Column, type Row, Table } from "./table.js";
export type * from "./types.js";

/** The release of the library, such as `0.1.0`. */
export const version: string = native.version();

export const abiVersion: number = native.abiVersion();

/** The number of the library's handles in this process that are not yet released. */
export function liveHandles(): number {
  return native.liveHandles();
}
