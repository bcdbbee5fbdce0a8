#!/usr/bin/env node
// From Node 22 on, this keeps compiled code between runs. It must come before the imports that it is to cover.
(process.getBuiltinModule("node:module") as { enableCompileCache?(): unknown }).enableCompileCache?.();

const { main } = await import("../cli/main.js");
await main(process.argv.slice(2));

export {};
