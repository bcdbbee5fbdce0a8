import { ChevronDown, ChevronUp, Search } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { search } from "../model/search.js";
import { go, route } from "../route.js";
import { IconButton, TextInput } from "../ui/controls.js";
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
      <TextInput
        type="search"
        aria-label="Search the session"
        placeholder="Search"
        value={q}
        onText={(q) => go(changed({ q }), { replace: true })}
        onKeyDown={({ key, shiftKey }) => key === "Enter" && step(shiftKey ? -1 : 1)}
      />
      {q && (
        <>
          <output>
            {hits.length === 0 ? "No match" : `${current < 0 ? "–" : count(current + 1)}/${count(hits.length)}`}
          </output>
          <IconButton icon={ChevronUp} label="Previous match" onClick={() => step(-1)} />
          <IconButton icon={ChevronDown} label="Next match" onClick={() => step(1)} />
        </>
      )}
    </div>
  );
}
