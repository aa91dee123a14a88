// The host that bindings/conformance/README.md describes.

import { Refusal, toRows } from "outfold";

const sum = (values) => values.reduce((total, value) => total + value, 0);

export class Host {
  shelf = new Map();
  states = new Map();
  /** The provider's data and views that are not yet released. */
  lent = new Set();
  #last = 0;

  runtime({ manifests, location, stores = [] }) {
    const { shelf } = this;
    const invoke = async (task) => this.#invoke(task, location);
    const hosts = { controllers: [{ manifests, invoke, release: (handle) => this.states.delete(handle) }] };
    if (stores.includes("artifacts")) hosts.artifactStore = { materialize: ({ uri }) => shelf.get(uri) };
    if (stores.includes("predictions")) {
      const store = (record, payload) => shelf.set(record.cache_id, payload);
      hosts.predictionCache = { store, load: (record) => shelf.get(record.cache_id) };
    }
    return hosts;
  }

  provider(inner, description) {
    const lend = (object) => {
      this.lent.add(object);
      return () => {
        this.lent.delete(object);
        object.close();
      };
    };
    const viewOf = (view) => ({
      identity: () => view.identity(),
      targets: (ids) => view.targets(ids),
      features: async (selector) => view.features(selector),
      close: lend(view),
    });
    const dataOf = (data) => ({ view: (selector) => viewOf(data.view(selector)), close: lend(data) });
    return { description, materialize: async (request) => dataOf(inner.materialize(request)) };
  }

  #keep(state) {
    this.states.set(++this.#last, state);
    return { handle: this.#last };
  }

  #invoke({ action, params, train, input, state, payload, units }, location) {
    if (params.fault === "refuse") throw new Refusal("the host declined");
    if (params.fault === "fail") throw new Error("the host broke");
    const mean = train ? sum(train.targets.values) / train.count : this.states.get(state);
    switch (action) {
      case "fit":
        return this.#keep(mean);
      case "load":
        return this.#keep(Buffer.from(payload).readDoubleLE());
      case "save": {
        const bytes = Buffer.alloc(8);
        bytes.writeDoubleLE(mean);
        if (location) this.shelf.set(location.uri, bytes);
        return location ? { backend: "raw", location } : { backend: "raw", payload: bytes };
      }
      case "aggregate": {
        const rows = [...new Set(units)];
        return {
          rows,
          values: rows.map((unit) => Math.max(...input.features.values.filter((_, row) => units[row] === unit))),
        };
      }
      default:
        return { values: toRows(input.features).map((row) => mean + params.k * sum(row)) };
    }
  }
}
