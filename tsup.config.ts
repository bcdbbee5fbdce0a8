import { readdirSync } from "node:fs";
import { defineConfig } from "tsup";

// Each file in src/entry is one entry point of the package.
const entry = Object.fromEntries(readdirSync("src/entry").map((file) => [file.slice(0, -3), `src/entry/${file}`]));
const { cli: _, ...libraries } = entry;

export default defineConfig({
  entry: {
    ...entry,
    // `belay inspect` copies these two into its page, so the script may share no chunk with the rest.
    "inspector-page": "src/cli/inspector/page/main.ts",
    "inspector-style": "src/cli/inspector/page/style.css",
  },
  format: "esm",
  target: "node20",
  clean: true,
  removeNodeProtocol: false,
  // tsup sets `baseUrl`, which TypeScript 6 deprecates.
  dts: { entry: libraries, compilerOptions: { ignoreDeprecations: "6.0" } },
});
