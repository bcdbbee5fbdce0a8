import { type SessionInfo, type Storage, unwrap } from "../core/ports/index.js";
import type { CallInfo } from "../core/session/records.js";
import { Session } from "../core/session.js";
import type { LaneStatus } from "../core/state/status.js";
import { explain } from "./errors.js";

/** A session in a list. */
export interface SessionSummary extends SessionInfo {
  name?: string;
  /** The lanes that have an open operation. */
  open: LaneStatus[];
  uncertain: CallInfo[];
  /** Why it could not be read. */
  error?: string;
}

const AT_ONCE = 16;

/** The store's sessions, newest first, each with what it waits for. One that cannot be read stops no other. */
export async function surveySessions(storage: Storage, limit?: number): Promise<SessionSummary[]> {
  const listed = unwrap(await storage.list()).sort((a, b) => b.updatedAt - a.updatedAt);
  const summaries: SessionSummary[] = listed.slice(0, limit).map((info) => ({ ...info, open: [], uncertain: [] }));
  const waiting = summaries.values();
  const work = async () => {
    for (const summary of waiting) await read(storage, summary).catch((error) => (summary.error = explain(error)));
  };
  // One stays open throughout, so that the store keeps its connection.
  const anchor = listed[0] && (await storage.open(listed[0].id, { readOnly: true }));
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  if (anchor?.ok) await anchor.value.close();
  return summaries;
}

async function read(storage: Storage, summary: SessionSummary): Promise<void> {
  const session = await Session.open(storage, summary.id, { readOnly: true });
  try {
    summary.name = await session.getName();
    summary.uncertain = await session.uncertainCalls();
    for (const lane of await session.lanes({ open: true })) {
      const status = await session.status(lane);
      // A subagent's questions are its parent's.
      if (status.operation && status.operation.parentLane === undefined) summary.open.push(status);
    }
  } finally {
    await session.close();
  }
}
