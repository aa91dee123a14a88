// Builds dist/: the add-on and the compiled TypeScript.
// OUTFOLD_PROFILE chooses Cargo's profile. A path as the argument is an add-on that is already built.

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const [home, dist] = ["..", "../dist/"].map((path) => fileURLToPath(new URL(path, import.meta.url)));

function buildAddon() {
  const profile = process.env.OUTFOLD_PROFILE ?? "release";
  const command = ["build", "--locked", "-p", "outfold-node", "--profile", profile];
  const options = { cwd: home, stdio: ["ignore", "pipe", "inherit"], encoding: "utf8", maxBuffer: Infinity };
  const lines = execFileSync("cargo", [...command, "--message-format=json-render-diagnostics"], options);
  const messages = lines
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const { filenames } = messages.find(({ target }) => target?.name === "outfold_node");
  return filenames.find((file) => /\.(so|dylib|dll)$/.test(file));
}

const addon = process.argv[2] ?? buildAddon();
rmSync(dist, { recursive: true, force: true });
mkdirSync(dist);
copyFileSync(addon, `${dist}outfold.node`);
execFileSync(process.execPath, [createRequire(import.meta.url).resolve("typescript/bin/tsc")], {
  cwd: home,
  stdio: "inherit",
});
