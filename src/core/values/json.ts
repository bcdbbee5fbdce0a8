import { AgentHarnessError, type Json } from "../ports/index.js";
import { isObject } from "../ports/is-object.js";

const MAX_DEPTH = 200;

/**
 * What `value` would be after a trip through JSON, except that a Map, a Set or a bigint keeps its content.
 * Whatever enters the session passes through here, so memory holds just what storage would give back.
 */
export function toJson(value: unknown, depth = 0): Json {
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value + 0 : null;
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null) return null;
  if (depth >= MAX_DEPTH) {
    throw new AgentHarnessError("invalid_argument", `A value is circular or nested over ${MAX_DEPTH} levels deep.`);
  }
  if (value instanceof Map) return toJson(Object.fromEntries(value), depth);
  if (Array.isArray(value) || value instanceof Set) return [...value].map((element) => toJson(element, depth + 1));
  const source = value as Record<string, unknown>;
  if (typeof source.toJSON === "function") return toJson(source.toJSON(), depth + 1);
  // Spreading first makes a key named __proto__ an ordinary field.
  const copy = { ...source };
  for (const key of Object.keys(copy)) {
    const field = copy[key];
    if (field === undefined || typeof field === "function") delete copy[key];
    else if (typeof field !== "string") copy[key] = toJson(field, depth + 1);
  }
  return copy as Json;
}

/** A copy of data that is already JSON, for code outside the harness to do with as it likes. */
export function clone<T>(value: T): T {
  return toJson(value, Number.NEGATIVE_INFINITY) as T;
}

/** Whether a value is the same as some JSON, in any order of keys. */
export function isSameJson(value: unknown, json: unknown): boolean {
  if (value === json) return true;
  if (typeof value !== "object" || typeof json !== "object" || !value || !json) return false;
  if (Object.getPrototypeOf(value) !== Object.getPrototypeOf(json)) return false;
  if (Array.isArray(json)) {
    const list = value as unknown[];
    return list.length === json.length && json.every((element, at) => isSameJson(list[at], element));
  }
  let unmatched = Object.keys(json).length;
  for (const key in value) {
    if (!Object.hasOwn(json, key) || !isSameJson(value[key as never], json[key as never])) return false;
    unmatched--;
  }
  return unmatched === 0;
}

/** JSON text that does not depend on the order of keys. */
export function canonical(value: unknown): string {
  return JSON.stringify(clone(value), (_, field) =>
    isObject(field) ? Object.fromEntries(Object.entries(field).sort(([a], [b]) => (a < b ? -1 : 1))) : field,
  );
}

/** A short, stored fingerprint that tells whether an id came back with other input. It guards against mistakes only. */
export function digest(value: unknown): string {
  const text = canonical(value);
  let low = 0x811c9dc5;
  let high = text.length;
  for (let i = 0; i < text.length; i++) {
    low = Math.imul(low ^ text.charCodeAt(i), 0x01000193);
    high = Math.imul(high ^ low, 0x5bd1e995) ^ (high >>> 15);
  }
  return `${(high >>> 0).toString(36)}-${(low >>> 0).toString(36)}`;
}
