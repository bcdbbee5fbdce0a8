import { Bot, Clock3 } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { textOf } from "../../../core/ports/index.js";
import type { QueueItem } from "../../../core/session/records.js";
import { brief } from "../model/words.js";
import { Button } from "../ui/controls.js";
import { shortTime } from "../ui/format.js";
import { Markdown } from "../ui/markdown.js";
import { Problem } from "../ui/states.js";
import { useSession } from "./context.js";
import { Thinking, Turn } from "./entry-row.js";
import { useAction } from "./use-action.js";

const QUEUES: Record<QueueItem["queue"], string> = {
  steer: "Steering, read before the next request",
  followUp: "Follow-up, read when the run would end",
  nextRun: "Kept for the next run",
  background: "A background result, yet to be read",
};

/** The end of a conversation: the reply in flight, and the input that waits for its turn. */
export function Tail() {
  const { model, place, isLive, isDriven, act } = useSession();
  const { problem, run } = useAction();
  const { name: lane, status } = place.lane;
  if (place.isAside) return null;
  const prompts = model.queued.filter((prompt) => prompt.lane === lane && prompt.runId !== status.operation?.runId);
  return (
    <>
      {isDriven && <ReplyInFlight />}
      {status.queue.map(({ id, queue, messages }) => (
        <Queued key={id} title={QUEUES[queue]} text={messages.map(({ content }) => textOf(content)).join(" ")} />
      ))}
      {prompts.map(({ runId, text, at }) => (
        <Queued key={runId} title={at ? `Scheduled for ${shortTime(at)}` : "Queued"} text={text}>
          {isLive && (
            <Button class="link" onClick={() => run(() => act({ type: "abort", lane, runId }))}>
              Cancel
            </Button>
          )}
        </Queued>
      ))}
      <Problem>{problem}</Problem>
    </>
  );
}

function ReplyInFlight() {
  const { feed, place } = useSession();
  const { name, leafId, status } = place.lane;
  const { operation } = status;
  const draft = feed.inFlight.value.drafts.after(name, leafId);
  if (!operation || operation.reason || operation.calls.length > 0) return null;
  const { kind = "assistant", attempt = 1 } = operation.step ?? {};
  const about = kind !== "assistant" ? "summarising" : attempt > 1 ? `attempt ${attempt}` : "";
  return (
    <div aria-busy="true">
      <Turn icon={Bot} who="Agent" about={about}>
        <Thinking text={draft?.thinking ?? ""} />
        {draft?.text && <Markdown text={draft.text} />}
        <span class="typing" role="status" aria-label="The agent is writing" />
      </Turn>
    </div>
  );
}

const Queued = ({ title, text, children }: { title: string; text: string; children?: ComponentChildren }) => (
  <div class="note boxed queued">
    <Clock3 />
    <div>
      <b>{title}</b>
      <p dir="auto">{brief(text)}</p>
    </div>
    {children}
  </div>
);
