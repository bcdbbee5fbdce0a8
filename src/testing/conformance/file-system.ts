import assert from "node:assert/strict";
import { FileError, type FileSystem, type Result, type Shell, unwrap } from "../../core/ports/index.js";

type Subject = FileSystem & Partial<Shell>;

const bytes = (text: string) => new TextEncoder().encode(text);
const write = async (files: FileSystem, path: string, text: string) => unwrap(await files.writeFile(path, bytes(text)));
const read = async (files: FileSystem, ...args: Parameters<FileSystem["readFile"]>) =>
  new TextDecoder().decode(unwrap(await files.readFile(...args)));
const list = async (files: FileSystem, path: string) =>
  unwrap(await files.readDir(path))
    .map(({ name, type }) => `${name} ${type}`)
    .sort();

function assertFails(result: Result<unknown, FileError>, code: FileError["code"]): void {
  assert.ok(!result.ok, `expected the error ${code}, but the call succeeded`);
  assert.ok(result.error instanceof FileError, "the error is not a FileError");
  assert.equal(result.error.code, code);
}

/** The port cannot make a link or set a mode, so those checks need a POSIX shell on the same files. */
async function shellCan(files: Subject, command: string): Promise<boolean> {
  const result = await files.exec?.(command);
  return result?.ok === true && result.value.exitCode === 0;
}

const CHECKS: Record<string, (files: Subject) => Promise<void>> = {
  async "returns every byte that was written"(files) {
    const data = Uint8Array.from({ length: 300_000 }, (_, at) => at % 256);
    unwrap(await files.writeFile("data", data));
    assert.ok(Buffer.from(data).equals(unwrap(await files.readFile("data"))), "the bytes differ");
  },
  async "shares no memory with its caller"(files) {
    const data = bytes("abc");
    unwrap(await files.writeFile("a", data));
    data.fill(0);
    unwrap(await files.readFile("a")).fill(0);
    assert.equal(await read(files, "a"), "abc");
  },
  async "reads a range, cut short at the end of the file"(files) {
    await write(files, "a", "0123456789");
    assert.equal(await read(files, "a", { offset: 2, length: 3 }), "234");
    assert.equal(await read(files, "a", { offset: 8, length: 100 }), "89");
    assert.equal(await read(files, "a", { offset: 50, length: 1 }), "");
    assert.equal(await read(files, "a", { offset: 0, length: 0 }), "");
  },
  async "replaces the whole of a file and leaves nothing beside it"(files) {
    for (const text of ["a long text", "short", ""]) {
      await write(files, "a", text);
      assert.equal(await read(files, "a"), text);
    }
    assert.deepEqual(await list(files, "."), ["a file"]);
  },
  async "never shows half of a write"(files) {
    const versions = ["a".repeat(200_000), "b".repeat(100_000)] as const;
    await write(files, "a", versions[0]);
    const replaced = write(files, "a", versions[1]);
    const seen = await Promise.all([1, 2, 3].map(() => read(files, "a")));
    await replaced;
    assert.ok(
      seen.every((text) => versions.includes(text)),
      "a reader saw neither the old content nor the new",
    );
  },
  async "creates directories, and lists their direct children with types"(files) {
    for (const path of ["a/b/c", "a/.hidden", "a/日本 $x;'"]) await write(files, path, "");
    assert.deepEqual(await list(files, "a"), [".hidden file", "b directory", "日本 $x;' file"]);
  },
  async "gives the type, and the size in bytes"(files) {
    await write(files, "a/b", "é");
    const { type, size } = unwrap(await files.stat("a/b"));
    assert.deepEqual({ type, size }, { type: "file", size: 2 });
    assert.equal(unwrap(await files.stat("a")).type, "directory");
  },
  async "takes absolute paths, and relative ones from cwd"(files) {
    await write(files, "a", "text");
    assert.equal(await read(files, `${files.cwd}/a`), "text");
    assert.equal(await read(files, unwrap(await files.realPath("a"))), "text");
  },
  async "resolves dots, even in a path that does not exist"(files) {
    const real = async (path: string) => unwrap(await files.realPath(path)).replaceAll("\\", "/");
    const root = await real(files.cwd);
    assert.match(root, /^(\/|[a-z]:\/)/i);
    assert.equal(await real("new/./deep/../file"), `${root}/new/file`);
    assert.equal(await real("../beside"), root.replace(/[^/]*$/, "beside"));
  },
  async "returns not_found for what does not exist"(files) {
    assertFails(await files.readFile("missing"), "not_found");
    assertFails(await files.stat("missing"), "not_found");
    assertFails(await files.readDir("missing"), "not_found");
  },
  async "returns an error for the wrong kind of thing, and changes nothing"(files) {
    await write(files, "a/b", "text");
    assertFails(await files.readFile("a"), "not_a_file");
    assertFails(await files.writeFile("a", bytes("")), "not_a_file");
    assertFails(await files.readDir("a/b"), "not_a_directory");
    assert.equal((await files.writeFile("a/b/c", bytes(""))).ok, false);
    assert.equal((await files.writeFile("nul\0", bytes(""))).ok, false);
    assert.equal(await read(files, "a/b"), "text");
  },
  async "resolves symlinks, dangling ones too, if its shell can make them"(files) {
    await write(files, "real/a", "text");
    if (!(await shellCan(files, "ln -s real link && ln -s real/new dangling && test -L link"))) return;
    assert.equal(unwrap(await files.realPath("link/a")), unwrap(await files.realPath("real/a")));
    assert.equal(unwrap(await files.realPath("dangling")), unwrap(await files.realPath("real/new")));
    assert.equal(unwrap(await files.stat("link")).type, "directory");
    assert.deepEqual(await list(files, "."), ["dangling symlink", "link symlink", "real directory"]);
  },
  async "writes through a symlink and keeps the mode, if its shell can set them"(files) {
    await write(files, "a", "old");
    if (!(await shellCan(files, "chmod +x a && ln -s a link && test -L link"))) return;
    await write(files, "link", "new");
    assert.equal(await read(files, "a"), "new");
    assert.ok(await shellCan(files, "test -L link && test -x a"), "the symlink or the mode was lost");
  },
  async "gives hard links one linkId, if its shell can make them"(files) {
    for (const path of ["a", "other"]) await write(files, path, "text");
    if (!(await shellCan(files, "ln a b && ln other another"))) return;
    const linkId = async (path: string) => unwrap(await files.stat(path)).linkId;
    assert.equal(await linkId("a"), await linkId("b"));
    assert.notEqual(await linkId("a"), await linkId("other"));
  },
};

/**
 * The checks that a {@link FileSystem} must pass, for any test runner. `make` is called once for each, and gives an
 * adapter whose working directory is empty. If that is also a {@link Shell}, links and modes are checked too.
 */
export function fileSystemConformance(
  make: () => FileSystem | Promise<FileSystem>,
): { name: string; run(): Promise<void> }[] {
  return Object.entries(CHECKS).map(([name, check]) => ({ name, run: async () => check(await make()) }));
}
