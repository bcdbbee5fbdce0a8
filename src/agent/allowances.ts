import type { PendingCall } from "../core/session/records.js";
import { toJson } from "../core/values/json.js";
import type { Agent } from "./agent.js";
import { CONSENT_REASON, needsOnlyConsent } from "./guards.js";
import type { Settings } from "./settings.js";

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

export async function allowAlways(agent: Agent, allowance: string): Promise<void> {
  await setAllowances(agent, [...(await allowancesOf(agent)), allowance]);
}

/** The first of these calls that `--yes` or an allowance answers. */
export async function findAllowed(agent: AllowingAgent, calls: readonly PendingCall[] = []) {
  if (calls.length === 0) return undefined;
  const allowed: (string | undefined)[] = await allowancesOf(agent);
  return calls.find(
    (call) =>
      (agent.options.yes && needsOnlyConsent(agent.harness, call)) || allowed.includes(allowanceFor(agent, call)),
  );
}
