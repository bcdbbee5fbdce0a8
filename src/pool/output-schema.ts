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
  checks?: ZodPart["zodSchema"][];
  out?: ZodPart["zodSchema"];
}

/**
 * Prepares an `outputSchema` for a pool. Any process may finish the run, and it has only the JSON Schema. zod leaves
 * out of that the checks which are code, so a schema that has one is refused.
 */
export function compileStorable(schema: Schema): CompiledSchema {
  const compiled = compileSchema(schema, "outputSchema");
  const standard = (schema as Partial<StandardSchema>)["~standard"];
  const override = ({ zodSchema: { _zod }, path }: ZodPart) => {
    const { checks = [], out } = _zod.def;
    const isRefined = checks.some((one) => one._zod.def.check === "custom");
    const isPiped = out !== undefined && out._zod.def.type !== "transform";
    const where = path.filter((key) => key !== "properties").join(".") || "its top level";
    check(
      !isRefined && !isPiped,
      `outputSchema has a ${isRefined ? "refinement" : "pipe"} at ${where}. A pool stores the schema as JSON Schema, ` +
        "which cannot hold that check. Take it out, and apply it to the outcome's output.",
    );
  };
  const options = { target: "draft-2020-12", libraryOptions: { override } } as const;
  standard?.jsonSchema?.input(options);
  return compiled;
}
