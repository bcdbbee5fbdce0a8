import { ASK_USER } from "../agent/ask-user.js";
import { HttpError } from "./errors.js";

/** What a request wants to do. */
export interface Act {
  /** `answer` is to a question of `askUser`, and `approve` includes denying. `list` is across sessions. */
  action: "read" | "prompt" | "answer" | "signal" | "approve" | "settle" | "resume" | "abort" | "list" | "delete";
  sessionId?: string;
  lane?: string;
  /** The tool whose call is answered, as the store has it. Absent if no such call waits. */
  toolName?: string;
  /** The name of the signal. */
  name?: string;
}

/** Consent, with what only the server can say. */
export interface Grant {
  /** Who acts. It is stored with an approval, a denial, a signal or a settlement. */
  by?: string;
  /** The `context` of the run that a prompt starts. It is never served. */
  context?: unknown;
  /** Confines the request to sessions whose id starts with this. */
  prefix?: string;
}

/** Decides on one act of a request. The request's body has been read. */
export type Authorize = (request: Request, act: Act) => Verdict | Promise<Verdict>;
type Verdict = boolean | Grant | null | undefined;

/** Throws unless `authorize` consents. */
export async function requireConsent(authorize: Authorize, request: Request, act: Act): Promise<Grant> {
  const verdict = await authorize(request, { ...act });
  const grant = verdict === true ? {} : verdict && checkGrant(verdict);
  if (grant && (act.sessionId?.startsWith(grant.prefix ?? "") ?? true)) return grant;
  const advice = act.action === "signal" && act.name === ASK_USER ? " To answer a question, give its callId." : "";
  throw new HttpError("forbidden", `This request may not ${act.action}.${advice}`);
}

/** A `Response`, a user record or a `prefix` that is misspelt or undefined must not pass for consent. */
function checkGrant(verdict: unknown): Grant {
  const isPlain = Object.getPrototypeOf(verdict) === Object.prototype;
  const fits = ([key, value]: [string, unknown]) =>
    key === "context" ||
    (key === "by" && value === undefined) ||
    ((key === "by" || key === "prefix") && typeof value === "string");
  if (isPlain && Object.entries(verdict as Grant).every(fits)) return verdict as Grant;
  throw new TypeError("authorize must give false, true or { by?: string, context?, prefix?: string }.");
}
