import type { Content, JsonObject, Usage } from "./messages.js";
import type { Model, ThinkingLevel } from "./model.js";

/** The part of Standard Schema, with its JSON Schema extension, that Belay uses. Zod 4 schemas have it. */
export interface StandardSchema<T = unknown> {
  readonly "~standard": {
    readonly validate: (value: unknown) => SchemaVerdict<T> | Promise<SchemaVerdict<T>>;
    readonly jsonSchema: { readonly input: (options: { target: "draft-2020-12" }) => Record<string, unknown> };
    readonly types?: { readonly output: T } | undefined;
  };
}

type SchemaVerdict<T> =
  | { readonly value: T; readonly issues?: undefined }
  | { readonly issues: readonly { message: string; path?: readonly (PropertyKey | { key: PropertyKey })[] }[] };

/** A zod schema, any Standard Schema that has a JSON Schema, or a plain JSON Schema. */
export type Schema<T = unknown> = StandardSchema<T> | { readonly [keyword: string]: unknown; "~standard"?: never };

/** What a child run is made of. Whatever is left out is the parent's, except `tools`, which default to none. */
export interface Delegation {
  prompt: Content;
  systemPrompt?: string;
  tools?: readonly Tool[];
  model?: Model;
  thinkingLevel?: ThinkingLevel;
}

/** What the harness gives a running step. */
export interface StepContext {
  /** This step's own, and the same whenever it starts again. Pass it on to the outside system. */
  readonly idempotencyKey: string;
  readonly signal: AbortSignal;
}

/** A value as it is stored: a `Date` or a bigint is a string, a `Set` a list, a `Map` an object, and methods are gone. */
type AsJson<T> = unknown extends T
  ? T
  : T extends bigint
    ? string
    : T extends { toJSON(): infer Form }
      ? AsJson<Form>
      : T extends ReadonlyMap<unknown, infer Value>
        ? Record<string, AsJson<Value>>
        : T extends ReadonlySet<infer Element> | readonly (infer Element)[]
          ? AsJson<Element>[]
          : T extends object
            ? { [Key in keyof T as T[Key] extends (...args: never) => unknown ? never : Key]: AsJson<T[Key]> }
            : T;

/** What may be done about a step that was cut off. */
export interface StepOptions {
  /** `safe` lets it simply start again. Default: `never`. */
  replay?: "never" | "safe";
  /** Asks the outside system what became of it. */
  recover?(step: StepContext): Recovery | Promise<Recovery>;
}

/** How to wait for a signal. */
export interface WaitOptions<Value = unknown> {
  /** A value that does not fit is reported, and the wait goes on. */
  schema?: Schema<Value>;
  timeoutMs?: number;
  /** JSON for whoever must answer, such as a question. */
  data?: unknown;
  /** False rejects a signal that came before the wait began, as the answer to a question cannot. Default: true. */
  early?: boolean;
}

/** The JSON that was given with a run's prompt, if any. No model sees it. */
// biome-ignore lint/suspicious/noExplicitAny: it has whatever shape the application gave it
export type RunContext = any;

/** What the harness gives a running tool. */
export interface ToolContext {
  readonly sessionId: string;
  readonly context: RunContext;
  readonly lane: string;
  readonly runId: string;
  readonly callId: string;
  /** Stored with the intent: the same on a replay or an approved repeat. Pass it on to the outside system. */
  readonly idempotencyKey: string;
  /** Fires on abort, at the tool's `timeoutMs`, when the call suspends, and when the grace of a close runs out. */
  readonly signal: AbortSignal;
  /** Reports progress as a `tool_update` event. It is not stored. */
  update(progress: unknown): void;
  /**
   * Runs a child on its own lane, once per call, and returns its answer. The tool must be replayable: after a
   * crash or a suspension it starts again and this joins the same child. Let what it throws pass through.
   */
  delegate(child: Delegation): Promise<{ text: string; usage: Usage }>;
  /** Has an effect at most once, and stores its result as JSON. When the tool runs again, this gives that result. */
  step<Value>(
    name: string,
    work: (step: StepContext) => Value | Promise<Value>,
    options?: StepOptions,
  ): Promise<AsJson<Value>>;
  /** Suspends the run for so many milliseconds, or until a date. The tool then runs again from its first line. */
  sleep(until: number | Date): Promise<void>;
  /** Suspends the run until a signal comes, and gives its value, or undefined at the timeout. */
  waitFor<Value = unknown>(name: string, options?: WaitOptions<Value>): Promise<Value | undefined>;
}

/** What an outside system says of a call that was cut off. `not_run` means that it can no longer take effect. */
export type Recovery = { status: "done"; result: unknown } | { status: "not_run" } | { status: "unknown" };

/** Something that a model can do. */
// biome-ignore lint/suspicious/noExplicitAny: a list of tools holds tools of any arguments
export interface Tool<Args = any> {
  name: string;
  description: string;
  parameters: Schema<Args>;
  /**
   * Returns a string, a JSON value, content blocks or a {@link toolResult}. A throw becomes an error result, and leaves
   * the call uncertain unless it is a {@link ToolError} or the tool is safe to replay.
   */
  execute(args: Args, ctx: ToolContext): unknown;
  /**
   * Whether a call may start again after a crash or a wait. With `steps` it may, since all its effects are in
   * `ctx.step`. Default: `never`.
   */
  replay?: "never" | "safe" | "steps";
  /** Lets the conversation go on while the call waits or works. Its result comes later, as a message. */
  background?: boolean;
  /** A request to approve a call is denied after this long. Default: the harness's. */
  approvalTimeoutMs?: number;
  /** Safe to replay, and with no effect to protect, so that its intent needs no sync. */
  readOnly?: boolean;
  /** A `sequential` call waits for the earlier calls of its reply, and the later ones wait for it. */
  executionMode?: "parallel" | "sequential";
  /** Suspends the run until the call is approved or denied. */
  needsApproval?: boolean | ((args: Args) => boolean | Promise<boolean>);
  /** Asks the outside system what became of a call whose effect is unknown. */
  recover?(args: Args, ctx: ToolContext): Recovery | Promise<Recovery>;
  /** A business key, such as an order number. In one session, the tool takes effect once for each key. */
  once?(args: Args): string | Promise<string>;
  /** What makes a call a repeat of an uncertain one. Default: all its arguments. */
  repeatKey?(args: Args): string | Promise<string>;
  /** After this long the call is signalled, and is uncertain. */
  timeoutMs?: number;
  /** The tools that it gives to `ctx.delegate`, so that a guard can name them. */
  childTools?: readonly Tool[];
}

const NOT_RUN = Symbol.for("belay.toolError");

/** What a tool throws when it knows that nothing happened. The model may try again, and a `once` key is freed. */
export class ToolError extends Error {
  override readonly name = "ToolError";
  readonly [NOT_RUN] = true;
}

/** Whether something thrown is a {@link ToolError}, from any copy of this package. */
export function isToolError(thrown: unknown): thrown is ToolError {
  return thrown instanceof Error && NOT_RUN in thrown;
}

/** Declares a tool, with the type of its arguments taken from its schema. */
export function defineTool<Args = JsonObject>(tool: Tool<Args>): Tool<Args> {
  return tool;
}

/** A tool's answer in full. */
export interface ToolResult {
  content: Content;
  isError?: boolean;
  /** The call failed, but may have taken effect: the host is told, and a repeat needs approval. */
  uncertain?: boolean;
  /** Ends the run once this reply's calls are answered. */
  terminate?: boolean;
}

const BRAND = Symbol.for("belay.toolResult");

/** Marks what a tool returns as a {@link ToolResult}, so that it is not taken for a JSON value. */
export function toolResult(result: ToolResult): ToolResult {
  return Object.assign({ [BRAND]: true }, result);
}

/** Whether a value came from {@link toolResult}. */
export function isToolResult(value: unknown): value is ToolResult {
  return typeof value === "object" && value !== null && BRAND in value;
}
