// A bundle made as docs/deploying.md says runs from a directory that has nothing else but its externals.
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { skipPostgres, startPostgres } from "../support/postgres.js";
import { providerServer } from "../support/provider-server.js";
import { scratchDir } from "../support/rig.js";

const root = join(import.meta.dirname, "../..");
const manifestOf = (dir) => JSON.parse(readFileSync(join(dir, "package.json"), "utf8"));
const installed = (name) => join(root, "node_modules", name);

const recipe = readFileSync(join(root, "docs/deploying.md"), "utf8");
const EXTERNALS = [...new Set(Array.from(recipe.matchAll(/--external:([\w-]+)/g), ([, name]) => name))];
const [, BANNER] = /--banner:js='(.*)'/.exec(recipe);

/** Bundles the app in a project that has Belay, what it depends on, and `peers`. Gives the directory to deploy. */
async function bundle({ format, peers = [], banner = format === "esm" ? BANNER : "" }) {
  const [project, deployed] = [scratchDir(), scratchDir()];
  const inProject = (name) => join(project, "node_modules", name);
  for (const name of ["dist", "package.json"])
    cpSync(join(root, name), inProject(`belay-harness/${name}`), { recursive: true });
  for (const name of [...Object.keys(manifestOf(root).dependencies), ...peers]) {
    mkdirSync(dirname(inProject(name)), { recursive: true });
    symlinkSync(installed(name), inProject(name), "junction");
  }
  cpSync(join(import.meta.dirname, "bundled-app.mjs"), join(project, "app.mjs"));
  const contents = `import { run } from "./app.mjs";
    run(process.argv[2], process.env).then((result) => console.log(JSON.stringify(result)));`;
  const outfile = join(deployed, format === "esm" ? "server.mjs" : "server.cjs");
  const options = { bundle: true, platform: "node", format, outfile, external: EXTERNALS, banner: { js: banner } };
  await build({ ...options, stdin: { contents, resolveDir: project }, logLevel: "silent" });
  writeFileSync(join(deployed, "haystack.txt"), "a needle");
  return { deployed, outfile };
}

function install(deployed, name) {
  const to = join(deployed, "node_modules", name);
  if (existsSync(to) || !existsSync(installed(name))) return;
  // Without the sources and objects of its build.
  cpSync(installed(name), to, { recursive: true, filter: (path) => !/[/\\](deps|obj[\w.]*)$/.test(path) });
  for (const dependency of Object.keys(manifestOf(to).dependencies ?? {})) install(deployed, dependency);
}

async function serve({ deployed, outfile }, store) {
  const server = await providerServer([
    { toolCalls: [{ name: "grep", args: { pattern: "needle", path: "haystack.txt" } }] },
    "Found.",
  ]);
  onTestFinished(() => server.close());
  const env = { BASE_URL: server.baseURL };
  const { stdout } = await promisify(execFile)(process.execPath, [outfile, store], { cwd: deployed, env });
  return { result: JSON.parse(stdout), requests: server.requests };
}

const COMPLETED = { status: "completed", text: "Found.", sessions: ["s"] };

test.each(["cjs", "esm"])("a bundle as %s runs on the local stores, and keeps its sessions", async (format) => {
  const made = await bundle({ format });
  for (const name of EXTERNALS) install(made.deployed, name);
  for (const store of ["sqlite:data/agent.db", "jsonl:data/sessions"]) {
    const first = await serve(made, store);
    expect(first.result).toEqual(COMPLETED);
    expect(JSON.stringify(first.requests[1].body)).toContain("haystack.txt:1:a needle");
    expect(await serve(made, store)).toEqual({ result: COMPLETED, requests: [] });
  }
});

test("a bundle whose externals are missing says which to install", async () => {
  const made = await bundle({ format: "cjs" });
  for (const name of EXTERNALS) {
    await expect(serve(made, "sqlite:agent.db")).rejects.toThrow(`npm install ${name}`);
    install(made.deployed, name);
  }
});

describe.skipIf(skipPostgres)("on PostgreSQL", () => {
  const peers = ["pg", "pg-boss"];
  let server: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server?.stop());

  test.each(["cjs", "esm"])("a bundle as %s needs nothing beside it", async (format) => {
    const { result } = await serve(await bundle({ format, peers }), await server.createDatabase());
    expect(result).toEqual(COMPLETED);
  });

  test("an ES module that was bundled without the banner says what it lacks", async () => {
    const made = await bundle({ format: "esm", peers, banner: "" });
    await expect(serve(made, await server.createDatabase())).rejects.toThrow(/"pg".*createRequire/);
  });
});
