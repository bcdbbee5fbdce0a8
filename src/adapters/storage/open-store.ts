import { AgentHarnessError, type Storage } from "../../core/ports/index.js";
import { isPostgresUrl } from "./postgres/url.js";

const FORMS = 'Use "sqlite:FILE", "jsonl:DIR", "postgres://…" or "memory".';

/** The store that a text names: "sqlite:FILE", "jsonl:DIR", "postgres://…" or "memory". Loads only that adapter. */
export async function openStore(spec: string): Promise<Storage> {
  const [, scheme = "", place = ""] = /^([a-z]+):(.*)$/is.exec(spec) ?? [];
  const kind = scheme.toLowerCase();
  if (spec.toLowerCase() === "memory") return (await import("./memory.js")).memoryStorage();
  if (kind === "sqlite") return (await import("./sqlite/storage.js")).sqliteStorage(await pathOf(kind, place));
  if (kind === "jsonl") return (await import("./jsonl/storage.js")).jsonlStorage(await pathOf(kind, place));
  if (isPostgresUrl(spec)) return (await import("./postgres/storage.js")).postgresStorage(spec);
  // Only a plain path is repeated: anything else may be a mistyped URL with a password in it.
  const given = /^[\w./\\~-]+$/.test(spec) ? `"${spec}"` : "That";
  throw new AgentHarnessError("invalid_argument", `${given} does not name a store. ${FORMS}`);
}

async function pathOf(kind: string, place: string): Promise<string> {
  // Other libraries read "sqlite://a.db" and "sqlite:///a.db" in different ways, so neither is guessed at.
  if (place.trim() === "" || place.startsWith("//")) {
    throw new AgentHarnessError("invalid_argument", `"${kind}:" needs a path right after it, with no "//". ${FORMS}`);
  }
  // A shell does not expand "~" after a colon.
  return /^~[/\\]/.test(place) ? (await import("node:os")).homedir() + place.slice(1) : place;
}
