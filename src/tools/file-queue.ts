/** By real path, for the whole process: lanes, sessions and environments may all share a file. */
const queues = new Map<string, Promise<unknown>>();

/** Runs `change` once every earlier change of the same file is over, so that none overwrites another's work. */
export async function inTurn<T>(path: string, change: () => Promise<T>): Promise<T> {
  const mine = (queues.get(path) ?? Promise.resolve()).then(change, change);
  queues.set(path, mine);
  try {
    return await mine;
  } finally {
    if (queues.get(path) === mine) queues.delete(path);
  }
}
