import type { Json, JsonObject, ToolSpec } from "../../core/ports/index.js";
import { shortId } from "./short-id.js";

/** Whether a JSON value is an object. */
export const isObject = (value: Json | undefined): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** A name that every provider accepts. It depends on no other tool, so it stays the same when the tools change. */
export function wireToolName(name: string): string {
  if (/^[A-Za-z_][\w-]{0,63}$/.test(name)) return name;
  const readable = name.replace(/[^\w-]/g, "_").replace(/^(?=[\d-])/, "_");
  return `${readable.slice(0, 54)}_${shortId(name)}`;
}

/** The real name of each tool that goes by another. */
export function realToolNames(tools: readonly ToolSpec[]): [wire: string, real: string][] {
  return tools.map(({ name }): [string, string] => [wireToolName(name), name]).filter(([wire, real]) => wire !== real);
}

/** A tool as providers accept it. Its schema may get looser: the harness validates arguments against the real one. */
export function toWireTool({ name, description, parameters }: ToolSpec): ToolSpec {
  return { name: wireToolName(name), description, parameters: objectSchema(repair(parameters) as JsonObject) };
}

/** The last resort for a tool whose schema was refused: any object, with the schema told in words. */
export function withoutSchema(tool: ToolSpec): ToolSpec {
  const description = `${tool.description}\n\nIts arguments follow this schema: ${JSON.stringify(tool.parameters)}`;
  return { ...tool, description, parameters: { type: "object", properties: {} } };
}

/** Providers want a plain object at the root, so a union becomes one object with the properties of all its members. */
function objectSchema(root: JsonObject): JsonObject {
  const { $schema: _, $ref, anyOf, oneOf, allOf, not: _not, enum: _enum, const: _const, ...schema } = root;
  const members = (list: Json | undefined) =>
    (Array.isArray(list) ? list : []).filter(isObject).map((member) => ({ ...resolve(root, member.$ref), ...member }));
  const all = [schema, resolve(root, $ref), ...members(allOf)];
  const alternatives = members(anyOf ?? oneOf);

  const shapes = new Map<string, Map<string, Json>>();
  for (const { properties } of [...all, ...alternatives]) {
    for (const [key, shape] of Object.entries(isObject(properties) ? properties : {})) {
      shapes.set(key, (shapes.get(key) ?? new Map()).set(JSON.stringify(shape), shape));
    }
  }
  const properties = Object.fromEntries(
    [...shapes].map(([key, found]) => [key, found.size > 1 ? { anyOf: [...found.values()] } : [...found.values()][0]]),
  ) as JsonObject;
  const requiredBy = ({ required }: JsonObject = {}) => (Array.isArray(required) ? required : []);
  const always = requiredBy(alternatives[0]).filter((key) => alternatives.every((it) => requiredBy(it).includes(key)));
  const required = [...new Set([...all.flatMap((member) => requiredBy(member)), ...always])];
  return { ...schema, type: "object", properties, ...(required.length > 0 && { required }) };
}

function resolve(root: JsonObject, ref: Json | undefined): JsonObject {
  if (typeof ref !== "string" || !ref.startsWith("#/")) return {};
  let found: Json | undefined = root;
  for (const key of ref.split("/").slice(1)) found = isObject(found) ? found[key] : undefined;
  return isObject(found) ? found : {};
}

/** Mends what is common in the wild and fails a whole request: an array without `items`, and `required: true`. */
function repair(schema: Json): Json {
  if (Array.isArray(schema)) return schema.map(repair);
  if (!isObject(schema)) return schema;
  const copy = { ...schema };
  if (copy.type === "array") copy.items ??= {};
  if (!Array.isArray(copy.required)) delete copy.required;
  for (const key of ["items", "additionalProperties", "anyOf", "oneOf", "allOf"]) {
    if (copy[key] !== undefined) copy[key] = repair(copy[key]);
  }
  for (const key of ["properties", "$defs", "definitions"]) {
    const named = copy[key];
    if (isObject(named)) copy[key] = Object.fromEntries(Object.entries(named).map(([name, it]) => [name, repair(it)]));
  }
  return copy;
}
