import { createReadStream } from "node:fs";
import { storageOf } from "../../agent/places.js";
import { Session } from "../../core/session.js";
import { explain, UsageError } from "../errors.js";
import { openSource } from "../import/source.js";
import type { Options } from "../options.js";
import { note, print, safe } from "../terminal.js";

/** `belay import`. */
export default async function importSession(options: Options, given: string | undefined): Promise<void> {
  const file = given === "-" ? undefined : given;
  if (given === undefined && process.stdin.isTTY) throw new UsageError("Name a file to import, or pipe one in.");
  const storage = await storageOf(options.store);
  try {
    const input = file === undefined ? process.stdin : createReadStream(file);
    const { id, pieces } = await openSource(input, file, (warning) => note(warning, "yellow"));
    const session = await Session.import(storage, options.session ?? id, pieces);
    await session.close();
    print(safe(session.id));
  } catch (cause) {
    const advice = (cause as { code?: string }).code === "session_exists" ? " Give it with --session." : "";
    throw new Error(`Nothing was imported from ${file ?? "stdin"}. ${explain(cause)}${advice}`, { cause });
  }
}
