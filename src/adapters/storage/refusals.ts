import { SessionError } from "../../core/ports/index.js";

// JSON leaves DEL and the C1 controls as they are, and a terminal would act on them.
const named = (id: string) =>
  `Session ${JSON.stringify(id.length > 200 ? `${id.slice(0, 200)}…` : id).replace(/\p{Cc}/gu, "\ufffd")}`;

/** The errors that every store has in common, worded once. */
export const refusals = {
  locked: (id: string) =>
    new SessionError("session_locked", `${named(id)} is open in another writer. Close that one, or open it read-only.`),
  fenced: (id: string, why: string) =>
    new SessionError("session_fenced", `${named(id)} refused a write: ${why}. Open it again to go on.`),
  notFound: (id: string, store: string) =>
    new SessionError("session_not_found", `${named(id)} is not in ${store}. Check the id and the store.`),
  closed: (id: string) => new SessionError("session_closed", `${named(id)} is closed. Open it again to use it.`),
  readOnly: (id: string) =>
    new SessionError("session_read_only", `${named(id)} was opened read-only. Open it as a writer to change it.`),
  corrupt: (id: string, problem: string) =>
    new SessionError("session_corrupt", `${named(id)} is damaged: ${problem}. Restore it from a backup, or delete it.`),
  oldWriter: (place: string) =>
    new SessionError(
      "session_locked",
      `${place} is in format 1, and an older Belay is writing to it. Stop that one, and this one will upgrade the store.`,
    ),
  notAStore: (place: string, why: string) =>
    new SessionError("not_a_store", `${place} is not a Belay store: ${why}. It is unchanged. Choose another location.`),
  newerFormat: (place: string, found: number, known: number) =>
    new SessionError(
      "unsupported_format",
      `${place} is in format ${found}, and this version of Belay reads format ${known}. Upgrade belay-harness.`,
    ),
};
