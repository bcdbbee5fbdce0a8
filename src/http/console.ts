import type { SessionDecision } from "../console/decisions.js";
import { latestDecisions, readLog } from "../console/log.js";
import { consoleResponse, readableRefusal } from "../console/page.js";
import { requireConsent } from "./authorize.js";
import { type Call, type Routes, wholeNumber } from "./call.js";
import { errorResponse, HttpError } from "./errors.js";

const RECENT_SESSIONS = 50;

/** The console, and what only it reads. */
export const CONSOLE_ROUTES: Routes = {
  async "GET /"(call) {
    try {
      await call.authorize({ action: "list" });
    } catch (thrown) {
      if (!(thrown instanceof HttpError && thrown.code === "forbidden")) throw thrown;
      return readableRefusal(call.request, errorResponse(thrown));
    }
    return consoleResponse(call.site.console);
  },
  async "GET /sessions/:id/log"(call) {
    const after = wholeNumber("after", call.query(["after"]).after) ?? 0;
    await call.authorize({ action: "read" });
    return call.read((session) => readLog(session, after, call.connection.backend.mailbox));
  },
  "GET /decisions": recentDecisions,
};

/** Who decided what lately, newest first, in those of the sessions last written that the caller may read. */
async function recentDecisions(call: Call): Promise<{ items: SessionDecision[] }> {
  call.query([]);
  const { prefix } = await call.authorize({ action: "list" });
  const { sessions } = await call.pool.sessions({ prefix, limit: RECENT_SESSIONS });
  const items: SessionDecision[] = [];
  for (const { id: sessionId, error } of sessions) {
    if (error !== undefined) continue;
    const decisions = await call.connection.read(sessionId, latestDecisions).catch(skip("session_corrupt"));
    if (!decisions?.length) continue;
    const grant = requireConsent(call.site.authorize, call.request, { action: "read", sessionId });
    if (await grant.catch(skip("forbidden"))) items.push(...decisions.map((decision) => ({ ...decision, sessionId })));
  }
  return { items: items.sort((a, b) => b.at - a.at) };
}

const skip = (code: string) => (error: { code?: string }) => (error.code === code ? undefined : Promise.reject(error));
