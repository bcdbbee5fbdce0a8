import type * as z from "zod";

type JsonSchema = z.core.JSONSchema.JSONSchema;

export const SCHEMAS = "#/components/schemas/";

/** The fields whose value tells the variants of a union apart. */
const TAGS = ["type", "role", "status"];

export const pascalCase = (text: string) => text.replace(/(?:^|[/_])(\w)/g, (_, first: string) => first.toUpperCase());

/**
 * Moves the objects and enums within a schema to `components`, each named for its place, since a code generator would
 * otherwise number them. A variant is named for its tag, as in `ToolStartEvent`.
 */
export function nameInnerTypes(schema: JsonSchema, name: string, components: Record<string, JsonSchema>): JsonSchema {
  const within = (inner: unknown, innerName: string) => nameType(inner as JsonSchema, innerName, components);
  const named = { ...schema };
  if (schema.items) named.items = within(schema.items, `${name}Item`);
  if (schema.properties) {
    const fields = Object.entries(schema.properties).map(([key, field]) => [
      key,
      within(field, name + pascalCase(key)),
    ]);
    named.properties = Object.fromEntries(fields);
  }
  for (const union of ["anyOf", "oneOf"] as const) {
    const variants = schema[union]?.flatMap((variant) => variantsOf(variant, name));
    if (variants) named[union] = variants.map(([variant, variantName]) => within(variant, variantName));
  }
  return named;
}

/** As {@link nameInnerTypes}, and moves the schema itself too. Its description stays where it was used. */
export function nameType(schema: JsonSchema, name: string, components: Record<string, JsonSchema>): JsonSchema {
  const { description, ...type } = nameInnerTypes(schema, name, components);
  if (!type.properties && !type.enum) return { ...type, description };
  if (name in components) throw new Error(`Two types of the protocol are named ${name}.`);
  components[name] = type;
  const reference = { $ref: SCHEMAS + name };
  return description ? { description, allOf: [reference] } : reference;
}

/** One variant for each value of its tag. */
function variantsOf(variant: JsonSchema, union: string): [JsonSchema, string][] {
  const properties = (variant.properties ?? {}) as Record<string, JsonSchema>;
  const tag = TAGS.find((key) => properties[key]?.const ?? properties[key]?.enum);
  const [first] = Object.keys(properties);
  if (!tag) return [[variant, first ? `${union}With${pascalCase(first)}` : union]];
  return (properties[tag]?.enum ?? [properties[tag]?.const]).map((value) => [
    { ...variant, properties: { ...properties, [tag]: { type: "string", const: value } } },
    pascalCase(String(value)) + union,
  ]);
}
