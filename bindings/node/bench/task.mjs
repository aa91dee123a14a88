// The task that bench/interfaces.py describes, with its matrix.

import { readFileSync } from "node:fs";

export const task = JSON.parse(readFileSync(process.argv[2], "utf8"));
export const x = {
  rows: task.rows,
  columns: task.columns,
  values: new Float64Array(new Uint8Array(readFileSync(task.x)).buffer),
};

export const rowAt = (row) => x.values.subarray(row * x.columns, (row + 1) * x.columns);

export async function fastest(repeats, work) {
  let [seconds, values] = [Infinity, []];
  for (let repeat = 0; repeat < repeats; repeat++) {
    const start = performance.now();
    values = await work();
    seconds = Math.min(seconds, (performance.now() - start) / 1000);
  }
  return { seconds, values: Array.from(values) };
}
