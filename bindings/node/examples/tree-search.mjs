// Searches ml.js's regression tree, behind built-in preprocessing.
//
//   node examples/tree-search.mjs ../../examples/tecator/tecator.csv fat tree.outfold

import { DecisionTreeRegression } from "ml-cart";
import { load, operator, run, toRows } from "outfold";

const tree = operator({
  name: "Tree",
  kind: "regressor",
  parameters: ["maxDepth"],
  capabilities: ["deterministic"],
  fit({ x, y, params }) {
    const model = new DecisionTreeRegression(params);
    model.train(toRows(x), Array.from(y.values));
    return model;
  },
  apply: (model, x) => model.predict(toRows(x)),
  load: (saved) => DecisionTreeRegression.load(saved),
});

const [file, target, modelFile] = process.argv.slice(2);
const pipeline = [
  { _or_: [null, "SNV"] },
  { class: "PCA", params: { n_components: 3 } },
  { model: { class: "Tree", params: { maxDepth: { _or_: [2, 4] } } } },
];
const search = await run(file, { target, pipeline, controllers: [tree], nested: false });
for (const { pipeline, rmse } of search.leaderboard) console.log(rmse.toFixed(3), pipeline);

await search.model.save(modelFile);
const model = await load(modelFile, { controllers: [tree] });
const [first] = await model.predict(file);
console.log("first prediction:", first[`${target}_pred`]);
