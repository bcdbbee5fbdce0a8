import { readdirSync, readFileSync } from "node:fs";
import { defineConfig, type Options } from "tsup";
import { mergeChunks } from "./scripts/merge-chunks.mjs";
import { script, style } from "./src/console/bundle.js";

// Each file in src/entry is one entry point of the package.
const entry = Object.fromEntries(readdirSync("src/entry").map((file) => [file.slice(0, -3), `src/entry/${file}`]));
const { cli: _, ...libraries } = entry;

/**
 * Loading zod file by file would take a third of the RPC server's start-up, so it carries the parts of it that it uses,
 * with the licence. All other code shares the installed zod with its user.
 */
const inlineForRpc: NonNullable<Options["esbuildPlugins"]>[number] = {
  name: "inline-for-rpc",
  setup(build) {
    const read = (path: string) => readFileSync(path, "utf8");
    build.onResolve({ filter: /^zod($|\/)/ }, ({ importer }) =>
      /[\\/]src[\\/]rpc[\\/]protocol[\\/]/.test(importer) ? undefined : { external: true },
    );
    build.onLoad({ filter: /src.rpc.server\.ts$/ }, ({ path }) => ({
      contents: `/*! zod/LICENSE\n${read("node_modules/zod/LICENSE")} */\n${read(path)}`,
      loader: "ts",
    }));
  },
};

/** The console ships as two strings, so that it needs neither its libraries nor a file system. */
const builtConsole: typeof inlineForRpc = {
  name: "built-console",
  setup(build) {
    build.onLoad({ filter: /src.console.bundle\.ts$/ }, () => ({
      contents: `export const { script, style } = ${JSON.stringify({ script, style })};`,
    }));
  },
};

export default defineConfig({
  entry,
  format: "esm",
  target: "node20",
  clean: true,
  noExternal: ["zod"],
  esbuildPlugins: [inlineForRpc, builtConsole],
  onSuccess: () => mergeChunks("dist"),
  removeNodeProtocol: false,
  // tsup sets `baseUrl`, which TypeScript 6 deprecates.
  dts: { entry: libraries, compilerOptions: { ignoreDeprecations: "6.0" } },
});
