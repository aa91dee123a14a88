import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { run } from "outfold";

import { LINEAR, ROWS, TECATOR, Y, assertClose, near, node, scratch } from "./helpers.mjs";

/** What the JavaScript of a page prints, as one program. */
function examplesOf(name, t) {
  const [folder, page] = [scratch(t), readFileSync(near(`../../../${name}`), "utf8")];
  const blocks = Array.from(page.matchAll(/^```js\n(.*?)^```/gms), (found) => found[1]);
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(near(".."), join(folder, "node_modules/outfold"));
  copyFileSync(TECATOR, join(folder, "tecator.csv"));
  writeFileSync(join(folder, "manual.mjs"), blocks.join("\n"));
  return node(["manual.mjs"], { cwd: folder });
}

test("the manual's examples run", async (t) => {
  assert.match(await examplesOf("docs/node.md", t), /PLSRegression/);
});

test("the README's example runs", async (t) => {
  assert.match(await examplesOf("README.md", t), /\d\.\d.* Float64Array\(215\)/);
});

test("the ml.js tree is searched, and predicts from its file", async (t) => {
  const lines = (await node(["examples/tree-search.mjs", TECATOR, "fat", join(scratch(t), "m.outfold")]))
    .trim()
    .split("\n");
  assert.equal(lines.length, 5);
  assert.match(lines[0], /SNV.*Tree\(maxDepth=4/);
  // The first sample has 22.5% fat.
  assertClose([Number(lines[4].split(": ")[1])], [22.5], 10);
});

test("the service predicts on loopback, and answers bad requests with their cause", async (t) => {
  const file = join(scratch(t), "m.outfold");
  await (await run(ROWS, { target: Y, pipeline: LINEAR })).model.save(file);
  const service = spawn(process.execPath, [near("../examples/service.mjs"), file, "0"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => service.kill());
  const address = String(await once(service.stdout, "data")).trim();
  assert.match(address, /^http:\/\/127\.0\.0\.1:\d+$/);
  const post = async (body) => {
    const response = await fetch(`${address}/predict`, { method: "POST", body });
    return { status: response.status, ...(await response.json()) };
  };

  assertClose((await post(JSON.stringify({ rows: ROWS }))).predictions, Y);
  assert.deepEqual((await (await fetch(`${address}/model`)).json()).input.targets, ["y"]);
  assert.equal((await post('{"rows": [[1, 2]]}')).code, "wrong_width");
  for (const [body, status] of [
    ["{", 400],
    ["null", 400],
    [JSON.stringify({ rows: [file] }), 400],
    ['{"rows": [[1, "2", 3]]}', 422],
    [" ".repeat(9 << 20), 413],
  ]) {
    assert.equal((await post(body)).status, status);
  }
  service.kill();
  assert.deepEqual(await once(service, "exit"), [0, null]);
});
