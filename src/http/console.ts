import { readLog } from "../console/log.js";
import { consoleResponse } from "../console/page.js";
import { type Route, wholeNumber } from "./call.js";

/** The console, and what only it reads. */
export const CONSOLE_ROUTES: Route[] = [
  {
    method: "GET",
    path: "/",
    async handle(call) {
      await call.authorize({ action: "list" });
      return consoleResponse(call.site.console);
    },
  },
  {
    method: "GET",
    path: "/sessions/:id/log",
    async handle(call) {
      const after = wholeNumber("after", call.query(["after"]).after) ?? 0;
      await call.authorize({ action: "read" });
      return call.read((session) => readLog(session, after, call.connection.backend.mailbox));
    },
  },
];
