import { Activity as Pulse, UserCheck, Zap } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { durationOf, FILTERS, type Filter, type Line, linesOf } from "../model/waterfall.js";
import { brief } from "../model/words.js";
import { hrefOf, route } from "../route.js";
import { Sign } from "../ui/badge.js";
import { RowLink } from "../ui/controls.js";
import { duration, fullTime, shortTime } from "../ui/format.js";
import { Empty } from "../ui/states.js";
import { Tabs } from "../ui/tabs.js";
import { VirtualList } from "../ui/virtual-list.js";
import { changed, routeTo, useSession } from "./context.js";

const NAMES: Record<Filter, string> = { all: "In order", problems: "Problems", slowest: "Slowest" };
const DEEPEST_INDENT = 5;

/** The lane's runs, model attempts, tools, waits and crashes, with how long each took. */
export function TimelinePane() {
  const session = useSession();
  const { model, place } = session;
  const { at, filter: chosen } = route.value;
  const filter = FILTERS.find((name) => name === chosen) ?? "all";
  const lines = useMemo(() => linesOf(model, place.lane, filter), [session, filter]);
  const target = useMemo(
    () => (at ? { index: lines.findIndex(({ activity }) => activity.at === at) } : undefined),
    [at, filter],
  );
  const tabs = FILTERS.map((name) => ({
    name: NAMES[name],
    href: hrefOf(changed({ filter: name })),
    isCurrent: name === filter,
  }));
  return (
    <>
      <div class="pane-tools">
        <Tabs label="Filter" class="segments" tabs={tabs} />
      </div>
      {lines.length === 0 ? (
        <Empty icon={Pulse} title={filter === "problems" ? "Nothing went wrong" : "No run is recorded"}>
          {filter !== "problems" && place.branch.length > 0 && (
            <p>A fork or an import has the conversation, but not its runs.</p>
          )}
        </Empty>
      ) : (
        <VirtualList
          key={filter}
          label="Timeline"
          items={lines}
          keyOf={keyOf}
          rowHeight={30}
          target={target}
          followsEnd={filter === "all"}
        >
          {(line) => <TimelineLine {...line} isCurrent={at !== undefined && line.activity.at === at} />}
        </VirtualList>
      )}
    </>
  );
}

const keyOf = ({ activity }: Line) => `${activity.seq} ${activity.kind}`;

function TimelineLine({ activity, title, tone, tag, depth, bar, isCurrent }: Line & { isCurrent: boolean }) {
  const { kind, mark, start, end, at, lane } = activity;
  const detail = brief(activity.detail ?? "");
  const isCutOff = activity.tone === "bad" || tag || tone === "good";
  const took = end !== undefined ? duration(durationOf(activity)) : isCutOff ? "cut off" : "open";
  return (
    <RowLink
      class={`activity bar ${kind} ${tone}`}
      to={routeTo(at, lane)}
      title={`${fullTime(start)}\n${title} ${detail}`}
      isCurrent={isCurrent && kind !== "run"}
      style={{ "--depth": Math.min(depth, DEEPEST_INDENT) }}
    >
      <Sign tone={tone} icon={mark === "crash" ? Zap : kind === "decision" ? UserCheck : undefined} />
      <span class="what one-line">
        <b>{title}</b> {(tag || mark === "retry") && <i>{tag ?? "retry"}</i>} <bdi>{detail}</bdi>
      </span>
      {bar && (
        <span class="track">
          <span style={{ left: `${bar.from * 100}%`, width: `${(bar.to - bar.from) * 100}%` }} />
        </span>
      )}
      {kind === "run" && <span class="when">{shortTime(start)}</span>}
      {(kind === "model" || kind === "tool" || kind === "gap") && <span class="took">{took}</span>}
    </RowLink>
  );
}
