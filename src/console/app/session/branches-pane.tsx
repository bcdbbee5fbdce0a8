import { GitBranch, GitCommitVertical, Tag } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { laneStanding } from "../model/standing.js";
import { type LaneLine, laneLinesOf, type Stretch, stretchesOf } from "../model/tree.js";
import { brief, entryWords, plain } from "../model/words.js";
import { hrefOf } from "../route.js";
import { Badge } from "../ui/badge.js";
import { counted } from "../ui/format.js";
import { VirtualList } from "../ui/virtual-list.js";
import { routeTo, routeToLane, useSession } from "./context.js";

type Item = LaneLine | Stretch | { type: "heading"; text: string };

const DEEPEST_INDENT = 6;
const heading = (text: string): Item => ({ type: "heading", text });
const keyOf = (item: Item) =>
  `${item.type} ${item.type === "lane" ? item.lane.name : item.type === "stretch" ? item.last.id : item.text}`;
const indent = (depth: number) => ({ "--depth": Math.min(depth, DEEPEST_INDENT) });

/** The session's lanes, and its tree of entries. */
export function BranchesPane() {
  const session = useSession();
  const { model, place } = session;
  const items = useMemo(
    () => [heading("Lanes"), ...laneLinesOf(model), heading("Branches"), ...stretchesOf(model)],
    [session],
  );
  const shown = useMemo(() => new Set(place.branch), [session]);
  return (
    <VirtualList label="Lanes and branches" items={items} keyOf={keyOf} rowHeight={52}>
      {(item) => {
        if (item.type === "heading") return <h3 class="list-heading">{item.text}</h3>;
        return item.type === "lane" ? (
          <LaneItem {...item} />
        ) : (
          <StretchItem stretch={item} isShown={shown.has(item.last)} />
        );
      }}
    </VirtualList>
  );
}

function LaneItem({ lane, depth }: LaneLine) {
  const { place, isDriven } = useSession();
  const { call, name, title } = lane;
  return (
    <a
      class="tree-item lane"
      href={hrefOf(routeToLane(name))}
      style={indent(depth)}
      aria-current={lane === place.lane ? "true" : undefined}
      tabIndex={-1}
      data-opens
    >
      <span class="line">
        <b class="one-line">{title}</b>
        <Badge {...laneStanding(lane, isDriven)} />
      </span>
      {call && (
        <span class="one-line muted small" dir="auto">
          {call.isBackground ? "Background" : "Subagent"} · {brief(plain(call.args.task ?? call.args))}
        </span>
      )}
    </a>
  );
}

function StretchItem({
  stretch: { lead, last, length, depth, lanes },
  isShown,
}: {
  stretch: Stretch;
  isShown: boolean;
}) {
  const label = useSession().model.labels.get(last.id);
  return (
    <a
      class="tree-item stretch"
      href={hrefOf(routeTo(last.id))}
      style={indent(depth)}
      aria-current={isShown ? "true" : undefined}
      tabIndex={-1}
      data-opens
    >
      <span class="line start">
        {depth > 0 ? <GitBranch /> : <GitCommitVertical />}
        <span class="one-line" dir="auto">
          {brief(entryWords(lead)).trim() || "Tool calls"}
        </span>
      </span>
      <span class="line start muted small">
        {counted(length, "entry", "entries")}
        {label && (
          <span class="badge active">
            <Tag /> <span class="one-line">{label}</span>
          </span>
        )}
        {lanes.length > 0 && (
          <span class="badge neutral">
            <span class="one-line">{brief(lanes.join(", "))}</span>
          </span>
        )}
      </span>
    </a>
  );
}
