/** Writes the reference page from the OpenRPC document. */
import { REFUSED, RPC_ERRORS } from "../../src/rpc/errors.js";

const code = (text) => `\`${text}\``;
const table = (head, rows) =>
  [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
const variantsOf = (schema) => schema.anyOf ?? schema.oneOf;
const fieldsOf = ({ properties, required = [] }) =>
  Object.entries(properties).map(([name, schema]) => ({ name, schema, required: required.includes(name) }));
const label = ({ name, required }) => code(required ? name : `${name}?`);

function typeOf(schema) {
  if (schema.$ref) {
    const name = schema.$ref.split("/").at(-1);
    return `[${name}](#${name.toLowerCase()})`;
  }
  if (schema.allOf) return typeOf(schema.allOf[0]);
  if (variantsOf(schema)) return variantsOf(schema).map(typeOf).join(" or ");
  if (schema.enum || "const" in schema)
    return (schema.enum ?? [schema.const]).map((value) => code(JSON.stringify(value))).join(" or ");
  if (schema.items) {
    const item = typeOf(schema.items);
    return `list of ${item.includes(" or ") && !schema.items.properties ? `(${item})` : item}`;
  }
  if (!schema.properties) return [schema.type ?? "any"].flat().join(" or ");
  const fields = fieldsOf(schema).map((field) => `${label(field)}: ${typeOf(field.schema)}`);
  return `{ ${[...fields, ...(schema.additionalProperties ? ["…"] : [])].join(", ")} }`;
}

function describeFields(fields, heading) {
  if (fields.every(({ schema }) => !schema.description)) {
    return `${heading}s: ${fields.map((field) => `${label(field)}: ${typeOf(field.schema)}`).join(", ") || "none"}`;
  }
  const rows = fields.map((field) => [label(field), typeOf(field.schema), field.schema.description ?? ""]);
  return table([heading, "Type", "Meaning"], rows);
}

function describeShape(schema) {
  if (schema.properties && !schema.additionalProperties) return describeFields(fieldsOf(schema), "Field");
  return variantsOf(schema)
    ? `One of:\n\n${variantsOf(schema)
        .map((one) => `- ${typeOf(one)}`)
        .join("\n")}`
    : typeOf(schema);
}

function describeMethod({ name, summary, params, result }) {
  const notes = Object.entries(result?.schema.properties ?? {}).flatMap(([field, { description }]) =>
    description ? `- ${code(field)}: ${description}` : [],
  );
  const answer = result && typeOf(result.schema);
  const parts = [`### ${code(name)}`, summary, describeFields(params, "Parameter"), answer && `Result: ${answer}`];
  return [...parts, notes.join("\n")].filter(Boolean).join("\n\n");
}

/** The page shows a type that has no description of its own where it is used. */
function inlined({ methods, components }) {
  const inline = (_, value) => {
    const { $ref } = value?.allOf?.[0] ?? value ?? {};
    const type = $ref && components.schemas[$ref.split("/").at(-1)];
    return type && !type.description ? { ...type, description: value.description } : value;
  };
  const described = Object.entries(components.schemas).filter(([, { description }]) => description);
  return JSON.parse(JSON.stringify({ methods, components: { schemas: Object.fromEntries(described) } }, inline));
}

export function referencePage(document) {
  const { methods, components } = inlined(document);
  const section = (title, side, isRequest) => [
    `## ${title}`,
    ...methods.filter((method) => method["x-handled-by"] === side && !!method.result === isRequest).map(describeMethod),
  ];
  const errors = Object.entries(RPC_ERRORS).map(([name, [number, meaning]]) => [number, code(name), meaning]);
  const parts = [
    "# RPC reference",
    "<!-- Made from src/rpc/protocol by: npx vitest run test/rpc/reference.test.ts --update -->",
    "[RPC](rpc.md) explains the protocol, and `belay rpc --schema` prints this page as OpenRPC. A name that ends in `?` " +
      "is optional. `lane` defaults to `main`, and a method that concerns no lane ignores it.",
    ...section("Requests from the host", "server", true),
    ...section("Notifications from the host", "server", false),
    ...section("Requests from the server", "host", true),
    ...section("Notifications from the server", "host", false),
    "## Types",
    ...Object.entries(components.schemas).map(
      ([name, schema]) => `### ${name}\n\n${schema.description}\n\n${describeShape(schema)}`,
    ),
    "## Errors",
    `A refusal by the harness has the code ${REFUSED} (-32602 for \`invalid_argument\`), and one of [its errors](errors.md) ` +
      "as `data.name` and `data.code`. The protocol's own errors have the `data.name` `RpcError`:",
    table(["`code`", "`data.code`", "Meaning"], errors),
  ];
  return `${parts.join("\n\n")}\n`;
}
