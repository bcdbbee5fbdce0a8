import { CircleAlert, FoldVertical, Settings2, Zap } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import type { Entry } from "../../../core/session/entries.js";
import type { Row } from "../model/rows.js";
import type { Activity } from "../model/timeline.js";
import { durationOf } from "../model/waterfall.js";
import { brief, entryWords } from "../model/words.js";
import { hrefOf } from "../route.js";
import { Fields } from "../ui/fields.js";
import { counted, duration, shortTime } from "../ui/format.js";
import { Markdown } from "../ui/markdown.js";
import { Folded, Highlight, Text } from "../ui/text.js";
import { routeTo } from "./context.js";

// The rows of a conversation that nobody said.

const SETTINGS: Partial<Record<Entry["type"], string>> = {
  model_change: "Model",
  thinking_level_change: "Thinking level",
  active_tools_change: "Tools",
};

export function NoteRow({ entry }: { entry: Entry }) {
  if (entry.type === "branch_summary") return <Summary title="Summary of a branch that was left" entry={entry} />;
  return (
    <div class="note">
      <Settings2 />
      {entry.type === "custom" ? (
        <div>
          <b>
            <Text>{entry.customType}</Text>
          </b>
          <Fields value={entry.data} />
        </div>
      ) : (
        <p>
          {SETTINGS[entry.type]} set to{" "}
          <b>
            <Text>{entryWords(entry)}</Text>
          </b>
        </p>
      )}
    </div>
  );
}

export function CompactionRow({ entry, replaced: { count, first, last } }: Row & { type: "compaction" }) {
  const link = (end: Entry, name: string) => (
    <a href={hrefOf(routeTo(end.id))} title={brief(entryWords(end))}>
      {name} ({shortTime(end.timestamp)})
    </a>
  );
  return (
    <Summary title={`Compacted: a summary replaces ${counted(count, "entry", "entries")}`} entry={entry}>
      {first && last && (
        <p>
          From {link(first, "the first")} to {link(last, "the last")}, marked by a dotted line.
        </p>
      )}
    </Summary>
  );
}

function Summary({ title, entry, children }: { title: string; entry: Entry; children?: ComponentChildren }) {
  const text = entryWords(entry);
  return (
    <div class="note boxed">
      <FoldVertical />
      <div>
        <b>{title}</b>
        {children}
        <details class="aside" open={useContext(Highlight)?.test(text)}>
          <summary>What the model reads instead</summary>
          <Markdown text={text} />
        </details>
      </div>
    </div>
  );
}

export function IncidentRow({ activity }: { activity: Activity }) {
  const { mark, title, detail = "" } = activity;
  return (
    <div class="note bad">
      {mark === "crash" ? <Zap /> : <CircleAlert />}
      <p dir="auto">
        <b>{mark !== "crash" && detail ? `${title}:` : title}</b>{" "}
        {mark === "crash" ? (
          `for ${duration(durationOf(activity))}, ${detail}`
        ) : (
          <Folded text={detail} lines={2}>
            {(text) => text}
          </Folded>
        )}
      </p>
    </div>
  );
}
