// ES modules share the CommonJS build, so a program that uses both has one of each class.

import outfold from "./index.js";

export * from "./index.js";
export default outfold;
