import { estimateMessage } from "../compaction/estimate.js";
import { budgetOf, unpriced } from "../loop/model/budget.js";
import { check } from "../ports/check.js";
import { AgentHarnessError, type Model, type UserMessage } from "../ports/index.js";
import type { Budget, Intent } from "../session/records.js";
import { type Models, nameOf } from "../setup/models.js";
import type { Journal } from "../state/journal.js";
import type { OpenCall } from "../state/state.js";
import type { LaneSlot, Shared } from "./slot.js";

// What the harness must have before it accepts or resumes work. A refusal here changes nothing.

/** Stands in for a window that is not known. */
const LARGEST_WINDOW = 2_000_000;
/** Input this short is let in without looking the window up. */
const SHORT_INPUT = 500;

/** Refuses input that alone is larger than the model's window. Once stored, it would burden every later run. */
export async function assertFits(models: Models, model: Model | undefined, messages: readonly UserMessage[]) {
  const tokens = messages.reduce((sum, message) => sum + estimateMessage(message), 0);
  if (tokens <= SHORT_INPUT) return;
  const known = model && (await models.describe(model)).contextWindow;
  if (tokens <= (known ?? LARGEST_WINDOW)) return;
  const limit =
    model && known ? `the ${known}-token window of ${nameOf(model)}` : `the limit of ${LARGEST_WINDOW} tokens`;
  const advice = "Nothing was stored. Send less, or let a tool read it in parts.";
  throw new AgentHarnessError(
    "context_overflow",
    `The input, of about ${tokens} tokens, does not fit ${limit}. ${advice}`,
  );
}

export const needsModel = (intent: Intent) =>
  intent.kind === "navigation" ? intent.summarize : intent.kind !== "call";

function assertEquipped({ options: { missing }, hooks }: Shared): void {
  const lack = typeof missing === "function" ? missing() : missing;
  if (lack) throw new AgentHarnessError("requirement_missing", lack);
  const misspelt = hooks.misspeltGuard();
  check(!misspelt, String(misspelt));
}

/** The lane's model. Refuses if it, or the harness, cannot do the work. */
export async function readyModel(shared: Shared, journal: Journal, budget: Budget, profile = shared.profile) {
  assertEquipped(shared);
  const model = shared.models.ofLane(journal, profile);
  // In manual drive every reply may be injected.
  if (model.unusable && !shared.options.manual) {
    throw new AgentHarnessError("model_missing", `${nameOf(model)}: ${model.unusable}`);
  }
  const refusal = await unpriced(shared.models, budget, model, journal.state.operation?.usage.cost);
  if (refusal) throw refusal;
  return model;
}

/** Refuses to go on without a tool or a model that the open operation needs. */
export async function assertResumable(slot: LaneSlot, journal: Journal, budget: Budget = {}, profile = slot.profile) {
  const { shared } = slot;
  const { op } = journal;
  if (op.aborting) return;
  assertEquipped(shared);
  const isLacking = (call: OpenCall) =>
    call.approval?.answer?.approved !== false && !profile.toolbox.get(call.toolName);
  const lacking = !slot.live && op.calls.find(isLacking);
  if (lacking)
    throw slot.refusal("tool_missing", `cannot go on without the tool ${lacking.toolName}. Add it, or abort.`);
  if (op.deferred) shared.models.resolve(op.deferred.model, slot.name);
  if (needsModel(op.intent))
    await readyModel(shared, journal, { ...budgetOf(op, shared.options.budget), ...budget }, profile);
}
