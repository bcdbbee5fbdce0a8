import type { Effects } from "../../effects/effects.js";
import type { HookCalls } from "../../effects/hook-calls.js";
import type { Models } from "../../setup/models.js";
import type { ResolvedOptions } from "../../setup/options.js";
import type { Profile } from "../../setup/toolbox.js";
import type { Journal } from "../../state/journal.js";
import type { Meter } from "./budget.js";

/** What the steps that ask a model work with, for one operation. */
export interface ModelScope {
  journal: Journal;
  effects: Effects;
  hooks: HookCalls;
  meter: Meter;
  models: Models;
  profile: Profile;
  options: Pick<ResolvedOptions, "retry" | "compaction" | "autoCompact" | "skills" | "now">;
}
