import { useState } from "preact/hooks";
import { questionOf } from "../../../agent/ask-user.js";
import type { Need } from "../model/needs.js";
import { TextInput } from "../ui/controls.js";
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
      {isQuestion ? (
        <TextInput aria-label="Answer" placeholder="Your answer" required value={text} onText={setText} />
      ) : (
        <TextInput aria-label="Value" placeholder="Its value, as JSON" class="code" value={text} onText={setText} />
      )}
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
