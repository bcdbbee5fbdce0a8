import * as z from "zod";
import { isObject } from "../../core/ports/is-object.js";
import type { Reports } from "./reports.js";
import { name } from "./shapes.js";

/** One method. Its schemas are built on first use, which keeps the server quick to start. */
export interface Method<Fields extends z.ZodRawShape = z.ZodRawShape, Result extends z.ZodType = z.ZodType> {
  summary: string;
  params(reports: Reports): Fields;
  /** A notification has none. */
  result?(reports: Reports): Result;
}

export function method<Fields extends z.ZodRawShape, Result extends z.ZodType = z.ZodNever>(
  summary: string,
  params: (reports: Reports) => Fields,
  result?: (reports: Reports) => Result,
): Method<Fields, Result> {
  return { summary, params, result };
}

/** A method that is about one session, and so also takes its id and a lane. */
export function onSession<Fields extends z.ZodRawShape, Result extends z.ZodType = z.ZodNever>(
  summary: string,
  fields: () => Fields,
  result?: (reports: Reports) => Result,
) {
  return method(summary, () => ({ sessionId: name, lane: name.optional(), ...fields() }), result);
}

export const none = () => ({});
export const nothing = () => z.null();

export type ParamsOf<M> = M extends Method<infer Fields, z.ZodType> ? z.infer<z.ZodObject<Fields>> : never;
export type ResultOf<M> = M extends Method<z.ZodRawShape, infer Result> ? z.infer<Result> : never;

/** What is undefined in the library is null on the wire. */
// biome-ignore lint/suspicious/noConfusingVoidType: many of the library's methods return nothing
type Sent<Result> = null extends Result ? Result | undefined | void : Result;

/** Cancelling a request ends the wait for its work, and leaves the work alone. */
export type UntilCancelled = <T>(work: Promise<T>) => Promise<T>;

/** One function for each method of a table, held to its schemas by the compiler. */
export type HandlersOf<Table> = {
  [Name in keyof Table]: (
    params: ParamsOf<Table[Name]>,
    untilCancelled: UntilCancelled,
  ) => Sent<ResultOf<Table[Name]>> | Promise<Sent<ResultOf<Table[Name]>>>;
};

// What the host sends never refers to a report.
const NO_REPORTS = {} as Reports;
const validators = new Map<unknown, z.ZodType>();
/** Other spellings of a parameter, for a method that has no use of its own for them. */
const ALIASES = new Map(
  Object.entries({
    ...{ input: "prompt", text: "prompt", message: "prompt", id: "entryId", targetId: "entryId" },
    ...{ tools: "names", names: "tools", level: "thinkingLevel", lane: "name" },
  }),
);

/** Checks the parameters that the host sent. */
export function parseParams({ params }: Method, value: unknown) {
  if (Array.isArray(value) && value.length > 0) return { problem: "Parameters must be named, in an object." };
  const given = value == null || Array.isArray(value) ? {} : value;
  const schema = schemaOf(params, () => z.strictObject(params(NO_REPORTS)));
  if (isObject(given)) respell(given, schema.shape);
  // Compiling a schema would delay the start, and pays only for answers, which come in every turn.
  return parse(schema, given, { jitless: true });
}

function respell(given: Record<string, unknown>, fields: z.ZodRawShape): void {
  for (const key of Object.keys(given)) {
    const field = ALIASES.get(key);
    if (!field || key in fields || !(field in fields) || field in given) continue;
    given[field] = given[key];
    delete given[key];
  }
}

/** Checks the result that the host sent. */
export function parseResult({ result }: Method, value: unknown) {
  return parse(
    schemaOf(result, () => result?.(NO_REPORTS) ?? z.unknown()),
    value,
  );
}

function schemaOf<Schema extends z.ZodType>(key: unknown, build: () => Schema): Schema {
  if (!validators.has(key)) validators.set(key, build());
  return validators.get(key) as Schema;
}

function parse(schema: z.ZodType, value: unknown, how?: { jitless: true }): { value?: unknown; problem?: string } {
  let parsed = schema.safeParse(value, how);
  // Many languages write null for a field that is not set.
  if (parsed.error && dropNulls(value, parsed.error.issues)) parsed = schema.safeParse(value, how);
  if (parsed.success) return { value: parsed.data };
  const problems = parsed.error.issues.slice(0, 5).map((issue) => explain(issue));
  return { problem: `${problems.join("; ").slice(0, 2000)}.` };
}

function dropNulls(root: unknown, issues: readonly z.core.$ZodIssue[]): boolean {
  let dropped = false;
  for (const { path } of issues.flatMap((issue) => leavesOf(issue, []))) {
    const parent = path.slice(0, -1).reduce((value, key) => (value as never)?.[key], root);
    const key = path.at(-1) as string;
    if (isObject(parent) && parent[key] === null) dropped = delete parent[key];
  }
  return dropped;
}

/** Of a union's failures, one inside the value says more than those of its type. */
function explain(issue: z.core.$ZodIssue): string {
  const failures = leavesOf(issue, []);
  const inner = failures.find(({ path, code }) => path.length > issue.path.length || code === "unrecognized_keys");
  const messages = (inner ? [inner] : failures).map(({ message }) => message.replace("Invalid input: ", ""));
  const said = [...new Set(messages)].join(", or ");
  // Each branch of a union ends by saying what it received.
  const plain = said.replace(/, received \w+, or expected/g, " or").replace("received undefined", "but it is missing");
  const { path } = inner ?? issue;
  return path.length > 0 ? `${path.join(".")}: ${plain}` : plain;
}

function leavesOf(issue: z.core.$ZodIssue, above: PropertyKey[]): z.core.$ZodIssue[] {
  const path = [...above, ...issue.path];
  const failures = issue.code === "invalid_union" ? issue.errors.flat() : [];
  return failures.length > 0 ? failures.flatMap((failure) => leavesOf(failure, path)) : [{ ...issue, path }];
}
