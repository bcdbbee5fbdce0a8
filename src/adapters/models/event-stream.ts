import { createParser } from "eventsource-parser";
import { parseExactJson } from "../../core/ports/index.js";
import { BrokenReply } from "./failure.js";
import { ProviderError } from "./refusal.js";

/** How long we listen on after a complete reply, for its usage or for the close that frees its connection. */
const LINGER_MS = 1000;

/** What an event says of its stream: more must follow, the reply is whole though usage may follow, or it is over. */
export type Progress = "more" | "whole" | "over";

/**
 * Hands over the JSON of each server-sent event, and calls `alive` whenever bytes arrive. Events are handled without
 * a promise each, which is several times faster than the SDKs' iterators.
 */
export async function readEvents<Event>(
  response: Response,
  alive: () => void,
  handle: (event: Event) => Progress,
): Promise<void> {
  const reader = (response.body ?? new Blob([]).stream()).getReader();
  const hangUp = () => reader.cancel().catch(() => {});
  const decoder = new TextDecoder();
  let progress = "more" as Progress;
  let linger: NodeJS.Timeout | undefined;
  /** The start of the body, until it proves to be a stream. */
  let opening: string | undefined = "";
  const parser = createParser({
    onEvent({ data }) {
      opening = undefined;
      if (progress === "over" || data === "") return;
      const event = data.startsWith("[DONE]") ? "done" : parseJson(data);
      if (!event && progress === "more")
        throw new BrokenReply("The reply broke off, or held an event that is not JSON.");
      progress = typeof event === "object" ? handle(event as Event) : "over";
      if (progress !== "more") linger = linger?.refresh() ?? setTimeout(hangUp, LINGER_MS).unref();
    },
  });

  while (progress !== "over") {
    const chunk = await reader.read().catch((error) => {
      if (progress === "more") throw error;
    });
    if (!chunk || chunk.done) {
      // Some servers leave out the last blank line.
      parser.feed("\n\n");
      break;
    }
    const text = decoder.decode(chunk.value, { stream: true });
    if (opening !== undefined && opening.length < 4096) opening += text;
    alive();
    parser.feed(text);
  }
  // Reading to the end, unawaited, lets the next request reuse the connection.
  if (linger) drain(reader).finally(() => clearTimeout(linger));
  if (opening && /^\s*[<{[]/.test(opening)) throw notAStream(opening);
}

async function drain(reader: ReadableStreamDefaultReader): Promise<void> {
  try {
    while (!(await reader.read()).done);
  } catch {
    // The reply is already whole.
  }
}

function parseJson(data: string): object | undefined {
  try {
    return Object(parseExactJson(data));
  } catch {
    return undefined;
  }
}

function notAStream(body: string): ProviderError {
  const json = parseJson(body);
  if (json && "error" in json && json.error) return new ProviderError(json);
  return new ProviderError(`It sent ${body.trimStart()[0] === "<" ? "a web page" : "JSON"}, not an event stream`, 200);
}
