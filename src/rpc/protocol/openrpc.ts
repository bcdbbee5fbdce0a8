import * as z from "zod";
import manifest from "../../../package.json" with { type: "json" };
import { CALLBACKS, NOTIFICATIONS } from "./callbacks.js";
import { METHODS, PROGRESS, PROTOCOL_VERSION } from "./methods.js";
import { reports } from "./reports.js";
import { NAMED } from "./shapes.js";
import type { Method } from "./table.js";
import { nameInnerTypes, nameType, pascalCase, SCHEMAS } from "./type-names.js";

/** A JSON Schema. */
export type JsonSchema = z.core.JSONSchema.JSONSchema;

/** One method of an OpenRPC document. A notification has no `result`. */
export interface OpenRpcMethod {
  name: string;
  summary: string;
  paramStructure: "by-name";
  params: { name: string; required: boolean; schema: JsonSchema }[];
  result?: { name: string; schema: JsonSchema };
  /** Who answers it, or for a notification who receives it. */
  "x-handled-by": "server" | "host";
}

/** The whole protocol, in both directions, as an OpenRPC document. */
export function openRpcDocument() {
  const tables: [Record<string, Method>, "server" | "host"][] = [
    [{ ...METHODS, ...PROGRESS }, "server"],
    [{ ...NOTIFICATIONS, ...CALLBACKS }, "host"],
  ];
  const shapes = reports();
  const registry = z.registry<{ id: string }>();
  const all = tables.flatMap(([table, side]) =>
    Object.entries(table).map(([name, entry]) => ({ name, side, ...entry })),
  );
  for (const { name, params, result } of all) {
    registry.add(z.object({ params: z.object(params(shapes)), ...(result && { result: result(shapes) }) }), {
      id: name,
    });
  }
  for (const [shape, id] of NAMED) registry.add(shape, { id });
  const { schemas } = z.toJSONSchema(registry, { target: "draft-7", io: "input", uri: (id) => SCHEMAS + id });

  const components: Record<string, JsonSchema> = {};
  for (const id of NAMED.values()) {
    const { $id: _, $schema: __, ...schema } = schemas[id] as JsonSchema;
    components[id] = nameInnerTypes(schema, id, components);
  }
  const methods = all.map(({ name, summary, side }): OpenRpcMethod => {
    const { params, result } = (schemas[name] as JsonSchema).properties as { params: JsonSchema; result?: JsonSchema };
    return {
      name,
      summary,
      paramStructure: "by-name",
      params: Object.entries(params.properties ?? {})
        .map(([key, schema]) => ({
          name: key,
          required: !!params.required?.includes(key),
          schema: nameType(schema as JsonSchema, pascalCase(`${name}/${key}`), components),
        }))
        // OpenRPC wants the required ones first.
        .sort((a, b) => Number(b.required) - Number(a.required)),
      result: result && { name: "result", schema: nameType(result, pascalCase(`${name}/result`), components) },
      "x-handled-by": side,
    };
  });
  return {
    openrpc: "1.3.2",
    info: { title: "Belay", version: manifest.version, "x-protocol-version": PROTOCOL_VERSION },
    methods,
    components: { schemas: Object.fromEntries(Object.entries(components).sort(([a], [b]) => (a < b ? -1 : 1))) },
  };
}
