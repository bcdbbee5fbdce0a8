import { storageOf } from "../../agent/places.js";
import { type Storage, textOf } from "../../core/ports/index.js";
import { Session } from "../../core/session.js";
import { counted, describeCall } from "../describe.js";
import type { Options } from "../options.js";
import { surveySessions } from "../survey.js";
import { coloursOf, note, oneLine, print, printJson, safe } from "../terminal.js";
import { brief, waitingLines } from "../transcript.js";

const NEWEST = 20;

/** `belay sessions`. */
export default async function sessions(options: Options & { all?: boolean }): Promise<void> {
  const storage = await storageOf(options.store);
  const all = await surveySessions(storage);
  if (options.json) return printJson(all);

  const { dim, red, yellow } = coloursOf(process.stdout);
  const shown = all.filter(({ open, error }, index) => options.all || index < NEWEST || open.length > 0 || error);
  const width = shown.reduce((widest, { id }) => Math.min(36, Math.max(widest, id.length)), 0);
  for (const { id, updatedAt, name, open, uncertain, error } of shown) {
    const title = name ?? (await firstPrompt(storage, id).catch(() => ""));
    print(`${safe(id).replaceAll("\n", "\\n").padEnd(width)}  ${dim(localTime(updatedAt))}  ${oneLine(title, 60)}`);
    for (const line of open.flatMap(waitingLines)) print(`  ${yellow(line)}`);
    for (const call of uncertain) print(`  ${yellow(`uncertain: ${describeCall(call, 80)}`)}`);
    if (error) print(`  ${red(safe(error))}`);
  }
  if (all.length === 0) note("There are no sessions yet.");
  if (shown.length < all.length) note(`${counted(all.length - shown.length, "older idle session")}: see --all.`, "dim");
}

function localTime(time: number): string {
  const shifted = new Date(time - new Date(time).getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 16).replace("T", " ");
}

async function firstPrompt(storage: Storage, id: string): Promise<string> {
  const session = await Session.open(storage, id, { readOnly: true });
  const entries = await session.entries({ limit: 3 }).finally(() => session.close());
  const first = entries.find((entry) => entry.type === "message");
  return first ? brief(textOf(first.message.content)) : "";
}
