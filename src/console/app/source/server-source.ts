import { signal } from "@preact/signals";
import { createParser } from "eventsource-parser";
import type { SessionListing } from "../../../pool/queries.js";
import type { LogPage } from "../../log-page.js";
import { type Source, SourceError } from "./source.js";

/** How the last request to the server went. */
export const connection = signal<"online" | "offline">("online");

/** The server sends a comment every 15 seconds, so a longer silence is a connection that died unnoticed. */
const SILENCE_MS = 35_000;
const READ_TIMEOUT_MS = 60_000;
const GATEWAY_ERRORS = [502, 504];

/** The routes of `httpHandler` under `base`, which ends in a slash. */
export function serverSource(base: string): Source {
  async function send(path: string, query: object, init: RequestInit): Promise<Response> {
    const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
    const response = await fetch(`${base}${path}?${new URLSearchParams(given)}`, init).catch(() => undefined);
    if (init.signal?.reason?.name === "AbortError") throw init.signal.reason;
    if (!response || GATEWAY_ERRORS.includes(response.status)) throw offline();
    connection.value = "online";
    if (response.ok) return response;
    const { error } = await response.json().catch(() => ({}));
    throw new SourceError(error?.code ?? "unknown", error?.message ?? `The server answered ${response.status}.`);
  }

  async function get<Body>(path: string, query: object = {}): Promise<Body> {
    const response = await send(path, query, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) });
    return response.json().catch(() => Promise.reject(offline()));
  }

  const pathOf = (sessionId: string) => `sessions/${encodeURIComponent(sessionId)}`;

  return {
    isLive: true,
    log: (sessionId, after) =>
      get<LogPage>(`${pathOf(sessionId)}/log`, { after }).catch((error: SourceError) => {
        if (error.code !== "session_not_found") throw error;
        return undefined;
      }),

    async watch(sessionId, listener, stopped) {
      const silence = new AbortController();
      const signal = AbortSignal.any([stopped, silence.signal]);
      const startTimer = () => setTimeout(() => silence.abort(), SILENCE_MS);
      let timer = startTimer();
      try {
        const { body } = await send(`${pathOf(sessionId)}/events`, { messages: false }, { signal });
        const parser = createParser({ onEvent: ({ data }) => listener(JSON.parse(data)) });
        const write = (text: string) => {
          clearTimeout(timer);
          timer = startTimer();
          parser.feed(text);
        };
        await body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write }));
      } finally {
        clearTimeout(timer);
      }
    },

    async sessions(query) {
      const { sessions, cursor } = await get<{ sessions: SessionListing[]; cursor?: string }>("sessions", query);
      return { items: sessions, cursor };
    },
    pending: (cursor) => get("pending", { cursor }),
    decisions: () => get("decisions"),

    async act(sessionId, { type, ...body }) {
      const headers = { "content-type": "application/json" };
      await send(`${pathOf(sessionId)}/${type}`, {}, { method: "POST", headers, body: JSON.stringify(body) });
    },

    async delete(sessionId) {
      await send(pathOf(sessionId), {}, { method: "DELETE" });
    },
  };
}

function offline(): SourceError {
  connection.value = "offline";
  return new SourceError("offline", "The server cannot be reached.");
}
