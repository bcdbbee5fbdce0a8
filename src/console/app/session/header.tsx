import { ArrowLeft } from "lucide-preact";
import { useMemo } from "preact/hooks";
import type { Tone } from "../model/labels.js";
import { MAIN } from "../model/session-model.js";
import { laneStanding } from "../model/standing.js";
import { totalsOf } from "../model/totals.js";
import { go, hrefOf, route } from "../route.js";
import { Badge } from "../ui/badge.js";
import { Button, IconLink } from "../ui/controls.js";
import { counted } from "../ui/format.js";
import { routeTo, useSession } from "./context.js";
import { costOf } from "./details-pane.js";
import { SearchBox } from "./search-box.js";

/** The session's name and state, what went wrong in it, and its search. */
export function Header() {
  const session = useSession();
  const { model, feed, place, isLive, isDriven } = session;
  const { view, show } = route.value;
  const totals = useMemo(() => totalsOf(model, isDriven), [session]);
  const { sessionId } = feed;
  const back = { view, show: view === "inbox" ? show : undefined };
  const title = model.name ?? sessionId;
  return (
    <header class="session-header bar">
      {isLive && <IconLink icon={ArrowLeft} label={`Back to the ${view}`} to={back} />}
      <div class="titles">
        <div class="bar">
          <h1 class="one-line" dir="auto">
            {view === "inbox" ? <a href={hrefOf({ view: "sessions", sessionId })}>{title}</a> : title}
          </h1>
          {place.lane.name !== MAIN && <span class="muted one-line">/ {place.lane.title}</span>}
          <Badge {...laneStanding(place.lane, isDriven)} />
        </div>
        <div class="facts wrap muted small">
          {model.name && <span class="one-line">{sessionId}</span>}
          <span>{counted(model.entries.size, "entry", "entries")}</span>
          <span>{costOf(model, totals)}</span>
          <Counter tone="bad" one="crash" many="crashes" places={totals.crashes} />
          <Counter
            tone="bad"
            one="uncertain call"
            places={Array.from(model.calls.uncertain, ({ callId }) => ({ at: callId }))}
          />
          <Counter tone="warn" one="retry" many="retries" places={totals.retries} />
        </div>
      </div>
      <SearchBox />
    </header>
  );
}

/** A count of something that went wrong. Each press goes to the next. */
function Counter(props: { tone: Tone; one: string; many?: string; places: { at?: string; lane?: string }[] }) {
  const { tone, one, many, places } = props;
  const next = places[(places.findLastIndex(({ at }) => at === route.value.at) + 1) % places.length];
  if (!next) return null;
  return (
    <Button class={`counter ${tone}`} title="Go to the next" onClick={() => go(routeTo(next.at, next.lane))}>
      {counted(places.length, one, many)}
    </Button>
  );
}
