import { ArrowUp, Paperclip, Square, X } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ContentBlock } from "../../../core/ports/index.js";
import { MAIN } from "../model/session-model.js";
import { go } from "../route.js";
import { isShownImage } from "../ui/attachment.js";
import { Button } from "../ui/controls.js";
import { Problem } from "../ui/states.js";
import { changed, useSession } from "./context.js";
import { randomId, useAction } from "./use-action.js";

const MOST_BYTES = 20 * 2 ** 20;

/** A message that is being written. Its id stays until it changes, so that sending it again cannot repeat it. */
interface Unsent {
  id: string;
  text: string;
  files: File[];
}

/** What was typed for each lane, kept while other views are shown. */
const unsent = new Map<string, Unsent>();
/** The messages that were first sent as steering, or as a prompt. Sent again, each must be the same request. */
const wasSteering = new Map<string, boolean>();
const nothing = (): Unsent => ({ id: randomId(), text: "", files: [] });

/** The composer of the lane that is shown. A subagent takes its input from its parent alone. */
export function LaneComposer() {
  const { place, feed, act } = useSession();
  const { name: lane, call, status } = place.lane;
  const { operation, background } = status;
  if (call || place.isAside) return null;
  const steers = operation?.kind === "run" && !operation.reason && !operation.aborting;
  const key = JSON.stringify([feed.sessionId, lane]);
  return (
    <Composer
      key={key}
      memory={key}
      verb={steers ? "Steer" : operation ? "Queue" : "Send"}
      placeholder={steers ? "Steer the run" : operation ? "Queue a message" : "Message the agent"}
      stop={operation || background ? () => act({ type: "abort", lane, runId: operation?.runId }) : undefined}
      send={async (prompt, id) => {
        if (!wasSteering.has(id)) wasSteering.set(id, steers);
        await act(
          wasSteering.get(id) ? { type: "steer", lane, prompt, id } : { type: "prompt", lane, prompt, runId: id },
        );
        go(changed({ at: undefined, call: undefined, lane: lane === MAIN ? undefined : lane }), { replace: true });
      }}
    />
  );
}

interface Props {
  memory: string;
  verb: string;
  placeholder: string;
  takesFocus?: boolean;
  send(prompt: ContentBlock[], id: string): Promise<void>;
  stop?(): Promise<void>;
}

export function Composer({ memory, verb, placeholder, takesFocus, send, stop }: Props) {
  const [message, setMessage] = useState(() => unsent.get(memory) ?? nothing());
  const { isBusy, problem, run } = useAction();
  const field = useRef<HTMLTextAreaElement>(null);
  const { id, text, files } = message;
  const isEmpty = !text.trim() && files.length === 0;
  const change = (to: Partial<Unsent>) => {
    const next = { ...message, ...to, id: randomId() };
    unsent.set(memory, next);
    setMessage(next);
  };
  const attach = (added: FileList | null | undefined) => added?.length && change({ files: [...files, ...added] });
  const submit = (event: Event) => {
    event.preventDefault();
    if (isEmpty) return;
    void run(async () => {
      await send(
        [...(text.trim() ? [{ type: "text" as const, text }] : []), ...(await Promise.all(files.map(blockOf)))],
        id,
      );
      change(nothing());
    });
  };
  useLayoutEffect(() => void (takesFocus && field.current?.focus()), []);

  return (
    <form class="composer" onSubmit={submit}>
      <Problem>{problem}</Problem>
      {files.length > 0 && (
        <p class="wrap">
          {files.map((file, index) => (
            <Button
              key={index}
              class="file"
              aria-label={`Remove ${file.name}`}
              onClick={() => change({ files: files.toSpliced(index, 1) })}
            >
              <span class="one-line">{file.name}</span> <X />
            </Button>
          ))}
        </p>
      )}
      <div class="entry-box">
        <label class="icon" title="Attach a file">
          <Paperclip />
          <input
            type="file"
            aria-label="Attach a file"
            multiple
            onChange={({ currentTarget }) => {
              attach(currentTarget.files);
              currentTarget.value = "";
            }}
          />
        </label>
        <textarea
          ref={field}
          rows={1}
          dir="auto"
          aria-label="Message"
          placeholder={placeholder}
          value={text}
          readOnly={isBusy}
          onInput={({ currentTarget }) => change({ text: currentTarget.value })}
          onPaste={({ clipboardData }) => attach(clipboardData?.files)}
          onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event)}
        />
        {stop && (
          <Button aria-label="Stop" title="Abort the run" disabled={isBusy} onClick={() => run(stop)}>
            <Square class="solid" /> <span class="wide-only">Stop</span>
          </Button>
        )}
        <button type="submit" class="button primary" aria-label={verb} disabled={isBusy || isEmpty}>
          <ArrowUp /> <span class="wide-only">{verb}</span>
        </button>
      </div>
    </form>
  );
}

async function blockOf(file: File): Promise<ContentBlock> {
  if (file.size > MOST_BYTES) throw new Error(`${file.name} is over 20 MiB, which is more than a model takes.`);
  const reader = new FileReader();
  await new Promise((resolve, reject) => {
    reader.onload = resolve;
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsDataURL(file);
  });
  const [, mimeType = "", data = ""] = /^data:([^;,]*)[^,]*,(.*)/s.exec(reader.result as string) ?? [];
  return isShownImage(mimeType) ? { type: "image", mimeType, data } : { type: "file", mimeType, data, name: file.name };
}
