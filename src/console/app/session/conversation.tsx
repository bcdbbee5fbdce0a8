import { MessageSquareDashed } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { type Row, rowKeyOf, rowsOf } from "../model/rows.js";
import { patternOf } from "../model/search.js";
import { route } from "../route.js";
import { dayOf } from "../ui/format.js";
import { Empty } from "../ui/states.js";
import { Highlight } from "../ui/text.js";
import { VirtualList } from "../ui/virtual-list.js";
import { CallCard } from "./call-card.js";
import { useSession } from "./context.js";
import { EntryRow } from "./entry-row.js";
import { CompactionRow, IncidentRow } from "./notice-rows.js";
import { Tail } from "./tail.js";

/** One branch from its first entry to the reply in flight. */
export function Conversation() {
  const session = useSession();
  const { model, place } = session;
  const { at, q } = route.value;
  const rows = useMemo(() => rowsOf(model, place), [session]);
  const current = at && rowKeyOf(model, at);
  const target = useMemo(
    () => (current ? { index: rows.findIndex(({ key }) => key === current) } : undefined),
    [current],
  );
  const pattern = useMemo(() => (q ? patternOf(q) : undefined), [q]);
  // Rows come and go as the list scrolls, so which calls are unfolded is kept here.
  const [unfolded, setUnfolded] = useState(new Map<string, boolean>());

  function draw(row: Row) {
    switch (row.type) {
      case "day":
        return <p class="day bar muted small">{dayOf(row.timestamp)}</p>;
      case "entry":
        return <EntryRow entry={row.entry} />;
      case "compaction":
        return <CompactionRow {...row} />;
      case "incident":
        return <IncidentRow activity={row.activity} />;
      case "tail":
        return <Tail />;
      case "call": {
        const setOpen = (open: boolean) => setUnfolded(new Map(unfolded).set(row.key, open));
        return <CallCard call={row.call} isOpen={unfolded.get(row.key) ?? row.key === current} setOpen={setOpen} />;
      }
    }
  }

  if (rows.length === 1 && !place.lane.status.operation && model.queued.length === 0) {
    return <Empty icon={MessageSquareDashed} title="No messages yet" />;
  }
  return (
    <Highlight value={pattern}>
      <VirtualList label="Conversation" items={rows} keyOf={keyOf} rowHeight={72} target={target} followsEnd>
        {(row) => (
          <div
            class={`row ${row.type}-row${row.isReplaced ? " replaced" : ""}`}
            aria-current={row.key === current ? "true" : undefined}
          >
            {draw(row)}
          </div>
        )}
      </VirtualList>
    </Highlight>
  );
}

const keyOf = (row: Row) => row.key;
