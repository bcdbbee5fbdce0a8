import { storageOf } from "../../agent/places.js";
import { type Storage, textOf } from "../../core/ports/index.js";
import type { CallInfo } from "../../core/session/records.js";
import type { Session } from "../../core/session.js";
import type { LaneStatus } from "../../core/state/status.js";
import { listSessions, type SessionListing, type SessionsQuery } from "../../pool/queries.js";
import { readSession } from "../../pool/reading.js";
import { commandLine } from "../command-line.js";
import { describeCall, localTime } from "../describe.js";
import { explain } from "../errors.js";
import type { Options } from "../options.js";
import { coloursOf, note, oneLine, print, printJson, safe } from "../terminal.js";
import { brief, waitingLines } from "../transcript.js";

const PAGE = 20;
/** With a store that has no catalogue, each page costs as much as the whole list. */
const LARGE_PAGE = 10_000;
const READ_AT_ONCE = 16;

/** A session in a list, with what only its log can say. */
interface Row extends SessionListing {
  name?: string;
  /** The lanes that have an open operation. */
  open: LaneStatus[];
  uncertain: CallInfo[];
  /** Its first prompt, if it has no name. */
  title?: string;
}

/** `belay sessions`. The catalogue chooses the sessions, and only those that are listed are opened. */
export default async function sessions(options: Options & SessionsQuery & { all?: boolean }): Promise<void> {
  const { state, prefix, limit, cursor, json } = options;
  const storage = await storageOf(options.store);
  const isPaged = limit !== undefined || cursor !== undefined;
  // Keeps the store's connection from one session to the next.
  const release = storage.hold?.();
  try {
    if (options.all || (json && !isPaged)) {
      const rows = await rowsOf(storage, await everySession(storage, { state, prefix }), options);
      return json ? printJson(rows) : printRows(rows);
    }
    const page = await listSessions(storage, { state, prefix, cursor, limit: limit ?? PAGE });
    const addsOpen = page.cursor !== undefined && !isPaged && !state;
    const listed = addsOpen ? await withOlderOpen(storage, page.sessions, prefix) : page.sessions;
    const rows = await rowsOf(storage, listed, options);
    if (json) return printJson({ sessions: rows, cursor: page.cursor });
    printRows(rows);
    if (page.cursor === undefined) return;
    const given = Object.entries({ state, prefix, limit, cursor: page.cursor });
    const flags = given.flatMap(([name, value]) => (value === undefined ? [] : `--${name}=${value}`));
    note(
      `There are more. See --all, --state waiting, or the next page:\n  ${commandLine(["sessions", ...flags], undefined, options)}`,
      "dim",
    );
  } finally {
    await release?.();
  }
}

async function everySession(storage: Storage, filter: SessionsQuery): Promise<SessionListing[]> {
  const all: SessionListing[] = [];
  let cursor: string | undefined;
  do {
    const page = await listSessions(storage, { ...filter, cursor, limit: LARGE_PAGE });
    all.push(...page.sessions);
    cursor = page.cursor;
  } while (cursor !== undefined);
  return all;
}

/** A session that needs attention is not hidden by newer ones that are idle. */
async function withOlderOpen(storage: Storage, newest: SessionListing[], prefix: string | undefined) {
  const states = ["running", "waiting"] as const;
  const open = await Promise.all(states.map((state) => listSessions(storage, { state, prefix, limit: PAGE })));
  const byId = new Map([...newest, ...open.flatMap((page) => page.sessions)].map((listing) => [listing.id, listing]));
  return [...byId.values()].sort((a, b) => b.updatedAt - a.updatedAt);
}

/** One that cannot be read stops no other. */
async function rowsOf(storage: Storage, listed: SessionListing[], { json }: Options): Promise<Row[]> {
  const rows: Row[] = listed.map((listing) => ({ ...listing, open: [], uncertain: [] }));
  const unread = rows.values();
  const work = async () => {
    for (const row of unread) {
      await readSession(storage, row.id, (session) => fill(row, session, !json)).catch((error) => {
        row.error = explain(error);
      });
    }
  };
  await Promise.all(Array.from({ length: READ_AT_ONCE }, work));
  return rows;
}

async function fill(row: Row, session: Session, wantsTitle: boolean): Promise<void> {
  row.name = await session.getName();
  row.uncertain = await session.uncertainCalls();
  for (const lane of row.state === "idle" ? [] : await session.lanes({ open: true })) {
    const status = await session.status(lane);
    // A subagent's questions are its parent's.
    if (status.operation && status.operation.parentLane === undefined) row.open.push(status);
  }
  if (!wantsTitle || row.name !== undefined) return;
  const first = (await session.entries({ limit: 3 })).find((entry) => entry.type === "message");
  row.title = first && brief(textOf(first.message.content));
}

function printRows(rows: Row[]): void {
  const { dim, red, yellow } = coloursOf(process.stdout);
  const width = rows.reduce((widest, { id }) => Math.min(36, Math.max(widest, id.length)), 0);
  for (const { id, state, updatedAt, wakeAt, lastStatus, name, title = "", open, uncertain, error } of rows) {
    print(
      `${safe(id).replaceAll("\n", "\\n").padEnd(width)}  ${dim(localTime(updatedAt))}  ${oneLine(name ?? title, 60)}`,
    );
    const lines = open.flatMap(waitingLines);
    if (state !== "idle" && open.length === 0)
      lines.push(`has work queued${wakeAt ? ` for ${localTime(wakeAt, true)}` : ""}`);
    for (const line of [...lines, ...uncertain.map((call) => `uncertain: ${describeCall(call, 80)}`)])
      print(`  ${yellow(line)}`);
    if (state === "idle" && lastStatus === "failed") print(`  ${red("its last run failed")}`);
    if (error) print(`  ${red(safe(error))}`);
  }
  if (rows.length === 0) note("There are no sessions to list.");
}
