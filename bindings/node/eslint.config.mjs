import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const globals = [
  "AbortController",
  "AbortSignal",
  "Buffer",
  "URL",
  "console",
  "fetch",
  "performance",
  "process",
  "structuredClone",
];

export default defineConfig(
  { ignores: ["dist"] },
  js.configs.recommended,
  {
    languageOptions: { globals: Object.fromEntries(globals.map((name) => [name, "readonly"])) },
    rules: { eqeqeq: ["error", "smart"], "prefer-const": "error" },
  },
  { files: ["test/*.{mts,cts}"], extends: [typescript.configs.recommended] },
  {
    files: ["lib/**"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
);
