// A pool behind the handler, and a model that a test steers.
import { AgentHarness, askUser, err, memoryStorage, ok, Session, startPool, subagent, textOf } from "belay-harness";
import { httpHandler } from "belay-harness/http";
import { scriptedModel } from "belay-harness/testing";
import { connectionOf } from "../../src/pool/pool.js";

export const API = "http://belay.test/chat";

/** "call a b" calls those tools at once. Anything else is quoted, as is what the tools say. */
function byPlan({ messages }) {
  const last = messages.at(-1);
  const [verb, ...names] = textOf(last.content).split(" ");
  if (last.resultOf) return `Later: ${textOf(last.content.slice(1))}`;
  if (last.role !== "user" || verb !== "call") return `Heard: ${textOf(last.content)}`;
  const argsOf = { ask_user: { question: "Which?" }, helper: { task: "call refund" } };
  return { text: "On it.", toolCalls: names.map((name) => ({ name, args: argsOf[name] ?? { cents: 500 } })) };
}

export async function httpRig(
  { onTestFinished },
  { script = byPlan, model = scriptedModel(script), authorize = () => true, agent = {}, ...options } = {},
) {
  const effects = [];
  const acts = [];
  const faults = [];
  const tool = (name, settings, work = () => ({ paid: true })) => ({
    name,
    description: name,
    parameters: { type: "object", properties: { cents: { type: "number" } } },
    ...settings,
    execute(args, ctx) {
      effects.push({ name, args, context: ctx.context });
      return work(ctx);
    },
  });
  const refund = tool("refund", { needsApproval: true });
  const tools = [
    refund,
    tool("pay"),
    tool("look", { readOnly: true }, () => "found"),
    tool("later", { needsApproval: true, background: true }, () => "sent"),
    tool("parcel", { readOnly: true }, (ctx) => ctx.waitFor("parcel")),
    tool("nap", { readOnly: true }, (ctx) => ctx.sleep(86_400_000)),
    tool("flaky", {}, () => Promise.reject(new Error("timed out"))),
    subagent({ name: "helper", description: "Helps", tools: [refund] }),
    askUser(),
  ];
  const storage = memoryStorage();
  const pool = await startPool({
    store: storage,
    harness: (session) => AgentHarness.create({ session, model, tools, retry: { baseDelayMs: 1 }, ...agent }),
  });
  onTestFinished(() => pool.close({ graceMs: 0 }));
  const handler = httpHandler({
    pool,
    authorize: (request, act) => acts.push(act) && authorize(request, act),
    onError: (error) => faults.push(error),
    ...options,
  });

  const fetch = (url, init) => handler(new Request(new URL(url, API), init));
  async function send(method, path, body = undefined, headers = {}) {
    const response = await fetch(path, {
      method,
      headers,
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
    const text = await response.text();
    const isJson = response.headers.get("content-type") === "application/json";
    return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
  }
  return {
    ...{ pool, storage, handler, fetch, send, effects, acts, faults },
    get: (path, headers = {}) => send("GET", path, undefined, headers),
    post: (path, body = undefined, headers = {}) => send("POST", path, body, headers),
    records: async (id = "s") => (await Session.open(storage, id, { readOnly: true })).records(),
    isWatched: (id = "s") => connectionOf(pool).backend.notices.isWatched(id),
  };
}

/** Reads server-sent events one by one. */
export function eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const seen = [];
  let text = "";
  async function next() {
    for (;;) {
      const found = /^data: (.*)\n\n/m.exec(text);
      if (found) {
        text = text.slice(found.index + found[0].length);
        return seen[seen.push(found[1] === "[DONE]" ? { type: "[DONE]" } : JSON.parse(found[1])) - 1];
      }
      const { value, done } = await reader.read();
      if (done) return undefined;
      text += value;
    }
  }
  async function until(type) {
    for (let event = await next(); ; event = await next()) if (!event || event.type === type) return event;
  }
  return { next, until, seen, close: () => reader.cancel() };
}

/** A model that writes what the test tells it to, when it does. */
export function handModel() {
  const requests = [];
  const waiting = [];
  return {
    provider: "test",
    id: "hand",
    generate: (_request, { update, signal }) =>
      new Promise((resolve) => {
        const end = (reply) => resolve(reply.failure ? err(reply.failure) : ok(reply));
        const request = { end, signal, write: (delta, type = "text_delta") => update({ type, delta }) };
        if (waiting.length > 0) waiting.shift()(request);
        else requests.push(request);
      }),
    /** The next request: `write` streams a piece, and `end` gives the whole reply. */
    next: () => (requests.length > 0 ? Promise.resolve(requests.shift()) : new Promise((take) => waiting.push(take))),
  };
}
