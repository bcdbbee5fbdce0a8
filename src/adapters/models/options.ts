import { check, checkFields } from "../../core/ports/check.js";
import type { JsonObject } from "../../core/ports/index.js";
import { isObject } from "../../core/ports/is-object.js";
import type { Price } from "./catalogue.js";

/** What you know of a model better than the catalogue does. */
export interface ModelLimits {
  /** The size of its context, in tokens. */
  contextWindow?: number;
  /** The most tokens that one reply may have. */
  maxTokens?: number;
  /** Gives usage a cost, as a dollar budget needs. */
  price?: Price;
}

/** What you add to each request. */
export interface RequestExtras {
  /** More fields for the request, such as `{ temperature: 0 }`. They win over Belay's own, and are never dropped. */
  body?: JsonObject;
  /** Tools that the provider runs, in its own terms, such as `{ type: "web_search" }`. */
  providerTools?: readonly JsonObject[];
}

/** The fields that make a request what the harness asked for. */
const RESERVED = ["model", "messages", "input", "system", "instructions", "tools", "stream", "background"];

/** Refuses options that no request could succeed with. */
export function checkOptions(model: string, options: ModelLimits & RequestExtras): void {
  const { contextWindow, maxTokens, price, body = {}, providerTools = [] } = options;
  for (const [field, value] of Object.entries({ contextWindow, maxTokens })) {
    const isCount = value === undefined || (Number.isInteger(value) && value > 0);
    check(isCount, `The ${field} of ${model} must be a whole number above 0, not ${value}.`);
  }
  check(isObject(body), `The body of ${model} must be an object, such as { temperature: 0 }.`);
  const reserved = RESERVED.find((field) => field in body);
  const advice = reserved === "tools" ? "Use providerTools." : "The harness sets it.";
  check(!reserved, `The body of ${model} cannot have \`${reserved}\`. ${advice}`);
  check(
    Array.isArray(providerTools) && providerTools.every(isObject),
    `The providerTools of ${model} must be a list of objects, such as [{ type: "web_search" }].`,
  );
  if (!price) return;
  const prices = checkFields("A price", price, ["input", "output", "cacheRead", "cacheWrite"]);
  const { input, output, cacheRead = 0, cacheWrite = 0 } = prices;
  for (const [field, value] of Object.entries({ input, output, cacheRead, cacheWrite })) {
    check(Number.isFinite(value) && value >= 0, `The ${field} price of ${model} must be 0 or more, not ${value}.`);
  }
}

/** Our fields with the user's over them. Objects are merged, and lists joined. */
export function withExtras(ours: object, extras: object | undefined): object {
  if (!extras) return ours;
  const fields: Record<string, unknown> = { ...ours };
  for (const [name, extra] of Object.entries(extras)) {
    const own = fields[name];
    if (Array.isArray(own) && Array.isArray(extra)) fields[name] = [...new Set([...own, ...extra])];
    // Two objects of different types, such as two kinds of thinking, have no fields in common.
    else if (isObject(own) && isObject(extra) && (extra.type ?? own.type) === own.type) {
      fields[name] = withExtras(own, extra);
    } else if (extra !== undefined) fields[name] = extra;
  }
  return fields;
}
