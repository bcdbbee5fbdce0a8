import { unwrap } from "../../entry/index.js";
import type { Options } from "../options.js";
import { openStorage } from "../store.js";
import { note } from "../terminal.js";

/** `belay delete`. */
export default async function remove(options: Options & { session: string }): Promise<void> {
  unwrap(await (await openStorage(options)).delete(options.session));
  note(`Deleted session ${options.session}.`);
}
