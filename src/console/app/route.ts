import { signal } from "@preact/signals";

/** A view, as its link spells it: `#/sessions/ID?lane=…`. All that is in the fragment, so any mount path works. */
export interface Route {
  view: "inbox" | "sessions" | "new";
  sessionId?: string;
  lane?: string;
  /** The entry or the call to show. */
  at?: string;
  /** The call whose decision is open. */
  call?: string;
  tab?: string;
  /** A state of the sessions, or a part of the inbox. */
  show?: string;
  /** Of the timeline. */
  filter?: string;
  /** The text that is searched for. */
  q?: string;
}

const PARAMETERS = ["lane", "at", "call", "tab", "show", "filter", "q"] as const;

export const route = signal(parse(location.hash));
addEventListener("hashchange", () => {
  route.value = parse(location.hash);
});

export function hrefOf(to: Route): string {
  const query = new URLSearchParams(PARAMETERS.flatMap((name) => (to[name] ? [[name, to[name]]] : [])));
  const id = to.sessionId === undefined ? "" : `/${encodeURIComponent(to.sessionId.toWellFormed())}`;
  return `#/${to.view}${id}${query.size > 0 ? `?${query}` : ""}`;
}

/** Goes to a view. With `replace`, the back button skips the one that is left. */
export function go(to: Route, { replace = false } = {}): void {
  history[replace ? "replaceState" : "pushState"](null, "", hrefOf(to));
  route.value = to;
}

function parse(hash: string): Route {
  const [, view, id, query] = /^#\/(\w*)(?:\/([^?]+))?\/?(?:\?(.*))?$/s.exec(hash) ?? [];
  const given = new URLSearchParams(query);
  return {
    view: view === "inbox" || view === "new" ? view : "sessions",
    // Unlike decodeURIComponent, this does not throw on a link that was typed with a bare percent sign.
    sessionId: id && (new URLSearchParams(`id=${id.replace(/[+&]/g, encodeURIComponent)}`).get("id") ?? id),
    ...Object.fromEntries(PARAMETERS.map((name) => [name, given.get(name) ?? undefined])),
  };
}
