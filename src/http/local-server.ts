import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIP } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { parse, serialize } from "hono/utils/cookie";
import type { ConsoleSettings } from "../console/log-page.js";
import { readableRefusal } from "../console/page.js";
import type { Pool } from "../pool/pool.js";
import { errorResponse, HttpError, type OnError, PRIVATE } from "./errors.js";
import { httpHandler } from "./handler.js";

/** Where to listen, and the secret that lets a request in. */
export interface LocalServerOptions {
  pool: Pool;
  /** Default: any that is free. */
  port?: number;
  /** Default: 127.0.0.1. */
  host?: string;
  /** Default: a random one. */
  token?: string;
  /** Who is on record for the answers that come through it. */
  by?: string;
  console?: ConsoleSettings;
  onError?: OnError;
}

/** Serves a pool to the one person who has the token. `link` signs a browser in. */
export async function serveLocally(options: LocalServerOptions) {
  const { pool, host = "127.0.0.1", token = randomBytes(24).toString("base64url"), by, onError } = options;
  const handler = httpHandler({ pool, authorize: () => ({ by }), console: options.console, onError });
  const server = createServer().listen(options.port ?? 0, host);
  await once(server, "listening");
  const { port, address } = server.address() as AddressInfo;
  const isEverywhere = address === "0.0.0.0" || address === "::";
  const shown = isEverywhere ? "127.0.0.1" : host;
  const url = `http://${isIP(shown) === 6 ? `[${shown}]` : shown}:${port}`;
  const gate = { token, cookie: `belay-${port}`, names: isEverywhere ? undefined : [host.toLowerCase(), "localhost"] };
  const answer = (request: Request) => {
    const screened = screen(request, gate);
    return screened && screened.status >= 400 ? readableRefusal(request, screened) : (screened ?? handler(request));
  };
  server.on("request", getRequestListener(answer, { overrideGlobalObjects: false }));
  return {
    url,
    link: `${url}/?token=${encodeURIComponent(token)}`,
    async close(): Promise<void> {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}

interface Gate {
  token: string;
  /** A browser sends a host's cookies to all its ports, so each server has its own. */
  cookie: string;
  /** The names, besides addresses, by which it may be reached. Undefined: any. */
  names: string[] | undefined;
}

/** The response to a request that is not to reach the handler. */
function screen({ url, method, headers }: Request, { token, cookie, names }: Gate): Response | undefined {
  const { host, hostname, pathname, searchParams } = new URL(url);
  const refuse = (code: HttpError["code"], message: string) => errorResponse(new HttpError(code, message));
  // A page on a name that its owner has pointed at this machine would count as the same origin.
  if (names && !names.includes(hostname) && !isIP(hostname.replace(/^\[|\]$/g, ""))) {
    return refuse(
      "forbidden",
      `This server is not ${hostname}. Use its address, or start it with that name as --host.`,
    );
  }
  const isPage = method === "GET" && pathname === "/";
  const origin = headers.get("origin");
  const isOwnOrigin = origin === null || origin === `http://${host}` || origin === `https://${host}`;
  const isOwnSite = ["none", "same-origin"].includes(headers.get("sec-fetch-site") ?? "none");
  const isLinkFollowed = isPage && headers.get("sec-fetch-dest") === "document";
  if (!isOwnOrigin || !(isOwnSite || isLinkFollowed)) return refuse("forbidden", "Pages of other origins are refused.");

  // The cookie reaches this machine's other servers too, so it is not the token, which may be in use elsewhere.
  const pass = digest(`${cookie}:${token}`).toString("base64url");
  if (isPage && isSame(searchParams.get("token"), token)) {
    const signIn = serialize(cookie, pass, { httpOnly: true, sameSite: "Lax", path: "/" });
    return new Response(null, { status: 303, headers: { location: "/", "set-cookie": signIn, ...PRIVATE } });
  }
  const bearer = /^Bearer +(.*)$/i.exec(headers.get("authorization") ?? "")?.[1];
  if (isSame(bearer, token) || isSame(parse(headers.get("cookie") ?? "", cookie)[cookie], pass)) return undefined;
  const refusal = refuse(
    "unauthenticated",
    "Open the link that the server printed, or send its token as `Authorization: Bearer TOKEN`.",
  );
  refusal.headers.set("www-authenticate", "Bearer");
  return refusal;
}

const digest = (text: string) => createHash("sha256").update(text).digest();

function isSame(given: string | null | undefined, secret: string): boolean {
  return typeof given === "string" && timingSafeEqual(digest(given), digest(secret));
}
