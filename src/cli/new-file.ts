import { open, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";

/** Writes a file that does not exist yet, for its owner alone. If that fails, no part of it is left. */
export async function writeNewFile(path: string, chunks: AsyncIterable<string>): Promise<void> {
  const file = await open(path, "wx", 0o600).catch((cause) => {
    const problem = cause.code === "EEXIST" ? "exists already" : `cannot be made (${cause.code})`;
    throw new Error(`${path} ${problem}. Choose another file with --out.`, { cause });
  });
  try {
    await pipeline(chunks, file.createWriteStream({ flush: true }));
  } catch (error) {
    await rm(path, { force: true });
    throw error;
  }
}
