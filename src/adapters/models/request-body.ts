import type { Turn } from "./conversation.js";
import { startsWith } from "./memoize.js";
import type { Protocol, WireRequest } from "./protocol.js";

/** How a turn is spelt may depend on how near the end it is, so the last few are encoded anew each time. */
const OPEN_TURNS = 4;

/** The start of a body: the turns that no longer change, each item followed by a comma. Bytes are only ever added. */
interface Encoded {
  key: string;
  turns: Turn[];
  bytes: Buffer;
  length: number;
}

/** By a conversation's first turn. */
const encoded = new WeakMap<Turn, Encoded>();

/** The items of a request's turns, from one index to another. */
export function itemsOf(wire: WireRequest, toItems: Protocol["toItems"], from = 0, to = wire.turns.length): object[] {
  return wire.turns.slice(from, to).flatMap((_, offset) => toItems(wire, from + offset));
}

/**
 * A JSON body in two pieces: the conversation as the list `name`, and then `fields`. Each request extends the last, so
 * the first piece is bytes that were encoded before, and they are not copied.
 */
export function encodeBody(fields: object, name: string, wire: WireRequest, toItems: Protocol["toItems"]): Buffer[] {
  const { turns, systemPrompt, form } = wire;
  const key = JSON.stringify({ ...form, room: undefined, systemPrompt });
  const closed = Math.max(0, turns.length - OPEN_TURNS);
  let known = encoded.get(turns[0] as Turn);
  if (!known || known.key !== key || known.turns.length > closed || !startsWith(turns, known.turns)) {
    known = { key, turns: [], bytes: Buffer.alloc(0), length: 0 };
    append(known, `{"${name}":[`);
    encoded.set(turns[0] as Turn, known);
  }
  for (const item of itemsOf(wire, toItems, known.turns.length, closed)) append(known, `${JSON.stringify(item)},`);
  for (const turn of turns.slice(known.turns.length, closed)) known.turns.push(turn);
  const rest = `${JSON.stringify(itemsOf(wire, toItems, closed)).slice(1)},${JSON.stringify(fields).slice(1)}`;
  return [known.bytes.subarray(0, known.length), Buffer.from(rest)];
}

function append(known: Encoded, json: string): void {
  const length = known.length + Buffer.byteLength(json);
  if (length > known.bytes.length) known.bytes = Buffer.concat([known.bytes], Math.ceil(length * 1.5));
  known.bytes.write(json, known.length);
  known.length = length;
}
