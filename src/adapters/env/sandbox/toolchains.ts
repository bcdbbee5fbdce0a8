import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { isWithin, passesThrough, realOrSame } from "./paths.js";

const below = (directory: string, names: string) => names.split(" ").map((name) => join(directory, name));

/** Not all of /usr, where images keep applications, nor of /etc, whose secrets root could read. */
const SYSTEM = [
  ...below("/", "bin sbin lib lib32 lib64 nix/store home/linuxbrew/.linuxbrew/Cellar home/linuxbrew/.linuxbrew/opt"),
  ...below("/usr", "bin sbin lib lib32 lib64 libexec include share"),
  ...below("/usr/local", "bin sbin lib lib64 libexec include share go rustup"),
  ...below("/etc", "alternatives fonts group hosts localtime mime.types nsswitch.conf os-release passwd protocols"),
  ...below("/etc", "resolv.conf services ca-certificates ssl/certs ssl/cert.pem ssl/openssl.cnf"),
  ...below("/etc", "crypto-policies pki/ca-trust pki/tls/certs"),
];
const VERSIONED_IN_ETC = /^(?:ld\.so\.|ld-musl|java|python)/;

/** Where version and package managers keep programs and packages, and no tokens. */
const IN_HOME =
  ".asdf/installs .cargo/registry .local/share/mise/installs .local/share/uv/python .nvm/versions .pyenv .rbenv " +
  ".rustup .sdkman/candidates .volta/tools go/pkg/mod";

/** What the programs of a `bin` directory need beside it. Its parent as a whole may hold tokens, as ~/.cargo does. */
const BESIDE_BIN = "lib lib64 libexec include pyvenv.cfg";

/** The directories of the PATH in which no command that works in `root` can put a program. */
export function trustedPath(root: string): string[] {
  const directories = (process.env.PATH ?? "").split(":").filter((path) => isAbsolute(path));
  return directories.map((path) => resolve(path)).filter((path) => !passesThrough(root, path));
}

/** The parts of the system and of this user's toolchains that commands in `root` may read. */
export function toolchainPaths(root: string): string[] {
  const programs = [...trustedPath(root), dirname(process.execPath)].flatMap((directory) => [
    directory,
    ...(basename(directory) === "bin" ? below(dirname(directory), BESIDE_BIN) : []),
  ]);
  const etc = readdirSync("/etc").flatMap((name) => (VERSIONED_IN_ETC.test(name) ? join("/etc", name) : []));
  const personal = [realOrSame(homedir()), root, "/tmp"];
  const isNarrow = (path: string) => !personal.some((own) => isWithin(realOrSame(path), own));
  const found = [...below(homedir(), IN_HOME), ...programs].filter((path) => existsSync(path) && isNarrow(path));
  return [...[...SYSTEM, ...etc].filter(existsSync), ...found, process.execPath];
}
