import type { Effects } from "../../effects/effects.js";
import type { HookCalls } from "../../effects/hook-calls.js";
import type { Delegation } from "../../ports/index.js";
import type { CallInfo, Outcome } from "../../session/records.js";
import type { ResolvedOptions } from "../../setup/options.js";
import type { Profile } from "../../setup/toolbox.js";
import type { Claims } from "../../state/claims.js";
import type { Journal } from "../../state/journal.js";

/** The subagents and background calls of one operation, each known by the call that started it. */
export interface Children {
  /** Starts a call's subagent, or joins or resumes it. `signal` aborts it. */
  run(callId: string, child: Delegation, signal: AbortSignal): Promise<Outcome>;
  /** Aborts a call's subagent if it is still open, and gives its outcome. Undefined if the call has none. */
  end(callId: string): Promise<Pick<Outcome, "uncertain"> | undefined>;
  /** Moves a call to a lane of its own, and sets it going there. */
  startInBackground(call: CallInfo): void;
  /** Aborts the operation's background calls. */
  endBackground(): Promise<Outcome[]>;
}

/** What tool calls work with, for one operation. */
export interface ToolScope {
  journal: Journal;
  /** The lane that receives the signals, and keeps the waits: this one, or the one above a subagent or background call. */
  root: Journal;
  effects: Effects;
  hooks: HookCalls;
  claims: Claims;
  children: Children;
  profile: Pick<Profile, "toolbox">;
  options: Pick<ResolvedOptions, "retry" | "toolExecution" | "approvalTimeoutMs" | "now">;
}
