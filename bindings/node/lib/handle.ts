/// <reference lib="esnext.disposable" preserve="true" />

import { invalid } from "./errors.js";
import { flush } from "./mailbox.js";
import { type Pointer, native } from "./native.js";

/** An object in outfold's memory. The garbage collector closes one that is forgotten. */
export abstract class Handle implements Disposable {
  #pointer?: Pointer;

  /** @internal */
  constructor(pointer: Pointer) {
    this.#pointer = pointer;
  }

  get closed(): boolean {
    return this.#pointer === undefined;
  }

  /** Frees it, once any call that is under way has ended. Closing twice is harmless. */
  close(): void {
    if (this.#pointer === undefined) return;
    native.close(this.#pointer);
    this.#pointer = undefined;
    flush();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  /** @internal */
  pointer(): Pointer {
    if (this.#pointer !== undefined) return this.#pointer;
    throw invalid(`the ${this.constructor.name} is closed`, "Close it after its last use.", "closed");
  }
}
