import { Hono } from "hono/tiny";
import type { ConsoleSettings } from "../console/log-page.js";
import { check, checkFields } from "../core/ports/check.js";
import { connectionOf, type Pool } from "../pool/pool.js";
import { ACTION_ROUTES } from "./actions.js";
import { Call } from "./call.js";
import { CHAT_ROUTES } from "./chat/routes.js";
import { CONSOLE_ROUTES } from "./console.js";
import { errorResponse, HttpError, jsonResponse } from "./errors.js";
import { checkHandlerOptions, type HandlerOptions } from "./options.js";
import { QUERY_ROUTES } from "./queries.js";

const ROUTES = { ...ACTION_ROUTES, ...QUERY_ROUTES, ...CHAT_ROUTES, ...CONSOLE_ROUTES };

/** What {@link httpHandler} serves, and to whom. */
export interface HttpOptions extends HandlerOptions {
  pool: Pool;
  /** Where it is mounted, such as "/api/agent", if your framework leaves that in the request's URL. */
  basePath?: string;
  console?: ConsoleSettings;
}

/** Serves a pool: its methods, its events, the AI SDK's `useChat`, and the console. */
export function httpHandler(options: HttpOptions): (request: Request) => Promise<Response> {
  checkFields("httpHandler", options, ["pool", "authorize", "basePath", "console", "maxBodyBytes", "onError"]);
  const { pool, basePath = "/" } = options;
  connectionOf(pool);
  check(typeof basePath === "string" && basePath.startsWith("/"), 'basePath must be a path, such as "/api/agent".');
  const site = { pool, console: options.console, ...checkHandlerOptions(options) };

  const app = new Hono({ strict: false }).basePath(basePath);
  for (const [route, handle] of Object.entries(ROUTES)) {
    const [method, path] = route.split(" ") as [string, string];
    app.on(method, path, async ({ req }) => {
      try {
        const result = await handle(new Call(site, req.raw, req.param()));
        return result instanceof Response ? result : jsonResponse(result);
      } catch (thrown) {
        return errorResponse(thrown, site.onError, req.raw.signal);
      }
    });
  }
  app.notFound(({ req }) => unknownRoute(req.raw));
  // The router would answer HEAD by opening a stream that nobody reads.
  return async (request) => (request.method === "HEAD" ? unknownRoute(request) : app.fetch(request));
}

function unknownRoute({ method, url }: Request): Response {
  const advice = "If the handler is mounted below a path, give it that as basePath.";
  return errorResponse(
    new HttpError("unknown_route", `There is no route ${method} ${new URL(url).pathname}. ${advice}`),
  );
}
