import { storageOf } from "../../agent/places.js";
import { inBatches } from "../../agent/resources/files.js";
import { type Storage, textOf } from "../../core/ports/index.js";
import type { CallInfo } from "../../core/session/records.js";
import { detailsOf, NAME_CHARACTERS } from "../../core/session/summary.js";
import type { Session } from "../../core/session.js";
import type { LaneStatus } from "../../core/state/status.js";
import { allSessions } from "../../pool/catalogue.js";
import { listingOf, listSessions, type SessionListing, type SessionsQuery } from "../../pool/queries.js";
import { readSession } from "../../pool/reading.js";
import { commandLine } from "../command-line.js";
import { describeCall, localTime } from "../describe.js";
import { explain } from "../errors.js";
import type { Options } from "../options.js";
import { coloursOf, note, oneLine, print, printJson, safe } from "../terminal.js";
import { brief, waitingLines } from "../transcript.js";

const PAGE = 20;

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
      const rows = await everyRow(storage, { state, prefix }, options);
      return json ? printJson(rows) : printRows(rows);
    }
    const page = await listSessions(storage, { state, prefix, cursor, limit: limit ?? PAGE });
    const addsOpen = page.cursor !== undefined && !isPaged && !state;
    const listed = addsOpen ? await withOlderOpen(storage, page.sessions, prefix) : page.sessions;
    const rows = await inBatches(listed, (listing) => readRow(storage, listing, options));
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

/** The catalogue has all that JSON says of an idle session, unless it has an uncertain call or a very long name. */
async function everyRow(storage: Storage, filter: SessionsQuery, options: Options): Promise<Row[]> {
  const all = [];
  for await (const listed of allSessions(storage, filter)) all.push(listed);
  return inBatches(all, async (listed) => {
    const { name, hasUncertain } = detailsOf(listed.summary);
    const listing = listingOf(listed);
    const isWhole = options.json && listing.state === "idle" && !hasUncertain && name?.length !== NAME_CHARACTERS;
    return isWhole ? { ...listing, open: [], uncertain: [], name } : readRow(storage, listing, options);
  });
}

/** A session that needs attention is not hidden by newer ones that are idle. */
async function withOlderOpen(storage: Storage, newest: SessionListing[], prefix: string | undefined) {
  const states = ["running", "waiting"] as const;
  const open = await Promise.all(states.map((state) => listSessions(storage, { state, prefix, limit: PAGE })));
  const byId = new Map([...newest, ...open.flatMap((page) => page.sessions)].map((listing) => [listing.id, listing]));
  return [...byId.values()].sort((a, b) => b.updatedAt - a.updatedAt);
}

/** One that cannot be read stops no other. */
async function readRow(storage: Storage, listing: SessionListing, { json }: Options): Promise<Row> {
  const row: Row = { ...listing, open: [], uncertain: [] };
  await readSession(storage, row.id, (session) => fill(row, session, !json)).catch((error) => {
    row.error = explain(error);
  });
  return row;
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
