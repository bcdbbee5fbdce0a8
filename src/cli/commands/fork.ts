import type { Options } from "../options.js";
import { readSession } from "../store.js";
import { print, safe } from "../terminal.js";

/** `belay fork`. */
export default function fork(options: Options & { at?: string }, id?: string): Promise<void> {
  return readSession(options, async (session) => {
    const copy = await session.fork({ id, entryId: options.at });
    await copy.close();
    print(safe(copy.id));
  });
}
