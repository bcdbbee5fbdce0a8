import { createRequire } from "node:module";

/** Finds a package at run time, from this file or the bundle that holds it. A CommonJS bundle has no `import.meta.url`. */
export const requireBeside = () => createRequire(import.meta.url ?? __filename);
