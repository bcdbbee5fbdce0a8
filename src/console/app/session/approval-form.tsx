import { Check, PencilLine } from "lucide-preact";
import type { ComponentChild } from "preact";
import { useState } from "preact/hooks";
import type { JsonObject } from "../../../core/ports/index.js";
import { callIdOf } from "../model/calls.js";
import type { Need } from "../model/needs.js";
import { hrefOf } from "../route.js";
import { Button, TextInput } from "../ui/controls.js";
import { Fields } from "../ui/fields.js";
import { changed, useSession } from "./context.js";
import { DecisionForm, parseTyped, takeFocus } from "./decision-form.js";

/** Approves a call as it is shown or with other arguments, or denies it. */
export function ApprovalForm({ need }: { need: Need }) {
  const { callId, lane, args, reason, repeats } = need;
  const asked = useSession().model.calls.byId.get(callIdOf(callId))?.args;
  const [mode, setMode] = useState<"shown" | "editing" | "denying">("shown");
  const [denial, setDenial] = useState("");
  const cancel = <Button onClick={() => setMode("shown")}>Cancel</Button>;
  if (mode === "editing") return <EditForm need={need} cancel={cancel} />;
  const shown = (
    <>
      {repeats ? (
        <p>
          This repeats a call that may have taken effect.{" "}
          <a href={hrefOf(changed({ call: repeats }))}>Settle that one</a> first, if you can.
        </p>
      ) : (
        reason && <p dir="auto">{reason}</p>
      )}
      <Fields value={args} was={asked} isWhole />
    </>
  );
  if (mode === "denying") {
    const buttons = (
      <>
        <TextInput
          ref={takeFocus}
          aria-label="Reason"
          placeholder="Tell the agent why (optional)"
          value={denial}
          onText={setDenial}
        />
        {cancel}
        <button type="submit" class="button danger">
          Deny the call
        </button>
      </>
    );
    return (
      <DecisionForm
        key={mode}
        action={() => ({ type: "deny", lane, callId, reason: denial.trim() || undefined })}
        buttons={buttons}
      >
        {shown}
      </DecisionForm>
    );
  }
  const buttons = (
    <>
      <Button onClick={() => setMode("denying")}>Deny</Button>
      <Button onClick={() => setMode("editing")}>
        <PencilLine /> Edit
      </Button>
      <button type="submit" class="button primary">
        <Check /> Approve
      </button>
    </>
  );
  return (
    <DecisionForm key={mode} action={() => ({ type: "approve", lane, callId })} buttons={buttons}>
      {shown}
    </DecisionForm>
  );
}

/** A field for each argument, as text if it is text and otherwise as JSON, or one field for them all. */
function EditForm({ need: { callId, lane, args }, cancel }: { need: Need; cancel: ComponentChild }) {
  const [typed, setTyped] = useState(new Map<string, string>());
  const [json, setJson] = useState<string>();
  const fields = Object.entries(args).map(([name, value]) => {
    const isText = typeof value === "string";
    return { name, isText, text: typed.get(name) ?? (isText ? value : JSON.stringify(value, null, 2)) };
  });
  const asJson = () =>
    `{\n${fields.map(({ name, isText, text }) => `  ${JSON.stringify(name)}: ${isText ? JSON.stringify(text) : text}`).join(",\n")}\n}`;
  const edited = () =>
    json === undefined
      ? Object.fromEntries(fields.map(({ name, isText, text }) => [name, isText ? text : parseTyped(text, name)]))
      : (parseTyped(json, "The arguments", '{ "name": "value" }') as JsonObject);
  const buttons = (
    <>
      {json === undefined && (
        <Button class="link" onClick={() => setJson(asJson())}>
          As JSON
        </Button>
      )}
      <span class="spacer" />
      {cancel}
      <button type="submit" class="button primary">
        Approve as edited
      </button>
    </>
  );
  return (
    <DecisionForm action={() => ({ type: "approve", lane, callId, args: edited() })} buttons={buttons}>
      {json === undefined ? (
        <div class="fields">
          {fields.map(({ name, isText, text }, index) => (
            <label key={name}>
              <span>{name}</span>
              <textarea
                ref={index === 0 ? takeFocus : undefined}
                class={isText ? "" : "code"}
                rows={1}
                dir="auto"
                aria-label={name}
                value={text}
                onInput={({ currentTarget }) => setTyped(new Map(typed).set(name, currentTarget.value))}
              />
            </label>
          ))}
        </div>
      ) : (
        <textarea
          ref={takeFocus}
          class="code"
          rows={5}
          aria-label="Arguments"
          value={json}
          onInput={({ currentTarget }) => setJson(currentTarget.value)}
        />
      )}
    </DecisionForm>
  );
}
