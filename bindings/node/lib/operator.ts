import { type Document, checkOptions } from "./documents.js";
import { invalid } from "./errors.js";
import { andThen } from "./mailbox.js";
import type { Answer, Awaitable, Controller, Matrix, Task } from "./types.js";

export interface Training {
  x: Matrix;
  /** A column for each target. A classifier's holds the index of each row's class. */
  y: Matrix;
  weights?: Float64Array;
  /** The number of classes. */
  classes?: number;
  params: Document;
  /** For whatever is random in the fit. */
  seed: number;
}

/** A model or a transform whose fitted `State` stays in JavaScript. Each function may be async. */
export interface Operator<State> {
  /** What pipelines call it. */
  name: string;
  kind: "regressor" | "classifier" | "transform";
  /** Model files record it. The default is "1". */
  version?: string;
  /** If given, any other parameter is refused. */
  parameters?: readonly string[];
  /** Such as `deterministic`, `sample_weights`, or `thread_safe` to have several async calls open at once. */
  capabilities?: readonly string[];
  fit(training: Training): Awaitable<State>;
  /** A row for each row: predictions, the probability of each class, or new features. */
  apply(state: State, x: Matrix): Awaitable<NonNullable<Answer["values"]>>;
  /** What the model file holds, as JSON. The default is the state itself. */
  save?(state: State): unknown;
  /** The state again, from what `save` gave. That comes from a file, so it is untrusted. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- as JSON.parse gives it
  load?(saved: any): Awaitable<State>;
}

/** `JSON.stringify` would write a typed array as an object, which loads as something else. */
function plain(_key: string, value: unknown): unknown {
  return ArrayBuffer.isView(value) ? Array.from(value as Float64Array) : value;
}

/** Makes the controller of one operator. */
export function operator<State>(definition: Operator<State>): Controller {
  checkOptions(definition);
  const { name, kind, version = "1", parameters, capabilities = [] } = definition;
  if (typeof definition.fit !== "function" || typeof definition.apply !== "function") {
    throw invalid(`the operator \`${name}\` needs the functions \`fit\` and \`apply\``);
  }
  const ofModel = kind === "transform" ? [] : ["emits_predictions", "consumes_oof_predictions"];
  const manifest = {
    schema_version: 1,
    controller_id: `js.${name}`,
    controller_version: version,
    operator_kind: kind,
    supported_phases: ["FIT_CV", "REFIT", "PREDICT"],
    operator_selectors: { names: [name] },
    // Whoever passes an operator under a built-in name means it to run.
    priority: -1,
    parameters,
    capabilities: [...new Set(["emits_artifacts", ...ofModel, ...capabilities])],
  };

  const states = new Map<number, State>();
  let last = 0;
  const keep = (state: State): Answer => {
    states.set(++last, state);
    return { handle: last };
  };
  const fit = ({ train, classes, params, seed }: Task) => {
    const [x, y] = [train?.features, train?.targets] as Matrix[];
    return definition.fit({ x, y, weights: train?.weights, classes, params, seed });
  };
  const apply = (state: State, { input }: Task) => {
    return andThen(definition.apply(state, input?.features as Matrix), (values): Answer => ({ values }));
  };
  const invoke = (task: Task): Awaitable<Answer> => {
    const state = states.get(task.state ?? 0) as State;
    switch (task.action) {
      case "fit":
        return andThen(fit(task), keep);
      case "fit_predict":
        return andThen(fit(task), (fitted) => apply(fitted, task));
      case "apply":
        return apply(state, task);
      case "save":
        return andThen(definition.save ? definition.save(state) : state, (saved) => {
          return { backend: "json", payload: new TextEncoder().encode(JSON.stringify(saved ?? null, plain)) };
        });
      case "load": {
        const saved: unknown = JSON.parse(new TextDecoder().decode(task.payload));
        return andThen(definition.load ? definition.load(saved) : (saved as State), keep);
      }
      default:
        throw invalid(`the operator \`${name}\` cannot \`${task.action}\``, "Write a whole controller for that.");
    }
  };
  return { manifests: [manifest], invoke, release: (handle) => states.delete(handle) };
}
