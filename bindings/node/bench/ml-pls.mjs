// The peer of a `search` task whose pipeline is scaled PLS with 1 to `components` components.
// It fits ml-pls once for each fold, with the most components, and scores every count from that fit.

import { PLS } from "ml-pls";

import { fastest, rowAt, task, x } from "./task.mjs";

const { components, labels } = task;
const all = Array.from({ length: x.rows }, (_, row) => row);
const sum = (values) => values.reduce((total, value) => total + value, 0);

/**
 * A row's prediction with each number of components.
 *
 * ml-pls's own `predict` projects on the loadings where PLS projects on the weights, so its scores are not those of
 * any other PLS. This takes its fitted weights and loadings, and deflates the row as the fit deflated the data.
 */
function predictions({ meanX, stdDevX, meanY, stdDevY, W, P, B, Q }, row) {
  const rest = row.map((value, column) => (value - meanX[column]) / stdDevX[column]);
  let scaled = 0;
  return Array.from({ length: components }, (_, component) => {
    let score = 0;
    for (let column = 0; column < rest.length; column++) score += rest[column] * W.get(column, component);
    for (let column = 0; column < rest.length; column++) rest[column] -= score * P.get(column, component);
    scaled += score * B.get(component, component) * Q.get(0, component);
    return meanY[0] + stdDevY[0] * scaled;
  });
}

function search() {
  const errors = new Map(labels.sample.map((sample) => [sample, []]));
  for (const fold of new Set(labels.fold)) {
    const training = all.filter((row) => labels.fold[row] !== fold);
    const model = new PLS({ latentVectors: components });
    model.train(
      training.map((row) => Array.from(rowAt(row))),
      training.map((row) => [labels.y[row]]),
    );
    for (const row of all.filter((row) => labels.fold[row] === fold)) {
      errors.get(labels.sample[row]).push(predictions(model, rowAt(row)).map((value) => value - labels.y[row]));
    }
  }
  const squares = (count) =>
    [...errors.values()].map((scans) => (sum(scans.map((scan) => scan[count])) / scans.length) ** 2);
  return Array.from({ length: components }, (_, count) => Math.sqrt(sum(squares(count)) / errors.size)).sort(
    (a, b) => a - b,
  );
}

console.log(JSON.stringify(await fastest(task.repeats, search)));
