import { err, type ModelContext, type ModelFailure, type ModelRequest, type Result } from "../../core/ports/index.js";
import { askedFor, type Concession, GUESSES, type Guess, LAST_GUESSES, PLAINEST } from "./concessions.js";
import type { Form } from "./form.js";
import type { WireRequest } from "./protocol.js";
import { type Refusal, statedWindow } from "./refusal.js";

/** A request that failed. It has a `refusal` if the server answered before any of a reply was shown. */
export interface Rejection {
  failure: ModelFailure;
  refusal?: Refusal;
}

/** One call of the model port, as negotiation needs it. */
export interface Exchange<T> {
  ctx: ModelContext;
  toWire(request: ModelRequest, form: Form): WireRequest;
  /** The body that would be sent, to tell whether a concession changes anything. */
  spell(wire: WireRequest): string;
  send(wire: WireRequest): Promise<Result<T, Rejection>>;
  /** Sends a request only to learn whether it is accepted. */
  test(wire: WireRequest): Promise<Result<unknown, Rejection>>;
}

/** What is remembered of one conversation. */
interface Memory {
  form: Form;
  /** What was found by guessing. */
  guessed: Form;
  /** The notes that the host has been told of. */
  notes: ReadonlySet<string>;
}

/** How a request fared, and with which concessions beyond those already made. */
type Round<T> = { result: Result<T, Rejection>; wire: WireRequest; made: Concession[] };

const MAX_CONVERSATIONS = 1000;
const BUSY = /overload|capacity|unavailable|busy|timed? ?out/i;
const CONTROL: ModelRequest["messages"] = [{ role: "user", content: [{ type: "text", text: "Reply with OK." }] }];

const merged = (form: Form, made: readonly Concession[]): Form =>
  Object.assign({}, form, ...made.map(({ change }) => change));

/**
 * Finds a form of request that one model accepts, and remembers it. It leaves the conversation's content to the
 * harness. A refused request costs nothing.
 */
export class Negotiator {
  #form: Form = {};
  readonly #conversations = new Map<string, Memory>();
  /** A guess may have worked by chance, so other conversations do not inherit it. They try it first. */
  readonly #goodGuesses = new Set<Guess>();

  async send<T>(request: ModelRequest, exchange: Exchange<T>): Promise<Result<T, ModelFailure>> {
    const memory = this.#conversations.get(request.cacheKey) ?? { form: {}, guessed: {}, notes: new Set() };
    const form = { ...this.#form, ...memory.guessed, ...memory.form, ...(request.probe && PLAINEST) };
    let round = await heed(request, form, [], exchange, exchange.send);
    let guessed: Guess | undefined;
    if (!request.probe && isUnexplained(round.result, exchange.ctx.lastAttempt)) {
      [round, guessed] = await this.#guess(request, form, round, exchange);
    }
    const { result } = round;
    if (result.ok) {
      if (!request.probe) this.#keep(request.cacheKey, memory, round, guessed, exchange.ctx);
      return result;
    }
    // What was guessed may only have made an overgrown request a little smaller.
    if (["refused", "overflow"].includes(result.error.failure.kind)) memory.guessed = {};
    return err(request.probe && isUnexplained(result, true) ? as("refused", result.error) : result.error.failure);
  }

  /** Finds out, for a refusal in words that we do not know, whether the fault is the server's, the form's or the content's. */
  async #guess<T>(
    request: ModelRequest,
    form: Form,
    first: Round<T>,
    exchange: Exchange<T>,
  ): Promise<[Round<T>, Guess?]> {
    const { made } = first;
    const isSettled = ({ result }: Round<unknown>) => !isUnexplained(result, true);
    const attempt = (...more: Guess[]) => heed(request, form, [...made, ...more], exchange, exchange.send);
    const test = (messages: ModelRequest["messages"]) =>
      heed({ ...request, messages }, { ...form, ...PLAINEST }, made, exchange, exchange.test);
    const failed = (failure: ModelFailure): [Round<T>] => [{ ...first, result: err({ failure }) }];

    const again = await attempt();
    if (again.result.ok || isSettled(again)) return [again];
    const { error } = again.result;
    const control = await test(CONTROL);
    if (!control.result.ok) {
      const isDown = [error, control.result.error].some(({ failure }) => failure.kind === "transient");
      return failed(as(isDown ? "transient" : "fatal", error));
    }
    const plainest = await test(request.messages);
    if (!plainest.result.ok) return failed(isSettled(plainest) ? plainest.result.error.failure : as("refused", error));
    // A fault that was mended meanwhile must not be put down to a guess.
    const mended = await attempt();
    if (isSettled(mended)) return [mended];

    const tried = new Set([exchange.spell(first.wire)]);
    for (const guess of [...this.#goodGuesses, ...GUESSES, ...LAST_GUESSES]) {
      const body = exchange.spell(exchange.toWire(request, merged(form, [...made, guess])));
      if (tried.has(body)) continue;
      tried.add(body);
      const round = await attempt(guess);
      if (isSettled(round)) return [round, guess];
    }
    return failed(as("fatal", error));
  }

  #keep(key: string, before: Memory, { wire, made }: Round<unknown>, guessed: Guess | undefined, ctx: ModelContext) {
    const notes = wire.notes.map((note, index) => `${index} ${note}`);
    const news = wire.notes.filter((_, index) => !before.notes.has(notes[index] as string));
    if (made.length + news.length === 0) return;
    for (const message of new Set([...made.flatMap(({ says }) => says ?? []), ...news])) {
      ctx.notify?.({ type: "concession", message });
    }
    const lasting = (scope: Concession["scope"]) => made.filter((it) => it.scope === scope && it !== guessed);
    const kept = guessed && guessed.scope !== "request" ? [guessed] : [];
    for (const guess of kept) this.#goodGuesses.add(guess);
    this.#form = merged(this.#form, lasting("model"));
    this.#conversations.delete(key);
    this.#conversations.set(key, {
      form: merged(before.form, lasting("conversation")),
      guessed: merged(before.guessed, kept),
      notes: new Set(notes),
    });
    const [oldest] = this.#conversations.keys();
    if (this.#conversations.size > MAX_CONVERSATIONS) this.#conversations.delete(oldest as string);
  }
}

/** Sends a request, and again with whatever the server asks for in words that we know. */
async function heed<T>(
  request: ModelRequest,
  form: Form,
  already: readonly Concession[],
  { toWire, spell, ctx }: Exchange<unknown>,
  send: (wire: WireRequest) => Promise<Result<T, Rejection>>,
): Promise<Round<T>> {
  const made = [...already];
  const tried = new Set<Concession>();
  let lastWords: string | undefined;
  for (let triesLeft = 8 + request.tools.length; ; triesLeft--) {
    let wire = toWire(request, merged(form, made));
    const result = await send(wire);
    const refusal = result.ok ? undefined : result.error.refusal;
    if (!refusal) return { result, wire, made };
    // The same words again mean that the hint was misread.
    if (refusal.message === lastWords && "hint" in (made.at(-1) as Concession)) {
      made.pop();
      wire = toWire(request, merged(form, made));
    }
    const helps = (it: Concession) => !tried.has(it) && spell(toWire(request, merged(wire.form, [it]))) !== spell(wire);
    const next = triesLeft > 0 && askedFor(refusal, wire).find(helps);
    if (!next) return { result, wire, made };
    const contextWindow = statedWindow(refusal);
    if (contextWindow) ctx.notify?.({ type: "window", contextWindow });
    lastWords = refusal.message;
    tried.add(next);
    made.push(next);
  }
}

/** Some servers refuse with a 500, or with an error that has no status. That counts once it has outlasted the retries. */
function isUnexplained(result: Result<unknown, Rejection>, countsServerError = false): boolean {
  if (result.ok || !result.error.refusal) return false;
  const { failure, refusal } = result.error;
  // A busy server may take small requests and not large ones, which is no fault of theirs.
  const isServerError = refusal.status === undefined ? !BUSY.test(refusal.details) : refusal.status === 500;
  return failure.kind === "refused" || (countsServerError && failure.kind === "transient" && isServerError);
}

const as = (kind: ModelFailure["kind"], { failure }: Rejection): ModelFailure => ({ ...failure, kind });
