import type { AgentHarness, Extension, PendingCall } from "../entry/index.js";

const NEEDS_CONSENT = ["write", "edit", "bash"];

/** Marks a request as ours. A later hook's question, or a doubt about an earlier call, replaces it. */
export const CONSENT_REASON = "It can change files.";

/** Asks before `write`, `edit` and `bash`. As a hook it reaches subagents too, and no later hook can take it back. */
export const requireConsent: Extension = (harness) =>
  harness.hooks.on("before_tool", ({ toolName }) => ({
    ask: NEEDS_CONSENT.includes(toolName) && { reason: CONSENT_REASON },
  }));

/** Whether a call waits only for the consent that `--yes` gives. */
export function needsOnlyConsent(harness: AgentHarness, { toolName, reason }: PendingCall): boolean {
  return reason === CONSENT_REASON && !harness.getTools().find(({ name }) => name === toolName)?.needsApproval;
}
