import { CONSENT_REASON, needsOnlyConsent } from "../agent/guards.js";
import type { Settings } from "../agent/settings.js";
import type { PendingCall } from "../core/session/records.js";
import { toJson } from "../core/values/json.js";
import type { CommandAgent } from "./agent.js";

// What a user has said "always" to. It is in the session's config, so that it lasts and no import can bring any.

const FIELD = "allowed";
type Allowed = Pick<Settings, "cwd" | "sandbox"> & { list?: string[] };

/**
 * What "always" would allow: this exact command, or for another tool all its calls. Undefined for a request that has a
 * reason of its own, such as a guard's question or the repeat of an uncertain call.
 */
export function allowanceFor({ harness }: CommandAgent, call: PendingCall): string | undefined {
  const { toolName, args, reason, repeats } = call;
  const asksAlways = harness.getTools().find(({ name }) => name === toolName)?.needsApproval === true;
  const isRoutine = needsOnlyConsent(harness, call) || (asksAlways && (reason ?? CONSENT_REASON) === CONSENT_REASON);
  if (!isRoutine || repeats !== undefined) return undefined;
  return toolName === "bash" ? `bash: ${String(args.command).trim()}` : toolName;
}

/** The session's allowances. They hold only in the directory and the sandbox in which they were given. */
export async function allowancesOf({ harness, settings }: CommandAgent): Promise<string[]> {
  const { cwd, sandbox = false, list = [] } = ((await harness.session.getConfig())?.[FIELD] ?? {}) as Allowed;
  return cwd === settings.cwd && JSON.stringify(sandbox) === JSON.stringify(settings.sandbox ?? false) ? list : [];
}

export async function setAllowances({ harness: { session }, settings }: CommandAgent, list: string[]): Promise<void> {
  await session.setConfig({
    ...(await session.getConfig()),
    [FIELD]: toJson({ cwd: settings.cwd, sandbox: settings.sandbox, list }),
  });
}

export async function allowAlways(agent: CommandAgent, allowance: string): Promise<void> {
  await setAllowances(agent, [...(await allowancesOf(agent)), allowance]);
}

/** The first of these calls that `--yes` or an allowance answers. */
export async function findAllowed(agent: CommandAgent, calls: readonly PendingCall[] = []) {
  if (calls.length === 0) return undefined;
  const allowed: (string | undefined)[] = await allowancesOf(agent);
  return calls.find(
    (call) =>
      (agent.options.yes && needsOnlyConsent(agent.harness, call)) || allowed.includes(allowanceFor(agent, call)),
  );
}
