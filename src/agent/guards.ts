import type { AgentHarness, Extension } from "../core/harness.js";
import type { FileSystem } from "../core/ports/index.js";
import type { PendingCall } from "../core/session/records.js";
import { protectPaths, requireApproval } from "../hooks/guards.js";
import type { Settings } from "./settings.js";

/** The built-in tools that run only with a user's consent, or a program's. */
export const NEEDS_CONSENT = ["write", "edit", "bash"];

/** Marks a request for consent. A later hook's question, or the repeat of an uncertain call, replaces it. */
export const CONSENT_REASON = "It can change files.";

/** Asks before these tools. As a hook it reaches subagents too, and no later hook can take it back. */
export function requireConsent(names: readonly string[]): Extension {
  return ({ hooks }) =>
    names.length > 0 &&
    hooks.on("before_tool", ({ toolName }) => ({ ask: names.includes(toolName) && { reason: CONSENT_REASON } }));
}

/** Whether a call waits only for consent. */
export function needsOnlyConsent(harness: AgentHarness, { toolName, reason }: PendingCall): boolean {
  return reason === CONSENT_REASON && !harness.getTools().find(({ name }) => name === toolName)?.needsApproval;
}

/** The guards that a session's settings ask for. */
export function guardsOf({ requireApproval: asked, protectPaths: paths }: Settings, files: FileSystem): Extension {
  return ({ hooks }) => {
    const ask = asked && requireApproval(asked === true ? undefined : asked);
    // The list may name a tool that only another front end has, which the harness would take for a mistake.
    if (ask) hooks.on("before_tool", (event) => ask(event));
    if (paths?.length) hooks.on("before_tool", protectPaths(files, paths));
  };
}
