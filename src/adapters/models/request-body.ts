import type { Turn } from "./conversation.js";
import { sharedStart } from "./memoize.js";
import type { Protocol, WireRequest } from "./protocol.js";

/** How a turn is spelt may depend on how near the end it is, so the last few are encoded anew each time. */
const OPEN_TURNS = 4;
/** It may also depend on so many of the turns that follow it. */
const NEIGHBOURS = 2;

/** The start of a body: the turns that no longer change, each item followed by a comma. */
interface Encoded {
  key: string;
  /** All those of the last request. */
  turns: readonly Turn[];
  /** Where in `bytes` each of the encoded ones starts. */
  starts: number[];
  bytes: Buffer;
  length: number;
}

/** By a conversation's first turn. */
const encoded = new WeakMap<Turn, Encoded>();

/** The items of a request's turns, from an index on. */
export function itemsOf(wire: WireRequest, toItems: Protocol["toItems"], from = 0): object[] {
  return wire.turns.slice(from).flatMap((_, offset) => toItems(wire, from + offset));
}

/**
 * A JSON body in two pieces: the conversation as the list `name`, and then `fields`. Each request extends the last, so
 * the first piece is bytes that were encoded before, and they are not copied. `extra` is what else the items hold.
 */
export function encodeBody(fields: object, name: string, wire: WireRequest, toItems: Protocol["toItems"], extra = "") {
  const { turns, form } = wire;
  const key = JSON.stringify({ ...form, room: undefined }) + extra;
  const closed = Math.max(0, turns.length - OPEN_TURNS);
  let known = encoded.get(turns[0] as Turn);
  if (known?.key !== key) {
    known = { key, turns: [], starts: [], bytes: Buffer.alloc(0), length: 0 };
    append(known, `{"${name}":[`);
    encoded.set(turns[0] as Turn, known);
  }
  const kept = Math.max(0, Math.min(closed, sharedStart(known.turns, turns) - NEIGHBOURS));
  if (kept < known.starts.length) rewind(known, kept);
  known.turns = turns;
  for (let index = known.starts.length; index < closed; index++) {
    const items = toItems(wire, index).map((item) => `${JSON.stringify(item)},`);
    known.starts.push(known.length);
    for (const json of items) append(known, json);
  }
  const rest = `${JSON.stringify(itemsOf(wire, toItems, closed)).slice(1)},${JSON.stringify(fields).slice(1)}`;
  return [known.bytes.subarray(0, known.length), Buffer.from(rest)];
}

/** Keeps the first `count` turns, in bytes of their own, since an earlier request may still be sending the others. */
function rewind(known: Encoded, count: number): void {
  known.length = known.starts[count] as number;
  known.starts.length = count;
  known.bytes = Buffer.from(known.bytes);
}

function append(known: Encoded, json: string): void {
  const length = known.length + Buffer.byteLength(json);
  if (length > known.bytes.length) known.bytes = Buffer.concat([known.bytes], Math.ceil(length * 1.5));
  known.bytes.write(json, known.length);
  known.length = length;
}
