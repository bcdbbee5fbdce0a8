import { useState } from "preact/hooks";
import { questionOf } from "../../../agent/ask-user.js";
import type { Need } from "../model/needs.js";
import { Fields } from "../ui/fields.js";
import { Markdown } from "../ui/markdown.js";
import { DecisionForm, parseTyped } from "./decision-form.js";

/** Answers a question in words, or sends any other signal as JSON. */
export function AnswerForm({ need }: { need: Need }) {
  const { callId, lane, name = "", args, data, rejected } = need;
  const [text, setText] = useState("");
  const question = questionOf(need);
  const isQuestion = question !== undefined;
  const value = () => (isQuestion ? text : parseTyped(text.trim() || "null", "The value"));
  const buttons = (
    <>
      <input
        class={isQuestion ? "" : "code"}
        dir="auto"
        aria-label={isQuestion ? "Answer" : "Value"}
        placeholder={isQuestion ? "Your answer" : "Its value, as JSON"}
        required={isQuestion}
        value={text}
        onInput={({ currentTarget }) => setText(currentTarget.value)}
      />
      <button type="submit" class="button primary">
        {isQuestion ? "Answer" : "Send the signal"}
      </button>
    </>
  );
  return (
    <DecisionForm action={() => ({ type: "signal", lane, callId, name, value: value() })} buttons={buttons}>
      {!isQuestion && (
        <p>
          It goes on when the signal <code>{name}</code> comes, from your systems or from here.
        </p>
      )}
      {isQuestion ? <Markdown text={question} /> : <Fields value={data ?? args} isWhole />}
      {rejected && <p class="problem">The last value did not fit. {rejected}</p>}
    </DecisionForm>
  );
}
