import type { ConsoleSettings } from "../console/log-page.js";
import { check } from "../core/ports/check.js";
import { SessionError } from "../core/ports/index.js";
import type { Session } from "../core/session.js";
import { connectionOf, type Pool } from "../pool/pool.js";
import type { PoolConnection } from "../pool/pool-connection.js";
import { type PendingItem, pendingIn } from "../pool/queries.js";
import { findRun } from "../pool/wait.js";
import type { Method, ParamsOf } from "../rpc/protocol/table.js";
import { type Act, type Authorize, type Grant, requireConsent } from "./authorize.js";
import { checkParams, readJson } from "./body.js";
import { HttpError, type OnError } from "./errors.js";

/** What answers a route. What it gives is sent as JSON, unless it is a `Response`. */
export type Handle = (call: Call) => Promise<unknown>;

/** By method and path, in which `:id` is the session's id. */
export type Routes = Record<`${"GET" | "POST" | "DELETE"} /${string}`, Handle>;

/** What all the requests of one handler share. */
export interface Site {
  pool: Pool;
  authorize: Authorize;
  console: ConsoleSettings | undefined;
  maxBodyBytes: number;
  onError: OnError | undefined;
}

/** One request to a route. It is about one session at most, which is the one that it authorises, reads and acts on. */
export class Call {
  readonly pool: Pool;
  readonly connection: PoolConnection;

  constructor(
    readonly site: Site,
    readonly request: Request,
    /** The variable parts of the path. */
    readonly path: Record<string, string>,
  ) {
    this.pool = site.pool;
    this.connection = connectionOf(site.pool);
  }

  get sessionId(): string {
    return this.path.id as string;
  }

  /** Throws unless the application consents. */
  authorize(act: Omit<Act, "sessionId">): Promise<Grant> {
    const { id: sessionId } = this.path;
    return requireConsent(this.site.authorize, this.request, sessionId === undefined ? act : { ...act, sessionId });
  }

  async body<M extends Method>(method: M): Promise<ParamsOf<M>> {
    return checkParams(method, await readJson(this.request, this.site.maxBodyBytes));
  }

  /** The URL's parameters. Others than these are refused, but for `token`, which is left to `authorize`. */
  query<Name extends string>(names: readonly Name[]): Partial<Record<Name, string>> {
    if (!this.request.url.includes("?")) return {};
    const { token: _, ...given } = Object.fromEntries(new URL(this.request.url).searchParams);
    const unknown = Object.keys(given).find((name) => !names.includes(name as Name));
    if (unknown === undefined) return given as Partial<Record<Name, string>>;
    const problem = `This route has no parameter ${JSON.stringify(unknown)}. It has ${names.join(", ") || "none"}.`;
    throw new HttpError("invalid_params", problem);
  }

  /** Reads the session, which must exist. */
  async read<T>(look: (session: Session) => Promise<T>): Promise<T> {
    const found = await this.readIfAny(async (session) => ({ value: await look(session) }));
    if (!found) throw this.notFound();
    return found.value;
  }

  assertExists(): Promise<void> {
    return this.read(async () => {});
  }

  /** Undefined if there is no such session. */
  readIfAny<T>(look: (session: Session) => Promise<T>): Promise<T | undefined> {
    this.connection.assertOpen();
    return this.connection.read(this.sessionId, look);
  }

  /** The session's calls that need a person. */
  async pending(): Promise<PendingItem[]> {
    return (await this.readIfAny((session) => pendingIn(session, this.connection.backend.mailbox))) ?? [];
  }

  /** How a run stands. Undefined if the session has never heard of it. */
  findRun(lane: string, runId: string) {
    const target = { session: this.sessionId, lane, runId };
    return this.read((session) => findRun(session, target, this.connection.backend.mailbox));
  }

  notFound(): SessionError {
    return new SessionError("session_not_found", `There is no session ${JSON.stringify(this.sessionId)}.`);
  }
}

/** A parameter of the URL that is a whole number. */
export function wholeNumber(name: string, text: string | undefined): number | undefined {
  check(text === undefined || /^\d{1,15}$/.test(text), `${name} must be a whole number.`);
  return text === undefined ? undefined : Number(text);
}

/** A parameter of the URL that is on or off, such as `?wait`. */
export const isOn = (text: string | undefined) => text !== undefined && text !== "false" && text !== "0";
