import { CATALOGUE_SCHEMA } from "../database/catalogue.js";

export const FORMAT = 2;
/** "Blay" in ASCII. */
export const APPLICATION_ID = 0x426c6179;

export const SCHEMA = `
CREATE TABLE sessions (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  owner INTEGER,
  last_seq INTEGER NOT NULL,
  indexed INTEGER NOT NULL,
  checksum INTEGER NOT NULL
);
CREATE TABLE items (
  place INTEGER PRIMARY KEY,
  stream TEXT NOT NULL,
  key TEXT,
  checksum INTEGER NOT NULL,
  body TEXT NOT NULL
);
CREATE TABLE indexes (
  session INTEGER NOT NULL,
  first BLOB NOT NULL,
  checksum INTEGER NOT NULL,
  entries TEXT NOT NULL,
  UNIQUE (session, first)
);
${CATALOGUE_SCHEMA}`;

/** SQL for an item's `place`: its session in the high bits and its `seq` in the low, so a session is one range. */
export const place = (seq: string | number) => `((@session << 32) + CAST(${seq} AS INTEGER))`;
export const SEQ = "(place & 0xffffffff)";
/** SQL for the items of a session that follow a `seq`. */
export const following = (seq: string | number) => `place > ${place(seq)} AND place <= ${place("0xffffffff")}`;

/** Which session something belongs to. */
export interface SessionKey {
  id: string;
  /** Its `number`. */
  session: number;
  /** Where its checksums start from. */
  seed: number;
}
