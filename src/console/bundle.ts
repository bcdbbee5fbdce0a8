// The app, built for the browser. The package's build runs this file and ships only what it exports.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const app = fileURLToPath(new URL("app", import.meta.url));
const { outputFiles, metafile } = buildSync({
  absWorkingDir: app,
  entryPoints: ["main.tsx"],
  outdir: "out",
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox124", "safari17.5"],
  loader: { ".woff2": "dataurl" },
  legalComments: "none",
  metafile: true,
  write: false,
});

const built = (extension: string) => outputFiles.find(({ path }) => path.endsWith(extension))?.text ?? "";

/** The licence of each package that has code or a font in the bundle. */
function licences(): string {
  const folders = Object.keys(metafile.inputs).flatMap(
    (path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  return Array.from(new Set(folders), (folder) => {
    const file = readdirSync(join(app, folder)).find((name) => /^licen[cs]e/i.test(name));
    if (!file) throw new Error(`${folder} has no licence file to ship with the console.`);
    return `${folder.replace(/.*node_modules\//, "")}\n\n${readFileSync(join(app, folder, file), "utf8")}`;
  }).join("\n\n");
}

// HTML reads a carriage return as a line feed, after which the script would not match its hash.
export const script = `${built(".js")}/*!\n${licences().replaceAll("*/", "* /").replaceAll("\r", "")}*/`;
export const style = built(".css");
