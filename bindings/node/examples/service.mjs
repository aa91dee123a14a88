// Serves a model's predictions to this machine alone.
//
//   node examples/service.mjs fat.outfold 8080
//   curl -d '{"rows": [[2.61, 2.62, ...]]}' http://127.0.0.1:8080/predict

import { createServer } from "node:http";

import { OutfoldError, load } from "outfold";

const MOST_BYTES = 8 << 20;
const [file, port = "8080"] = process.argv.slice(2);
const model = await load(file);

/** A body that is too long is read to its end, so that the client gets the answer, but not kept. */
async function readBody(request) {
  const chunks = [];
  let size = 0;
  for await (const chunk of request) {
    size += chunk.length;
    if (size <= MOST_BYTES) chunks.push(chunk);
  }
  return size <= MOST_BYTES ? Buffer.concat(chunks).toString() : undefined;
}

async function answer(request) {
  if (request.method === "GET" && request.url === "/model") return [200, model.describe()];
  if (request.method !== "POST" || request.url !== "/predict")
    return [404, { message: "POST /predict, or GET /model" }];
  const body = await readBody(request);
  if (body === undefined) return [413, { message: `the body is over ${MOST_BYTES} bytes` }];
  const rows = JSON.parse(body)?.rows;
  // outfold reads text as a path, so a client's data must be checked before it is passed on.
  if (!Array.isArray(rows) || !rows.every(Array.isArray))
    return [400, { message: "`rows` must be an array of arrays" }];
  return [200, { predictions: Array.from(await model.predict(rows)) }];
}

function failure(error) {
  if (error instanceof SyntaxError) return [400, { message: error.message }];
  if (error instanceof OutfoldError && ["refused", "invalid_argument"].includes(error.status)) return [422, error];
  console.error(error);
  return [500, { message: "the prediction failed" }];
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).catch(failure);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
});
server.listen(Number(port), "127.0.0.1", () => {
  const { address, port } = server.address();
  console.log(`http://${address}:${port}`);
});
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => server.close(() => model.close()));
