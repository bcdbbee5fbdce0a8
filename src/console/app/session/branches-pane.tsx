import { GitBranch, GitCommitVertical } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { laneStanding } from "../model/standing.js";
import { type LaneLine, laneLinesOf, type Stretch, stretchesOf } from "../model/tree.js";
import { brief, entryWords, plain } from "../model/words.js";
import { Badge } from "../ui/badge.js";
import { RowLink } from "../ui/controls.js";
import { counted } from "../ui/format.js";
import { VirtualList } from "../ui/virtual-list.js";
import { routeTo, routeToLane, useSession } from "./context.js";
import { Label } from "./entry-row.js";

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
        if (item.type === "lane") return <LaneItem {...item} />;
        return <StretchItem {...item} isShown={shown.has(item.last)} />;
      }}
    </VirtualList>
  );
}

function LaneItem({ lane, depth }: LaneLine) {
  const { place, isDriven } = useSession();
  const { call, name, title } = lane;
  return (
    <RowLink class="tree-item lane" to={routeToLane(name)} style={indent(depth)} isCurrent={lane === place.lane}>
      <span class="line">
        <b class="one-line">{title}</b>
        <Badge {...laneStanding(lane, isDriven)} />
      </span>
      {call && (
        <span class="one-line muted small" dir="auto">
          {call.isBackground ? "Background" : "Subagent"} · {brief(plain(call.args.task ?? call.args))}
        </span>
      )}
    </RowLink>
  );
}

function StretchItem({ lead, last, length, depth, lanes, isShown }: Stretch & { isShown: boolean }) {
  return (
    <RowLink class="tree-item stretch" to={routeTo(last.id)} style={indent(depth)} isCurrent={isShown}>
      <span class="bar">
        {depth > 0 ? <GitBranch /> : <GitCommitVertical />}
        <span class="one-line" dir="auto">
          {brief(entryWords(lead)).trim() || "Tool calls"}
        </span>
      </span>
      <span class="bar muted small">
        {counted(length, "entry", "entries")}
        <Label entryId={last.id} />
        {lanes.length > 0 && (
          <span class="badge neutral">
            <span class="one-line">{brief(lanes.join(", "))}</span>
          </span>
        )}
      </span>
    </RowLink>
  );
}
