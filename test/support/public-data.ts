import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("../../../shared/data", import.meta.url));

/** A path into the public samples, which belong to other projects and are kept beside the repository. */
export const publicData = (...parts: string[]): string => join(root, ...parts);

/** Tests that read the samples use `describe.skipIf(!hasPublicData)`. */
export const hasPublicData = existsSync(root);
