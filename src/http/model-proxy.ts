import { check, checkFields } from "../core/ports/check.js";
import { err, type Model, type ModelContext, type ModelRequest } from "../core/ports/index.js";
import { toReply } from "../core/values/reply.js";
import { reports } from "../rpc/protocol/reports.js";
import { flag } from "../rpc/protocol/shapes.js";
import { method, type ParamsOf } from "../rpc/protocol/table.js";
import { requireConsent } from "./authorize.js";
import { checkParams, readJson } from "./body.js";
import { errorResponse, HttpError, jsonResponse, type OnError, publicError } from "./errors.js";
import { EventStream, frame } from "./event-stream.js";
import { checkHandlerOptions, type HandlerOptions } from "./options.js";

/** Which model to lend, and to whom. `authorize` is asked with the action `prompt`. */
export interface ModelProxyOptions extends HandlerOptions {
  model: Model;
}

const GENERATE = method("", () => ({ request: reports().ModelRequest, lastAttempt: flag.optional() }));

/** Serves one model, at any one path, to `proxyModel`. So a harness can run in a browser while the key stays here. */
export function modelProxy(options: ModelProxyOptions): (request: Request) => Promise<Response> {
  const { model } = checkFields("modelProxy", options, ["model", "authorize", "maxBodyBytes", "onError"]);
  check(typeof model?.generate === "function", "model must be a model, such as getModel gives.");
  const { authorize, maxBodyBytes, onError } = checkHandlerOptions(options);
  return async (request) => {
    try {
      await requireConsent(authorize, request, { action: "prompt" });
      if (request.method === "GET") {
        const { contextWindow, priced } = { ...model, ...(await model.describe?.()) };
        return jsonResponse({ contextWindow, priced });
      }
      if (request.method !== "POST") throw new HttpError("unknown_route", "The model proxy takes GET and POST.");
      const body = checkParams(GENERATE, await readJson(request, maxBodyBytes));
      return relay(model, body, new EventStream(request), onError);
    } catch (thrown) {
      return errorResponse(thrown, onError);
    }
  };
}

/** Sends what the model reports, and last its result. What waits for a slow reader is one reply at most. */
function relay(
  model: Model,
  { request, lastAttempt }: ParamsOf<typeof GENERATE>,
  stream: EventStream,
  onError?: OnError,
): Response {
  let due = "";
  let isAlive = false;
  let isDone = false;
  const send = (event: object) => {
    due += frame(event);
    stream.announceSoon();
  };
  const ctx: ModelContext = {
    signal: stream.signal,
    lastAttempt,
    update(delta) {
      if (delta) return send({ delta });
      isAlive = true;
      stream.announceSoon();
    },
    notify: (notice) => send({ notice }),
  };
  (async () => {
    const result = await model.generate(request as ModelRequest, ctx);
    if (!result.ok) return result;
    // The name of the true model lets its adapter know its own signatures when they come back.
    const reply = toReply(result.value);
    return { ok: true, value: { ...reply, model: reply.model ?? { provider: model.provider, id: model.id } } };
  })()
    .catch((thrown) => err({ kind: "fatal", message: publicError(thrown, onError, stream.signal).error.message }))
    .then((result) => {
      send({ result });
      isDone = true;
      stream.announce();
    });
  return stream.respond(() => {
    const text = due || (isAlive ? frame({}) : "");
    [due, isAlive] = ["", false];
    if (isDone) stream.finish();
    return text;
  });
}
