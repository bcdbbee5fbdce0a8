import { storageOf } from "../../agent/places.js";
import { unwrap } from "../../core/ports/index.js";
import type { Options } from "../options.js";
import { note } from "../terminal.js";

/** `belay delete`. */
export default async function remove(options: Options & { session: string }): Promise<void> {
  unwrap(await (await storageOf(options.store)).delete(options.session));
  note(`Deleted session ${options.session}.`);
}
