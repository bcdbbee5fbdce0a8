import type { Session } from "../../core/session.js";
import { outlookOf } from "./outlook.js";
import type { Piece } from "./report.js";
import { timelineOf } from "./timeline.js";

const PIECE_SIZE = 500;

function* slices<T>(items: T[]): Generator<T[]> {
  for (let from = 0; from < items.length; from += PIECE_SIZE) yield items.slice(from, from + PIECE_SIZE);
}

/** Reads all that the page shows, a lane at a time. */
export async function* readReport(session: Session): AsyncGenerator<Piece> {
  yield { type: "session", id: session.id, name: await session.getName(), madeAt: Date.now() };
  const labels = new Map(Object.entries(await session.getLabels()));
  // Beside a live writer, whatever points to an entry must be read before the entries are.
  const statuses = [];
  for (const lane of await session.lanes()) statuses.push(await session.status(lane));

  for (const status of statuses) {
    const { lane, leafId } = status;
    const records = await session.records({ lane });
    const entries = await session.entries({ lane });
    const intent = records.find((record) => record.type === "operation_started")?.intent;
    const parent = intent?.kind === "run" ? intent.parentLane : intent?.kind === "call" ? intent.ownerLane : undefined;
    yield { type: "lane", lane: { name: lane, parent, leafId, outlook: outlookOf(status) } };
    for (const slice of slices(entries)) {
      yield { type: "entries", entries: slice.map((entry) => ({ ...entry, lane, label: labels.get(entry.id) })) };
    }
    for (const activities of slices(timelineOf(lane, records, entries))) yield { type: "activities", activities };
  }
}
