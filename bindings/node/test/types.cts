// Compiled and never run: CommonJS has the types too.

import { load } from "outfold";

export const prediction: Promise<number> = load("fat.outfold").then((model) => model.predictSync([1, 2, 3]));
