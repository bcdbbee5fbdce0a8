import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { openStore } from "../adapters/storage/open-store.js";
import type { Storage } from "../core/ports/index.js";
import type { Session } from "../core/session.js";

/** Where Belay keeps its own files unless told otherwise. */
export function defaultAgentDir(): string {
  return resolve(process.env.BELAY_HOME || join(homedir(), ".belay"));
}

export const defaultStorePath = (agentDir: string) => join(agentDir, "sessions.db");
export const settingsPath = (agentDir: string) => join(agentDir, "settings.json");

/** The store that is used unless another is named. */
export function defaultStorage(agentDir = defaultAgentDir()): Promise<Storage> {
  return openStore(`sqlite:${resolve(defaultStorePath(agentDir))}`);
}

/** The store that a text names, or else the default one. */
export function storageOf(spec: string | undefined): Promise<Storage> {
  return spec === undefined ? defaultStorage() : openStore(spec);
}

/** Closes a session that could not be put to use. A new one is not left behind. */
export async function discard(storage: Storage, session: Session): Promise<void> {
  await session.close().catch(() => {});
  if (session.isNew) await storage.delete(session.id);
}
