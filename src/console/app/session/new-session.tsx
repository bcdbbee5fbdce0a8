import { useState } from "preact/hooks";
import type { ContentBlock } from "../../../core/ports/index.js";
import { useApp } from "../context.js";
import { MAIN } from "../model/session-model.js";
import { go, route } from "../route.js";
import { Button } from "../ui/controls.js";
import { Problem } from "../ui/states.js";
import { useTitle } from "../ui/use-title.js";
import { Composer } from "./composer.js";
import { randomId, useAction } from "./use-action.js";

/** Starts a session, which its first prompt creates. */
export function NewSession() {
  const { source, setup } = useApp();
  const [madeUp] = useState(() => `chat-${randomId(5)}`);
  const [typed, setTyped] = useState(route.value.sessionId ?? "");
  const { isBusy, problem, run } = useAction();
  useTitle("New session");
  async function start(prompt: ContentBlock[], runId: string) {
    const sessionId = typed.trim() || madeUp;
    await source.act(sessionId, { type: "prompt", lane: MAIN, prompt, runId });
    go({ view: "sessions", sessionId });
  }
  return (
    <div class="new-session">
      <h1>New session</h1>
      <label class="field">
        Session id
        <input value={typed} placeholder={madeUp} onInput={({ currentTarget }) => setTyped(currentTarget.value)} />
        <span class="muted small">If a session has this id, the message goes to it.</span>
      </label>
      <Composer memory="new" verb="Send" placeholder="Message the agent" send={start} takesFocus />
      <p class="suggestions wrap">
        {setup.suggestions?.map((text) => (
          <Button key={text} disabled={isBusy} onClick={() => run(() => start([{ type: "text", text }], randomId()))}>
            {text}
          </Button>
        ))}
      </p>
      <Problem>{problem}</Problem>
    </div>
  );
}
