// esbuild makes a chunk for each set of entry points that shares some code. With every command an entry point, a start
// would load over fifty files. This joins those that usually load together.
import { readdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { rollup } from "rollup";

/** The package's entry points and the usual commands, which load no code that they do not use. Other commands may. */
const EXACT = /^(\w+|ai-sdk|(main|run|rpc)-\w+)\.js$/;

/** To keep the order of side effects, esbuild has a chunk import all below it. No module here relies on another's. */
const onlyUsedChunks = {
  name: "only-used-chunks",
  transform: (code) => code.replace(/^import "\.\/chunk-\w+\.js";\n/gm, ""),
};

/** Joins the chunks in `dir` that the same ones of `EXACT` import. */
export async function mergeChunks(dir) {
  const files = readdirSync(dir).filter((file) => file.endsWith(".js"));
  const isChunk = (file) => basename(file).startsWith("chunk-");
  const bundle = await rollup({
    input: files.filter((file) => !isChunk(file)).map((file) => join(dir, file)),
    external: (id, importer, isResolved) => !!importer && !isResolved && !id.startsWith("./"),
    treeshake: false,
    plugins: [onlyUsedChunks],
  });
  const startsOf = (id, graph, seen = new Set()) => {
    if (seen.has(id)) return [];
    seen.add(id);
    const above = graph.getModuleInfo(id).importers.flatMap((importer) => startsOf(importer, graph, seen));
    return EXACT.test(basename(id)) ? [basename(id), ...above] : above;
  };
  for (const file of files.filter(isChunk)) rmSync(join(dir, file));
  await bundle.write({
    dir,
    chunkFileNames: "chunk-[hash].js",
    manualChunks: (id, graph) => (isChunk(id) && startsOf(id, graph).sort().join()) || undefined,
    hoistTransitiveImports: false,
    minifyInternalExports: false,
  });
}
