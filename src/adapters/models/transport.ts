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
