import { AgentHarness, type Model } from "../../entry/index.js";
import type { Options } from "../options.js";
import { Progress } from "../progress.js";
import { reportOutcome } from "../report.js";
import { modelOf, nameOf, resolveSettings } from "../settings.js";
import { openExisting, openStorage } from "../store.js";
import { note, printJson } from "../terminal.js";

const NO_MODEL: Model = {
  provider: "none",
  id: "none",
  generate: () => Promise.reject(new Error("There is no model.")),
};

/** `belay abort`. It is the way out when a key, a tool or a directory is gone, so it needs none of them. */
export default async function abort(options: Options): Promise<void> {
  const session = await openExisting(await openStorage(options), options.session);
  try {
    const settings = await resolveSettings(session, options);
    // A model is looked up only to cancel a deferred request.
    const { harness, suspended } = await AgentHarness.create({
      session,
      model: NO_MODEL,
      models: (ref) => modelOf(settings, nameOf(ref)),
    });
    harness.subscribe(options.json ? printJson : new Progress().listener);
    const lanes = options.lane ? [harness.lane(options.lane)] : suspended;
    const outcomes = (await Promise.all(lanes.map((lane) => lane.abort()))).filter((outcome) => outcome !== undefined);
    for (const outcome of outcomes) reportOutcome(outcome, session.id, options);
    if (outcomes.length === 0) note("There is nothing to abort.");
    await harness.close();
  } finally {
    await session.close();
  }
}
