import { useState } from "preact/hooks";
import type { Need } from "../model/needs.js";
import { dataOf } from "../model/words.js";
import { Button, TextInput } from "../ui/controls.js";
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
        <TextInput
          ref={takeFocus}
          aria-label="Result"
          placeholder="Its result, for the agent (optional)"
          value={text}
          onText={setText}
        />
      ) : (
        <span class="muted spacer">Be sure that it can no longer take effect: a repeat will run.</span>
      )}
      <Button key="cancel" onClick={() => setStatus(undefined)}>
        Cancel
      </Button>
      <button key="submit" type="submit" class="button primary">
        Settle as {status === "done" ? "done" : "not run"}
      </button>
    </>
  ) : (
    <>
      <Button onClick={() => setStatus("not_run")}>It did not run</Button>
      <Button onClick={() => setStatus("done")}>It took effect</Button>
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
