import type { ModelDelta } from "../../core/ports/index.js";
import type { Draft } from "./draft.js";

// A server with no parser for its model's reasoning leaves it at the start of the text, between these tags.
const [OPEN, CLOSE] = ["<think>", "</think>"];

/** Passes deltas on, with text between the tags as thinking. `flush` gives up what was held back as a possible tag. */
export function thinkTagFilter(emit: (delta: ModelDelta) => void) {
  let place: "start" | "thinking" | "gap" | "text" = "start";
  let held = "";
  const release = (type: ModelDelta["type"], length = held.length) => {
    if (length > 0) emit({ type, delta: held.slice(0, length) });
    held = held.slice(length);
  };

  function push(delta: ModelDelta) {
    if (place === "text" || delta.type !== "text_delta") return emit(delta);
    held += delta.delta;
    if (place === "start") {
      const start = held.trimStart();
      if (start.startsWith(OPEN)) [place, held] = ["thinking", start.slice(OPEN.length)];
      else if (!OPEN.startsWith(start)) place = "text";
    }
    if (place === "thinking") {
      const end = held.indexOf(CLOSE);
      release("thinking_delta", end < 0 ? Math.max(0, held.length - CLOSE.length) : end);
      if (end >= 0) [place, held] = ["gap", held.slice(CLOSE.length)];
    }
    if (place === "gap") {
      held = held.trimStart();
      if (held) place = "text";
    }
    if (place === "text") release("text_delta");
  }

  return { push, flush: () => release(place === "thinking" ? "thinking_delta" : "text_delta") };
}

/** Makes the tagged start of a reply's text a thinking block. */
export function splitThinkTags({ content }: Draft): void {
  const index = content.findIndex((block) => block.type === "text");
  const block = content[index];
  if (block?.type !== "text" || !block.text.trimStart().startsWith(OPEN)) return;
  const [thought = "", ...rest] = block.text.trimStart().slice(OPEN.length).split(CLOSE);
  block.text = rest.join(CLOSE).trimStart();
  if (thought.trim()) content.splice(index, 0, { type: "thinking", text: thought.trim() });
}
