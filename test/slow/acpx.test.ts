// acpx is somebody else's client. ACPX is the command that starts it, since it needs a newer Node than Belay does.
import { describe, expect, test } from "vitest";
import { BIN, eventually } from "../support/cli.js";
import { agentSandbox, bash, call, SLOW } from "../support/cli-agent.js";

function acpxOf(cli) {
  cli.write(
    "../agent.sh",
    `echo $$ > ${cli.root}/pid; exec "${process.execPath}" "${BIN}" acp ${cli.flags.slice(2).join(" ")}`,
  );
  const shell = `shift 2; exec ${process.env.ACPX} --ttl 1 --agent "sh ${cli.root}/agent.sh" "$@"`;
  return (...args) => cli.run(args, { shell });
}

describe.skipIf(!process.env.ACPX)("acpx", { timeout: 180_000 }, () => {
  const EDIT = call("edit", { path: "a.txt", oldText: "red", newText: "green" });

  test("finishes a task only with an approval", async (context) => {
    const cli = await agentSandbox(context, [EDIT, "Refused.", EDIT, "Recoloured."], { files: { "a.txt": "red\n" } });
    const acpx = acpxOf(cli);
    await acpx("--deny-all", "exec", "Recolour");
    expect(cli.read("a.txt")).toBe("red\n");
    expect(await acpx("--approve-all", "exec", "Recolour")).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("Recoloured."),
    });
    expect(cli.read("a.txt")).toBe("green\n");
  });

  test("finishes a task across a kill", async (context) => {
    const cli = await agentSandbox(context, [bash(SLOW), EDIT, "Recoloured."], { files: { "a.txt": "red\n" } });
    const acpx = acpxOf(cli);
    expect((await acpx("sessions", "new")).status).toBe(0);
    const killed = acpx("--approve-all", "prompt", "Recolour");
    await eventually(() => expect(cli.read("starts")).toBe("started\n"));
    process.kill(Number(cli.read("../pid")), "SIGKILL");
    expect((await killed).status).not.toBe(0);

    expect(await acpx("--approve-all", "prompt", "Go on")).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("Recoloured."),
    });
    expect(cli.server.requests.at(-1).messages[0].text).toBe("Recolour");
    expect(cli.read("starts")).toBe("started\n");
    expect(cli.read("a.txt")).toBe("green\n");
    await acpx("sessions", "close");
  });
});
