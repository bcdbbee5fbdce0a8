import { type ChildProcess, spawn } from "node:child_process";
import { randomInt } from "node:crypto";

const VARIABLE = "BELAY_COMMAND_";
/** The script needs about a second. Reading about a process that is stuck in the kernel can take for ever. */
const LONGEST_END_MS = 10_000;

/**
 * Reads the pid of a program, and waits for its own input to close, which happens however this process dies. Then it
 * ends every process that has the mark `$1`, and all that share a parent, group or session with one, downwards:
 * SIGTERM first, and SIGKILL from a second later. It remembers whom it has seen, since a child loses its parent first.
 */
const SCRIPT = String.raw`
trap '' TERM
mark=$1
read -r leader
read -r _
processes() {
  if [ -r /proc/self/stat ]; then
    grep -lF "$mark" /proc/[0-9]*/environ /proc/[0-9]*/limits
    cat /proc/[0-9]*/stat
  else ps axeww -o pid= -o state= -o ppid= -o pgid= -o pgid= -o command=
  fi
}
alive() {
  processes | LC_ALL=C awk -v seen="$seen" -v mark="$mark" '
    BEGIN { for (n = split(seen, pids); n > 0; n--) ours[pids[n]] }
    /^\/proc/ { split($0, path, "/"); ours[path[3]]; next }
    index($0, "${VARIABLE}" mark) { ours[$1] }
    $2 ~ /^\(/ { sub(/ \(.*\) /, " ") }
    $2 !~ /^Z/ { parent[$1] = $3; group[$1] = $4; session[$1] = $5 }
    END {
      do {
        grew = 0
        for (pid in parent)
          if (!(pid in ours) && (parent[pid] in ours || group[pid] in ours || session[pid] in ours)) { ours[pid]; grew = 1 }
      } while (grew)
      for (pid in parent) if (pid in ours) printf "%s ", pid
    }'
}
seen=$leader
for step in TERM 0.02 0.08 0.2 0.3 0.4 KILL KILL KILL KILL KILL KILL KILL KILL; do
  found=$(alive)
  [ -n "$found" ] || break
  seen="$leader $found"
  case $step in 0*) sleep $step ;; *) kill -s $step $found ;; esac
done
[ -z "$leader" ] || kill -s KILL -- "-$leader"`;

/** Ends a program and all that it started, when told to or when this process dies. Make it before the program starts. */
export class Watchdog {
  readonly #mark = randomInt(2 ** 47, 2 ** 48 - 1);
  /** For the program's environment. It marks what has left the program's group and session, as a daemon does. */
  readonly variable = { [VARIABLE + this.#mark]: "1" };
  /**
   * For a shell to run first. It marks what clears or overwrites its environment too: the limit on file locks is
   * inherited and can be read in /proc, and Linux does not enforce it. Shells differ on its letter.
   */
  readonly shellLine = `ulimit -S -x ${this.#mark} || ulimit -S -w ${this.#mark}`;
  readonly #script: ChildProcess | undefined;
  readonly #exited: Promise<unknown> | undefined;
  #leader: number | undefined;
  #isWatching = false;

  constructor() {
    if (process.platform === "win32") return;
    this.#script = spawn("/bin/sh", ["-c", SCRIPT, "belay-watchdog", `${this.#mark}`], {
      cwd: "/",
      env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    this.#script.stdin?.on("error", () => {});
    this.#exited = exitOf(this.#script);
  }

  /** Names the program, which was started `detached`. One whose pid is not known is found by its marks. */
  watch(pid: number | undefined): void {
    this.#isWatching = true;
    this.#leader = pid;
    this.#script?.stdin?.write(`${pid ?? ""}\n`);
  }

  /** Leaves whatever still runs alone. */
  dismiss(): void {
    this.#script?.kill("SIGKILL");
  }

  /** Resolves when the program and all that it started have ended. */
  async end(): Promise<void> {
    if (!this.#isWatching) return this.dismiss();
    if (!this.#script) {
      if (this.#leader === undefined) return;
      return void (await exitOf(spawn("taskkill", ["/T", "/F", "/PID", `${this.#leader}`], { stdio: "ignore" })));
    }
    this.#script.stdin?.end();
    const timer = setTimeout(() => this.dismiss(), LONGEST_END_MS);
    await this.#exited;
    clearTimeout(timer);
    try {
      // An image without a shell has no script, and the program may have killed it.
      if (this.#leader !== undefined) process.kill(-this.#leader, "SIGKILL");
    } catch {
      // The group has ended, as it should have.
    }
  }
}

function exitOf(child: ChildProcess): Promise<unknown> {
  return new Promise((resolve) => child.on("error", resolve).on("exit", resolve));
}
