import type { Lane } from "../core/lane/lane.js";
import type { PendingCall } from "../core/session/records.js";
import { toJson } from "../core/values/json.js";
import type { Agent } from "./agent.js";
import { CONSENT_REASON, needsOnlyConsent } from "./guards.js";
import type { Settings } from "./settings.js";
import type { Standing } from "./standing.js";

// What a user has said "always" to. It is in the session's config, so that it lasts and no import can bring any.

/** An agent, and whether its user has consented to `write`, `edit` and `bash` in advance. */
export type AllowingAgent = Agent & { options: { yes?: boolean } };

const FIELD = "allowed";
type Allowed = Pick<Settings, "cwd" | "sandbox"> & { list?: string[] };

/**
 * What "always" would allow: this exact command, or for another tool all its calls. Undefined for a request that has a
 * reason of its own, such as a guard's question or the repeat of an uncertain call.
 */
export function allowanceFor({ harness }: Agent, call: PendingCall): string | undefined {
  const { toolName, args, reason, repeats } = call;
  const asksAlways = harness.getTools().find(({ name }) => name === toolName)?.needsApproval === true;
  const isRoutine = needsOnlyConsent(harness, call) || (asksAlways && (reason ?? CONSENT_REASON) === CONSENT_REASON);
  if (!isRoutine || repeats !== undefined) return undefined;
  return toolName === "bash" ? `bash: ${String(args.command).trim()}` : toolName;
}

/** The session's allowances. They hold only in the directory and the sandbox in which they were given. */
export async function allowancesOf({ harness, settings }: Agent): Promise<string[]> {
  const { cwd, sandbox = false, list = [] } = ((await harness.session.getConfig())?.[FIELD] ?? {}) as Allowed;
  return cwd === settings.cwd && JSON.stringify(sandbox) === JSON.stringify(settings.sandbox ?? false) ? list : [];
}

export async function setAllowances({ harness: { session }, settings }: Agent, list: string[]): Promise<void> {
  await session.setConfig({
    ...(await session.getConfig()),
    [FIELD]: toJson({ cwd: settings.cwd, sandbox: settings.sandbox, list }),
  });
}

/** A user's answer to a request for approval. */
export type Verdict = "yes" | "always" | "no" | { reason: string };

/** Asks the user about a call. "always" is on offer only with `mayAllowAlways`. Undefined leaves the call waiting. */
export type AskApproval = (call: PendingCall, mayAllowAlways: boolean) => Promise<Verdict | undefined>;

/**
 * Takes a lane one step on: it tells the model of a background result, or approves a call that `--yes` or an allowance
 * covers, or else asks about the first that waits. Undefined if there is no such step, or the user gave no answer.
 */
export async function goOn(agent: AllowingAgent, lane: Lane, { suspension, hasResult }: Standing, ask: AskApproval) {
  if (hasResult) return lane.resume();
  const { pending = [] } = suspension ?? {};
  const [first] = pending;
  if (!first) return undefined;
  const allowed = await allowancesOf(agent);
  const isCovered = (call: PendingCall) =>
    (agent.options.yes && needsOnlyConsent(agent.harness, call)) ||
    allowed.includes(allowanceFor(agent, call) as string);
  const covered = pending.find(isCovered);
  if (covered) return lane.approve(covered.callId);

  const allowance = allowanceFor(agent, first);
  const verdict = await ask(first, allowance !== undefined);
  if (verdict === "always" && allowance) await setAllowances(agent, [...allowed, allowance]);
  if (verdict === "yes" || verdict === "always") return lane.approve(first.callId);
  return verdict && lane.deny(first.callId, verdict === "no" ? undefined : verdict.reason);
}
