import { AgentHarness } from "../core/harness.js";
import type { Session } from "../core/session.js";

const model = { provider: "none", id: "none", generate: () => Promise.reject(new Error("There is no model.")) };

/** A harness that can deny, abort, settle and queue input, and refuses all else with `missing`. */
export const bareHarness = (session: Session, missing: string) => AgentHarness.create({ session, model, missing });
