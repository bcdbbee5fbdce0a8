import { unescape as percentDecode } from "node:querystring";
import { check } from "../../core/ports/check.js";

/** How to reach a provider. */
export interface EndpointOptions {
  /** The root of the API, such as `http://localhost:8080/v1`. A user and password in it are sent as Basic auth. */
  baseURL?: string;
  /** The default is the provider's own environment variable. A function is called before each request. */
  apiKey?: string | (() => string | Promise<string>);
  /** Sent with every request. */
  headers?: Record<string, string>;
  /** Sends every request in place of the built-in `fetch`. */
  fetch?: typeof fetch;
}

/** A server and our credentials for it. */
export interface Endpoint {
  /** Without credentials or query, so that it can be shown. */
  baseURL: string;
  query: Record<string, string>;
  apiKey: string | undefined;
  keyVariable: string;
  /** With lower-case names. */
  headers: Record<string, string>;
  /** What must never appear in a message. */
  secrets: string[];
  /** The same for what an `apiKey` function has returned. */
  recentKeys?: string[];
}

/** Parts a base URL into what can be shown and what cannot, and finds the key. */
export function resolveEndpoint(options: EndpointOptions & { baseURL: string }, keyVariable: string): Endpoint {
  const url = URL.parse(options.baseURL);
  // The URL is not quoted, since it may hold a password.
  const advice = "Write it in full, as in http://localhost:8080/v1.";
  check(url && /^https?:$/.test(url.protocol), `The model's base URL is not an http or https URL. ${advice}`);
  const given = options.apiKey ?? process.env[keyVariable];
  const apiKey = typeof given === "string" ? given.trim() || undefined : undefined;
  const query = Object.fromEntries(url.searchParams);
  const headers: Record<string, string> = {};
  const [user, password] = [percentDecode(url.username), percentDecode(url.password)];
  if (user || password) headers.authorization = `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;
  for (const [name, value] of Object.entries(options.headers ?? {})) headers[name.toLowerCase()] = value;
  const secrets = [apiKey ?? "", password || user, url.password, ...secretValues({ ...query, ...headers })];
  // People paste the address of the endpoint itself.
  const root = url.pathname.replace(/\/+$/, "").replace(/\/(chat\/completions|responses|messages)$/, "");
  return { baseURL: url.origin + root, query, apiKey, keyVariable, headers, secrets };
}

/** The credentials among some headers or query parameters, without a scheme such as `Bearer`. */
export function secretValues(fields: Record<string, string | undefined>): string[] {
  return Object.entries(fields)
    .filter(([name]) => /auth|key|token|secret|pass|cookie|sig|code/i.test(name))
    .map(([, value = ""]) => value.replace(/^\w+ /, ""));
}

/** What a protocol needs to talk to its server. */
export type Connection = Endpoint & { fetch: typeof fetch };

/** The options that both SDKs share. Retries and timeouts belong to the harness, and the console to the host. */
export function clientOptions({ baseURL, query, apiKey, headers, fetch }: Connection) {
  const ours = { maxRetries: 0, timeout: 2 ** 31 - 1, logLevel: "off" } as const;
  return { baseURL, apiKey, defaultQuery: query, defaultHeaders: headers, fetch, ...ours };
}
