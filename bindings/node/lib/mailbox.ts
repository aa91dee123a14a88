// This thread's end of the add-on's mailbox: calls that are under way, and hosts that other threads ask.

import { setImmediate } from "node:timers";

import { OutfoldError, Refusal, aborted, fromNative, invalid, keepCause, kindOf } from "./errors.js";
import { type Call, type Message, type Pointer, type Reply, native } from "./native.js";
import type { Awaitable, Progress, Watching } from "./types.js";

export interface Host {
  /** The replies to a question. It never throws or rejects, and gives no promise unless the user's code did. */
  ask(kind: string, body: unknown): Awaitable<Reply[]>;
  release(handle: number): unknown;
}

const calls = new Map<number, (message: Message) => void>();
const hosts = new Map<number, Host>();
let lastNumber = 0;
let pumping = false;

const mailbox = native.openMailbox(() => {
  if (!pumping) pump();
});

/** Takes one message in each turn of the event loop, so that timers and I/O run between a controller's tasks. */
function pump(): void {
  const message = native.receive(mailbox);
  pumping = message !== null;
  if (message === null) return;
  setImmediate(pump);
  if (calls.has(message.to)) calls.get(message.to)?.(message);
  else void deliver(message);
}

/** Lets hosts hear of a release even if nothing else keeps the event loop alive. */
export function flush(): void {
  if (pumping || hosts.size === 0) return;
  pumping = true;
  setImmediate(pump);
}

function deliver({ kind, to, question, body }: Message): Awaitable<void> {
  const host = hosts.get(to);
  if (host === undefined) return;
  const release = (handle: number) => void attempt(() => host.release(handle), warn);
  const send = (replies: Reply[], number: number) => {
    let taken = false;
    try {
      taken = native.answer(mailbox, number, replies);
    } catch (error) {
      native.answer(
        mailbox,
        number,
        replies.map(() => thrown(error)),
      );
    }
    if (!taken) for (const { handle } of replies) if (handle) release(handle);
  };
  if (question !== undefined) return andThen(host.ask(kind, body), (replies) => send(replies, question));
  if (kind === "release") release(body as number);
  else hosts.delete(to);
}

/** For tasks from this very thread, which cannot wait for a promise. */
export function deliverAtOnce(message: Message): void {
  if (!isPromise(deliver(message))) return;
  const late = thrown(invalid("`predictSync` cannot wait for an async controller: use `predict`"));
  native.answer(
    mailbox,
    message.question ?? 0,
    (message.body as unknown[]).map(() => late),
  );
}

function warn(error: unknown): void {
  process.emitWarning(`a host failed to release a handle: ${messageOf(error)}`, "OutfoldWarning");
}

function messageOf(error: unknown): string {
  const message = typeof error === "string" ? error : (error as Partial<Error> | undefined)?.message;
  return typeof message === "string" ? message : `it threw ${kindOf(error)}`;
}

export function thrown(error: unknown): Reply {
  const own = error instanceof OutfoldError && error.status === "refused" ? error : undefined;
  const refused = error instanceof Refusal || own !== undefined;
  const number = own ? 0 : keepCause(error);
  return { thrown: { number, message: messageOf(error), refused, code: own?.code, hint: own?.remediationHint } };
}

/** Keeps a host until the add-on has finished with it. */
export function register(host: Host, manifests: string[] = []): Pointer {
  const pointer = native.newHost(mailbox, ++lastNumber, manifests);
  hosts.set(lastNumber, host);
  return pointer;
}

export function isPromise<T>(value: Awaitable<T>): value is PromiseLike<T> {
  return typeof (value as Partial<PromiseLike<T>> | undefined)?.then === "function";
}

/** As `await`, but at once where there is nothing to wait for. */
export function andThen<T, U>(value: Awaitable<T>, next: (value: T) => Awaitable<U>): Awaitable<U> {
  return isPromise(value) ? Promise.resolve(value).then(next) : next(value);
}

/** As `try` around an `await`, in the same way. */
export function attempt<T, U>(work: () => Awaitable<T>, recover: (error: unknown) => U): Awaitable<T | U> {
  try {
    const result = work();
    return isPromise(result) ? Promise.resolve(result).catch(recover) : result;
  } catch (error) {
    return recover(error);
  }
}

/** Makes an asynchronous call of the add-on. One that is `alone` may wait on a host, and gets a thread to itself. */
export async function background<T>(start: (call: Call) => void, alone = false, listen?: Listener): Promise<T> {
  const number = ++lastNumber;
  start({ mailbox, number, alone, brake: listen?.brake });
  if (calls.size === 0) native.expectMessages(mailbox, true);
  const { kind, body } = await new Promise<Message>((resolve) => {
    calls.set(number, (message) => {
      if (message.kind === "progress") return listen?.progress(JSON.parse(message.body as string) as Progress);
      calls.delete(number);
      if (calls.size === 0) native.expectMessages(mailbox, false);
      resolve(message);
    });
  });
  // Made here, its stack shows the callers that await it.
  if (kind === "rejected") throw fromNative(body as string);
  return body as T;
}

interface Listener {
  brake: Pointer;
  progress(progress: Progress): void;
}

/** Starts a run, and gives its handle once it has ended. A run that is stopped has let go of everything by then. */
export async function drive(start: (call: Call) => void, { signal, onProgress }: Watching): Promise<Pointer> {
  if (signal !== undefined && typeof signal?.addEventListener !== "function")
    throw invalid("`signal` must be an AbortSignal");
  if (onProgress !== undefined && typeof onProgress !== "function") throw invalid("`onProgress` must be a function");
  if (signal?.aborted) throw aborted(signal.reason);
  const brake = native.newBrake();
  let stopped: { error: unknown } | undefined;
  const stop = (error: unknown) => {
    stopped ??= { error };
    native.pullBrake(brake);
  };
  const abort = () => stop(aborted(signal?.reason));
  const progress = (event: Progress) => void (stopped ?? attempt(() => onProgress?.(event), stop));
  signal?.addEventListener("abort", abort);
  try {
    const run = await background<Pointer>(start, true, { brake, progress });
    if (!stopped) return run;
    native.close(run);
    flush();
    throw stopped.error;
  } catch (error) {
    throw stopped ? stopped.error : error;
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}
