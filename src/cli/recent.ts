import { resolve } from "node:path";
import { readSettings } from "../agent/settings.js";
import type { Storage } from "../core/ports/index.js";
import type { Session } from "../core/session.js";
import { listSessions, type SessionsQuery } from "../pool/queries.js";
import { readSession } from "../pool/reading.js";

/** What `look` finds in each of the newest sessions that works in a directory. One that cannot be read is passed over. */
export async function* recentSessions<T>(
  storage: Storage,
  { cwd = ".", ...query }: SessionsQuery & { cwd?: string },
  look: (session: Session) => Promise<T | undefined>,
): AsyncGenerator<T> {
  const lookIfHere = async (session: Session) =>
    (await readSettings(session)).cwd === resolve(cwd) ? look(session) : undefined;
  for (const { id } of (await listSessions(storage, query)).sessions) {
    const found = await readSession(storage, id, lookIfHere).catch(() => undefined);
    if (found !== undefined) yield found;
  }
}

const SEARCHED = 1000;

/** The session that `--continue` means. */
export async function lastSession(storage: Storage, cwd: string | undefined): Promise<string> {
  for await (const id of recentSessions(storage, { cwd, limit: SEARCHED }, async (session) => session.id)) return id;
  throw new Error(
    `None of the newest ${SEARCHED} sessions worked in ${resolve(cwd ?? ".")}. \`belay sessions\` lists them.`,
  );
}
