import { err, inexactInteger, type Json, ok, type Result } from "../ports/index.js";
import { clone } from "./json.js";

// An integer that a JavaScript number cannot hold travels as a string of its digits, whichever way the model wrote it.

/** What a schema has against the value at one place. */
export interface Issue {
  path: string[];
  text: string;
}

type Parse = (value: Json) => Promise<Result<unknown, Issue[]>>;
type Leaf = { path: string[]; value: unknown };

const isLarge = (value: unknown) => typeof value === "string" && /^-?[1-9]\d{15,}$/.test(value);

/** The values within `value` that pass a test, and where they are. */
function find(value: unknown, test: (leaf: unknown) => boolean, path: string[] = [], found: Leaf[] = []): Leaf[] {
  if (typeof value === "object" && value !== null) {
    for (const key of Object.keys(value)) find((value as Record<string, unknown>)[key], test, [...path, key], found);
  } else if (test(value)) found.push({ path, value });
  return found;
}

/** A copy with numbers in place of these strings. */
function withNumbers(value: Json, leaves: Leaf[]): Json {
  const root = { value: clone(value) };
  for (const { path, value: digits } of leaves) {
    const keys = ["value", ...path];
    const holder = keys.slice(0, -1).reduce((within, key) => within[key], Object(root));
    holder[keys.at(-1) as string] = Number(digits);
  }
  return root.value;
}

function cannotHold({ path, value }: Leaf): Issue {
  const problem = `${String(value).slice(0, 100)} is too large for this field to hold exactly as a number`;
  return {
    path,
    text: `${path.join(".") || "#"}: ${problem}. Do not round it. If the field must be a number, say that it cannot be used.`,
  };
}

/**
 * Parses a copy of a value, and rounds no integer. Where a `plain` JSON Schema wants a number, the digits are checked
 * as one and stay a string. A `typed` schema has promised its user a number, so there they are refused.
 */
export async function parseKeepingIntegers(value: Json, parse: Parse, kind: "plain" | "typed"): ReturnType<Parse> {
  // A round figure, such as Avogadro's number written out, is as good a number as any.
  const isInexact = ({ value: digits }: Leaf) =>
    inexactInteger(String(digits)) !== undefined && !(kind === "typed" && /^-?\d{1,15}0*$/.test(String(digits)));
  const large = find(value, isLarge);
  const numeric: Leaf[] = [];
  let result = await parse(clone(value));
  while (!result.ok) {
    const places = new Set(result.error.map(({ path }) => JSON.stringify(path)));
    const refused = large.filter((leaf) => places.has(JSON.stringify(leaf.path)) && !numeric.includes(leaf));
    if (refused.length === 0) return result;
    numeric.push(...refused);
    const unfit = refused.filter((leaf) => kind === "typed" && isInexact(leaf));
    if (unfit.length > 0) return err([...unfit.map(cannotHold), ...result.error]);
    result = await parse(withNumbers(value, numeric));
  }
  const inexact = large.filter((leaf) => isInexact(leaf));
  if (inexact.length === 0) return result;
  if (kind === "plain")
    return ok(
      withNumbers(
        value,
        numeric.filter((leaf) => !inexact.includes(leaf)),
      ),
    );
  // The schema may have coerced the digits to a number.
  const numbers = new Set(find(result.value, (leaf) => typeof leaf === "number").map((leaf) => leaf.value));
  const rounded = inexact.filter((leaf) => numbers.has(Number(leaf.value)));
  return rounded.length > 0 ? err(rounded.map(cannotHold)) : result;
}
