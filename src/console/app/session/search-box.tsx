import { ChevronDown, ChevronUp, Search } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { search } from "../model/search.js";
import { go, route } from "../route.js";
import { count } from "../ui/format.js";
import { changed, routeTo, useSession } from "./context.js";

/** Searches every lane and branch. The browser's own search sees only the rows that are drawn. */
export function SearchBox() {
  const { model } = useSession();
  const { q = "", at = "" } = route.value;
  const hits = useMemo(() => (q ? search(model, q) : []), [model, model.after, q]);
  const current = hits.indexOf(at);
  const step = (by: 1 | -1) => {
    const hit = hits.at(current < 0 ? Math.min(by, 0) : (current + by) % hits.length);
    if (hit) go(routeTo(hit), { replace: true });
  };
  return (
    <div class="search">
      <Search />
      <input
        type="search"
        aria-label="Search the session"
        placeholder="Search"
        value={q}
        onInput={({ currentTarget }) => go(changed({ q: currentTarget.value }), { replace: true })}
        onKeyDown={({ key, shiftKey }) => key === "Enter" && step(shiftKey ? -1 : 1)}
      />
      {q && (
        <>
          <output>
            {hits.length === 0 ? "No match" : `${current < 0 ? "–" : count(current + 1)}/${count(hits.length)}`}
          </output>
          <button type="button" class="icon" aria-label="Previous match" onClick={() => step(-1)}>
            <ChevronUp />
          </button>
          <button type="button" class="icon" aria-label="Next match" onClick={() => step(1)}>
            <ChevronDown />
          </button>
        </>
      )}
    </div>
  );
}
