/** What went wrong, where, and what to do about it, as every interface of outfold writes it. */
export interface Descriptor {
  category: string;
  code: string;
  severity: "error" | "fatal";
  message: string;
  remediation_hint: string;
  context: Record<string, unknown>;
}

/** Who is at fault: the calling program, the data or a document, neither, or outfold itself. */
export type Status = "invalid_argument" | "refused" | "failed" | "panic";

/** Every failure of outfold. Where a host's exception ended a call, that exception is the `cause`. */
export class OutfoldError extends Error {
  readonly status: Status;
  readonly category: string;
  readonly code: string;
  readonly severity: Descriptor["severity"];
  readonly remediationHint: string;
  readonly context: Record<string, unknown>;

  constructor(status: Status, descriptor: Descriptor, options?: ErrorOptions) {
    super(descriptor.message, options);
    this.name = descriptor.code === "cancelled" ? "AbortError" : "OutfoldError";
    this.status = status;
    this.category = descriptor.category;
    this.code = descriptor.code;
    this.severity = descriptor.severity;
    this.remediationHint = descriptor.remediation_hint;
    this.context = descriptor.context;
  }

  toJSON(): Descriptor {
    const { category, code, severity, message, remediationHint, context } = this;
    return { category, code, severity, message, remediation_hint: remediationHint, context };
  }
}

/** A controller throws this to fail only the candidates that need a task. Any other exception ends the run. */
export class Refusal extends Error {
  override name = "Refusal";
}

/** @internal */
export function invalid(message: string, hint = "Correct the argument.", code = "invalid_argument"): OutfoldError {
  const fixed = { category: "validation", severity: "error", context: {} } as const;
  return new OutfoldError("invalid_argument", { ...fixed, code, message, remediation_hint: hint });
}

/** @internal */
export function aborted(cause: unknown): OutfoldError {
  const fixed = { category: "runtime", code: "cancelled", severity: "error", context: {} } as const;
  const text = { message: "the run was cancelled", remediation_hint: "Start it again to get a result." };
  return new OutfoldError("failed", { ...fixed, ...text }, { cause });
}

/** @internal What kind of value this is, for a message. */
export function kindOf(value: unknown): string {
  if (value == null) return String(value);
  return typeof value === "object" ? Object.prototype.toString.call(value).slice(8, -1) : typeof value;
}

/** Hosts' exceptions wait here until the call that they end reports them. Most refusals end none. */
const causes = new Map<number, unknown>();
const MOST_CAUSES = 64;
let lastCause = 0;

/** @internal */
export function keepCause(cause: unknown): number {
  causes.set(++lastCause, cause);
  if (causes.size > MOST_CAUSES) {
    const oldestRefusal = [...causes].find(([, kept]) => kept instanceof Refusal)?.[0];
    causes.delete(oldestRefusal ?? Math.min(...causes.keys()));
  }
  return lastCause;
}

/** @internal Reads the add-on's description of an error. Any other text is Node-API's refusal of an argument. */
export function fromNative(text: string): OutfoldError {
  if (!text.startsWith('{"descriptor"')) return invalid(text);
  const { status, descriptor, cause } = JSON.parse(text) as { status: Status; descriptor: Descriptor; cause: number };
  const options = causes.has(cause) ? { cause: causes.get(cause) } : undefined;
  causes.delete(cause);
  return new OutfoldError(status, descriptor, options);
}
