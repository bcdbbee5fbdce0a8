import { Bot, Globe, Inbox, type LucideIcon, Tag, User } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import type { AssistantMessage, ContentBlock } from "../../../core/ports/index.js";
import { tokensOf } from "../../../core/values/usage.js";
import type { LaneEntry } from "../../log-page.js";
import { hrefOf } from "../route.js";
import { Attachment } from "../ui/attachment.js";
import { Badge } from "../ui/badge.js";
import { RowLink } from "../ui/controls.js";
import { counted, dollars } from "../ui/format.js";
import { Link, Markdown } from "../ui/markdown.js";
import { Folded, Highlight, Text } from "../ui/text.js";
import { Clock } from "../ui/time.js";
import { ToolContent } from "./call-card.js";
import { routeTo, useSession } from "./context.js";
import { NoteRow } from "./notice-rows.js";

const ENDINGS: Partial<Record<AssistantMessage["stopReason"], string>> = {
  length: "Cut off at the output limit",
  refusal: "Refused",
  aborted: "Stopped",
};

/** An entry, apart from the calls that it makes. */
export function EntryRow({ entry }: { entry: LaneEntry }) {
  const { model } = useSession();
  if (entry.type !== "message") return <NoteRow entry={entry} />;
  const { message } = entry;
  if (message.role === "assistant") return <Reply entry={entry} message={message} />;
  const resultOf = message.role === "user" ? message.resultOf : message;
  if (resultOf) {
    // The first block of a background result only tells the model what follows.
    const content = message.role === "user" ? message.content.slice(1) : message.content;
    const title = `${resultOf.isError ? "Error" : "Result"} of ${resultOf.toolName}`;
    const link = <a href={hrefOf(routeTo(resultOf.callId))}>Go to the call</a>;
    return (
      <Turn icon={Inbox} who={title} entry={entry} about={link}>
        <ToolContent content={content} />
      </Turn>
    );
  }
  return (
    <Turn icon={User} who={model.lanes.get(entry.lane)?.call ? "Task" : "User"} entry={entry} kind="user">
      {message.content.map((block, index) => (
        <UserBlock key={index} block={block} />
      ))}
    </Turn>
  );
}

function UserBlock({ block }: { block: ContentBlock }) {
  if (block.type !== "text") return <Attachment block={block} />;
  return (
    <Folded text={block.text} lines={30}>
      {(text) => (
        <p class="said" dir="auto">
          <Text>{text}</Text>
        </p>
      )}
    </Folded>
  );
}

function Reply({ entry, message }: { entry: LaneEntry; message: AssistantMessage }) {
  const { content, model, usage, stopReason } = message;
  const tokens = usage ? tokensOf(usage) : 0;
  const about = [model?.id, tokens > 0 && counted(tokens, "token"), usage?.cost && dollars(usage.cost)];
  const ending = ENDINGS[stopReason];
  return (
    <Turn icon={Bot} who="Agent" entry={entry} kind="agent" about={about.filter(Boolean).join(" · ")}>
      {content.map((block, index) => {
        if (block.type === "toolCall") return null;
        if (block.type === "thinking") return <Thinking key={index} text={block.text} />;
        if (block.type === "text")
          return (
            <Folded key={index} text={block.text} lines={400}>
              {(text) => <Markdown text={text} />}
            </Folded>
          );
        return (
          <Aside key={index} icon={<Globe />} title={block.name} text={block.text}>
            {block.sources.map(({ url, title }) => (
              <p key={url}>
                <Link href={url}>{title ?? url}</Link>
              </p>
            ))}
          </Aside>
        );
      })}
      {ending && <Badge label={ending} tone={stopReason === "aborted" ? "neutral" : "warn"} />}
    </Turn>
  );
}

export const Thinking = ({ text }: { text: string }) => (text ? <Aside title="Thinking" text={text} /> : null);

function Aside(props: { icon?: ComponentChildren; title: string; text: string; children?: ComponentChildren }) {
  const { icon, title, text, children } = props;
  return (
    <details class="aside" open={useContext(Highlight)?.test(text)}>
      <summary>
        {icon} {title}
      </summary>
      <p class="said" dir="auto">
        <Text>{text}</Text>
      </p>
      {children}
    </details>
  );
}

interface TurnProps {
  icon: LucideIcon;
  who: string;
  kind?: "user" | "agent";
  about?: ComponentChildren;
  /** Absent for a reply in flight. */
  entry?: LaneEntry;
  children: ComponentChildren;
}

export function Turn({ icon: Icon, who, kind = "agent", about, entry, children }: TurnProps) {
  return (
    <article class={`turn ${kind}`}>
      <span class="avatar">
        <Icon />
      </span>
      <header class="bar">
        <b>{who}</b>
        {entry && <Label entryId={entry.id} />}
        <span class="about one-line">{about}</span>
        {entry && (
          <RowLink to={routeTo(entry.id)}>
            <Clock time={entry.timestamp} />
          </RowLink>
        )}
      </header>
      <div class="body">{children}</div>
    </article>
  );
}

/** An entry's label, if it has one. */
export function Label({ entryId }: { entryId: string }) {
  const label = useSession().model.labels.get(entryId);
  return label ? (
    <span class="badge active">
      <Tag /> <span class="one-line">{label}</span>
    </span>
  ) : null;
}
