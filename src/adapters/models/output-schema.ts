import type { Json, JsonObject } from "../../core/ports/index.js";
import { isObject } from "./tool-specs.js";

/** Keywords that shape a value in ways that the providers' grammars do not all express. */
const INEXPRESSIBLE = ["$ref", "allOf", "not", "if", "prefixItems", "patternProperties"];

/**
 * The schema in the subset that every provider enforces while it samples, or undefined if the subset would forbid a
 * right answer (optional properties, open records). Bounds and formats are left to the harness's validation.
 */
export function enforceableSchema(schema: JsonObject): JsonObject | undefined {
  return schema.type === "object" ? narrow(schema) : undefined;
}

function narrow(schema: Json | undefined): JsonObject | undefined {
  if (!isObject(schema) || INEXPRESSIBLE.some((keyword) => keyword in schema)) return undefined;
  const kept = Object.fromEntries(
    Object.entries(schema).filter(([keyword]) => ["type", "description", "enum", "const"].includes(keyword)),
  );
  const union = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(union)) {
    const anyOf = union.map(narrow);
    return !schema.type && anyOf.every(isObject) ? { ...kept, anyOf } : undefined;
  }
  const types = [schema.type].flat();
  if (types.includes("array")) {
    const items = narrow(schema.items);
    if (!items) return undefined;
    kept.items = items;
  }
  if (types.includes("object")) {
    const { properties, required, additionalProperties } = schema;
    if (!isObject(properties) || !Array.isArray(required) || additionalProperties) return undefined;
    const entries = Object.entries(properties).map(([key, shape]) => [key, narrow(shape)] as const);
    const closed = entries.length > 0 && entries.length === required.length;
    if (!closed || !entries.every(([key, shape]) => shape && required.includes(key))) return undefined;
    Object.assign(kept, { properties: Object.fromEntries(entries), required, additionalProperties: false });
  }
  return schema.type ? kept : undefined;
}
