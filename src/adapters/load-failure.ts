import { messageOf } from "../core/ports/index.js";

/** Says why an optional package did not load, and what to do. `install` is the cure if it is simply not there. */
export function loadFailure(needer: string, name: string, cause: unknown, install = `"npm install ${name}"`): string {
  const cure = /^Dynamic require of/.test(messageOf(cause))
    ? "It was bundled into an ES module, where it finds no `require`. Give the bundle one, in a banner that calls createRequire, or leave the package external."
    : `Run ${install}.`;
  return `${needer} needs the "${name}" package, which did not load. ${cure}`;
}
