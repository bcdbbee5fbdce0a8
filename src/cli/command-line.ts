import { basename } from "node:path";
import { isPublicUrl } from "../agent/models.js";
import type { Options } from "./options.js";

/** What the user types to run us. */
export const PROGRAM = basename(process.argv[1] ?? "") === "start.mjs" ? "npm start --" : "belay";

const quote = (word: string) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** A command to paste, with the options that a session does not keep. One that holds a secret is a variable's name. */
export function commandLine(words: readonly string[], session: string | undefined, options: Options): string {
  const each = (flag: string, values: readonly string[] = []) => values.map((value) => `${flag} ${quote(value)}`);
  const { store = "", baseUrl } = options;
  const storeFlag = /:\/\/[^/]*:.+@|password=/i.test(store) ? ['--store "$STORE_URL"'] : each("--store", [store]);
  return [
    PROGRAM,
    ...words.map(quote),
    ...each("--session", session === undefined ? [] : [session]),
    ...(store && store !== process.env.BELAY_STORE ? storeFlag : []),
    ...(baseUrl && !isPublicUrl(baseUrl) ? ['--base-url "$BASE_URL"'] : []),
    ...each("--extension", options.extension),
    ...(options.extensions === false ? ["--no-extensions"] : []),
    ...(options.sandbox === false ? ["--no-sandbox"] : []),
    ...each("--without", options.without),
    ...each("--mcp", options.mcp),
    ...each("--env", options.env),
  ].join(" ");
}
