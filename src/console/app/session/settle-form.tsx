import { useState } from "preact/hooks";
import type { Need } from "../model/needs.js";
import { dataOf } from "../model/words.js";
import { Fields } from "../ui/fields.js";
import { useSession } from "./context.js";
import { DecisionForm, takeFocus } from "./decision-form.js";

/** Stores what a person found out about a call whose effect is unknown. */
export function SettleForm({ need: { callId, lane, args, steps } }: { need: Need }) {
  const asked = useSession().model.calls.byId.get(callId)?.args;
  const [status, setStatus] = useState<"done" | "not_run">();
  const [text, setText] = useState("");
  const step = steps?.[0];
  const result = status === "done" && text.trim() ? (dataOf(text) ?? text) : undefined;
  const buttons = status ? (
    <>
      {status === "done" ? (
        <input
          ref={takeFocus}
          dir="auto"
          aria-label="Result"
          placeholder="Its result, for the agent (optional)"
          value={text}
          onInput={({ currentTarget }) => setText(currentTarget.value)}
        />
      ) : (
        <span class="muted spacer">Be sure that it can no longer take effect: a repeat will run.</span>
      )}
      <button key="cancel" type="button" class="button" onClick={() => setStatus(undefined)}>
        Cancel
      </button>
      <button key="submit" type="submit" class="button primary">
        Settle as {status === "done" ? "done" : "not run"}
      </button>
    </>
  ) : (
    <>
      <button type="button" class="button" onClick={() => setStatus("not_run")}>
        It did not run
      </button>
      <button type="button" class="button" onClick={() => setStatus("done")}>
        It took effect
      </button>
    </>
  );
  return (
    <DecisionForm
      key={step}
      action={() => ({ type: "settle", lane, callId, status: status ?? "done", result, step })}
      buttons={buttons}
    >
      <p>
        Nobody knows whether{" "}
        {step ? (
          <>
            its step <b>{step}</b>
          </>
        ) : (
          "this call"
        )}{" "}
        took effect. Look in the outside system, and say what you find.
      </p>
      <Fields value={args} was={asked} isWhole />
    </DecisionForm>
  );
}
