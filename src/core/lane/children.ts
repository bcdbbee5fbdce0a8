import type { Children } from "../loop/tools/scope.js";
import { checkFields } from "../ports/check.js";
import { childLane } from "../session/keys.js";
import { type Profile, Toolbox } from "../setup/toolbox.js";
import { readOutcome } from "../state/checkpoint.js";
import { toMessages } from "../values/input.js";
import { abort } from "./abort.js";
import { prompt } from "./accept.js";
import type { LaneSlot, Parent } from "./slot.js";

/**
 * A subagent is an ordinary run, on a lane named after the call that started it and with that call's id as its runId.
 * So starting it again, after a crash, joins or resumes it.
 */
export function childrenOf({ shared, name }: LaneSlot, parent: Parent): Children {
  const { lanes, models, log } = shared;
  return {
    run(callId, child, signal) {
      checkFields("delegate", child, ["prompt", "systemPrompt", "tools", "model", "thinkingLevel"]);
      const messages = toMessages(child.prompt);
      const { settings } = parent.journal.context;
      const profile: Profile = {
        model: child.model ?? (settings.model ? models.resolve(settings.model, name) : parent.profile.model),
        systemPrompt: child.systemPrompt ?? parent.profile.systemPrompt,
        thinkingLevel: child.thinkingLevel ?? settings.thinkingLevel ?? parent.profile.thinkingLevel,
        toolbox: new Toolbox(child.tools ?? []),
        skillList: "",
      };
      const slot = lanes.find(childLane(name, callId)) ?? lanes.create(childLane(name, callId));
      signal.addEventListener("abort", () => abort(slot).catch(() => {}));
      return prompt(slot, messages, { runId: callId, budget: {}, child: { parent, profile } });
    },

    async end(callId) {
      const slot = lanes.find(childLane(name, callId));
      if (!slot) return undefined;
      if (!(await readOutcome(log, slot.name, callId))) await abort(slot);
      return (await readOutcome(log, slot.name, callId))?.outcome ?? {};
    },
  };
}
