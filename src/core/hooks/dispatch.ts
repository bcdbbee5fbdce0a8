import { check } from "../ports/check.js";
import { type Message, messageOf } from "../ports/index.js";
import { isObject } from "../ports/is-object.js";
import { toBlocks, toMessages } from "../values/input.js";
import { clone, isSameJson, toJson } from "../values/json.js";
import { toReplyContent } from "../values/reply.js";
import type { Hook, HookEvent, HookName, HookResult } from "./types.js";

type Changes = Record<string, unknown>;

/** Where hooks are added. */
export interface Hooks {
  /** Adds a hook after the others of its name. Returns a function that removes it. */
  on<Name extends HookName>(name: Name, hook: Hook<Name>): () => void;
}

/** The event as the last hook left it, and all that the hooks answered. `error` is what one of them threw. */
export interface Verdict<Name extends HookName> {
  event: HookEvent<Name>;
  result: HookResult<Name>;
  error?: string;
}

/**
 * A history that a hook gave. A message that it gave at that place last time too is the same object again, so that a
 * model adapter need not convert it again.
 */
function toHistory(messages: unknown, last: readonly Message[]): Message[] {
  check(Array.isArray(messages), "`messages` must be a list of messages.");
  return Array.from(messages, (given, at) => {
    check(isObject(given), "`messages` must be a list of messages.");
    if (isSameJson(given, last[at])) return last[at] as Message;
    const { role, content, ...rest } = clone(given);
    check(role === "user" || role === "assistant" || role === "toolResult", "A message has an unknown role.");
    const message = { role, ...rest, content: role === "assistant" ? toReplyContent(content) : toBlocks(content) };
    const isPaired = message.content.every((block) => block.type !== "toolCall" || "callId" in block);
    check(isPaired, "A tool call needs a callId, which its result repeats.");
    return (isSameJson(message, last[at]) ? last[at] : message) as Message;
  });
}

/** A hook's own copy of an event. A history is copied only if the hook looks at it. */
function copyOf(event: object): object {
  if (!("messages" in event)) return clone(event);
  let own: unknown;
  const copy = {
    ...clone({ ...event, messages: undefined }),
    get messages() {
      own ??= clone(event.messages);
      return own;
    },
    set messages(messages) {
      own = messages;
    },
  };
  // Or `console.log` would show the accessors.
  return Object.defineProperty(copy, Symbol.for("nodejs.util.inspect.custom"), { value: () => ({ ...copy }) });
}

function text(value: unknown): string {
  check(typeof value === "string" && value.trim(), "`summary` and `instructions` must be text.");
  return value;
}

function args(value: unknown): unknown {
  check(isObject(value), "`args` must be an object.");
  return toJson(value);
}

type Accept = (value: unknown, last: readonly Message[]) => unknown;

const same = (value: unknown) => value;
const summaryFields = { decline: Boolean, summary: text, instructions: text };

/** The fields that each hook may return, each with the function that checks it and makes it ours. */
const FIELDS: { [Name in HookName]: Record<keyof HookResult<Name>, Accept> } = {
  before_run: { messages: toMessages },
  before_tool: { block: same, args, ask: same },
  after_tool: { content: toBlocks, isError: Boolean, terminate: Boolean },
  transform_context: { messages: toHistory },
  before_request: { systemPrompt: String, messages: toHistory, tools: same, thinkingLevel: same, maxTokens: Number },
  after_response: { content: toReplyContent },
  before_run_end: { followUp: toMessages },
  before_resume: {},
  before_compaction: summaryFields,
  before_navigation: summaryFields,
};

/** The ten hooks' names. */
export const HOOK_NAMES = Object.keys(FIELDS) as HookName[];

/** A misspelt field or a bare value is an error, since a guard that is silently ignored fails open. */
function changesOf(name: HookName, returned: unknown, last: readonly Message[]): Changes {
  if (name === "before_resume") return {};
  const fields: Record<string, Accept> = FIELDS[name];
  const isBare = typeof returned === "function" || typeof returned === "string" || Array.isArray(returned);
  check(!isBare, `It must return nothing, or an object with any of ${Object.keys(fields).join(", ")}.`);
  if (!isObject(returned)) return {};
  const changes: Changes = {};
  // A history is copied as it is checked.
  const messages = fields.messages === toHistory && returned.messages;
  const copy = messages ? { ...clone({ ...returned, messages: undefined }), messages } : clone(returned);
  for (const [field, value] of Object.entries(copy)) {
    const accept = fields[field];
    check(accept, `It returned \`${field}\`, and may return only ${Object.keys(fields).join(", ")}.`);
    // No hook takes back an earlier one's question.
    if (value !== null && (value || field !== "ask")) changes[field] = accept(value, last);
  }
  return changes;
}

/** A hook that guards certain tools. Each name must be a tool's, or the guard would silently guard nothing. */
export type Guard = Hook<"before_tool"> & { guardedNames?: readonly string[] };

/** Holds the hooks, and runs them. */
export class HookDispatch implements Hooks {
  readonly #hooks = new Map<HookName, readonly Hook<never>[]>();
  /** The guards whose names have yet to be found among the tools, which may be added after them. */
  readonly #unchecked = new Map<Hook<never>, readonly string[]>();

  constructor(private readonly toolNames: () => string[]) {}

  on<Name extends HookName>(name: Name, hook: Hook<Name>): () => void {
    check(HOOK_NAMES.includes(name), `There is no hook ${JSON.stringify(name)}. There are: ${HOOK_NAMES.join(", ")}.`);
    check(typeof hook === "function", `The ${name} hook must be a function.`);
    const own = ((event: HookEvent<Name>) => hook(event)) as Hook<never>;
    this.#hooks.set(name, [...(this.#hooks.get(name) ?? []), own]);
    const { guardedNames } = hook as Pick<Guard, "guardedNames">;
    if (guardedNames) this.#unchecked.set(own, guardedNames);
    return () => {
      this.#unchecked.delete(own);
      const rest = this.#hooks.get(name)?.filter((other) => other !== own);
      if (rest?.length) this.#hooks.set(name, rest);
      else this.#hooks.delete(name);
    };
  }

  /** What is wrong with a guard that names no tool, if there is one. */
  misspeltGuard(): string | undefined {
    for (const [guard, names] of this.#unchecked) {
      const known = this.toolNames();
      const unknown = names.find((name) => !known.some((other) => other.toLowerCase() === name.toLowerCase()));
      const choices = `The tools are: ${known.join(", ") || "none"}.`;
      if (unknown !== undefined) return `requireApproval names no tool with ${JSON.stringify(unknown)}. ${choices}`;
      this.#unchecked.delete(guard);
    }
    return undefined;
  }

  has(name: HookName): boolean {
    return this.#hooks.has(name);
  }

  /** Runs the hooks in order, each on the last one's changes, until one blocks or declines. Never throws. */
  async run<Name extends HookName>(
    name: Name,
    event: HookEvent<Name>,
    last: readonly Message[] = [],
  ): Promise<Verdict<Name>> {
    const result: Changes = {};
    const misspelt = name === "before_tool" && this.misspeltGuard();
    const errors = misspelt ? [misspelt] : [];
    for (const hook of this.#hooks.get(name) ?? []) {
      try {
        const changes = changesOf(name, await hook(copyOf(event) as never), last);
        // An approval covers exactly the arguments that were shown. An approver's own have yet to pass the hooks.
        if ("approved" in event && event.approved && !("edited" in event && event.edited)) delete changes.args;
        if (changes.followUp && result.followUp) changes.followUp = [result.followUp, changes.followUp].flat();
        Object.assign(result, changes);
        const { block: _, ask: __, followUp: ___, ...visible } = changes;
        event = {
          ...event,
          ...(name === "before_run" ? { prompt: result.messages ?? (event as Changes).prompt } : visible),
        };
        if (result.block || result.decline) break;
      } catch (thrown) {
        errors.push(messageOf(thrown));
      }
    }
    const error = errors.length > 0 ? `The ${name} hook failed: ${errors.join("; ")}` : undefined;
    return { event, result: result as HookResult<Name>, error };
  }
}
