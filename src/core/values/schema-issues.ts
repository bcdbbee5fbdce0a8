import type { OutputUnit } from "@cfworker/json-schema";
import type { Json, JsonObject } from "../ports/index.js";
import { canonical } from "./json.js";
import type { Issue } from "./large-integers.js";
import { type Form, formsAt, formsFitting, formsOf, pathOf, typeOf, typesOf, valuesOf } from "./schema-forms.js";

/** The validator reports these beside the faults within them, and they add nothing. */
const CONTAINERS =
  /^(?:\$\w*ref|(?:all|any|one)Of|if|(?:pattern|additional|unevaluated|prefix)?(?:properties|items))$/i;

/** A fault at a place, as one line. */
export function issueAt(path: string[], problem: string): Issue {
  return { path, text: path.length > 0 ? `${path.join(".")}: ${problem}` : problem };
}

/** The validator's errors in plain words, each fault once, and none from a branch that the value was not meant for. */
export function plainIssues(errors: readonly OutputUnit[], schema: JsonObject, whole: Json): Issue[] {
  function place(path: readonly string[]): { value: unknown; forms: Form[] } {
    let value: unknown = whole;
    let forms = formsOf(schema, schema);
    for (const key of path) {
      forms = formsAt(formsFitting(forms, value), Object(value), key, schema);
      value = Object(value)[key];
    }
    return { value, forms };
  }

  function describe({ keyword, instanceLocation, error }: OutputUnit): Issue[] {
    const path = pathOf(instanceLocation);
    const { value, forms } = place(path);
    const fitting = formsFitting(forms, value);
    const when = (isFault: boolean, problem: string) => (isFault ? [issueAt(path, problem)] : []);
    switch (keyword) {
      case "required": {
        const missing = fitting
          .flatMap(({ required = [] }) => required)
          .filter((key) => !Object.hasOwn(Object(value), key));
        const orAnother = (key: string) =>
          fitting.every(({ required }) => required?.includes(key)) ? "" : ", or another field in its place";
        return missing.map((key) => issueAt([...path, key], `is required${orAnother(key)}.`));
      }
      case "false": {
        const holder = place(path.slice(0, -1));
        const known = formsFitting(holder.forms, holder.value).flatMap(({ properties = {} }) =>
          Object.keys(properties),
        );
        return when(
          forms.length === 0,
          `is not allowed here. The fields are: ${[...new Set(known)].join(", ") || "none"}.`,
        );
      }
      case "type":
      case "const":
      case "enum": {
        const values = forms.map(valuesOf);
        if (values.length > 0 && values.every((listed) => listed !== undefined)) {
          const allowed = [...new Set(values.flat().map((one) => JSON.stringify(one)))];
          return when(!values.flat().map(canonical).includes(canonical(value)), `must be ${allowed.join(" or ")}.`);
        }
        const types = [...new Set(forms.flatMap((form) => typesOf(form) ?? []))];
        if (fitting.length > 0) return keyword === "type" ? [] : [issueAt(path, error)];
        return when(types.length > 0, `must be of type ${types.join(" or ")}, not ${typeOf(value)}.`);
      }
      case "pattern":
        return when(true, `must match the pattern ${fitting.flatMap(({ pattern }) => pattern ?? []).join(" or ")}`);
      default:
        return when(!CONTAINERS.test(keyword), error);
    }
  }

  const issues = [...new Map(errors.flatMap(describe).map((issue) => [issue.text, issue])).values()];
  return issues.length > 0
    ? issues
    : errors.map(({ instanceLocation, error }) => issueAt(pathOf(instanceLocation), error));
}
