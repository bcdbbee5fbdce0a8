import { createRequire } from "node:module";
import { messageOf } from "../../../core/ports/index.js";

/** Finds a package at run time, from this file or the bundle that holds it. A CommonJS bundle has no `import.meta.url`. */
export const requireBeside = () => createRequire(import.meta.url ?? __filename);

/** Why a package did not load, on one line and without the list of places where it was sought. */
export const whyNotLoaded = (cause: unknown) =>
  messageOf(cause)
    .replace(/\s*(Require stack|Tried):.*/s, "")
    .replaceAll(/\s+/g, " ")
    .replace(/\.$/, "");
