import { type JsonObject, parseExactJson } from "../ports/index.js";
import { isObject } from "../ports/is-object.js";
import { type Form, formsAt, formsFitting, formsOf, typesOf } from "./schema-forms.js";

/**
 * A model's arguments with the slips mended that have only one reading: a number, boolean, array or object sent as JSON
 * text, and null for a field that is optional. A value of a type that the schema allows is never changed.
 */
export function readLeniently(schema: JsonObject, args: JsonObject): JsonObject {
  if (!mayHoldSlip(args)) return args;

  function read(given: unknown, allowed: Form[]): unknown {
    const value =
      typeof given === "string" && formsFitting(allowed, given).length === 0 ? unquote(given, allowed) : given;
    if (typeof value !== "object" || value === null) return value;
    const forms = formsFitting(allowed, value);
    if (forms.length === 0) return value;
    const at = (key: string) => formsAt(forms, value, key, schema);
    if (!isObject(value)) return (value as unknown[]).map((item, index) => read(item, at(String(index))));

    const isOptional = (key: string) =>
      forms.some(({ properties = {} }) => Object.hasOwn(properties, key)) &&
      !forms.every(({ required }) => Array.isArray(required) && required.includes(key));
    const meansAbsent = (key: string) =>
      value[key] === null && isOptional(key) && formsFitting(at(key), null).length === 0;
    const keys = Object.keys(value).filter((key) => !meansAbsent(key));
    return Object.fromEntries(keys.map((key) => [key, read(value[key], at(key))]));
  }

  try {
    return read(args, formsOf(schema, schema)) as JsonObject;
  } catch {
    // Another program's schema may be malformed. Its own check then has the last word.
    return args;
  }
}

/** Whether there is a null in a value, or a string that starts as JSON does. Most arguments have neither. */
function mayHoldSlip(value: unknown): boolean {
  if (typeof value === "string") return /^\s*(?:[-\d[{"]|true|false|null)/i.test(value);
  return typeof value === "object" && (value === null || Object.values(value).some(mayHoldSlip));
}

/** The value that some JSON text stands for, if that has an allowed type. */
function unquote(text: string, allowed: readonly Form[]): unknown {
  try {
    const value = parseExactJson(/^(?:True|False)$/.test(text) ? text.toLowerCase() : text);
    const forms = formsFitting(allowed, value);
    // Where a whole number is wanted, "1.000" may be a thousand.
    const isDoubtful =
      typeof value === "number" && /\.\d{3}/.test(text) && !forms.some((form) => typesOf(form)?.includes("number"));
    return forms.length > 0 && !isDoubtful && value !== Infinity && value !== -Infinity ? value : text;
  } catch {
    return text;
  }
}
