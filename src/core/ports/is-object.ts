// Shared by the core and the adapters. It is left out of the index, since whatever is there becomes public.

/** Whether a value is an object with named fields. */
export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
