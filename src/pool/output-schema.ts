import { check } from "../core/ports/check.js";
import type { Schema, StandardSchema } from "../core/ports/index.js";
import { type CompiledSchema, compileSchema } from "../core/values/schema.js";

/** What zod tells of each part of a schema as it converts it. */
interface ZodPart {
  zodSchema: { _zod: { def: ZodDefinition } };
  path: PropertyKey[];
}

interface ZodDefinition {
  type?: string;
  check?: string;
  pattern?: RegExp;
  checks?: ZodPart["zodSchema"][];
  out?: ZodPart["zodSchema"];
}

/** A JSON Schema's pattern is read with the flag `u`, and no other. */
function isStorable({ source, flags }: RegExp): boolean {
  try {
    return new RegExp(source, "u") && !/[ims]/.test(flags);
  } catch {
    return false;
  }
}

/** The check that JSON Schema cannot hold, if a part of a schema has one. */
function unstorableIn(definition: ZodDefinition): string | undefined {
  const { checks = [], out } = definition;
  for (const { check, pattern } of [definition, ...checks.map((one) => one._zod.def)]) {
    if (check === "custom") return "refinement";
    if (pattern && !isStorable(pattern)) return `regular expression ${pattern}`;
  }
  return out && out._zod.def.type !== "transform" ? "pipe" : undefined;
}

/**
 * Prepares an `outputSchema` for a pool. Any process may finish the run, and it has only the JSON Schema. zod leaves
 * out of that the checks which are code, so a schema that has one is refused.
 */
export function compileStorable(given: Schema): CompiledSchema {
  // What `z.toJSONSchema` gives hides the zod schema in a field that a copy leaves behind.
  const schema = given?.constructor === Object ? { ...given } : given;
  const compiled = compileSchema(schema, "outputSchema");
  const standard = (schema as Partial<StandardSchema>)["~standard"];
  const override = ({ zodSchema, path }: ZodPart) => {
    const unstorable = unstorableIn(zodSchema._zod.def);
    const where = path.filter((key) => key !== "properties").join(".") || "its top level";
    check(
      !unstorable,
      `outputSchema has a ${unstorable} at ${where}. A pool stores the schema as JSON Schema, which cannot hold ` +
        "that check. Take it out, and apply it to the outcome's output.",
    );
  };
  const options = { target: "draft-2020-12", libraryOptions: { override } } as const;
  standard?.jsonSchema?.input(options);
  return compiled;
}
