#!/usr/bin/env node
import { fileURLToPath } from "node:url";

// From Node 22 on, this keeps compiled code between runs, so it comes before the import that it is to cover. The cache
// lies beside the code, since other users can write to the default place. Where it cannot be written, there is none.
const modules = process.getBuiltinModule("node:module") as { enableCompileCache?(directory: string): unknown };
modules.enableCompileCache?.(fileURLToPath(new URL("../node_modules/.cache/belay", import.meta.url)));

const { main } = await import("../cli/main.js");
await main(process.argv.slice(2));
