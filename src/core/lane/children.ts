import type { Children } from "../loop/tools/scope.js";
import { checkFields } from "../ports/check.js";
import { childLane } from "../session/keys.js";
import { type Profile, Toolbox } from "../setup/toolbox.js";
import { readOutcome } from "../state/checkpoint.js";
import { contextOf, payerOf } from "../state/state.js";
import { backgroundOf } from "../state/status.js";
import { toMessages } from "../values/input.js";
import { abort, abortBackground } from "./abort.js";
import { prompt } from "./accept.js";
import type { LaneSlot, Parent } from "./slot.js";

/**
 * A subagent is an ordinary run, on a lane named after the call that started it and with that call's id as its runId.
 * So starting it again, after a crash, joins or resumes it.
 */
export function childrenOf(slot: LaneSlot, parent: Parent): Children {
  const { shared, name } = slot;
  const { journal } = parent;
  const { lanes, models, log } = shared;
  return {
    async run(callId, child, signal) {
      checkFields("delegate", child, ["prompt", "systemPrompt", "tools", "model", "thinkingLevel"]);
      const messages = toMessages(child.prompt);
      // A background call's own lane has no conversation, and so no settings.
      const { lane, context } = journal.op.intent.kind === "call" ? parent.root : journal;
      const { settings } = context;
      const profile: Profile = {
        model: child.model ?? (settings.model ? models.resolve(settings.model, lane) : parent.profile.model),
        systemPrompt: child.systemPrompt ?? parent.profile.systemPrompt,
        thinkingLevel: child.thinkingLevel ?? settings.thinkingLevel ?? parent.profile.thinkingLevel,
        toolbox: new Toolbox(child.tools ?? []),
        skillList: () => "",
      };
      const childSlot = lanes.find(childLane(name, callId)) ?? lanes.create(childLane(name, callId)).slot;
      const stop = () => abort(childSlot).catch(() => {});
      signal.addEventListener("abort", stop);
      const options = { runId: callId, budget: {}, context: contextOf(journal.op), child: { parent, profile } };
      return prompt(childSlot, messages, options).finally(() => signal.removeEventListener("abort", stop));
    },

    async end(callId) {
      const childSlot = lanes.find(childLane(name, callId));
      if (!childSlot) return undefined;
      if (!(await readOutcome(log, childSlot.name, callId))) await abort(childSlot);
      return (await readOutcome(log, childSlot.name, callId))?.outcome ?? {};
    },

    startInBackground(call) {
      const { op } = journal;
      const own = lanes.create(childLane(name, call.callId));
      journal.record({ type: "background_started", call: { ...call, lane: own.slot.name } });
      journal.checkpoint();
      journal.emit({ type: "background_start", ...call });
      const inherited = { budget: shared.options.budget, context: contextOf(op), causedBy: payerOf(op) };
      own.slot.open(own.journal, call.callId, { kind: "call", call, ownerLane: name, ...inherited });
      own.slot.start(own.journal, { root: journal });
    },

    endBackground: () => abortBackground(slot, backgroundOf(journal.state, journal.op.runId)),
  };
}
