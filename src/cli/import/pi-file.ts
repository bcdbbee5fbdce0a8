import { z } from "zod";
import type { JsonObject } from "../../core/ports/index.js";
import type { Line } from "./json-lines.js";

// The session files of the pi coding agent. Only what Belay uses is checked; the rest is kept as it is.

const NEWEST_VERSION = 3;

const text = z.object({ type: z.literal("text"), text: z.string() });
const image = z.object({ type: z.literal("image"), data: z.string(), mimeType: z.string() });
const thinking = z.object({ type: z.literal("thinking"), thinking: z.string().catch("") });
const call = z.object({
  type: z.literal("toolCall"),
  id: z.string().catch(""),
  name: z.string().catch(""),
  arguments: z.record(z.string(), z.any()).catch({}),
});

/** A list of blocks, which may be written as a string or be missing. */
const blocks = <Block extends z.ZodType>(block: Block) =>
  z.preprocess(
    (given) => (typeof given === "string" ? [{ type: "text", text: given }] : (given ?? [])),
    z.array(block),
  );
const content = blocks(z.discriminatedUnion("type", [text, image]));
const tokens = z.number().catch(0);
const files = z.array(z.string()).catch([]);
const summary = {
  summary: z.string(),
  details: z.object({ readFiles: files, modifiedFiles: files }).catch({ readFiles: [], modifiedFiles: [] }),
};

/** By a message's role or, for any other entry, by its type. */
const KINDS = {
  user: z.object({ content }),
  assistant: z.object({
    content: blocks(z.discriminatedUnion("type", [text, thinking, call])),
    provider: z.string().catch("unknown"),
    model: z.string().catch("unknown"),
    stopReason: z.string().catch("stop"),
    usage: z
      .object({
        input: tokens,
        output: tokens,
        cacheRead: tokens,
        cacheWrite: tokens,
        cost: z.object({ total: z.number() }).optional().catch(undefined),
      })
      .optional()
      .catch(undefined),
  }),
  toolResult: z.object({ toolCallId: z.string().catch(""), content, isError: z.boolean().catch(false) }),
  bashExecution: z.object({
    command: z.string(),
    output: z.string().catch(""),
    exitCode: z.number().nullish(),
    cancelled: z.boolean().catch(false),
    truncated: z.boolean().catch(false),
    excludeFromContext: z.boolean().catch(false),
  }),
  system: z.looseObject({}),
  compaction: z.object({ ...summary, firstKeptEntryId: z.string().nullish(), tokensBefore: tokens }),
  branch_summary: z.object({ ...summary, fromId: z.string().nullish() }),
  label: z.object({ targetId: z.string(), label: z.string().nullish() }),
  session_info: z.object({ name: z.string().nullish() }),
};
type Kind = keyof typeof KINDS;

/** Types that mean nothing to a model, in pi or here. */
const ASIDES = ["model_change", "thinking_level_change", "custom", "usage", "context_edit"];

/** What an entry of pi says. */
export type PiData = { [K in Kind]: z.output<(typeof KINDS)[K]> & { kind: K } }[Kind] | { kind: "other" };

/** An entry of pi, in its place in the tree. */
export interface PiEntry {
  id: string;
  parent: PiEntry | undefined;
  /** Its place among the entries, and in the file. */
  index: number;
  line: number;
  timestamp: number;
  raw: JsonObject;
  /** What an edit put in place of its content, or null if one took it out of the model's sight. */
  edit?: { content?: unknown } | null;
}

/**
 * Reads the lines after the header. They are held in memory, as pi itself holds them, because a late entry can edit
 * an early one.
 */
export async function readPiFile(version: unknown, lines: AsyncIterable<Line>, warn: (warning: string) => void) {
  if (version !== undefined && !(typeof version === "number" && version <= NEWEST_VERSION)) {
    throw new Error(
      `It has version ${JSON.stringify(version)} of pi's format, and Belay reads 1 to ${NEWEST_VERSION}.`,
    );
  }
  const isFlat = (version ?? 1) < 2;
  const entries = new Map<unknown, PiEntry>();
  const known = new Set([...Object.keys(KINDS), ...ASIDES]);
  let last: PiEntry | undefined;
  for await (const { number: line, value } of lines) {
    // A crash tears a line, and pi then goes on after it.
    if (!value) {
      warn(`Line ${line} is not a whole JSON object, and was left out.`);
      continue;
    }
    const raw = value as JsonObject;
    if (raw.type === "session") throw new Error(`Line ${line} starts a second session. Import one at a time.`);
    // In version 1 an entry is known by its place, counting the header as 0.
    const id = isFlat ? `pi${entries.size + 1}` : raw.id;
    if (typeof raw.type !== "string" || typeof id !== "string" || id === "" || entries.has(id)) {
      throw new Error(`Line ${line} needs a type and an id of its own.`);
    }
    const { name } = bodyOf(raw);
    if (!known.has(name)) warn(`Line ${line} is of an unknown kind, ${JSON.stringify(name)}. No model will see these.`);
    known.add(name);
    if (isFlat && raw.type === "compaction") raw.firstKeptEntryId = `pi${raw.firstKeptEntryIndex}`;
    let parent = isFlat ? last : entries.get(raw.parentId);
    if (!isFlat && raw.parentId && !parent) {
      warn(`The parent of line ${line} is missing, so it follows the entry before it.`);
      parent = last;
    }
    last = {
      id,
      parent,
      index: entries.size,
      line,
      raw,
      timestamp: new Date(raw.timestamp as string).getTime() || (last?.timestamp ?? 0),
    };
    entries.set(id, last);
  }
  // An edit holds on its own branch, and the branch that matters is the one that the session goes on from.
  for (let entry = last; entry; entry = entry.parent) {
    const target = entry.raw.type === "context_edit" && entries.get(entry.raw.targetId);
    if (target && target.edit === undefined) target.edit = entry.raw.replacement as PiEntry["edit"];
  }
  return [...entries.values()];
}

/** The part of an entry that says something, and its name in {@link KINDS}. */
function bodyOf(raw: JsonObject): { name: string; body: JsonObject | undefined } {
  const body = raw.type === "message" ? (raw.message as JsonObject | undefined) : raw;
  const name = String(body === raw ? raw.type : body?.role);
  const isInput = name === "custom_message" || name === "hookMessage" || (name === "custom" && body !== raw);
  return { name: isInput ? "user" : name, body };
}

/** What an entry says, after any edit. */
export function dataOf({ raw, line, edit }: PiEntry): PiData {
  const { name, body } = bodyOf(raw);
  if (!Object.hasOwn(KINDS, name)) return { kind: "other" };
  const { data, error } = KINDS[name as Kind].safeParse(edit ? { ...body, content: edit.content } : body);
  if (data) return { ...data, kind: name } as PiData;
  throw new Error(`Line ${line} has a wrong ${error.issues[0]?.path.join(".")}. ${error.issues[0]?.message}.`);
}
