import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { type ExecOptions, ExecutionError, type Shell } from "../../core/ports/index.js";

/** Runs a command. `status` is its exit status or its error's code. */
async function run(shell: Shell, command: string, options: ExecOptions = {}) {
  let output = "";
  const result = await shell.exec(command, {
    timeoutMs: 20_000,
    ...options,
    onOutput(text) {
      output += text;
      options.onOutput?.(text);
    },
  });
  if (!result.ok) assert.ok(result.error instanceof ExecutionError, "the error is not an ExecutionError");
  return { output, status: result.ok ? result.value.exitCode : result.error.code };
}

/** Starts a child that adds to a file for half a minute unless it is stopped, and waits for it. */
const HEARTBEAT =
  "(i=0; while [ $i -lt 1500 ] && echo >> beats; do i=$((i+1)); sleep 0.02; done) & " +
  "until [ -s beats ]; do sleep 0.01; done; echo started; wait";

async function assertHeartbeatStops(shell: Shell): Promise<void> {
  const beats = async () => (await run(shell, "cat beats 2>/dev/null")).output.length;
  for (let attempt = 0, before = await beats(); attempt < 5; attempt++) {
    await sleep(200);
    const after = await beats();
    if (after === before) return;
    before = after;
  }
  assert.fail("a child of the command is still running");
}

const CHECKS: Record<string, (shell: Shell) => Promise<void>> = {
  async "delivers output and errors before it returns"(shell) {
    const { output, status } = await run(shell, "echo out; echo error >&2; printf last");
    assert.equal(status, 0);
    for (const text of ["out\n", "error\n", "last"]) assert.ok(output.includes(text), `${text.trim()} is missing`);
  },
  async "returns a failing exit status as a value, with or without options"(shell) {
    assert.deepEqual(await shell.exec("exit 3"), { ok: true, value: { exitCode: 3 } });
    assert.equal((await run(shell, "no-such-command")).status, 127);
  },
  async "keeps characters whole in long output"(shell) {
    const { output } = await run(shell, "yes '日本語🙂' | head -n 30000");
    assert.ok(output === "日本語🙂\n".repeat(30_000), "the output was changed or cut");
  },
  async "gives a command empty input"(shell) {
    assert.deepEqual(await run(shell, "cat"), { output: "", status: 0 });
  },
  async "starts each command afresh in the working directory"(shell) {
    const before = await run(shell, "pwd");
    await run(shell, "cd /");
    assert.deepEqual(await run(shell, "pwd"), before);
  },
  async "returns when the shell exits, though a child is left running"(shell) {
    const { output, status } = await run(shell, "sleep 30 & echo $!");
    assert.equal(status, 0);
    assert.match(output, /^\d+\n$/);
    assert.equal((await run(shell, `kill ${output.trim()}`)).status, 0, "the child did not outlive the call");
  },
  async "ends a command and its children on a timeout"(shell) {
    assert.equal((await run(shell, HEARTBEAT, { timeoutMs: 200 })).status, "timeout");
    await assertHeartbeatStops(shell);
  },
  async "streams output, and ends a command and its children on an abort"(shell) {
    const stop = new AbortController();
    const { status } = await run(shell, HEARTBEAT, { signal: stop.signal, onOutput: () => stop.abort() });
    assert.equal(status, "aborted");
    await assertHeartbeatStops(shell);
  },
  async "starts nothing once its signal has fired"(shell) {
    assert.deepEqual(await run(shell, "echo ran", { signal: AbortSignal.abort() }), { output: "", status: "aborted" });
  },
};

/**
 * The checks that a POSIX {@link Shell} must pass, for any test runner. `make` is called once for each, and gives an
 * adapter whose working directory is empty.
 */
export function shellConformance(make: () => Shell | Promise<Shell>): { name: string; run(): Promise<void> }[] {
  return Object.entries(CHECKS).map(([name, check]) => ({ name, run: async () => check(await make()) }));
}
