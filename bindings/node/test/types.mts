// Compiled and never run: what TypeScript users may write, and what they may not.

import * as arrow from "apache-arrow";
import { type Table, load, operator, run, toRows } from "outfold";

const mean = operator({
  name: "Mean",
  kind: "regressor",
  fit: async ({ y }) => y.values.reduce((sum, value) => sum + value) / y.rows,
  apply: (state, x) => toRows(x).map(() => state + 0),
});

export async function main(signal: AbortSignal) {
  using search = await run(arrow.tableFromArrays({ y: [1] }), { target: "y", controllers: [mean], signal });
  await run({ nir: "a.csv", mir: [[1, 2]] }, { target: new Float64Array(1), onProgress: ({ done }) => done });
  await run([{ id: "a", y: 1 }], { pipeline: ["SNV", { model: "Ridge" }] });
  const score: number | null = search.summary.nested_score;
  const one: number = search.model.predictSync(new Float64Array(3));
  const all: Float64Array = await search.model.predict([[1, 2, 3]]);
  all.set(search.model.predictSync([[1, 2, 3]]));
  const tables: Table[] = [await search.model.predict("new.csv"), await search.model.predict([[1]], { interval: 0.9 })];
  const labels: string[] = await (await load<string>("kind.outfold")).predict([[1, 2, 3]]);
  // @ts-expect-error -- an unknown option
  await run("a.csv", { nestde: false });
  // @ts-expect-error -- text is no row
  search.model.predictSync(["1"]);
  return [score, one, all, tables[0].toArrow<arrow.Table>().numRows, labels];
}
