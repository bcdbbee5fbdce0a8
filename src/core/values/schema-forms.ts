import { isObject } from "../ports/is-object.js";

/** One of the shapes that a JSON Schema allows, with its references and combinations spelt out. `{}` allows anything. */
export interface Form {
  type?: string | string[];
  nullable?: boolean;
  const?: unknown;
  enum?: unknown[];
  properties?: Record<string, unknown>;
  required?: string[];
  [keyword: string]: unknown;
}

const MOST_FORMS = 256;

/** The keys of a JSON Pointer in a URI fragment. */
export function pathOf(pointer: string): string[] {
  const keys = pointer.split("/").slice(1);
  return keys.map((key) => decodeURI(key).replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** The forms that a part of the schema `root` allows. Whatever cannot be followed allows anything. */
export function formsOf(schema: unknown, root: object, outer: readonly unknown[] = []): Form[] {
  if (schema === false) return [];
  if (!isObject(schema) || outer.includes(schema)) return [{}];
  const { $ref, anyOf, oneOf, allOf } = schema;
  if (!($ref || anyOf || oneOf || allOf)) return [schema];
  const inner = (part: unknown) => formsOf(part, root, [...outer, schema]);
  const target = /^#(\/|$)/.test(String($ref)) && pathOf(String($ref)).reduce((at, key) => Object(at)[key], root);
  const choices = [anyOf, oneOf].filter(Array.isArray).map((branches) => branches.flatMap(inner));
  let forms: Form[] = [schema];
  for (const others of [...choices, ...[target || true, allOf ?? []].flat().map(inner)]) {
    forms = forms.flatMap((form) => others.map((other) => both(form, other)));
    if (forms.length > MOST_FORMS) return [{}];
  }
  return forms;
}

function both(a: Form, b: Form): Form {
  const required = [a.required ?? [], b.required ?? []].flat();
  return { ...b, ...a, properties: { ...b.properties, ...a.properties }, required };
}

/** The JSON type of a value. */
export function typeOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}

/** The only values that a form allows, if it lists them. */
export function valuesOf(form: Form): unknown[] | undefined {
  return "const" in form ? [form.const] : form.enum;
}

/** The types that a form allows, if it limits them. */
export function typesOf(form: Form): string[] | undefined {
  const { type = valuesOf(form)?.map(typeOf) } = form;
  const types = type === undefined || Array.isArray(type) ? type : [type];
  return types && form.nullable ? [...types, "null"] : types;
}

/** The forms that allow a value's type and, for a tagged union, its tag. */
export function formsFitting(forms: readonly Form[], value: unknown): Form[] {
  const fits = (type: string) => type === typeOf(value) || (type === "integer" && Number.isInteger(value));
  const typed = forms.filter((form) => typesOf(form)?.some(fits) ?? true);
  if (typed.length < 2 || !isObject(value)) return typed;
  const hasTag = ({ properties = {} }: Form) =>
    Object.entries(properties).every(
      ([key, field]) => !(key in value) || (valuesOf(Object(field))?.includes(value[key]) ?? true),
    );
  return typed.some(hasTag) ? typed.filter(hasTag) : typed;
}

/** The forms allowed at one key of an object or array that has one of `forms`. */
export function formsAt(forms: readonly Form[], holder: object, key: string, root: object): Form[] {
  return forms.flatMap((form) => {
    if (Array.isArray(holder)) return formsOf(Object(form.prefixItems)[key] ?? form.items, root);
    if (Object.hasOwn(form.properties ?? {}, key)) return formsOf(form.properties?.[key], root);
    return formsOf(form.patternProperties ? true : form.additionalProperties, root);
  });
}
