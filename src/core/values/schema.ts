import type { Validator } from "@cfworker/json-schema";
import { check } from "../ports/check.js";
import {
  AgentHarnessError,
  err,
  type Json,
  type JsonObject,
  messageOf,
  ok,
  type Result,
  type Schema,
  type StandardSchema,
} from "../ports/index.js";
import { isObject } from "../ports/is-object.js";
import { clone } from "./json.js";
import { type Issue, parseKeepingIntegers } from "./large-integers.js";
import { issueAt, plainIssues } from "./schema-issues.js";

/** A schema of any supported kind, ready for use. */
export interface CompiledSchema {
  json: JsonObject;
  /** The parsed value, or what is wrong in words that a model can act on. Leaves `value` alone, and never throws. */
  parse(value: Json): Promise<Result<unknown, string>>;
}

const MAX_ISSUES = 30;
const TYPES: Json[] = ["object", "array", "string", "number", "integer", "boolean", "null"];

function isStandard(schema: Schema): schema is StandardSchema {
  return schema["~standard"] !== undefined;
}

/** A pool gives the same tools to every session, and to convert a schema costs ten times as much as to copy it. */
const converted = new WeakMap<StandardSchema, JsonObject>();

function jsonSchemaOf(schema: StandardSchema, what: string): JsonObject {
  const json = converted.get(schema) ?? convert(schema, what);
  converted.set(schema, json);
  return json;
}

function convert(schema: StandardSchema, what: string): JsonObject {
  const standard = schema["~standard"];
  check(standard.jsonSchema, `${what} gives no JSON Schema. Use zod 4 (not zod/mini), or pass a JSON Schema.`);
  try {
    const { $schema: _, ...json } = standard.jsonSchema.input({ target: "draft-2020-12" });
    return json as JsonObject;
  } catch (cause) {
    throw new AgentHarnessError("invalid_argument", `${what} has no JSON Schema: ${messageOf(cause)}`, { cause });
  }
}

async function parseStandard(schema: StandardSchema, value: Json): Promise<Result<unknown, Issue[]>> {
  const verdict = await schema["~standard"].validate(value);
  if (!verdict.issues) return ok(verdict.value);
  const keyOf = (part: PropertyKey | { key: PropertyKey }) => String(typeof part === "object" ? part.key : part);
  return err(verdict.issues.map(({ path = [], message }) => issueAt(path.map(keyOf), message)));
}

/** Prepares a schema. `what` names it in a refusal. */
export function compileSchema(schema: Schema, what: string): CompiledSchema {
  check(isObject(schema) || typeof schema === "function", `${what} must be a zod schema or a JSON Schema.`);
  const fields = isStandard(schema) ? [] : Object.values({ ...schema, ...(schema.properties as object) });
  check(!fields.some((field) => Object(field)["~standard"]), `${what} holds loose zod fields. Wrap them in z.object.`);
  const json = clone(isStandard(schema) ? jsonSchemaOf(schema, what) : (schema as JsonObject));
  const isKnown = [json.type ?? []].flat().every((type) => TYPES.includes(type));
  check(isKnown, `${what} has the type ${JSON.stringify(json.type)}. The types are ${TYPES.join(", ")}.`);
  let validator: Promise<Validator> | undefined;

  async function parsePlain(value: Json): Promise<Result<unknown, Issue[]>> {
    validator ??= import("@cfworker/json-schema").then(({ Validator }) => new Validator(clone(json), "2020-12", false));
    const { valid, errors } = (await validator).validate(value);
    return valid ? ok(value) : err(plainIssues(errors, json, value));
  }

  return {
    json,
    async parse(value) {
      try {
        const result = await (isStandard(schema)
          ? parseKeepingIntegers(value, (copy) => parseStandard(schema, copy), "typed")
          : parseKeepingIntegers(value, parsePlain, "plain"));
        if (result.ok) return result;
        const lines = result.error.slice(0, MAX_ISSUES).map(({ text }) => text);
        if (result.error.length > MAX_ISSUES) lines.push(`And ${result.error.length - MAX_ISSUES} more.`);
        return err(lines.join("\n"));
      } catch (thrown) {
        return err(messageOf(thrown));
      }
    },
  };
}
