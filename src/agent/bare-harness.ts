import { AgentHarness } from "../core/harness.js";
import type { Model } from "../core/ports/index.js";
import type { Session } from "../core/session.js";
import { type ModelChoice, NamedModels } from "./models.js";
import { readSettings } from "./settings.js";

const NO_MODEL: Model = {
  provider: "none",
  id: "none",
  generate: () => Promise.reject(new Error("There is no model.")),
};

/**
 * A harness that needs no key, tool, extension or directory. It can deny, abort, settle and queue input, and refuses
 * all else with `missing`.
 */
export async function bareHarness(session: Session, missing: string, choice: Partial<ModelChoice> = {}) {
  const stored = await readSettings(session);
  const { model = stored.model } = choice;
  // A model is looked up only to cancel a deferred request.
  const models = new NamedModels(stored, model ? [{ ...choice, model }] : []).find;
  return AgentHarness.create({ session, model: NO_MODEL, models, missing });
}
