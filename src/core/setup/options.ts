import type { CompactionOptions } from "../compaction/window.js";
import { check, checkChoice, checkDuration, checkFields } from "../ports/check.js";
import {
  type Message,
  type Model,
  type ModelRef,
  type RunContext,
  THINKING_LEVELS,
  type ThinkingLevel,
  type Tool,
} from "../ports/index.js";
import { isObject } from "../ports/is-object.js";
import type { Skill } from "../prompt/skills.js";
import type { PromptTemplate } from "../prompt/templates.js";
import type { Budget } from "../session/records.js";

/** How failed requests are tried again. */
export interface RetryOptions {
  /** For each step, across restarts. It also caps how often a safe tool starts. Default: 5. */
  maxAttempts?: number;
  /** The first wait, which then doubles, with jitter. Default: 500. */
  baseDelayMs?: number;
  /** The longest wait. If a server asks for more, the run suspends. Default: 60,000. */
  maxDelayMs?: number;
  /** How long a request may be silent. Default: 300,000. */
  idleTimeoutMs?: number;
  /** How long a run waits, suspended, for a provider that is down. With 0 it fails instead. Default: a day. */
  giveUpAfterMs?: number;
}

/** A turn that ended in tool calls. `messages` holds its reply and their results. */
export interface Turn {
  lane: string;
  runId: string;
  turn: number;
  messages: Message[];
}

/** How a harness's lanes behave. */
export interface LaneOptions {
  /** The model of every branch on which `setModel` has not chosen another. */
  model: Model;
  /** Finds a model that the session stored earlier. */
  models?: readonly Model[] | ((ref: ModelRef) => Model | undefined);
  tools?: readonly Tool[];
  /** A function is called before each request. */
  systemPrompt?: string | ((run: { lane: string; context?: RunContext }) => string | Promise<string>);
  skills?: readonly Skill[];
  templates?: readonly PromptTemplate[];
  thinkingLevel?: ThinkingLevel;
  /** How the calls of one reply run, unless a tool says otherwise. Default: `parallel`. */
  toolExecution?: "parallel" | "sequential";
  /** True ends the run without asking the model again. Queued input still gets its answer. */
  shouldStopAfterTurn?: (turn: Turn) => boolean | Promise<boolean>;
  /** False turns automatic compaction off. */
  compaction?: CompactionOptions | false;
  retry?: RetryOptions;
  /** For each run. Default: 200 turns. */
  budget?: Budget;
  /** A request for approval is denied after this long, unless its tool says otherwise. Default: never. */
  approvalTimeoutMs?: number;
  /** The clock by which runs wait, in Unix milliseconds. For tests. Default: `Date.now`. */
  now?: () => number;
  /** What the session requires and this harness lacks. It then refuses all work, but can deny, abort and settle. */
  missing?: string | (() => string | undefined);
  /** In `manual` drive a lane parks before its effects, until `executeAction`. */
  drive?: "auto" | "manual";
  /** Where manual drive parks: before requests and tool calls (the default), or before every effect. */
  pauseAt?: "calls" | "all";
}

const OPTIONS = `model models tools systemPrompt skills templates thinkingLevel toolExecution shouldStopAfterTurn
  compaction retry budget approvalTimeoutMs now missing drive pauseAt`.split(/\s+/);

/** The longest delay that a timer can hold. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

/** Checks an object of limits. JSON has no Infinity, so that becomes `max`. */
export function checkLimits<Limits extends object>(
  what: string,
  limits: Limits | undefined,
  names: (keyof Limits & string)[],
  max = Number.MAX_SAFE_INTEGER,
): Limits {
  const given = Object.entries(checkFields(what, limits ?? {}, names)).filter(([, value]) => value !== undefined);
  for (const [name, value] of given) {
    check(typeof value === "number" && value >= 0, `${what}.${name} must be a number, zero or more.`);
  }
  return Object.fromEntries(given.map(([name, value]) => [name, Math.min(value as number, max)])) as Limits;
}

export function checkBudget(budget: Budget | undefined): Budget {
  return checkLimits("budget", budget, ["turns", "tokens", "dollars"]);
}

export function checkModel(model: Model): void {
  check(
    typeof model?.generate === "function" && typeof model.provider === "string" && typeof model.id === "string",
    "A model needs a provider, an id and a generate function. getModel makes one.",
  );
}

/** The options, checked, with their defaults. */
export function resolveOptions(options: LaneOptions) {
  const { models = [], systemPrompt = "", skills = [], templates = [] } = checkFields("The harness", options, OPTIONS);
  checkModel(options.model);
  check(typeof models === "function" || Array.isArray(models), "models must be a list of models, or a function.");
  check(["string", "function"].includes(typeof systemPrompt), "systemPrompt must be a string or a function.");
  const isLoaded = (list: unknown) => Array.isArray(list) && list.every((one) => isObject(one) && "body" in one);
  check(
    isLoaded(skills) && isLoaded(templates),
    "skills and templates must be lists, as loadSkills and loadTemplates give.",
  );
  checkChoice("thinkingLevel", options.thinkingLevel, THINKING_LEVELS);
  checkChoice("toolExecution", options.toolExecution, ["parallel", "sequential"]);
  checkChoice("drive", options.drive, ["auto", "manual"]);
  checkChoice("pauseAt", options.pauseAt, ["calls", "all"]);
  const defaults = {
    maxAttempts: 5,
    baseDelayMs: 500,
    maxDelayMs: 60_000,
    idleTimeoutMs: 300_000,
    giveUpAfterMs: 86_400_000,
  };
  const retry = { ...defaults, ...checkLimits("retry", options.retry, Object.keys(defaults) as never, MAX_DELAY_MS) };
  check(retry.maxAttempts >= 1 && retry.idleTimeoutMs > 0, "retry.maxAttempts and retry.idleTimeoutMs cannot be zero.");
  checkDuration("approvalTimeoutMs", options.approvalTimeoutMs);
  const { now = () => Date.now() } = options;
  check(typeof now === "function", "now must be a function that gives the time.");
  return {
    ...options,
    now,
    skills,
    templates,
    autoCompact: options.compaction !== false,
    compaction: checkLimits("compaction", options.compaction || undefined, ["reserveTokens", "keepRecentTokens"]),
    retry,
    budget: checkBudget(options.budget),
    manual: options.drive === "manual",
    pauseAll: options.drive === "manual" && options.pauseAt === "all",
  };
}

export type ResolvedOptions = ReturnType<typeof resolveOptions>;
