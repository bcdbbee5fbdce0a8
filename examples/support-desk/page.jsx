import { Chat, useChat } from "@ai-sdk/react";
import { DefaultChatTransport, getToolName, isToolUIPart } from "ai";
import { followChat } from "belay-harness/chat";
import { useEffect } from "react";
import { createRoot } from "react-dom/client";
import "./page.css";

const api = "/agent/chat";
const id = new URLSearchParams(location.search).get("chat");
const chat = new Chat({ id, transport: new DefaultChatTransport({ api }) });

const STATES = {
  "approval-requested": "waits for a supervisor",
  "output-available": "done",
  "output-denied": "declined",
  "output-error": "failed",
};

function Part({ part }) {
  if (part.type === "text") return <p>{part.text}</p>;
  if (!isToolUIPart(part)) return null;
  const state = (!part.preliminary && STATES[part.state]) || "under way";
  return <small>{`${getToolName(part).replaceAll("_", " ")} ${part.input.order}: ${state}`}</small>;
}

function SupportDesk() {
  const { messages, sendMessage, status, error } = useChat({ chat });
  useEffect(() => followChat(chat, { api }), []);
  const isBusy = status === "submitted" || status === "streaming";
  const send = (form) => void sendMessage({ text: form.get("text") });
  const abort = () => fetch(`/agent/sessions/${encodeURIComponent(id)}/abort`, { method: "POST" });
  return (
    <>
      <h1>Support desk</h1>
      <section role="log" aria-busy={isBusy}>
        {messages.map(({ id, role, parts }) => (
          <article key={id} className={role}>
            {parts.map((part, place) => (
              <Part key={place} part={part} />
            ))}
          </article>
        ))}
      </section>
      {error && <p role="alert">{error instanceof TypeError ? "Reconnecting…" : error.message}</p>}
      <form action={send}>
        <input name="text" aria-label="Message" placeholder="Refund order 1042" autoComplete="off" required />
        <button type="submit" disabled={isBusy}>
          Send
        </button>
        <button type="button" disabled={!isBusy} onClick={abort}>
          Stop
        </button>
      </form>
    </>
  );
}

createRoot(document.getElementById("app")).render(<SupportDesk />);
