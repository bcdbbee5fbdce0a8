import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";

const root = resolve(import.meta.dirname, "../..");
const pages = ["README.md", "CONTRIBUTING.md", ...readdirSync(join(root, "docs")).map((name) => `docs/${name}`)]
  .filter((page) => page.endsWith(".md"))
  .map((page) => ({ page, text: readFileSync(join(root, page), "utf8") }));
const entries = readdirSync(join(root, "src/entry")).map((name) => join(root, "src/entry", name));

function compile() {
  const samples = new Map(
    pages.flatMap(({ page, text }) =>
      [...text.matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], n) => [
        // A sample that begins with its file's name can be imported by the others.
        join(root, /^\/\/ \w+\.ts\n/.test(code) ? `docs/${code.slice(3, code.indexOf("\n"))}` : `${page}.${n + 1}.ts`),
        `${code}\nexport {};`,
      ]),
    ),
  );
  const { config } = ts.readConfigFile(join(root, "tsconfig.json"), ts.sys.readFile);
  const paths = {
    "belay-harness": [join(root, "src/entry/index.ts")],
    "belay-harness/*": [join(root, "src/entry/*.ts")],
  };
  const options = { ...ts.parseJsonConfigFileContent(config, ts.sys, root).options, paths };
  const host = ts.createCompilerHost(options);
  host.jsDocParsingMode = ts.JSDocParsingMode.ParseForTypeErrors;
  host.readFile = (file) => samples.get(file) ?? ts.sys.readFile(file);
  host.fileExists = (file) => samples.has(file) || ts.sys.fileExists(file);
  const files = [
    ...samples.keys(),
    join(root, "test/docs/given.d.ts"),
    join(root, "test/docs/tutorial.ts"),
    join(root, "examples/custom-store/app-storage.ts"),
  ];
  return { files, host, program: ts.createProgram([...files, ...entries], options, host) };
}

const { files, host, program } = compile();

test("every TypeScript sample in the docs compiles", { timeout: 120_000 }, () => {
  const problems = files.flatMap((file) => ts.getPreEmitDiagnostics(program, program.getSourceFile(file)));
  expect(files.length).toBeGreaterThan(20);
  expect(ts.formatDiagnostics(problems, host)).toBe("");
});

test("every exported name is in the docs", () => {
  const checker = program.getTypeChecker();
  const words = new Set(pages.flatMap(({ text }) => text.match(/\w+/g)));
  const names = entries.flatMap((entry) => {
    const module = checker.getSymbolAtLocation(program.getSourceFile(entry));
    return module ? checker.getExportsOfModule(module).map((symbol) => symbol.name) : [];
  });
  expect([...new Set(names)].filter((name) => !words.has(name))).toEqual([]);
});

test("every error code is in the reference", () => {
  const codes = [...readFileSync(join(root, "src/core/ports/errors.ts"), "utf8").matchAll(/"([a-z_]+)"/g)].map(
    ([, code]) => code,
  );
  const reference = readFileSync(join(root, "docs/errors.md"), "utf8");
  expect(codes.filter((code) => !reference.includes(`\`${code}\``))).toEqual([]);
});

const prose = (text) => text.replace(/^```.*?^```/gms, "");
const links = pages.flatMap(({ page, text }) =>
  [...prose(text).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].map(([, target, anchor]) => ({
    from: page,
    file: target ? join(dirname(page), target) : page,
    anchor,
  })),
);

test("every link to a file leads somewhere", () => {
  expect(links.filter(({ file }) => !existsSync(join(root, file)))).toEqual([]);
});

test("every link to a section names a heading of its page", () => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  const anchors = new Set(
    pages.flatMap(({ page, text }) =>
      [...prose(text).matchAll(/^#+ (.*)/gm)].map(([, heading]) => `${page}#${anchorOf(heading)}`),
    ),
  );
  expect(links.filter(({ file, anchor }) => anchor && !anchors.has(`${file}#${anchor}`))).toEqual([]);
});
