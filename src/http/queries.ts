import type { SessionsQuery } from "../pool/queries.js";

import { type Call, isOn, type Routes, wholeNumber } from "./call.js";
import { HttpError, jsonResponse } from "./errors.js";
import { sessionEvents } from "./events.js";
import { servedOutcome } from "./without-context.js";

const PAGE = ["prefix", "limit", "cursor"] as const;

/** The routes that read, and deletion. */
export const QUERY_ROUTES: Routes = {
  async "GET /sessions"(call) {
    const { state, ...given } = call.query([...PAGE, "state"]);
    const page = await allowedPage(call, given);
    return page ? call.pool.sessions({ ...page, state: state as SessionsQuery["state"] }) : { sessions: [] };
  },
  async "GET /pending"(call) {
    const page = await allowedPage(call, call.query(PAGE));
    return page ? call.pool.pending(page) : { items: [] };
  },
  "GET /sessions/:id/runs/:runId": runOutcome,
  async "GET /sessions/:id/events"(call) {
    const { messages = "true" } = call.query(["messages"]);
    await call.authorize({ action: "read" });
    return sessionEvents(call, isOn(messages));
  },
  async "DELETE /sessions/:id"(call) {
    call.query([]);
    await call.authorize({ action: "delete" });
    if (!(await call.pool.delete(call.sessionId))) throw call.notFound();
    return new Response(null, { status: 204 });
  },
};

/** The page that was asked for, within the prefix that `authorize` allows. Undefined if the two have nothing in common. */
async function allowedPage(call: Call, given: Partial<Record<(typeof PAGE)[number], string>>) {
  const { prefix: allowed = "" } = await call.authorize({ action: "list" });
  const { prefix: asked = "", cursor } = given;
  const prefix = asked.startsWith(allowed) ? asked : allowed;
  return prefix.startsWith(asked) ? { prefix, cursor, limit: wholeNumber("limit", given.limit) } : undefined;
}

async function runOutcome(call: Call): Promise<unknown> {
  const { wait, lane: name } = call.query(["wait", "lane"]);
  const lane = call.pool.lane(call.sessionId, name);
  const runId = call.path.runId as string;
  await call.authorize({ action: "read", lane: lane.name });
  const found = await call.findRun(lane.name, runId);
  if (!found) throw new HttpError("run_not_found", `The lane has no run ${JSON.stringify(runId)}.`);
  if (found !== "open") return servedOutcome(found);
  if (isOn(wait)) return servedOutcome(await lane.run(runId).wait({ signal: call.request.signal }));
  return jsonResponse({ status: "running", runId }, 202);
}
