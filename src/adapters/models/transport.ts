/** How long Node's own `fetch` waits for a silent server. */
const BUILT_IN_TIMEOUT_MS = 300_000;
const PROXY_VARIABLES = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

/** By proxy, so that all models share their connections. */
const fetches = new Map<string, typeof fetch>();

/**
 * A `fetch` for a server. Node's own knows no proxy and gives up after five minutes of silence, but costs nothing to
 * load, so it serves wherever that is enough.
 */
export async function fetchFor(baseURL: string, idleTimeoutMs = 0): Promise<typeof fetch> {
  const mayProxy = PROXY_VARIABLES.some((name) => process.env[name]) && !LOOPBACK.test(new URL(baseURL).hostname);
  const proxy = mayProxy ? (await import("proxy-from-env")).getProxyForUrl(baseURL) : "";
  if (!proxy && idleTimeoutMs <= BUILT_IN_TIMEOUT_MS) return fetch;

  const known = fetches.get(proxy);
  if (known) return known;
  const undici = (await import("undici")).default;
  // The harness times a silence itself.
  const timeouts = { headersTimeout: 0, bodyTimeout: 0 };
  const dispatcher = proxy ? new undici.ProxyAgent({ uri: proxy, ...timeouts }) : new undici.Agent(timeouts);
  const send = (url: unknown, init?: object) => undici.fetch(String(url), { ...init, dispatcher });
  fetches.set(proxy, send as typeof fetch);
  return send as typeof fetch;
}

/** Below this, a body costs less as one string than as a stream. */
const STREAMED_BYTES = 65_536;
const PIECES = "belay:pieces";

/** The options with which an SDK posts a body that is in pieces. The SDK sends its placeholder to `sendingPieces`. */
export function withBody(pieces: Buffer[], signal: AbortSignal) {
  return { body: {}, signal, fetchOptions: { [PIECES]: pieces } as object };
}

/** A `fetch` that puts the pieces in the placeholder's place. A user's own is given a string, which it may want to read. */
export function sendingPieces(send: typeof fetch, mayStream: boolean): typeof fetch {
  return async (url, given) => {
    const { [PIECES]: pieces, ...init } = given as RequestInit & { [PIECES]?: Buffer[] };
    if (!pieces) return send(url, init);
    const length = pieces.reduce((sum, piece) => sum + piece.length, 0);
    const asText = () => send(url, { ...init, body: pieces.join("") });
    if (!mayStream || length < STREAMED_BYTES) return asText();

    const headers = new Headers(init.headers);
    headers.set("content-length", String(length));
    const body = new ReadableStream({
      start(stream) {
        for (const piece of pieces) stream.enqueue(piece);
        stream.close();
      },
    });
    // Only a request that cannot be redirected is sent without being copied.
    return send(url, { ...init, headers, body, duplex: "half", redirect: "error", window: null }).catch((thrown) => {
      if (thrown?.cause?.message === "unexpected redirect") return asText();
      throw thrown;
    });
  };
}
