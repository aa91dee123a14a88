// Packs what `npm run build` made, for this platform, into the folder given or else the repository's dist/.

import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const near = (path) => fileURLToPath(new URL(path, import.meta.url));
const destination = resolve(process.argv[2] ?? near("../../../dist"));
const stage = mkdtempSync(join(tmpdir(), "outfold-npm-"));
try {
  const manifest = JSON.parse(readFileSync(near("../package.json"), "utf8"));
  for (const key of ["scripts", "devDependencies", "prettier"]) delete manifest[key];
  const files = [...manifest.files, "LICENSE-*"];
  writeFileSync(
    join(stage, "package.json"),
    JSON.stringify({ ...manifest, files, os: [process.platform], cpu: [process.arch] }, null, 2),
  );
  cpSync(near("../dist"), join(stage, "dist"), { recursive: true });
  cpSync(near("../../../docs/node.md"), join(stage, "README.md"));
  for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) cpSync(near(`../../../${licence}`), join(stage, licence));
  mkdirSync(destination, { recursive: true });
  execFileSync(process.execPath, [process.env.npm_execpath, "pack", "--pack-destination", destination], {
    cwd: stage,
    stdio: "inherit",
  });
} finally {
  rmSync(stage, { recursive: true });
}
