// Many rows go in one statement as an array for each column, which `unnest` turns back into rows.

const TEXT = 25;

type Maybe<T> = T | null | undefined;

/** A `text[]` parameter. The binary form needs no escaping here, and no parsing on the server. */
export function texts(values: readonly Maybe<string>[]): Buffer {
  let size = 20;
  for (const value of values) size += 4 + (value ? Buffer.byteLength(value) : 0);
  const buffer = Buffer.allocUnsafe(size);
  let at = 0;
  // Dimensions, whether there may be nulls, the elements' type, their number, and the first index.
  for (const field of [1, 1, TEXT, values.length, 1]) at = buffer.writeInt32BE(field, at);
  for (const value of values) {
    const length = typeof value === "string" ? buffer.write(value, at + 4) : -1;
    at = buffer.writeInt32BE(length, at) + Math.max(length, 0);
  }
  return buffer;
}

/** A `text[]` parameter of sessions' ids, as they are stored. */
export const sessionIds = (ids: readonly string[]) => texts(ids.map((id) => JSON.stringify(id)));

/** An array parameter of numbers or booleans. */
export function scalars(values: readonly Maybe<number | boolean>[]): string {
  return `{${values.map((value) => value ?? "NULL").join()}}`;
}

/** Sorts rows whose first column is `WITH ORDINALITY`'s back to the inputs that they answer. */
export function byInput<Row extends [at: number, ...unknown[]]>(inputs: readonly unknown[], rows: Row[]): Row[][] {
  const groups = inputs.map((): Row[] => []);
  for (const row of rows) groups[row[0] - 1]?.push(row);
  return groups;
}
