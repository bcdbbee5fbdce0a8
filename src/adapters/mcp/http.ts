import type { SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { Address } from "./config.js";
import { type Link, MAX_MESSAGE_BYTES, TOO_LARGE, within } from "./link.js";
import { sdk } from "./sdk.js";

const TERMINATE_MS = 1000;
const NEWLINE = 10;

/** A link to a server over streamable HTTP, or over the older SSE transport. */
export function httpLink({ type, url, headers }: Extract<Address, { type: "http" | "sse" }>): Link {
  let diagnosis = "";
  let closing: Promise<void> | undefined;
  const close = () =>
    (closing ??= (async () => {
      if ("terminateSession" in transport) await within(TERMINATE_MS, transport.terminateSession());
      await transport.close();
    })());

  async function boundedFetch(input: string | URL, init?: RequestInit): Promise<Response> {
    const response = await fetch(input, init);
    if (response.status === 401 || response.status === 403) diagnosis = 'Check the credentials in its "headers".';
    if (type === "http" && init?.method === "POST" && !transport.sessionId) {
      // A server may answer the question about its version with a 404, and the next request well.
      if (response.ok) diagnosis = "";
      else if ([404, 405].includes(response.status)) {
        diagnosis = 'Check its "url". A server on the older SSE transport needs "type": "sse".';
      }
    }
    if (!response.body || !response.ok) return response;
    const isStream = response.headers.get("content-type")?.includes("text/event-stream");
    let size = 0;
    const limit = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller) {
        size = (isStream && chunk.includes(NEWLINE) ? 0 : size) + chunk.length;
        if (size <= MAX_MESSAGE_BYTES) return controller.enqueue(chunk);
        diagnosis = TOO_LARGE;
        controller.error(new Error("The reply was dropped."));
        void close();
      },
    });
    return new Response(response.body.pipeThrough(limit), response);
  }

  const options = { requestInit: { headers }, fetch: boundedFetch };
  const transport: (SSEClientTransport & { sessionId?: undefined }) | StreamableHTTPClientTransport =
    type === "sse" ? new sdk.SSEClientTransport(url, options) : new sdk.StreamableHTTPClientTransport(url, options);
  // An SSE session ends with its stream. The SDK would open another, and never initialise it.
  transport.onerror = (error) => {
    if (error instanceof sdk.SseError) void close();
  };
  return { transport, diagnosis: () => diagnosis, close };
}
