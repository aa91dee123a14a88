// Times a search or predictions for the benchmarks: `node driver.mjs TASK`.

import { load, run } from "outfold";

import { fastest, rowAt, task, x } from "./task.mjs";

async function search() {
  const { data, pipeline, ...options } = task.job;
  const roles = Object.fromEntries(Object.entries(data).map(([role, column]) => [role, task.labels[column]]));
  const done = await run(x, { ...roles, ...options, pipeline: pipeline.value });
  const { rmse } = done.leaderboard.columns;
  done.close();
  return rmse;
}

function predictSingly(model) {
  const rows = Array.from({ length: x.rows }, (_, row) => rowAt(row));
  const values = new Float64Array(x.rows);
  const time = (calls) => {
    const start = performance.now();
    for (let call = 0; call < calls; call++) values[call % x.rows] = model.predictSync(rows[call % x.rows]);
    return (performance.now() - start) / 1000 / calls;
  };
  time(Math.max(x.rows, task.repeats));
  return { seconds: time(task.repeats), values: Array.from(values) };
}

const model = task.model && (await load(task.model));
const ops = {
  search: () => fastest(task.repeats, search),
  predict_one: () => predictSingly(model),
  // `predict` would first copy the rows, which takes longer than a linear model does to predict them.
  predict_all: () => fastest(task.repeats + 1, () => model.predictSync(x)),
};
console.log(JSON.stringify(await ops[task.op]()));
