// Installs a tarball outside the checkout and does the main job with it: `node package.mjs TARBALL CLI PROOF_FOLDER`.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

import { TECATOR, assertClose, near } from "./helpers.mjs";

const [tarball, cli, proof] = process.argv.slice(2).map((path) => resolve(path));
const project = mkdtempSync(join(tmpdir(), "outfold-user-"));
try {
  writeFileSync(join(project, "package.json"), "{}");
  execFileSync("npm", ["install", "--offline", "--no-audit", "--no-fund", tarball], { cwd: project, stdio: "inherit" });
  for (const file of ["LICENSE-MIT", "LICENSE-APACHE", "README.md", "dist/index.d.ts", "dist/esm.d.mts"]) {
    assert.ok(existsSync(join(project, "node_modules/outfold", file)), file);
  }
  writeFileSync(join(project, "user.mjs"), 'export * from "outfold";');
  const { load, read, run } = await import(join(project, "user.mjs"));
  assert.equal(createRequire(join(project, "user.cjs"))("outfold").run, run);

  const done = await run(TECATOR, { pipeline: near("../../../examples/tecator/pipeline.yaml") });
  console.log(`${done.summary.best}: nested rmse ${done.summary.nested_score}`);
  assert.throws(() => done.oof.toArrow(), { code: "missing_arrow" });
  mkdirSync(proof, { recursive: true });
  await done.model.save(join(proof, "node.outfold"));

  for (const name of readdirSync(proof).filter((file) => file.endsWith(".outfold"))) {
    const expected = join(project, `${name}.csv`);
    execFileSync(cli, ["predict", join(proof, name), TECATOR, "--out", expected]);
    const predicted = await (await load(join(proof, name))).predict(TECATOR);
    assertClose(predicted.columns.fat_pred, (await read(expected)).columns.fat_pred, 0);
    console.log(`${name}: the same ${predicted.numRows} predictions as the command's`);
  }
} finally {
  rmSync(project, { recursive: true });
}
